/* The microkernels of kernels/pointwise.h: void NAME(const nn_points *). The last word of a run may pass its end, where
 * the weights are their own zero point. */
#ifndef NN_POINTWISE_INC
#define NN_POINTWISE_INC

#include "block.inc"
#include "function.inc"

#define POINTS_INPUT (NN_LOCALS + 0)
#define POINTS_OUTPUT (NN_LOCALS + 4)
#define POINTS_WEIGHTS (NN_LOCALS + 8)
#define POINTS_BLOCKS (NN_LOCALS + 12)
#define POINTS_CHANNELS (NN_LOCALS + 16)
#define POINTS_OUTPUT_BACK (NN_LOCALS + 20)
#define POINTS_SELECTOR (NN_LOCALS + 24)
#define POINTS_WEIGHT_ZERO (NN_LOCALS + 28)
#define POINTS_CORRECTIONS (NN_LOCALS + 32)
#define POINTS_FULL_END (NN_LOCALS + 48)
#define POINTS_FRAME 112
#define NN_TAKE_TWO_TOP_BYTES 0x0703

.macro nn_points_words
    p_lw_post_reg t0, a1, a0
    p_lw_post_reg t1, a1, a0
    p_lw_post_reg t2, a1, a0
    p_lw_post_reg t3, a2, a0
.endm

.macro nn_points_corrections operation, r0, r1, r2, r3
    \operation \r0, POINTS_CORRECTIONS(sp)
    \operation \r1, POINTS_CORRECTIONS + 4(sp)
    \operation \r2, POINTS_CORRECTIONS + 8(sp)
    \operation \r3, POINTS_CORRECTIONS + 12(sp)
.endm

/* Stores the one to three channels of a last block, as many as t2 says. */
.macro nn_points_store_ragged
6:  p_sb_post_reg s0, gp, a3
    p_sb_post_reg s1, gp, a3
    p_sb_post_reg s2, gp, a3
    p_sb_post_reg s3, t1, a3
    nn_drop_low_bytes
    addi a3, a3, -3
    addi t2, t2, -1
    bnez t2, 6b
.endm

/* Brings two channels' sums to s0-s7, by the first step of their centered lines, which have `bytes` each. */
.macro nn_points_clip_pair bytes, x0, x1, x2, x3, y0, y1, y2, y3
    p_lw_post t4, 4, t6
    lw t5, \bytes - 4(t6)
    p_clipr s0, \x0, t4
    p_clipr s1, \x1, t4
    p_clipr s2, \x2, t4
    p_clipr s3, \x3, t4
    p_clipr s4, \y0, t5
    p_clipr s5, \y1, t5
    p_clipr s6, \y2, t5
    p_clipr s7, \y3, t5
.endm

.macro nn_points_four operation, operand, u0, u1, u2, u3, x0, x1, x2, x3
    \operation \u0, \x0, \operand
    \operation \u1, \x1, \operand
    \operation \u2, \x2, \operand
    \operation \u3, \x3, \operand
.endm

/* The other steps, to the top bytes of `u0` to `u3`. It ends by moving t6 `past` bytes beyond the line. */
.macro nn_points_clipped_line form, past, u0, u1, u2, u3, x:vararg
    p_lw_post t4, 8, t6
    lw t5, 0(t6)
    nn_points_four mul, t4, \u0, \u1, \u2, \u3, \x
    lw t4, -4(t6)
    nn_points_four p_addnr, t5, \u0, \u1, \u2, \u3, t5, t5, t5, t5
    .ifc \form, centered_bent
        lw t5, 4(t6)
    .endif
    nn_points_four p_mac, t4, \u0, \u1, \u2, \u3, \x
    .ifc \form, centered_bent
        lw t4, 8(t6)
        .irp register, \x
            slt \register, t5, \register
        .endr
        nn_points_four p_mac, t4, \u0, \u1, \u2, \u3, \x
        addi t6, t6, 12 + \past
    .else
        addi t6, t6, 4 + \past
    .endif
.endm

/* The same code finishes both pairs of channels, so that the loop over blocks fits in a cache of 512 bytes. */
.macro nn_points_finish_in_pairs form
    .set .Lnn_line_bytes, 16
    .ifc \form, centered_bent
        .set .Lnn_line_bytes, 24
    .endif
    li a0, 1
    nn_points_clip_pair .Lnn_line_bytes, s0, s1, s2, s3, s4, s5, s6, s7
8:  nn_points_clipped_line \form, 4, t0, t1, t2, t3, s0, s1, s2, s3
    nn_points_clipped_line \form, 0, s0, s1, s2, s3, s4, s5, s6, s7
    lw t4, POINTS_SELECTOR(sp)
    lw t5, POINTS_OUTPUT_BACK(sp)
    nn_points_four pv_shuffle2_b, t4, t0, t1, t2, t3, s0, s1, s2, s3
    p_sh_post_reg t0, gp, a3
    p_sh_post_reg t1, gp, a3
    p_sh_post_reg t2, gp, a3
    p_sh_post_reg t3, t5, a3
    beqz a0, 4f
    li a0, 0
    nn_points_clip_pair .Lnn_line_bytes, s8, s9, s10, s11, a4, a5, a6, a7
    j 8b
4:  nop
.endm

.macro nn_points_finish_by_words form, spare
    nn_finish_block \form, POINTS_SELECTOR, lw t1, POINTS_OUTPUT_BACK(sp)
    .if \spare
        lw t0, POINTS_OUTPUT(sp)
        lw t3, POINTS_FULL_END(sp)
        sub t0, a3, t0
        bne t0, t3, 7f
        li t2, \spare
        nn_points_store_ragged
        j 4f
    .endif
7:  p_sw_post_reg s0, gp, a3
    p_sw_post_reg s1, gp, a3
    p_sw_post_reg s2, gp, a3
    .if \spare
        p_sw_post_reg s3, t1, a3
4:      nop
    .else
4:      p_sw_post_reg s3, t1, a3
    .endif
.endm

/* Blocks of 4 pixels by 4 channels, as in block.inc. The layer's channels leave `spare` over a multiple of 4.
 *
 *   a0   input      a1   its step      a2   from the fourth pixel to the first one's next word      ra   words
 *   a3   output     gp   its step */
.macro nn_define_points_by_blocks name, kind, form, spare, is_compact=0
    nn_set_is_centered \form
    .set .Lnn_in_pairs, (\is_compact & .Lnn_is_centered) && (\spare == 0)
    nn_function \name
    addi sp, sp, -POINTS_FRAME
    nn_each_saved sw
    lw t6, 8(a0)
    lw t2, 12(a0)
    lw t3, 16(a0)
    lw ra, 20(a0)
    lw a1, 24(a0)
    lw gp, 28(a0)
    lw a3, 4(a0)
    .ifc \kind, offset_conv
        lw t0, 32(a0)
        pv_add_sc_b t0, zero, t0
        sw t0, POINTS_WEIGHT_ZERO(sp)
    .endif
    lw a0, 0(a0)
    addi ra, ra, 3
    srli ra, ra, 2
    li t0, -3
    li a2, 4
    .if .Lnn_in_pairs
        li t1, 2
        li t4, NN_TAKE_TWO_TOP_BYTES
    .else
        li t1, 4
        li t4, NN_TAKE_TOP_BYTE
    .endif
    p_mac a2, a1, t0
    p_mac t1, gp, t0
    sw t1, POINTS_OUTPUT_BACK(sp)
    sw t4, POINTS_SELECTOR(sp)
    sw t6, POINTS_WEIGHTS(sp)
    .if \spare
        andi t0, t3, -4
        sw t0, POINTS_FULL_END(sp)
        addi t3, t3, 3
    .endif
    srli t3, t3, 2
    sw t3, POINTS_CHANNELS(sp)

1:  sw a0, POINTS_INPUT(sp)
    sw a3, POINTS_OUTPUT(sp)
    sw t2, POINTS_BLOCKS(sp)
    .ifc \kind, offset_conv
        lw t4, POINTS_WEIGHT_ZERO(sp)
        .irp sum, s0, s1, s2, s3
            li \sum, 0
        .endr
        lp_setup 0, ra, 2f
        nn_points_words
        pv_sdotsp_b s0, t0, t4
        pv_sdotsp_b s1, t1, t4
        pv_sdotsp_b s2, t2, t4
2:      pv_sdotsp_b s3, t3, t4
        lw t3, POINTS_CHANNELS(sp)
        nn_points_corrections sw, s0, s1, s2, s3
    .endif
    lp_setup 1, t3, 4f
    lw a0, POINTS_INPUT(sp)
    .ifc \kind, offset_conv
        nn_points_corrections lw, t0, t1, t2, t3
    .endif
    nn_start_block \kind
    lp_setup 0, ra, 3f
    p_lw_post t4, 4, t6
    p_lw_post t5, 4, t6
    nn_points_words
    nn_dot_block 3
    .if .Lnn_in_pairs
        nn_points_finish_in_pairs \form
    .else
        nn_points_finish_by_words \form, \spare
    .endif

    lw t2, POINTS_BLOCKS(sp)
    lw a0, POINTS_INPUT(sp)
    lw a3, POINTS_OUTPUT(sp)
    lw t6, POINTS_WEIGHTS(sp)
    lw t3, POINTS_CHANNELS(sp)
    li t0, 4
    p_mac a0, a1, t0
    p_mac a3, gp, t0
    addi t2, t2, -1
    bnez t2, 1b
    nn_each_saved lw
    addi sp, sp, POINTS_FRAME
    ret
.endm

/* One pixel, by blocks of 4 channels.
 *
 *   a0   channels left      a1, t5   input      a2   words      a3   output      a4-a7   sums      s0   correction */
.macro nn_define_points_lone name, kind, form
    nn_function \name
    lw a2, 20(a0)
    lw a1, 0(a0)
    lw a3, 4(a0)
    lw t6, 8(a0)
    addi a2, a2, 3
    srli a2, a2, 2
    .ifc \kind, offset_conv
        addi sp, sp, -16
        sw s0, 0(sp)
        lw t1, 32(a0)
        li s0, 0
        mv t5, a1
        lp_setup 0, a2, 1f
        p_lw_post t0, 4, t5
1:      pv_sdotsp_sc_b s0, t0, t1
    .endif
    lw a0, 16(a0)
2:  .irp sum, a4, a5, a6, a7
        p_lw_post \sum, 4, t6
    .endr
    mv t5, a1
    lp_setup 0, a2, 3f
    p_lw_post t0, 4, t5
    .irp weight, t1, t2, t3, t4
        p_lw_post \weight, 4, t6
    .endr
    pv_sdotsp_b a4, t0, t1
    pv_sdotsp_b a5, t0, t2
    pv_sdotsp_b a6, t0, t3
3:  pv_sdotsp_b a7, t0, t4
    li t0, 4
    p_min t0, t0, a0
    sub a0, a0, t0
    lp_setup 0, t0, 4f
    .ifc \kind, offset_conv
        sub a4, a4, s0
    .endif
    nn_finish_one \form, a4
    p_sb_post a4, 1, a3
    mv a4, a5
    mv a5, a6
4:  add a6, a7, zero
    bnez a0, 2b
    .ifc \kind, offset_conv
        lw s0, 0(sp)
        addi sp, sp, 16
    .endif
    ret
.endm

/* One step of both channels of a pair, or of the first alone. */
.macro nn_pair_step operation, sum, x, first, other_sum, other_x, second
    \operation \sum, \x, \first
    .if .Lnn_lanes == 2
        \operation \other_sum, \other_x, \second
    .endif
.endm

.macro nn_pair_load word, words, to
    .if \word + 1 < \words
        p_lw_post \to, 4, a0
    .elseif \word < \words
        p_lw_post_reg \to, a1, a0
    .endif
.endm

/* Adds a word's products, and loads the word after the next in its place. */
.macro nn_pair_word word, words, x, first, second
    .if \word < \words
        nn_pair_step pv_sdotsp_b, a4, \x, \first, a5, \x, \second
        .if .Lnn_corrects_late && \word == 0
            pv_dotsp_b t2, \x, ra
        .elseif .Lnn_corrects_late
            pv_sdotsp_b t2, \x, ra
        .endif
        nn_pair_load (\word+2), \words, \x
    .endif
.endm

/* Starts the sums. Where all of a pixel is loaded at once, an offset_conv's correction joins the biases. */
.macro nn_pair_start kind, words
    .set .Lnn_corrects_late, 0
    .ifnc \kind, offset_conv
        nn_pair_step add, a4, zero, s0, a5, zero, s9
    .elseif \words > 2
        .set .Lnn_corrects_late, 1
        nn_pair_step add, a4, zero, s0, a5, zero, s9
    .else
        pv_dotsp_b t2, t0, ra
        .if \words == 2
            pv_sdotsp_b t2, t1, ra
        .endif
        nn_pair_step sub, a4, s0, t2, a5, s9, t2
    .endif
.endm

.macro nn_pair_loop kind, form, words, lanes
    .set .Lnn_lanes, \lanes
    lp_setup 0, t2, 3f
    nn_pair_load 0, \words, t0
    nn_pair_load 1, \words, t1
    nn_pair_start \kind, \words
    nn_pair_word 0, \words, t0, s5, t3
    nn_pair_word 1, \words, t1, s6, t4
    nn_pair_word 2, \words, t0, s7, t5
    nn_pair_word 3, \words, t1, s8, t6
    .if .Lnn_corrects_late
        nn_pair_step sub, a4, a4, t2, a5, a5, t2
    .endif
    .ifc \form, line
        nn_pair_step p_clipur, t0, a4, s1, t1, a5, s10
        nn_pair_step mul, a4, t0, s2, a5, t1, s11
        nn_pair_step srai, a4, a4, 13, a5, a5, 13
        nn_pair_step add, a4, a4, s4, a5, a5, a7
    .else
        nn_pair_step p_clipr, t0, a4, s1, t1, a5, s10
        nn_pair_step mul, a4, t0, s2, a5, t1, s11
        nn_pair_step p_addnr, a4, s4, s4, a5, a7, a7
    .endif
    nn_pair_step p_mac, a4, t0, s3, a5, t1, a6
    .ifc \form, centered_bent
        nn_pair_step slt, t0, s7, t0, t1, t5, t1
        nn_pair_step p_mac, a4, t0, s8, a5, t1, t6
    .endif
    .if \lanes == 2
        pv_shuffle2_b a4, a5, gp
3:      p_sh_post_reg a4, a3, a2
    .else
        srli a4, a4, 24
3:      p_sb_post_reg a4, a3, a2
    .endif
.endm

.macro nn_pair_read registers:vararg
    .irp register, \registers
        p_lw_post \register, 4, t0
    .endr
.endm

/* Two channels' weights and constants stay in registers for all pixels. A run has up to 4 `words`, or 2 with a bend.
 *
 *   s0, s9   biases      s1-s4 and s10, s11, a6, a7   lines      s5-s8 and t3-t6   weights, or two words of them and a bend
 *   a0, a1   input and its step      a2, a3   output and its step      a4, a5   sums      t0, t1   inputs
 *   gp   selects two top bytes       t2, ra   an offset_conv's correction and zero point */
.macro nn_define_points_by_pairs name, kind, form, spare, words
    nn_function \name
    addi sp, sp, -POINTS_FRAME
    nn_each_saved sw
    sw a0, POINTS_INPUT(sp)
    lw a2, 4(a0)
    lw t0, 8(a0)
    lw t1, 16(a0)
    lw a1, 24(a0)
    lw a3, 28(a0)
    .ifc \kind, offset_conv
        lw ra, 32(a0)
        pv_add_sc_b ra, zero, ra
    .endif
    addi a1, a1, 4 - 4 * \words
    li gp, NN_TAKE_TWO_TOP_BYTES

1:  nn_pair_read s0, s9, s5, t3
    .if \words > 1
        nn_pair_read s6, t4
    .endif
    .if \words > 2
        nn_pair_read s7, t5
    .endif
    .if \words > 3
        nn_pair_read s8, t6
    .endif
    .ifc \form, centered_bent
        nn_pair_read s1, s2, s3, s4, s7, s8, s10, s11, a6, a7, t5, t6
    .else
        nn_pair_read s1, s2, s3, s4, s10, s11, a6, a7
    .endif
    lw t2, 12(a0)
    lw a0, 0(a0)
    addi t1, t1, -2
    .if \spare & 1
        bltz t1, 4f
    .endif
    sw t0, POINTS_WEIGHTS(sp)
    sw t1, POINTS_CHANNELS(sp)
    sw a2, POINTS_OUTPUT(sp)
    nn_pair_loop \kind, \form, \words, 2
    lw a2, POINTS_OUTPUT(sp)
    lw t1, POINTS_CHANNELS(sp)
    lw t0, POINTS_WEIGHTS(sp)
    lw a0, POINTS_INPUT(sp)
    addi a2, a2, 2
    bnez t1, 1b
    .if \spare & 1
        j 5f
4:      nn_pair_loop \kind, \form, \words, 1
    .endif
5:  nn_each_saved lw
    addi sp, sp, POINTS_FRAME
    ret
.endm

/* Stores the low `lanes` bytes of t1, and moves on to the next pixel. */
.macro nn_table_store lanes
    .if \lanes == 3
        srli t2, t1, 16
        sb t2, 2(a3)
    .endif
    .if \lanes == 1
        p_sb_post_reg t1, a4, a3
    .elseif \lanes == 4
        p_sw_post_reg t1, a4, a3
    .else
        p_sh_post_reg t1, a4, a3
    .endif
.endm

/* Each round finishes a pixel and starts the next, so that no load stalls. */
.macro nn_table_block lanes
    lw a1, 0(a0)
    mv a3, t3
    p_lbu_post_reg t0, a2, a1
    slli t0, t0, 2
    beqz a7, 3f
    lp_setup 0, a7, (3f-4)
    p_lbu_post_reg t4, a2, a1
    p_lw_reg t1, t0, a5
    slli t0, t4, 2
    nn_table_store \lanes
3:  p_lw_reg t1, t0, a5
    nn_table_store \lanes
.endm

/* Looks up four channels at a time.
 *
 *   a1, a2   input and its step      a3, a4   output and its step      a5   table      a6   channels      a7   pixels - 1 */
.macro nn_define_points_by_table name, spare
    nn_function \name
    lw t3, 4(a0)
    lw a5, 8(a0)
    lw a7, 12(a0)
    lw a6, 16(a0)
    lw a2, 24(a0)
    lw a4, 28(a0)
    addi a7, a7, -1
1:  addi a6, a6, -4
    .if \spare
        bltz a6, 2f
    .endif
    nn_table_block 4
    addi a5, a5, 1024
    addi t3, t3, 4
    bnez a6, 1b
    ret
    .if \spare
2:      nn_table_block \spare
        ret
    .endif
.endm

#endif
