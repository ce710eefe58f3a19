/* The microkernels of micro_fft.h with Zve32x. The lanes hold items, and a point's parts have a vector each. */
#ifndef NN_VECTOR_MICRO_FFT_H
#define NN_VECTOR_MICRO_FFT_H

#include "micro_fft.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

typedef vint16m2_t nn_micro_parts;
typedef vuint16m2_t nn_micro_offsets;

/* Declare NAME_real and NAME_imaginary, since no struct can hold vectors. */
#define NN_MICRO_UNPACK(name, words) \
    const vint32m4_t name = words; \
    nn_micro_parts name##_real = __riscv_vncvt_x(name, lanes), name##_imaginary = __riscv_vnsra(name, 16, lanes)
#define NN_MICRO_LOAD(name, from) NN_MICRO_UNPACK(name, __riscv_vle32_v_i32m4((const int32_t *)(from), lanes))

NN_INLINE void nn_micro_scale_lanes(nn_micro_parts *real, nn_micro_parts *imaginary, int16_t factor, size_t lanes)
{
    *real = __riscv_vsmul(*real, factor, NN_TIES_UP, lanes), *imaginary = __riscv_vsmul(*imaginary, factor, NN_TIES_UP, lanes);
}

/* The results wrap. */
NN_INLINE void nn_micro_rotate_lanes(nn_micro_parts *real, nn_micro_parts *imaginary, const nn_micro_twiddle *twiddles,
                                     nn_micro_offsets offsets, size_t lanes)
{
    const nn_micro_parts cosines = __riscv_vluxei16(&twiddles->cosine, offsets, lanes), sines = __riscv_vluxei16(&twiddles->sine, offsets, lanes);
    const vint32m4_t across = __riscv_vwmacc(__riscv_vwmul(*real, cosines, lanes), *imaginary, __riscv_vneg(sines, lanes), lanes);
    const vint32m4_t up = __riscv_vwmacc(__riscv_vwmul(*real, sines, lanes), *imaginary, cosines, lanes);
    *real = __riscv_vnsra(__riscv_vadd(across, 16384, lanes), 15, lanes);
    *imaginary = __riscv_vnsra(__riscv_vadd(up, 16384, lanes), 15, lanes);
}

NN_INLINE void nn_micro_store_lanes(nn_micro_point *to, nn_micro_offsets offsets, nn_micro_parts real, nn_micro_parts imaginary, size_t lanes)
{
    const vuint16m2_t low = __riscv_vreinterpret_u16m2(real), high = __riscv_vreinterpret_u16m2(imaginary);
    __riscv_vsuxei16((uint32_t *)to, offsets, __riscv_vwmaccu(__riscv_vwaddu_vv(low, high, lanes), 0xffff, high, lanes), lanes);
}

NN_INLINE nn_micro_offsets nn_micro_items(int first, size_t lanes) { return __riscv_vadd(__riscv_vid_v_u16m2(lanes), (uint16_t)first, lanes); }

/* With a span of 1 this is the first stage, which shifts and has no twiddles. */
NN_INLINE void nn_micro_stage_lanes(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end,
                                    const nn_micro_twiddle *twiddles, int span, int is_first, size_t shift)
{
    int left = end - first;
    NN_EACH_STRIP_OF(e16m2, left, NN_ADVANCE(first, 1)) {
        const nn_micro_offsets items = nn_micro_items(first, lanes), places = __riscv_vand(items, (uint16_t)(span - 1), lanes);
#define NN_MICRO_PART(name, part) \
    NN_MICRO_LOAD(name, from + first + part * quarter); \
    if (is_first) name##_real = __riscv_vsll(name##_real, shift, lanes), name##_imaginary = __riscv_vsll(name##_imaginary, shift, lanes); \
    nn_micro_scale_lanes(&name##_real, &name##_imaginary, NN_MICRO_QUARTER, lanes); \
    if (!is_first && part) nn_micro_rotate_lanes(&name##_real, &name##_imaginary, twiddles + part - 1, __riscv_vmul(places, 24, lanes), lanes)
        NN_MICRO_PART(b, 1);
        NN_MICRO_PART(d, 3);
        const nn_micro_parts odd_real = __riscv_vadd(b_real, d_real, lanes), odd_imaginary = __riscv_vadd(b_imaginary, d_imaginary, lanes);
        const nn_micro_parts turned_real = __riscv_vsub(b_imaginary, d_imaginary, lanes), turned_imaginary = __riscv_vsub(d_real, b_real, lanes);
        NN_MICRO_PART(c, 2);
        NN_MICRO_PART(a, 0);
#undef NN_MICRO_PART
        const nn_micro_parts even_real = __riscv_vadd(a_real, c_real, lanes), even_imaginary = __riscv_vadd(a_imaginary, c_imaginary, lanes);
        const nn_micro_parts gap_real = __riscv_vsub(a_real, c_real, lanes), gap_imaginary = __riscv_vsub(a_imaginary, c_imaginary, lanes);

        const nn_micro_offsets offsets = __riscv_vnmsac(__riscv_vsll(items, 4, lanes), 12, places, lanes);
#define NN_MICRO_OUTPUT(part, operation, one, other) \
    nn_micro_store_lanes(to + part * span, offsets, operation(one##_real, other##_real, lanes), \
        operation(one##_imaginary, other##_imaginary, lanes), lanes)
        NN_MICRO_OUTPUT(0, __riscv_vadd, even, odd);
        NN_MICRO_OUTPUT(2, __riscv_vsub, even, odd);
        NN_MICRO_OUTPUT(1, __riscv_vadd, gap, turned);
        NN_MICRO_OUTPUT(3, __riscv_vsub, gap, turned);
#undef NN_MICRO_OUTPUT
    }
}

NN_KERNEL uint32_t nn_micro_window_vectors(nn_short *to, const nn_short *samples, const nn_short *weights, int first, int end, int shift)
{
    vint16m1_t magnitudes = __riscv_vmv_s_x_i16m1(0, 1);
    int left = end - first;
    NN_EACH_STRIP(left, NN_ADVANCE(first, 1)) {
        const nn_words wide = __riscv_vwmul(__riscv_vle16_v_i16m4(samples + first, lanes), __riscv_vle16_v_i16m4(weights + first, lanes), lanes);
        const nn_halves products = __riscv_vnsra(wide, (size_t)shift, lanes);
        __riscv_vse16_v_i16m4(to + first, products, lanes);
        magnitudes = __riscv_vredor(__riscv_vmax(products, __riscv_vneg(products, lanes), lanes), magnitudes, lanes);
    }
    return (uint16_t)__riscv_vmv_x(magnitudes);
}

NN_KERNEL void nn_micro_start_vectors(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end, int shift)
{
    nn_micro_stage_lanes(to, from, quarter, first, end, NULL, 1, 1, (size_t)shift);
}

NN_KERNEL void nn_micro_join_vectors(nn_micro_point *to, const nn_micro_point *from, int quarter, int first, int end,
                                     const nn_micro_twiddle *twiddles, int span)
{
    nn_micro_stage_lanes(to, from, quarter, first, end, twiddles, span, 0, 0);
}

NN_INLINE vint32m4_t nn_micro_energy_lanes(nn_micro_parts real, nn_micro_parts imaginary, size_t lanes)
{
    return __riscv_vwmacc(__riscv_vwmul(real, real, lanes), imaginary, imaginary, lanes);
}

NN_KERNEL void nn_micro_split_vectors(nn_word *energies, const nn_micro_point *from, int points, int first, int end,
                                      const nn_micro_twiddle *twiddles)
{
    enum { DOWN = __RISCV_VXRM_RDN };
    int left = end - first, bin = first + 1;
    NN_EACH_STRIP_OF(e16m2, left, NN_ADVANCE(bin, 1)) {
        NN_MICRO_LOAD(low, from + bin);
        NN_MICRO_UNPACK(high, __riscv_vlse32_v_i32m4((const int32_t *)(from + points - bin), -4, lanes));
        high_imaginary = __riscv_vneg(high_imaginary, lanes);
        nn_micro_scale_lanes(&low_real, &low_imaginary, NN_MICRO_HALF, lanes);
        nn_micro_scale_lanes(&high_real, &high_imaginary, NN_MICRO_HALF, lanes);
        const nn_micro_parts even_real = __riscv_vadd(low_real, high_real, lanes),
            even_imaginary = __riscv_vadd(low_imaginary, high_imaginary, lanes);
        nn_micro_parts real = __riscv_vsub(low_real, high_real, lanes), imaginary = __riscv_vsub(low_imaginary, high_imaginary, lanes);
        nn_micro_rotate_lanes(&real, &imaginary, twiddles, __riscv_vsll(nn_micro_items(bin - 1, lanes), 3, lanes), lanes);

        const vint32m4_t lower = nn_micro_energy_lanes(__riscv_vaadd(even_real, real, DOWN, lanes),
            __riscv_vaadd(even_imaginary, imaginary, DOWN, lanes), lanes);
        __riscv_vse32_v_i32m4((int32_t *)energies + bin, lower, lanes);
        const vint32m4_t upper = nn_micro_energy_lanes(__riscv_vasub(even_real, real, DOWN, lanes),
            __riscv_vasub(imaginary, even_imaginary, DOWN, lanes), lanes);
        __riscv_vsse32_v_i32m4((int32_t *)energies + points - bin, -4, upper, lanes);
    }
}

NN_KERNEL uint64_t nn_micro_sum_vectors(const nn_word *energies, const nn_short *weights, int count)
{
    vuint32m1_t low = __riscv_vmv_s_x_u32m1(0, 1), coarse = low;
    NN_EACH_STRIP(count, NN_ADVANCE(energies, 1), NN_ADVANCE(weights, 1)) {
        const vuint32m8_t values = __riscv_vle32_v_u32m8(energies, lanes);
        const vuint32m8_t factors = __riscv_vzext_vf2(__riscv_vle16_v_u16m4((const uint16_t *)weights, lanes), lanes);
        low = __riscv_vredsum(__riscv_vmul(values, factors, lanes), low, lanes);
        coarse = __riscv_vredsum(__riscv_vmulhu(values, __riscv_vsll(factors, NN_MICRO_WEIGHT_SHIFT, lanes), lanes), coarse, lanes);
    }
    return nn_micro_whole_sum(__riscv_vmv_x(low), __riscv_vmv_x(coarse));
}

#else
#define nn_micro_window_vectors nn_micro_window
#define nn_micro_start_vectors nn_micro_start
#define nn_micro_join_vectors nn_micro_join
#define nn_micro_split_vectors nn_micro_split
#define nn_micro_sum_vectors nn_micro_sum
#endif

#endif
