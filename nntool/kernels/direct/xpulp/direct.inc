/* Microkernels for kernels/direct.h. */
#ifndef NN_DIRECT_INC
#define NN_DIRECT_INC

#include "function.inc"

/* The microkernel for nn_centered_dot: a0 input, a1 weights, a2 depth, a3 and a4 their zero points. */
.macro nn_define_centered_dot name
    nn_function \name
    mul a5, a3, a4
    mul a5, a5, a2
    li a6, 0 /* the sum of the inputs */
    li a7, 0 /* and of the weights */
    srli t2, a2, 2
    andi a2, a2, 3
    beqz t2, 2f
    lp_setup 0, t2, 1f
    p_lw_post t0, 4, a0
    p_lw_post t1, 4, a1
    pv_sdotsp_sci_b a6, t0, 1
    pv_sdotsp_sci_b a7, t1, 1
1:  pv_sdotsp_b a5, t0, t1
2:  beqz a2, 4f
    lp_setup 0, a2, 3f
    p_lb_post t0, 1, a0
    p_lb_post t1, 1, a1
    add a6, a6, t0
    add a7, a7, t1
3:  p_mac a5, t0, t1
4:  mul a6, a6, a4
    p_mac a6, a7, a3
    sub a0, a5, a6
    ret
.endm

#endif
