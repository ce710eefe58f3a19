/* Microkernels for the `run` functions of kernels/elementwise*.h: a0 arguments, a1 output, a2 and a3 inputs, a4 count. */
#ifndef NN_ELEMENTWISE_INC
#define NN_ELEMENTWISE_INC

#include "function.inc"

/* Two elements a pass, so that nothing waits for a load. Strides are in a5 and a6. Ends the function. */
.macro nn_copy_elements load, store
    srli t2, a4, 1
    beqz t2, 2f
    lp_setup 0, t2, 1f
    \load\()_post_reg t0, a6, a2
    \load\()_post_reg t1, a6, a2
    \store\()_post_reg t0, a5, a1
1:  \store\()_post_reg t1, a5, a1
2:  andi a4, a4, 1
    beqz a4, 3f
    \load\()_post_reg t0, a6, a2
    \store\()_post_reg t0, a5, a1
3:  ret
.endm

.macro nn_define_copy_wide name, load, store
    nn_function \name
    lw a5, 4(a0) /* item strides */
    lw a6, 20(a0)
    nn_copy_elements \load, \store
.endm

/* Bytes that lie together, or that repeat one value, go eight at a time. */
.macro nn_define_copy name
    nn_function \name
    lw a5, 4(a0)
    lw a6, 20(a0)
    li t0, 1
    srli t2, a4, 3
    bne a5, t0, 7f
    bgtu a6, t0, 7f
    beqz t2, 7f
    andi a4, a4, 7
    beqz a6, 5f
    lp_setup 0, t2, 4f
    p_lw_post t0, 4, a2
    p_lw_post t1, 4, a2
    p_sw_post t0, 4, a1
4:  p_sw_post t1, 4, a1
    bnez a4, 7f
    ret
5:  lbu t0, 0(a2)
    li t1, 0x01010101
    mul t0, t0, t1
    lp_setup 0, t2, 6f
    p_sw_post t0, 4, a1
6:  p_sw_post t0, 4, a1
7:  nn_copy_elements p_lbu, p_sb
.endm

.macro nn_define_flip name
    nn_function \name
    li t3, 0x80808080
    srli t2, a4, 3
    beqz t2, 2f
    lp_setup 0, t2, 1f
    p_lw_post t0, 4, a2
    p_lw_post t1, 4, a2
    xor t0, t0, t3
    xor t1, t1, t3
    p_sw_post t0, 4, a1
1:  p_sw_post t1, 4, a1
2:  andi a4, a4, 7
    beqz a4, 4f
    lp_setup 0, a4, 3f
    p_lbu_post t0, 1, a2
    xor t0, t0, t3
3:  p_sb_post t0, 1, a1
4:  ret
.endm

/* `table` is `shared`, or `own` if it is the second operand. */
.macro nn_define_lookup name, table
    nn_function \name
    .ifc \table, shared
        lw a3, 48(a0)
    .endif
    lw a5, 4(a0)
    lw a6, 20(a0)
    .ifc \table, shared /* adjacent bytes go as words, which spares the banks of L1 */
        srli t2, a4, 2
        li t0, 1
        beqz t2, 5f
        bne a5, t0, 5f
        bne a6, t0, 5f
        andi a4, a4, 3
        p_lw_post t4, 4, a2 /* it stays a word ahead, which may pass the last */
        lp_setup 0, t2, 4f
        andi t0, t4, 255
        p_extractu t1, t4, 8, 8
        p_lbu_reg t0, t0, a3
        p_extractu t2, t4, 8, 16
        p_lbu_reg t1, t1, a3
        srli t3, t4, 24
        p_lbu_reg t2, t2, a3
        p_lbu_reg t3, t3, a3
        pv_packlo_b t0, t1, t0
        p_lw_post t4, 4, a2
        pv_packhi_b t0, t3, t2
4:      p_sw_post t0, 4, a1
        addi a2, a2, -4
    .endif
5:  srli t2, a4, 1
    beqz t2, 2f
    lp_setup 0, t2, 1f
    p_lbu_post_reg t0, a6, a2
    p_lbu_post_reg t1, a6, a2
    p_lbu_reg t0, t0, a3
    p_lbu_reg t1, t1, a3
    p_sb_post_reg t0, a5, a1
1:  p_sb_post_reg t1, a5, a1
2:  andi a4, a4, 1
    beqz a4, 3f
    lbu t0, 0(a2)
    p_lbu_reg t0, t0, a3
    sb t0, 0(a1)
3:  ret
.endm

/* For each kind of product: what it keeps in s0 and s1, and the next product in t0. */
.macro nn_prepare_multiply
    lw s0, 60(a0) /* the inputs' zero points */
    lw s1, 64(a0)
.endm

.macro nn_product_multiply
    p_lb_post_reg t0, a6, a2
    p_lb_post_reg t1, a7, a3
    sub t0, t0, s0
    sub t1, t1, s1
    mul t0, t0, t1
.endm

.macro nn_prepare_terms
    lw s0, 48(a0) /* the inputs' tables */
    addi s1, s0, 1024
.endm

.macro nn_product_terms combine=add
    p_lbu_post_reg t0, a6, a2
    p_lbu_post_reg t1, a7, a3
    slli t0, t0, 2
    slli t1, t1, 2
    p_lw_reg t0, t0, s0
    p_lw_reg t1, t1, s1
    \combine t0, t0, t1
.endm

.macro nn_prepare_squared_difference
    nn_prepare_terms
.endm

.macro nn_product_squared_difference
    nn_product_terms sub
    mul t0, t0, t0
.endm

.macro nn_define_product_high name, kind
    nn_function \name
    addi sp, sp, -16
    sw s0, 0(sp)
    sw s1, 4(sp)
    lw a5, 4(a0)
    lw a6, 20(a0)
    lw a7, 36(a0)
    lw t2, 52(a0) /* multiplier, shift, zero point, low, high */
    lb t3, 56(a0)
    lb t4, 57(a0)
    lb t5, 58(a0)
    lb t6, 59(a0)
    nn_prepare_\kind
    lp_setup 0, a4, 1f
    nn_product_\kind
    slli t0, t0, 2
    mulh t0, t0, t2
    srai t1, t0, 31
    ori t1, t1, 1
    p_addrnr t0, t1, t3
    add t0, t0, t4
    p_max t0, t0, t5
    p_min t0, t0, t6
1:  p_sb_post_reg t0, a5, a1
    lw s0, 0(sp)
    lw s1, 4(sp)
    addi sp, sp, 16
    ret
.endm

/* `extreme` is min or max. Adjacent bytes go four at a time. */
.macro nn_define_extreme name, extreme
    nn_function \name
    lw a5, 4(a0)
    lw a6, 20(a0)
    lw a7, 36(a0)
    lb t5, 58(a0) /* low and high */
    lb t6, 59(a0)
    li t0, 1
    srli t2, a4, 2
    bne a5, t0, 2f
    bne a6, t0, 2f
    bne a7, t0, 2f
    beqz t2, 2f
    andi a4, a4, 3
    lp_setup 0, t2, 1f
    p_lw_post t0, 4, a2
    p_lw_post t1, 4, a3
    pv_\extreme\()_b t0, t0, t1
    pv_max_sc_b t0, t0, t5
    pv_min_sc_b t0, t0, t6
1:  p_sw_post t0, 4, a1
    beqz a4, 4f
2:  lp_setup 0, a4, 3f
    p_lb_post_reg t0, a6, a2
    p_lb_post_reg t1, a7, a3
    p_\extreme t0, t0, t1
    p_max t0, t0, t5
    p_min t0, t0, t6
3:  p_sb_post_reg t0, a5, a1
4:  ret
.endm

#endif
