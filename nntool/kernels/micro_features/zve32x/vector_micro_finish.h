/* What micro_stages.h does, with Zve32x. The lanes hold bands. */
#ifndef NN_VECTOR_MICRO_FINISH_H
#define NN_VECTOR_MICRO_FINISH_H

#include "micro_features.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

typedef vuint32m4_t nn_bands;
typedef vint32m4_t nn_signed_bands;

#define NN_MICRO_SIGNED __riscv_vreinterpret_i32m4
#define NN_MICRO_UNSIGNED __riscv_vreinterpret_u32m4

/* Zero has 31. */
NN_INLINE nn_bands nn_top_zeros_lanes(nn_bands words, size_t lanes)
{
    nn_bands zeros = __riscv_vmv_v_x_u32m4(0, lanes);
#pragma GCC unroll 5
    for (uint32_t step = 16; step; step /= 2) {
        const vbool8_t has_room = __riscv_vmsleu(words, UINT32_MAX >> step, lanes);
        words = __riscv_vsll_mu(has_room, words, words, step, lanes), zeros = __riscv_vadd_mu(has_room, zeros, zeros, step, lanes);
    }
    return zeros;
}

NN_INLINE nn_bands nn_shifted_lanes(nn_bands low, nn_bands high, int shift, size_t lanes)
{
    return __riscv_vor(__riscv_vsrl(low, (size_t)shift, lanes), __riscv_vsll(__riscv_vsll(high, 1, lanes), (size_t)(31 - shift), lanes), lanes);
}

NN_INLINE nn_signed_bands nn_micro_entries(const void *table, nn_bands offsets, size_t lanes)
{
    return __riscv_vsext_vf2(__riscv_vluxei32((const int16_t *)table, offsets, lanes), lanes);
}

NN_INLINE nn_bands nn_nearest_root_lanes(nn_bands low, nn_bands high, size_t lanes)
{
    const vbool8_t is_narrow = __riscv_vmseq(high, 0, lanes);
    const nn_bands upper = __riscv_vmerge(high, low, is_narrow, lanes), lower = __riscv_vmerge(low, 0, is_narrow, lanes);
    const nn_bands zeros = __riscv_vand(nn_top_zeros_lanes(upper, lanes), 30, lanes);
    const nn_bands carried = __riscv_vsrl(__riscv_vsrl(lower, 1, lanes), __riscv_vrsub(zeros, 31, lanes), lanes);
    const nn_bands top = __riscv_vor(__riscv_vsll(upper, zeros, lanes), carried, lanes), half = __riscv_vand(top, 0xffff0000, lanes);
    nn_bands shifts = __riscv_vadd(__riscv_vsrl(zeros, 1, lanes), (uint32_t)-2, lanes);
    shifts = __riscv_vadd_mu(is_narrow, shifts, shifts, 16, lanes);

    nn_bands root = __riscv_vrsub(__riscv_vmulhu(half, NN_ROOT_BEND, lanes), NN_ROOT_SLOPE, lanes);
    root = __riscv_vadd(__riscv_vmulhu(half, root, lanes), NN_ROOT_START, lanes);
    root = __riscv_vsrl(__riscv_vadd(root, __riscv_vdivu(top, root, lanes), lanes), 1, lanes);
    const nn_bands rest = __riscv_vsrl(__riscv_vsll(lower, zeros, lanes), 19, lanes);
    const nn_bands error = __riscv_vor(__riscv_vsll(__riscv_vnmsac(top, root, root, lanes), 13, lanes), rest, lanes);
    root = __riscv_vadd(__riscv_vsll(root, 14, lanes), NN_MICRO_UNSIGNED(__riscv_vdiv(NN_MICRO_SIGNED(error), NN_MICRO_SIGNED(root), lanes)), lanes);
    root = __riscv_vsrl(root, shifts, lanes);

    const nn_signed_bands excess = NN_MICRO_SIGNED(__riscv_vnmsac(low, root, root, lanes));
    const vbool8_t is_under = __riscv_vmsgt(excess, NN_MICRO_SIGNED(root), lanes),
        is_over = __riscv_vmsle(excess, __riscv_vneg(NN_MICRO_SIGNED(root), lanes), lanes);
    root = __riscv_vsbc(__riscv_vadc(root, 0, is_under, lanes), 0, is_over, lanes);
    root = __riscv_vminu_mu(is_narrow, root, root, 0xffff, lanes);
    return __riscv_vmerge(root, 0, __riscv_vmseq(upper, 0, lanes), lanes);
}

NN_INLINE nn_bands nn_reduce_noise_lanes(nn_bands signal, nn_bands *noise, vbool8_t is_odd, const nn_noise_reduction *settings, size_t lanes)
{
    const nn_bands scaled = __riscv_vsll(signal, (size_t)settings->smoothing_bits, lanes);
    const nn_bands of_new = __riscv_vmerge(__riscv_vmv_v_x_u32m4(settings->even.of_new, lanes), settings->odd.of_new, is_odd, lanes);
    const nn_bands of_old = __riscv_vmerge(__riscv_vmv_v_x_u32m4(settings->even.of_old, lanes), settings->odd.of_old, is_odd, lanes);
    const nn_bands new_part = __riscv_vmul(scaled, of_new, lanes), low = __riscv_vmacc(new_part, *noise, of_old, lanes);
    const nn_bands high = __riscv_vadc(__riscv_vmulhu(scaled, of_new, lanes), __riscv_vmulhu(*noise, of_old, lanes),
        __riscv_vmsltu(low, new_part, lanes), lanes);
    const nn_bands mean = nn_shifted_lanes(low, high, settings->bits, lanes), clamped = __riscv_vminu(mean, scaled, lanes);
    const uint32_t remaining = settings->min_signal_remaining;
    const nn_bands least = nn_shifted_lanes(__riscv_vmul(signal, remaining, lanes), __riscv_vmulhu(signal, remaining, lanes), settings->bits, lanes);
    *noise = settings->clamping ? clamped : mean;
    return __riscv_vmaxu(__riscv_vsrl(__riscv_vsub(scaled, clamped, lanes), (size_t)settings->smoothing_bits, lanes), least, lanes);
}

NN_INLINE nn_bands nn_control_gain_lanes(nn_bands signal, nn_bands noise, const int8_t *gains, int snr_shift, size_t lanes)
{
    const nn_bands zeros = nn_top_zeros_lanes(noise, lanes);
    const nn_signed_bands fraction = NN_MICRO_SIGNED(__riscv_vand(__riscv_vsrl(__riscv_vsll(noise, zeros, lanes), 21, lanes), 1023, lanes));
    /* The fraction of 0 and 1 is zero, so their own entries serve as parabolas. */
    nn_bands offsets = __riscv_vrsub(__riscv_vsll(zeros, 3, lanes), 244, lanes);
    offsets = __riscv_vsll_mu(__riscv_vmsltu(noise, 2, lanes), offsets, noise, 1, lanes);
    nn_signed_bands gain = __riscv_vsra(__riscv_vmul(nn_micro_entries(gains + 4, offsets, lanes), fraction, lanes), 5, lanes);
    gain = __riscv_vmul(__riscv_vmacc(gain, 32, nn_micro_entries(gains + 2, offsets, lanes), lanes), fraction, lanes);
    gain = __riscv_vadd(__riscv_vsra(__riscv_vadd(gain, 16384, lanes), 15, lanes), nn_micro_entries(gains, offsets, lanes), lanes);
    const nn_bands wrapped = NN_MICRO_UNSIGNED(__riscv_vsra(__riscv_vsll(gain, 16, lanes), 16, lanes));
    const nn_bands snr = nn_shifted_lanes(__riscv_vmul(signal, wrapped, lanes), __riscv_vmulhu(signal, wrapped, lanes), snr_shift, lanes);
    const nn_bands line = __riscv_vsub(__riscv_vsrl(snr, 6, lanes), 64, lanes);
    return __riscv_vsrl_mu(__riscv_vmsltu(snr, 8192, lanes), line, __riscv_vmul(snr, snr, lanes), 20, lanes);
}

NN_INLINE nn_bands nn_scaled_log_lanes(nn_bands values, uint32_t scale, const int8_t *corrections, size_t lanes)
{
    const nn_bands zeros = nn_top_zeros_lanes(values, lanes);
    const nn_bands fraction = __riscv_vand(__riscv_vsrl(__riscv_vsll(values, zeros, lanes), 15, lanes), 0xffff, lanes);
    const nn_bands offsets = __riscv_vsll(__riscv_vsrl(fraction, 9, lanes), 1, lanes);
    const nn_signed_bands before = nn_micro_entries(corrections, offsets, lanes);
    nn_signed_bands rise = __riscv_vsub(nn_micro_entries(corrections + 2, offsets, lanes), before, lanes);
    rise = __riscv_vsra(__riscv_vmul(rise, NN_MICRO_SIGNED(__riscv_vand(fraction, 511, lanes)), lanes), 16, lanes);
    const nn_bands part = __riscv_vadd(fraction, NN_MICRO_UNSIGNED(__riscv_vadd(before, rise, lanes)), lanes);
    const nn_bands natural = __riscv_vmacc(__riscv_vssrl(__riscv_vmul(part, NN_LN_2_Q16, lanes), 16, NN_TIES_UP, lanes), NN_LN_2_Q16,
        __riscv_vrsub(zeros, 31, lanes), lanes);
    return __riscv_vsrl(__riscv_vadd(__riscv_vmul(natural, scale, lanes), 32768, lanes), 16, lanes);
}

NN_KERNEL void nn_micro_finish_vectors(const nn_micro_args *args, const nn_word *energies, int shift, int8_t *output, int core)
{
    enum { MOST_LANES = 16 };
    const int8_t *const tables = args->tables, *const levels = tables + args->at.levels;
    for (int first = nn_share(args->bands, core), end = nn_share(args->bands, core + 1); first < end; first += MOST_LANES) {
        const size_t lanes = (size_t)nn_min(end - first, MOST_LANES);
        uint32_t low[MOST_LANES], high[MOST_LANES], *const kept = (uint32_t *)args->noise + first;
        for (size_t lane = 0; lane < lanes; lane++) {
            const uint64_t sum = nn_micro_band_sum(args, energies, first + (int)lane);
            low[lane] = (uint32_t)sum, high[lane] = (uint32_t)(sum >> 32);
        }
        nn_bands signal = nn_nearest_root_lanes(__riscv_vle32_v_u32m4(low, lanes), __riscv_vle32_v_u32m4(high, lanes), lanes);
        nn_bands noise = __riscv_vle32_v_u32m4(kept, lanes);
        const vbool8_t is_odd = __riscv_vmsne(__riscv_vand(__riscv_vid_v_u32m4(lanes), 1, lanes), (uint32_t)first & 1, lanes);
        signal = nn_reduce_noise_lanes(__riscv_vsrl(signal, (size_t)shift, lanes), &noise, is_odd, &args->noise_reduction, lanes);
        __riscv_vse32(kept, noise, lanes);
        if (args->at.gains) signal = nn_control_gain_lanes(signal, noise, tables + args->at.gains, args->snr_shift, lanes);
        signal = __riscv_vsll(signal, (size_t)args->correction_bits, lanes);
        signal = __riscv_vminu(nn_scaled_log_lanes(signal, (uint32_t)args->log_scale, tables + args->at.corrections, lanes),
            (uint32_t)args->last_level, lanes);

        const nn_bands offsets = __riscv_vmul(signal, (uint32_t)args->level_bytes, lanes);
        if (!args->at.levels) __riscv_vse16((uint16_t *)output + first, __riscv_vncvt_x(signal, lanes), lanes);
        else if (args->level_bytes == 1) __riscv_vse8(output + first, __riscv_vluxei32(levels, offsets, lanes), lanes);
        else if (args->level_bytes == 2) __riscv_vse16((int16_t *)output + first, __riscv_vluxei32((const int16_t *)levels, offsets, lanes), lanes);
        else __riscv_vse32((int32_t *)output + first, __riscv_vluxei32((const int32_t *)levels, offsets, lanes), lanes);
    }
}

#else
#define nn_micro_finish_vectors nn_micro_finish
#endif

#endif
