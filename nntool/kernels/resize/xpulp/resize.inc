/* The microkernel for nn_resize_nearest: a0 arguments, a1 output, a2 and a3 the taps down and across, a4 count. */
#ifndef NN_RESIZE_INC
#define NN_RESIZE_INC

#include "function.inc"

/* Copies `width` bytes of every pixel, then the next ones. The last piece may repeat bytes of the one before. */
.macro nn_copy_pieces width
    addi a7, a7, -\width /* where the last piece starts */
    li a0, -\width
1:  addi a0, a0, \width
    p_min a0, a0, a7
    add t3, a1, a0
    mv t4, a3
    lp_setup 0, a4, 2f
    p_lw_post t0, 4, t4
    add t2, a2, a0
    p_mac t2, t0, a5
    .if \width == 8
        lw t1, 4(t2)
        lw t0, 0(t2)
        sw t1, 4(t3)
2:      p_sw_post_reg t0, a6, t3
    .elseif \width == 4
        lw t0, 0(t2)
2:      p_sw_post_reg t0, a6, t3
    .else
        lbu t0, 0(t2)
2:      p_sb_post_reg t0, a6, t3
    .endif
    blt a0, a7, 1b
    ret
.endm

/* Long pixels go one by one, since all cores would take pieces of them from the same few banks. */
.macro nn_copy_long_pixels
    srli t5, a7, 3
    addi a7, a7, -8
    lp_setup 1, a4, 2f
    p_lw_post t0, 4, a3
    mv t2, a2
    mv t3, a1
    p_mac t2, t0, a5
    add t4, t2, a7
    lp_setup 0, t5, 1f
    p_lw_post t0, 4, t2
    p_lw_post t1, 4, t2
    p_sw_post t0, 4, t3
1:  p_sw_post t1, 4, t3
    lw t0, 0(t4)
    lw t1, 4(t4)
    add t3, a1, a7
    sw t0, 0(t3)
    sw t1, 4(t3)
2:  add a1, a1, a6
    ret
.endm

.macro nn_define_resize_nearest name
    nn_function \name
    lw t0, 0(a2)
    lw a2, 0(a0) /* the input, and its strides */
    lw t1, 12(a0)
    lw a5, 16(a0)
    lw t2, 48(a0) /* its first row and column */
    lw t3, 52(a0)
    lw a6, 36(a0) /* the output's pixel stride */
    lw a7, 64(a0) /* bytes */
    sub t0, t0, t2
    p_mac a2, t0, t1
    p_msu a2, t3, a5
    li t0, 8
    blt a7, t0, 4f
    li t0, 32
    bge a7, t0, 3f
    nn_copy_pieces 8
3:  nn_copy_long_pixels
4:  li t0, 4
    blt a7, t0, 5f
    nn_copy_pieces 4
5:  nn_copy_pieces 1
.endm

#endif
