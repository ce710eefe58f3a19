/* Microkernels for kernels/matmul.h. */
#ifndef NN_MATMUL_INC
#define NN_MATMUL_INC

#include "block.inc"
#include "function.inc"

/* The microkernel for nn_fill_line: a0 panel, a1 line, a2 its step, a3 depth. */
.macro nn_define_fill_line name
    nn_function \name
    li a4, 0
    srli a5, a3, 2
    andi a3, a3, 3
    beqz a5, 4f
    addi t0, a2, -1
    beqz t0, 2f
    lp_setup 0, a5, 1f
    .irp byte, t0, t1, t2, t3
        p_lb_post_reg \byte, a2, a1
    .endr
    pv_packlo_b t0, t1, t0
    pv_packhi_b t0, t3, t2
    p_sw_post t0, 16, a0
1:  pv_sdotsp_sci_b a4, t0, 1
    j 4f
2:  lp_setup 0, a5, 3f
    p_lw_post t0, 4, a1
    p_sw_post t0, 16, a0
3:  pv_sdotsp_sci_b a4, t0, 1
4:  beqz a3, 6f
    sw zero, 0(a0)
    lp_setup 0, a3, 5f
    p_lb_post_reg t0, a2, a1
    p_sb_post t0, 1, a0
5:  add a4, a4, t0
6:  mv a0, a4
    ret
.endm

.macro nn_panel_row operation, input, a, b, c, d
    \operation \a, \input, t0
    \operation \b, \input, t1
    \operation \c, \input, t2
    \operation \d, \input, a7
.endm

/* Combines the next word of each row with that of each column. */
.macro nn_panel_block operation
    .irp column, t0, t1, t2, a7
        p_lw_post \column, 4, a2
    .endr
    p_lw_post a6, 4, a1
    p_lw_post ra, 4, a1
    nn_panel_row \operation, a6, s0, s1, s2, s3
    p_lw_post a6, 4, a1
    nn_panel_row \operation, ra, s4, s5, s6, s7
    p_lw_post ra, 4, a1
    nn_panel_row \operation, a6, s8, s9, s10, s11
    nn_panel_row \operation, ra, t3, t4, t5, t6
.endm

.macro nn_panel_store_row form, a, b, c, d
    nn_apply_\form \a, \b, ra, a7, t0, t1, t2, a6, a7
    nn_apply_\form \c, \d, ra, a7, t0, t1, t2, a6, a7
    sb \b, 1(a1)
    sb \c, 2(a1)
    sb \d, 3(a1)
    p_sb_post_reg \a, a4, a1
.endm

/* Leaves two outputs in the top bytes of their sums. */
.macro nn_panel_centered_pair form, a, b
    p_clipr a1, \a, t0
    p_clipr a5, \b, t0
    mul \a, a1, t1
    mul \b, a5, t1
    p_addnr \a, a6, a6
    p_addnr \b, a6, a6
    p_mac \a, a1, t2
    p_mac \b, a5, t2
    .ifc \form, centered_bent
        slt a1, a7, a1
        slt a5, a7, a5
        p_mac \a, a1, ra
        p_mac \b, a5, ra
    .endif
.endm

.macro nn_panel_centered_row form, a, b, c, d
    nn_panel_centered_pair \form, \a, \b
    nn_panel_centered_pair \form, \c, \d
.endm

.macro nn_panel_store_word form, a, b, c, d
    .irp next, \b, \c, \d
        pv_shuffle2_b \a, \next, t0
    .endr
    p_sw_post_reg \a, a4, a1
.endm

.macro nn_panel_each_row operation, form
    \operation \form, s0, s1, s2, s3
    \operation \form, s4, s5, s6, s7
    \operation \form, s8, s9, s10, s11
    \operation \form, t3, t4, t5, t6
.endm

/* The microkernel for nn_panel_product_FORM: a0 arguments, a1 and a2 panels, a3 output, a4 its stride, a5 blocks. */
.macro nn_define_panel_product name, form
    nn_function \name
    addi sp, sp, -64
    nn_each_saved sw
    mv gp, a1
    lp_setup 1, a5, 3f
    lw a5, 24(a0) /* depth */
    mv a1, gp
    addi a5, a5, 3
    srli a5, a5, 2
    nn_panel_block add
    lp_setup 0, a5, (2f-4)
    nn_panel_block pv_sdotsp_b
2:  mv ra, a0
    nn_set_is_centered \form
    .if .Lnn_is_centered
        nn_load_bent ra, t0, t1, t2, a6, a7
        lw ra, 0(ra) /* the rise of a bend */
        nn_panel_each_row nn_panel_centered_row, \form
        li t0, NN_TAKE_TOP_BYTE
        mv a1, a3
        nn_panel_each_row nn_panel_store_word, \form
    .else
        nn_load_\form ra, t0, t1, t2, a6, a7
        mv a1, a3
        nn_panel_each_row nn_panel_store_row, \form
    .endif
3:  addi a3, a3, 4
    nn_each_saved lw
    addi sp, sp, 64
    ret
.endm

#endif
