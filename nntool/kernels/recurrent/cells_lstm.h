/* The LSTM on cells.h. Its gates are input (unless there are three), forget, cell and output. */
#ifndef NN_CELLS_LSTM_H
#define NN_CELLS_LSTM_H

#include "cells.h"
#include "layer_norm.h"

typedef struct {
    nn_cell_args cell;
    int gates;
    int8_t *memory; /* the cell state */
    int memory_shift, memory_clip;
    const int8_t *peepholes;  /* or NULL; int32 [gate][cell] */
    const int8_t *norms;      /* or NULL; int32 [gate][cell][weight, bias] */
    const int8_t *projection; /* or NULL; half a record for each block of outputs */
    nn_format hidden;
    int hidden_copy, projection_clip;
} nn_fixed_lstm_args;

NN_INLINE int32_t nn_memory(const nn_fixed_lstm_args *lstm, int unit) { return ((const nn_short *)lstm->memory)[unit] * (1 << lstm->memory_shift); }

/* Takes one gate from its matrices' sums to its value, for this core's units. */
NN_KERNEL const nn_int *nn_finish_fixed_gate(const nn_fixed_lstm_args *lstm, int gate, nn_cell_activation activation, int core)
{
    const int units = lstm->cell.cells;
    nn_int *sums = (nn_int *)lstm->cell.sums + gate * nn_whole_words(units);
    if (lstm->peepholes)
        for (int unit = core; unit < units; unit += NN_CORES)
            sums[unit] += nn_cell_limited(nn_cell_times(((const nn_int *)lstm->peepholes)[gate * units + unit], nn_memory(lstm, unit)));
    if (lstm->norms) {
        const nn_int *norms = (const nn_int *)lstm->norms + 2 * gate * units;
        nn_spread spread;
        for (int unit = core; unit < units; unit += NN_CORES) sums[unit] = nn_clamp16(nn_cell_shift(sums[unit], 4));
        nn_measure_spread(&spread, sums, units, 1);
        for (int unit = core; unit < units; unit += NN_CORES)
            sums[unit] = nn_cell_limited((int64_t)nn_normalized(sums[unit], &spread) * norms[2 * unit] >> 10) + norms[2 * unit + 1];
    }
    for (int unit = core; unit < units; unit += NN_CORES) sums[unit] = nn_cell_activate(sums[unit], activation, lstm->cell.tanh);
    return sums;
}

NN_KERNEL void nn_project_fixed(const nn_fixed_lstm_args *lstm, int step, int core)
{
    const nn_cell_args *args = &lstm->cell;
    nn_meet();
    for (int block = core; 4 * block < args->width; block += NN_CORES) {
        nn_int totals[4];
        totals[0] = totals[1] = totals[2] = totals[3] = 0;
        args->add_rows(args, totals, lstm->projection + block * nn_half_bytes(args->cells), lstm->hidden_copy, args->cells);
        for (int row = 0; row < nn_min(args->width - 4 * block, 4); row++)
            nn_put_result(args, step, 4 * block + row, nn_clamp(totals[row], -lstm->projection_clip, lstm->projection_clip));
    }
}

NN_KERNEL void nn_fixed_lstm(const nn_fixed_lstm_args *lstm, int core)
{
    const nn_cell_args *args = &lstm->cell;
    const int last = lstm->gates - 1;
    for (int step = 0; step < args->sequence.steps; step++) {
        nn_sum_step(args, step, args->sequence.units, core);
        if (args->sequence.end < args->sequence.units) return;

        const nn_int *admit = last == 3 ? nn_finish_fixed_gate(lstm, 0, NN_CELL_SIGMOID, core) : NULL;
        const nn_int *forget = nn_finish_fixed_gate(lstm, last - 2, NN_CELL_SIGMOID, core);
        const nn_int *update = nn_finish_fixed_gate(lstm, last - 1, args->activation, core);
        for (int unit = core; unit < args->cells; unit += NN_CORES) {
            const int32_t admitted = (int32_t)nn_cell_times(admit ? admit[unit] : NN_CELL_ONE - forget[unit], update[unit]);
            const int32_t cell = (int32_t)nn_cell_times(forget[unit], nn_memory(lstm, unit)) + admitted;
            const int32_t clipped = nn_clamp(cell, -lstm->memory_clip, lstm->memory_clip);
            ((nn_short *)lstm->memory)[unit] = (int16_t)nn_clamp16(nn_cell_shift(clipped, lstm->memory_shift));
        }

        const nn_int *emit = nn_finish_fixed_gate(lstm, last, NN_CELL_SIGMOID, core); /* its peephole sees the new cell */
        for (int unit = core; unit < args->cells; unit += NN_CORES) {
            const int32_t hidden = (int32_t)nn_cell_times(emit[unit], nn_cell_activate(nn_memory(lstm, unit), args->activation, args->tanh));
            if (lstm->projection) nn_set_copy(args, lstm->hidden_copy, args->cells, unit, nn_in_format(args, &lstm->hidden, hidden));
            else nn_put_result(args, step, unit, hidden);
        }
        if (lstm->projection) nn_project_fixed(lstm, step, core);
    }
}

#endif
