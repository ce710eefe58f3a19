/* The microkernel for nn_dot_lanes: a0 sums, a1 input, a2 weights, a3 taps, a4 their stride. */
#ifndef NN_PIXEL_INC
#define NN_PIXEL_INC

#include "function.inc"

.macro nn_define_dot_lanes name
    nn_function \name
    lw t3, 0(a0)
    lw t4, 4(a0)
    lw t5, 8(a0)
    lw t6, 12(a0)
    li a6, 0xff /* each picks one lane */
    slli a7, a6, 8
    slli t2, a6, 16
    mv t1, a3
    slli a3, a6, 24
    lp_setup 0, t1, 1f
    p_lw_post a5, 4, a2
    p_lw_post_reg t0, a4, a1
    and t1, a5, a6
    pv_sdotsp_b t3, t0, t1
    and t1, a5, a7
    pv_sdotsp_b t4, t0, t1
    and t1, a5, t2
    pv_sdotsp_b t5, t0, t1
    and t1, a5, a3
1:  pv_sdotsp_b t6, t0, t1
    sw t3, 0(a0)
    sw t4, 4(a0)
    sw t5, 8(a0)
    sw t6, 12(a0)
    ret
.endm

#endif
