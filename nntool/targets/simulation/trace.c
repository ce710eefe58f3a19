#include "trace.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "system.h"

bool is_tracing;

static FILE *file;
static Cycle origin;

void open_trace(const char *path)
{
    file = open_file(path, "wb");
    if (!file) fail("cannot write %s: %s", path, strerror(errno));
}

void trace_timer_reading(Cycle when)
{
    if (!file) return;
    origin = when;
    is_tracing = !is_tracing;
    if (is_tracing) return;
    if (ferror(file) || fclose(file)) fail("cannot write the trace: %s", strerror(errno));
    file = NULL;
}

void write_trace(Cycle when, const char *format, ...)
{
    va_list arguments;
    fprintf(file, "%lld ", (long long)(when - origin));
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
}
