/* The microkernels of fixed_levels.h, which gives their arguments. */
#ifndef NN_FIXED_LEVELS_INC
#define NN_FIXED_LEVELS_INC

#include "function.inc"

/* Turns the sum in t3 (high) and t2, with the exponent t6, into a level in t3. It changes a5 and a6. */
.macro nn_level_of
    bnez t3, 5f
    mv t3, t2
    beqz t2, 7f
    li t2, 0
    addi t6, t6, -32
5:  p_fl1 a5, t3
    add t6, t6, a5
    not a6, a5
    sll t3, t3, a6
    srli t2, t2, 1
    srl t2, t2, a5
    or t3, t3, t2
    srli t3, t3, 8
    addi t6, t6, 158 /* one less than the biased exponent: the leading bit adds to it */
    slli a5, t6, 23
    add t3, t3, a5
    sltiu a5, t6, 254
    bnez a5, 7f
    li t3, 0
    bltz t6, 7f
    li t3, 0x7F800000
7:
.endm

.macro nn_define_levels_of_bins name
    nn_function \name
    lw t0, 8(a0) /* count */
    lw t1, 12(a0) /* power */
    lw t4, 16(a0) /* step */
    bge a3, t0, 3f
    addi t1, t1, -1
1:  slli a7, a3, 2
    p_lw_reg t2, a7, a1
    li t3, 0
    mv t6, a4
    beqz t1, 2f
    mulhu t3, t2, t2
    mul t2, t2, t2
2:  nn_level_of
    p_sw_reg t3, a7, a2
    add a3, a3, t4
    blt a3, t0, 1b
3:  ret
.endm

.macro nn_levels_of_bands name, power
    nn_function \name
    lw t0, 8(a0) /* count */
    bge a3, t0, 3f
1:  lw t1, 0(a0) /* bands */
    li t2, 12
    lw t5, 4(a0) /* weights */
    p_mac t1, a3, t2
    lhu t4, 0(t1) /* first */
    lw a6, 8(t1) /* start */
    lw t6, 4(t1) /* exponent */
    lhu t1, 2(t1) /* count */
    slli t4, t4, 2
    add t4, t4, a1
    slli a6, a6, 2
    add t5, t5, a6
    li t2, 0
    li t3, 0
    lp_setup 0, t1, 2f
    p_lw_post a5, 4, t4
    p_lw_post a6, 4, t5
    .if \power == 1
        mul a7, a5, a6
        mulhu a5, a5, a6
    .else
        mulhu a5, a5, a6
        mul a7, a5, a5
        mulhu a5, a5, a5
    .endif
    add t2, t2, a7
    sltu a7, t2, a7
    add t3, t3, a5
2:  add t3, t3, a7
    add t6, t6, a4
    nn_level_of
    lw t4, 16(a0) /* step */
    slli a7, a3, 2
    p_sw_reg t3, a7, a2
    add a3, a3, t4
    blt a3, t0, 1b
3:  ret
.endm

.macro nn_define_levels_of_power_1 name
    nn_levels_of_bands \name, 1
.endm

.macro nn_define_levels_of_power_2 name
    nn_levels_of_bands \name, 2
.endm

/* Turns the level in t0 into its logarithm. It changes t1 to t3. */
.macro nn_logarithm_of_level
    p_max t0, t0, t5
    beqz t6, 4f
    p_min t1, t0, t6
    p_max t0, t0, t6
    srli t2, t0, 23
    srli t3, t1, 23
    sub t3, t2, t3
    p_clipu t3, t3, 6
    p_insert t1, s0, 9, 23
    srl t1, t1, t3
    p_insert t0, s0, 9, 23
    add t0, t0, t1
    srli t1, t0, 1
    sub t0, t0, s1
    p_min t0, t0, t1
    p_mac t0, t2, s1
4:  p_extractu t1, t0, 7, 16
    slli t1, t1, 2
    add t1, t1, t4
    lw t2, 0(t1)
    lw t3, 4(t1)
    p_extractu t1, t0, 14, 2
    sub t3, t3, t2
    mul t3, t3, t1
    srli t0, t0, 23
    addi t0, t0, -127
    p_mac t2, t0, s1
    srai t3, t3, 14
    add t0, t2, t3
    mulh t0, t0, s2
.endm

/* Rounds t0 off by a4 bits, and stores it as an item of a5 bytes. The high byte goes first, so a lone low one replaces it. */
.macro nn_store_steps
    p_addrnr t0, zero, a4
    add t0, t0, s3
    p_max t0, t0, a6
    p_min t0, t0, a7
    srli t1, t0, 8
    p_sb_reg t1, s4, a2
    p_sb_post_reg t0, a5, a2
.endm

.macro nn_define_write_steps name
    nn_function \name
    beqz a3, 3f
    addi sp, sp, -32
    .irp index, 0, 1, 2, 3, 4
        sw s\index, (4*\index)(sp)
    .endr
    .set .Lnn_field, 0
    .irp register, t4, t5, t6, s2, a4, a5, s3, a6, a7
        lw \register, .Lnn_field(a0)
        .set .Lnn_field, .Lnn_field + 4
    .endr
    li s0, 1
    li s1, 0x800000
    addi s4, a5, -1
    neg a4, a4
    p_clipu a4, a4, 6
    p_max a4, a4, s0
    beqz t4, 1f
    lp_setup 0, a3, (5f-4)
    p_lw_post t0, 4, a1
    nn_logarithm_of_level
    nn_store_steps
5:  j 2f
1:  li t4, 150
    lp_setup 0, a3, (2f-4)
    p_lw_post t0, 4, a1
    srli a4, t0, 23
    sub a4, t4, a4
    p_clipu a4, a4, 6
    p_max a4, a4, s0
    p_insert t0, s0, 9, 23
    nn_store_steps
2:  .irp index, 0, 1, 2, 3, 4
        lw s\index, (4*\index)(sp)
    .endr
    addi sp, sp, 32
3:  ret
.endm

#endif
