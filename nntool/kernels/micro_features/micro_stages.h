/* What TFLite Micro's audio front ends do to one band of one frame. graph/ops/micro_stages.py has the same in NumPy. */
#ifndef NN_MICRO_STAGES_H
#define NN_MICRO_STAGES_H

#include "top_zeros.h"

typedef struct {
    uint32_t of_new, of_old;
} nn_smoothing;

typedef struct {
    nn_smoothing even, odd;
    uint32_t min_signal_remaining;
    int smoothing_bits, bits, clamping;
} nn_noise_reduction;

/* A parabola that follows the root of a word from 2^30 up to within 0.5%, from the word's upper half. */
enum { NN_ROOT_START = 16991, NN_ROOT_SLOPE = 68947, NN_ROOT_BEND = 20732 };
enum { NN_LN_2_Q16 = 45426 }; /* in Q16 */

/* Returns the low word of `wide >> shift`, for a shift below 32. */
NN_INLINE uint32_t nn_shifted_word(uint64_t wide, int shift)
{
    return (uint32_t)wide >> shift | (uint32_t)(wide >> 32) << 1 << (31 - shift);
}

/* Returns the nearest root of a value below 2^58. That of a single word stays within 16 bits. */
NN_INLINE uint32_t nn_nearest_narrow_root(uint64_t value)
{
    const uint32_t high = (uint32_t)(value >> 32), low = (uint32_t)value;
    if (!value) return 0;
    const int zeros = nn_top_zeros(high ? high : low) & ~1;
    uint32_t top = low << zeros, rest = 0;
    int shift = zeros / 2 + 14;
    if (high) rest = top, top = high << zeros | low >> (32 - zeros), shift -= 16;

    /* Two of Newton's steps give 16 bits and then 30, which leaves the root off by one at most. */
    uint32_t root = NN_ROOT_START + ((top >> 16) * (NN_ROOT_SLOPE - ((top >> 16) * NN_ROOT_BEND >> 16)) >> 16);
    root = (root + top / root) >> 1;
    root = ((root << 14) + (uint32_t)((int32_t)((top - root * root) << 13 | rest >> 19) / (int32_t)root)) >> shift;
    const int32_t excess = (int32_t)(low - root * root);
    root += (uint32_t)((excess > (int32_t)root) - (excess <= -(int32_t)root));
    return high ? root : root - (root >> 16);
}

/* Returns the nearest root of any value, within a word. */
NN_INLINE uint32_t nn_nearest_root(uint64_t value)
{
    if (!(value >> 58)) return nn_nearest_narrow_root(value);
    uint32_t root = 0;
    for (uint32_t bit = 1u << 31; bit; bit >>= 1) root |= (uint64_t)(root | bit) * (root | bit) <= value ? bit : 0;
    return root + (value - (uint64_t)root * root > root && root < UINT32_MAX);
}

/* Updates a band's estimate of its noise, and returns the signal without it. */
NN_INLINE uint32_t nn_reduce_noise(uint32_t signal, nn_word *noise, int is_odd, const nn_noise_reduction *settings)
{
    const uint32_t scaled = signal << settings->smoothing_bits;
    const nn_smoothing *shares = is_odd ? &settings->odd : &settings->even;
    const uint32_t mean = nn_shifted_word((uint64_t)scaled * shares->of_new + (uint64_t)*noise * shares->of_old, settings->bits);
    const uint32_t least = nn_shifted_word((uint64_t)signal * settings->min_signal_remaining, settings->bits);
    const uint32_t clamped = mean < scaled ? mean : scaled, left = (scaled - clamped) >> settings->smoothing_bits;
    *noise = settings->clamping ? clamped : mean;
    return left > least ? left : least;
}

/* Returns the signal after per-channel amplitude normalization. `gains` has a parabola for each octave of the noise. */
NN_INLINE uint32_t nn_control_gain(uint32_t signal, uint32_t noise, const nn_short *gains, int snr_shift)
{
    int16_t gain;
    if (noise < 2) {
        gain = gains[noise];
    } else {
        const nn_short *parabola = gains + 122 - 4 * nn_normalize(&noise);
        const int fraction = (int)(noise << 1 >> 22);
        const uint32_t slope = (uint32_t)((parabola[2] * fraction >> 5) + parabola[1] * 32);
        gain = (int16_t)(parabola[0] + ((int32_t)(slope * (uint32_t)fraction + 16384) >> 15));
    }
    const uint32_t snr = nn_shifted_word((uint64_t)signal * (uint32_t)gain, snr_shift);
    return snr < 8192 ? snr * snr >> 20 : (snr >> 6) - 64;
}

/* Returns scale * ln(value), within int16, and zero for zero. `corrections` are the 129 of `log_corrections`. */
NN_INLINE int nn_scaled_log(uint32_t value, uint32_t scale, const nn_short *corrections)
{
    if (!value) return 0;
    const int whole = 31 - nn_normalize(&value), fraction = (int)(value << 1 >> 16);
    const nn_short *ends = corrections + (fraction >> 9);
    const uint32_t part = (uint32_t)(fraction + ends[0] + ((ends[1] - ends[0]) * (fraction & 511) >> 16));
    const uint32_t natural = NN_LN_2_Q16 * (uint32_t)whole + ((NN_LN_2_Q16 * part + 32768) >> 16);
    return nn_min((int)((scale * natural + 32768) >> 16), INT16_MAX);
}

#endif
