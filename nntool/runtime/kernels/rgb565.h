/* From RGB565 pixels, low byte first, to three values of 1, 2 or 4 bytes each. */
#ifndef NN_RGB565_H
#define NN_RGB565_H

#include "elementwise.h"

/* The table holds the results for the 32 reds, the 64 greens and the 32 blues. */
#define NN_RGB565(name, Value) \
    NN_RUN(name) \
    { \
        const Value *const reds = (const Value *)args->table, *const greens = reds + 32, *const blues = greens + 64; \
        NN_EACH_ITEM { \
            const unsigned pixel = (uint16_t)*(const nn_short *)(first + i); \
            const Value red = reds[pixel >> 11], green = greens[pixel >> 5 & 63], blue = blues[pixel & 31]; \
            Value *const values = (Value *)(output + to); \
            values[0] = red, values[1] = green, values[2] = blue; \
        } \
    }

NN_RGB565(nn_rgb565_1, int8_t)
NN_RGB565(nn_rgb565_2, nn_short)
NN_RGB565(nn_rgb565_4, nn_word)

#endif
