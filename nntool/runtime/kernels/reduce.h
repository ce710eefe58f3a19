/* The mean over the middle axis of [lines][depth][items]. The depth may arrive in several tiles. */
#ifndef NN_REDUCE_H
#define NN_REDUCE_H

#include "requantize.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int lines, depth, items, input_stride, depth_stride, output_stride;
    int32_t bias;
    nn_scaling scaling;
    int starts, ends; /* whether the tile holds the start and the end of the depth */
    int8_t *carried;  /* sums between tiles */
} nn_mean_args;

NN_KERNEL void nn_mean(const nn_mean_args *args, int core)
{
    const int begin = nn_share(args->lines * args->items, core), end = nn_share(args->lines * args->items, core + 1);
    const int stride = args->depth_stride, span = args->depth * stride;
    nn_word *carried = (nn_word *)args->carried;
    int line = begin / args->items, item = begin - line * args->items;

    for (int index = begin; index < end; index++) {
        const int8_t *input = args->input + line * args->input_stride + item;
        nn_sum sum = args->starts ? (nn_sum)args->bias : carried[index];
        for (int at = 0; at < span; at += stride) sum += input[at];
        if (args->ends) {
            args->output[line * args->output_stride + item] = nn_scale(sum, &args->scaling);
        } else {
            carried[index] = sum;
        }
        if (++item == args->items) item = 0, line++;
    }
}

#endif
