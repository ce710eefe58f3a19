/* The microkernel for nn_sum_bytes: a0 row, a1 count, a2 start. */
#ifndef NN_BYTE_SUM_INC
#define NN_BYTE_SUM_INC

#include "function.inc"

.macro nn_define_sum_bytes name
    nn_function \name
    srli a3, a1, 3
    andi a1, a1, 7
    beqz a3, 2f
    lp_setup 0, a3, 1f
    p_lw_post t0, 4, a0
    p_lw_post t1, 4, a0
    pv_sdotsp_sci_b a2, t0, 1
1:  pv_sdotsp_sci_b a2, t1, 1
2:  beqz a1, 4f
    lp_setup 0, a1, 3f
    p_lb_post t0, 1, a0
3:  add a2, a2, t0
4:  mv a0, a2
    ret
.endm

#endif
