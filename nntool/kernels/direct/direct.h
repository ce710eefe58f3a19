/* Sums of products, one output at a time: convolutions, dense layers and matrix products in the formats that have
 * no SIMD kernel, or with a window too large for one. The taps and the depth may arrive in several tiles. */
#ifndef NN_DIRECT_H
#define NN_DIRECT_H

#include "image.h"
#include "record.h"

typedef struct {
    nn_image input, output;
    nn_window window;
    int groups, channels, depth; /* the channels of each group's output and input */
    const int8_t *weights, *records;
    struct { int group, depth; } input_strides;
    struct { int group, channel, tap_row, tap_column, depth; } weights_strides;
    struct { int group, channel; } records_strides;
    const int8_t *biases; /* those of a filter with computed weights or biases, which its records then lack */
    struct { int group, channel; } biases_strides;
    nn_sum (*dot)(const int8_t *input, const int8_t *weights, int depth, int input_zero, int weight_zero); /* may be NULL */
    struct { float low, high; } real;
    struct { int input_zero, weight_zero, output_zero, low, high; } stored;
    nn_rounding rounding;
    int has_long_sums;
    int starts, ends; /* whether the tile holds the first and the last products */
    int8_t *carried;  /* eight bytes for each output, between tiles */
} nn_direct_args;

NN_INLINE int nn_direct_result(const nn_direct_args *args, uint64_t products, const nn_record *record)
{
    const uint32_t steps = (uint32_t)nn_steps_of_sum(products, record, args->rounding, args->has_long_sums);
    return nn_clamp((int32_t)(steps + (uint32_t)args->stored.output_zero), args->stored.low, args->stored.high);
}

/* `item` and `weight_item` are the bytes of an element, of which 4 means float32. `gives_sums` makes the output int32. */
NN_INLINE void nn_direct_output(const nn_direct_args *restrict args, int row, int column, int group, int channel, int index,
                                int item, int weight_item, int gives_sums)
{
    const int top = row * args->window.stride_y - args->window.pad_top, left = column * args->window.stride_x - args->window.pad_left;
    const int input_step = args->input_strides.depth, weight_step = args->weights_strides.depth;
    const int8_t *filter = args->weights + group * args->weights_strides.group + channel * args->weights_strides.channel;
    uint64_t sum = item == 4 || args->starts ? 0 : (uint64_t)((nn_long *)args->carried)[index];
    float real = item != 4 || args->starts ? 0 : ((nn_float *)args->carried)[index];

    if (args->biases && args->starts) {
        const int8_t *bias = args->biases + group * args->biases_strides.group + channel * args->biases_strides.channel;
        if (item == 4) real = *(const nn_float *)bias;
        if (item != 4) sum = (uint64_t)(args->has_long_sums ? *(const nn_long *)bias : *(const nn_int *)bias);
    }
    for (int tap_row = 0, y = top; tap_row < args->window.rows; tap_row++, y += args->window.dilation_y) {
        if ((unsigned)y >= (unsigned)args->input.rows) continue;
        for (int tap = 0, x = left; tap < args->window.columns; tap++, x += args->window.dilation_x) {
            if ((unsigned)x >= (unsigned)args->input.columns) continue;
            const int8_t *input = nn_pixel(&args->input, y, x) + group * args->input_strides.group;
            const int8_t *weights = filter + tap_row * args->weights_strides.tap_row + tap * args->weights_strides.tap_column;
            if (item == 1 && args->dot) {
                sum += args->dot(input, weights, args->depth, args->stored.input_zero, args->stored.weight_zero);
                continue;
            }
            nn_sum narrow = 0;
            for (int count = args->depth, i = 0, j = 0; count > 0; count--, i += input_step, j += weight_step) {
                const int weight = weight_item == 2 ? *(const nn_short *)(weights + j) : weights[j];
                if (item == 4) real += *(const nn_float *)(input + i) * *(const nn_float *)(weights + j);
                if (item == 2) sum += *(const nn_short *)(input + i) * weight;
                if (item == 1) narrow += (input[i] - args->stored.input_zero) * (weight - args->stored.weight_zero);
            }
            sum += narrow;
        }
    }

    const int8_t *record = args->records + group * args->records_strides.group + channel * args->records_strides.channel;
    int8_t *output = nn_pixel(&args->output, row, column) + (group * args->channels + channel) * (gives_sums ? 4 : item);
    if (!args->ends) {
        if (item == 4) ((nn_float *)args->carried)[index] = real;
        if (item != 4) ((nn_long *)args->carried)[index] = (int64_t)sum;
    } else if (gives_sums) {
        *(nn_word *)output = (uint32_t)sum + (uint32_t)((const nn_record *)record)->bias;
    } else if (item == 4) {
        real += *(const nn_float *)record;
        *(nn_float *)output = real < args->real.low ? args->real.low : real > args->real.high ? args->real.high : real;
    } else if (item == 2) {
        *(nn_short *)output = (int16_t)nn_direct_result(args, sum, (const nn_record *)record);
    } else {
        *output = (int8_t)nn_direct_result(args, sum, (const nn_record *)record);
    }
}

NN_INLINE void nn_direct(const nn_direct_args *restrict args, int core, int item, int weight_item, int gives_sums)
{
    const int outputs = args->output.rows * args->output.columns * args->groups * args->channels;
    const int begin = nn_share(outputs, core), end = nn_share(outputs, core + 1), pixel = begin / args->channels / args->groups;
    int channel = begin % args->channels, group = begin / args->channels % args->groups;
    int column = pixel % args->output.columns, row = pixel / args->output.columns;

    for (int index = begin; index < end; index++) {
        nn_direct_output(args, row, column, group, channel, index, item, weight_item, gives_sums);
        if (++channel == args->channels) channel = 0, group++;
        if (group == args->groups) group = 0, column++;
        if (column == args->output.columns) column = 0, row++;
    }
}

/* Sums the products of adjacent int8 values, each less its zero point. xpulp/direct.inc has it in assembly. */
NN_KERNEL nn_sum nn_centered_dot(const int8_t *input, const int8_t *weights, int depth, int input_zero, int weight_zero)
{
    nn_sum sum = 0;
#pragma GCC unroll 4
    for (int i = 0; i < depth; i++) sum += (nn_sum)((input[i] - input_zero) * (weights[i] - weight_zero));
    return sum;
}

NN_KERNEL void nn_direct_int8_int8(const nn_direct_args *args, int core) { nn_direct(args, core, 1, 1, 0); }
NN_KERNEL void nn_direct_int8_int8_sums(const nn_direct_args *args, int core) { nn_direct(args, core, 1, 1, 1); }
NN_KERNEL void nn_direct_int16_int8(const nn_direct_args *args, int core) { nn_direct(args, core, 2, 1, 0); }
NN_KERNEL void nn_direct_int16_int16(const nn_direct_args *args, int core) { nn_direct(args, core, 2, 2, 0); }
NN_KERNEL void nn_direct_float32_float32(const nn_direct_args *args, int core) { nn_direct(args, core, 4, 4, 0); }

#endif
