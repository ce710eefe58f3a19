/* The `dot_pair` that input_products.h has in C:
 * void NAME(nn_sum sums[8], const int8_t *first, const int8_t *second, const int8_t *weights, int depth).
 * The last word of an input may pass its end, where the weights are zero. */
#ifndef NN_DOT_PAIR_INC
#define NN_DOT_PAIR_INC

#include "function.inc"

.macro nn_define_dot_pair name
    nn_function \name
    addi sp, sp, -16
    sw s0, 0(sp)
    sw s1, 4(sp)
    .irp sum, t0, t1, t2, t3, t4, t5, t6, a5
        li \sum, 0
    .endr
    addi a4, a4, 3
    srli a4, a4, 2
    lp_setup 0, a4, 1f
    p_lw_post a6, 4, a1
    p_lw_post s0, 4, a3
    p_lw_post a7, 4, a2
    p_lw_post s1, 4, a3
    pv_sdotsp_b t0, a6, s0
    pv_sdotsp_b t4, a7, s0
    p_lw_post s0, 4, a3
    pv_sdotsp_b t1, a6, s1
    pv_sdotsp_b t5, a7, s1
    p_lw_post s1, 4, a3
    pv_sdotsp_b t2, a6, s0
    pv_sdotsp_b t6, a7, s0
    pv_sdotsp_b t3, a6, s1
1:  pv_sdotsp_b a5, a7, s1
    .irp sum, t0, t1, t2, t3, t4, t5, t6, a5
        p_sw_post \sum, 4, a0
    .endr
    lw s0, 0(sp)
    lw s1, 4(sp)
    addi sp, sp, 16
    ret
.endm

#endif
