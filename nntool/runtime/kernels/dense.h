/* A dense layer, one input row at a time. A long row may arrive in several tiles. */
#ifndef NN_DENSE_H
#define NN_DENSE_H

#include "requantize.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int rows, channels, depth, input_stride, output_stride;
    const int8_t *weights; /* for each block of 4 channels: [word][channel][byte] */
    int block_stride;
    const int8_t *offsets; /* NULL, or a block whose first channel is the weights' zero point throughout */
    const int8_t *biases;  /* for each channel: the bias, then its scale if `per_channel` */
    int per_channel;
    nn_double scale;
    int zero_point, low, high;
    int starts, ends; /* whether the tile holds the start and the end of the rows */
    int8_t *carried;  /* sums between the tiles of a row */
    void (*dot)(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth);
} nn_dense_args;

/* round(value * scale) as LiteRT has it, where the product is itself rounded to float64. Saturates at 512. */
NN_INLINE int nn_multiply_double(int32_t value, const nn_double *scale)
{
    const uint32_t magnitude = value < 0 ? -(uint32_t)value : (uint32_t)value;
    const uint64_t low = (uint64_t)magnitude * scale->low;
    uint64_t top = (uint64_t)magnitude * (scale->high_and_shift & 0xffffff) + (low >> 32);

    /* Half of the float64 product's last place is the highest bit of `excess`. It matters only if it carries. */
    const uint32_t excess = (uint32_t)(top >> 21), room = ~(uint32_t)low;
    top += room < excess && room < (room ^ excess);

    const uint64_t halves = top >> (scale->high_and_shift >> 24);
    const int rounded = halves > 1024 ? 512 : ((int)halves + 1) >> 1;
    return value < 0 ? -rounded : rounded;
}

NN_KERNEL void nn_dense(const nn_dense_args *args, int core)
{
    const int blocks = (args->channels + 3) >> 2, bias_bytes = args->per_channel ? 12 : 4;
    const int begin = nn_share(args->rows * blocks, core), end = nn_share(args->rows * blocks, core + 1);
    int row = begin / blocks, block = begin - row * blocks;
    nn_sum excess[4];

    excess[0] = excess[1] = excess[2] = excess[3] = 0;
    for (int item = begin; item < end; item++) {
        const int8_t *input = args->input + row * args->input_stride, *bias = args->biases + 4 * block * bias_bytes;
        int8_t *output = args->output + row * args->output_stride + 4 * block;
        nn_sum whole[4], *sums = args->starts && args->ends ? whole : (nn_sum *)args->carried + 4 * item;

        if (args->starts) sums[0] = sums[1] = sums[2] = sums[3] = 0;
        args->dot(sums, input, args->weights + block * args->block_stride, args->depth);
        if (args->offsets) {
            if (item == begin || block == 0) excess[0] = 0, args->dot(excess, input, args->offsets, args->depth);
            sums[0] -= excess[0], sums[1] -= excess[0], sums[2] -= excess[0], sums[3] -= excess[0];
        }
        const int finished = args->ends ? nn_min(args->channels - 4 * block, 4) : 0;
        for (int channel = 0; channel < finished; channel++, bias += bias_bytes) {
            const nn_double *scale = args->per_channel ? (const nn_double *)(bias + 4) : &args->scale;
            const int steps = nn_multiply_double((int32_t)(sums[channel] + *(const nn_word *)bias), scale);
            output[channel] = (int8_t)nn_clamp(steps + args->zero_point, args->low, args->high);
        }
        if (++block == blocks) block = 0, row++;
    }
}

/* The portable twin of xpulp/dense.inc. */
NN_KERNEL void nn_dot(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth)
{
    nn_sum s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
#define NN_BYTE(i) \
    s0 += input[i] * weights[i], s1 += input[i] * weights[4 + i], s2 += input[i] * weights[8 + i], s3 += input[i] * weights[12 + i]
    for (const int8_t *end = input + (depth & ~3); input != end; input += 4, weights += 16) {
        NN_BYTE(0), NN_BYTE(1), NN_BYTE(2), NN_BYTE(3);
    }
    for (int byte = 0; byte < (depth & 3); byte++) NN_BYTE(byte);
#undef NN_BYTE
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

#endif
