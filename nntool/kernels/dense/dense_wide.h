/* A dense layer in blocks of 16 channels, for a scalar core: each input that it loads serves 16 products. */
#ifndef NN_DENSE_WIDE_H
#define NN_DENSE_WIDE_H

#include "dense.h"
#include "registers.h"

/* Each weight is loaded while the one before is in use. */
NN_INLINE void nn_multiply_wide(nn_sum sums[16], const int8_t *input, const int8_t *weights)
{
    const int x = *input;
    int weight = weights[0];
#pragma GCC unroll 16
    for (int channel = 0; channel < 16; channel++) {
        NN_PIN(weight);
        const int next = channel < 15 ? weights[4 * channel + 4] : 0;
        NN_PIN(weight);
        NN_MAC(sums[channel], x, weight);
        weight = next;
    }
}

/* The portable microkernel. It does what nn_dot does. */
NN_KERNEL void nn_dot_wide(nn_sum totals[16], const int8_t *input, const int8_t *weights, int depth)
{
    nn_sum sums[16];
#pragma GCC unroll 16
    for (int channel = 0; channel < 16; channel++) sums[channel] = totals[channel];
    for (const int8_t *end = input + (depth & ~3); input != end; input += 4, weights += 64) {
        nn_multiply_wide(sums, input, weights), nn_multiply_wide(sums, input + 1, weights + 1);
        nn_multiply_wide(sums, input + 2, weights + 2), nn_multiply_wide(sums, input + 3, weights + 3);
    }
    for (const int8_t *end = input + (depth & 3); input != end; input++, weights++) nn_multiply_wide(sums, input, weights);
#pragma GCC unroll 16
    for (int channel = 0; channel < 16; channel++) totals[channel] = sums[channel];
}

NN_DEFINE_DENSE(line_wide, NN_BY_LINE, 16)
NN_DEFINE_DENSE(q31_wide, NN_BY_Q31, 16)
NN_DEFINE_DENSE(double_wide, NN_BY_DOUBLE, 16)

#endif
