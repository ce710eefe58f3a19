/* Microkernels for kernels/correlation.h. */
#ifndef NN_CORRELATION_INC
#define NN_CORRELATION_INC

#include "function.inc"
#include "requantize.inc"

/* The microkernel for nn_widen_line: a0 plane, a1 input, a2 its step, a3 count, a4 zero point. */
.macro nn_define_widen_line name
    nn_function \name
    lp_setup 0, a3, 1f
    p_lb_post_reg t0, a2, a1
    sub t0, t0, a4
1:  p_sh_post t0, 2, a0
    ret
.endm

/* The microkernel for nn_correlate_row_FORM: a0 arguments, a1 plane, a2 filter, a3 output, a4 start. */
.macro nn_define_correlate_row name, form
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    lw s4, 24(a0) /* pairs */
    lw s5, 28(a0) /* width */
    lw s6, 40(a0) /* output.columns */
    lw s7, 48(a0) /* output.pixel_stride */
    lw s8, 52(a0) /* window.rows */
    lw s9, 64(a0) /* window.stride_x */
    lw t0, 68(a0) /* window.dilation_y */
    slli s9, s9, 1
    mul s5, s5, t0
    sub s5, s5, s4
    sub s5, s5, s4
    slli s5, s5, 1 /* from the end of a row of taps to the next */
1:  .irp pointer, t3, t4, t5, t6
        mv \pointer, a1
        add a1, a1, s9
    .endr
    .irp sum, s0, s1, s2, s3
        mv \sum, a4
    .endr
    mv a5, a2
    lp_setup 1, s8, 3f
    lp_setup 0, s4, 2f
    p_lw_post a7, 4, a5
    p_lw_post t0, 4, t3
    p_lw_post t1, 4, t4
    p_lw_post t2, 4, t5
    p_lw_post a6, 4, t6
    pv_sdotsp_h s0, t0, a7
    pv_sdotsp_h s1, t1, a7
    pv_sdotsp_h s2, t2, a7
2:  pv_sdotsp_h s3, a6, a7
    add t3, t3, s5
    add t4, t4, s5
    add t5, t5, s5
3:  add t6, t6, s5
    mv a5, a0
    nn_load_\form a5, t0, t1, t2, a6, a7
    nn_apply_\form s0, s1, t3, t4, t0, t1, t2, a6, a7
    nn_apply_\form s2, s3, t3, t4, t0, t1, t2, a6, a7
    .irp sum, s0, s1, s2, s3
        addi s6, s6, -1
        p_sb_post_reg \sum, s7, a3
        beqz s6, 4f
    .endr
    j 1b
4:  nn_each_saved lw
    addi sp, sp, 64
    ret
.endm

#endif
