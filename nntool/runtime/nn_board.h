/* What the example and test programs need to run without an operating system. The network uses none
 * of it. The board starts main() and exits with its result. */
#ifndef NN_BOARD_H
#define NN_BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void nn_board_print(const char *text);

/* Reads from the flash image that the program was started with. */
void nn_board_read_flash(void *destination, uint32_t offset, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
