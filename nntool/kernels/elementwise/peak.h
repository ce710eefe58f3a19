/* Divides the strengths of a spectrogram by a clip's peak, in the log domain. */
#ifndef NN_PEAK_H
#define NN_PEAK_H

#include "elementwise.h"

/* PeakNormalizationParameters explains the tables. */
typedef struct __attribute__((may_alias)) {
    int32_t octaves[16], fractions[257], floor, added[257];
} nn_peak_tables;
NN_PIN_OFFSET(nn_peak_tables, fractions, 64); NN_PIN_OFFSET(nn_peak_tables, floor, 1092); NN_PIN_OFFSET(nn_peak_tables, added, 1096);

NN_INLINE int32_t nn_peak_between(const int32_t *points, int32_t place)
{
    const nn_int *pair = (const nn_int *)points + (place >> 8);
    return pair[0] + (((pair[1] - pair[0]) * (place & 255) + 128) >> 8);
}

/* The second operand is one peak for the whole run. */
NN_RUN(nn_peak_normalization)
{
    const nn_peak_tables *tables = (const nn_peak_tables *)args->table;
    const int32_t stored = *(const nn_short *)second, size = nn_max(nn_max(stored, -stored), 1), floor = tables->floor;
    int octave = 0;
    while (size >> (octave + 1)) octave++;
    const int32_t fraction = nn_peak_between(tables->fractions, (size << (16 - octave)) - 65536);
    const int32_t peak = (tables->octaves[octave] + fraction + 128) >> 8;
    NN_EACH_ITEM {
        const int32_t level = nn_clamp(*(const nn_short *)(first + i) - peak, floor, INT16_MAX);
        *(nn_short *)(output + to) = (int16_t)nn_min(level + nn_peak_between(tables->added + 128, level), INT16_MAX);
    }
}

#endif
