/* Elementwise runs that change the type of a stored value. From one byte, a lookup does that. */
#ifndef NN_ELEMENTWISE_CAST_H
#define NN_ELEMENTWISE_CAST_H

#include "elementwise.h"

/* `value` gives an integer output, of which `low` and `high` are the limits. */
#define NN_CASTS(type, Type, value) \
    NN_UNARY(nn_cast_##type##_to_bool, int8_t, Type, void, x != 0) \
    NN_UNARY(nn_cast_##type##_to_int8, int8_t, Type, void, value(INT8_MIN, INT8_MAX)) \
    NN_UNARY(nn_cast_##type##_to_uint8, uint8_t, Type, void, value(0, UINT8_MAX)) \
    NN_UNARY(nn_cast_##type##_to_int16, nn_short, Type, void, value(INT16_MIN, INT16_MAX)) \
    NN_UNARY(nn_cast_##type##_to_int32, nn_int, Type, void, value(INT32_MIN, INT32_MAX)) \
    NN_UNARY(nn_cast_##type##_to_int64, nn_long, Type, void, value(INT64_MIN, INT64_MAX)) \
    NN_UNARY(nn_cast_##type##_to_uint32, nn_word, Type, void, value(0, UINT32_MAX)) \
    NN_UNARY(nn_cast_##type##_to_uint64, nn_long_word, Type, void, value(0, UINT64_MAX)) \
    NN_UNARY(nn_cast_##type##_to_float32, nn_float, Type, void, x)

#define NN_WRAPPED(low, high) x
#define NN_SATURATED(low, high) (x <= (float)(low) ? (low) : x < (float)(high) ? (__typeof__(high))x : (high))

NN_CASTS(int16, nn_short, NN_WRAPPED)
NN_CASTS(int32, nn_int, NN_WRAPPED)
NN_CASTS(int64, nn_long, NN_WRAPPED)
NN_CASTS(uint32, nn_word, NN_WRAPPED)
NN_CASTS(uint64, nn_long_word, NN_WRAPPED)
NN_CASTS(float32, nn_float, NN_SATURATED)

#endif
