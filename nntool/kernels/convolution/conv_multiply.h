/* The portable microkernels, which xpulp/conv.inc has in assembly. */
#ifndef NN_CONV_MULTIPLY_H
#define NN_CONV_MULTIPLY_H

#include "conv.h"
#include "registers.h"

/* Written out by macro, so that the 16 sums stay in registers whatever the compiler unrolls. */
#define NN_FOUR(step) step(0) step(1) step(2) step(3)

/* One input byte of each pixel, times one weight of each channel. Weights lie as [word][channel][byte]. */
NN_INLINE void nn_accumulate_byte(nn_sum sums[4][4], const int8_t *const inputs[4], const int8_t *weights, int byte)
{
    const int x0 = inputs[0][byte], x1 = inputs[1][byte], x2 = inputs[2][byte], x3 = inputs[3][byte];
#define NN_CHANNEL(c) { \
        const int weight = weights[4 * c + byte]; \
        NN_MAC(sums[c][0], x0, weight); NN_MAC(sums[c][1], x1, weight); \
        NN_MAC(sums[c][2], x2, weight); NN_MAC(sums[c][3], x3, weight); \
    }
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

/* Depthwise: each of `count` channels reads its own byte of the pixel, and a tap has a word of weights, or two to add up. */
NN_INLINE const int8_t *nn_accumulate_taps(nn_sum sums[4][4], const nn_blocks *blocks, const nn_int *entry, const int8_t *weights,
                                           int channel, int count, int pixels, int is_split)
{
    for (const nn_int *end = entry + 4 * blocks->segments; entry != end; entry += 4, weights += is_split ? 8 : 4) {
#define NN_WEIGHT(c) const int weight##c = weights[c] + (is_split ? weights[4 + c] : 0);
        NN_FOUR(NN_WEIGHT)
#undef NN_WEIGHT
#define NN_PIXEL(p) \
    if (p < pixels) { \
        const int8_t *input = nn_input_address(blocks, blocks->table, entry[p]) + channel; \
        const int x0 = input[0], x1 = count > 1 ? input[1] : 0; \
        NN_MAC(sums[0][p], x0, weight0); \
        NN_MAC(sums[1][p], x1, weight1); \
        const int x2 = count > 2 ? input[2] : 0, x3 = count > 3 ? input[3] : 0; \
        NN_MAC(sums[2][p], x2, weight2); \
        NN_MAC(sums[3][p], x3, weight3); \
    }
        NN_FOUR(NN_PIXEL)
#undef NN_PIXEL
    }
    return weights;
}

/* Legacy uint8 weights have nine bits once their zero point is taken off. A convolution leaves it on and corrects
 * by the sum of each pixel's inputs. A depthwise filter would need that for every channel, so it splits its weights. */
typedef enum { NN_CONV, NN_OFFSET_CONV, NN_DEPTHWISE, NN_SPLIT_DEPTHWISE } nn_kind;

NN_INLINE nn_sum nn_correction(const nn_blocks *blocks, const nn_int *entry)
{
    nn_sum total = 0;
    for (int segment = 0; segment < blocks->segments; segment++) {
        const int8_t *input = nn_input_address(blocks, blocks->table, entry[4 * segment]);
        for (int byte = 0; byte < blocks->depth; byte++) total += input[byte];
    }
    return total * -blocks->weight_zero;
}

NN_INLINE void nn_multiply_blocks(const nn_blocks *blocks, nn_kind kind, nn_form form)
{
    const nn_int *table = blocks->table;
    for (int block = 0; block < blocks->pixel_blocks; block++) {
        const nn_int *start = table + block * 4 * (blocks->segments + 1);
        const int8_t *weights = blocks->weights;
        nn_sum offsets[4];
#define NN_PIXEL(p) offsets[p] = kind == NN_OFFSET_CONV ? nn_correction(blocks, start + p) : 0;
        NN_FOUR(NN_PIXEL)
#undef NN_PIXEL
        for (int channel = blocks->first; channel < blocks->last; channel += 4) {
            const nn_word *biases = (const nn_word *)weights;
            const nn_int *entry = start;
            nn_sum sums[4][4];
#define NN_BIAS(c) \
    sums[c][0] = biases[c] + offsets[0], sums[c][1] = biases[c] + offsets[1], \
    sums[c][2] = biases[c] + offsets[2], sums[c][3] = biases[c] + offsets[3];
            NN_FOUR(NN_BIAS)
#undef NN_BIAS
            weights += 16;
            const nn_int *const end = entry + 4 * blocks->segments;
            if (kind < NN_DEPTHWISE) {
                for (; entry != end; entry += 4) {
                    const int8_t *inputs[4] = {nn_input_address(blocks, table, entry[0]), nn_input_address(blocks, table, entry[1]),
                                               nn_input_address(blocks, table, entry[2]), nn_input_address(blocks, table, entry[3])};
                    weights = nn_accumulate_run(sums, inputs, weights, blocks->depth);
                }
            } else if (channel + 4 <= blocks->last) {
                weights = nn_accumulate_taps(sums, blocks, entry, weights, channel, 4, 4, kind == NN_SPLIT_DEPTHWISE);
            } else {
                const int count = blocks->last - channel;
                weights = nn_accumulate_taps(sums, blocks, entry, weights, channel, count, 4, kind == NN_SPLIT_DEPTHWISE);
            }
            int8_t *const outputs[4] = {
                nn_address(table, end[0]), nn_address(table, end[1]), nn_address(table, end[2]), nn_address(table, end[3])};
#define NN_STORE_CHANNEL(c) \
    if (channel + c < blocks->last) { \
        const nn_requantizer requantizer = nn_requantizer_at(weights, form); \
        outputs[0][channel + c] = nn_output_of(sums[c][0], &requantizer, form); \
        outputs[1][channel + c] = nn_output_of(sums[c][1], &requantizer, form); \
        outputs[2][channel + c] = nn_output_of(sums[c][2], &requantizer, form); \
        outputs[3][channel + c] = nn_output_of(sums[c][3], &requantizer, form); \
        weights += nn_form_bytes(form); \
    }
            NN_FOUR(NN_STORE_CHANNEL)
#undef NN_STORE_CHANNEL
        }
    }
}

#define NN_DEFINE_FORM(name, kind, form) NN_KERNEL void name(const nn_blocks *blocks) { nn_multiply_blocks(blocks, kind, form); }
#define NN_DEFINE_FORMS(name, kind) \
    NN_DEFINE_FORM(name##_line, kind, NN_LINE) NN_DEFINE_FORM(name##_bent, kind, NN_BENT) \
    NN_DEFINE_FORM(name##_high, kind, NN_HIGH) NN_DEFINE_FORM(name##_full, kind, NN_FULL) \
    NN_DEFINE_FORM(name##_centered, kind, NN_CENTERED) NN_DEFINE_FORM(name##_centered_bent, kind, NN_CENTERED_BENT) \
    NN_DEFINE_FORM(name##_high_once, kind, NN_HIGH_ONCE)
NN_DEFINE_FORMS(nn_conv, NN_CONV)
NN_DEFINE_FORMS(nn_offset_conv, NN_OFFSET_CONV)
NN_DEFINE_FORMS(nn_depthwise, NN_DEPTHWISE)
NN_DEFINE_FORMS(nn_split_depthwise, NN_SPLIT_DEPTHWISE)

#endif
