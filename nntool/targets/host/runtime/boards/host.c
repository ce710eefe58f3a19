/* A workstation as a board: text goes to standard output, and the flash is the file on standard input. */
#include <stdio.h>
#include <stdlib.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "nn_board.h"

void nn_board_print(const char *text)
{
#ifdef _WIN32
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    fputs(text, stdout);
    fflush(stdout); /* the program may be stopped as hung */
}

void nn_board_read_flash(void *destination, uint32_t offset, size_t bytes)
{
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
#endif
    if (fseek(stdin, (long)offset, SEEK_SET) != 0 || fread(destination, 1, bytes, stdin) != bytes) {
        fprintf(stderr, "the flash image on standard input ends before byte %zu\n", offset + bytes);
        exit(EXIT_FAILURE);
    }
}
