/* The steps of a real Fourier transform in 32-bit integers. graph/fixed_fourier.py explains them.
 * Several frames are transformed at once and lie as [point][frame], so that they share each twiddle that is loaded. */
#ifndef NN_FIXED_FOURIER_H
#define NN_FIXED_FOURIER_H

#include "top_zeros.h"

typedef struct __attribute__((may_alias)) {
    int32_t re, im;
} nn_point;

typedef struct __attribute__((may_alias)) {
    uint16_t here, mirror;
    nn_point twiddle;
} nn_bin;
NN_PIN_OFFSET(nn_bin, mirror, 2);
NN_PIN_OFFSET(nn_bin, twiddle, 4);

/* Returns a number with the highest bit in which any sample differs from its sign, and maybe lower ones. */
typedef int nn_peak_finder(const nn_short *samples, int count);
/* Makes `count` points, `stride` bytes apart, from pairs of samples. Here and below, no count is 0. */
typedef void nn_windower(nn_point *points, int stride, const nn_short *samples, const nn_int *window, int count, int shift);
/* Does the first `count` butterflies in each of some blocks. Their legs are `run` points apart. */
typedef void nn_stage(nn_point *points, int run, const nn_point *twiddles, int count, int blocks);
/* Finds the magnitudes of one frame, whose points are `stride` bytes apart. */
typedef void nn_bin_measurer(const nn_point *points, int stride, const nn_bin *bins, nn_word *magnitudes, int count,
                             const nn_word *roots);

NN_INLINE int32_t nn_high_product(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }

NN_INLINE nn_point nn_point_sum(nn_point a, nn_point b) { return (nn_point){a.re + b.re, a.im + b.im}; }
NN_INLINE nn_point nn_point_difference(nn_point a, nn_point b) { return (nn_point){a.re - b.re, a.im - b.im}; }
NN_INLINE nn_point nn_point_at(const nn_point *at) { return (nn_point){at->re, at->im}; }
NN_INLINE void nn_put_point(nn_point *at, nn_point a) { at->re = a.re, at->im = a.im; }

#define NN_SHARE_OF(radix) ((radix) == 3 ? 0x55555555 : (radix) == 4 ? 0x40000000 : 0x33333333) /* 2^32 / radix */

NN_INLINE nn_point nn_point_divided(nn_point a, int radix)
{
    return (nn_point){nn_high_product(a.re, NN_SHARE_OF(radix)), nn_high_product(a.im, NN_SHARE_OF(radix))};
}

NN_INLINE nn_point nn_rotated(nn_point a, nn_point twiddle)
{
    const int32_t common = nn_high_product(a.re + a.im, twiddle.re);
    return (nn_point){common - nn_high_product(a.im, twiddle.re + twiddle.im), common - nn_high_product(a.re, twiddle.re - twiddle.im)};
}

/* Stores a - ib and a + ib. */
NN_INLINE void nn_put_crossed(nn_point *lower, nn_point *upper, nn_point a, nn_point b)
{
    lower->re = a.re + b.im, lower->im = a.im - b.re;
    upper->re = a.re - b.im, upper->im = a.im + b.re;
}

NN_KERNEL int nn_peak_of_samples(const nn_short *samples, int count)
{
    int bits = 0;
#pragma GCC unroll 4
    for (int index = 0; index < count; index++) bits |= samples[index] ^ (samples[index] >> 15);
    return bits;
}

NN_INLINE int32_t nn_windowed(int sample, int32_t weight, int shift)
{
    return nn_high_product((int32_t)((uint32_t)sample << (16 + shift)), weight);
}

NN_KERNEL void nn_window_points(nn_point *points, int stride, const nn_short *samples, const nn_int *window, int count, int shift)
{
    for (const nn_int *end = window + 2 * count; window != end; window += 2, samples += 2) {
        nn_put_point(points, (nn_point){nn_windowed(samples[0], window[0], shift), nn_windowed(samples[1], window[1], shift)});
        points = (nn_point *)((int8_t *)points + stride);
    }
}

/* The opening stages have one block and no twiddles. */
NN_KERNEL void nn_opening_2(nn_point *points, int run, const nn_point *twiddles, int count, int blocks)
{
    (void)twiddles, (void)blocks;
    for (const nn_point *end = points + count; points != end; points++) {
        const nn_point a = nn_point_at(points), b = nn_point_at(points + run);
        nn_put_point(points, nn_point_sum(a, b)), nn_put_point(points + run, nn_point_difference(a, b));
    }
}

NN_INLINE void nn_butterfly_4(nn_point *at, int run, nn_point a, nn_point b, nn_point c, nn_point d)
{
    const nn_point even = nn_point_sum(a, c), odd = nn_point_sum(b, d);
    nn_put_point(at, nn_point_sum(even, odd)), nn_put_point(at + 2 * run, nn_point_difference(even, odd));
    nn_put_crossed(at + run, at + 3 * run, nn_point_difference(a, c), nn_point_difference(b, d));
}

NN_KERNEL void nn_opening_4(nn_point *points, int run, const nn_point *twiddles, int count, int blocks)
{
    (void)twiddles, (void)blocks;
    for (nn_point *at = points; at != points + count; at++) {
        nn_butterfly_4(at, run, nn_point_at(at), nn_point_at(at + run), nn_point_at(at + 2 * run), nn_point_at(at + 3 * run));
    }
}

#define NN_EACH_BLOCK(radix) for (; blocks; blocks--, points += (radix) * run, twiddles += (radix) - 1)
#define NN_LEG(index) nn_rotated(nn_point_at(at + (index) * run), w##index)

NN_KERNEL void nn_stage_4(nn_point *points, int run, const nn_point *twiddles, int count, int blocks)
{
    NN_EACH_BLOCK(4) {
        const nn_point w1 = nn_point_at(twiddles), w2 = nn_point_at(twiddles + 1), w3 = nn_point_at(twiddles + 2);
        nn_point *at = points;
        do nn_butterfly_4(at, run, (nn_point){at->re >> 2, at->im >> 2}, NN_LEG(1), NN_LEG(2), NN_LEG(3));
        while (++at != points + count);
    }
}

/* Sines of parts of a turn in Q31, and sqrt(5) / 4 - 1 in Q32. The cosines of one and two fifths are (-1 +- sqrt(5)) / 4. */
#define NN_SINE_THIRD 1859775393
#define NN_SINE_FIFTH 2042378317
#define NN_SINE_TWO_FIFTHS 1262259218
#define NN_COSINE_GAP (-1894007587)

NN_INLINE nn_point nn_point_scaled(nn_point a, int32_t factor)
{
    return (nn_point){nn_high_product(2 * a.re, factor), nn_high_product(2 * a.im, factor)};
}

NN_KERNEL void nn_stage_3(nn_point *points, int run, const nn_point *twiddles, int count, int blocks)
{
    NN_EACH_BLOCK(3) {
        const nn_point w1 = nn_point_at(twiddles), w2 = nn_point_at(twiddles + 1);
        for (nn_point *at = points; at != points + count; at++) {
            const nn_point a = nn_point_divided(nn_point_at(at), 3), b = NN_LEG(1), c = NN_LEG(2), sum = nn_point_sum(b, c);
            const nn_point even = nn_point_sum(a, (nn_point){-sum.re >> 1, -sum.im >> 1});
            nn_put_point(at, nn_point_sum(a, sum));
            nn_put_crossed(at + run, at + 2 * run, even, nn_point_scaled(nn_point_difference(b, c), NN_SINE_THIRD));
        }
    }
}

NN_INLINE nn_point nn_points_mixed(nn_point a, int32_t of_a, nn_point b, int32_t of_b)
{
    return nn_point_sum(nn_point_scaled(a, of_a), nn_point_scaled(b, of_b));
}

NN_KERNEL void nn_stage_5(nn_point *points, int run, const nn_point *twiddles, int count, int blocks)
{
    NN_EACH_BLOCK(5) {
        for (nn_point *at = points; at != points + count; at++) {
            const nn_point w1 = nn_point_at(twiddles), w4 = nn_point_at(twiddles + 3), b = NN_LEG(1), e = NN_LEG(4);
            const nn_point w2 = nn_point_at(twiddles + 1), w3 = nn_point_at(twiddles + 2), c = NN_LEG(2), d = NN_LEG(3);
            const nn_point a = nn_point_divided(nn_point_at(at), 5), outer = nn_point_sum(b, e), inner = nn_point_sum(c, d);
            const nn_point wide = nn_point_difference(b, e), narrow = nn_point_difference(c, d);
            const nn_point sum = nn_point_sum(outer, inner), apart = nn_point_difference(outer, inner);
            const nn_point middle = {a.re - (sum.re >> 2), a.im - (sum.im >> 2)};
            const nn_point gap = {apart.re + nn_high_product(apart.re, NN_COSINE_GAP), apart.im + nn_high_product(apart.im, NN_COSINE_GAP)};
            nn_put_point(at, nn_point_sum(a, sum));
            nn_put_crossed(at + run, at + 4 * run, nn_point_sum(middle, gap), nn_points_mixed(wide, NN_SINE_FIFTH, narrow, NN_SINE_TWO_FIFTHS));
            nn_put_crossed(at + 2 * run, at + 3 * run, nn_point_difference(middle, gap), nn_points_mixed(wide, NN_SINE_TWO_FIFTHS, narrow, -NN_SINE_FIFTH));
        }
    }
}

#undef NN_LEG

NN_KERNEL void nn_measure_bins(const nn_point *points, int stride, const nn_bin *bins, nn_word *magnitudes, int count,
                               const nn_word *roots)
{
    for (const nn_bin *end = bins + count; bins != end; bins++) {
        const nn_point a = nn_point_at((const nn_point *)((const int8_t *)points + bins->here * stride));
        const nn_point b = nn_point_at((const nn_point *)((const int8_t *)points + bins->mirror * stride));
        const nn_point odd = {a.re - b.re, a.im + b.im}, w = nn_point_at(&bins->twiddle);
        const int32_t re = ((a.re + b.re) >> 1) + (nn_high_product(odd.re, w.re) - nn_high_product(odd.im, w.im));
        const int32_t im = ((a.im - b.im) >> 1) + (nn_high_product(odd.re, w.im) + nn_high_product(odd.im, w.re));
        uint32_t x = (uint32_t)(re < 0 ? -re : re), y = (uint32_t)(im < 0 ? -im : im);
        const int shift = nn_top_zeros(x | y | 1) - 1;
        x = ((x << shift) + 0x8000) >> 16, y = ((y << shift) + 0x8000) >> 16;
        const uint32_t square = x * x + y * y, below = roots[square >> 23], above = roots[(square >> 23) + 1];
        *magnitudes++ = (below + (((above - below) >> 9) * (square << 9 >> 17) >> 6)) >> shift;
    }
}

#endif
