/* Turns frames of int16 levels into cepstral coefficients. CepstrumParameters explains the constants. */
#ifndef NN_CEPSTRUM_H
#define NN_CEPSTRUM_H

#include "common.h"

typedef int32_t nn_halves_multiplier(const int8_t *first, const int8_t *second, int count);

typedef struct {
    const int8_t *input, *weights; /* a coefficient has its multiplier, and then a weight for each band */
    int8_t *output;
    int frames, coefficients, bands, input_stride, weights_stride, output_stride, output_bytes;
    int32_t offset, shift, low, high;
    nn_halves_multiplier *dot;
} nn_cepstrum_args;

/* The portable microkernel, which returns the sum of the products of `count` int16 values. */
NN_KERNEL int32_t nn_dot_halves(const int8_t *first, const int8_t *second, int count)
{
    const nn_short *x = (const nn_short *)first, *y = (const nn_short *)second;
    int32_t sum = 0;
    for (; count >= 4; count -= 4, x += 4, y += 4) sum += x[0] * y[0] + x[1] * y[1] + x[2] * y[2] + x[3] * y[3];
    while (count-- > 0) sum += x[count] * y[count];
    return sum;
}

NN_KERNEL void nn_cepstrum(const nn_cepstrum_args *args, int core)
{
    const int32_t offset = args->offset, shift = args->shift, low = args->low, high = args->high;
    const int total = args->frames * args->coefficients, end = nn_share(total, core + 1), bytes = args->output_bytes;

    for (int index = nn_share(total, core), frame = index / args->coefficients; index < end; frame++) {
        const int first = index - frame * args->coefficients, count = nn_min(args->coefficients - first, end - index);
        const int8_t *levels = args->input + frame * args->input_stride, *record = args->weights + first * args->weights_stride;
        int8_t *output = args->output + frame * args->output_stride + first * bytes;
        index += count;
        for (int8_t *const last = output + count * bytes; output != last; output += bytes, record += args->weights_stride) {
            const int64_t sum = args->dot(levels, record + 4, args->bands);
            const int32_t stored = nn_clamp(((int32_t)(sum * *(const nn_int *)record >> 32) + offset) >> shift, low, high);
            if (bytes == 2) *(nn_short *)output = (int16_t)stored;
            if (bytes == 1) *output = (int8_t)stored;
        }
    }
}

#endif
