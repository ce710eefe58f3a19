#include "system.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

#include "simulator.h"

enum { MOST_CHARACTERS = 32768 }; /* of a command line */

/* main() gets its arguments in the user's code page, which lacks most letters. */
char **start_process(int *count, char **arguments)
{
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), count);
    if (!wide || !(arguments = calloc(*count + 1, sizeof *arguments))) fail("out of memory");
    for (int i = 0; i < *count; i++) {
        const int bytes = WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, NULL, 0, NULL, NULL);
        if (!(arguments[i] = malloc(bytes))) fail("out of memory");
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, arguments[i], bytes, NULL, NULL);
    }
    return arguments;
}

FILE *open_file(const char *path, const char *mode)
{
    static wchar_t wide_path[MOST_CHARACTERS], wide_mode[4];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide_path, MOST_CHARACTERS);
    MultiByteToWideChar(CP_UTF8, 0, mode, -1, wide_mode, ARRAYSIZE(wide_mode));
    return _wfopen(wide_path, wide_mode);
}
#else
char **start_process(__attribute__((unused)) int *count, char **arguments) { return arguments; }

FILE *open_file(const char *path, const char *mode) { return fopen(path, mode); }
#endif
