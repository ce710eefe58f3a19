/* memcpy and memset at every alignment and small size, with the bytes around them watched. */
#include "nn_board.h"

void *memcpy(void *destination, const void *source, size_t bytes);
void *memset(void *destination, int value, size_t bytes);

static volatile uint8_t from[32], to[32];

int main(void)
{
    int wrong = 0;
    for (int start = 0; start < 4; start++)
        for (int source = 0; source < 4; source++)
            for (int bytes = 0; bytes < 20; bytes++) {
                uint8_t *const first = (uint8_t *)to + start;
                for (int i = 0; i < 32; i++)
                    from[i] = (uint8_t)(i + 1), to[i] = 0;
                wrong |= memcpy(first, (uint8_t *)from + source, (size_t)bytes) != first;
                for (int i = 0; i < 32; i++)
                    wrong |= to[i] != (i >= start && i < start + bytes ? i - start + source + 1 : 0);
                wrong |= memset(first, -3, (size_t)bytes) != first;
                for (int i = 0; i < 32; i++)
                    wrong |= to[i] != (i >= start && i < start + bytes ? 253 : 0);
            }
    nn_board_print(wrong ? "wrong\n" : "right\n");
    return 0;
}
