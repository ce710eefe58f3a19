/* Sums of int8, four channels to a word. */
#ifndef NN_LANES_INC
#define NN_LANES_INC

#include "function.inc"

/* The microkernel for nn_sum_lanes: a0 sums, a1 corner, a2 rows, a3 columns, a4 and a5 their strides. */
.macro nn_define_sum_lanes name
    nn_function \name
    lw t3, 0(a0)
    lw t4, 4(a0)
    lw t5, 8(a0)
    lw t6, 12(a0)
    mul t0, a3, a5
    lp_setup 1, a2, 2f
    li a2, 0x1 /* each picks one lane */
    li a6, 0x100
    li a7, 0x10000
    li t2, 0x1000000
    lp_setup 0, a3, 1f
    p_lw_post_reg t1, a5, a1
    pv_sdotsp_b t3, t1, a2
    pv_sdotsp_b t4, t1, a6
    pv_sdotsp_b t5, t1, a7
1:  pv_sdotsp_b t6, t1, t2
    sub a1, a1, t0
2:  add a1, a1, a4
    sw t3, 0(a0)
    sw t4, 4(a0)
    sw t5, 8(a0)
    sw t6, 12(a0)
    ret
.endm

#endif
