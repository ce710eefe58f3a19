/* The microkernels of fixed_levels.h with Zve32x. Each lane has a band. */
#ifndef NN_VECTOR_FIXED_LEVELS_H
#define NN_VECTOR_FIXED_LEVELS_H

#include "fixed_levels.h"
#include "vector_fixed_fourier.h"

#ifdef NN_VECTORS

NN_INLINE nn_parts nn_all(int32_t value, size_t lanes) { return __riscv_vmv_v_x_i32m2(value, lanes); }

NN_INLINE nn_parts nn_level_strip(nn_sizes high, nn_sizes low, nn_parts exponents, size_t lanes)
{
    const vbool16_t is_short = __riscv_vmseq(high, 0, lanes);
    high = __riscv_vmerge(high, low, is_short, lanes), low = __riscv_vmerge(low, 0, is_short, lanes);
    exponents = __riscv_vsub_mu(is_short, exponents, exponents, 32, lanes);
    const nn_sizes zeros = nn_top_zeros_strip(high, lanes);
    const nn_sizes rest = __riscv_vsrl(__riscv_vsrl(low, 1, lanes), __riscv_vnot(zeros, lanes), lanes);
    const nn_sizes significands = __riscv_vsrl(__riscv_vor(__riscv_vsll(high, zeros, lanes), rest, lanes), 8, lanes);
    /* One less than the biased exponent: the leading bit adds to it. */
    exponents = __riscv_vmin(__riscv_vsub(__riscv_vadd(exponents, 189, lanes), NN_SIGNED(zeros), lanes), 254, lanes);
    const nn_parts levels = __riscv_vmin(__riscv_vadd(__riscv_vsll(exponents, 23, lanes), NN_SIGNED(significands), lanes), NN_INFINITE_LEVEL, lanes);
    return __riscv_vmerge(levels, 0, __riscv_vmor(__riscv_vmseq(high, 0, lanes), __riscv_vmslt(exponents, 0, lanes), lanes), lanes);
}

/* Declares `lanes` for each strip of a core's bands, the first of which is `band`. */
#define NN_EACH_STRIP_OF_BANDS \
    const int step = bank->step; \
    int left = (bank->count - band + step - 1) / step; \
    NN_EACH_STRIP_OF(e32m2, left, band += (int)lanes * step)

NN_KERNEL void nn_levels_of_bins_vectors(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    NN_EACH_STRIP_OF_BANDS {
        nn_sizes low = NN_LOAD(u32m2, 32, magnitudes + band, 4 * step), high = NN_UNSIGNED(nn_all(0, lanes));
        if (bank->power == 2) high = __riscv_vmulhu(low, low, lanes), low = __riscv_vmul(low, low, lanes);
        const nn_parts found = nn_level_strip(high, low, nn_all(exponent, lanes), lanes);
        NN_STORE(i32m2, 32, levels + band, 4 * step, found);
    }
}

NN_INLINE void nn_sum_band_strips(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent, int power)
{
    NN_EACH_STRIP_OF_BANDS {
        const vuint32m2x3_t records = __riscv_vlsseg3e32_v_u32m2x3((const void *)((const nn_band *)bank->bands + band), step * (int)sizeof(nn_band), lanes);
        const nn_sizes spans = __riscv_vget_u32m2(records, 0), counts = __riscv_vsrl(spans, 16, lanes), none = NN_UNSIGNED(nn_all(0, lanes));
        const nn_sizes firsts = __riscv_vsll(__riscv_vand(spans, 0xFFFF, lanes), 2, lanes), starts = __riscv_vsll(__riscv_vget_u32m2(records, 2), 2, lanes);
        const uint32_t widest = __riscv_vmv_x(__riscv_vredmaxu(counts, __riscv_vmv_s_x_u32m1(0, lanes), lanes));
        const nn_word *weights = (const nn_word *)bank->weights;
        nn_sizes high = none, low = none;

        for (uint32_t tap = 0; tap < widest; tap++) {
            const vbool16_t is_inside = __riscv_vmsgtu(counts, tap, lanes);
            nn_sizes a = __riscv_vluxei32_v_u32m2_m(is_inside, (const void *)(magnitudes + tap), firsts, lanes);
            nn_sizes b = __riscv_vluxei32_v_u32m2_mu(is_inside, none, (const void *)(weights + tap), starts, lanes);
            if (power == 2) a = b = __riscv_vmulhu(a, b, lanes);
            const nn_sizes lower = __riscv_vmul(a, b, lanes);
            high = __riscv_vadc(high, __riscv_vmulhu(a, b, lanes), __riscv_vmadc(low, lower, lanes), lanes);
            low = __riscv_vadd(low, lower, lanes);
        }
        const nn_parts found = nn_level_strip(high, low, __riscv_vadd(NN_SIGNED(__riscv_vget_u32m2(records, 1)), exponent, lanes), lanes);
        NN_STORE(i32m2, 32, levels + band, 4 * step, found);
    }
}

NN_KERNEL void nn_levels_of_power_1_vectors(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    nn_sum_band_strips(bank, magnitudes, levels, band, exponent, 1);
}

NN_KERNEL void nn_levels_of_power_2_vectors(const nn_bank *bank, const nn_word *magnitudes, nn_int *levels, int band, int exponent)
{
    nn_sum_band_strips(bank, magnitudes, levels, band, exponent, 2);
}

NN_INLINE nn_parts nn_significands(nn_parts levels, size_t lanes) { return __riscv_vor(__riscv_vand(levels, 0x7FFFFF, lanes), 0x800000, lanes); }

NN_INLINE nn_parts nn_offset_levels(nn_parts levels, int32_t offset, size_t lanes)
{
    const nn_parts larger = __riscv_vmax(levels, offset, lanes), smaller = __riscv_vmin(levels, offset, lanes);
    const nn_parts shifts = __riscv_vmin(__riscv_vsub(__riscv_vsra(larger, 23, lanes), __riscv_vsra(smaller, 23, lanes), lanes), 31, lanes);
    const nn_parts total = __riscv_vadd(nn_significands(larger, lanes), __riscv_vsra(nn_significands(smaller, lanes), NN_UNSIGNED(shifts), lanes), lanes);
    const nn_parts fractions = __riscv_vmin(__riscv_vsra(total, 1, lanes), __riscv_vsub(total, 0x800000, lanes), lanes);
    return __riscv_vadd(__riscv_vand(larger, NN_INFINITE_LEVEL, lanes), fractions, lanes);
}

NN_INLINE nn_parts nn_logarithms_of_levels(nn_parts levels, const nn_level_format *format, size_t lanes)
{
    levels = __riscv_vmax(levels, format->floor, lanes);
    if (format->offset) levels = nn_offset_levels(levels, format->offset, lanes);
    const nn_sizes bits = NN_UNSIGNED(levels), indexes = __riscv_vand(__riscv_vsrl(bits, 16, lanes), 127, lanes);
    const nn_parts fractions = NN_SIGNED(nn_between_entries(format->logarithms, indexes, __riscv_vsrl(bits, 2, lanes), 14, 0, lanes));
    const nn_parts wholes = __riscv_vsub(__riscv_vand(levels, NN_INFINITE_LEVEL, lanes), 127 << 23, lanes);
    return __riscv_vmulh(__riscv_vadd(wholes, fractions, lanes), format->multiplier, lanes);
}

NN_KERNEL void nn_write_floats_vectors(const nn_level_format *restrict format, const nn_int *levels, int8_t *output, int count)
{
    NN_EACH_STRIP_OF(e32m2, count, levels += lanes, NN_ADVANCE(output, 4)) {
        nn_parts bits = __riscv_vle32_v_i32m2((const void *)levels, lanes);
        if (format->logarithms) {
            const nn_parts values = nn_logarithms_of_levels(bits, format, lanes);
            const nn_parts sizes = nn_level_strip(NN_UNSIGNED(nn_all(0, lanes)), nn_sizes_of(values, lanes), nn_all(format->exponent, lanes), lanes);
            bits = __riscv_vor(__riscv_vand(values, INT32_MIN, lanes), sizes, lanes);
        }
        __riscv_vse32_v_i32m2((void *)output, bits, lanes);
    }
}

NN_KERNEL void nn_write_steps_vectors(const nn_level_format *restrict format, const nn_int *levels, int8_t *output, int count)
{
    NN_EACH_STRIP_OF(e32m2, count, levels += lanes, NN_ADVANCE(output, format->item)) {
        nn_parts values = __riscv_vle32_v_i32m2((const void *)levels, lanes), exponents = nn_all(format->exponent, lanes);
        if (format->logarithms) values = nn_logarithms_of_levels(values, format, lanes);
        if (!format->logarithms) exponents = __riscv_vsub(__riscv_vsra(values, 23, lanes), 150, lanes), values = nn_significands(values, lanes);
        const nn_parts shifts = __riscv_vmin(__riscv_vmax(__riscv_vneg(exponents, lanes), 1, lanes), 31, lanes);
        values = __riscv_vadd(__riscv_vssra(values, NN_UNSIGNED(shifts), NN_TIES_UP, lanes), format->zero_point, lanes);
        const vint16m1_t stored = __riscv_vncvt_x(__riscv_vmin(__riscv_vmax(values, format->low, lanes), format->high, lanes), lanes);
        if (format->item == 1) {
            __riscv_vse8_v_i8mf2(output, __riscv_vncvt_x(stored, lanes), lanes);
        } else {
            __riscv_vse16_v_i16m1((void *)output, stored, lanes);
        }
    }
}

#else
#define nn_levels_of_bins_vectors nn_levels_of_bins
#define nn_levels_of_power_1_vectors nn_levels_of_power_1
#define nn_levels_of_power_2_vectors nn_levels_of_power_2
#define nn_write_floats_vectors nn_write_floats
#define nn_write_steps_vectors nn_write_steps
#endif

#endif
