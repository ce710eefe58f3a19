/* A convolution or a depthwise filter whose one output pixel reads adjacent bytes, four channels at a time. */
#ifndef NN_PIXEL_H
#define NN_PIXEL_H

#include "dense_packed.h"

/* xpulp/pixel.inc reads this by offset. */
typedef struct nn_pixel_args nn_pixel_args;
struct nn_pixel_args {
    const int8_t *input;
    int8_t *output;
    const int8_t *weights; /* for each block of channels: four biases, its weights, and four nn_scaling */
    int channels, block_stride;
    int depth;          /* the products of an output */
    int tap_stride;     /* of a depthwise filter's input */
    int first_rounding; /* as nn_scale_high takes it */
    nn_output_range range; /* of a packed dense layer, whose blocks are its weights and four nn_q31 */
    /* Computes the block of channels from `first`, and every `step` channels after it. */
    void (*blocks)(const nn_pixel_args *args, int first, int step);
    void (*dot)(nn_sum *sums, const int8_t *input, const int8_t *weights, int depth); /* for weights of 4 or 2 bits */
};
NN_PIN_OFFSET(nn_pixel_args, input, 0); NN_PIN_OFFSET(nn_pixel_args, output, 4); NN_PIN_OFFSET(nn_pixel_args, weights, 8);
NN_PIN_OFFSET(nn_pixel_args, channels, 12); NN_PIN_OFFSET(nn_pixel_args, block_stride, 16); NN_PIN_OFFSET(nn_pixel_args, depth, 20);
NN_PIN_OFFSET(nn_pixel_args, tap_stride, 24); NN_PIN_OFFSET(nn_pixel_args, first_rounding, 28); NN_PIN_OFFSET(nn_pixel_args, range, 32);

NN_INLINE void nn_one_pixel(const nn_pixel_args *args, int core)
{
    const int first = 4 * (NN_CORES - 1 - core); /* core 0 also drives the DMA, so it is the last to get a block */
    if (first < args->channels) args->blocks(args, first, 4 * NN_CORES);
}

typedef enum { NN_PIXEL_DOT, NN_PIXEL_LANES, NN_PIXEL_PACKED } nn_pixel_sums;

/* A depthwise filter's weights are [tap][channel], and a convolution's are as nn_dot reads them. */
NN_INLINE void nn_pixel_blocks(const nn_pixel_args *restrict args, int first, int step, nn_pixel_sums kind, nn_form form)
{
    for (; first < args->channels; first += step) {
        const nn_word *biases = (const nn_word *)(args->weights + first / 4 * args->block_stride);
        const int8_t *weights = (const int8_t *)(biases + 4);
        nn_sum sums[4] = {biases[0], biases[1], biases[2], biases[3]};
        if (kind == NN_PIXEL_LANES) {
            for (int taps = args->depth, at = first; taps > 0; taps--, at += args->tap_stride, weights += 4) {
                const int8_t *x = args->input + at;
                sums[0] += x[0] * weights[0], sums[1] += x[1] * weights[1], sums[2] += x[2] * weights[2], sums[3] += x[3] * weights[3];
            }
        } else {
            (kind == NN_PIXEL_PACKED ? args->dot : nn_dot)(sums, args->input, weights, args->depth);
        }
        const nn_scaling *scalings = (const nn_scaling *)((const int8_t *)biases + args->block_stride) - 4;
        for (int at = 0, count = nn_min(args->channels - first, 4); at < count; at++)
            args->output[first + at] = form == NN_HIGH ? nn_scale_high(sums[at], scalings + at, args->first_rounding) : nn_scale(sums[at], scalings + at);
    }
}

NN_INLINE void nn_pixel_dense(const nn_pixel_args *args, int first, int step, int bits)
{
    for (; first < args->channels; first += step) {
        const int8_t *weights = args->weights + first / 4 * args->block_stride;
        nn_sum sums[4] = {0, 0, 0, 0};
        nn_dot_packed(sums, args->input, weights, args->depth, bits);
        nn_finish_q31(sums, (const nn_q31 *)(weights + args->block_stride) - 4, args->output + first, nn_min(args->channels - first, 4), &args->range);
    }
}

/* The portable microkernels, which xpulp/pixel.inc has in assembly. */
NN_KERNEL void nn_pixel_dot_high(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_DOT, NN_HIGH); }
NN_KERNEL void nn_pixel_dot_full(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_DOT, NN_FULL); }
NN_KERNEL void nn_pixel_lanes_high(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_LANES, NN_HIGH); }
NN_KERNEL void nn_pixel_lanes_full(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_LANES, NN_FULL); }
NN_KERNEL void nn_pixel_dense_4(const nn_pixel_args *args, int first, int step) { nn_pixel_dense(args, first, step, 4); }
NN_KERNEL void nn_pixel_dense_2(const nn_pixel_args *args, int first, int step) { nn_pixel_dense(args, first, step, 2); }

/* These call `dot`, so they serve every core. */
NN_KERNEL void nn_pixel_packed_high(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_PACKED, NN_HIGH); }
NN_KERNEL void nn_pixel_packed_full(const nn_pixel_args *args, int first, int step) { nn_pixel_blocks(args, first, step, NN_PIXEL_PACKED, NN_FULL); }

#endif
