/* A dense layer, one input row at a time. A long row may arrive in several tiles. */
#ifndef NN_DENSE_H
#define NN_DENSE_H

#include "requantize.h"

/* One line for all channels, a 31-bit multiplier for each, or LiteRT's own float64 product. */
typedef enum { NN_BY_LINE, NN_BY_Q31, NN_BY_DOUBLE } nn_dense_form;

/* With sums below 2^26, the low five bits of the bias's word are free to hold the shift. */
typedef struct __attribute__((may_alias)) {
    int32_t bias_and_shift, multiplier;
} nn_q31;
NN_PIN_OFFSET(nn_q31, multiplier, 4);

typedef struct {
    int zero_point, low, high;
} nn_output_range;
NN_PIN_OFFSET(nn_output_range, low, 4); NN_PIN_OFFSET(nn_output_range, high, 8);

typedef struct {
    nn_output_range range; /* a line needs none */
    const int8_t *input;
    int8_t *output;
    int rows, channels, depth, input_stride, output_stride;
    const int8_t *weights; /* for each block of channels: [word][channel][byte] */
    int block_stride;
    const int8_t *offsets; /* NULL, or a block whose first channel is the weights' zero point throughout */
    const int8_t *steps;   /* NULL, or the unsigned byte by which each channel's weights have been divided */
    const int8_t *biases;  /* for each channel: an nn_q31; or the bias, then its scale if `per_channel` */
    nn_line line;          /* never with offsets */
    int per_channel;
    nn_double scale;
    int starts, ends; /* whether the tile holds the start and the end of the rows */
    int8_t *carried;  /* sums between the tiles of a row */
    void (*dot)(nn_sum *sums, const int8_t *input, const int8_t *weights, int depth);
    void (*finish)(const nn_sum *sums, const nn_q31 *scales, int8_t *output, int count, const nn_output_range *range);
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

NN_INLINE void nn_clear_sums(nn_sum *sums, int count)
{
    for (int at = 0; at < count; at += 4) sums[at] = sums[at + 1] = sums[at + 2] = sums[at + 3] = 0;
}

NN_KERNEL void nn_multiply_sums(nn_sum sums[4], const int8_t *steps)
{
    for (int at = 0; at < 4; at++) sums[at] *= (uint8_t)steps[at];
}

NN_INLINE void nn_finish_block(const nn_dense_args *args, nn_dense_form form, const nn_line *line, const nn_sum *sums,
                               const int8_t *bias, int bias_bytes, int8_t *output, int count)
{
    if (form == NN_BY_Q31) args->finish(sums, (const nn_q31 *)bias, output, count, &args->range);
    for (int channel = 0; form != NN_BY_Q31 && channel < count; channel++, bias += bias_bytes) {
        const nn_sum sum = sums[channel] + *(const nn_word *)bias;
        if (form == NN_BY_LINE) {
            output[channel] = nn_requantize(sum, line, NN_LINE);
        } else {
            const nn_double *scale = args->per_channel ? (const nn_double *)(bias + 4) : &args->scale;
            output[channel] = (int8_t)nn_clamp(nn_multiply_double((int32_t)sum, scale) + args->range.zero_point, args->range.low, args->range.high);
        }
    }
}

/* A block is `width` channels. `whole` and `excess` have room for a block's sums. */
NN_INLINE void nn_dense_blocks(const nn_dense_args *args, int core, nn_dense_form form, int width, nn_sum *whole, nn_sum *excess)
{
    const nn_line line = args->line;
    const int blocks = (args->channels + width - 1) >> __builtin_ctz(width), starts = args->starts, ends = args->ends;
    const int bias_bytes = form == NN_BY_Q31 ? 8 : form == NN_BY_DOUBLE && args->per_channel ? 12 : 4;
    const int begin = nn_share(args->rows * blocks, core), sums_step = starts && ends ? 0 : width;
    const int has_offsets = form != NN_BY_LINE && args->offsets;
    int left = nn_share(args->rows * blocks, core + 1) - begin, row = begin < blocks ? 0 : begin / blocks;
    nn_sum *sums = sums_step ? (nn_sum *)args->carried + width * begin : whole;

    for (int block = begin - row * blocks; left > 0; row++, left -= blocks - block, block = 0) {
        const int8_t *input = args->input + row * args->input_stride, *bias = args->biases + width * block * bias_bytes;
        const int8_t *weights = args->weights + block * args->block_stride;
        int8_t *output = args->output + row * args->output_stride + width * block;
        if (has_offsets) nn_clear_sums(excess, width), args->dot(excess, input, args->offsets, args->depth);

        for (int channels = nn_min(args->channels - width * block, width * left); channels > 0; channels -= width) {
            if (starts) nn_clear_sums(sums, width);
            args->dot(sums, input, weights, args->depth);
            for (int at = 0; has_offsets && at < width; at += 4) {
                sums[at] -= excess[0], sums[at + 1] -= excess[0], sums[at + 2] -= excess[0], sums[at + 3] -= excess[0];
            }
            if (args->steps && ends) nn_multiply_sums(sums, args->steps + (output - args->output) - row * args->output_stride);
            if (ends) nn_finish_block(args, form, &line, sums, bias, bias_bytes, output, nn_min(channels, width));
            sums += sums_step, weights += args->block_stride, bias += width * bias_bytes, output += width;
        }
    }
}

#define NN_DEFINE_DENSE(name, form, width) \
    NN_KERNEL void nn_dense_##name(const nn_dense_args *args, int core) \
    { \
        nn_sum excess[width], whole[width]; \
        nn_dense_blocks(args, core, form, width, whole, excess); \
    }
NN_DEFINE_DENSE(line, NN_BY_LINE, 4)
NN_DEFINE_DENSE(q31, NN_BY_Q31, 4)
NN_DEFINE_DENSE(double, NN_BY_DOUBLE, 4)

/* The portable microkernel, which xpulp/dense.inc has in assembly. The count is not 0. */
NN_KERNEL void nn_finish_q31(const nn_sum *sums, const nn_q31 *scales, int8_t *output, int count, const nn_output_range *range)
{
    const int zero_point = range->zero_point, low = range->low, high = range->high;
    for (const int8_t *end = output + count; output != end; scales++) {
        const int32_t sum = (int32_t)((*sums++ + (nn_sum)(scales->bias_and_shift >> 5)) << 5);
        const int32_t halves = (int32_t)(((int64_t)sum * scales->multiplier) >> 32) >> (scales->bias_and_shift & 31);
        *output++ = (int8_t)nn_clamp(((halves + 1) >> 1) + zero_point, low, high);
    }
}

/* Left alone, compilers gather all of a loop's loads first, and run out of registers. */
#if defined(__riscv)
#define NN_PIN_SUMS __asm__ volatile("" : "+r"(s0), "+r"(s1), "+r"(s2), "+r"(s3) : : "memory");
#else
#define NN_PIN_SUMS
#endif

/* The portable microkernel, which xpulp/dense.inc has in assembly. */
NN_KERNEL void nn_dot(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth)
{
    nn_sum s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
#define NN_BYTE(word, byte) { \
        const int x = input[4 * word + byte]; \
        const int8_t *w = weights + 16 * word + byte; \
        s0 += x * w[0], s1 += x * w[4], s2 += x * w[8], s3 += x * w[12]; \
        NN_PIN_SUMS \
    }
#define NN_WORD(word) NN_BYTE(word, 0) NN_BYTE(word, 1) NN_BYTE(word, 2) NN_BYTE(word, 3)
    for (const int8_t *end = input + (depth & ~15); input != end; input += 16, weights += 64) {
        NN_WORD(0) NN_WORD(1) NN_WORD(2) NN_WORD(3)
    }
    for (const int8_t *end = input + (depth & 12); input != end; input += 4, weights += 16) {
        NN_WORD(0)
    }
    for (int byte = 0; byte < (depth & 3); byte++) NN_BYTE(0, byte)
#undef NN_WORD
#undef NN_BYTE
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

#endif
