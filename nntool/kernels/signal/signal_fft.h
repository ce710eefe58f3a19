/* The Fourier transform of one real row in 16 or 32 bits, rounded as graph/ops/fixed_fft.py has it.
 * It works in the output. The table has a turn of `count` twiddles, and then the `count / 2` that mirror the points.
 * `size` is the bytes of a value, and a constant once inlined. */
#ifndef NN_SIGNAL_FFT_H
#define NN_SIGNAL_FFT_H

#include "common.h"

typedef struct {
    const int8_t *input, *table;
    int8_t *output;
    int count; /* of complex points: half the length */
    int given; /* samples in a row */
    int is_inverse;
} nn_fixed_fft_args;

/* Unsigned, so that sums wrap. */
typedef struct {
    uint32_t real, imaginary;
} nn_fixed_point;

NN_INLINE uint32_t nn_fixed_value(const int8_t *values, int index, int size)
{
    return (uint32_t)(size == 2 ? ((const nn_short *)values)[index] : ((const nn_int *)values)[index]);
}

NN_INLINE nn_fixed_point nn_fixed_get(const int8_t *points, int index, int size)
{
    return (nn_fixed_point){nn_fixed_value(points, 2 * index, size), nn_fixed_value(points, 2 * index + 1, size)};
}

NN_INLINE void nn_fixed_set(int8_t *points, int index, int size, uint32_t real, uint32_t imaginary)
{
    if (size == 2) ((nn_short *)points)[2 * index] = (int16_t)real, ((nn_short *)points)[2 * index + 1] = (int16_t)imaginary;
    else ((nn_word *)points)[2 * index] = real, ((nn_word *)points)[2 * index + 1] = imaginary;
}

/* Returns a * x + b * y, rounded, where x and y are fractions. */
NN_INLINE uint32_t nn_fixed_products(uint32_t a, uint32_t x, uint32_t b, uint32_t y, int size)
{
    if (size == 2) return (uint32_t)(int16_t)(((int16_t)a * (int32_t)x + (int16_t)b * (int32_t)y + (1 << 14)) >> 15);
    return (uint32_t)(((int64_t)(int32_t)a * (int32_t)x + (int64_t)(int32_t)b * (int32_t)y + (1 << 30)) >> 31);
}

NN_INLINE nn_fixed_point nn_fixed_divided(nn_fixed_point x, int divisor, int size)
{
    const uint32_t share = (size == 2 ? INT16_MAX : INT32_MAX) / divisor;
    return (nn_fixed_point){nn_fixed_products(x.real, share, 0, 0, size), nn_fixed_products(x.imaginary, share, 0, 0, size)};
}

NN_INLINE nn_fixed_point nn_fixed_rotated(nn_fixed_point x, const int8_t *table, int index, int size)
{
    const nn_fixed_point w = nn_fixed_get(table, index, size);
    return (nn_fixed_point){nn_fixed_products(x.real, w.real, x.imaginary, -w.imaginary, size),
                            nn_fixed_products(x.real, w.imaginary, x.imaginary, w.real, size)};
}

/* Returns where a point goes before the passes: its digits in base 4 are reversed. */
NN_INLINE int nn_fixed_place(int index, int count)
{
    int place = 0;
    for (; count >= 4; count >>= 2, index >>= 2) place += (index & 3) * (count >> 2);
    return place + index;
}

NN_INLINE void nn_fixed_passes(const nn_fixed_fft_args *args, int core, int size)
{
    const int count = args->count, is_odd_power = count & 0x2AAAAAAA, back = args->is_inverse ? 3 : 1;
    int8_t *points = args->output;

    nn_meet();
    if (is_odd_power) {
        for (int at = 2 * core; at < count; at += 2 * NN_CORES) {
            const nn_fixed_point a = nn_fixed_divided(nn_fixed_get(points, at, size), 2, size);
            const nn_fixed_point b = nn_fixed_divided(nn_fixed_get(points, at + 1, size), 2, size);
            nn_fixed_set(points, at, size, a.real + b.real, a.imaginary + b.imaginary);
            nn_fixed_set(points, at + 1, size, a.real - b.real, a.imaginary - b.imaginary);
        }
        nn_meet();
    }
    for (int span = is_odd_power ? 2 : 1, turn = count / 4 / span; span < count; span *= 4, turn /= 4) {
        for (int index = core; index < count / 4; index += NN_CORES) {
            const int step = index & (span - 1), at = 4 * (index - step) + step;
            nn_fixed_point x[4];
            for (int leg = 0; leg < 4; leg++) {
                x[leg] = nn_fixed_divided(nn_fixed_get(points, at + leg * span, size), 4, size);
                x[leg] = nn_fixed_rotated(x[leg], args->table, leg * step * turn, size);
            }
            const nn_fixed_point a = {x[0].real + x[2].real, x[0].imaginary + x[2].imaginary};
            const nn_fixed_point b = {x[1].real + x[3].real, x[1].imaginary + x[3].imaginary};
            const nn_fixed_point c = {x[0].real - x[2].real, x[0].imaginary - x[2].imaginary};
            const nn_fixed_point d = {x[1].real - x[3].real, x[1].imaginary - x[3].imaginary};
            nn_fixed_set(points, at, size, a.real + b.real, a.imaginary + b.imaginary);
            nn_fixed_set(points, at + 2 * span, size, a.real - b.real, a.imaginary - b.imaginary);
            nn_fixed_set(points, at + back * span, size, c.real + d.imaginary, c.imaginary - d.real);
            nn_fixed_set(points, at + (4 - back) * span, size, c.real - d.imaginary, c.imaginary + d.real);
        }
        nn_meet();
    }
}

/* Combines each point but the first with its mirror image. The inverse puts them in their places for the passes. */
NN_INLINE void nn_fixed_mirror(const nn_fixed_fft_args *args, const int8_t *points, int core, int size)
{
    const int count = args->count, halving = !args->is_inverse;

    for (int step = 1 + core; step <= count / 2; step += NN_CORES) {
        nn_fixed_point high = nn_fixed_get(points, count - step, size);
        high = nn_fixed_divided((nn_fixed_point){high.real, -high.imaginary}, 2, size);
        const nn_fixed_point low = nn_fixed_divided(nn_fixed_get(points, step, size), 2, size);
        const nn_fixed_point even = {low.real + high.real, low.imaginary + high.imaginary};
        nn_fixed_point odd = {low.real - high.real, low.imaginary - high.imaginary};
        odd = nn_fixed_rotated(odd, args->table, count + step - 1, size);
        nn_fixed_set(args->output, halving ? step : nn_fixed_place(step, count), size,
                     (int32_t)(even.real + odd.real) >> halving, (int32_t)(even.imaginary + odd.imaginary) >> halving);
        nn_fixed_set(args->output, halving ? count - step : nn_fixed_place(count - step, count), size,
                     (int32_t)(even.real - odd.real) >> halving, (int32_t)(odd.imaginary - even.imaginary) >> halving);
    }
}

NN_INLINE void nn_fixed_fft(const nn_fixed_fft_args *args, int core, int size)
{
    const int count = args->count;

    if (args->is_inverse) {
        const uint32_t first = nn_fixed_value(args->input, 0, size), last = nn_fixed_value(args->input, 2 * count, size);
        const nn_fixed_point ends = nn_fixed_divided((nn_fixed_point){first + last, first - last}, 2, size);
        if (core == 0) nn_fixed_set(args->output, 0, size, ends.real, ends.imaginary);
        nn_fixed_mirror(args, args->input, core, size);
    } else {
        for (int at = 2 * core; at < 2 * count; at += 2 * NN_CORES)
            nn_fixed_set(args->output, nn_fixed_place(at / 2, count), size,
                         at < args->given ? nn_fixed_value(args->input, at, size) : 0,
                         at + 1 < args->given ? nn_fixed_value(args->input, at + 1, size) : 0);
    }
    nn_fixed_passes(args, core, size);
    if (args->is_inverse) return;
    nn_fixed_mirror(args, args->output, core, size);
    if (core == 0) {
        const nn_fixed_point ends = nn_fixed_divided(nn_fixed_get(args->output, 0, size), 2, size);
        nn_fixed_set(args->output, 0, size, ends.real + ends.imaginary, 0);
        nn_fixed_set(args->output, count, size, ends.real - ends.imaginary, 0);
    }
}

NN_KERNEL void nn_signal_fft_int16(const nn_fixed_fft_args *args, int core) { nn_fixed_fft(args, core, 2); }
NN_KERNEL void nn_signal_fft_int32(const nn_fixed_fft_args *args, int core) { nn_fixed_fft(args, core, 4); }

#endif
