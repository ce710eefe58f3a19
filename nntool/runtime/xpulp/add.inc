/* The `run` function nn_add_scaled of kernels/elementwise.h: a0 arguments, a1 output, a2 and a3 inputs, a4 count. */
#ifndef NN_ADD_INC
#define NN_ADD_INC

#include "function.inc"

.macro nn_define_add_scaled name
    nn_function \name
    lw t3, 48(a0) /* table */
    lw a5, 4(a0)  /* item strides */
    lw a6, 20(a0)
    lw a7, 36(a0)
    lb t5, 56(a0) /* shift, low, high */
    lb t6, 58(a0)
    lb a0, 59(a0)
    addi t4, t3, 1024
    lp_setup 0, a4, 1f
    p_lbu_post_reg t0, a6, a2
    p_lbu_post_reg t1, a7, a3
    slli t0, t0, 2
    slli t1, t1, 2
    p_lw_reg t0, t0, t3
    p_lw_reg t1, t1, t4
    p_addnr t0, t1, t5
    p_max t0, t0, t6
    p_min t0, t0, a0
1:  p_sb_post_reg t0, a5, a1
    ret
.endm

#endif
