/* Runs of elementwise_int8.h whose outputs lie on a straight line: a0 arguments, a1 output, a2 and a3 inputs, a4 count. */
#ifndef NN_LINES_INC
#define NN_LINES_INC

#include "function.inc"

/* `range` is `whole` if the outputs may be any int8, which takes one instruction, or else `part`. */
.macro nn_clamp_to range, value
    .ifc \range, whole
        p_clip \value, \value, 8
    .else
        p_max \value, \value, s0
        p_min \value, \value, s1
    .endif
.endm

/* Starts a loop over pairs of elements, so that nothing waits for a load or a product. a5 to a7 are the strides. */
.macro nn_begin_pairs range
    .ifnc \range, whole
        addi sp, sp, -16
        sw s0, 0(sp)
        sw s1, 4(sp)
        lb s0, 58(a0) /* low and high */
        lb s1, 59(a0)
    .endif
    lw a5, 4(a0)
    lw a6, 20(a0)
    lw a7, 36(a0)
    lw a0, 60(a0) /* the first input's zero point */
8:  srli t0, a4, 1
    beqz t0, 2f
    lp_setup 0, t0, 1f
.endm

/* Clamps the `values` that still need it, stores t0 and t1, and ends the function.
 * An odd element goes round once more, as a pair with strides of 0. */
.macro nn_end_pairs range, values:vararg
    .irp value, \values
        nn_clamp_to \range, \value
    .endr
    p_sb_post_reg t0, a5, a1
1:  p_sb_post_reg t1, a5, a1
2:  andi a4, a4, 1
    bnez a4, 3f
    .ifnc \range, whole
        lw s0, 0(sp)
        lw s1, 4(sp)
        addi sp, sp, 16
    .endif
    ret
3:  li a4, 2
    li a5, 0
    li a6, 0
    li a7, 0
    j 8b
.endm

/* One sum from a word with the bytes 0, x, 0, y: as halves they take the factors' upper bits, and as bytes the lowest. */
.macro nn_sum_of_pair sum, pair
    pv_dotsp_h \sum, \pair, t3
    pv_sdotsp_b \sum, \pair, t4
.endm

.macro nn_narrow_two first, second
    p_addnr \first, t5, t6
    p_addnr \second, t5, t6
    p_clip \first, \first, 8
    p_clip \second, \second, 8
.endm

/* Adjacent elements go four at a time, which spares the banks of L1. It reads a word ahead, which may pass the last. */
.macro nn_add_words range
    srli t0, a4, 2
    beqz t0, 6f
    andi a4, a4, 3
    li a6, 0xff00ff00
    li a7, 0x00030001 /* picks the upper halves */
    p_lw_post t1, 4, a3
    p_lw_post t2, 4, a2
    lp_setup 0, t0, 5f
    pv_pack_h t0, t1, t2
    pv_shuffle2_h t2, t1, a7
    pv_sll_sci_h t1, t0, 8
    nn_sum_of_pair a5, t1
    and t0, t0, a6
    nn_sum_of_pair t1, t0
    nn_narrow_two a5, t1
    pv_packlo_b a5, t1, a5
    pv_sll_sci_h t1, t2, 8
    nn_sum_of_pair t0, t1
    and t1, t2, a6
    nn_sum_of_pair t2, t1
    p_lw_post t1, 4, a3
    nn_narrow_two t0, t2
    pv_packhi_b a5, t2, t0
    .ifnc \range, whole
        lb t0, 58(a0)
        lb t2, 59(a0)
        pv_max_sc_b a5, a5, t0
        pv_min_sc_b a5, a5, t2
    .endif
    p_lw_post t2, 4, a2
5:  p_sw_post a5, 4, a1
    addi a2, a2, -4
    addi a3, a3, -4
    bnez a4, 6f
    ret
6:
.endm

.macro nn_define_add_linear name, range
    nn_function \name
    lw t0, 48(a0) /* table */
    lb t6, 56(a0) /* shift */
    lw a5, 4(a0)
    lw a6, 20(a0)
    lw a7, 36(a0)
    lw t5, 8(t0)
    lw t3, 12(t0)
    lw t4, 16(t0)
    li t0, 1
    bne a5, t0, 7f
    bne a6, t0, 7f
    bne a7, t0, 7f
    nn_add_words \range
7:  lw t0, 48(a0)
    lw t3, 0(t0)
    lw t4, 4(t0)
    nn_begin_pairs \range
    p_lb_post_reg t0, a6, a2
    p_lb_post_reg t1, a6, a2
    p_lb_post_reg t2, a7, a3
    mul t0, t0, t3
    mul t1, t1, t3
    p_mac t0, t2, t4
    p_lb_post_reg t2, a7, a3
    p_addnr t0, t5, t6
    p_mac t1, t2, t4
    nn_clamp_to \range, t0
    p_addnr t1, t5, t6
    nn_end_pairs \range, t1
.endm

/* Does what nn_slope_of does: the slope goes to t3, the bend to t4, the intercept to t5 and the shift to t6.
 * It leaves the table in a3. */
.macro nn_find_slope
    lbu t0, 0(a3)
    lw a3, 48(a0)
    slli t0, t0, 2
    p_lw_reg t6, t0, a3 /* a shift reads only the low five bits */
    lb t1, 56(a0)
    lw t2, 60(a0)
    srai t3, t6, 5
    li t5, 1
    sll t5, t5, t6
    srl t4, t5, t1
    srli t5, t5, 1
    bgez t3, 4f
    neg t4, t4
4:  p_msu t5, t2, t3
.endm

.macro nn_define_multiply_sloped name, range
    nn_function \name
    nn_find_slope
    lb t0, 57(a0) /* zero point */
    add t5, t5, t4
    sll t0, t0, t6
    add t5, t5, t0
    slli t4, t4, 1
    nn_begin_pairs \range
    p_lb_post_reg t0, a6, a2
    p_lb_post_reg t1, a6, a2
    slt t2, t0, a0
    slt a3, t1, a0
    mul t0, t0, t3
    mul t1, t1, t3
    p_msu t0, t2, t4
    p_msu t1, a3, t4
    p_addnr t0, t5, t6
    p_addnr t1, t5, t6
    nn_end_pairs \range, t0, t1
.endm

.macro nn_define_prelu_sloped name, range
    nn_function \name
    nn_find_slope
    sub t5, t5, t4
    addi a3, a3, 1024 + 128
    nn_begin_pairs \range
    p_lb_post_reg t0, a6, a2
    p_lb_post_reg t1, a6, a2
    p_lb_reg t2, t0, a3
    p_lb_reg t4, t1, a3
    p_min t0, t0, a0
    p_min t1, t1, a0
    mul t0, t0, t3
    mul t1, t1, t3
    p_addnr t0, t5, t6
    p_addnr t1, t5, t6
    add t0, t0, t2
    add t1, t1, t4
    nn_end_pairs \range, t0, t1
.endm

#endif
