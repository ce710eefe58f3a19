/* Elementwise runs of two one-byte inputs. */
#ifndef NN_ELEMENTWISE_INT8_H
#define NN_ELEMENTWISE_INT8_H

#include "elementwise.h"
#include "quotient.h"

/* The table holds 256 terms for the first input, then 256 for the second. */
#define NN_OF_TERMS(name, expression) NN_BINARY(name, int8_t, uint8_t, uint8_t, nn_int, expression)

NN_INLINE nn_sum nn_squared(int32_t value) { return (nn_sum)(value * value); }

NN_OF_TERMS(nn_add, nn_scale((nn_sum)(table[x] + table[256 + y]), &scaling))
NN_OF_TERMS(nn_add_high, nn_requantize((nn_sum)(table[x] + table[256 + y]), &scaling, NN_HIGH))
NN_OF_TERMS(nn_squared_difference, nn_scale(nn_squared(table[x] - table[256 + y]), &scaling))
NN_OF_TERMS(nn_squared_difference_high, nn_requantize(nn_squared(table[x] - table[256 + y]), &scaling, NN_HIGH))
NN_OF_TERMS(nn_compare, NN_RELATED(table[512], table[x], table[256 + y]))

/* The table has a factor for each input and a constant, in output steps with `shift` bits of fraction.
 * Then come both factors as xpulp/lines.inc takes them. */
NN_RUN(nn_add_linear)
{
    const nn_word *table = (const nn_word *)args->table;
    const uint32_t a = table[0], b = table[1], c = table[2];
    const int shift = args->scaling.shift, low = args->scaling.low, high = args->scaling.high, j_step = args->second.item_stride;
    NN_EACH_ITEM {
        output[to] = (int8_t)nn_clamp((int32_t)((uint32_t)first[i] * a + (uint32_t)*second * b + c) >> shift, low, high);
        second += j_step;
    }
}

#define NN_OF_TWO_BYTES(name, expression) NN_BINARY(name, int8_t, int8_t, int8_t, int8_t, expression)
#define NN_PRODUCT ((nn_sum)((x - x_zero) * (y - y_zero)))

NN_OF_TWO_BYTES(nn_multiply, nn_scale(NN_PRODUCT, &scaling))
NN_OF_TWO_BYTES(nn_multiply_high, nn_requantize(NN_PRODUCT, &scaling, NN_HIGH))
NN_OF_TWO_BYTES(nn_prelu, x >= x_zero ? table[(uint8_t)x] : nn_scale(NN_PRODUCT, &scaling))
NN_OF_TWO_BYTES(nn_smaller, nn_clamp(nn_min(x, y), scaling.low, scaling.high))
NN_OF_TWO_BYTES(nn_larger, nn_clamp(nn_max(x, y), scaling.low, scaling.high))
NN_OF_TWO_BYTES(nn_both, x & y)
NN_OF_TWO_BYTES(nn_either, x | y)

/* Where the second input repeats along a run, the products lie on a line. The table has a word for each of its bytes:
 * the slope, and in five bits its shift. LiteRT rounds twice, which moves the line away from zero by `bend`. */
typedef struct {
    int32_t slope, shift;
    uint32_t bend, intercept;
} nn_slope;

NN_INLINE nn_slope nn_slope_of(const nn_elementwise_args *args, const int8_t *second)
{
    const int32_t word = ((const nn_int *)args->table)[(uint8_t)*second], slope = word >> 5, shift = word & 31;
    const uint32_t one = 1u << shift, bend = one >> args->scaling.shift;
    return (nn_slope){slope, shift, slope < 0 ? -bend : bend, one / 2 - (uint32_t)slope * (uint32_t)args->first_zero_point};
}

NN_RUN(nn_multiply_sloped)
{
    const nn_slope line = nn_slope_of(args, second);
    const int x_zero = args->first_zero_point, low = args->scaling.low, high = args->scaling.high;
    const uint32_t level = line.intercept + ((uint32_t)args->scaling.zero_point << line.shift);
    const uint32_t above = level + line.bend, below = level - line.bend;
    NN_EACH_ITEM {
        const uint32_t height = (uint32_t)first[i] * (uint32_t)line.slope + (first[i] < x_zero ? below : above);
        output[to] = (int8_t)nn_clamp((int32_t)height >> line.shift, low, high);
    }
}

/* After the slopes come the outputs with a slope of 0, from that of the lowest input. */
NN_RUN(nn_prelu_sloped)
{
    const nn_slope line = nn_slope_of(args, second);
    const int x_zero = args->first_zero_point, low = args->scaling.low, high = args->scaling.high;
    const int8_t *rectified = args->table + 1024 + 128;
    NN_EACH_ITEM {
        const uint32_t height = (uint32_t)nn_min(first[i], x_zero) * (uint32_t)line.slope + (line.intercept - line.bend);
        output[to] = (int8_t)nn_clamp(((int32_t)height >> line.shift) + rectified[first[i]], low, high);
    }
}

/* A divisor that repeats, as a norm's does along its row, is inverted once. */
NN_RUN(nn_divide)
{
    const nn_scaling scaling = args->scaling;
    const int x_zero = args->first_zero_point, y_zero = args->second_zero_point, j_step = args->second.item_stride;
    nn_divisor divisor = {0, 0, 0};
    NN_EACH_ITEM {
        if (*second - y_zero != divisor.value) divisor = nn_divisor_of(*second - y_zero);
        const int32_t steps = nn_divided(first[i] - x_zero, divisor, scaling.multiplier, scaling.shift);
        output[to] = (int8_t)nn_clamp(steps + scaling.zero_point, scaling.low, scaling.high);
        second += j_step;
    }
}

#endif
