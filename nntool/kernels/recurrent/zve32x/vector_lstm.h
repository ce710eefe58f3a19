/* LiteRT's int8 LSTM with Zve32x. A core gathers the sums of some units, and then finishes them with a unit in each lane. */
#ifndef NN_VECTOR_LSTM_H
#define NN_VECTOR_LSTM_H

#include "lstm.h"
#include "vector_dot.h"
#include "vector_fixed16.h"

#ifdef NN_VECTORS

enum { NN_UNITS_AT_ONCE = 32 }; /* whose sums lie on the stack. The shortest vectors hold as many */

NN_INLINE nn_words nn_rescaled_words(nn_words sums, const nn_factor *factor, size_t lanes)
{
    return nn_rescale_m8(sums, (int32_t)(factor->twice_multiplier >> 1), factor->left - factor->right, lanes);
}

/* Finishes one gate as nn_gate_totals does. `sums` has eight words for each unit. */
NN_INLINE nn_halves nn_gate_lanes(const int32_t *sums, const nn_factor *factors, size_t lanes)
{
    const nn_halves of_input = nn_saturate_words(nn_rescaled_words(__riscv_vlse32_v_i32m8(sums, 32, lanes), factors, lanes), lanes);
    const nn_words of_state = nn_rescaled_words(__riscv_vlse32_v_i32m8(sums + 4, 32, lanes), factors + 4, lanes);
    return nn_saturate_words(__riscv_vwadd_wv(of_state, of_input, lanes), lanes);
}

NN_KERNEL void nn_finish_units(const nn_lstm_args *restrict args, int8_t *output, int16_t *cells, const int32_t *sums, size_t lanes)
{
    enum { ADMIT, FORGET, UPDATE, EMIT };
    const nn_factor *factors = (const nn_factor *)args->factors;
    int16_t gates[4][NN_UNITS_AT_ONCE];
#define NN_GATE(gate) __riscv_vle16_v_i16m4(gates[gate], lanes)

#pragma GCC unroll 1
    for (int gate = args->is_coupled; gate < 4; gate++) {
        __riscv_vse16(gates[gate], nn_gate_lanes(sums + gate, factors + gate, lanes), lanes);
        nn_activate_halves(gates[gate], 12, gate == UPDATE, lanes);
    }
    const nn_halves admit = args->is_coupled ? __riscv_vrsub(NN_GATE(FORGET), NN_ONE_Q15, lanes) : NN_GATE(ADMIT);
    const nn_halves admitted = nn_round_words(__riscv_vwmul(admit, NN_GATE(UPDATE), lanes), 30 - args->cell_fraction_bits, lanes);
    const nn_halves kept = nn_round_words(__riscv_vwmul(NN_GATE(FORGET), __riscv_vle16_v_i16m4(cells, lanes), lanes), 15, lanes);
    const nn_halves cell = nn_clamp_halves(__riscv_vsadd(kept, admitted, lanes), args->cell_low, args->cell_high, lanes);
    __riscv_vse16(cells, cell, lanes);

    __riscv_vse16(gates[UPDATE], cell, lanes);
    nn_activate_halves(gates[UPDATE], args->cell_fraction_bits, 1, lanes);
    const nn_words steps = nn_rescaled_words(__riscv_vwmul(NN_GATE(EMIT), NN_GATE(UPDATE), lanes), factors + 8, lanes);
    __riscv_vse8(output, nn_to_int8_m8(steps, args->zero_point, INT8_MIN, INT8_MAX, lanes), lanes);
#undef NN_GATE
}

NN_KERNEL void nn_lstm_vectors(const nn_lstm_args *args, int core)
{
    const nn_sequence sequence = args->sequence;
    const int begin = nn_share(sequence.end - sequence.first, core), end = nn_share(sequence.end - sequence.first, core + 1);
    const int state_half = 4 * (4 + ((sequence.depth + 3) & ~3));
    nn_sum sums[NN_UNITS_AT_ONCE][8];

    for (int step = 0; step < sequence.steps; step++) {
        const int8_t *input = sequence.input + step * sequence.input_stride, *record = sequence.weights + begin * sequence.record_bytes;
        int8_t *output = sequence.output + step * sequence.output_stride;
        for (int index = begin; index < end; index += NN_UNITS_AT_ONCE) {
            const int count = nn_min(end - index, NN_UNITS_AT_ONCE), unit = sequence.first + index;
            for (int lane = 0; lane < count; lane++, record += sequence.record_bytes) {
                const nn_word *of_input = (const nn_word *)record, *of_state = (const nn_word *)(record + state_half);
                nn_dot_strips(sums[lane], of_input, input, (const int8_t *)(of_input + 4), sequence.depth);
                nn_dot_strips(sums[lane] + 4, of_state, sequence.state, (const int8_t *)(of_state + 4), sequence.state_bytes);
            }
            nn_finish_units(args, output + unit, (int16_t *)args->cells + unit, (const int32_t *)sums, (size_t)count);
        }
        if (sequence.end < sequence.units) continue;
        nn_meet();
        if (core == 0) nn_copy_strided(sequence.state, 1, output, 1, sequence.state_bytes);
        nn_meet();
    }
}

#else
#define nn_lstm_vectors nn_lstm
#endif

#endif
