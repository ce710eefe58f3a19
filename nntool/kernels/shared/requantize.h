/* From 32-bit accumulators to int8, with TFLite's results. The compiler picks, for each layer, the cheapest
 * form that it has proved equal to the reference on every accumulator that the layer can produce. */
#ifndef NN_REQUANTIZE_H
#define NN_REQUANTIZE_H

#include "common.h"

/* Sums wrap, as they do in LiteRT's binary, so they are kept unsigned. */
typedef uint32_t nn_sum;

/* TFLite's MultiplyByQuantizedMultiplier: a positive shift is to the left. */
NN_INLINE int32_t nn_rescale(int32_t value, int32_t multiplier, int shift)
{
    const int right = nn_max(-shift, 0);
    const int32_t shifted = (int32_t)((uint32_t)value << nn_max(shift, 0));
    const int32_t high = (int32_t)(((int64_t)shifted * multiplier + (1 << 30)) >> 31);
    const int32_t mask = (int32_t)((1u << right) - 1);
    return (high >> right) + ((high & mask) > (mask >> 1) + (high < 0));
}

/* A float64 scale: its 53-bit mantissa, over 2^(33 + shift). */
typedef struct __attribute__((may_alias)) {
    uint32_t low;
    uint32_t high_and_shift; /* the shift is the top byte */
} nn_double;

typedef enum { NN_LINE, NN_BENT, NN_HIGH, NN_FULL, NN_CENTERED, NN_CENTERED_BENT, NN_HIGH_ONCE, NN_RAMP } nn_form;

/* NN_LINE: a straight line with a 37-bit slope, in two 32-bit products. The bias moves its foot to zero. */
typedef struct __attribute__((may_alias)) {
    int32_t span;
    int32_t fine_slope;
    uint32_t slope, intercept;
} nn_line;
NN_PIN_OFFSET(nn_line, span, 0); NN_PIN_OFFSET(nn_line, fine_slope, 4); NN_PIN_OFFSET(nn_line, slope, 8);
NN_PIN_OFFSET(nn_line, intercept, 12);

/* NN_BENT: ties round away from zero, so a line that crosses it is a little higher after that. */
typedef struct __attribute__((may_alias)) {
    nn_line line;
    uint32_t bend; /* the height after which it is raised, by 2 to the power of the low five bits */
} nn_bent_line;
NN_PIN_OFFSET(nn_bent_line, bend, 16);

/* NN_CENTERED: an nn_line whose origin is where the output crosses zero, and whose `span` counts each way from there.
 * The intercept is then small and joins the fine product, in a sum that may wrap. Its low five bits say how far that is shifted.
 * NN_CENTERED_BENT: the same with a bend. */
typedef struct __attribute__((may_alias)) {
    nn_line line;
    int32_t bends_after;
    uint32_t rise;
} nn_centered_bent_line;
NN_PIN_OFFSET(nn_centered_bent_line, bends_after, 16); NN_PIN_OFFSET(nn_centered_bent_line, rise, 20);

/* NN_HIGH: one high product, for sums within 2^29 and a shift to the right; `shift` counts one more bit.
 * NN_HIGH_ONCE: the same without the first rounding, as a dense layer needs.
 * NN_FULL: the reference itself. */
typedef struct __attribute__((may_alias)) {
    int32_t multiplier;
    int8_t shift, zero_point, low, high;
} nn_scaling;
NN_PIN_OFFSET(nn_scaling, multiplier, 0); NN_PIN_OFFSET(nn_scaling, shift, 4); NN_PIN_OFFSET(nn_scaling, zero_point, 5);
NN_PIN_OFFSET(nn_scaling, low, 6); NN_PIN_OFFSET(nn_scaling, high, 7);

/* The constants of a layer whose channels all have the same, in any form. */
typedef union {
    nn_centered_bent_line bent;
    nn_scaling scaling;
} nn_shared_constants;

NN_INLINE int8_t nn_scale(nn_sum sum, const nn_scaling *scaling)
{
    const uint32_t scaled = (uint32_t)nn_rescale((int32_t)sum, scaling->multiplier, scaling->shift);
    return (int8_t)nn_clamp((int32_t)(scaled + (uint32_t)scaling->zero_point), scaling->low, scaling->high);
}

/* `first_rounding` is -1 for LiteRT's two roundings, or 0 for one. */
NN_INLINE int8_t nn_scale_high(nn_sum sum, const nn_scaling *scaling, int first_rounding)
{
    const int32_t high = (int32_t)(((int64_t)(int32_t)(sum << 2) * scaling->multiplier) >> 32);
    const int32_t scaled = (high + (((high >> 31) | 1) & first_rounding) + (1 << (scaling->shift - 1))) >> scaling->shift;
    return (int8_t)nn_clamp(scaled + scaling->zero_point, scaling->low, scaling->high);
}

NN_INLINE int nn_form_bytes(nn_form form)
{
    if (form == NN_LINE || form == NN_CENTERED) return sizeof(nn_line);
    return form == NN_BENT ? sizeof(nn_bent_line) : form == NN_CENTERED_BENT ? sizeof(nn_centered_bent_line) : sizeof(nn_scaling);
}

NN_INLINE int8_t nn_requantize(nn_sum sum, const void *constants, nn_form form)
{
    const nn_line *line = constants;
    const nn_scaling *scaling = constants;
    if (form == NN_LINE || form == NN_BENT) {
        const int32_t x = nn_clamp((int32_t)sum, 0, line->span);
        uint32_t height = (uint32_t)x * line->slope + (uint32_t)((x * line->fine_slope) >> 13);
        if (form == NN_BENT) {
            const uint32_t bend = ((const nn_bent_line *)constants)->bend;
            height += (uint32_t)(height > bend) << (bend & 31);
        }
        return (int8_t)((height + line->intercept) >> 24);
    }
    if (form == NN_CENTERED || form == NN_CENTERED_BENT) {
        const nn_centered_bent_line *bent = constants;
        const int32_t x = nn_clamp((int32_t)sum, -line->span - 1, line->span);
        const int32_t fine = (int32_t)((uint32_t)x * (uint32_t)line->fine_slope + line->intercept) >> (line->intercept & 31);
        const uint32_t rise = form == NN_CENTERED_BENT && x > bent->bends_after ? bent->rise : 0;
        return (int8_t)(((uint32_t)x * line->slope + (uint32_t)fine + rise) >> 24);
    }
    return form == NN_FULL ? nn_scale(sum, scaling) : nn_scale_high(sum, scaling, form == NN_HIGH ? -1 : 0);
}

#endif
