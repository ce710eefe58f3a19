/* Fourier transforms of any length in float32, and the spectrogram of float samples.
 * All cores share each row, so that one row uses them all and the scratch is two rows, however many cores there are. */
#ifndef NN_FFT_FLOAT_H
#define NN_FFT_FLOAT_H

#include "common.h"
#include "float_math.h"

typedef struct __attribute__((may_alias)) {
    float re, im;
} nn_complex;

typedef struct __attribute__((may_alias)) {
    int32_t first, count, start; /* its first bin, and where its weights start */
} nn_float_band;

typedef struct {
    const int8_t *input, *roots; /* exp(-2 pi i k / length), for k up to length / 2 */
    const int8_t *window, *bands, *weights; /* only of a spectrogram, which may lack the last two */
    int8_t *output, *scratch;
    int rows, input_stride;
    int given, length, outputs; /* the values in a row of the input, of the transform and of the output */
    int is_real, is_inverse, power, has_logarithm;
    float gain, floor, offset; /* the inverse has a gain too */
} nn_float_fft_args;

NN_INLINE nn_complex nn_conjugate(nn_complex a) { return (nn_complex){a.re, -a.im}; }
NN_INLINE nn_complex nn_complex_sum(nn_complex a, nn_complex b) { return (nn_complex){a.re + b.re, a.im + b.im}; }
NN_INLINE nn_complex nn_complex_difference(nn_complex a, nn_complex b) { return (nn_complex){a.re - b.re, a.im - b.im}; }

/* Multiplies by root `k`. Quarter turns take no arithmetic, which is dear without an FPU. */
NN_KERNEL nn_complex nn_turned(const nn_float_fft_args *args, nn_complex a, int k)
{
    const nn_complex *roots = (const nn_complex *)args->roots;
    if (k == 0) return a;
    if (4 * k == args->length) return (nn_complex){a.im, -a.re};
    const nn_complex root = 2 * k > args->length ? nn_conjugate(roots[args->length - k]) : roots[k];
    return (nn_complex){a.re * root.re - a.im * root.im, a.re * root.im + a.im * root.re};
}

/* Transforms the `points` values at the start of the scratch, and returns the half of it that has the result.
 * This is Stockham's method: a pass for each prime factor joins transforms of `done` points, and leaves them in order. */
NN_KERNEL nn_complex *nn_fft_passes(const nn_float_fft_args *args, int points, int core)
{
    nn_complex *from = (nn_complex *)args->scratch, *to = from + points;

    nn_meet();
    for (int done = 1, radix = 2; done < points; done *= radix) {
        while (points / done % radix) radix++;
        const int apart = points / radix, joined = done * radix, step = args->length / joined;
        if (radix == 2) {
            for (int i = core; i < apart; i += NN_CORES) {
                const int k = i % done;
                const nn_complex even = from[i], odd = nn_turned(args, from[i + apart], k * step);
                to[2 * i - k] = nn_complex_sum(even, odd);
                to[2 * i - k + done] = nn_complex_difference(even, odd);
            }
        } else {
            for (int i = core; i < points; i += NN_CORES) {
                const nn_complex *terms = from + i / joined * done + i % done;
                nn_complex sum = terms[0];
                for (int term = 1, k = 0; term < radix; term++) {
                    k = (k + i) % joined;
                    sum = nn_complex_sum(sum, nn_turned(args, terms[term * apart], k * step));
                }
                to[i] = sum;
            }
        }
        nn_complex *const result = to;
        to = from, from = result;
        nn_meet();
    }
    return from;
}

/* An even number of real samples is transformed as half as many complex ones. */
NN_INLINE int nn_real_points(const nn_float_fft_args *args) { return args->length % 2 ? args->length : args->length / 2; }

NN_KERNEL nn_complex *nn_transform_samples(const nn_float_fft_args *args, int row, int core)
{
    const nn_float *samples = (const nn_float *)(args->input + row * args->input_stride);
    const nn_float *window = (const nn_float *)args->window;
    const int points = nn_real_points(args), is_odd = args->length % 2;

    for (int i = core; i < 2 * points; i += NN_CORES) {
        const int at = i >> is_odd;
        ((nn_float *)args->scratch)[i] = at >= args->given || (i & is_odd) ? 0 : window ? samples[at] * window[at] : samples[at];
    }
    return nn_fft_passes(args, points, core);
}

/* Returns a bin from what nn_transform_samples gave, in which the even and the odd samples' transforms are mixed. */
NN_KERNEL nn_complex nn_real_bin(const nn_float_fft_args *args, const nn_complex *mixed, int bin)
{
    if (args->length % 2) return mixed[bin];
    const int points = args->length / 2;
    if (bin % points == 0) return (nn_complex){bin ? mixed->re - mixed->im : mixed->re + mixed->im, 0};
    const nn_complex own = mixed[bin], mirrored = nn_conjugate(mixed[points - bin]);
    const nn_complex odd = nn_turned(args, nn_complex_difference(own, mirrored), bin);
    return (nn_complex){(own.re + mirrored.re + odd.im) * 0.5f, (own.im + mirrored.im - odd.re) * 0.5f};
}

NN_KERNEL void nn_real_fft_float(const nn_float_fft_args *args, int core)
{
    for (int row = 0; row < args->rows; row++) {
        const nn_complex *mixed = nn_transform_samples(args, row, core);
        nn_complex *output = (nn_complex *)args->output + row * args->outputs;
        for (int bin = core; bin < args->outputs; bin += NN_CORES) output[bin] = nn_real_bin(args, mixed, bin);
        nn_meet();
    }
}

/* The inverse is the forward transform between two conjugations. */
NN_KERNEL void nn_complex_fft_float(const nn_float_fft_args *args, int core)
{
    const int length = args->length;

    for (int row = 0; row < args->rows; row++) {
        const nn_complex *input = (const nn_complex *)(args->input + row * args->input_stride);
        for (int i = core; i < length; i += NN_CORES) {
            const int is_mirrored = args->is_real && 2 * i > length, at = is_mirrored ? length - i : i;
            const nn_complex value = at < args->given ? input[at] : (nn_complex){0, 0};
            ((nn_complex *)args->scratch)[i] = args->is_inverse != is_mirrored ? nn_conjugate(value) : value;
        }
        const nn_complex *result = nn_fft_passes(args, length, core);
        for (int i = core; i < length; i += NN_CORES) {
            const int at = row * length + i;
            if (args->is_real) ((nn_float *)args->output)[at] = result[i].re * args->gain;
            else if (args->is_inverse) ((nn_complex *)args->output)[at] = (nn_complex){result[i].re * args->gain, -result[i].im * args->gain};
            else ((nn_complex *)args->output)[at] = result[i];
        }
        nn_meet();
    }
}

NN_KERNEL void nn_spectrogram_float(const nn_float_fft_args *args, int core)
{
    nn_complex *const scratch = (nn_complex *)args->scratch;

    for (int row = 0; row < args->rows; row++) {
        const nn_complex *mixed = nn_transform_samples(args, row, core);
        nn_float *levels = (nn_float *)(mixed == scratch ? scratch + nn_real_points(args) : scratch);
        for (int bin = core; 2 * bin <= args->length; bin += NN_CORES) {
            const nn_complex value = nn_real_bin(args, mixed, bin);
            const float square = value.re * value.re + value.im * value.im;
            levels[bin] = args->power == 1 ? nn_sqrtf(square) : square;
        }
        nn_meet();
        for (int i = core; i < args->outputs; i += NN_CORES) {
            float level = args->bands ? 0 : levels[i];
            if (args->bands) {
                const nn_float_band band = ((const nn_float_band *)args->bands)[i];
                for (int k = 0; k < band.count; k++) level += levels[band.first + k] * ((const nn_float *)args->weights)[band.start + k];
            }
            if (args->has_logarithm) level = args->gain * nn_logf((level < args->floor ? args->floor : level) + args->offset);
            ((nn_float *)args->output)[row * args->outputs + i] = level;
        }
        nn_meet();
    }
}

#endif
