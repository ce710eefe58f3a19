/* The portable microkernels that turn a frame into energies, rounding as 16-bit KISS FFT does.
 *
 * Pairs of samples are the points of a complex transform of half the length. Each stage writes to another buffer, where the
 * parts so far lie one after the other, so no reordering is needed. A microkernel does the items from `first` to before `end`.
 * Both are even, but for the end of a window. */
#ifndef NN_MICRO_FFT_H
#define NN_MICRO_FFT_H

#include "registers.h"

typedef struct __attribute__((may_alias)) {
    int16_t real, imaginary;
} nn_micro_point;

/* Each half is a word whose dot product with a point gives one part of the rotated point. */
typedef struct __attribute__((may_alias)) {
    int16_t cosine, minus_sine, sine, cosine_again;
} nn_micro_twiddle;

typedef struct {
    int real, imaginary;
} nn_micro_pair;

/* Multiplies samples by weights of at most 1. Returns the OR of the products' magnitudes, in either half of the word.
 * It may leave out those that change neither bit 15, which only -32768 sets, nor the highest bit below that. */
typedef uint32_t nn_micro_windower(nn_short *to, const nn_short *samples, const nn_short *weights, int first, int end, int shift);

/* Shifts points left, and transforms each four that are `quarter` apart. */
typedef void nn_micro_starter(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end, int shift);

/* Joins each four transforms of `span` points. There are three twiddles for each of those points. */
typedef void nn_micro_joiner(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end,
                             const nn_micro_twiddle *twiddles, int span);

/* Gives the energies of the real transform's bins `item + 1` and `points - item - 1`. There is a twiddle for each item. */
typedef void nn_micro_splitter(nn_word *energies, const nn_micro_point *from, int points, int first, int end,
                               const nn_micro_twiddle *twiddles);

/* Returns a weighted sum of energies. Their count is even, and the weights add up to 2^21 at most. */
typedef uint64_t nn_micro_summer(const nn_word *energies, const nn_short *weights, int count);

enum { NN_MICRO_HALF = 16383, NN_MICRO_QUARTER = 8191 }; /* in Q15 */
enum { NN_MICRO_WEIGHT_SHIFT = 12 };                      /* leaves the bits from 20 up in a high product */

NN_INLINE int nn_micro_round(int product) { return (product + 16384) >> 15; }

/* Keeps a value in a register as it is. The compiler would work it out anew, spend two instructions to avoid multiplying by
 * it, or give each address that follows from it a register of its own. */
#define NN_MICRO_HIDE(value) __asm__("" : "+r"(value))

NN_INLINE int nn_micro_hidden(int value)
{
    NN_MICRO_HIDE(value);
    return value;
}

NN_INLINE nn_micro_pair nn_micro_scaled(const nn_micro_point *point, int factor)
{
    return (nn_micro_pair){nn_micro_round(point->real * factor), nn_micro_round(point->imaginary * factor)};
}

/* Shifts a part left, which may wrap, and scales it. It does both in the upper half of a word. */
NN_INLINE int nn_micro_raised_part(int part, int shift, int factor)
{
    return ((int)((int64_t)(int32_t)((uint32_t)part << (16 + shift)) * nn_micro_hidden(4 * factor) >> 32) + 1) >> 1;
}

NN_INLINE nn_micro_pair nn_micro_raised(const nn_micro_point *point, int shift, int factor)
{
    return (nn_micro_pair){nn_micro_raised_part(point->real, shift, factor), nn_micro_raised_part(point->imaginary, shift, factor)};
}

NN_INLINE nn_micro_pair nn_micro_rotated(nn_micro_pair pair, const nn_micro_twiddle *by)
{
    const int cosine = by->cosine, sine = by->sine;
    nn_micro_pair rotated = {nn_micro_round(pair.real * cosine - pair.imaginary * sine), nn_micro_round(pair.real * sine + pair.imaginary * cosine)};
    NN_PIN(rotated.real);
    NN_PIN(rotated.imaginary);
    return rotated;
}

NN_INLINE void nn_micro_store(nn_micro_point *to, int real, int imaginary) { to->real = (int16_t)real, to->imaginary = (int16_t)imaginary; }

NN_INLINE void nn_micro_butterfly(nn_micro_point *to, int span, nn_micro_pair a, nn_micro_pair b, nn_micro_pair c, nn_micro_pair d)
{
    const nn_micro_pair even = {a.real + c.real, a.imaginary + c.imaginary}, odd = {b.real + d.real, b.imaginary + d.imaginary};
    const nn_micro_pair gap = {a.real - c.real, a.imaginary - c.imaginary}, turned = {b.imaginary - d.imaginary, d.real - b.real};
    nn_micro_store(to, even.real + odd.real, even.imaginary + odd.imaginary);
    nn_micro_store(to + span, gap.real + turned.real, gap.imaginary + turned.imaginary);
    nn_micro_store(to + 2 * span, even.real - odd.real, even.imaginary - odd.imaginary);
    nn_micro_store(to + 3 * span, gap.real - turned.real, gap.imaginary - turned.imaginary);
}

NN_KERNEL uint32_t nn_micro_window(nn_short *to, const nn_short *samples, const nn_short *weights, int first, int end, int shift)
{
    uint32_t magnitudes = 0, reach = 0, width = 0;
#pragma GCC unroll 8
    for (int index = first; index < end; index++) {
        const int product = samples[index] * weights[index] >> shift;
        to[index] = (int16_t)product;
        if (__builtin_expect((uint32_t)product + reach <= width, 1)) continue;
        magnitudes |= (uint32_t)(product < 0 ? -product : product);
        reach = magnitudes & INT16_MAX, width = (uint32_t)nn_micro_hidden(2 * (int)reach);
    }
    return magnitudes;
}

/* The first stage's twiddles are all 32767, which changes no value of up to 16384. */
NN_KERNEL void nn_micro_start(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end, int shift)
{
#pragma GCC unroll 2
    for (int index = first; index < end; index++) {
        nn_micro_pair parts[4];
#pragma GCC unroll 4
        for (int part = 0; part < 4; part++) parts[part] = nn_micro_raised(from + index + part * quarter, shift, NN_MICRO_QUARTER);
        nn_micro_butterfly(to + 4 * index, 1, parts[0], parts[1], parts[2], parts[3]);
    }
}

/* Starts a transform whose points are twice a power of four. An item is two butterflies of two points. */
NN_KERNEL void nn_micro_start_pairs(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end, int shift)
{
    for (int index = 2 * first; index < 2 * end; index++) {
        const nn_micro_pair a = nn_micro_raised(from + index, shift, NN_MICRO_HALF);
        const nn_micro_pair b = nn_micro_raised(from + index + 2 * quarter, shift, NN_MICRO_HALF);
        nn_micro_store(to + 2 * index, a.real + b.real, a.imaginary + b.imaginary);
        nn_micro_store(to + 2 * index + 1, a.real - b.real, a.imaginary - b.imaginary);
    }
}

NN_KERNEL void nn_micro_join(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end,
                             const nn_micro_twiddle *twiddles, int span)
{
    const int factor = nn_micro_hidden(NN_MICRO_QUARTER);
    const int place = first & (span - 1);
    const nn_micro_twiddle *by = twiddles + 3 * place, *const last_by = twiddles + 3 * span;
    to += 4 * first - 3 * place;
    for (const nn_micro_point *in = from + first, *const last = from + end; in != last; in += 2) {
        NN_MICRO_HIDE(in);
#pragma GCC unroll 2
        for (int item = 0; item < 2; item++, by += 3) {
            const nn_micro_pair b = nn_micro_rotated(nn_micro_scaled(in + quarter + item, factor), by);
            const nn_micro_pair c = nn_micro_rotated(nn_micro_scaled(in + 2 * quarter + item, factor), by + 1);
            const nn_micro_pair d = nn_micro_rotated(nn_micro_scaled(in + 3 * quarter + item, factor), by + 2);
            nn_micro_butterfly(to + item, span, nn_micro_scaled(in + item, factor), b, c, d);
        }
        to += 2;
        if (by != last_by) continue;
        by = twiddles, to += 3 * span;
        NN_PIN(to);
    }
}

/* Takes twice a bin's parts. */
NN_INLINE uint32_t nn_micro_energy(int real, int imaginary) { return (uint32_t)((real >> 1) * (real >> 1) + (imaginary >> 1) * (imaginary >> 1)); }

NN_KERNEL void nn_micro_split(nn_word *energies, const nn_micro_point *from, int points, int first, int end,
                              const nn_micro_twiddle *twiddles)
{
    const int factor = nn_micro_hidden(NN_MICRO_HALF);
#pragma GCC unroll 2
    for (int bin = first + 1; bin <= end; bin++) {
        const nn_micro_point conjugate = {from[points - bin].real, (int16_t)-from[points - bin].imaginary};
        const nn_micro_pair low = nn_micro_scaled(from + bin, factor), high = nn_micro_scaled(&conjugate, factor);
        const nn_micro_pair even = {low.real + high.real, low.imaginary + high.imaginary};
        const nn_micro_pair odd = nn_micro_rotated((nn_micro_pair){low.real - high.real, low.imaginary - high.imaginary}, twiddles + bin - 1);
        const int real = (int16_t)odd.real, imaginary = (int16_t)odd.imaginary;
        energies[bin] = nn_micro_energy(even.real + real, even.imaginary + imaginary);
        energies[points - bin] = nn_micro_energy(even.real - real, imaginary - even.imaginary);
    }
}

/* Returns a sum from its low word, and from the sum of its terms without their low bits, which falls short by less than a word. */
NN_INLINE uint64_t nn_micro_whole_sum(uint32_t low, uint32_t coarse)
{
    return (uint64_t)((coarse >> NN_MICRO_WEIGHT_SHIFT) + (low < coarse << (32 - NN_MICRO_WEIGHT_SHIFT))) << 32 | low;
}

NN_KERNEL uint64_t nn_micro_sum(const nn_word *energies, const nn_short *weights, int count)
{
    uint32_t low = 0, coarse = 0;
    for (const nn_short *const end = weights + count; weights != end; weights += 2, energies += 2) {
#pragma GCC unroll 2
        for (int index = 0; index < 2; index++) {
            const uint32_t weight = (uint32_t)weights[index];
            low += energies[index] * weight;
            coarse += (uint32_t)((uint64_t)energies[index] * (weight << NN_MICRO_WEIGHT_SHIFT) >> 32);
        }
    }
    return nn_micro_whole_sum(low, coarse);
}

#endif
