/* Elementwise runs that read, write or compute in float32. */
#ifndef NN_ELEMENTWISE_FLOAT_H
#define NN_ELEMENTWISE_FLOAT_H

#include "elementwise.h"
#include "float_math.h"

#define NN_OF_FLOAT(name, expression) NN_UNARY(nn_float32_##name, nn_float, nn_float, nn_float, expression)

/* The quotient makes up for what 1 + small loses in rounding. */
NN_INLINE float nn_softplus(float x)
{
    const float small = nn_expf(-nn_fabsf(x)), sum = 1 + small;
    return (x > 0 ? x : 0) + (sum == 1 ? small : nn_logf(sum) * (small / (sum - 1)));
}

/* The table has the first input, the heights per unit of input, the last place, and the heights with the last twice. */
NN_INLINE float nn_interpolated(float x, const nn_float *table)
{
    if (nn_isnan(x))
        return x;
    const float place = nn_clampf((x - table[0]) * table[1], 0, table[2]);
    const int below = (int)place;
    const nn_float *pair = table + 3 + below;
    return pair[0] + (place - (float)below) * (pair[1] - pair[0]);
}

NN_INLINE float nn_mish(float x)
{
    const float growth = nn_expf(x > 20 ? 20 : x), product = growth * (growth + 2);
    return x * (product / (product + 2));
}

/* Measured from the nearest multiple of pi/4 the tangent is below 0.42, where eight terms of the series suffice. */
NN_INLINE float nn_atanf(float x)
{
    const float size = nn_fabsf(x);
    const int eighths = (size > 0.41421356f) + (size > 2.41421356f);
    const float tangent = eighths == 2 ? -1 / size : eighths ? (size - 1) / (size + 1) : size;
    float series = 0;
    for (int odd = 15; odd > 0; odd -= 2) series = 1.0f / (float)odd - tangent * tangent * series;
    return nn_copysignf((float)eighths * 0.78539816f + tangent * series, x);
}

NN_OF_FLOAT(abs, nn_fabsf(x))
NN_OF_FLOAT(atan, nn_atanf(x))
NN_OF_FLOAT(ceil, nn_ceilf(x))
NN_OF_FLOAT(cos, nn_cosf(x))
NN_OF_FLOAT(elu, x < 0 ? nn_expm1f(x) : x)
NN_OF_FLOAT(erf, nn_erff(x))
NN_OF_FLOAT(exp, nn_expf(x))
NN_OF_FLOAT(floor, nn_floorf(x))
NN_OF_FLOAT(gelu, 0.5f * x * (1 + nn_erff(x * 0.707106781f)))
NN_OF_FLOAT(gelu_approximate, x * nn_logistic(1.59576912f * (x + 0.044715f * x * x * x)))
NN_OF_FLOAT(hswish, x * nn_clampf(x + 3, 0, 6) / 6)
NN_OF_FLOAT(interpolation, nn_interpolated(x, table))
NN_OF_FLOAT(leaky, nn_bits_of(x) & NN_SIGN_BIT ? x * table[0] : x)
NN_OF_FLOAT(log, nn_logf(x))
NN_OF_FLOAT(mish, nn_mish(x))
NN_OF_FLOAT(neg, -x)
NN_OF_FLOAT(relu, nn_clampf(x, table[0], table[1]))
NN_OF_FLOAT(round, nn_rintf(x))
NN_OF_FLOAT(rsqrt, 1 / nn_sqrtf(x))
NN_OF_FLOAT(sigmoid, nn_logistic(x))
NN_OF_FLOAT(sign, x > 0 ? 1 : x < 0 ? -1 : x)
NN_OF_FLOAT(sin, nn_sinf(x))
NN_OF_FLOAT(softplus, nn_softplus(x))
NN_OF_FLOAT(sqrt, nn_sqrtf(x))
NN_OF_FLOAT(square, x * x)
NN_OF_FLOAT(tanh, nn_tanhf(x))

/* The table holds the bounds of a fused activation, if there is one. */
NN_INLINE float nn_float32_bounded(float x, const nn_float *bounds) { return bounds ? nn_clampf(x, bounds[0], bounds[1]) : x; }

#define NN_OF_FLOATS(name, expression) \
    NN_BINARY(nn_float32_##name, nn_float, nn_float, nn_float, nn_float, nn_float32_bounded(expression, table))

/* The largest float in place of an infinity. */
NN_INLINE float nn_finite(float x) { return nn_float_of(nn_bits_of(x) - (nn_bits_of(nn_fabsf(x)) == NN_INFINITY_BITS)); }

NN_INLINE float nn_floored_rest(float x, float y)
{
    const float rest = nn_fmodf(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* A float32 quotient might round up to a whole number. */
NN_INLINE float nn_floored_quotient(float x, float y)
{
    const double quotient = (double)x / y;
    const float whole = nn_floorf((float)quotient);
    return whole > quotient ? whole - 1 : whole;
}

NN_OF_FLOATS(add, nn_finite(x + y))
NN_OF_FLOATS(div, nn_finite(x / y))
NN_OF_FLOATS(floor_div, nn_floored_quotient(x, y))
NN_OF_FLOATS(floor_mod, nn_floored_rest(x, y))
NN_OF_FLOATS(max, x > y ? x : y)
NN_OF_FLOATS(min, x < y ? x : y)
NN_OF_FLOATS(mul, nn_finite(x * y))
NN_OF_FLOATS(pow, nn_powf(x, y))
NN_OF_FLOATS(prelu, x >= 0 ? x : x * y)
NN_OF_FLOATS(squared_difference, (x - y) * (x - y))
NN_OF_FLOATS(sub, nn_finite(x - y))
NN_BINARY(nn_float32_compare, int8_t, nn_float, nn_float, nn_int, NN_RELATED(table[0], x, y))

/* To one byte, without float arithmetic: entry n of the table is the rank of the smallest input that gives step n,
 * and entry 0 is the lowest output. NaN counts as 0. */
NN_INLINE int nn_step_reached(float x, const nn_int *table)
{
    const int32_t rank = nn_isnan(x) ? 0 : nn_float_rank(x);
    const nn_int *reached = table;
#define NN_TRY(half) if (rank >= reached[half]) reached += half
    NN_TRY(128);
    NN_TRY(64);
    NN_TRY(32);
    NN_TRY(16);
    NN_TRY(8);
    NN_TRY(4);
    NN_TRY(2);
    NN_TRY(1);
#undef NN_TRY
    return table[0] + (int)(reached - table);
}

NN_UNARY(nn_float32_to_byte, int8_t, nn_float, nn_int, nn_step_reached(x, table))

/* The same without a search. A slope for each sign and exponent gives a guess that is right or one too low, and one
 * threshold decides which. It is compared with the float's bits, negated as an integer if they have the sign. */
typedef struct __attribute__((may_alias)) {
    int16_t slopes[512];
    int32_t zero_point, least, largest;
    uint32_t thresholds[257]; /* by guess, from the least */
} nn_guesses;
NN_PIN_OFFSET(nn_guesses, zero_point, 1024); NN_PIN_OFFSET(nn_guesses, thresholds, 1036);

NN_RUN(nn_float32_to_byte_guessed)
{
    const nn_guesses *table = (const nn_guesses *)args->table;
    const int zero_point = table->zero_point, least = table->least, largest = table->largest;
    for (int i = 0; i < count; i++) {
        const uint32_t bits = ((const nn_word *)first)[i];
        const int steps = (int)(1 << 14 | (bits << 9 >> 18)) * table->slopes[bits >> 23] >> 20;
        const int guess = nn_clamp(steps + zero_point, least, largest);
        const int value = guess + (table->thresholds[guess - least] < (bits >> 31 ? -bits : bits));
        output[i] = (int8_t)(bits << 1 > 0xff000000 ? zero_point : value);
    }
}

/* Here the table holds the scale and the zero point of the input, then those of the output. */
NN_INLINE float nn_real_of_int16(int stored, const nn_float *table) { return ((float)stored - table[1]) * table[0]; }

NN_INLINE int nn_int16_of_steps(float steps, const nn_float *table)
{
    return (int)nn_clampf((nn_isnan(steps) ? 0 : steps) + table[3], INT16_MIN, INT16_MAX);
}

NN_UNARY(nn_float32_from_int16, nn_float, nn_short, nn_float, nn_real_of_int16(x, table))
NN_UNARY(nn_float32_to_int16, nn_short, nn_float, nn_float, nn_int16_of_steps(nn_roundf(x / table[2]), table))
/* LiteRT defines this one by its float32 roundings. */
NN_UNARY(nn_float32_sqrt_of_int16, nn_short, nn_short, nn_float,
         nn_int16_of_steps(nn_sqrtf(nn_real_of_int16(x, table)) / table[2], table))

#endif
