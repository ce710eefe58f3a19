/* The `blocks` of pixel.h: a0 arguments, a1 first channel, a2 step. The sums are t3 to t6, and a3 walks a block's constants. */
#ifndef NN_PIXEL_INC
#define NN_PIXEL_INC

#include "dense.inc"
#include "function.inc"
#include "requantize.inc"

/* Both take the input in a4 and the depth in a5. The last word of the input may pass its end, where the weights are zero. */
.macro nn_pixel_dot
    addi a5, a5, 3
    srli a5, a5, 2
    lp_setup 0, a5, 2f
    p_lw_post a5, 4, a4
    .irp weight, t0, t1, t2, a6
        p_lw_post \weight, 4, a3
    .endr
    pv_sdotsp_b t3, a5, t0
    pv_sdotsp_b t4, a5, t1
    pv_sdotsp_b t5, a5, t2
2:  pv_sdotsp_b t6, a5, a6
.endm

.macro nn_pixel_lanes
    add a4, a4, a1
    lw a7, 24(a0)
    li t2, 0xff00 /* each picks one lane */
    slli a6, t2, 8
    lp_setup 0, a5, 2f
    p_lw_post a5, 4, a3
    p_lw_post_reg t0, a7, a4
    andi t1, a5, 0xff
    pv_sdotsp_b t3, t0, t1
    and t1, a5, t2
    pv_sdotsp_b t4, t0, t1
    and t1, a5, a6
    pv_sdotsp_b t5, t0, t1
    srai a5, a5, 24
    srai t0, t0, 24
2:  p_mac t6, t0, a5
.endm

.macro nn_define_pixel name, sums, form
    nn_function \name
1:  lw a3, 16(a0)
    srli a4, a1, 2
    mul a4, a4, a3
    lw a3, 8(a0)
    lw a5, 20(a0)
    add a3, a3, a4
    lw a4, 0(a0)
    .irp sum, t3, t4, t5, t6
        p_lw_post \sum, 4, a3
    .endr
    nn_pixel_\sums
    lw a5, 12(a0)
    lw a4, 4(a0)
    li a6, 4
    sub a5, a5, a1
    p_min a5, a5, a6
    add a4, a4, a1
    lp_setup 0, a5, 3f
    nn_load_high a3, t0, t1, t2, a5, a6
    .ifc \form, high
        slli t3, t3, 2
        mulh t3, t3, t0
        lw t0, 28(a0)
        srai a7, t3, 31
        ori a7, a7, 1
        and a7, a7, t0
        p_addrnr t3, a7, t1
        add t3, t3, t2
        p_max t3, t3, a5
        p_min t3, t3, a6
    .else
        nn_apply_one_full t3, a7, t0, t1, t2, a5, a6
    .endif
    p_sb_post t3, 1, a4
    mv t3, t4
    mv t4, t5
3:  mv t5, t6
    lw a5, 12(a0)
    add a1, a1, a2
    blt a1, a5, 1b
    ret
.endm

/* A dense layer of 4 or 2 bits, with the registers of dense.inc. s0 is the first channel, and s1 the step. */
.macro nn_define_pixel_dense name, bits
    nn_function \name
    addi sp, sp, -16
    sw s0, 0(sp)
    sw s1, 4(sp)
    mv s0, a1
    mv s1, a2
6:  lw a3, 16(a0)
    srli a2, s0, 2
    lw t0, 8(a0)
    mul a2, a2, a3
    lw a3, 20(a0)
    lw a1, 0(a0)
    add a2, a2, t0
    nn_packed_sums \bits
    lw a3, 12(a0)
    lw a1, 4(a0)
    lw t3, 32(a0)
    lw t4, 36(a0)
    lw t5, 40(a0)
    li t0, 4
    sub t1, a3, s0
    p_min t1, t1, t0
    add a1, a1, s0
    slli t3, t3, 1
    lp_setup 0, t1, 7f
    p_lw_post t0, 4, a2
    p_lw_post t2, 4, a2
    .if \bits == 4
        slli a4, a4, 1
    .else
        srai a4, a4, 1
    .endif
    nn_apply_q31 a4, t3, t4, t5
    p_sb_post a4, 1, a1
    mv a4, a5
    mv a5, a6
7:  mv a6, a7
    add s0, s0, s1
    blt s0, a3, 6b
    lw s0, 0(sp)
    lw s1, 4(sp)
    addi sp, sp, 16
    ret
    nn_packed_rest \bits
.endm

#endif
