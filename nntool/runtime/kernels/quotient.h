/* TFLite's division of quantized values. */
#ifndef NN_QUOTIENT_H
#define NN_QUOTIENT_H

#include "row_math.h"

/* dividend / divisor * multiplier * 2^(shift - 31), from values of up to 16 bits. A divisor of 0 saturates. */
NN_KERNEL int32_t nn_quotient(int32_t dividend, int32_t divisor, int32_t multiplier, int shift)
{
    if (divisor == 0 || dividend == 0) return ((dividend > 0) - (dividend < 0)) * (1 << 20);
    if (divisor < 0) dividend = -dividend, divisor = -divisor;
    const int bits = nn_bit_length((uint32_t)divisor), headroom = 31 - nn_bit_length((uint32_t)(dividend ^ (dividend >> 31)));
    const int32_t quotient = nn_multiply_q31((int32_t)((uint32_t)dividend << headroom), nn_reciprocal(divisor << (31 - bits)));
    const int right = bits - 1 + headroom - shift;
    const int32_t product = nn_multiply_q31(quotient, multiplier);
    return right > 31 ? 0 : right > 0 ? nn_round_off(product, right) : product >> 1;
}

#endif
