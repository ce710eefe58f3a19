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
NN_PIN_OFFSET(nn_band, count, 2);
NN_PIN_OFFSET(nn_band, exponent, 4);
NN_PIN_OFFSET(nn_band, start, 8);

typedef struct {
    const int8_t *bands, *weights; /* NULL if each bin is a band */
    int count, power, step; /* each core takes every step-th band */
} nn_bank;
NN_PIN_OFFSET(nn_bank, weights, 4);
NN_PIN_OFFSET(nn_bank, count, 8);
NN_PIN_OFFSET(nn_bank, power, 12);
NN_PIN_OFFSET(nn_bank, step, 16);

typedef struct {
    const int8_t *logarithms; /* NULL for the levels themselves */
    int32_t floor, offset, multiplier, exponent;
    int item, zero_point, low, high; /* the bytes of an output, and an integer's type */
} nn_level_format;
NN_PIN_OFFSET(nn_level_format, floor, 4);
NN_PIN_OFFSET(nn_level_format, item, 20);
NN_PIN_OFFSET(nn_level_format, high, 32);

/* Finds the levels of one frame, from `band` on. */
typedef void nn_level_finder(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent);
/* Stores the outputs for adjacent levels. */
typedef void nn_level_writer(const nn_level_format *format, const nn_int *levels, int8_t *output, int count);

/* `value` is below 2^63. */
NN_INLINE int32_t nn_level_of(uint64_t value, int exponent)
{
    uint32_t high = (uint32_t)(value >> 32), low = (uint32_t)value;
    if (!high) high = low, low = 0, exponent -= 32;
    if (!high) return 0;
    const int zeros = nn_top_zeros(high), biased = exponent + 190 - zeros;
    if ((unsigned)biased - 1 >= 254) return biased < 1 ? 0 : NN_INFINITE_LEVEL;
    return ((biased - 1) << 23) + (int32_t)((high << zeros | low >> 1 >> (31 - zeros)) >> 8);
}

NN_KERNEL void nn_levels_of_bins(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    for (const int count = bank->count, is_squared = bank->power == 2; band < count; band += bank->step) {
        levels[band] = nn_level_of(is_squared ? (uint64_t)magnitudes[band] * magnitudes[band] : magnitudes[band], exponent);
    }
}

NN_INLINE void nn_sum_bands(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int index, int exponent, int power)
{
    const nn_band *bands = (const nn_band *)bank->bands;
    const nn_word *weights = (const nn_word *)bank->weights;

    for (const int count = bank->count; index < count; index += bank->step) {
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
    return (larger & NN_INFINITE_LEVEL) + nn_min(total >> 1, total - 0x800000); /* the half, if the sum carries */
}

NN_INLINE int32_t nn_logarithm_of_level(int32_t level, const nn_level_format *format)
{
    level = nn_max(level, format->floor);
    if (format->offset) level = nn_level_sum(level, format->offset);
    const nn_int *below = (const nn_int *)format->logarithms + (level >> 16 & 127);
    const int32_t fraction = below[0] + ((below[1] - below[0]) * (level >> 2 & 0x3FFF) >> 14);
    return nn_high_product((level & NN_INFINITE_LEVEL) - (127 << 23) + fraction, format->multiplier);
}

NN_KERNEL void nn_write_floats(const nn_level_format *restrict format, const nn_int *levels, int8_t *restrict output, int count)
{
    for (int index = 0; index < count; index++) {
        uint32_t bits = (uint32_t)levels[index];
        if (format->logarithms) {
            const int32_t value = nn_logarithm_of_level(levels[index], format);
            bits = ((uint32_t)value & 0x80000000) | (uint32_t)nn_level_of((uint32_t)(value < 0 ? -value : value), format->exponent);
        }
        ((nn_word *)output)[index] = bits;
    }
}

NN_INLINE void nn_store_steps(const nn_level_format *format, int8_t *output, int32_t value, int shift)
{
    const int stored = nn_clamp(((value + (1 << (shift - 1))) >> shift) + format->zero_point, format->low, format->high);
    if (format->item == 1) {
        *(uint8_t *)output = (uint8_t)stored;
    } else {
        *(nn_short *)output = (int16_t)stored;
    }
}

NN_KERNEL void nn_write_steps(const nn_level_format *format, const nn_int *levels, int8_t *output, int count)
{
    /* An output may alias the format, which would then be read again after each. */
    const nn_level_format own = {format->logarithms, format->floor, format->offset, format->multiplier, format->exponent,
                                 format->item, format->zero_point, format->low, format->high};
    const nn_int *const end = levels + count;
    const int shift = nn_clamp(-own.exponent, 1, 31);

    if (own.logarithms) {
        for (; levels != end; levels++, output += own.item) nn_store_steps(&own, output, nn_logarithm_of_level(*levels, &own), shift);
    } else {
        for (; levels != end; levels++, output += own.item) nn_store_steps(&own, output, nn_significand(*levels), nn_clamp(150 - (*levels >> 23), 1, 31));
    }
}

#endif
