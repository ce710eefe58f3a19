/* The microkernels of micro_fft.h, which gives their arguments. A point is a word, with its real part in the lower half. */
#ifndef NN_MICRO_FFT_INC
#define NN_MICRO_FFT_INC

#include "function.inc"

/* Scales a point by the Q15 factor in both halves of `factor`. */
.macro nn_micro_scale point, factor, spare
    p_mulsrn \spare, \point, \factor, 15
    p_mulhhsrn \point, \point, \factor, 15
    pv_pack_h \point, \point, \spare
.endm

/* Gives the parts of a point that is scaled by a7 and rotated by the next twiddle at t0. */
.macro nn_micro_rotate real, imaginary, point
    p_lw_post \real, 4, t0
    nn_micro_scale \point, a7, \imaginary
    p_lw_post \imaginary, 4, t0
    pv_dotsp_h \real, \point, \real
    pv_dotsp_h \imaginary, \point, \imaginary
    p_addrn \real, \real, zero, 15
    p_addrn \imaginary, \imaginary, zero, 15
.endm

/* Loads four points that are a2 bytes apart, and moves a1 on by one. */
.macro nn_micro_load_four back
    p_lw_post_reg t1, a2, a1
    p_lw_post_reg t2, a2, a1
    p_lw_post_reg t3, a2, a1
    p_lw_post_reg t4, \back, a1
.endm

/* Turns a count of points into the `step` in bytes, and the way `back` from the fourth such point to the first one's neighbour. */
.macro nn_micro_steps step, back
    slli \step, \step, 2
    slli \back, \step, 2
    sub \back, \step, \back
    addi \back, \back, 4
.endm

/* From the parts of the second point, `br` and `bi`, and the fourth's, leaves their sum in `br` and their difference,
 * turned by a right angle, in `bi`. */
.macro nn_micro_odd_parts br, bi, dr, di, spare
    sub \spare, \dr, \br
    add \br, \br, \dr
    add \dr, \bi, \di
    sub \bi, \bi, \di
    pv_pack_h \br, \dr, \br
    pv_pack_h \bi, \spare, \bi
.endm

/* Turns the first point in t1, the third in t3 and the odd parts in t5 and t6 into the outputs t1 to t4. */
.macro nn_micro_outputs
    pv_sub_h t4, t1, t3
    pv_add_h t3, t1, t3
    pv_add_h t1, t3, t5
    pv_sub_h t3, t3, t5
    pv_add_h t2, t4, t6
    pv_sub_h t4, t4, t6
.endm

/* The window has an even length. */
.macro nn_define_micro_window name, shift
    nn_function \name
    sub a4, a4, a3
    srai a4, a4, 1
    slli a3, a3, 1
    add a5, a0, a3
    add a1, a1, a3
    add a2, a2, a3
    li a0, 0
    li t3, 0
    blez a4, 2f
    lp_setup 0, a4, 1f
    p_lw_post t0, 4, a1
    p_lw_post t1, 4, a2
    or a0, a0, t3 /* of the round before, while the load completes */
    p_mulsn t2, t0, t1, \shift
    p_mulhhsn t0, t0, t1, \shift
    pv_pack_h t0, t0, t2
    p_sw_post t0, 4, a5
    pv_sub_h t1, zero, t0
1:  pv_max_h t3, t0, t1
2:  or a0, a0, t3
    ret
.endm

.macro nn_define_micro_start name
    nn_function \name
    sub a4, a4, a3
    blez a4, 2f
    slli a3, a3, 2
    add a1, a1, a3
    slli a3, a3, 2
    add a0, a0, a3
    nn_micro_steps a2, a3
    li a7, 8191 * 0x10001
    lp_setup 0, a4, 1f
    nn_micro_load_four a3
    .irp point, t1, t2, t3, t4
        pv_sll_sc_h \point, \point, a5
    .endr
    nn_micro_scale t1, a7, t0
    nn_micro_scale t3, a7, t0
    p_mulsrn t5, t2, a7, 15
    p_mulhhsrn t6, t2, a7, 15
    p_mulsrn t2, t4, a7, 15
    p_mulhhsrn t4, t4, a7, 15
    nn_micro_odd_parts t5, t6, t2, t4, t0
    nn_micro_outputs
    p_sw_post t1, 4, a0
    p_sw_post t2, 4, a0
    p_sw_post t3, 4, a0
1:  p_sw_post t4, 4, a0
2:  ret
.endm

.macro nn_define_micro_join name
    nn_function \name
    sub a4, a4, a3
    blez a4, 3f
    addi sp, sp, -16
    sw s0, 0(sp)
    sw s1, 4(sp)
    addi t1, a6, -1
    and t1, t1, a3 /* the first item's place in its transform */
    slli a3, a3, 2
    add a1, a1, a3
    slli a3, a3, 2
    add a0, a0, a3
    li t2, 12
    p_msu a0, t1, t2
    li t2, 24
    mv t0, a5
    p_mac t0, t1, t2
    sub t1, a6, t1
    nn_micro_steps a2, a3
    nn_micro_steps a6, s0
    li a7, 8191 * 0x10001
1:  p_min t1, t1, a4
    sub a4, a4, t1
    lp_setup 0, t1, 2f
    nn_micro_load_four a3
    nn_micro_rotate t5, t6, t2
    nn_micro_rotate t2, s1, t3
    pv_pack_h t3, s1, t2
    nn_micro_rotate t2, s1, t4
    nn_micro_odd_parts t5, t6, t2, s1, t4
    nn_micro_scale t1, a7, t4
    nn_micro_outputs
    p_sw_post_reg t1, a6, a0
    p_sw_post_reg t2, a6, a0
    p_sw_post_reg t3, a6, a0
2:  p_sw_post_reg t4, s0, a0
    sub a0, a0, s0
    addi a0, a0, 4
    mv t0, a5
    srli t1, a6, 2
    bnez a4, 1b
    lw s0, 0(sp)
    lw s1, 4(sp)
    addi sp, sp, 16
3:  ret
.endm

.macro nn_define_micro_split name
    nn_function \name
    sub a4, a4, a3
    blez a4, 2f
    slli t0, a3, 3
    add a5, a5, t0
    addi a3, a3, 1
    sub a2, a2, a3
    slli a3, a3, 2
    slli a2, a2, 2
    add a6, a0, a2 /* the high bin's energy */
    add a2, a1, a2 /* and its point */
    add a0, a0, a3
    add a1, a1, a3
    li a7, 16383 * 0x10001
    lp_setup 0, a4, 1f
    p_lw_post t2, -4, a2
    p_lw_post t0, 4, a1
    p_lw_post t5, 4, a5
    p_lw_post t6, 4, a5
    p_mulhhsrn t1, t0, a7, 15
    p_mulsrn t0, t0, a7, 15
    pv_sub_h t3, zero, t2
    p_mulhhsrn t3, t3, a7, 15
    p_mulsrn t2, t2, a7, 15
    sub t4, t0, t2
    add t0, t0, t2
    sub t2, t1, t3
    add t1, t1, t3
    pv_pack_h t2, t2, t4
    .irp part, t5, t6
        pv_dotsp_h \part, t2, \part
        p_addrn \part, \part, zero, 15
        p_exths \part, \part
    .endr
    p_addn t2, t0, t5, 1
    p_addn t3, t1, t6, 1
    p_subn t0, t0, t5, 1
    p_subn t1, t6, t1, 1
    p_muls t2, t2, t2
    p_muls t0, t0, t0
    p_macs t2, t3, t3
    p_macs t0, t1, t1
    p_sw_post t2, 4, a0
1:  p_sw_post t0, -4, a6
2:  ret
.endm

/* A high product takes five cycles. So this adds up the low words, and the products of the energies' upper halves, which
 * fall short by less than a word if the weights add up to 65,536 at most. */
.macro nn_define_micro_sum name
    nn_function \name
    mv a3, a0
    li a0, 0
    li a4, 0
    blez a2, 2f
    lp_setup 0, a2, 1f
    p_lw_post t0, 4, a3
    p_lh_post t1, 2, a1
    srli t2, t0, 16
    p_mac a0, t0, t1
1:  p_mac a4, t2, t1
2:  slli t0, a4, 16
    srli a1, a4, 16
    sltu t0, a0, t0
    add a1, a1, t0
    ret
.endm

#endif
