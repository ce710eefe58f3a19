/* The search for the largest int16, such as a clip's peak. */
#ifndef NN_REDUCE_INC
#define NN_REDUCE_INC

#include "function.inc"

/* The microkernel for nn_largest_half: a0 the largest so far, a1 values, a2 their count. */
.macro nn_define_largest_half name
    nn_function \name
    srli a4, a2, 2
    beqz a4, 2f
    andi a2, a2, 3
    li t2, 0x80008000
    lp_setup 0, a4, 1f
    p_lw_post t0, 4, a1
    p_lw_post t1, 4, a1
    pv_max_h t2, t2, t0
1:  pv_max_h t2, t2, t1
    p_exths t0, t2
    srai t1, t2, 16
    p_max a0, a0, t0
    p_max a0, a0, t1
    beqz a2, 4f
2:  lp_setup 0, a2, 3f
    p_lh_post t0, 2, a1
3:  p_max a0, a0, t0
4:  ret
.endm

#endif
