/* Operators that make each output from one element of each input: a walk over three axes, and what it does to a run. */
#ifndef NN_ELEMENTWISE_H
#define NN_ELEMENTWISE_H

#include "requantize.h"

/* A stride of 0 repeats the operand along that axis. */
typedef struct {
    int8_t *data;
    int item_stride, line_stride, plane_stride;
} nn_strided;

/* xpulp/add.inc reads this by offset. */
typedef struct nn_elementwise_args nn_elementwise_args;
struct nn_elementwise_args {
    nn_strided output, first, second;
    const int8_t *table;
    nn_scaling scaling;
    int first_zero_point, second_zero_point;
    int planes, lines, items;
    /* Handles `count` elements, at least one, along the last axis. */
    void (*run)(const nn_elementwise_args *, int8_t *output, const int8_t *first, const int8_t *second, int count);
};

NN_INLINE int8_t *nn_element(const nn_strided *operand, int plane, int line, int item)
{
    return operand->data + plane * operand->plane_stride + line * operand->line_stride + item * operand->item_stride;
}

NN_KERNEL void nn_elementwise(const nn_elementwise_args *args, int core)
{
    const int total = args->planes * args->lines * args->items, begin = nn_share(total, core);
    int item = begin, line = 0, plane = 0;
    if (total > args->items) {
        line = item / args->items, item -= line * args->items;
        plane = line / args->lines, line -= plane * args->lines;
    }
    for (int left = nn_share(total, core + 1) - begin; left > 0; item = 0) {
        const int count = nn_min(args->items - item, left);
        args->run(args, nn_element(&args->output, plane, line, item), nn_element(&args->first, plane, line, item),
                  args->second.data ? nn_element(&args->second, plane, line, item) : NULL, count);
        left -= count;
        if (++line == args->lines) line = 0, plane++;
    }
}

/* The loop of a `run` function. The strides are copied because a store of bytes may alias the arguments. */
#define NN_EACH_ITEM \
    for (int to = 0, i = 0, to_step = args->output.item_stride, i_step = args->first.item_stride; count > 0; \
         count--, to += to_step, i += i_step)
#define NN_RUN(name) \
    NN_KERNEL void name(const nn_elementwise_args *args, int8_t *output, const int8_t *first, \
                        __attribute__((unused)) const int8_t *second, int count)

NN_RUN(nn_copy)
{
    if (args->output.item_stride == 1 && args->first.item_stride == 1) {
        nn_copy_bytes(output, first, count);
    } else {
        NN_EACH_ITEM output[to] = first[i];
    }
}

/* Tables are indexed by the input's byte, read as unsigned. */
NN_RUN(nn_lookup)
{
    const int8_t *table = args->table;
    NN_EACH_ITEM output[to] = table[(uint8_t)first[i]];
}

NN_RUN(nn_lookup_word)
{
    const nn_word *table = (const nn_word *)args->table;
    NN_EACH_ITEM *(nn_word *)(output + to) = table[(uint8_t)first[i]];
}

/* From float32, without float arithmetic: entry n of the table is the smallest input that gives step n, and
 * entry 0 is the lowest output. A float's bits order as integers once a negative one's are flipped. */
NN_RUN(nn_quantize)
{
    const nn_int *table = (const nn_int *)args->table;
    NN_EACH_ITEM {
        const int32_t bits = *(const nn_int *)(first + i);
        const int32_t key = (bits & INT32_MAX) > 0x7f800000 ? 0 : bits ^ ((bits >> 31) & INT32_MAX); /* NaN counts as 0 */
        int step = 0;
        for (int half = 128; half > 0; half >>= 1) step += key >= table[step + half] ? half : 0;
        output[to] = (int8_t)(table[0] + step);
    }
}

/* The table holds 256 terms for the first input, then 256 for the second. */
NN_RUN(nn_add)
{
    const nn_word *terms = (const nn_word *)args->table;
    const nn_scaling scaling = args->scaling;
    const int second_step = args->second.item_stride;
    int j = 0;
    NN_EACH_ITEM {
        output[to] = nn_scale(terms[(uint8_t)first[i]] + terms[256 + (uint8_t)second[j]], &scaling);
        j += second_step;
    }
}

/* The terms are already in output steps, with `shift` bits of fraction. The portable twin of xpulp/add.inc. */
NN_RUN(nn_add_scaled)
{
    const nn_int *terms = (const nn_int *)args->table;
    const int shift = args->scaling.shift, low = args->scaling.low, high = args->scaling.high;
    const int second_step = args->second.item_stride;
    int j = 0;
    NN_EACH_ITEM {
        output[to] = (int8_t)nn_clamp((terms[(uint8_t)first[i]] + terms[256 + (uint8_t)second[j]]) >> shift, low, high);
        j += second_step;
    }
}

NN_RUN(nn_multiply)
{
    const nn_scaling scaling = args->scaling;
    const int first_zero = args->first_zero_point, second_zero = args->second_zero_point;
    const int second_step = args->second.item_stride;
    int j = 0;
    NN_EACH_ITEM {
        output[to] = nn_scale((nn_sum)((first[i] - first_zero) * (second[j] - second_zero)), &scaling);
        j += second_step;
    }
}

#endif
