/* Sums of products of int16, two to an instruction. */
#ifndef NN_CEPSTRUM_INC
#define NN_CEPSTRUM_INC

#include "function.inc"

/* The microkernel for nn_dot_halves: a0 and a1 the factors, a2 their count. */
.macro nn_define_dot_halves name
    nn_function \name
    mv a3, a0
    li a0, 0
    srli a4, a2, 2
    andi a2, a2, 3
    beqz a4, 2f
    lp_setup 0, a4, 1f
    p_lw_post t0, 4, a3
    p_lw_post t1, 4, a1
    p_lw_post t2, 4, a3
    p_lw_post t3, 4, a1
    pv_sdotsp_h a0, t0, t1
1:  pv_sdotsp_h a0, t2, t3
2:  bnez a2, 3f
    ret
3:  lp_setup 0, a2, 4f
    p_lh_post t0, 2, a3
    p_lh_post t1, 2, a1
4:  p_mac a0, t0, t1
    ret
.endm

#endif
