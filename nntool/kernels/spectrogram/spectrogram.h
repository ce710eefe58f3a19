/* The spectrogram of int16 samples. All cores share each step on a batch of frames, however few those are. */
#ifndef NN_SPECTROGRAM_H
#define NN_SPECTROGRAM_H

#include "fixed_levels.h"

typedef struct {
    const int8_t *input;
    int8_t *output;
    int8_t *scratch; /* the points or the levels, whichever are more; the magnitudes; the shifts; each core's peaks */
    int frames, batch, hop, length; /* the most frames in the scratch, and the length of the window */
    int points, opening, bin_count, exponent;
    const int8_t *window, *twiddles, *bins, *roots;
    nn_bank bank;
    nn_level_format format;
    nn_peak_finder *peak;
    nn_windower *windower;
    nn_stage *open, *by_3, *by_4, *by_5; /* NULL where no stage has that radix */
    nn_bin_measurer *measure;
    nn_level_finder *find_levels;
    nn_level_writer *write;
} nn_spectrogram_args;

/* Leaves the shift of each frame in `shifts`. */
NN_KERNEL void nn_window_frames(const nn_spectrogram_args *args, const nn_short *input, int frames, nn_int *shifts, int core)
{
    const int hop = args->hop, length = args->length, pairs = length / 2;
    const int first = nn_share(pairs, core), count = nn_share(pairs, core + 1) - first;
    const int has_odd_sample = length % 2 && core == NN_CORES - 1, filled = pairs + length % 2, zeros = (args->points - filled) * frames;
    const nn_short *samples = input + 2 * first;
    const nn_int *window = (const nn_int *)args->window + 2 * first;
    nn_point *points = (nn_point *)args->scratch, *const padding = points + filled * frames;
    nn_int *peaks = shifts + frames;

    for (int frame = 0; frame < frames; frame++) peaks[frame * NN_CORES + core] = args->peak(samples + frame * hop, 2 * count + has_odd_sample);
    for (nn_point *at = padding + nn_share(zeros, core), *end = padding + nn_share(zeros, core + 1); at != end; at++) at->re = at->im = 0;
    nn_meet();
    for (int frame = core; frame < frames; frame += NN_CORES) {
        int bits = 1;
        for (int other = 0; other < NN_CORES; other++) bits |= peaks[frame * NN_CORES + other];
        shifts[frame] = nn_top_zeros((uint32_t)bits) - 17;
    }
    nn_meet();
    for (int frame = 0; frame < frames; frame++) {
        const nn_short *own = samples + frame * hop;
        if (count) args->windower(points + first * frames + frame, frames * (int)sizeof(nn_point), own, window, count, shifts[frame]);
        if (has_odd_sample) nn_put_point(points + pairs * frames + frame, (nn_point){nn_windowed(own[2 * count], window[2 * count], shifts[frame]), 0});
    }
}

/* The cores divide each stage by blocks, or each block among them if that is more even. */
NN_KERNEL void nn_transform_frames(const nn_spectrogram_args *args, int frames, int core)
{
    const nn_point *twiddles = (const nn_point *)args->twiddles;
    nn_point *points = (nn_point *)args->scratch;

    for (int blocks = 1, left = args->points; left > 1;) {
        const int opens = blocks < args->opening, radix = opens ? args->opening : left % 4 == 0 ? 4 : left % 3 == 0 ? 3 : 5;
        nn_stage *const stage = opens ? args->open : radix == 4 ? args->by_4 : radix == 3 ? args->by_3 : args->by_5;
        const int run = (left /= radix) * frames;
        const int by_blocks = (blocks + NN_CORES - 1) / NN_CORES * run <= blocks * ((run + NN_CORES - 1) / NN_CORES);
        const int first = nn_share(by_blocks ? blocks : run, core), count = nn_share(by_blocks ? blocks : run, core + 1) - first;

        if (count && by_blocks) stage(points + first * radix * run, run, twiddles + first * (radix - 1), run, count);
        if (count && !by_blocks) stage(points + first, run, twiddles, count, blocks);
        if (!opens) twiddles += blocks * (radix - 1);
        blocks *= radix;
        nn_meet();
    }
}

NN_INLINE void nn_spectrogram_batch(const nn_spectrogram_args *args, int start, int frames, int core)
{
    const int bins = args->bin_count, bands = args->bank.count;
    nn_int *levels = (nn_int *)args->scratch;
    nn_word *magnitudes = (nn_word *)levels + frames * nn_max(2 * args->points, bands);
    nn_int *shifts = (nn_int *)magnitudes + frames * bins;

    nn_window_frames(args, (const nn_short *)args->input + start * args->hop, frames, shifts, core);
    nn_meet();
    nn_transform_frames(args, frames, core);

    int first = nn_share(bins, core), count = nn_share(bins, core + 1) - first;
    for (int frame = 0; count && frame < frames; frame++) {
        args->measure((const nn_point *)args->scratch + frame, frames * (int)sizeof(nn_point), (const nn_bin *)args->bins + first,
                      magnitudes + frame * bins + first, count, (const nn_word *)args->roots);
    }
    nn_meet();
    /* Bands differ in width, so the cores take them in turns, and start elsewhere in each frame. */
    for (int frame = 0; frame < frames; frame++) {
        args->find_levels(&args->bank, magnitudes + frame * bins, levels + frame * bands, (core + frame) % NN_CORES,
                          args->bank.power * (args->exponent - shifts[frame]));
    }
    nn_meet();
    first = nn_share(frames * bands, core), count = nn_share(frames * bands, core + 1) - first;
    args->write(&args->format, levels + first, args->output + (start * bands + first) * args->format.item, count);
}

NN_KERNEL void nn_spectrogram(const nn_spectrogram_args *args, int core)
{
    for (int start = 0; start < args->frames; start += args->batch) {
        nn_spectrogram_batch(args, start, nn_min(args->batch, args->frames - start), core);
        nn_meet(); /* before the scratch is used again */
    }
}

#endif
