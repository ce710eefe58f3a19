/* Reductions over the depth of [lines][items][depth], at any strides. The depth may arrive in several tiles. */
#ifndef NN_REDUCE_H
#define NN_REDUCE_H

#include "byte_sum.h"
#include "lanes.h"
#include "top_byte.h"

typedef enum { NN_REDUCE_sum, NN_REDUCE_prod, NN_REDUCE_max, NN_REDUCE_min, NN_REDUCE_arg_max, NN_REDUCE_arg_min } nn_reduction;
typedef enum { NN_OF_int8, NN_OF_int16, NN_OF_int32, NN_OF_float32 } nn_reduced_type;

typedef union __attribute__((may_alias)) {
    int32_t whole;
    float real;
} nn_partial;

typedef struct nn_reduce_args nn_reduce_args;
struct nn_reduce_args {
    nn_scaling scaling; /* of the form NN_HIGH, for nn_mean_lanes */
    const int8_t *input;
    int8_t *output;
    int lines, items, depth, input_line_stride, input_item_stride, depth_stride, output_line_stride, output_item_stride;
    nn_partial start;
    int32_t multiplier; /* of quantized sums and products; a product's has 15 bits, and its shift is to the right */
    int shift, input_zero_point, output_zero_point;
    float divisor;
    int taps;  /* by which an average pool divides, in place of `multiplier` and `shift` */
    int parts; /* in which the cores divide the depth, each with its own `carried` */
    int first_index, index_bytes;
    int starts, ends; /* whether the tile holds the start and the end of the depth */
    int8_t *carried;  /* between tiles: a partial result for each output, then an index if one is sought */
    nn_lane_summer *sum;
    int32_t (*largest)(int32_t start, const int8_t *at, int count); /* of adjacent int16, or NULL */
    nn_byte_summer *sum_bytes;                                      /* of adjacent int8, or NULL */
    nn_top_finder *top;                                             /* likewise */
    /* Sums and rescales `blocks` of four adjacent items. */
    void (*mean)(const nn_reduce_args *args, int8_t *output, int stride, const int8_t *input, int blocks);
};
NN_PIN_OFFSET(nn_reduce_args, scaling, 0); NN_PIN_OFFSET(nn_reduce_args, depth, 24);
NN_PIN_OFFSET(nn_reduce_args, depth_stride, 36); NN_PIN_OFFSET(nn_reduce_args, start, 48);

/* The portable microkernel, which xpulp/reduce.inc has in assembly. There is at least one value. */
NN_KERNEL int32_t nn_largest_half(int32_t start, const int8_t *at, int count)
{
    for (int i = 0; i < count; i++) start = nn_max(start, ((const nn_short *)at)[i]);
    return start;
}

NN_INLINE int32_t nn_reduced_value(const int8_t *at, nn_reduced_type type)
{
    return type == NN_OF_int8 ? *at : type == NN_OF_int16 ? *(const nn_short *)at : *(const nn_int *)at;
}

NN_INLINE int32_t nn_rescale_product(int64_t product, const nn_reduce_args *args)
{
    return (int32_t)(uint32_t)((((product * args->multiplier) >> (args->shift - 1)) + 1) >> 1);
}

/* Takes one more value into a partial result, and says whether it is the best so far. */
NN_INLINE int nn_reduce_step(nn_partial *partial, const int8_t *at, const nn_reduce_args *args,
                             nn_reduction kind, nn_reduced_type type)
{
    const int seeks_max = kind == NN_REDUCE_max || kind == NN_REDUCE_arg_max;
    if (type == NN_OF_float32) {
        const float value = *(const nn_float *)at;
        if (kind == NN_REDUCE_sum) return partial->real += value, 0;
        if (kind == NN_REDUCE_prod) return partial->real *= value, 0;
        if (seeks_max ? value > partial->real : value < partial->real) return partial->real = value, 1;
        return 0;
    }
    const int32_t value = nn_reduced_value(at, type);
    if (kind == NN_REDUCE_sum) {
        partial->whole = (int32_t)((uint32_t)partial->whole + (uint32_t)value);
    } else if (kind == NN_REDUCE_prod) {
        const int64_t product = (int64_t)partial->whole * (type == NN_OF_int32 ? value : value - args->input_zero_point);
        partial->whole = type == NN_OF_int32 ? (int32_t)(uint32_t)product : nn_rescale_product(product, args);
    } else if (seeks_max ? value > partial->whole : value < partial->whole) {
        return partial->whole = value, 1;
    }
    return 0;
}

NN_INLINE void nn_reduce_store(int8_t *output, nn_partial result, const nn_reduce_args *args, nn_reduction kind, nn_reduced_type type)
{
    if (type == NN_OF_int32 || type == NN_OF_float32) {
        if (type == NN_OF_float32 && kind == NN_REDUCE_sum) result.real /= args->divisor;
        *(nn_int *)output = result.whole;
        return;
    }
    const int32_t high = type == NN_OF_int8 ? INT8_MAX : INT16_MAX;
    int32_t value = result.whole;
    if (kind == NN_REDUCE_sum || kind == NN_REDUCE_prod) {
        value = kind == NN_REDUCE_sum ? nn_rescale(value, args->multiplier, args->shift) : nn_rescale_product(value, args);
        value = nn_clamp((int32_t)((uint32_t)value + (uint32_t)args->output_zero_point), -high - 1, high);
    }
    if (type == NN_OF_int8) {
        *output = (int8_t)value;
    } else {
        *(nn_short *)output = (int16_t)value;
    }
}

NN_INLINE void nn_reduce(const nn_reduce_args *args, int core, nn_reduction kind, nn_reduced_type type)
{
    const int begin = nn_share(args->lines * args->items, core), end = nn_share(args->lines * args->items, core + 1);
    const int stride = args->depth_stride, span = args->depth * stride, seeks_index = kind >= NN_REDUCE_arg_max;
    nn_int *carried = (nn_int *)args->carried;
    int line = begin / args->items, item = begin - line * args->items;

    for (int index = begin; index < end; index++) {
        const int8_t *input = args->input + line * args->input_line_stride + item * args->input_item_stride;
        int8_t *output = args->output + line * args->output_line_stride + item * args->output_item_stride;
        nn_partial partial = {args->starts ? args->start.whole : carried[index << seeks_index]};
        int at = 0, best_at = -1;

        if (kind == NN_REDUCE_prod && type <= NN_OF_int16 && args->starts) {
            partial.whole = nn_reduced_value(input, type) - args->input_zero_point; /* the first factor is not rescaled */
            at = stride;
        }
        if (kind == NN_REDUCE_max && type == NN_OF_int16 && args->largest) {
            partial.whole = args->largest(partial.whole, input, args->depth);
            at = span;
        }
        if (kind == NN_REDUCE_max && type == NN_OF_int8 && args->top) {
            partial.whole = nn_max(partial.whole, args->top(input, args->depth));
            at = span;
        }
        if (kind == NN_REDUCE_sum && type == NN_OF_int8 && args->sum_bytes) {
            partial.whole = (int32_t)args->sum_bytes(input, args->depth, (nn_sum)partial.whole);
            at = span;
        }
        for (; at < span; at += stride) {
            if (nn_reduce_step(&partial, input + at, args, kind, type)) best_at = at;
        }
        if (!args->ends) carried[index << seeks_index] = partial.whole;
        if (seeks_index) {
            const int best = best_at >= 0 ? args->first_index + best_at / stride : args->starts ? 0 : carried[2 * index + 1];
            if (args->ends && args->index_bytes == 8) ((nn_int *)output)[1] = 0;
            *(args->ends ? (nn_int *)output : &carried[2 * index + 1]) = best;
        } else if (args->ends) {
            nn_reduce_store(output, partial, args, kind, type);
        }
        if (++item == args->items) item = 0, line++;
    }
}

NN_INLINE void nn_store_sum(const nn_reduce_args *args, int line, int item, nn_sum sum)
{
    int8_t *output = args->output + line * args->output_line_stride + item * args->output_item_stride;
    const int32_t total = (int32_t)(sum + (nn_sum)args->start.whole), half = args->taps / 2;
    if (args->taps) {
        *output = (int8_t)((total + (total > 0 ? half : -half)) / args->taps + args->output_zero_point);
    } else {
        nn_reduce_store(output, (nn_partial){total}, args, NN_REDUCE_sum, NN_OF_int8);
    }
}

/* Sums of int8 items that lie side by side, such as the channels of an image, go four at a time. */
NN_KERNEL void nn_reduce_lanes(const nn_reduce_args *args, int core)
{
    const int blocks = (args->items + 3) >> 2, outputs = args->lines * args->items, parts = args->parts;
    const int shares = args->lines * parts * blocks, end = nn_share(shares, core + 1), each = (args->depth + parts - 1) / parts;
    nn_word *carried = (nn_word *)args->carried;

    for (int index = nn_share(shares, core); index < end; index++) {
        const int run = index / blocks, item = 4 * (index - run * blocks), count = nn_min(args->items - item, 4);
        const int line = parts > 1 ? run / parts : run, part = run - line * parts;
        const int skipped = nn_min(part * each, args->depth), depth = nn_min(each, args->depth - skipped);
        const int8_t *input = args->input + line * args->input_line_stride + item;
        nn_sum sums[4] = {0};

        if (count == 4 && depth > 0) args->sum(sums, input + skipped * args->depth_stride, 1, depth, 0, args->depth_stride);
        for (int i = 0, place = part * outputs + line * args->items + item; i < count; i++, place++) {
            for (int step = count == 4 ? 0 : depth; step-- > 0;) sums[i] += (nn_sum)input[i + (skipped + step) * args->depth_stride];
            const nn_sum sum = sums[i] + (args->starts ? 0 : carried[place]);
            if (args->ends && parts == 1) {
                nn_store_sum(args, line, item + i, sum);
            } else {
                carried[place] = sum;
            }
        }
    }
    if (!args->ends || parts == 1) return;
    nn_meet();
    for (int place = core; place < outputs; place += NN_CORES) {
        nn_sum sum = 0;
        for (int part = 0; part < parts; part++) sum += carried[part * outputs + place];
        nn_store_sum(args, place / args->items, place % args->items, sum);
    }
}

/* The portable microkernel, which xpulp/reduce.inc has in assembly. */
NN_KERNEL void nn_mean_lanes(const nn_reduce_args *args, int8_t *output, int stride, const int8_t *input, int blocks)
{
    const nn_scaling scaling = args->scaling;

    for (const nn_sum start = (nn_sum)args->start.whole; blocks > 0; blocks--, input += 4) {
        nn_sum sums[4] = {start, start, start, start};
        nn_sum_lanes(sums, input, 1, args->depth, 0, args->depth_stride);
        for (int i = 0; i < 4; i++, output += stride) *output = nn_requantize(sums[i], &scaling, NN_HIGH);
    }
}

/* Does what nn_reduce_lanes does, for the whole depth of whole blocks. */
NN_KERNEL void nn_reduce_whole_lanes(const nn_reduce_args *args, int core)
{
    const int first = nn_share(args->items >> 2, core), blocks = nn_share(args->items >> 2, core + 1) - first;

    for (int line = 0; line < args->lines && blocks; line++) {
        int8_t *output = args->output + line * args->output_line_stride + 4 * first * args->output_item_stride;
        args->mean(args, output, args->output_item_stride, args->input + line * args->input_line_stride + 4 * first, blocks);
    }
}

/* Defines nn_reduce_sum_int8 and its like. */
#define NN_REDUCTION(kind, type) \
    NN_KERNEL void nn_reduce_##kind##_##type(const nn_reduce_args *args, int core) \
    { nn_reduce(args, core, NN_REDUCE_##kind, NN_OF_##type); }
#define NN_REDUCTIONS(kind) NN_REDUCTION(kind, int8) NN_REDUCTION(kind, int16) NN_REDUCTION(kind, int32) NN_REDUCTION(kind, float32)

NN_REDUCTIONS(sum)
NN_REDUCTIONS(prod)
NN_REDUCTIONS(max)
NN_REDUCTIONS(min)
NN_REDUCTIONS(arg_max)
NN_REDUCTIONS(arg_min)

#endif
