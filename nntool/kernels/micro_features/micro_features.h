/* TFLite Micro's audio front ends. The cores share each frame, and meet between its stages, so that a lone frame is as
 * quick as one of many. A band always falls to the same core, which keeps its noise. */
#ifndef NN_MICRO_FEATURES_H
#define NN_MICRO_FEATURES_H

#include "micro_fft.h"
#include "micro_stages.h"

typedef struct __attribute__((may_alias)) {
    uint16_t first, count; /* of its bins. A weight of zero makes the count even, and may fall on the word after the last bin */
    uint32_t weights;      /* their place in the tables */
} nn_micro_band;

typedef struct nn_micro_args nn_micro_args;

/* Turns a core's share of a frame's energies into features. The frame was shifted left by `shift`. */
typedef void nn_micro_finisher(const nn_micro_args *args, const nn_word *energies, int shift, int8_t *output, int core);

struct nn_micro_args {
    const int8_t *input, *tables;
    int8_t *output, *noise;
    int8_t *scratch; /* the frame, two buffers of one more point, and a word for each core */
    int frames, hop, output_stride, length, points, bands;
    int window_shift, first_span;
    int restart_end; /* follows the last weight of 1, if -32768 restarts the search for the peak; otherwise 0 */
    struct {
        int twiddles, bands, gains, corrections, levels; /* 0 for none */
    } at;                                                /* in the tables, which start with the window */
    nn_noise_reduction noise_reduction;
    int snr_shift, correction_bits, log_scale, last_level, level_bytes;
    nn_micro_windower *window;
    nn_micro_starter *start;
    nn_micro_joiner *join;
    nn_micro_splitter *split;
    nn_micro_summer *sum;
    nn_micro_finisher *finish;
};

NN_INLINE uint64_t nn_micro_band_sum(const nn_micro_args *args, const nn_word *energies, int index)
{
    const nn_micro_band *band = (const nn_micro_band *)(args->tables + args->at.bands) + index;
    return args->sum(energies + band->first, (const nn_short *)(args->tables + band->weights), band->count);
}

NN_KERNEL void nn_micro_finish(const nn_micro_args *restrict args, const nn_word *energies, int shift, int8_t *output, int core)
{
    const int8_t *const tables = args->tables;
    for (int index = core; index < args->bands; index += NN_CORES) {
        const uint64_t sum = nn_micro_band_sum(args, energies, index);
        nn_word *const noise = (nn_word *)args->noise + index;
        uint32_t signal = nn_reduce_noise(nn_nearest_narrow_root(sum) >> shift, noise, index & 1, &args->noise_reduction);
        if (args->at.gains) signal = nn_control_gain(signal, *noise, (const nn_short *)(tables + args->at.gains), args->snr_shift);
        const nn_short *corrections = (const nn_short *)(tables + args->at.corrections);
        const int level = nn_min(nn_scaled_log(signal << args->correction_bits, (uint32_t)args->log_scale, corrections), args->last_level);

        const int8_t *levels = tables + args->at.levels;
        if (args->level_bytes == 1) output[index] = levels[level];
        else if (args->level_bytes == 4) ((nn_word *)output)[index] = ((const nn_word *)levels)[level];
        else ((nn_short *)output)[index] = args->at.levels ? ((const nn_short *)levels)[level] : (int16_t)level;
    }
}

/* Returns a value with the top bit of the Signal operator's peak, in a frame that has -32768. Its search takes that for the
 * peak, negative as it is, and goes on from there. */
NN_KERNEL int nn_micro_restarted_peak(const nn_short *frame, int restart_end, int length)
{
    int index = restart_end, peak = INT16_MIN;
    while (frame[index - 1] != INT16_MIN) index--;
    for (; index < length && peak < 16384; index++) peak = frame[index] > peak ? frame[index] : nn_max(peak, -frame[index]);
    return nn_max(peak, 0);
}

/* Returns how far a frame is shifted left, from each core's OR of its magnitudes. */
NN_INLINE int nn_micro_headroom(const nn_micro_args *args, const nn_short *frame, const nn_word *magnitudes)
{
    uint32_t peak = 0;
    for (int core = 0; core < NN_CORES; core++) peak |= magnitudes[core];
    peak |= peak >> 16;
    peak = peak & 0x8000 && args->restart_end ? (uint32_t)nn_micro_restarted_peak(frame, args->restart_end, args->length) : peak & 0x7fff;
    return peak ? nn_top_zeros(peak) - 17 : 0;
}

NN_KERNEL void nn_micro_features(const nn_micro_args *args, int core)
{
    const int points = args->points, quarter = points / 4, pairs = (args->length + 1) / 2;
    nn_short *const frame = (nn_short *)args->scratch;
    nn_micro_point *from = (nn_micro_point *)frame + points, *to = from + points + 1;
    nn_word *const magnitudes = (nn_word *)(to + points + 1);
    const int first_sample = 2 * nn_share(pairs, core), end_sample = nn_min(2 * nn_share(pairs, core + 1), args->length);
    const int first = 2 * nn_share(quarter / 2, core), end = 2 * nn_share(quarter / 2, core + 1);

    for (int index = args->length + core; index < 2 * points; index += NN_CORES) frame[index] = 0;
    for (int row = 0; row < args->frames; row++) {
        const nn_short *samples = (const nn_short *)args->input + row * args->hop;
        magnitudes[core] = args->window(frame, samples, (const nn_short *)args->tables, first_sample, end_sample, args->window_shift);
        nn_meet();
        const int shift = nn_micro_headroom(args, frame, magnitudes);
        args->start(from, (const nn_micro_point *)frame, quarter, first, end, shift);
        nn_meet();

        const nn_micro_twiddle *twiddles = (const nn_micro_twiddle *)(args->tables + args->at.twiddles);
        for (int span = args->first_span; span < points; twiddles += 3 * span, span *= 4) {
            nn_micro_point *const joined = to;
            args->join(joined, from, quarter, first, end, twiddles, span);
            to = from, from = joined;
            nn_meet();
        }

        nn_word *const energies = (nn_word *)to;
        args->split(energies, from, points, 2 * first, 2 * end, twiddles);
        if (core == 0) {
            const nn_micro_pair sums = nn_micro_scaled(from, NN_MICRO_HALF);
            energies[0] = nn_micro_energy(2 * (sums.real + sums.imaginary), 0);
            energies[points] = nn_micro_energy(2 * (sums.real - sums.imaginary), 0);
        }
        nn_meet();
        args->finish(args, energies, shift, args->output + row * args->output_stride, core);
    }
}

#endif
