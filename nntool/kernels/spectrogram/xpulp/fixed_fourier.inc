/* The microkernels of fixed_fourier.h, which gives their arguments. Samples go through the SIMD unit in pairs.
 * Points keep 32 bits, which only mulh multiplies. */
#ifndef NN_FIXED_FOURIER_INC
#define NN_FIXED_FOURIER_INC

#include "function.inc"

.macro nn_define_peak_of_samples name
    nn_function \name
    li a2, 0
    li a3, -1
    srli t0, a1, 2
    beqz t0, 2f
    lp_setup 0, t0, 1f
    p_lw_post t1, 4, a0
    p_lw_post t2, 4, a0
    pv_max_h a2, a2, t1
    pv_min_h a3, a3, t1
    pv_max_h a2, a2, t2
1:  pv_min_h a3, a3, t2
2:  andi a1, a1, 3
    beqz a1, 4f
    lp_setup 0, a1, 3f
    p_lhu_post t1, 2, a0
    pv_max_h a2, a2, t1
3:  pv_min_h a3, a3, t1
4:  not a3, a3
    pv_max_h a2, a2, a3
    srli a0, a2, 16
    p_exthz a2, a2
    p_max a0, a0, a2
    ret
.endm

/* A sample's product with the unsigned low half of its weight is shifted, and that with the high half added. */
.macro nn_define_window_points name
    nn_function \name
    lp_setup 0, a4, 1f
    p_lw_post t0, 4, a2
    p_lw_post t1, 4, a3
    p_lw_post t2, 4, a3
    pv_sll_sc_h t0, t0, a5
    p_exthz t3, t0
    srli t4, t0, 16
    pv_dotusp_h t3, t1, t3
    pv_dotusp_h t4, t2, t4
    srai t3, t3, 16
    srai t4, t4, 16
    p_machhs t4, t2, t0
    slli t0, t0, 16
    p_machhs t3, t1, t0
    sw t4, 4(a0)
1:  p_sw_post_reg t3, a1, a0
    ret
.endm

/* Loads four legs from a0, which are a1 bytes apart, and leaves a0 at the last. */
.macro nn_load_legs
    lw t1, 4(a0)
    p_lw_post_reg t0, a1, a0
    lw t3, 4(a0)
    p_lw_post_reg t2, a1, a0
    lw t5, 4(a0)
    p_lw_post_reg t4, a1, a0
    lw a7, 4(a0)
    lw t6, 0(a0)
.endm

/* Stores the butterfly of the legs (t0, t1), b, c and d from the last leg back, in steps of a5, and moves a0 on a point. */
.macro nn_store_butterfly b_re, b_im, c_re, c_im, d_re, d_im
    sub a6, t0, \c_re
    add t0, t0, \c_re
    sub \c_re, t1, \c_im
    add t1, t1, \c_im
    sub \c_im, \b_re, \d_re
    add \b_re, \b_re, \d_re
    sub \d_re, \b_im, \d_im
    add \b_im, \b_im, \d_im
    add \d_im, \c_re, \c_im
    sw \d_im, 4(a0)
    sub \d_im, a6, \d_re
    p_sw_post_reg \d_im, a5, a0
    sub \d_im, t1, \b_im
    sw \d_im, 4(a0)
    sub \d_im, t0, \b_re
    p_sw_post_reg \d_im, a5, a0
    sub \d_im, \c_re, \c_im
    sw \d_im, 4(a0)
    add \d_im, a6, \d_re
    p_sw_post_reg \d_im, a5, a0
    add t1, t1, \b_im
    sw t1, 4(a0)
    add t0, t0, \b_re
    p_sw_post t0, 8, a0
.endm

.macro nn_define_opening_4 name
    nn_function \name
    slli a1, a1, 3
    neg a5, a1
    lp_setup 0, a3, (1f-4)
    nn_load_legs
    nn_store_butterfly t2, t3, t4, t5, t6, a7
1:  ret
.endm

/* A twiddle is kept as its cosine, and that plus and minus its sine. */
.macro nn_load_twiddle cosine, sum, difference
    p_lw_post \cosine, 4, a2
    p_lw_post \sum, 4, a2
.endm

.macro nn_spread_twiddle cosine, sum, difference
    sub \difference, \cosine, \sum
    add \sum, \cosine, \sum
.endm

/* The parts change places: the real one ends in `im`. */
.macro nn_rotate re, im, cosine, sum, difference
    add a6, \re, \im
    mulh a6, a6, \cosine
    mulh \im, \im, \sum
    mulh \re, \re, \difference
    sub \im, a6, \im
    sub \re, a6, \re
.endm

.macro nn_define_stage_4 name
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    slli s9, a1, 2
    sub s9, s9, a3
    slli s9, s9, 3 /* from a block's last butterfly to the next block */
    slli a1, a1, 3
    neg a5, a1
    lp_setup 1, a4, 1f
    .irp operation, nn_load_twiddle, nn_spread_twiddle
        \operation s0, s1, s2
        \operation s3, s4, s5
        \operation s6, s7, s8
    .endr
    lp_setup 0, a3, (1f-4)
    nn_load_legs
    srai t0, t0, 2
    srai t1, t1, 2
    nn_rotate t2, t3, s0, s1, s2
    nn_rotate t4, t5, s3, s4, s5
    nn_rotate t6, a7, s6, s7, s8
    nn_store_butterfly t3, t2, t5, t4, a7, t6
1:  add a0, a0, s9
    nn_each_saved lw
    addi sp, sp, 64
    ret
.endm

/* Loads a leg from a0 and rotates it by the twiddle at an offset from a2. */
.macro nn_load_rotated re, im, offset
    lw s0, \offset(a2)
    lw s1, (\offset+4)(a2)
    lw \re, 4(a0)
    p_lw_post_reg \im, a1, a0
    nn_spread_twiddle s0, s1, s2
    nn_rotate \im, \re, s0, s1, s2
.endm

/* Does one part of a butterfly of five. It leaves the first output in a, the even terms of the second and third in b and c,
 * and their odd terms in e and d. */
.macro nn_mix_five a, b, c, d, e
    mulh \a, \a, s4
    add s0, \b, \e
    sub \e, \b, \e
    add s1, \c, \d
    sub \d, \c, \d
    add \b, s0, s1
    sub s0, s0, s1
    mulh s1, s0, s5
    srai \c, \b, 2
    sub \c, \a, \c
    add \a, \a, \b
    add s0, s0, s1
    add \b, \c, s0
    sub \c, \c, s0
    slli \e, \e, 1
    slli \d, \d, 1
    mulh s0, \e, s7
    mulh s1, \d, s7
    mulh \e, \e, s6
    mulh \d, \d, s8
    add \e, \e, s1
    add \d, \d, s0
.endm

/* Stores one leg of even -+ i odd, and moves a0 to the leg before. */
.macro nn_store_leg to_re, to_im, even_re, even_im, odd_re, odd_im
    \to_re s0, \even_re, \odd_im
    \to_im s1, \even_im, \odd_re
    sw s1, 4(a0)
    p_sw_post_reg s0, a5, a0
.endm

.macro nn_define_stage_5 name
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    li s4, 0x33333333
    li s5, -1894007587 /* NN_COSINE_GAP */
    li s6, 2042378317 /* NN_SINE_FIFTH */
    li s7, 1262259218 /* NN_SINE_TWO_FIFTHS */
    neg s8, s6
    slli s9, a1, 2
    add s9, s9, a1
    sub s9, s9, a3
    slli s9, s9, 3
    slli a1, a1, 3
    neg a5, a1
    lp_setup 1, a4, 2f
    lp_setup 0, a3, 1f
    lw t1, 4(a0)
    p_lw_post_reg t0, a1, a0
    nn_load_rotated t2, t3, 0
    nn_load_rotated t4, t5, 8
    nn_load_rotated t6, a7, 16
    nn_load_rotated s10, s11, 24
    add a0, a0, a5
    nn_mix_five t0, t2, t4, t6, s10
    nn_mix_five t1, t3, t5, a7, s11
    nn_store_leg sub, add, t2, t3, s10, s11
    nn_store_leg sub, add, t4, t5, t6, a7
    nn_store_leg add, sub, t4, t5, t6, a7
    nn_store_leg add, sub, t2, t3, s10, s11
    sw t1, 4(a0)
1:  p_sw_post t0, 8, a0
    add a0, a0, s9
2:  addi a2, a2, 32
    nn_each_saved lw
    addi sp, sp, 64
    ret
.endm

.macro nn_define_measure_bins name
    nn_function \name
    li t6, 30
    lp_setup 0, a4, 1f
    p_lhu_post a6, 2, a2
    p_lhu_post a7, 2, a2
    mv t0, a0
    mv t1, a0
    p_mac t0, a6, a1
    p_mac t1, a7, a1
    lw t2, 4(t0)
    lw t3, 4(t1)
    lw t0, 0(t0)
    lw t1, 0(t1)
    p_lw_post t4, 4, a2
    p_lw_post t5, 4, a2
    add a6, t2, t3
    p_subn t2, t2, t3, 1
    sub a7, t0, t1
    p_addn t0, t0, t1, 1
    mulh t1, a7, t4
    mulh t3, a6, t5
    mulh a7, a7, t5
    mulh a6, a6, t4
    sub t1, t1, t3
    add a7, a7, a6
    add t0, t0, t1
    add t2, t2, a7
    p_abs t0, t0
    p_abs t2, t2
    or a6, t0, t2
    p_fl1 a6, a6 /* zero stays zero, whatever its shift */
    sub a6, t6, a6
    sll t0, t0, a6
    sll t2, t2, a6
    p_addurn t0, t0, zero, 16
    p_addurn t2, t2, zero, 16
    pv_pack_h t0, t0, t2
    pv_dotup_h t0, t0, t0
    srli a7, t0, 23
    slli a7, a7, 2
    add a7, a7, a5
    lw t1, 0(a7)
    lw t2, 4(a7)
    p_extractu t0, t0, 15, 8
    p_subn t2, t2, t1, 9
    p_muls t2, t2, t0
    srli t2, t2, 6
    p_addunr t1, t2, a6
1:  p_sw_post t1, 4, a3
    ret
.endm

#endif
