/* What differs between operating systems. Paths are UTF-8 on Windows too. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdio.h>

/* Makes the output streams pass bytes unchanged, and returns the program's arguments in place of main()'s. */
char **start_process(int *count, char **arguments);

FILE *open_file(const char *path, const char *mode);

#endif
