/* From a sum of products of any width to output steps, in each of LiteRT's roundings and in that of integer networks. */
#ifndef NN_RECORD_H
#define NN_RECORD_H

#include "requantize.h"

typedef enum { NN_TWICE, NN_REDUCED, NN_DOUBLE, NN_FLOOR } nn_rounding;

/* One for each channel. In float32 there is only the bias. */
typedef struct __attribute__((may_alias)) {
    nn_long bias;
    union {
        struct { int32_t multiplier, shift; } fixed;
        nn_double real;
        struct { int32_t multiplier, divisor; } line; /* the bias is then multiplied already, and holds the offset */
    } scale;
} nn_record;

/* round(value * scale), where the product is itself rounded to float64. Saturates at 2^20. */
NN_INLINE int32_t nn_multiply_long_double(int64_t value, const nn_double *scale)
{
    const uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    const uint64_t a = (uint32_t)magnitude, b = magnitude >> 32, c = scale->low, d = scale->high_and_shift & 0xffffff;
    const uint32_t top_shift = scale->high_and_shift >> 24;
    if (b == 0 && top_shift >= 8 && top_shift < 64) {
        /* Rounding to float64 matters only if it carries through every bit below the half. */
        const uint64_t bits = (a * d + (a * c >> 32)) >> (top_shift - 8);
        const int32_t steps = (int32_t)(((uint32_t)bits + 256) >> 9);
        if (bits >> 29 == 0 && (uint8_t)bits != 255) return value < 0 ? -steps : steps;
    }
    const uint64_t middle = (a * c >> 32) + (uint32_t)(a * d) + (uint32_t)(b * c);
    uint64_t low = middle << 32 | (uint32_t)(a * c), high = b * d + (a * d >> 32) + (b * c >> 32) + (middle >> 32);
    int shift = 32 + (int)top_shift;

    /* Down to float64's 53 bits and the one that rounds them. */
    for (; high || low >> 54; shift--) low = low >> 1 | high << 63, high >>= 1;
    low += low >> 53;
    const uint64_t halves = shift < 0 ? UINT64_MAX : shift < 64 ? low >> shift : 0;
    const int32_t rounded = halves >> 21 ? 1 << 20 : ((int32_t)halves + 1) >> 1;
    return value < 0 ? -rounded : rounded;
}

/* Divides and rounds down, to the nine bits that a byte's steps have. A long division would bring in far more code. */
NN_INLINE int32_t nn_steps_on_line(int32_t products, const nn_record *record)
{
    const int64_t height = (int64_t)products * record->scale.line.multiplier + record->bias;
    int32_t steps = -256;
    for (int bit = 256; bit; bit >>= 1) steps += (int64_t)(steps + bit) * record->scale.line.divisor <= height ? bit : 0;
    return steps;
}

NN_KERNEL int32_t nn_steps_of_sum(uint64_t products, const nn_record *record, nn_rounding rounding, int has_long_sums)
{
    if (rounding == NN_FLOOR) return nn_steps_on_line((int32_t)products, record);
    const uint64_t total = products + (uint64_t)record->bias;
    const int64_t sum = has_long_sums ? (int64_t)total : (int32_t)total;
    if (rounding == NN_DOUBLE) return nn_multiply_long_double(sum, &record->scale.real);
    if (rounding == NN_TWICE) return nn_rescale((int32_t)sum, record->scale.fixed.multiplier, record->scale.fixed.shift);
    const int64_t product = (int64_t)((uint64_t)sum * (uint32_t)record->scale.fixed.multiplier);
    return (int32_t)(((product >> (14 - record->scale.fixed.shift)) + 1) >> 1);
}

#endif
