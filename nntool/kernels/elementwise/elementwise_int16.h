/* Elementwise runs on quantized int16, whose zero point is 0 unless noted. */
#ifndef NN_ELEMENTWISE_INT16_H
#define NN_ELEMENTWISE_INT16_H

#include "elementwise.h"
#include "quotient.h"

typedef struct {
    int32_t multiplier, shift;
} nn_int16_factor;

typedef struct __attribute__((may_alias)) {
    nn_int16_factor first, second, result;
    int32_t input_shift, sign, input_zero_point, relations, zero_point, low, high;
} nn_int16_constants;

NN_INLINE int32_t nn_int16_times(int32_t value, const nn_int16_factor *factor)
{
    return nn_rescale(value, factor->multiplier, factor->shift);
}

NN_INLINE int32_t nn_int16_stored(int32_t steps, const nn_int16_constants *constants)
{
    return nn_clamp((int32_t)((nn_sum)steps + (nn_sum)constants->zero_point), constants->low, constants->high);
}

/* A change of scale: by `first` above zero, and by `second` and `sign` below it. */
NN_INLINE int32_t nn_int16_sloped(int32_t stored, const nn_int16_constants *constants)
{
    const int32_t x = stored - constants->input_zero_point;
    const nn_sum steps = (nn_sum)nn_int16_times(x, x < 0 ? &constants->second : &constants->first);
    return nn_int16_stored((int32_t)(x < 0 ? steps * (nn_sum)constants->sign : steps), constants);
}

NN_UNARY(nn_int16_slopes, nn_short, nn_short, nn_int16_constants, nn_int16_sloped(x, table))
NN_UNARY(nn_int16_slopes_to_byte, int8_t, nn_short, nn_int16_constants, nn_int16_sloped(x, table))
NN_UNARY(nn_int16_abs, nn_short, nn_short, nn_int16_constants,
         nn_int16_sloped(table->input_zero_point + nn_max(x - table->input_zero_point, table->input_zero_point - x), table))
NN_UNARY(nn_int16_neg, nn_short, nn_short, void, -x)

/* Straight lines between 513 points. */
NN_INLINE int32_t nn_int16_between(const nn_short *pair, int32_t part)
{
    return pair[0] + (((int16_t)(pair[1] - pair[0]) * part + 64) >> 7);
}

NN_UNARY(nn_int16_curve, nn_short, nn_short, nn_short, nn_int16_between(table + 256 + (x >> 7), x & 127))

typedef struct __attribute__((may_alias)) {
    uint16_t factor, shift, points[256];
} nn_int16_s_curve;

/* The logistic function at the size of x, with `bits` more of fraction than the points. `flip` is all ones if x < 0. */
NN_INLINE int32_t nn_int16_height(int32_t x, const nn_int16_s_curve *curve, int bits, int32_t top, int32_t *flip)
{
    const int32_t place = (x * curve->factor + (int32_t)(1u << curve->shift >> 1)) >> curve->shift;
    const int32_t size = nn_max(place, -place), index = size >> bits;
    *flip = place >> 31;
    if (index >= 255) return top;
    return (curve->points[index] << bits) + (size & ((1 << bits) - 1)) * (curve->points[index + 1] - curve->points[index]);
}

NN_INLINE int32_t nn_int16_logistic_of(int32_t x, const nn_int16_s_curve *curve)
{
    int32_t flip;
    const int32_t height = nn_int16_height(x, curve, 9, 0x7fff << 10, &flip);
    return (((height - (1 << 24)) ^ flip) + (1 << 24) + (1 << 9)) >> 10;
}

NN_INLINE int32_t nn_int16_tanh_of(int32_t x, const nn_int16_s_curve *curve)
{
    int32_t flip;
    const int32_t height = nn_int16_height(x, curve, 8, 0xffff << 8, &flip);
    return (((height - (1 << 23)) ^ flip) + (1 << 7)) >> 8;
}

NN_UNARY(nn_int16_sigmoid, nn_short, nn_short, nn_int16_s_curve, nn_int16_logistic_of(x, table))
NN_UNARY(nn_int16_tanh, nn_short, nn_short, nn_int16_s_curve, nn_int16_tanh_of(x, table))

#define NN_OF_INT16(name, Second, steps) \
    NN_BINARY(name, nn_short, nn_short, Second, nn_int16_constants, nn_int16_stored(steps, table))
#define NN_INT16_TERM(value, factor) nn_int16_times((value) * (1 << table->input_shift), &table->factor)

NN_OF_INT16(nn_int16_add, nn_short,
            nn_int16_times(NN_INT16_TERM(x, first) + table->sign * NN_INT16_TERM(y, second), &table->result))
/* A factor that shifts to the right, taken apart so that a loop has no branch and no long product for an input. */
typedef struct {
    int32_t upper, lower, shift, half, tie;
} nn_int16_divisor;

NN_INLINE nn_int16_divisor nn_int16_divisor_of(nn_int16_factor factor)
{
    const int32_t lower = (int16_t)factor.multiplier, shift = -factor.shift;
    return (nn_int16_divisor){(factor.multiplier >> 16) + (lower < 0), lower, shift, (int32_t)(1u << shift >> 1), -(shift > 0)};
}

NN_INLINE int32_t nn_int16_shifted(int32_t value, nn_int16_divisor by) { return (value + by.half + (value >> 31 & by.tie)) >> by.shift; }
NN_INLINE int32_t nn_int16_term(int32_t x, nn_int16_divisor by) { return nn_int16_shifted(x * by.upper + ((x * by.lower + 32768) >> 16), by); }

/* The usual sum: inputs gain 15 bits, and no factor shifts to the left. */
NN_RUN(nn_int16_add_shifted)
{
    const nn_int16_constants table = *(const nn_int16_constants *)args->table;
    const nn_int16_divisor left = nn_int16_divisor_of(table.first), right = nn_int16_divisor_of(table.second);
    const nn_int16_divisor result = nn_int16_divisor_of(table.result);
    const int j_step = args->second.item_stride;
    int j = 0;
    NN_EACH_ITEM {
        const int32_t x = nn_int16_term(*(const nn_short *)(first + i), left), y = nn_int16_term(*(const nn_short *)(second + j), right);
        const int64_t product = (int64_t)(2 * (x + table.sign * y)) * table.result.multiplier;
        const int32_t steps = nn_int16_shifted((int32_t)(product >> 32) + (int32_t)((uint32_t)product >> 31), result);
        *(nn_short *)(output + to) = (int16_t)nn_clamp(steps, table.low, table.high);
        j += j_step;
    }
}

NN_OF_INT16(nn_int16_mul, nn_short, nn_int16_times(x * y, &table->result))

NN_INLINE int32_t nn_int16_squared(int32_t value) { return (int32_t)((nn_sum)value * (nn_sum)value); }

NN_OF_INT16(nn_int16_squared_difference, nn_short,
            nn_int16_times(nn_int16_squared(NN_INT16_TERM(x, first) - NN_INT16_TERM(y, second)), &table->result))
NN_OF_INT16(nn_int16_div, nn_short, nn_quotient(x, y, table->result.multiplier, table->result.shift))
NN_OF_INT16(nn_int16_prelu, int8_t,
            x < 0 ? nn_int16_times(x * (y - table->input_zero_point), &table->result) : nn_int16_times(x, &table->first))
NN_OF_INT16(nn_int16_min, nn_short, nn_min(x, y))
NN_OF_INT16(nn_int16_max, nn_short, nn_max(x, y))

NN_INLINE int nn_int16_related(int32_t relations, int32_t x, int32_t y) { return NN_RELATED(relations, x, y); }

NN_BINARY(nn_int16_compare, int8_t, nn_short, nn_short, nn_int16_constants,
          nn_int16_related(table->relations, NN_INT16_TERM(x - x_zero, first), NN_INT16_TERM(y - y_zero, second)))

#endif
