/* The form "ramp" of requantization. Its intercept holds the bias and its clip comes last, so a sum starts from nothing. */
#ifndef NN_RAMP_H
#define NN_RAMP_H

#include "requantize.h"

typedef struct __attribute__((may_alias)) {
    int32_t fine_slope, fine_intercept; /* in units of 2^-14 of the other two */
    uint32_t slope, intercept;          /* the intercept's low five bits also count the bits of their fraction */
} nn_ramp;
NN_PIN_OFFSET(nn_ramp, fine_slope, 0); NN_PIN_OFFSET(nn_ramp, fine_intercept, 4); NN_PIN_OFFSET(nn_ramp, slope, 8);
NN_PIN_OFFSET(nn_ramp, intercept, 12);

NN_INLINE int8_t nn_climb_ramp(int32_t products, const nn_ramp *ramp)
{
    const int32_t fine = (products * ramp->fine_slope + ramp->fine_intercept) >> 14;
    const int32_t height = (int32_t)((uint32_t)products * ramp->slope + (uint32_t)fine + ramp->intercept);
    return (int8_t)nn_clamp(height >> (ramp->intercept & 31), -128, 127);
}

/* Returns the size of a channel's bias and constants. A ramp has no bias. */
NN_INLINE int nn_finish_bytes(nn_form form) { return form == NN_RAMP ? (int)sizeof(nn_ramp) : 4 + nn_form_bytes(form); }

/* Returns the output for a sum of products, from those. */
NN_INLINE int8_t nn_finish_products(nn_sum products, const int8_t *finish, nn_form form)
{
    if (form == NN_RAMP) return nn_climb_ramp((int32_t)products, (const nn_ramp *)finish);
    return nn_requantize(*(const nn_word *)finish + products, finish + 4, form);
}

#endif
