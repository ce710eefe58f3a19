/* Softmax, its logarithm and the L2 norm over dense rows, in TFLite's fixed point. */
#ifndef NN_SOFTMAX_H
#define NN_SOFTMAX_H

#include "requantize.h"
#include "row_math.h"
#include "top_byte.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int rows, length;
    const int8_t *table;
    int32_t multiplier;
    int shift, zero_point;
    int8_t *scratch;
    nn_top_finder *top;
    uint64_t (*sum)(const int8_t *input, int length, int top, const nn_word *exps);
    void (*shares)(const int8_t *input, int length, int top, const nn_word *exps, uint64_t sum, int8_t *output);
    void (*look_up)(const int8_t *input, int length, int lowest, const int8_t *shares, int8_t *output);
    int output_bytes, levels;
} nn_row_args;

typedef struct __attribute__((may_alias)) {
    int32_t top;
    nn_long sum;
} nn_row_partial;

/* A portable microkernel, which returns Q12.19. `exps` has the exponential of each of the 256 distances below the
 * maximum, in Q0.31. */
NN_KERNEL uint64_t nn_sum_of_exps(const int8_t *input, int length, int top, const nn_word *exps)
{
    uint64_t sum = 0;
#define NN_TERM(i) ((exps[top - input[i]] + (1 << 11)) >> 12)
    for (const int8_t *end = input + (length & ~3); input != end; input += 4) sum += NN_TERM(0) + NN_TERM(1) + NN_TERM(2) + NN_TERM(3);
    for (int i = 0; i < (length & 3); i++) sum += NN_TERM(i);
#undef NN_TERM
    return sum;
}

/* Returns the multiplier, and sets the shift, that take an exponential to its share of their sum, `wide`. */
NN_INLINE uint32_t nn_reciprocal_of_sum(uint64_t wide, int output_bits, int *right)
{
    int shift = 43 - output_bits;

    for (; wide > UINT32_MAX; wide >>= 1) shift++;
    uint32_t sum = (uint32_t)wide;
    for (; sum < 1u << 28; sum <<= 4) shift -= 4;
    for (; sum < 1u << 31; sum <<= 1) shift--;
    const uint32_t reciprocal = shift < 32 ? (uint32_t)nn_reciprocal((int32_t)(sum >> 1)) : 0;
    *right = nn_min(shift, 31);
    return reciprocal;
}

/* Each input's share of a row's sum of exponentials, `wide`. */
NN_INLINE void nn_store_shares(int8_t *output, const int8_t *input, int length, int top, uint64_t wide, const nn_word *exps,
                               int output_bits)
{
    const int half = 1 << (output_bits - 1);
    int shift;
    const uint32_t reciprocal = nn_reciprocal_of_sum(wide, output_bits, &shift);

    for (const int8_t *end = input + length; input != end; input++, output += output_bits / 8) {
        const uint32_t high = (uint32_t)((uint64_t)(2 * reciprocal) * (2 * exps[top - *input]) >> 32);
        const int below = ((int)((high + 1) >> shift) - 2 * half - 1) >> 1; /* one less than the rounded value */
        const int value = below + (below < half - 1);                       /* only a share of 1 is out of range */
        if (output_bits == 8) {
            *output = (int8_t)value;
        } else {
            *(nn_short *)output = (int16_t)value;
        }
    }
}

/* The portable microkernels. xpulp/softmax.inc has the first in assembly. */
NN_KERNEL void nn_shares_int8(const int8_t *input, int length, int top, const nn_word *exps, uint64_t sum, int8_t *output)
{
    nn_store_shares(output, input, length, top, sum, exps, 8);
}

NN_KERNEL void nn_shares_int16(const int8_t *input, int length, int top, const nn_word *exps, uint64_t sum, int8_t *output)
{
    nn_store_shares(output, input, length, top, sum, exps, 16);
}

/* The cores take rows in turn, from the last core down. The code is short, since a classifier runs it once, from a cold cache. */
NN_KERNEL void nn_softmax(const nn_row_args *args, int core)
{
    for (int row = NN_CORES - 1 - core; row < args->rows; row += NN_CORES) {
        const int8_t *input = args->input + row * args->length;
        const int top = args->top(input, args->length);
        const uint64_t sum = args->sum(input, args->length, top, (const nn_word *)args->table);
        args->shares(input, args->length, top, (const nn_word *)args->table, sum, args->output + row * args->length * args->output_bytes);
    }
}

/* A portable microkernel. `shares` starts with that of `lowest`, which also serves all lower inputs. */
NN_KERNEL void nn_look_up_shares(const int8_t *input, int length, int lowest, const int8_t *shares, int8_t *output)
{
    for (const int8_t *end = input + length; input != end; input++) *output++ = shares[nn_max(*input - lowest, 0)];
}

/* Where few `levels` below the top can have a share, a row works out theirs and looks its inputs up. The bytes after the
 * exponentials count up to INT8_MAX, one for each level. */
NN_KERNEL void nn_softmax_by_levels(const nn_row_args *args, int core)
{
    const nn_word *exps = (const nn_word *)args->table;
    int8_t *shares = args->scratch + core * args->levels;

    for (int at = core * args->length; at < args->rows * args->length; at += NN_CORES * args->length) {
        const int top = args->top(args->input + at, args->length);
        const uint64_t sum = args->sum(args->input + at, args->length, top, exps);
        args->shares((const int8_t *)(exps + 256), args->levels, INT8_MAX, exps, sum, shares);
        args->look_up(args->input + at, args->length, top + 1 - args->levels, shares, args->output + at);
    }
}

/* Each core takes a part of every row. */
NN_KERNEL void nn_softmax_shared(const nn_row_args *args, int core)
{
    const nn_word *exps = (const nn_word *)args->table;
    nn_row_partial *partials = (nn_row_partial *)args->scratch;
    const int first = nn_share(args->length, core), length = nn_share(args->length, core + 1) - first;

    for (int at = first; at < args->rows * args->length; at += args->length) {
        int top = partials[core].top = args->top(args->input + at, length);
        uint64_t sum = 0;
        nn_meet();
        for (int other = 0; other < NN_CORES; other++) top = nn_max(top, partials[other].top);
        partials[core].sum = (int64_t)args->sum(args->input + at, length, top, exps);
        nn_meet();
        for (int other = 0; other < NN_CORES; other++) sum += (uint64_t)partials[other].sum;
        args->shares(args->input + at, length, top, exps, sum, args->output + at * args->output_bytes);
    }
}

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
        const int top = args->top(input, length);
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
