/* Softmax over dense rows, in TFLite's fixed point. */
#ifndef NN_SOFTMAX_H
#define NN_SOFTMAX_H

#include "common.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int rows, length;
    const int8_t *table; /* the exponential of each of the 256 distances below the maximum, in Q0.31 */
} nn_softmax_args;

NN_INLINE int32_t nn_multiply_q31(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31); }

/* 1 / (1 + x) in Q0.31, given (1 + x) / 2, by three Newton steps in Q2.29. */
NN_INLINE int32_t nn_reciprocal(int32_t half)
{
    int32_t estimate = 1515870810 + nn_multiply_q31(half, -1010580540); /* 48/17 - 32/17 * half */
    for (int step = 0; step < 3; step++) estimate += 4 * nn_multiply_q31(estimate, (1 << 29) - nn_multiply_q31(half, estimate));
    return estimate >= 1 << 30 ? INT32_MAX : 2 * estimate;
}

NN_KERNEL void nn_softmax(const nn_softmax_args *args, int core)
{
    const nn_word *exps = (const nn_word *)args->table;
    const int length = args->length, end = nn_share(args->rows, core + 1);

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int8_t *input = args->input + row * length;
        int8_t *output = args->output + row * length;
        int top = INT8_MIN, shift = 35;
        uint32_t sum = 0; /* Q12.19 */

        for (int i = 0; i < length; i++) top = nn_max(top, input[i]);
        /* From 512 on, every share rounds to nothing, so the sum need not grow and overflow. */
        for (int i = 0; i < length && sum < 1 << 28; i++) sum += (exps[top - input[i]] + (1 << 11)) >> 12;
        for (; sum < 1u << 31; sum <<= 1) shift--;
        const uint32_t reciprocal = shift < 32 ? (uint32_t)nn_reciprocal((int32_t)(sum >> 1)) : 0;
        for (int i = 0; i < length; i++) {
            const uint32_t share = (uint32_t)nn_multiply_q31((int32_t)reciprocal, (int32_t)exps[top - input[i]]);
            output[i] = (int8_t)(nn_min((int)(((share >> (shift - 1)) + 1) >> 1), 255) - 128);
        }
    }
}

#endif
