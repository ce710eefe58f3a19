/* A block of 4 pixels by 4 channels in registers, from its biases to a word of outputs for each pixel.
 *
 *   s0-s3, s4-s7, s8-s11, a4-a7   the sums of channels 0 to 3, each for four pixels
 *   t0-t5   scratch               t6   4 biases, the weights as [word][channel][byte], 4 requantizations */
#ifndef NN_BLOCK_INC
#define NN_BLOCK_INC

#include "requantize.inc"

.macro nn_dot_pixels weight, x0, x1, x2, x3, sum0, sum1, sum2, sum3
    pv_sdotsp_b \sum0, \x0, \weight
    pv_sdotsp_b \sum1, \x1, \weight
    pv_sdotsp_b \sum2, \x2, \weight
    pv_sdotsp_b \sum3, \x3, \weight
.endm

/* With a word of each pixel in t0-t3, and the weights of channels 0 and 1 in t4 and t5. Its last instruction is `last`. */
.macro nn_dot_block last
    nn_dot_pixels t4, t0, t1, t2, t3, s0, s1, s2, s3
    p_lw_post t4, 4, t6
    nn_dot_pixels t5, t0, t1, t2, t3, s4, s5, s6, s7
    p_lw_post t5, 4, t6
    nn_dot_pixels t4, t0, t1, t2, t3, s8, s9, s10, s11
    pv_sdotsp_b a4, t0, t5
    pv_sdotsp_b a5, t1, t5
    pv_sdotsp_b a6, t2, t5
\last: pv_sdotsp_b a7, t3, t5
.endm

.macro nn_start_channel kind, sum0, sum1, sum2, sum3
    .ifc \kind, offset_conv
        sub \sum1, \sum0, t1
        sub \sum2, \sum0, t2
        sub \sum3, \sum0, t3
        sub \sum0, \sum0, t0
    .else
        mv \sum1, \sum0
        mv \sum2, \sum0
        mv \sum3, \sum0
    .endif
.endm

/* An offset_conv has each pixel's correction in t0-t3. */
.macro nn_start_block kind
    .irp sum, s0, s4, s8, a4
        p_lw_post \sum, 4, t6
    .endr
    nn_start_channel \kind, s0, s1, s2, s3
    nn_start_channel \kind, s4, s5, s6, s7
    nn_start_channel \kind, s8, s9, s10, s11
    nn_start_channel \kind, a4, a5, a6, a7
.endm

/* Does `operation` on each sum, its pixel's scratch register and `operand`. */
.macro nn_each_sum operation, operand, sum0, sum1, sum2, sum3
    \operation \sum0, t0, \operand
    \operation \sum1, t1, \operand
    \operation \sum2, t2, \operand
    \operation \sum3, t3, \operand
.endm

/* Leaves one channel's outputs in the top bytes of its sums. */
.macro nn_centered_channel form, sum0, sum1, sum2, sum3
    p_lw_post t4, 4, t6
    p_lw_post t5, 8, t6
    p_clipr t0, \sum0, t4
    p_clipr t1, \sum1, t4
    p_clipr t2, \sum2, t4
    p_clipr t3, \sum3, t4
    p_lw_post t4, 4, t6
    nn_each_sum mul, t5, \sum0, \sum1, \sum2, \sum3
    lw t5, -8(t6)
    .irp sum, \sum0, \sum1, \sum2, \sum3
        p_addnr \sum, t4, t4
    .endr
    .ifc \form, centered_bent
        p_lw_post t4, 4, t6
    .endif
    nn_each_sum p_mac, t5, \sum0, \sum1, \sum2, \sum3
    .ifc \form, centered_bent
        p_lw_post t5, 4, t6
        .irp x, t0, t1, t2, t3
            slt \x, t4, \x
        .endr
        nn_each_sum p_mac, t5, \sum0, \sum1, \sum2, \sum3
    .endif
.endm

/* Leaves them in the low bytes. */
.macro nn_scaled_channel form, sum0, sum1, sum2, sum3
    nn_load_\form t6, t0, t1, t2, t3, t5
    nn_apply_\form \sum0, \sum1, t4, t5, t0, t1, t2, t3, t5
    nn_apply_\form \sum2, \sum3, t4, t5, t0, t1, t2, t3, t5
.endm

.macro nn_each_channel operation, form
    \operation \form, s0, s1, s2, s3
    \operation \form, s4, s5, s6, s7
    \operation \form, s8, s9, s10, s11
    \operation \form, a4, a5, a6, a7
.endm

/* Moves a word down by a byte, and puts another's top byte above it. */
#define NN_TAKE_TOP_BYTE 0x07030201

.macro nn_join_channel operation, operand, sum0, sum1, sum2, sum3
    \operation s0, \sum0, \operand
    \operation s1, \sum1, \operand
    \operation s2, \sum2, \operand
    \operation s3, \sum3, \operand
.endm

.macro nn_set_is_centered form
    .set .Lnn_is_centered, 0
    .irp name, centered, centered_bent
        .ifc \form, \name
            .set .Lnn_is_centered, 1
        .endif
    .endr
.endm

/* Requantizes, and leaves each pixel's four outputs in s0-s3. NN_TAKE_TOP_BYTE lies at `selector` in the frame.
 * `preload`, a load to t1, takes the cycle that would be a stall. */
.macro nn_finish_block form, selector, preload:vararg
    nn_set_is_centered \form
    .if .Lnn_is_centered
        nn_each_channel nn_centered_channel, \form
        lw t0, \selector(sp)
        \preload
        nn_join_channel pv_shuffle2_b, t0, s4, s5, s6, s7
        nn_join_channel pv_shuffle2_b, t0, s8, s9, s10, s11
        nn_join_channel pv_shuffle2_b, t0, a4, a5, a6, a7
    .else
        nn_each_channel nn_scaled_channel, \form
        \preload
        nn_join_channel pv_insert_b, 1, s4, s5, s6, s7
        nn_join_channel pv_insert_b, 2, s8, s9, s10, s11
        nn_join_channel pv_insert_b, 3, a4, a5, a6, a7
    .endif
.endm

/* Requantizes a single sum, to its low byte. */
.macro nn_finish_one form, sum
    nn_set_is_centered \form
    .if .Lnn_is_centered
        nn_load_line t6, t0, t1, t2, t3
        p_clipr t0, \sum, t0
        mul \sum, t0, t1
        .ifc \form, centered_bent
            p_lw_post t4, 4, t6
            p_lw_post t5, 4, t6
        .endif
        p_addnr \sum, t3, t3
        p_mac \sum, t0, t2
        .ifc \form, centered_bent
            slt t0, t4, t0
            p_mac \sum, t0, t5
        .endif
        srli \sum, \sum, 24
    .else
        nn_load_\form t6, t0, t1, t2, t3, t5
        nn_apply_one_\form \sum, t4, t0, t1, t2, t3, t5
    .endif
.endm

.macro nn_drop_low_bytes
    .irp word, s0, s1, s2, s3
        srli \word, \word, 8
    .endr
.endm

#endif
