/* The portable twins of xpulp/conv.inc. */
#ifndef NN_CONV_MULTIPLY_H
#define NN_CONV_MULTIPLY_H

#include "conv.h"
#include "requantize.h"

/* Written out by macro, so that the 16 sums stay in registers whatever the compiler unrolls. */
#define NN_FOUR(step) step(0) step(1) step(2) step(3)

/* Left alone, compilers gather a whole word's loads or products first, and run out of registers. */
#if defined(__riscv)
#define NN_PIN(c) __asm__ volatile("" : "+r"(sums[c][0]), "+r"(sums[c][1]), "+r"(sums[c][2]), "+r"(sums[c][3]) : : "memory");
#else
#define NN_PIN(c)
#endif

/* One input byte of each pixel, times one weight of each channel. Weights lie as [word][channel][byte]. */
NN_INLINE void nn_accumulate_byte(nn_sum sums[4][4], const int8_t *const inputs[4], const int8_t *weights, int byte)
{
    const int x0 = inputs[0][byte], x1 = inputs[1][byte], x2 = inputs[2][byte], x3 = inputs[3][byte];
#define NN_CHANNEL(c) \
    sums[c][0] += x0 * weights[4 * c + byte], sums[c][1] += x1 * weights[4 * c + byte], \
    sums[c][2] += x2 * weights[4 * c + byte], sums[c][3] += x3 * weights[4 * c + byte]; \
    NN_PIN(c)
    NN_FOUR(NN_CHANNEL)
#undef NN_CHANNEL
}

NN_INLINE const int8_t *nn_accumulate_run(nn_sum sums[4][4], const int8_t *inputs[4], const int8_t *weights, int depth)
{
    for (const int8_t *end = weights + (depth >> 2) * 16; weights != end; weights += 16) {
#define NN_BYTE(byte) nn_accumulate_byte(sums, inputs, weights, byte);
        NN_FOUR(NN_BYTE)
#undef NN_BYTE
        inputs[0] += 4, inputs[1] += 4, inputs[2] += 4, inputs[3] += 4;
    }
    for (int byte = 0; byte < (depth & 3); byte++) nn_accumulate_byte(sums, inputs, weights, byte);
    return depth & 3 ? weights + 16 : weights;
}

/* Depthwise: each channel reads its own byte of the pixel, and a tap has one weight for each channel. */
NN_INLINE const int8_t *nn_accumulate_tap(nn_sum sums[4][4], const int8_t *inputs[4], const int8_t *weights, int channel, int last)
{
#define NN_CHANNEL(c) \
    if (channel + c < last) \
        sums[c][0] += inputs[0][channel + c] * weights[c], sums[c][1] += inputs[1][channel + c] * weights[c], \
        sums[c][2] += inputs[2][channel + c] * weights[c], sums[c][3] += inputs[3][channel + c] * weights[c];
    NN_FOUR(NN_CHANNEL)
#undef NN_CHANNEL
    return weights + 4;
}

NN_INLINE void nn_multiply_blocks(const nn_blocks *blocks, int depthwise, nn_form form)
{
    const nn_int *table = blocks->table;
    for (int block = 0; block < blocks->pixel_blocks; block++) {
        const int8_t *weights = blocks->weights;
        for (int channel = blocks->first; channel < blocks->last; channel += 4) {
            const nn_int *entry = table + block * 4 * (blocks->segments + 1);
            nn_sum sums[4][4];
#define NN_BIAS(c) sums[c][0] = sums[c][1] = sums[c][2] = sums[c][3] = ((const nn_word *)weights)[c];
            NN_FOUR(NN_BIAS)
#undef NN_BIAS
            weights += 16;
            for (const nn_int *end = entry + 4 * blocks->segments; entry != end; entry += 4) {
                const int8_t *inputs[4] = {
                    nn_address(table, entry[0]), nn_address(table, entry[1]), nn_address(table, entry[2]), nn_address(table, entry[3])};
                weights = depthwise ? nn_accumulate_tap(sums, inputs, weights, channel, blocks->last)
                                    : nn_accumulate_run(sums, inputs, weights, blocks->depth);
            }
            int8_t *const outputs[4] = {
                nn_address(table, entry[0]), nn_address(table, entry[1]), nn_address(table, entry[2]), nn_address(table, entry[3])};
#define NN_STORE(c) \
    if (channel + c < blocks->last) { \
        const int8_t y0 = nn_requantize(sums[c][0], weights, form), y1 = nn_requantize(sums[c][1], weights, form); \
        const int8_t y2 = nn_requantize(sums[c][2], weights, form), y3 = nn_requantize(sums[c][3], weights, form); \
        outputs[0][channel + c] = y0, outputs[1][channel + c] = y1, outputs[2][channel + c] = y2, outputs[3][channel + c] = y3; \
        weights += nn_form_bytes(form); \
    }
            NN_FOUR(NN_STORE)
#undef NN_STORE
        }
    }
}

NN_KERNEL void nn_conv_line(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 0, NN_LINE); }
NN_KERNEL void nn_conv_high(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 0, NN_HIGH); }
NN_KERNEL void nn_conv_full(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 0, NN_FULL); }
NN_KERNEL void nn_depthwise_line(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 1, NN_LINE); }
NN_KERNEL void nn_depthwise_high(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 1, NN_HIGH); }
NN_KERNEL void nn_depthwise_full(const nn_blocks *blocks) { nn_multiply_blocks(blocks, 1, NN_FULL); }

#endif
