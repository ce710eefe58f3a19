/* Elementwise runs that quantize to int32 or from it. From one byte, a lookup does that. */
#ifndef NN_ELEMENTWISE_CONVERSION_H
#define NN_ELEMENTWISE_CONVERSION_H

#include "elementwise_float.h"

typedef struct __attribute__((may_alias)) {
    union {
        int32_t multiplier;
        float scale; /* of the integers, if the other side is float */
    } factor;
    int32_t shift, input_zero_point, zero_point, low, high;
} nn_conversion;

/* The sums wrap, as LiteRT's do. */
NN_INLINE int32_t nn_converted(int32_t stored, const nn_conversion *how)
{
    const int32_t steps = (int32_t)((uint32_t)stored - (uint32_t)how->input_zero_point);
    const uint32_t rescaled = (uint32_t)nn_rescale(steps, how->factor.multiplier, how->shift);
    return nn_clamp((int32_t)(rescaled + (uint32_t)how->zero_point), how->low, how->high);
}

NN_INLINE int32_t nn_int32_of_real(float real, const nn_conversion *how)
{
    const float steps = nn_roundf(real / how->factor.scale);
    const int64_t result = (int64_t)nn_clampf(nn_isnan(steps) ? 0 : steps, -0x1p33f, 0x1p33f) + how->zero_point;
    return (int32_t)(result < INT32_MIN ? INT32_MIN : result > INT32_MAX ? INT32_MAX : result);
}

NN_UNARY(nn_convert_int16_to_int32, nn_int, nn_short, nn_conversion, nn_converted(x, table))
NN_UNARY(nn_convert_int32_to_byte, int8_t, nn_int, nn_conversion, nn_converted(x, table))
NN_UNARY(nn_convert_int32_to_int16, nn_short, nn_int, nn_conversion, nn_converted(x, table))
NN_UNARY(nn_convert_int32_to_int32, nn_int, nn_int, nn_conversion, nn_converted(x, table))
NN_UNARY(nn_convert_float32_to_int32, nn_int, nn_float, nn_conversion, nn_int32_of_real(x, table))
NN_UNARY(nn_convert_int32_to_float32, nn_float, nn_int, nn_conversion,
         (float)((int64_t)x - table->input_zero_point) * table->factor.scale)

#endif
