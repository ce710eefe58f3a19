/* The microkernels of fixed_fourier.h with Zve32x. Words take two registers, so that a butterfly's legs all fit. */
#ifndef NN_VECTOR_FIXED_FOURIER_H
#define NN_VECTOR_FIXED_FOURIER_H

#include "fixed_fourier.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

typedef vint32m2_t nn_parts;
typedef vuint32m2_t nn_sizes;
typedef vint32m2x2_t nn_point_strip;

#define NN_RE(points) __riscv_vget_i32m2(points, 0)
#define NN_IM(points) __riscv_vget_i32m2(points, 1)
#define NN_SIGNED __riscv_vreinterpret_i32m2
#define NN_UNSIGNED __riscv_vreinterpret_u32m2
#define NN_POINTS(re, im) __riscv_vcreate_v_i32m2x2(re, im)
/* Applies an instruction to both parts, with points or with a scalar. */
#define NN_OF_POINTS(operation, a, b) NN_POINTS(__riscv_##operation(NN_RE(a), NN_RE(b), lanes), __riscv_##operation(NN_IM(a), NN_IM(b), lanes))
#define NN_OF_PARTS(operation, a, scalar) NN_POINTS(__riscv_##operation(NN_RE(a), scalar, lanes), __riscv_##operation(NN_IM(a), scalar, lanes))

NN_INLINE nn_point_strip nn_strip_sum(nn_point_strip a, nn_point_strip b, size_t lanes) { return NN_OF_POINTS(vadd, a, b); }
NN_INLINE nn_point_strip nn_strip_difference(nn_point_strip a, nn_point_strip b, size_t lanes) { return NN_OF_POINTS(vsub, a, b); }

NN_INLINE nn_point_strip nn_strip_scaled(nn_point_strip a, int32_t factor, size_t lanes)
{
    return NN_POINTS(__riscv_vsmul(NN_RE(a), factor, __RISCV_VXRM_RDN, lanes), __riscv_vsmul(NN_IM(a), factor, __RISCV_VXRM_RDN, lanes));
}

/* The lanes' points are `step` bytes apart, or adjacent if that is 0. */
NN_INLINE nn_point_strip nn_strip_of_points(const nn_point *at, int step, size_t lanes)
{
    return step ? __riscv_vlsseg2e32_v_i32m2x2((const void *)at, step, lanes) : __riscv_vlseg2e32_v_i32m2x2((const void *)at, lanes);
}

NN_INLINE void nn_put_strip(nn_point *at, int step, nn_point_strip a, size_t lanes)
{
    if (step) {
        __riscv_vssseg2e32_v_i32m2x2((void *)at, step, a, lanes);
    } else {
        __riscv_vsseg2e32_v_i32m2x2((void *)at, a, lanes);
    }
}

NN_INLINE void nn_put_crossed_strips(nn_point *lower, nn_point *upper, int step, nn_point_strip a, nn_point_strip b, size_t lanes)
{
    nn_put_strip(lower, step, NN_POINTS(__riscv_vadd(NN_RE(a), NN_IM(b), lanes), __riscv_vsub(NN_IM(a), NN_RE(b), lanes)), lanes);
    nn_put_strip(upper, step, NN_POINTS(__riscv_vsub(NN_RE(a), NN_IM(b), lanes), __riscv_vadd(NN_IM(a), NN_RE(b), lanes)), lanes);
}

#define NN_ROTATED(a, cosine, sum, difference) \
    const nn_parts common = __riscv_vmulh(__riscv_vadd(NN_RE(a), NN_IM(a), lanes), cosine, lanes); \
    return NN_POINTS(__riscv_vsub(common, __riscv_vmulh(NN_IM(a), sum, lanes), lanes), __riscv_vsub(common, __riscv_vmulh(NN_RE(a), difference, lanes), lanes))

/* Lanes with a step lie in successive blocks, and so have twiddles of their own. */
NN_INLINE nn_point_strip nn_rotated_strip(const nn_point *at, int step, const nn_point *twiddle, int radix, size_t lanes)
{
    const nn_point_strip a = nn_strip_of_points(at, step, lanes);
    if (step) {
        const nn_point_strip w = nn_strip_of_points(twiddle, (radix - 1) * (int)sizeof *twiddle, lanes);
        NN_ROTATED(a, NN_RE(w), __riscv_vadd(NN_RE(w), NN_IM(w), lanes), __riscv_vsub(NN_RE(w), NN_IM(w), lanes));
    }
    NN_ROTATED(a, twiddle->re, twiddle->re + twiddle->im, twiddle->re - twiddle->im);
}

NN_INLINE void nn_butterfly_4_strip(nn_point *at, int run, int step, nn_point_strip a, nn_point_strip b, nn_point_strip c, nn_point_strip d, size_t lanes)
{
    const nn_point_strip even = nn_strip_sum(a, c, lanes), odd = nn_strip_sum(b, d, lanes);
    nn_put_strip(at, step, nn_strip_sum(even, odd, lanes), lanes);
    nn_put_strip(at + 2 * run, step, nn_strip_difference(even, odd, lanes), lanes);
    nn_put_crossed_strips(at + run, at + 3 * run, step, nn_strip_difference(a, c, lanes), nn_strip_difference(b, d, lanes), lanes);
}

NN_INLINE nn_point_strip nn_strips_mixed(nn_point_strip a, int32_t of_a, nn_point_strip b, int32_t of_b, size_t lanes)
{
    return nn_strip_sum(nn_strip_scaled(a, of_a, lanes), nn_strip_scaled(b, of_b, lanes), lanes);
}

NN_INLINE void nn_butterfly_strip(nn_point *at, int run, int step, const nn_point *twiddles, int radix, size_t lanes)
{
#define NN_LEG(index) nn_rotated_strip(at + (index) * run, step, twiddles + (index) - 1, radix, lanes)
    const nn_point_strip b = NN_LEG(1), c = NN_LEG(2), first = nn_strip_of_points(at, step, lanes);
    const nn_point_strip a = NN_OF_PARTS(vmulh, first, NN_SHARE_OF(radix));

    if (radix == 4) {
        nn_butterfly_4_strip(at, run, step, a, b, c, NN_LEG(3), lanes);
    } else if (radix == 3) {
        const nn_point_strip sum = nn_strip_sum(b, c, lanes), even = nn_strip_sum(a, NN_OF_PARTS(vmulh, sum, INT32_MIN), lanes);
        nn_put_strip(at, step, nn_strip_sum(a, sum, lanes), lanes);
        nn_put_crossed_strips(at + run, at + 2 * run, step, even, nn_strip_scaled(nn_strip_difference(b, c, lanes), NN_SINE_THIRD, lanes), lanes);
    } else {
        const nn_point_strip d = NN_LEG(3), inner = nn_strip_sum(c, d, lanes), narrow = nn_strip_difference(c, d, lanes);
        const nn_point_strip e = NN_LEG(4), outer = nn_strip_sum(b, e, lanes), wide = nn_strip_difference(b, e, lanes);
        const nn_point_strip sum = nn_strip_sum(outer, inner, lanes), apart = nn_strip_difference(outer, inner, lanes);
        const nn_point_strip middle = nn_strip_difference(a, NN_OF_PARTS(vsra, sum, 2), lanes);
        const nn_point_strip gap = nn_strip_sum(apart, NN_OF_PARTS(vmulh, apart, NN_COSINE_GAP), lanes);
        nn_put_strip(at, step, nn_strip_sum(a, sum, lanes), lanes);
        nn_put_crossed_strips(at + run, at + 4 * run, step, nn_strip_sum(middle, gap, lanes),
                              nn_strips_mixed(wide, NN_SINE_FIFTH, narrow, NN_SINE_TWO_FIFTHS, lanes), lanes);
        nn_put_crossed_strips(at + 2 * run, at + 3 * run, step, nn_strip_difference(middle, gap, lanes),
                              nn_strips_mixed(wide, NN_SINE_TWO_FIFTHS, narrow, -NN_SINE_FIFTH, lanes), lanes);
    }
#undef NN_LEG
}

/* The lanes take a block's butterflies, or one butterfly of each block where the blocks are more. */
NN_INLINE void nn_stage_strips(nn_point *points, int run, const nn_point *restrict twiddles, int count, int blocks, int radix)
{
    if (blocks <= count) {
        NN_EACH_BLOCK(radix) {
            nn_point *at = points;
            int left = count;
            NN_EACH_STRIP_OF(e32m2, left, at += lanes) nn_butterfly_strip(at, run, 0, twiddles, radix, lanes);
        }
        return;
    }
    const int step = radix * run * (int)sizeof *points;
    if (!step) __builtin_unreachable();
    NN_EACH_STRIP_OF(e32m2, blocks, NN_ADVANCE(points, radix * run), NN_ADVANCE(twiddles, radix - 1)) {
        for (nn_point *at = points; at != points + count; at++) nn_butterfly_strip(at, run, step, twiddles, radix, lanes);
    }
}

NN_KERNEL void nn_stage_3_vectors(nn_point *at, int run, const nn_point *twiddles, int count, int blocks) { nn_stage_strips(at, run, twiddles, count, blocks, 3); }
NN_KERNEL void nn_stage_4_vectors(nn_point *at, int run, const nn_point *twiddles, int count, int blocks) { nn_stage_strips(at, run, twiddles, count, blocks, 4); }
NN_KERNEL void nn_stage_5_vectors(nn_point *at, int run, const nn_point *twiddles, int count, int blocks) { nn_stage_strips(at, run, twiddles, count, blocks, 5); }

NN_KERNEL void nn_opening_2_vectors(nn_point *at, int run, const nn_point *twiddles, int count, int blocks)
{
    (void)twiddles, (void)blocks;
    NN_EACH_STRIP_OF(e32m2, count, at += lanes) {
        const nn_point_strip a = nn_strip_of_points(at, 0, lanes), b = nn_strip_of_points(at + run, 0, lanes);
        nn_put_strip(at, 0, nn_strip_sum(a, b, lanes), lanes), nn_put_strip(at + run, 0, nn_strip_difference(a, b, lanes), lanes);
    }
}

NN_KERNEL void nn_opening_4_vectors(nn_point *at, int run, const nn_point *twiddles, int count, int blocks)
{
    (void)twiddles, (void)blocks;
    NN_EACH_STRIP_OF(e32m2, count, at += lanes) {
        nn_butterfly_4_strip(at, run, 0, nn_strip_of_points(at, 0, lanes), nn_strip_of_points(at + run, 0, lanes), nn_strip_of_points(at + 2 * run, 0, lanes),
                             nn_strip_of_points(at + 3 * run, 0, lanes), lanes);
    }
}

NN_KERNEL int nn_peak_of_samples_vectors(const nn_short *samples, int count)
{
    vint16m1_t peak = __riscv_vmv_s_x_i16m1(0, 1);
    NN_EACH_STRIP_OF(e16m8, count, samples += lanes) {
        const vint16m8_t strip = __riscv_vle16_v_i16m8((const void *)samples, lanes);
        peak = __riscv_vredmax(__riscv_vxor(strip, __riscv_vsra(strip, 15, lanes), lanes), peak, lanes);
    }
    return __riscv_vmv_x(peak);
}

NN_KERNEL void nn_window_points_vectors(nn_point *points, int stride, const nn_short *samples, const nn_int *window, int count, int shift)
{
    int8_t *at = (int8_t *)points;
    NN_EACH_STRIP_OF(e32m4, count, NN_ADVANCE(at, stride), samples += 2 * lanes, window += 2 * lanes) {
        const vint16m2x2_t pairs = __riscv_vlseg2e16_v_i16m2x2((const void *)samples, lanes);
        const vint32m4x2_t weights = __riscv_vlseg2e32_v_i32m4x2((const void *)window, lanes);
#define NN_PART(index) \
    __riscv_vmulh(__riscv_vsll(__riscv_vsext_vf2(__riscv_vget_i16m2(pairs, index), lanes), (size_t)(16 + shift), lanes), __riscv_vget_i32m4(weights, index), lanes)
        __riscv_vssseg2e32_v_i32m4x2((void *)at, stride, __riscv_vcreate_v_i32m4x2(NN_PART(0), NN_PART(1)), lanes);
#undef NN_PART
    }
}

/* Gives 31 for zero. */
NN_INLINE nn_sizes nn_top_zeros_strip(nn_sizes values, size_t lanes)
{
    nn_sizes zeros = __riscv_vmv_v_x_u32m2(0, lanes);
#pragma GCC unroll 5
    for (unsigned bits = 16; bits; bits /= 2) {
        const vbool16_t is_small = __riscv_vmsltu(values, 1u << (32 - bits), lanes);
        values = __riscv_vsll_mu(is_small, values, values, bits, lanes);
        zeros = __riscv_vadd_mu(is_small, zeros, zeros, bits, lanes);
    }
    return zeros;
}

NN_INLINE nn_sizes nn_sizes_of(nn_parts parts, size_t lanes) { return NN_UNSIGNED(__riscv_vmax(parts, __riscv_vneg(parts, lanes), lanes)); }

/* Follows the line between two neighbours in a table, for a fraction of `bits` bits. The rise loses `coarse` bits first. */
NN_INLINE nn_sizes nn_between_entries(const void *table, nn_sizes indexes, nn_sizes fractions, int bits, int coarse, size_t lanes)
{
    const vuint32m2x2_t ends = __riscv_vluxseg2ei32_v_u32m2x2(table, __riscv_vsll(indexes, 2, lanes), lanes);
    const nn_sizes below = __riscv_vget_u32m2(ends, 0), rise = __riscv_vsub(__riscv_vget_u32m2(ends, 1), below, lanes);
    const nn_sizes part = __riscv_vmul(__riscv_vsrl(rise, (size_t)coarse, lanes), __riscv_vand(fractions, (1u << bits) - 1, lanes), lanes);
    return __riscv_vadd(below, __riscv_vsrl(part, (size_t)(bits - coarse), lanes), lanes);
}

NN_KERNEL void nn_measure_bins_vectors(const nn_point *points, int stride, const nn_bin *bins, nn_word *magnitudes, int count,
                                       const nn_word *roots)
{
    NN_EACH_STRIP_OF(e32m2, count, bins += lanes, magnitudes += lanes) {
        const vint32m2x3_t records = __riscv_vlseg3e32_v_i32m2x3((const void *)bins, lanes);
        const nn_sizes places = NN_UNSIGNED(__riscv_vget_i32m2(records, 0));
#define NN_POINTS_AT(indexes) __riscv_vluxseg2ei32_v_i32m2x2((const void *)points, __riscv_vmul(indexes, (uint32_t)stride, lanes), lanes)
        const nn_point_strip a = NN_POINTS_AT(__riscv_vand(places, 0xFFFF, lanes)), b = NN_POINTS_AT(__riscv_vsrl(places, 16, lanes));
#undef NN_POINTS_AT
        const nn_point_strip odd = NN_POINTS(__riscv_vsub(NN_RE(a), NN_RE(b), lanes), __riscv_vadd(NN_IM(a), NN_IM(b), lanes));
        const nn_point_strip even = NN_POINTS(__riscv_vaadd(NN_RE(a), NN_RE(b), __RISCV_VXRM_RDN, lanes), __riscv_vasub(NN_IM(a), NN_IM(b), __RISCV_VXRM_RDN, lanes));
        const nn_point_strip straight = nn_strip_sum(even, NN_OF_PARTS(vmulh, odd, __riscv_vget_i32m2(records, 1)), lanes);
        const nn_point_strip turned = NN_OF_PARTS(vmulh, odd, __riscv_vget_i32m2(records, 2));
        nn_sizes x = nn_sizes_of(__riscv_vsub(NN_RE(straight), NN_IM(turned), lanes), lanes);
        nn_sizes y = nn_sizes_of(__riscv_vadd(NN_IM(straight), NN_RE(turned), lanes), lanes);
        const nn_sizes shifts = __riscv_vsub(nn_top_zeros_strip(__riscv_vor(x, y, lanes), lanes), 1, lanes);
        x = __riscv_vssrl(__riscv_vsll(x, shifts, lanes), 16, NN_TIES_UP, lanes), y = __riscv_vssrl(__riscv_vsll(y, shifts, lanes), 16, NN_TIES_UP, lanes);
        const nn_sizes squares = __riscv_vmacc(__riscv_vmul(x, x, lanes), y, y, lanes);
        const nn_sizes found = nn_between_entries(roots, __riscv_vsrl(squares, 23, lanes), __riscv_vsrl(squares, 8, lanes), 15, 9, lanes);
        __riscv_vse32_v_u32m2((void *)magnitudes, __riscv_vsrl(found, shifts, lanes), lanes);
    }
}

#else
#define nn_stage_3_vectors nn_stage_3
#define nn_stage_4_vectors nn_stage_4
#define nn_stage_5_vectors nn_stage_5
#define nn_opening_2_vectors nn_opening_2
#define nn_opening_4_vectors nn_opening_4
#define nn_peak_of_samples_vectors nn_peak_of_samples
#define nn_window_points_vectors nn_window_points
#define nn_measure_bins_vectors nn_measure_bins
#endif

#endif
