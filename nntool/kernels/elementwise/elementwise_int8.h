/* Elementwise runs of two one-byte inputs. */
#ifndef NN_ELEMENTWISE_INT8_H
#define NN_ELEMENTWISE_INT8_H

#include "elementwise.h"
#include "quotient.h"

/* The table holds 256 terms for the first input, then 256 for the second. */
#define NN_OF_TERMS(name, expression) NN_BINARY(name, int8_t, uint8_t, uint8_t, nn_int, expression)

NN_INLINE nn_sum nn_squared(int32_t value) { return (nn_sum)(value * value); }

NN_OF_TERMS(nn_add, nn_scale((nn_sum)(table[x] + table[256 + y]), &scaling))
NN_OF_TERMS(nn_squared_difference, nn_scale(nn_squared(table[x] - table[256 + y]), &scaling))
NN_OF_TERMS(nn_squared_difference_high, nn_requantize(nn_squared(table[x] - table[256 + y]), &scaling, NN_HIGH))
NN_OF_TERMS(nn_compare, NN_RELATED(table[512], table[x], table[256 + y]))
/* The terms are already in output steps, with `shift` bits of fraction. */
NN_OF_TERMS(nn_add_scaled, nn_clamp((table[x] + table[256 + y]) >> scaling.shift, scaling.low, scaling.high))
/* The same where the terms are multiples of the inputs. The table has both factors, and a constant. */
NN_BINARY(nn_add_linear, int8_t, int8_t, int8_t, nn_word,
          nn_clamp((int32_t)(x * table[0] + y * table[1] + table[2]) >> scaling.shift, scaling.low, scaling.high))

#define NN_OF_TWO_BYTES(name, expression) NN_BINARY(name, int8_t, int8_t, int8_t, int8_t, expression)
#define NN_PRODUCT ((nn_sum)((x - x_zero) * (y - y_zero)))

NN_OF_TWO_BYTES(nn_multiply, nn_scale(NN_PRODUCT, &scaling))
NN_OF_TWO_BYTES(nn_multiply_high, nn_requantize(NN_PRODUCT, &scaling, NN_HIGH))
NN_OF_TWO_BYTES(nn_prelu, x >= x_zero ? table[(uint8_t)x] : nn_scale(NN_PRODUCT, &scaling))
NN_OF_TWO_BYTES(nn_smaller, nn_clamp(nn_min(x, y), scaling.low, scaling.high))
NN_OF_TWO_BYTES(nn_larger, nn_clamp(nn_max(x, y), scaling.low, scaling.high))
NN_OF_TWO_BYTES(nn_both, x & y)
NN_OF_TWO_BYTES(nn_either, x | y)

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
