/* The search for the largest int16, such as a clip's peak, and the means of int8 channels. */
#ifndef NN_REDUCE_INC
#define NN_REDUCE_INC

#include "function.inc"
#include "requantize.inc"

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

/* The microkernel for nn_mean_lanes: a0 arguments, a1 output, a2 its stride, a3 input, a4 blocks. */
.macro nn_define_mean_lanes name
    nn_function \name
    lp_setup 1, a4, 2f
    lw t3, 48(a0) /* start */
    lw a4, 24(a0) /* depth */
    lw a5, 36(a0) /* its stride */
    .irp sum, t4, t5, t6
        mv \sum, t3
    .endr
    mv t0, a3
    li t2, 0x1 /* each picks one lane */
    li a6, 0x100
    li a7, 0x10000
    lp_setup 0, a4, 1f
    p_lw_post_reg t1, a5, t0
    slli a4, t2, 24 /* in the shadow of the load */
    pv_sdotsp_b t3, t1, t2
    pv_sdotsp_b t4, t1, a6
    pv_sdotsp_b t5, t1, a7
1:  pv_sdotsp_b t6, t1, a4
    mv t0, a0
    nn_load_high t0, t1, t2, a5, a6, a7
    .irp sum, t3, t4, t5, t6
        nn_apply_one_high \sum, t0, t1, t2, a5, a6, a7
        p_sb_post_reg \sum, a2, a1
    .endr
2:  addi a3, a3, 4
    ret
.endm

#endif
