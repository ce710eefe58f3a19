/* The integer RNN and GRU, and the LSTMs that LiteRT lacks. Here a sequence's "units" are blocks of 4 matrix rows, gate
 * after gate. A block's record has a half for the input, unless the depth is 0, and one for the state: 4 nn_row, then
 * [word][row][byte].
 *
 * The matrices multiply copies of their vectors. A 16-bit vector is copied as two planes of bytes, so that the int8
 * dot product serves both widths. */
#ifndef NN_CELLS_H
#define NN_CELLS_H

#include "cell_math.h"
#include "dense.h"

typedef struct __attribute__((may_alias)) {
    int32_t factor, bias;
} nn_row;

typedef struct {
    int32_t factor, zero_point;
} nn_format;

typedef struct nn_cell_args {
    nn_sequence sequence;
    int is_wide, cells, width; /* `width` is the output's, which only a projection sets apart from `cells` */
    int8_t *sums;              /* int32 [gate][cell], with whole blocks for each gate */
    int input_copy, state_copy; /* offsets from `sums` */
    const int8_t *tanh;
    nn_cell_activation activation;
    nn_format output;
    int state_shift;
    void (*dot)(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth); /* for nn_add_rows */
    void (*add_rows)(const struct nn_cell_args *args, nn_int totals[4], const int8_t *half, int copy, int depth);
} nn_cell_args;

NN_PIN_OFFSET(nn_cell_args, is_wide, 52);
NN_PIN_OFFSET(nn_cell_args, sums, 64);

NN_INLINE int nn_whole_words(int count) { return (count + 3) & ~3; }
NN_INLINE int nn_half_bytes(int depth) { return 4 * ((int)sizeof(nn_row) + nn_whole_words(depth)); }
NN_INLINE int nn_clamp16(int32_t value) { return nn_clamp(value, -32768, 32767); }
NN_INLINE int32_t nn_old_state(const nn_cell_args *args, int index) { return ((const nn_short *)args->sequence.state)[index] * (1 << args->state_shift); }

NN_INLINE int nn_in_format(const nn_cell_args *args, const nn_format *format, int32_t value)
{
    const int most = args->is_wide ? 32767 : 127;
    return nn_clamp(nn_cell_shift(nn_cell_rescale(value, format->factor), 1) + format->zero_point, ~most, most);
}

NN_INLINE void nn_set_copy(const nn_cell_args *args, int copy, int depth, int index, int stored)
{
    int8_t *bytes = args->sums + copy + index;
    if (args->is_wide) bytes[0] = (int8_t)((stored & 255) - 128), bytes[nn_whole_words(depth)] = (int8_t)(stored >> 8);
    else bytes[0] = (int8_t)stored;
}

NN_INLINE int32_t nn_row_total(nn_sum sum, const nn_row *row) { return nn_cell_rescale((int32_t)sum, row->factor) + row->bias; }

/* Adds to `totals` the products of half a record and a copy. */
NN_KERNEL void nn_add_rows(const nn_cell_args *args, nn_int totals[4], const int8_t *half, int copy, int depth)
{
    const nn_row *rows = (const nn_row *)half;
    nn_sum sums[4];
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    args->dot(sums, args->sums + copy, (const int8_t *)(rows + 4), depth);
    if (args->is_wide) {
#pragma GCC unroll 4
        for (int row = 0; row < 4; row++) sums[row] = (nn_sum)nn_cell_shift((int32_t)sums[row], 8);
        args->dot(sums, args->sums + copy + nn_whole_words(depth), (const int8_t *)(rows + 4), depth);
    }
#pragma GCC unroll 4
    for (int row = 0; row < 4; row++) totals[row] += nn_row_total(sums[row], rows + row);
}

NN_KERNEL void nn_copy_operands(const nn_cell_args *args, int step, int core)
{
    const int8_t *input = args->sequence.input + step * args->sequence.input_stride;
    for (int index = core, depth = args->sequence.depth; index < depth; index += NN_CORES)
        nn_set_copy(args, args->input_copy, depth, index, args->is_wide ? ((const nn_short *)input)[index] : input[index]);
    /* Within a tile, the step before has copied its own output. */
    for (int index = core; step == 0 && index < args->width; index += NN_CORES)
        nn_set_copy(args, args->state_copy, args->width, index, nn_in_format(args, &args->output, nn_old_state(args, index)));
    nn_meet();
}

/* The sums of the tile's blocks from `first` to `end`. Those of the state go `apart` places after those of the input. */
NN_KERNEL void nn_sum_blocks(const nn_cell_args *args, int step, int first, int end, int apart, int core)
{
    const nn_sequence *sequence = &args->sequence;
    const int depth = sequence->depth, stop = nn_min(end, sequence->end);
    for (int block = nn_max(first, sequence->first) + core; block < stop; block += NN_CORES) {
        const int8_t *record = sequence->weights + (block - sequence->first) * sequence->record_bytes;
        nn_int *totals = (nn_int *)args->sums + 4 * block;
        if (apart) totals[apart] = totals[apart + 1] = totals[apart + 2] = totals[apart + 3] = 0;
        if (depth) {
            totals[0] = totals[1] = totals[2] = totals[3] = 0;
            args->add_rows(args, totals, record, args->input_copy, depth);
            record += nn_half_bytes(depth);
        } else {
            const nn_int *of_input = (const nn_int *)(sequence->input + step * sequence->input_stride) + 4 * block;
#pragma GCC unroll 4
            for (int row = 0; row < 4; row++) totals[row] = of_input[row];
        }
        args->add_rows(args, totals + apart, record, args->state_copy, args->width);
    }
}

/* Starts a step, or goes on with one, over the tile's blocks before `end`. */
NN_INLINE void nn_sum_step(const nn_cell_args *args, int step, int end, int core)
{
    if (args->sequence.first == 0) nn_copy_operands(args, step, core);
    nn_sum_blocks(args, step, 0, end, 0, core);
    nn_meet();
}

NN_KERNEL void nn_put_result(const nn_cell_args *args, int step, int index, int32_t value)
{
    int8_t *output = args->sequence.output + step * args->sequence.output_stride;
    ((nn_short *)args->sequence.state)[index] = (int16_t)nn_clamp16(nn_cell_shift(value, args->state_shift));
    const int stored = nn_in_format(args, &args->output, nn_old_state(args, index));
    if (args->is_wide) ((nn_short *)output)[index] = (int16_t)stored;
    else output[index] = (int8_t)stored;
    nn_set_copy(args, args->state_copy, args->width, index, stored);
}

NN_KERNEL void nn_rnn(const nn_cell_args *args, int core)
{
    for (int step = 0; step < args->sequence.steps; step++) {
        nn_sum_step(args, step, args->sequence.units, core);
        if (args->sequence.end < args->sequence.units) return;
        for (int unit = core; unit < args->cells; unit += NN_CORES)
            nn_put_result(args, step, unit, nn_cell_activate(((const nn_int *)args->sums)[unit], args->activation, args->tanh));
    }
}

typedef struct {
    nn_cell_args cell;
    nn_cell_activation gate_activation;
    int linear_before_reset;
} nn_gru_args;

/* The sums are those of z, of r, and of the candidate's two matrices. */
NN_KERNEL void nn_gru(const nn_gru_args *gru, int core)
{
    const nn_cell_args *args = &gru->cell;
    const nn_sequence *sequence = &args->sequence;
    const int stride = nn_whole_words(args->cells), candidates = stride / 2; /* the first block of the third gate */
    const nn_int *sums = (const nn_int *)args->sums;
    for (int step = 0; step < sequence->steps; step++) {
        nn_sum_step(args, step, candidates, core);
        if (!gru->linear_before_reset && sequence->first <= candidates && candidates < sequence->end) {
            for (int unit = core; unit < args->cells; unit += NN_CORES) {
                const int32_t reset = nn_cell_activate(sums[stride + unit], gru->gate_activation, args->tanh);
                const int32_t recalled = (int32_t)nn_cell_times(reset, nn_old_state(args, unit));
                nn_set_copy(args, args->state_copy, args->width, unit, nn_in_format(args, &args->output, recalled));
            }
            nn_meet();
        }
        nn_sum_blocks(args, step, candidates, sequence->units, stride, core);
        if (sequence->end < sequence->units) return;
        nn_meet();
        for (int unit = core; unit < args->cells; unit += NN_CORES) {
            int32_t recalled = sums[3 * stride + unit];
            if (gru->linear_before_reset)
                recalled = (int32_t)nn_cell_times(nn_cell_activate(sums[stride + unit], gru->gate_activation, args->tanh), recalled);
            const int32_t candidate = nn_cell_activate(sums[2 * stride + unit] + recalled, args->activation, args->tanh);
            const int32_t keep = nn_cell_activate(sums[unit], gru->gate_activation, args->tanh);
            nn_put_result(args, step, unit, candidate + (int32_t)nn_cell_times(keep, nn_old_state(args, unit) - candidate));
        }
    }
}

#endif
