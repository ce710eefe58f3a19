/* The products of a recurrent layer's input, which need no state: one matrix product for all its steps. */
#ifndef NN_INPUT_PRODUCTS_H
#define NN_INPUT_PRODUCTS_H

#include "cells.h"
#include "lstm.h"
#include "registers.h"

typedef struct {
    const int8_t *input;
    int8_t *output; /* for each step and block, four totals */
    int steps, blocks, depth, input_stride, output_stride;
    const int8_t *weights; /* the input's half of each block's record */
    int record_bytes;
    const int8_t *factors; /* LiteRT's LSTM has an nn_factor for each gate */
    void (*dot_pair)(nn_sum sums[8], const int8_t *first, const int8_t *second, const int8_t *weights, int depth);
} nn_input_products_args;

/* Sets `sums` to the products of a block's four rows with `first`, and then with `second`. */
NN_KERNEL void nn_dot_pair(nn_sum sums[8], const int8_t *first, const int8_t *second, const int8_t *weights, int depth)
{
    nn_sum a0 = 0, a1 = 0, a2 = 0, a3 = 0, b0 = 0, b1 = 0, b2 = 0, b3 = 0;
#define NN_BYTE(byte) { \
        const int x = first[byte], y = second[byte], w0 = weights[byte], w1 = weights[4 + byte], w2 = weights[8 + byte], w3 = weights[12 + byte]; \
        NN_MAC(a0, x, w0); NN_MAC(b0, y, w0); NN_MAC(a1, x, w1); NN_MAC(b1, y, w1); \
        NN_MAC(a2, x, w2); NN_MAC(b2, y, w2); NN_MAC(a3, x, w3); NN_MAC(b3, y, w3); \
    }
    for (const int8_t *end = first + (depth & ~3); first != end; first += 4, second += 4, weights += 16) {
        NN_BYTE(0) NN_BYTE(1) NN_BYTE(2) NN_BYTE(3)
    }
    for (int byte = 0; byte < (depth & 3); byte++) NN_BYTE(byte)
#undef NN_BYTE
    sums[0] = a0, sums[1] = a1, sums[2] = a2, sums[3] = a3, sums[4] = b0, sums[5] = b1, sums[6] = b2, sums[7] = b3;
}

/* A core takes a block through pairs of steps, so that its weights stay in a cache. A last step alone is done twice. */
NN_INLINE void nn_input_products(const nn_input_products_args *args, int core, int is_litert)
{
    const int pairs = (args->steps + 1) >> 1, begin = nn_share(args->blocks * pairs, core);
    int block = begin / pairs, step = 2 * (begin - block * pairs);
    for (int left = nn_share(args->blocks * pairs, core + 1) - begin; left > 0; left--) {
        const int8_t *input = args->input + step * args->input_stride, *record = args->weights + block * args->record_bytes;
        const int is_pair = step + 1 < args->steps;
        int8_t *const output = args->output + step * args->output_stride, *const next = output + is_pair * args->output_stride;
        nn_sum sums[8];
        args->dot_pair(sums, input, input + is_pair * args->input_stride, record + 4 * (is_litert ? sizeof *sums : sizeof(nn_row)), args->depth);
        for (int row = 0; row < 4; row++) {
            if (is_litert) {
                const nn_factor factor = ((const nn_factor *)args->factors)[row];
                const nn_sum bias = ((const nn_word *)record)[row];
                ((nn_short *)output)[4 * block + row] = (int16_t)nn_saturate16(nn_plus_rescaled(0, sums[row] + bias, &factor));
                ((nn_short *)next)[4 * block + row] = (int16_t)nn_saturate16(nn_plus_rescaled(0, sums[4 + row] + bias, &factor));
            } else {
                const nn_row scaling = ((const nn_row *)record)[row];
                ((nn_int *)output)[4 * block + row] = nn_row_total(sums[row], &scaling);
                ((nn_int *)next)[4 * block + row] = nn_row_total(sums[4 + row], &scaling);
            }
        }
        if ((step += 2) >= args->steps) step = 0, block++;
    }
}

NN_KERNEL void nn_litert_input_products(const nn_input_products_args *args, int core) { nn_input_products(args, core, 1); }
NN_KERNEL void nn_fixed_input_products(const nn_input_products_args *args, int core) { nn_input_products(args, core, 0); }

#endif
