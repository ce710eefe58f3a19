/* Softmax, its logarithm and the L2 norm over dense rows, in TFLite's fixed point. */
#ifndef NN_SOFTMAX_H
#define NN_SOFTMAX_H

#include "requantize.h"
#include "row_math.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int rows, length;
    const int8_t *table;
    int32_t multiplier;
    int shift, zero_point;
} nn_row_args;

NN_INLINE int nn_row_top(const int8_t *input, int length)
{
    int top = INT8_MIN;
    for (int i = 0; i < length; i++) top = nn_max(top, input[i]);
    return top;
}

/* In Q12.19. `exps` has the exponential of each of the 256 distances below the maximum, in Q0.31. */
NN_INLINE uint64_t nn_sum_of_exps(const int8_t *input, int length, int top, const nn_word *exps)
{
    uint64_t sum = 0;
    for (int i = 0; i < length; i++) sum += (exps[top - input[i]] + (1 << 11)) >> 12;
    return sum;
}

NN_INLINE void nn_softmax_rows(const nn_row_args *args, int core, int output_bits)
{
    const nn_word *exps = (const nn_word *)args->table;
    const int length = args->length, end = nn_share(args->rows, core + 1), half = 1 << (output_bits - 1);

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int8_t *input = args->input + row * length;
        int8_t *output = args->output + row * length * (output_bits / 8);
        const int top = nn_row_top(input, length);
        uint64_t wide = nn_sum_of_exps(input, length, top, exps);
        int shift = 43 - output_bits;

        for (; wide > UINT32_MAX; wide >>= 1) shift++;
        uint32_t sum = (uint32_t)wide;
        for (; sum < 1u << 31; sum <<= 1) shift--;
        const int32_t reciprocal = shift < 32 ? nn_reciprocal((int32_t)(sum >> 1)) : 0;
        shift = nn_min(shift, 31);
        for (int i = 0; i < length; i++) {
            const int32_t share = nn_multiply_q31(reciprocal, (int32_t)exps[top - input[i]]);
            const int value = nn_min((((share >> (shift - 1)) + 1) >> 1) - half, half - 1);
            if (output_bits == 8) {
                output[i] = (int8_t)value;
            } else {
                ((nn_short *)output)[i] = (int16_t)value;
            }
        }
    }
}

NN_KERNEL void nn_softmax(const nn_row_args *args, int core) { nn_softmax_rows(args, core, 8); }
NN_KERNEL void nn_softmax_to_int16(const nn_row_args *args, int core) { nn_softmax_rows(args, core, 16); }

NN_INLINE int nn_between_samples(const nn_short *table, int place)
{
    place = nn_clamp(place, 0, 65535);
    table += place >> 7;
    return table[0] + (((table[1] - table[0]) * (place & 127) + 64) >> 7);
}

/* The table has 513 samples of the exponential, then 513 of 1 / (1 + x). */
NN_KERNEL void nn_softmax_int16(const nn_row_args *args, int core)
{
    const nn_short *table = (const nn_short *)args->table;
    const int length = args->length, end = nn_share(args->rows, core + 1);

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const nn_short *input = (const nn_short *)args->input + row * length;
        nn_short *output = (nn_short *)args->output + row * length;
        int top = INT16_MIN, sum = 0;

        for (int i = 0; i < length; i++) top = nn_max(top, input[i]);
        for (int i = 0; i < length; i++) {
            output[i] = (int16_t)nn_between_samples(table, nn_rescale(input[i] - top, args->multiplier, args->shift) + 65535);
            sum += output[i];
        }
        const int bits = nn_bit_length((uint32_t)sum);
        const int reciprocal = nn_between_samples(table + 513, nn_round_off(sum << (31 - bits), 14) - 65536);
        for (int i = 0; i < length; i++) output[i] = (int16_t)nn_min(nn_round_off(output[i] * reciprocal, bits - 1), INT16_MAX);
    }
}

/* The table has softmax's 256 exponentials, then their exponents in Q5.26, from -16 on. */
NN_KERNEL void nn_log_softmax(const nn_row_args *args, int core)
{
    const nn_int *exponents = (const nn_int *)args->table + 256;
    const int length = args->length, end = nn_share(args->rows, core + 1);

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int8_t *input = args->input + row * length;
        int8_t *output = args->output + row * length;
        const int top = nn_row_top(input, length);
        const int32_t logarithm = nn_fixed_logarithm(nn_sum_of_exps(input, length, top, (const nn_word *)args->table));
        for (int i = 0; i < length; i++) {
            output[i] = (int8_t)nn_clamp(nn_round_off(exponents[top - input[i]] - logarithm, 22) + 127, INT8_MIN, INT8_MAX);
        }
    }
}

/* `shift` of the output's 7 fraction bits are made before the multiplication. */
NN_KERNEL void nn_l2_normalization(const nn_row_args *args, int core)
{
    const int length = args->length, end = nn_share(args->rows, core + 1), zero = args->zero_point, early = args->shift;

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int8_t *input = args->input + row * length;
        int8_t *output = args->output + row * length;
        int squares = 0, shift;

        for (int i = 0; i < length; i++) squares += (input[i] - zero) * (input[i] - zero);
        const int32_t multiplier = nn_fixed_inverse_root(squares, &shift);
        for (int i = 0; i < length; i++) {
            const int32_t value = nn_rescale((input[i] - zero) * (1 << early), multiplier, shift + 7 - early);
            output[i] = (int8_t)nn_clamp(value, INT8_MIN, INT8_MAX);
        }
    }
}

#endif
