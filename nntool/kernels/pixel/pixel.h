/* A convolution or a depthwise filter whose one output pixel reads adjacent bytes, four channels at a time. */
#ifndef NN_PIXEL_H
#define NN_PIXEL_H

#include "dense.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    const int8_t *weights; /* for each block of channels: four nn_scaling, four biases, and its weights */
    int channels, block_stride;
    int depth;          /* the products of an output */
    int tap_stride;     /* of a depthwise filter's input */
    int first_rounding; /* as nn_scale_high takes it */
    /* A convolution has the first, and a depthwise filter the second. */
    void (*dot)(nn_sum *sums, const int8_t *input, const int8_t *weights, int depth);
    void (*dot_lanes)(nn_sum *sums, const int8_t *input, const int8_t *weights, int taps, int tap_stride);
} nn_pixel_args;

NN_INLINE void nn_pixel_blocks(const nn_pixel_args *restrict args, int core, nn_form form)
{
    /* Core 0 also drives the DMA, so it is the last to get a block. */
    for (int block = NN_CORES - 1 - core; 4 * block < args->channels; block += NN_CORES) {
        const nn_scaling *scalings = (const nn_scaling *)(args->weights + block * args->block_stride);
        const nn_word *biases = (const nn_word *)(scalings + 4);
        nn_sum sums[4] = {biases[0], biases[1], biases[2], biases[3]};
        if (args->dot) args->dot(sums, args->input, (const int8_t *)(biases + 4), args->depth);
        else args->dot_lanes(sums, args->input + 4 * block, (const int8_t *)(biases + 4), args->depth, args->tap_stride);
        int8_t *output = args->output + 4 * block, *end = args->output + nn_min(4 * block + 4, args->channels);
        for (const nn_sum *sum = sums; output != end; sum++, scalings++)
            *output++ = form == NN_HIGH ? nn_scale_high(*sum, scalings, args->first_rounding) : nn_scale(*sum, scalings);
    }
}

NN_KERNEL void nn_pixel_high(const nn_pixel_args *args, int core) { nn_pixel_blocks(args, core, NN_HIGH); }
NN_KERNEL void nn_pixel_full(const nn_pixel_args *args, int core) { nn_pixel_blocks(args, core, NN_FULL); }

/* The portable microkernel, which xpulp/pixel.inc has in assembly. The weights are [tap][channel]. */
NN_KERNEL void nn_dot_lanes(nn_sum sums[4], const int8_t *input, const int8_t *weights, int taps, int tap_stride)
{
    nn_sum s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
    for (int at = 0; taps > 0; taps--, at += tap_stride, weights += 4) {
        const int8_t *x = input + at;
        s0 += x[0] * weights[0], s1 += x[1] * weights[1], s2 += x[2] * weights[2], s3 += x[3] * weights[3];
    }
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

#endif
