/* The 3x3 depthwise filter of a strip: void NAME(const nn_strip *). See kernels/depthwise3.h.
 *
 * A word holds one column of an output's window. The top byte is loaded straight into it, and one instruction packs
 * the other two, which the row below shares. Each word serves three outputs with stride 1.
 *
 *   a0, a1, a2   the top, middle and bottom input   a3, a4, a5   their steps       a6   the input's row stride
 *   t6, gp, ra   the output, its step and its row stride         t2, t3, t5   the sums       t0, t1   scratch
 *   s0, s1, s2   the taps       s3, s4, a7   their second parts; a7 is also the next channel's record
 *   s5, s6, s3 and s7, t4, s4   two columns, with a word for each row             s8-s11, t5   requantization
 *
 * So a third row has registers only with a ramp and without second parts. */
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
#define DEPTHWISE_INNER (NN_LOCALS + 12)   /* the rounds of the loop along a row */
#define DEPTHWISE_REWINDS (NN_LOCALS + 16) /* from the end of a row to the next channel, for four pointers */
#define DEPTHWISE_BIAS (NN_LOCALS + 32)
#define DEPTHWISE_RECORD (NN_LOCALS + 36)
#define DEPTHWISE_FRAME 96
#define DEPTHWISE_LEFT s5, s6, s3
#define DEPTHWISE_RIGHT s7, t4, s4

/* The instruction, if the strip has so many rows. */
.macro nn_with_rows rows, instruction:vararg
    .if .Lnn_height >= \rows
        \instruction
    .endif
.endm

/* The middle pointer goes down the rows, and comes back with its step. Stride 2 leaves some loads for later. */
.macro nn_load_column x, y, z
    p_lbu_post_reg \x, a3, a0
    .if (.Lnn_stride == 1) || (.Lnn_height == 1)
        nn_with_rows 2, p_lbu_post_reg \y, a6, a1
        nn_with_rows 3, p_lbu_post_reg \z, a6, a1
        p_lbu_post_reg t0, a4, a1
        p_lbu_post_reg t1, a5, a2
    .else
        p_lbu_post_reg t0, a6, a1
        p_lbu_post_reg \y, a6, a1
        .if .Lnn_height == 2
            p_lbu_post_reg t1, a4, a1
        .else
            p_lbu_post_reg t1, a6, a1
            p_lbu_post_reg \z, a6, a1
        .endif
    .endif
.endm

.macro nn_pack_row row, x, y, z
    .set .Lnn_below, .Lnn_height - 1 - \row
    .if (.Lnn_stride == 1) || (.Lnn_height == 1)
        .if .Lnn_below == 0
            pv_packhi_b \x, t1, t0
        .elseif .Lnn_below == 1
            pv_packhi_b \x, t0, \y
        .else
            pv_packhi_b \x, \z, \y
        .endif
    .elseif \row == 0
        pv_packhi_b \x, \y, t0
        .if .Lnn_below == 1
            p_lbu_post_reg t0, a5, a2
        .else
            p_lbu_post_reg t0, a4, a1
        .endif
    .elseif \row == 2
        pv_packhi_b \x, t1, t0
    .elseif .Lnn_below == 0
        pv_packhi_b \x, t0, t1
    .else
        pv_packhi_b \x, \y, t1
        p_lbu_post_reg t1, a5, a2
    .endif
.endm

.macro nn_fetch_column x, y, z
    nn_load_column \x, \y, \z
    nn_pack_row 0, \x, \y, \z
    nn_with_rows 2, nn_pack_row 1, \y, \z
    nn_with_rows 3, nn_pack_row 2, \z
.endm

.macro nn_pad_column x, y, z
    lw \x, DEPTHWISE_PADDING(sp)
    nn_with_rows 2, lw \y, DEPTHWISE_PADDING(sp)
    nn_with_rows 3, lw \z, DEPTHWISE_PADDING(sp)
.endm

.macro nn_dot_taps sum, column, taps, second_parts, instruction=pv_sdotsp_b
    \instruction \sum, \column, \taps
    .if .Lnn_is_wide
        pv_sdotsp_b \sum, \column, \second_parts
    .endif
.endm

.macro nn_dot_column x, y, z, taps:vararg
    nn_dot_taps t2, \x, \taps
    nn_with_rows 2, nn_dot_taps t3, \y, \taps
    nn_with_rows 3, nn_dot_taps t5, \z, \taps
.endm

/* Packs a column that has just been loaded, and adds its products. */
.macro nn_dot_new_column x, y, z, taps:vararg
    nn_pack_row 0, \x, \y, \z
    nn_dot_taps t2, \x, \taps
    nn_with_rows 2, nn_pack_row 1, \y, \z
    nn_with_rows 2, nn_dot_taps t3, \y, \taps
    nn_with_rows 3, nn_pack_row 2, \z
    nn_with_rows 3, nn_dot_taps t5, \z, \taps
.endm

.macro nn_start_sums column:vararg
    .if .Lnn_has_bias
        lw t2, DEPTHWISE_BIAS(sp)
        nn_with_rows 2, lw t3, DEPTHWISE_BIAS(sp)
        nn_dot_column \column, s0, s3
    .else
        nn_dot_column \column, s0, s3, pv_dotsp_b
    .endif
.endm

/* Requantizes and stores the sums. It ends with an instruction of four bytes, which may end a loop. */
.macro nn_finish_sums form
    .if .Lnn_height == 1
        nn_apply_one_\form t2, t0, s8, s9, s10, s11, t5
        p_sb_post_reg t2, gp, t6
    .else
        nn_apply_\form t2, t3, t0, t1, s8, s9, s10, s11, t5
        nn_with_rows 3, mul t0, t5, s8
        p_sb_post_reg t2, ra, t6
        .if .Lnn_height == 3
            p_sb_post_reg t3, ra, t6
            nn_finish_ramp t3, t5, t0, s9, s10, s11
        .endif
        p_sb_post_reg t3, gp, t6
    .endif
.endm

/* With stride 1, the new column takes the registers x, y and z of the oldest. */
.macro nn_slide_window form, x, y, z, middle:vararg
    nn_load_column \x, \y, \z
    nn_dot_column \middle, s1, s4
    nn_dot_new_column \x, \y, \z, s2, a7
    nn_finish_sums \form
.endm

/* Where the rows are known, a round makes two columns of outputs, so that no word has to move. */
.macro nn_round_by1 form
    nn_start_sums DEPTHWISE_LEFT
    .if .Lnn_is_known
        nn_slide_window \form, DEPTHWISE_LEFT, DEPTHWISE_RIGHT
        nn_start_sums DEPTHWISE_RIGHT
    .else
        mv s5, s7
        nn_with_rows 2, mv s6, t4
        nn_with_rows 3, mv s3, s4
    .endif
    nn_slide_window \form, DEPTHWISE_RIGHT, DEPTHWISE_LEFT
.endm

.macro nn_round_by2 form
    nn_sum_two_columns
    nn_load_column DEPTHWISE_LEFT
    nn_dot_new_column DEPTHWISE_LEFT, s2, a7
    nn_finish_sums \form
.endm

.macro nn_sum_two_columns
    nn_load_column DEPTHWISE_RIGHT
    nn_start_sums DEPTHWISE_LEFT
    nn_dot_new_column DEPTHWISE_RIGHT, s1, s4
.endm

/* Takes the columns before the first output's last. */
.macro nn_start_row x, y, z, second:vararg
    .if .Lnn_is_known == 0
        lw t2, DEPTHWISE_PAD_LEFT(sp)
        nn_pad_column \x, \y, \z
        bnez t2, 2f
        nn_fetch_column \x, \y, \z
    .elseif .Lnn_pad_left
        nn_pad_column \x, \y, \z
    .else
        nn_fetch_column \x, \y, \z
    .endif
2:  .if .Lnn_stride == 1
        nn_fetch_column \second
    .endif
.endm

/* One channel of the strip. */
.macro nn_filter_channel form, stride, is_wide
    .set .Lnn_is_wide, \is_wide
    .if .Lnn_is_odd
        nn_start_row DEPTHWISE_RIGHT, DEPTHWISE_LEFT
        nn_start_sums DEPTHWISE_RIGHT
        nn_slide_window \form, DEPTHWISE_RIGHT, DEPTHWISE_LEFT
    .else
        nn_start_row DEPTHWISE_LEFT, DEPTHWISE_RIGHT
    .endif
    .if .Lnn_loops
        lw t2, DEPTHWISE_INNER(sp)
        .if .Lnn_is_known == 0
            beqz t2, 4f
        .endif
        lp_setup 0, t2, 4f-4
        nn_round_by\stride \form
    .endif
4:  .if .Lnn_is_known == 0
        lw t0, DEPTHWISE_PAD_RIGHT(sp)
        beqz t0, 6f
    .endif
    .if .Lnn_pad_right
        .if \stride == 1
            lw t0, DEPTHWISE_PADDING(sp)
            nn_start_sums DEPTHWISE_LEFT
            nn_dot_column DEPTHWISE_RIGHT, s1, s4
        .else
            nn_sum_two_columns
            lw t0, DEPTHWISE_PADDING(sp)
        .endif
        nn_dot_column t0, t0, t0, s2, a7
        nn_finish_sums \form
    .endif
6:
.endm

/* Keeps the way from the end of a row of t3 pixels to the next channel. A row of padding stays where it is. */
.macro nn_keep_rewind index, step
    snez t0, \step
    p_msu t0, t3, \step
    sw t0, DEPTHWISE_REWINDS + 4 * \index(sp)
.endm

/* With two `parts`, only the channels that have second parts take their products.
 * The last four arguments tell of the rows where every call has the same: whether they have padding on each side, an
 * odd output with stride 1, and any more before the one that reads padding on the right. */
.macro nn_define_depthwise3 name, form, height, stride, parts, is_known, pad_left=1, pad_right=1, is_odd=0, loops=1
    nn_set_has_bias \form
    .set .Lnn_height, \height
    .set .Lnn_stride, \stride
    .set .Lnn_is_known, \is_known
    .set .Lnn_pad_left, \pad_left
    .set .Lnn_pad_right, \pad_right
    .set .Lnn_is_odd, \is_odd
    .set .Lnn_loops, \loops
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
    sw t0, DEPTHWISE_PADDING(sp)
    .if \is_known == 0
        sw t2, DEPTHWISE_PAD_LEFT(sp)
        sw t1, DEPTHWISE_PAD_RIGHT(sp)
    .endif
    nn_keep_rewind 3, gp
    sub t0, t3, t1
    .if \stride == 1
        addi t3, t0, 2
        .if \is_known
            srli t0, t0, 1
        .endif
    .else
        add t3, t3, t0
        addi t3, t3, 1
    .endif
    sw t0, DEPTHWISE_INNER(sp)
    sub t3, t3, t2
    nn_keep_rewind 0, a3
    nn_keep_rewind 1, a4
    nn_keep_rewind 2, a5
    .rept (\height - 1) * \stride
        sub a4, a4, a6
    .endr
    .rept \height - 1
        sub gp, gp, ra
    .endr

    lp_setup 1, t4, 8f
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
