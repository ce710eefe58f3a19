/* A convolution's `multiply`: void NAME(const nn_blocks *). See kernels/conv.h for the table and the weights.
 *
 * Beside the registers of block.inc:   a0-a3   the pixels' inputs, then their outputs      ra   table      gp   channel */
#ifndef NN_CONV_INC
#define NN_CONV_INC

#include "block.inc"
#include "function.inc"

#define CONV_TABLE (NN_LOCALS + 0)
#define CONV_WEIGHTS (NN_LOCALS + 4)
#define CONV_PIXEL_BLOCKS (NN_LOCALS + 8)
#define CONV_SEGMENTS (NN_LOCALS + 12)
#define CONV_WORDS (NN_LOCALS + 16)
#define CONV_FIRST (NN_LOCALS + 20)
#define CONV_LAST (NN_LOCALS + 24)
#define CONV_WEIGHT_ZERO (NN_LOCALS + 28)
#define CONV_OVERRUN (NN_LOCALS + 32)
#define CONV_CORRECTIONS (NN_LOCALS + 36)
#define CONV_SELECTOR (NN_LOCALS + 52)
#define CONV_FRAME 112

.macro nn_follow_table
    .irp pointer, a0, a1, a2, a3
        p_lw_post \pointer, 4, ra
    .endr
.endm

/* 64 products in 24 cycles. The last word of a run may pass its end, where the weights are zero. */
.macro nn_accumulate_conv
    lw t0, CONV_SEGMENTS(sp)
    lw t1, CONV_WORDS(sp)
    lp_setup 1, t0, 4f
    lp_setup 0, t1, 3f
    p_lw_post t4, 4, t6
    p_lw_post t5, 4, t6
    p_lw_post t0, 4, a0
    p_lw_post t1, 4, a1
    p_lw_post t2, 4, a2
    p_lw_post t3, 4, a3
    nn_dot_block 3
    lw t1, CONV_WORDS(sp)
    p_lw_post a0, 4, ra
    p_lw_post a1, 4, ra
    p_lw_post a2, 4, ra
4:  p_lw_post a3, 4, ra
.endm

/* A layer with one pixel, which the table names four times. */
.macro nn_accumulate_one_pixel
    lw t0, CONV_SEGMENTS(sp)
    lw t5, CONV_WORDS(sp)
    lp_setup 1, t0, 4f
    lp_setup 0, t5, 3f
    p_lw_post t0, 4, a0
    .irp weight, t1, t2, t3, t4
        p_lw_post \weight, 4, t6
    .endr
    pv_sdotsp_b s0, t0, t1
    pv_sdotsp_b s4, t0, t2
    pv_sdotsp_b s8, t0, t3
3:  pv_sdotsp_b a4, t0, t4
    lw a0, 0(ra)
4:  addi ra, ra, 16
.endm

.macro nn_dot_channels
    andi t5, t4, 0xff
    nn_dot_pixels t5, a0, a1, a2, a3, s0, s1, s2, s3
    and t5, t4, t1
    nn_dot_pixels t5, a0, a1, a2, a3, s4, s5, s6, s7
    and t5, t4, t2
    nn_dot_pixels t5, a0, a1, a2, a3, s8, s9, s10, s11
    and t5, t4, t3
    nn_dot_pixels t5, a0, a1, a2, a3, a4, a5, a6, a7
.endm

/* A word holds four channels of a pixel. A mask leaves one channel's weight, so nothing is transposed. */
.macro nn_accumulate_depthwise words=1
    lw t0, CONV_SEGMENTS(sp)
    li t1, 0xff
    slli t1, t1, 8
    slli t2, t1, 8
    slli t3, t2, 8
    lp_setup 0, t0, 3f
    p_lw_post t4, 4, t6
    .irp pointer, a0, a1, a2, a3
        p_lw_reg \pointer, gp, \pointer
    .endr
    nn_dot_channels
    .if \words == 2
        p_lw_post t4, 4, t6
        nn_dot_channels
    .endif
    p_lw_post a0, 4, ra
    p_lw_post a1, 4, ra
    p_lw_post a2, 4, ra
3:  p_lw_post a3, 4, ra
.endm

.macro nn_accumulate_split_depthwise
    nn_accumulate_depthwise 2
.endm

.macro nn_accumulate_offset_conv
    nn_accumulate_conv
.endm

/* What the weights' zero point adds to each pixel's sums. t5 takes back the bytes past a run's end. */
.macro nn_find_corrections
    nn_follow_table
    .irp sum, s0, s1, s2, s3
        li \sum, 0
    .endr
    lw t0, CONV_SEGMENTS(sp)
    lw a4, CONV_WORDS(sp)
    lw t5, CONV_OVERRUN(sp)
    lw a5, CONV_WEIGHT_ZERO(sp)
    li t4, 0x01010101
    lp_setup 1, t0, 7f
    lp_setup 0, a4, 6f
    p_lw_post t0, 4, a0
    p_lw_post t1, 4, a1
    p_lw_post t2, 4, a2
    p_lw_post t3, 4, a3
    pv_sdotsp_b s0, t0, t4
    pv_sdotsp_b s1, t1, t4
    pv_sdotsp_b s2, t2, t4
6:  pv_sdotsp_b s3, t3, t4
    nn_follow_table
    pv_sdotsp_b s0, t0, t5
    pv_sdotsp_b s1, t1, t5
    pv_sdotsp_b s2, t2, t5
7:  pv_sdotsp_b s3, t3, t5
    .irp sum, s0, s1, s2, s3
        mul \sum, \sum, a5
    .endr
    nn_each_correction sw, s0, s1, s2, s3
.endm

.macro nn_each_correction operation, r0, r1, r2, r3
    \operation \r0, CONV_CORRECTIONS(sp)
    \operation \r1, CONV_CORRECTIONS + 4(sp)
    \operation \r2, CONV_CORRECTIONS + 8(sp)
    \operation \r3, CONV_CORRECTIONS + 12(sp)
.endm

.macro nn_finish_channel form, sum0, sum1, sum2, sum3
    nn_load_\form t6, t0, t1, t2, t3, t5
    .if .Lnn_pixels == 1
        nn_apply_one_\form \sum0, t4, t0, t1, t2, t3, t5
    .else
        nn_apply_\form \sum0, \sum1, t4, t5, t0, t1, t2, t3, t5
        nn_apply_\form \sum2, \sum3, t4, t5, t0, t1, t2, t3, t5
        nn_store_three \sum1, \sum2, \sum3
    .endif
    p_sb_reg \sum0, gp, a0
.endm

.macro nn_store_three sum1, sum2, sum3
    p_sb_reg \sum3, gp, a3
    p_sb_reg \sum2, gp, a2
    p_sb_reg \sum1, gp, a1
.endm

/* Stores a word for each pixel, or the bytes of a ragged last block. */
.macro nn_finish_by_words form
    nn_finish_block \form, CONV_SELECTOR, lw t1, CONV_LAST(sp)
    addi t2, gp, 4
    bgt t2, t1, 6f
    p_sw_reg s0, gp, a0
    p_sw_reg s1, gp, a1
    p_sw_reg s2, gp, a2
    p_sw_reg s3, gp, a3
    mv gp, t2
    bne gp, t1, 2b
    j 5f
6:  nn_store_three s1, s2, s3
    p_sb_reg s0, gp, a0
    nn_drop_low_bytes
    addi gp, gp, 1
    bne gp, t1, 6b
.endm

.macro nn_finish_by_channels form
    nn_finish_channel \form, s0, s1, s2, s3
    lw s0, CONV_LAST(sp)
    addi gp, gp, 1
    beq gp, s0, 5f
    nn_finish_channel \form, s4, s5, s6, s7
    addi gp, gp, 1
    beq gp, s0, 5f
    nn_finish_channel \form, s8, s9, s10, s11
    addi gp, gp, 1
    beq gp, s0, 5f
    nn_finish_channel \form, a4, a5, a6, a7
    addi gp, gp, 1
    bne gp, s0, 2b
.endm

/* Brings two channels' sums to s0-s7. A line's first step does that for nothing, so it is taken here. */
.macro nn_take_pair form, x0, x1, x2, x3, y0, y1, y2, y3
    .ifc \form, line
        p_lw_post t0, 4, t6
        lw t1, 12(t6)
    .endif
    nn_take_sum \form, s0, \x0, t0
    nn_take_sum \form, s1, \x1, t0
    nn_take_sum \form, s2, \x2, t0
    nn_take_sum \form, s3, \x3, t0
    nn_take_sum \form, s4, \y0, t1
    nn_take_sum \form, s5, \y1, t1
    nn_take_sum \form, s6, \y2, t1
    nn_take_sum \form, s7, \y3, t1
.endm

.macro nn_take_sum form, to, from, span
    .ifc \form, line
        p_clipur \to, \from, \span
    .else
        .ifnc \to, \from
            mv \to, \from
        .endif
    .endif
.endm

/* `step` leads from a line's intercept to the next constant that is still to be read. */
.macro nn_finish_taken form, step, sum0, sum1, sum2, sum3
    .ifc \form, line
        p_lw_post t1, 4, t6
        p_lw_post t2, 4, t6
        p_lw_post t3, \step, t6
        nn_apply_clipped_line \sum0, \sum1, t4, t5, t1, t2, t3
        nn_apply_clipped_line \sum2, \sum3, t4, t5, t1, t2, t3
        nn_store_three \sum1, \sum2, \sum3
        p_sb_reg \sum0, gp, a0
    .else
        nn_finish_channel \form, \sum0, \sum1, \sum2, \sum3
    .endif
.endm

/* The same code finishes both pairs of channels, so that the loop over blocks fits in a cache of 512 bytes. */
.macro nn_finish_in_pairs form
    nn_take_pair \form, s0, s1, s2, s3, s4, s5, s6, s7
8:  nn_finish_taken \form, 8, s0, s1, s2, s3
    lw s0, CONV_LAST(sp)
    addi gp, gp, 1
    beq gp, s0, 5f
    nn_finish_taken \form, 4, s4, s5, s6, s7
    addi gp, gp, 1
    beq gp, s0, 5f
    andi t0, gp, 2
    beqz t0, 2b
    nn_take_pair \form, s8, s9, s10, s11, a4, a5, a6, a7
    j 8b
.endm

/* `kind` is an nn_kind and `form` an nn_form, in lower case. A block has 4 `pixels`, or 1 for a convolution. */
.macro nn_define_multiply name, kind, form, pixels, finishing
    .set .Lnn_pixels, \pixels
    nn_function \name
    addi sp, sp, -CONV_FRAME
    nn_each_saved sw
    lw ra, 0(a0)
    lw t6, 4(a0)
    lw a1, 8(a0)
    lw a2, 12(a0)
    lw a3, 16(a0)
    lw gp, 20(a0)
    lw a4, 24(a0)
    .ifc \kind, offset_conv
        lw t0, 28(a0)
        slli t1, a3, 3
        andi t2, a3, 3
        snez t2, t2
        neg t2, t2
        sll t2, t2, t1
        sw t0, CONV_WEIGHT_ZERO(sp)
        sw t2, CONV_OVERRUN(sp)
    .endif
    .ifc \finishing, by_words
        li t0, NN_TAKE_TOP_BYTE
        sw t0, CONV_SELECTOR(sp)
    .endif
    addi a3, a3, 3
    srli a3, a3, 2
    sw t6, CONV_WEIGHTS(sp)
    sw a2, CONV_SEGMENTS(sp)
    sw a3, CONV_WORDS(sp)
    sw gp, CONV_FIRST(sp)
    sw a4, CONV_LAST(sp)

1:  sw ra, CONV_TABLE(sp)
    sw a1, CONV_PIXEL_BLOCKS(sp)
    .ifc \kind, offset_conv
        nn_find_corrections
    .endif

2:  lw ra, CONV_TABLE(sp)
    .ifc \kind, offset_conv
        nn_each_correction lw, t0, t1, t2, t3
    .endif
    nn_start_block \kind
    nn_follow_table
    .if \pixels == 1
        nn_accumulate_one_pixel
    .else
        nn_accumulate_\kind
    .endif
    nn_finish_\finishing \form

5:  lw a1, CONV_PIXEL_BLOCKS(sp)
    lw t6, CONV_WEIGHTS(sp)
    lw gp, CONV_FIRST(sp)
    addi a1, a1, -1
    bnez a1, 1b
    nn_each_saved lw
    addi sp, sp, CONV_FRAME
    ret
.endm

#endif
