/* The microkernel for nn_float32_to_byte_guessed: a0 arguments, a1 output, a2 input, a4 count. */
#ifndef NN_QUANTIZE_INC
#define NN_QUANTIZE_INC

#include "function.inc"

/* Both operands are dense. The loop takes a NaN for an infinity, whose slope alone is odd, and a second loop mends that. */
.macro nn_define_guessed_steps name
    nn_function \name
    lw a3, 48(a0) /* the slopes */
    lw a5, 1024(a3) /* the zero point, the least guess and the largest */
    lw a6, 1028(a3)
    lw a7, 1032(a3)
    slli t0, a6, 2
    addi a0, a3, 1036
    sub a0, a0, t0 /* the thresholds, by guess */
    slli a5, a5, 20
    li t5, 1 << 14
    li t6, 0
    p_lw_post t0, 4, a2 /* it stays a word ahead, which may pass the last */
    lp_setup 0, a4, 1f
    srli t1, t0, 23
    slli t1, t1, 1
    p_lh_reg t1, t1, a3
    p_extractu t2, t0, 14, 9
    add t2, t2, t5
    mul t2, t2, t1
    or t6, t6, t1
    p_addn t2, t2, a5, 20
    p_max t2, t2, a6
    p_min t2, t2, a7
    slli t1, t2, 2
    p_lw_reg t1, t1, a0
    p_abs t3, t0
    p_lw_post t0, 4, a2
    sltu t1, t1, t3
    add t2, t2, t1
1:  p_sb_post t2, 1, a1
    andi t6, t6, 1
    beqz t6, 4f
    srai a5, a5, 20
    li t6, 0xff000000
2:  lw t0, -8(a2)
    addi a2, a2, -4
    addi a1, a1, -1
    addi a4, a4, -1
    slli t0, t0, 1
    bleu t0, t6, 3f
    sb a5, 0(a1)
3:  bnez a4, 2b
4:  ret
.endm

#endif
