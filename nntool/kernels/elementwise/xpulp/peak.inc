/* The microkernel for the run of kernels/peak.h: a0 arguments, a1 output, a2 levels, a3 the peak, a4 count. */
#ifndef NN_PEAK_INC
#define NN_PEAK_INC

#include "function.inc"

/* Adds to `sum` the height at `place` of the lines between `points`. It uses t1 to t3. */
.macro nn_add_height sum, place, points
    srai t1, \place, 8
    slli t1, t1, 2
    add t1, t1, \points
    lw t2, 0(t1)
    lw t3, 4(t1)
    andi t1, \place, 255
    sub t3, t3, t2
    mul t3, t3, t1
    add \sum, \sum, t2
    p_addrn t3, t3, zero, 8
    add \sum, \sum, t3
.endm

.macro nn_define_peak_normalization name
    nn_function \name
    lw a5, 4(a0) /* item strides */
    lw a6, 20(a0)
    lw a0, 48(a0) /* the tables */
    lh t0, 0(a3)
    li t4, 0x10000
    p_abs t0, t0
    seqz t1, t0
    add t0, t0, t1
    addi t5, a0, 64 /* the fractions, which follow the last octave */
    mv t6, t5
1:  slli t0, t0, 1
    addi t6, t6, -4
    bltu t0, t4, 1b
    lw a3, 0(t6)
    sub t0, t0, t4
    nn_add_height a3, t0, t5
    p_addrn a3, a3, zero, 8
    lw a7, 1092(a0) /* floor */
    addi a0, a0, 1096 + 4 * 128
    lp_setup 0, a4, 2f
    p_lh_post_reg t0, a6, a2
    sub t0, t0, a3
    p_max t0, t0, a7
    p_clip t0, t0, 16
    nn_add_height t0, t0, a0
    p_clip t0, t0, 16
2:  p_sh_post_reg t0, a5, a1
    ret
.endm

#endif
