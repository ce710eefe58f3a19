/* LiteRT's int8 LSTM with peepholes, layer norm or a projection. A step gathers all sums before it finishes a unit. */
#ifndef NN_LSTM_EXTRAS_H
#define NN_LSTM_EXTRAS_H

#include "layer_norm.h"
#include "lstm.h"

/* After its nine, `lstm.factors` has four for the peepholes, four for the norms and one for the projection. */
enum { NN_PEEPHOLE_FACTORS = 9, NN_NORM_FACTORS = 13, NN_PROJECTION_FACTOR = 17 };

typedef struct {
    nn_lstm_args lstm;
    int8_t *sums;             /* int32 [gate][unit], then the projection's input */
    const int8_t *peepholes;  /* or NULL; int16 [gate][unit] */
    const int8_t *norms;      /* or NULL; for each gate its flat variance, then int32 [unit][weight, bias] */
    const int8_t *projection; /* or NULL; for each block of 4 outputs, their biases and then [word][output][byte] */
    int state_zero_point, state_low, state_high;
    nn_dot_function *dot;
} nn_lstm_extras_args;

/* Takes one gate from its matrices' sums to Q0.15, for this core's units. */
NN_KERNEL void nn_finish_int8_gate(const nn_lstm_extras_args *args, int gate, int core)
{
    const int units = args->lstm.sequence.units;
    const nn_factor *factors = (const nn_factor *)args->lstm.factors + gate;
    nn_int *sums = (nn_int *)args->sums + gate * units;
    if (args->peepholes)
        for (int unit = core; unit < units; unit += NN_CORES) {
            const int product = ((const nn_short *)args->peepholes)[gate * units + unit] * ((const nn_short *)args->lstm.cells)[unit];
            sums[unit] = nn_saturate16(nn_plus_rescaled(sums[unit], (nn_sum)product, factors + NN_PEEPHOLE_FACTORS));
        }
    if (args->norms) {
        const nn_word *norms = (const nn_word *)args->norms + gate * (1 + 2 * units);
        nn_spread spread;
        nn_measure_spread(&spread, sums, units, (int32_t)*norms++);
        for (int unit = core; unit < units; unit += NN_CORES) {
            const int32_t weighted = (int32_t)((nn_sum)nn_normalized(sums[unit], &spread) * norms[2 * unit] + norms[2 * unit + 1]);
            const int32_t rounded = (weighted >> 10) + ((weighted & 1023) > 511 + (weighted < 0));
            sums[unit] = nn_saturate16(nn_plus_rescaled(0, (nn_sum)rounded, factors + NN_NORM_FACTORS));
        }
    }
    for (int unit = core; unit < units; unit += NN_CORES) sums[unit] = nn_activate_gate(sums[unit], gate);
}

NN_KERNEL void nn_project_int8(const nn_lstm_extras_args *args, const int8_t *hidden, int8_t *output, int core)
{
    const int units = args->lstm.sequence.units, width = args->lstm.sequence.state_bytes;
    const nn_factor *factor = (const nn_factor *)args->lstm.factors + NN_PROJECTION_FACTOR;
    nn_meet();
    for (int first = 4 * core; first < width; first += 4 * NN_CORES) {
        const int8_t *record = args->projection + first * (4 + ((units + 3) & ~3));
        nn_sum sums[4];
        for (int index = 0; index < 4; index++) sums[index] = ((const nn_word *)record)[index];
        args->dot(sums, hidden, record + sizeof sums, units);
        for (int index = 0; index < nn_min(width - first, 4); index++)
            output[first + index] = (int8_t)nn_clamp(nn_plus_rescaled(args->state_zero_point, sums[index], factor), args->state_low, args->state_high);
    }
}

NN_KERNEL void nn_lstm_extras(const nn_lstm_extras_args *args, int core)
{
    const nn_lstm_args *lstm = &args->lstm;
    const nn_sequence *sequence = &lstm->sequence;
    const int units = sequence->units;
    const nn_factor *factors = (const nn_factor *)lstm->factors;
    nn_short *cells = (nn_short *)lstm->cells;
    nn_int *gates = (nn_int *)args->sums;
    for (int step = 0; step < sequence->steps; step++) {
        const int8_t *input = sequence->input + step * sequence->input_stride;
        for (int unit = sequence->first + core; unit < sequence->end; unit += NN_CORES) {
            int totals[4];
            nn_gate_totals(totals, lstm, args->dot, input, sequence->state, unit);
            for (int gate = 0; gate < 4; gate++) gates[gate * units + unit] = totals[gate];
        }
        if (sequence->end < units) return;

        int8_t *output = sequence->output + step * sequence->output_stride;
        int8_t *hidden = args->projection ? (int8_t *)(gates + 4 * units) : output;
        nn_meet();
        for (int gate = lstm->is_coupled; gate < 3; gate++) nn_finish_int8_gate(args, gate, core);
        for (int unit = core; unit < units; unit += NN_CORES)
            nn_update_cell(lstm, cells + unit, gates[unit], gates[units + unit], gates[2 * units + unit]);
        nn_finish_int8_gate(args, 3, core); /* its peephole sees the new cell */
        for (int unit = core; unit < units; unit += NN_CORES)
            hidden[unit] = nn_cell_output(lstm, factors, cells[unit], gates[3 * units + unit]);
        if (args->projection) nn_project_int8(args, hidden, output, core);
        nn_keep_output(sequence, output, core);
    }
}

#endif
