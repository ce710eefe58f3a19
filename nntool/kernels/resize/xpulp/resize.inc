/* Microkernels for the runs of resize.h: a0 arguments, a1 output, a2 and a3 the taps down and across, a4 count. */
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

/* Weighs each of the four neighbours by a product of both weights. `load` reads a signed or an unsigned byte. */
.macro nn_define_bilinear name, load
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    lw s0, 0(a2) /* the two rows, and the weight of the second */
    lw s1, 4(a2)
    lw s2, 8(a2)
    lw a2, 0(a0) /* the input, and its strides */
    lw t1, 12(a0)
    lw a5, 16(a0)
    lw t2, 48(a0) /* its first row and column */
    lw t3, 52(a0)
    lw a6, 36(a0) /* the output's pixel stride */
    lw a7, 64(a0) /* bytes */
    sub s1, s1, s0
    sub s0, s0, t2
    mul s1, s1, t1 /* to the lower row */
    p_mac a2, s0, t1
    p_msu a2, t3, a5
    sub a6, a6, a7
    slli s3, s2, 10
    li s4, 1 << 20
    lp_setup 1, a4, 2f
    p_lw_post t0, 4, a3
    p_lw_post s5, 4, a3
    p_lw_post t4, 4, a3
    sub s5, s5, t0
    mul s5, s5, a5 /* to the right column */
    mul t6, t4, s2 /* the weights go to t3 to t6 */
    add s6, s5, s1
    mv a0, a2
    p_mac a0, t0, a5
    slli t4, t4, 10
    sub t5, s3, t6
    sub t3, s4, t4
    sub t3, t3, t5
    sub t4, t4, t6
    lp_setup 0, a7, 1f
    \load\()_reg t0, s5, a0
    \load\()_reg t1, s1, a0
    mul t0, t0, t4
    \load\()_reg t2, s6, a0
    p_mac t0, t1, t5
    \load\()_post t1, 1, a0
    p_mac t0, t2, t6
    p_mac t0, t1, t3
    srai t1, t0, 31
    p_addrn t0, t0, t1, 20
1:  p_sb_post t0, 1, a1
2:  add a1, a1, a6
    nn_each_saved lw
    addi sp, sp, 64
    ret
.endm

#endif
