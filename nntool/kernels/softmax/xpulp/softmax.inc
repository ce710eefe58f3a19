/* Microkernels for kernels/softmax.h: a0 input, a1 length, a2 top, a3 exponentials. Each reads a little past the row. */
#ifndef NN_SOFTMAX_INC
#define NN_SOFTMAX_INC

#include "function.inc"

/* Leaves the first input's exponential at a3 + t1, and -4 in a2. */
.macro nn_start_exps
    p_lb_post t0, 1, a0
    slli a2, a2, 2
    add a3, a3, a2
    li a2, -4
    mul t1, t0, a2
.endm

/* The microkernel for nn_sum_of_exps, for sums that fit in a word. */
.macro nn_define_sum_of_exps name
    nn_function \name
    li a4, 0
    beqz a1, 2f
    nn_start_exps
    lp_setup 0, a1, 1f
    p_lb_post t0, 1, a0
    p_lw_reg t2, t1, a3
    mul t1, t0, a2
    p_addurn t2, t2, zero, 12
1:  add a4, a4, t2
2:  mv a0, a4
    li a1, 0
    ret
.endm

/* nn_multiply_q31. It overwrites t0. */
.macro nn_q31 product, a, b
    mul t0, \a, \b
    mulh \product, \a, \b
    srli t0, t0, 30
    slli \product, \product, 2
    p_addrn \product, \product, t0, 1
.endm

/* The microkernel for nn_shares_int8: a4 and a5 the sum, a6 output. */
.macro nn_define_shares name
    nn_function \name
    beqz a1, 4f
    li t3, 0 /* the reciprocal, which stays 0 from a sum of 2^28 on */
    li a7, 31
    srli t0, a4, 28
    or t0, t0, a5
    bnez t0, 2f
    p_fl1 a7, a4
    li t0, 30
    sub t0, t0, a7
    sll a4, a4, t0
    addi a7, a7, 4 /* the shift */
    li t3, -1010580540
    nn_q31 t3, t3, a4
    li t0, 1515870810
    add t3, t3, t0
    li t2, 1 << 29
    li t0, 3
    lp_setup 0, t0, 1f
    nn_q31 t1, a4, t3
    sub t1, t2, t1
    nn_q31 t1, t1, t3
    slli t1, t1, 2
1:  add t3, t3, t1
    slli t3, t3, 1
    li t0, 0x7fffffff
    p_minu t3, t3, t0
    slli t3, t3, 1
2:  nn_start_exps
    li t4, 1
    li t5, -255 /* rounds, and adds the zero point */
    lp_setup 0, a1, 3f
    p_lw_reg t2, t1, a3
    p_lb_post t0, 1, a0
    slli t2, t2, 1
    mul t1, t0, a2
    mulhu t2, t2, t3
    p_addunr t2, t4, a7
    p_addn t2, t2, t5, 1
    p_clip t2, t2, 8
3:  p_sb_post t2, 1, a6
4:  ret
.endm

/* The microkernel for nn_look_up_shares: a2 lowest, a3 shares, a4 output. */
.macro nn_define_look_up_shares name
    nn_function \name
    p_lb_post t0, 1, a0
    sub a3, a3, a2
    lp_setup 0, a1, 1f
    p_max t1, t0, a2
    p_lb_reg t1, t1, a3
    p_lb_post t0, 1, a0
1:  p_sb_post t1, 1, a4
    ret
.endm

#endif
