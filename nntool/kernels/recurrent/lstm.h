/* LiteRT's int8 LSTM. A core takes whole units, so that a unit's four gates share each load of the input. */
#ifndef NN_LSTM_H
#define NN_LSTM_H

#include "dense.h"
#include "fixed16.h"
#include "sequence.h"

/* The arguments of nn_rescale, with all that can be worked out ahead: a unit needs nine. */
typedef struct __attribute__((may_alias)) {
    uint32_t twice_multiplier;
    int32_t left, right, mask;
} nn_factor;

/* A record has a half for the input, unless the depth is 0, and one for the state: 4 biases, then weights as
 * [word][gate][byte]. The gates are input, forget, cell and output. `factors` has the input's four, then the state's. */
typedef struct nn_lstm_args {
    nn_sequence sequence;
    int8_t *cells;
    const int8_t *factors; /* the ninth leads to the output */
    int is_coupled, cell_fraction_bits, cell_low, cell_high, zero_point;
    void (*update_units)(const struct nn_lstm_args *args, const int8_t *input, const int8_t *state, int8_t *output, int first, int end);
} nn_lstm_args;

NN_PIN_OFFSET(nn_lstm_args, sequence.depth, 20);
NN_PIN_OFFSET(nn_lstm_args, sequence.state_bytes, 28);
NN_PIN_OFFSET(nn_lstm_args, sequence.weights, 32);
NN_PIN_OFFSET(nn_lstm_args, sequence.record_bytes, 36);
NN_PIN_OFFSET(nn_lstm_args, sequence.first, 40);
NN_PIN_OFFSET(nn_lstm_args, cells, 52);
NN_PIN_OFFSET(nn_lstm_args, factors, 56);
NN_PIN_OFFSET(nn_lstm_args, is_coupled, 60);
NN_PIN_OFFSET(nn_lstm_args, cell_fraction_bits, 64);
NN_PIN_OFFSET(nn_lstm_args, cell_low, 68);
NN_PIN_OFFSET(nn_lstm_args, cell_high, 72);
NN_PIN_OFFSET(nn_lstm_args, zero_point, 76);

typedef void nn_dot_function(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth);

/* `total` plus the rescaled sum, which wraps. */
NN_INLINE int32_t nn_plus_rescaled(int total, nn_sum sum, const nn_factor *factor)
{
    const uint64_t product = (uint64_t)((int64_t)(int32_t)(sum << factor->left) * (int64_t)factor->twice_multiplier);
    const int32_t high = (int32_t)((uint32_t)(product >> 32) + ((uint32_t)product >> 31));
    const int32_t scaled = (high >> factor->right) + ((high & factor->mask) > (factor->mask >> 1) + (high < 0));
    return (int32_t)((uint32_t)scaled + (uint32_t)total);
}

NN_INLINE int nn_saturate16(int32_t value)
{
    return __builtin_expect((uint32_t)value + 32768 < 65536, 1) ? value : (value >> 31) ^ 32767;
}

/* Returns the end of the half record. */
NN_INLINE const int8_t *nn_half_sums(nn_sum sums[4], nn_dot_function *dot, const int8_t *half, const int8_t *vector, int depth)
{
#pragma GCC unroll 4
    for (int gate = 0; gate < 4; gate++) sums[gate] = ((const nn_word *)half)[gate];
    dot(sums, vector, half + 4 * sizeof *sums, depth);
    return half + 4 * (sizeof *sums + ((depth + 3) & ~3));
}

/* Sets `totals` to a unit's gates before their activation. */
NN_INLINE void nn_gate_totals(int totals[4], const nn_lstm_args *args, nn_dot_function *dot, const int8_t *input, const int8_t *state, int unit)
{
    const nn_sequence *sequence = &args->sequence;
    const nn_factor *factors = (const nn_factor *)args->factors;
    const int8_t *half = sequence->weights + (unit - sequence->first) * sequence->record_bytes;
    nn_sum sums[4];
    if (sequence->depth) {
        half = nn_half_sums(sums, dot, half, input, sequence->depth);
#pragma GCC unroll 4
        for (int gate = 0; gate < 4; gate++) totals[gate] = nn_saturate16(nn_plus_rescaled(0, sums[gate], factors + gate));
    } else {
#pragma GCC unroll 4
        for (int gate = 0; gate < 4; gate++) totals[gate] = ((const nn_short *)input)[4 * unit + gate];
    }
    nn_half_sums(sums, dot, half, state, sequence->state_bytes);
#pragma GCC unroll 4
    for (int gate = 0; gate < 4; gate++) totals[gate] = nn_saturate16(nn_plus_rescaled(totals[gate], sums[gate], factors + 4 + gate));
}

NN_INLINE int nn_activate_gate(int total, int gate) { return gate == 2 ? nn_tanh16(total, 12) : nn_logistic16(total); }

NN_INLINE int nn_update_cell(const nn_lstm_args *args, nn_short *kept, int admit, int forget, int update)
{
    const int admitted = (args->is_coupled ? NN_ONE_Q15 - forget : admit) * update;
    const int unclipped = nn_round_shift(forget * *kept, 15) + nn_round_shift(admitted, 30 - args->cell_fraction_bits);
    const int cell = nn_clamp(unclipped, args->cell_low, args->cell_high);
    *kept = (int16_t)cell;
    return cell;
}

NN_INLINE int8_t nn_cell_output(const nn_lstm_args *args, const nn_factor *factors, int cell, int emit)
{
    const int product = emit * nn_tanh16(cell, args->cell_fraction_bits);
    return (int8_t)nn_clamp(nn_plus_rescaled(args->zero_point, (nn_sum)product, factors + 8), -128, 127);
}

/* Takes one unit or more through a step. */
NN_KERNEL void nn_update_units(const nn_lstm_args *args, const int8_t *input, const int8_t *state, int8_t *output, int first, int end)
{
    for (int unit = first; unit < end; unit++) {
        int gates[4];
        nn_gate_totals(gates, args, nn_dot, input, state, unit);
        const int admit = nn_logistic16(gates[0]), forget = nn_logistic16(gates[1]), update = nn_tanh16(gates[2], 12);
        const int cell = nn_update_cell(args, (nn_short *)args->cells + unit, admit, forget, update);
        output[unit] = nn_cell_output(args, (const nn_factor *)args->factors, cell, nn_logistic16(gates[3]));
    }
}

NN_KERNEL void nn_lstm(const nn_lstm_args *args, int core)
{
    const nn_sequence *sequence = &args->sequence;
    const int count = sequence->end - sequence->first;
    const int first = sequence->first + nn_share(count, core), end = sequence->first + nn_share(count, core + 1);
    const int8_t *input = sequence->input, *state = sequence->state;
    int8_t *output = sequence->output;
    for (int left = sequence->steps; left > 0; left--, input += sequence->input_stride, output += sequence->output_stride) {
        if (first < end) args->update_units(args, input, state, output, first, end);
        /* A row of whole words serves the next step where it lies, which saves a copy and a barrier. */
        if (left > 1 && sequence->units % 4 == 0) nn_meet(), state = output;
        else if (sequence->end == sequence->units) nn_keep_output(sequence, output, core);
    }
}

#endif
