/* The 3x3 depthwise filter of a strip: void NAME(const nn_strip *). See kernels/depthwise3.h.
 *
 * A word holds one column of an output's window. The top byte is loaded straight into it, and one instruction packs
 * the other two, which the row below shares. Each word serves three outputs with stride 1.
 *
 *   a0, a1, a2   the top, middle and bottom input   a3, a4, a5   their steps       a6   the input's row stride
 *   t6, gp, ra   the output, its step and its row stride         t2, t3   the sums       t0, t1   scratch
 *   s0, s1, s2   the taps       s3, s4, a7   their second parts; a7 is also the next channel's record
 *   s5, s6 and s7, t4   two columns, for the upper and the lower row                s8-s11, t5   requantization */
#ifndef NN_DEPTHWISE3_INC
#define NN_DEPTHWISE3_INC

#include "function.inc"
#include "ramp.inc"

#define STRIP_TOP 0
#define STRIP_MIDDLE 4
#define STRIP_BOTTOM 8
#define STRIP_TOP_STEP 12
#define STRIP_BOTTOM_STEP 16
#define STRIP_OUTPUT 20
#define STRIP_WEIGHTS 24
#define STRIP_CHANNELS 28
#define STRIP_STEP 32
#define STRIP_ROW_STRIDE 36
#define STRIP_OUTPUT_STEP 40
#define STRIP_OUTPUT_ROW_STRIDE 44
#define STRIP_COLUMNS 48
#define STRIP_PAD_LEFT 52
#define STRIP_PAD_RIGHT 56
#define STRIP_PADDING 60

#define DEPTHWISE_PADDING (NN_LOCALS + 0)
#define DEPTHWISE_PAD_LEFT (NN_LOCALS + 4)
#define DEPTHWISE_PAD_RIGHT (NN_LOCALS + 8)
#define DEPTHWISE_INNER (NN_LOCALS + 12)   /* the outputs of a row that read no padding on the right */
#define DEPTHWISE_REWINDS (NN_LOCALS + 16) /* from the end of a row to the next channel, for four pointers */
#define DEPTHWISE_BIAS (NN_LOCALS + 32)
#define DEPTHWISE_RECORD (NN_LOCALS + 36)
#define DEPTHWISE_FRAME 96

/* The instruction, if the strip has two rows. */
.macro nn_for_pair instruction:vararg
    .if .Lnn_height == 2
        \instruction
    .endif
.endm

.macro nn_load_column upper, lower
    p_lbu_post_reg \upper, a3, a0
    .if .Lnn_height == 1
        p_lbu_post_reg t0, a4, a1
        p_lbu_post_reg t1, a5, a2
    .elseif .Lnn_stride == 1
        p_lbu_post_reg \lower, a6, a1
        p_lbu_post_reg t0, a4, a1
        p_lbu_post_reg t1, a5, a2
    .else
        p_lbu_post_reg t0, a6, a1
        p_lbu_post_reg \lower, a6, a1
        p_lbu_post_reg t1, a4, a1
    .endif
.endm

.macro nn_pack_upper upper, lower
    .if .Lnn_height == 1
        pv_packhi_b \upper, t1, t0
    .elseif .Lnn_stride == 1
        pv_packhi_b \upper, t0, \lower
    .else
        pv_packhi_b \upper, \lower, t0
        p_lbu_post_reg t0, a5, a2
    .endif
.endm

.macro nn_pack_lower lower
    .if .Lnn_stride == 1
        nn_for_pair pv_packhi_b \lower, t1, t0
    .else
        nn_for_pair pv_packhi_b \lower, t0, t1
    .endif
.endm

.macro nn_fetch_column upper, lower
    nn_load_column \upper, \lower
    nn_pack_upper \upper, \lower
    nn_pack_lower \lower
.endm

.macro nn_dot_taps sum, column, taps, second_parts, instruction=pv_sdotsp_b
    \instruction \sum, \column, \taps
    .if .Lnn_is_wide
        pv_sdotsp_b \sum, \column, \second_parts
    .endif
.endm

.macro nn_dot_column upper, lower, taps:vararg
    nn_dot_taps t2, \upper, \taps
    nn_for_pair nn_dot_taps t3, \lower, \taps
.endm

/* Packs a column that has just been loaded, and adds its products. */
.macro nn_dot_new_column upper, lower, taps:vararg
    nn_pack_upper \upper, \lower
    nn_dot_taps t2, \upper, \taps
    nn_pack_lower \lower
    nn_for_pair nn_dot_taps t3, \lower, \taps
.endm

.macro nn_start_sums upper, lower
    .if .Lnn_has_bias
        lw t2, DEPTHWISE_BIAS(sp)
        nn_for_pair lw t3, DEPTHWISE_BIAS(sp)
        nn_dot_column \upper, \lower, s0, s3
    .else
        nn_dot_column \upper, \lower, s0, s3, pv_dotsp_b
    .endif
.endm

/* Requantizes the sums, and stores the lower. The upper's store is apart, as the last instruction of a loop. */
.macro nn_finish_sums form
    .if .Lnn_height == 1
        nn_apply_one_\form t2, t0, s8, s9, s10, s11, t5
    .else
        nn_apply_\form t2, t3, t0, t1, s8, s9, s10, s11, t5
        p_sb_reg t3, ra, t6
    .endif
.endm

/* With stride 1, the new column takes the registers of the older one. */
.macro nn_slide_window form, older_upper, older_lower, upper, lower
    nn_load_column \older_upper, \older_lower
    nn_dot_column \upper, \lower, s1, s4
    nn_dot_new_column \older_upper, \older_lower, s2, a7
    nn_finish_sums \form
.endm

/* The two columns change places twice in a round, so an odd output goes first. */
.macro nn_inner_outputs_by1 form
    lw t2, DEPTHWISE_INNER(sp)
    nn_fetch_column s7, t4
    andi t0, t2, 1
    beqz t0, 3f
    nn_start_sums s5, s6
    mv s5, s7
    nn_for_pair mv s6, t4
    nn_slide_window \form, s7, t4, s5, s6
    lw t0, DEPTHWISE_INNER(sp)
    p_sb_post_reg t2, gp, t6
    mv t2, t0
3:  srli t2, t2, 1
    beqz t2, 5f
    lp_setup 0, t2, 4f
    nn_start_sums s5, s6
    nn_slide_window \form, s5, s6, s7, t4
    p_sb_post_reg t2, gp, t6
    nn_start_sums s7, t4
    nn_slide_window \form, s7, t4, s5, s6
4:  p_sb_post_reg t2, gp, t6
.endm

.macro nn_sum_two_columns_by1
    nn_start_sums s5, s6
    nn_dot_column s7, t4, s1, s4
.endm

.macro nn_sum_two_columns_by2
    nn_load_column s7, t4
    nn_start_sums s5, s6
    nn_dot_new_column s7, t4, s1, s4
.endm

.macro nn_inner_outputs_by2 form
    lw t2, DEPTHWISE_INNER(sp)
    beqz t2, 5f
    lp_setup 0, t2, 4f
    nn_sum_two_columns_by2
    nn_load_column s5, s6
    nn_dot_new_column s5, s6, s2, a7
    nn_finish_sums \form
4:  p_sb_post_reg t2, gp, t6
.endm

/* One channel of the strip. It starts with pad_left in t2. */
.macro nn_filter_channel form, stride, is_wide
    .set .Lnn_is_wide, \is_wide
    lw s5, DEPTHWISE_PADDING(sp)
    nn_for_pair lw s6, DEPTHWISE_PADDING(sp)
    bnez t2, 2f
    nn_fetch_column s5, s6
2:  nn_inner_outputs_by\stride \form
5:  lw t0, DEPTHWISE_PAD_RIGHT(sp)
    beqz t0, 6f
    nn_sum_two_columns_by\stride
    lw t0, DEPTHWISE_PADDING(sp)
    nn_dot_column t0, t0, s2, a7
    nn_finish_sums \form
    sb t2, 0(t6)
6:
.endm

/* Keeps the way from the end of a row of t3 pixels to the next channel. A row of padding stays where it is. */
.macro nn_keep_rewind index, step
    snez t0, \step
    p_msu t0, t3, \step
    sw t0, DEPTHWISE_REWINDS + 4 * \index(sp)
.endm

/* With two `parts`, only the channels that have second parts take their products. */
.macro nn_define_depthwise3 name, form, height, stride, parts
    .set .Lnn_height, \height
    .set .Lnn_stride, \stride
    nn_set_has_bias \form
    nn_function \name
    addi sp, sp, -DEPTHWISE_FRAME
    nn_each_saved sw
    lw t3, STRIP_COLUMNS(a0)
    lw t1, STRIP_PAD_RIGHT(a0)
    lw t2, STRIP_PAD_LEFT(a0)
    lw t0, STRIP_PADDING(a0)
    lw a1, STRIP_MIDDLE(a0)
    lw a2, STRIP_BOTTOM(a0)
    lw a3, STRIP_TOP_STEP(a0)
    lw a4, STRIP_STEP(a0)
    lw a5, STRIP_BOTTOM_STEP(a0)
    lw a6, STRIP_ROW_STRIDE(a0)
    lw a7, STRIP_WEIGHTS(a0)
    lw t6, STRIP_OUTPUT(a0)
    lw gp, STRIP_OUTPUT_STEP(a0)
    lw ra, STRIP_OUTPUT_ROW_STRIDE(a0)
    lw t4, STRIP_CHANNELS(a0)
    lw a0, STRIP_TOP(a0)
    sub t3, t3, t1
    sw t0, DEPTHWISE_PADDING(sp)
    sw t2, DEPTHWISE_PAD_LEFT(sp)
    sw t1, DEPTHWISE_PAD_RIGHT(sp)
    sw t3, DEPTHWISE_INNER(sp)
    nn_keep_rewind 3, gp
    .if \stride == 1
        addi t3, t3, 2
    .else
        add t3, t3, t3
        add t3, t3, t1
        addi t3, t3, 1
    .endif
    sub t3, t3, t2
    nn_keep_rewind 0, a3
    nn_keep_rewind 1, a4
    nn_keep_rewind 2, a5
    .rept (\height - 1) * \stride /* the middle pointer also goes down, and comes back with its step */
        sub a4, a4, a6
    .endr

    lp_setup 1, t4, 8f
    lw t2, DEPTHWISE_PAD_LEFT(sp)
    .irp taps, s0, s1, s2
        p_lw_post \taps, 4, a7
    .endr
    .if \parts == 2
        .irp taps, s3, s4, t1
            p_lw_post \taps, 4, a7
        .endr
    .endif
    .if .Lnn_has_bias
        p_lw_post t0, 4, a7
    .endif
    nn_load_\form a7, s8, s9, s10, s11, t5
    .if .Lnn_has_bias
        sw t0, DEPTHWISE_BIAS(sp)
    .endif
    .if \parts == 2
        or t0, s3, s4
        or t0, t0, t1
        beqz t0, 1f
        sw a7, DEPTHWISE_RECORD(sp)
        mv a7, t1
        nn_filter_channel \form, \stride, 1
        lw a7, DEPTHWISE_RECORD(sp)
        j 7f
    .endif
1:  nn_filter_channel \form, \stride, 0
7:  lw t0, DEPTHWISE_REWINDS(sp)
    lw t1, DEPTHWISE_REWINDS + 4(sp)
    lw t2, DEPTHWISE_REWINDS + 8(sp)
    lw t3, DEPTHWISE_REWINDS + 12(sp)
    add a0, a0, t0
    add a1, a1, t1
    add a2, a2, t2
8:  add t6, t6, t3
    nn_each_saved lw
    addi sp, sp, DEPTHWISE_FRAME
    ret
.endm

#endif
