/* The command line of a simulator, which runs a bare-metal program. The manual says what each one models. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profile.h"
#include "simulator.h"
#include "system.h"
#include "trace.h"

enum { MOST_FILE_BYTES = 128 << 20 };

void fail(const char *format, ...)
{
    va_list arguments;
    fflush(stdout);
    fputs(SIMULATOR_NAME ": ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(FAULT_STATUS);
}

static File read_file(const char *path)
{
    FILE *file = open_file(path, "rb");
    uint8_t *content = malloc(MOST_FILE_BYTES + 1);
    const size_t bytes = file && content ? fread(content, 1, MOST_FILE_BYTES + 1, file) : 0;
    if (!file || !content || ferror(file)) fail("cannot read %s: %s", path, strerror(errno));
    if (bytes > MOST_FILE_BYTES) fail("%s is larger than any of the chip's memories", path);
    fclose(file);
    return (File){path, content, bytes};
}

int main(int count, char **arguments)
{
    arguments = start_process(&count, arguments);
    is_profiling = count == 4 && !strcmp(arguments[1], "--profile");
    if (count == 5 && !strcmp(arguments[1], "--trace")) {
        open_trace(arguments[2]);
    } else if (count != 3 + is_profiling) {
        fputs("usage: " SIMULATOR_NAME " [--profile | --trace FILE] ELF FLASH\n", stderr);
        return 2;
    }
    const File program = read_file(arguments[count - 2]), flash = read_file(arguments[count - 1]);
    simulate(&program, &flash);
}
