/* Microkernels for the `windows` of pool.h: a0 arguments, a1 output, a2 corner, a3 rows, a4 columns, a5 channels,
 * a6 count. Each takes a few channels of all the windows, then the next few, and may read past the last channel. */
#ifndef NN_POOL_INC
#define NN_POOL_INC

#include "function.inc"

/* s0 and s1 step from tap to tap, s2 and s3 from one window's input and output to the next's. s4 is low and s5 high. */
.macro nn_begin_pool name
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    lw s0, 16(a0)
    lw s1, 12(a0)
    lw s2, 60(a0)
    lw s3, 36(a0)
    lw s4, 40(a0)
    lw s5, 44(a0)
    mul s2, s2, s0
    p_msu s1, a4, s0
.endm

/* Starts on the next channels. s6 and s7 are a window's input and output, and a7 counts the windows down. */
.macro nn_begin_windows
1:  mv s6, a2
    mv s7, a1
    mv a7, a6
.endm

/* Stores the words in t0 and t1, or as many of their bytes as there are channels, and ends the function. */
.macro nn_end_pool channels
    addi a7, a7, -1
    add s6, s6, s2
    bltz a5, 7f
    .if \channels == 8
        sw t1, 4(s7)
    .endif
    p_sw_post_reg t0, s3, s7
5:  bnez a7, 2b
    addi a1, a1, \channels
    addi a2, a2, \channels
    bgtz a5, 1b
    nn_each_saved lw
    addi sp, sp, 64
    ret
7:  mv t2, s7
    add s7, s7, s3
    .if \channels == 8
        andi t3, a5, 4
        beqz t3, 8f
        p_sw_post t0, 4, t2
        mv t0, t1
    .endif
8:  andi t3, a5, 3
    beqz t3, 5b
    lp_setup 0, t3, 9f
    p_sb_post t0, 1, t2
9:  srli t0, t0, 8
    j 5b
.endm

.macro nn_define_window_maxima name
    nn_begin_pool \name
    pv_add_sc_b s4, zero, s4
    nn_begin_windows
    addi a5, a5, -8
2:  mv t0, s4
    mv t1, s4
    mv t2, s6
    lp_setup 1, a3, 4f
    lp_setup 0, a4, 3f
    lw t5, 4(t2)
    p_lw_post_reg t4, s0, t2
    pv_max_b t1, t1, t5
3:  pv_max_b t0, t0, t4
4:  add t2, t2, s1
    pv_min_sc_b t0, t0, s5
    pv_min_sc_b t1, t1, s5
    nn_end_pool 8
.endm

/* With `reciprocal`, for up to 128 taps, a product takes the place of the `quotient`. Its factor is a little too
 * large, which sends ties away from zero, but moves no sum of 255 a tap by half a step of 1 / taps. */
.macro nn_define_window_averages name, division
    nn_begin_pool \name
    lw ra, 92(a0) /* offset */
    mul s8, a3, a4
    mul gp, ra, s8 /* each sum starts from this */
    .ifc \division, reciprocal
        li t0, 1 << 23
        divu s8, t0, s8
        addi s8, s8, 1
        slli ra, ra, 23
    .endif
    li s9, 0x100 /* each picks one lane */
    li s10, 0x10000
    li s11, 0x1000000
    li a0, 1
    nn_begin_windows
    addi a5, a5, -4
2:  .irp sum, t0,t1,t3,t4
        mv \sum, gp
    .endr
    mv t2, s6
    lp_setup 1, a3, 4f
    lp_setup 0, a4, 3f
    p_lw_post_reg t5, s0, t2
    pv_sdotsp_b t0, t5, a0
    pv_sdotsp_b t1, t5, s9
    pv_sdotsp_b t3, t5, s10
3:  pv_sdotsp_b t4, t5, s11
4:  add t2, t2, s1
    .ifc \division, reciprocal
        .irp sum, t0,t1,t3,t4
            mul \sum, \sum, s8
        .endr
        .irp sum, t0,t1,t3,t4
            p_subrn \sum, \sum, ra, 23
        .endr
    .else
        srli t6, s8, 1
        .irp sum, t0,t1,t3,t4
            srai t5, \sum, 31
            ori t5, t5, 1
            p_mac \sum, t5, t6
            div \sum, \sum, s8
            sub \sum, \sum, ra
        .endr
    .endif
    pv_packlo_b t0, t1, t0
    pv_packhi_b t0, t4, t3
    pv_max_sc_b t0, t0, s4
    pv_min_sc_b t0, t0, s5
    nn_end_pool 4
.endm

#endif
