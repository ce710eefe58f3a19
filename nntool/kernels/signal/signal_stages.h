/* The Signal operators of TFLite Micro, one row at a time. The cores take turns at its `count` outputs. */
#ifndef NN_SIGNAL_STAGES_H
#define NN_SIGNAL_STAGES_H

#include "micro_stages.h"

typedef struct {
    const int8_t *input, *second_input, *table;
    int8_t *output, *output_shift, *noise;
    int count, shift, start, stop;
    uint32_t scale;
    nn_noise_reduction noise_reduction;
} nn_signal_args;

/* A filter bank's table has one for each band, and then the weights, whose place counts words from its start. */
typedef struct {
    nn_int first, count, place;
} nn_signal_band;

/* Defines a stage whose output at index `at` is `value`, which may read the input's `x`. */
#define NN_SIGNAL_STAGE(name, Output, Input, value) \
    NN_KERNEL void nn_signal_##name(const nn_signal_args *args, int core) \
    { \
        const Input *x = (const Input *)args->input; \
        for (int at = core; at < args->count; at += NN_CORES) ((Output *)args->output)[at] = (Output)(value); \
    }

NN_INLINE uint32_t nn_bin_energy(const nn_short *bin) { return (uint32_t)(bin[0] * bin[0]) + (uint32_t)(bin[1] * bin[1]); }

NN_INLINE uint64_t nn_band_energy(const nn_word *energies, const int8_t *table, int index)
{
    const nn_signal_band *band = (const nn_signal_band *)table + index;
    const nn_int *weights = (const nn_int *)table + band->place;
    uint64_t sum = 0;
    for (int at = 0; at < band->count; at++) sum += (uint64_t)weights[at] * energies[band->first + at];
    return sum;
}

NN_SIGNAL_STAGE(window, nn_short, nn_short,
                nn_clamp(x[at] * ((const nn_short *)args->table)[at] >> args->shift, INT16_MIN, INT16_MAX))
NN_SIGNAL_STAGE(energy, nn_word, nn_short, args->start <= at && at < args->stop ? nn_bin_energy(x + 2 * at) : 0)
NN_SIGNAL_STAGE(filter_bank, nn_long_word, nn_word, nn_band_energy(x, args->table, at))
NN_SIGNAL_STAGE(square_root, nn_word, nn_long_word, nn_nearest_root(x[at]) >> (*(const nn_word *)args->second_input & 31))
NN_SIGNAL_STAGE(noise_reduction, nn_word, nn_word,
                nn_reduce_noise(x[at], (nn_word *)args->noise + at, at & 1, &args->noise_reduction))
NN_SIGNAL_STAGE(gain_control, nn_word, nn_word,
                nn_control_gain(x[at], ((const nn_word *)args->second_input)[at], (const nn_short *)args->table, args->shift))
NN_SIGNAL_STAGE(log, nn_short, nn_word, nn_scaled_log(x[at] << args->shift, args->scale, (const nn_short *)args->table))

/* Each core searches the whole row, in order, since a sample of -32768 restarts the search. */
NN_KERNEL void nn_signal_auto_scale(const nn_signal_args *args, int core)
{
    const nn_short *x = (const nn_short *)args->input;
    int peak = 0;
    for (int at = 0; at < args->count; at++) peak = x[at] > peak ? x[at] : -x[at] > peak ? (int16_t)-x[at] : peak;
    const int shift = peak > 0 ? nn_top_zeros((uint32_t)peak) - 17 : 0;
    for (int at = core; at < args->count; at += NN_CORES) ((nn_short *)args->output)[at] = (int16_t)(x[at] * (1 << shift));
    if (core == 0) *(nn_int *)args->output_shift = shift;
}

#endif
