/* Turns magnitudes into a spectrogram's outputs. A level is the strength of a band, as the bits of a float.
 * graph/fixed_levels.py has the same arithmetic. */
#ifndef NN_FIXED_LEVELS_H
#define NN_FIXED_LEVELS_H

#include "fixed_fourier.h"

#define NN_INFINITE_LEVEL 0x7F800000

typedef struct __attribute__((may_alias)) {
    uint16_t first, count;
    int32_t exponent, start; /* of its sum, and of its weights */
} nn_band;

typedef struct {
    const int8_t *bands, *weights; /* NULL if each bin is a band */
    int count, power;
} nn_bank;

typedef struct {
    const int8_t *logarithms; /* NULL for the levels themselves */
    int32_t floor, offset, multiplier, exponent;
    int item, zero_point, low, high; /* an item of 4 bytes is a float */
} nn_level_format;

/* Finds the levels of one frame, for every NN_CORES-th band from `band` on. */
typedef void nn_level_finder(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent);
/* Stores adjacent levels, which it may overwrite. */
typedef void nn_level_writer(const nn_level_format *format, nn_int *levels, int8_t *output, int count);

/* `value` is below 2^63. */
NN_INLINE int32_t nn_level_of(uint64_t value, int exponent)
{
    uint32_t high = (uint32_t)(value >> 32), low = (uint32_t)value;
    if (!high) high = low, low = 0, exponent -= 32;
    if (!high) return 0;
    const int zeros = nn_leading_zeros(high), biased = exponent + 190 - zeros;
    if ((unsigned)biased - 1 >= 254) return biased < 1 ? 0 : NN_INFINITE_LEVEL;
    return ((biased - 1) << 23) + (int32_t)((high << zeros | low >> 1 >> (31 - zeros)) >> 8);
}

NN_KERNEL void nn_levels_of_bins(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    for (const int count = bank->count, is_squared = bank->power == 2; band < count; band += NN_CORES) {
        levels[band] = nn_level_of(is_squared ? (uint64_t)magnitudes[band] * magnitudes[band] : magnitudes[band], exponent);
    }
}

NN_INLINE void nn_sum_bands(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int index, int exponent, int power)
{
    const nn_band *bands = (const nn_band *)bank->bands;
    const nn_word *weights = (const nn_word *)bank->weights;

    for (const int count = bank->count; index < count; index += NN_CORES) {
        const nn_word *weight = weights + bands[index].start, *end = weight + bands[index].count, *bin = magnitudes + bands[index].first;
        uint64_t sum = 0;
        do {
            const uint64_t product = (uint64_t)*bin++ * *weight++;
            sum += power == 1 ? product : (product >> 32) * (product >> 32);
        } while (weight != end);
        levels[index] = nn_level_of(sum, exponent + bands[index].exponent);
    }
}

NN_KERNEL void nn_levels_of_power_1(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    nn_sum_bands(bank, magnitudes, levels, band, exponent, 1);
}

NN_KERNEL void nn_levels_of_power_2(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    nn_sum_bands(bank, magnitudes, levels, band, exponent, 2);
}

NN_INLINE int32_t nn_significand(int32_t level) { return (level & 0x7FFFFF) | 0x800000; }

NN_INLINE int32_t nn_level_sum(int32_t a, int32_t b)
{
    const int32_t larger = nn_max(a, b), smaller = nn_min(a, b);
    const int32_t total = nn_significand(larger) + (nn_significand(smaller) >> nn_min((larger >> 23) - (smaller >> 23), 31));
    return (larger & NN_INFINITE_LEVEL) + (total >> 24 ? total >> 1 : total - 0x800000);
}

NN_INLINE int32_t nn_logarithm_of_level(int32_t level, const nn_level_format *format)
{
    level = nn_max(level, format->floor);
    if (format->offset) level = nn_level_sum(level, format->offset);
    const nn_int *below = (const nn_int *)format->logarithms + (level >> 16 & 127);
    const int32_t fraction = below[0] + ((below[1] - below[0]) * (level >> 2 & 0x3FFF) >> 14);
    return nn_high_product((level & NN_INFINITE_LEVEL) - (127 << 23) + fraction, format->multiplier);
}

NN_KERNEL void nn_write_levels(const nn_level_format *restrict format, nn_int *levels, int8_t *restrict output, int count)
{
    const nn_level_format own = {format->logarithms, format->floor, format->offset, format->multiplier, format->exponent,
                                 format->item, format->zero_point, format->low, format->high};

    for (const nn_int *end = levels + count; levels != end; output += own.item) {
        const int32_t level = *levels++, value = own.logarithms ? nn_logarithm_of_level(level, &own) : nn_significand(level);
        if (own.item == 4) {
            const uint32_t sign = (uint32_t)value & 0x80000000;
            *(nn_word *)output = own.logarithms ? sign | (uint32_t)nn_level_of((uint32_t)(sign ? -value : value), own.exponent) : (uint32_t)level;
            continue;
        }
        const int shift = nn_clamp(own.logarithms ? -own.exponent - 1 : 149 - (level >> 23), 0, 31);
        const int stored = nn_clamp((((value >> shift) + 1) >> 1) + own.zero_point, own.low, own.high);
        if (own.item == 1) {
            *(uint8_t *)output = (uint8_t)stored;
        } else {
            *(nn_short *)output = (int16_t)stored;
        }
    }
}

#endif
