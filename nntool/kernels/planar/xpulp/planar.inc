/* The planar `filter`: void NAME(nn_plane_band *). See kernels/planar.h. It is unrolled for one shape of window.
 *
 *   s0-s11       the sums of a column; with up to 7 of them, s7-s11 keep the requantization
 *   a0-a7        a word of taps for each row and part; with more sums, then the requantization
 *   t2, t3, t6   the window's corner, its row, the pitch       ra   the channel's record
 *   t4, gp       the output and the way up a row               t5   the band        t0, t1   inputs, then scratch */
#ifndef NN_PLANAR_INC
#define NN_PLANAR_INC

#include "function.inc"
#include "ramp.inc"

#define BAND_INPUT 0
#define BAND_INSIDE 4
#define BAND_INPUT_ROWS 8
#define BAND_INPUT_COLUMNS 12
#define BAND_INPUT_ROW_STRIDE 16
#define BAND_INPUT_PIXEL_STRIDE 20
#define BAND_PLANE 24
#define BAND_PITCH 28
#define BAND_OUTPUT 32
#define BAND_ROWS 36
#define BAND_COLUMNS 40
#define BAND_OUTPUT_ROW_STRIDE 44
#define BAND_OUTPUT_PIXEL_STRIDE 48
#define BAND_WEIGHTS 52
#define BAND_CHANNEL_BYTES 56
#define BAND_CHANNELS 60
#define BAND_MULTIPLIER 64
#define BAND_USES 68

#define PLANAR_FIRST_STORE (NN_LOCALS + 0) /* in the code: that of the band's last row */
#define PLANAR_NEXT_OUTPUT (NN_LOCALS + 4) /* from above a column to the foot of the next */
#define PLANAR_FRAME 64
#define PLANAR_SUMS s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
#define PLANAR_TAPS a0, a1, a2, a3, a4, a5, a6, a7

/* The upper and the lower half of the rows go together, so that no store waits for its load. */
.macro nn_fill_plane
    lw t0, BAND_INPUT_ROWS(t5)
    lw a0, BAND_INPUT(t5)
    lw a2, BAND_INSIDE(t5)
    lw a4, BAND_INPUT_ROW_STRIDE(t5)
    lw a5, BAND_INPUT_PIXEL_STRIDE(t5)
    lw a6, BAND_INPUT_COLUMNS(t5)
    blez t0, 2f
    srli t1, t0, 1
    sub t0, t0, t1
    addi a1, a0, 1
    sw a1, BAND_INPUT(t5)
    mv a1, a0
    mv a3, a2
    p_mac a1, t1, a4
    p_mac a3, t1, t6
    p_msu a4, a5, a6
    sub a7, t6, a6
    lp_setup 1, t0, 7f
    lp_setup 0, a6, 6f
    p_lbu_post_reg t0, a5, a0
    p_lbu_post_reg t1, a5, a1
    p_sb_post t0, 1, a2
6:  p_sb_post t1, 1, a3
    add a0, a0, a4
    add a1, a1, a4
    add a2, a2, a7
7:  add a3, a3, a7
.endm

.macro nn_load_taps word, count
    .set .Lnn_tap, 0
    .irp taps, PLANAR_TAPS
        .if .Lnn_tap < \count
            lw \taps, 4 * (\word * .Lnn_taps + .Lnn_tap)(ra)
        .endif
        .set .Lnn_tap, .Lnn_tap + 1
    .endr
.endm

/* Adds the products of `inputs` and these taps to each sum that has them .Lnn_row rows down the plane. */
.macro nn_dot_row inputs, taps, row_in_window, starts_sum
    .set .Lnn_output, 0
    .irp sum, PLANAR_SUMS
        .if (.Lnn_output < .Lnn_height) && (.Lnn_row == .Lnn_output * .Lnn_stride_y + \row_in_window)
            .if \starts_sum
                pv_dotsp_b \sum, \inputs, \taps
            .else
                pv_sdotsp_b \sum, \inputs, \taps
            .endif
        .endif
        .set .Lnn_output, .Lnn_output + 1
    .endr
.endm

/* Takes a word of the row .Lnn_row, after starting on the next row's. */
.macro nn_take_word this, next, parts, dilation_y
    .if .Lnn_row + 1 < .Lnn_rows
        p_lw_post_reg \next, t6, t3
    .endif
    .set .Lnn_tap, 0
    .irp taps, PLANAR_TAPS
        .if .Lnn_tap < .Lnn_taps
            nn_dot_row \this, \taps, (.Lnn_tap/\parts*\dilation_y), ((.Lnn_has_bias+.Lnn_word+.Lnn_tap)==0)
        .endif
        .set .Lnn_tap, .Lnn_tap + 1
    .endr
    .set .Lnn_row, .Lnn_row + 1
.endm

/* The same for a byte of the lone column. a2 holds its latest four, and the selector in a3 moves them on. */
.macro nn_take_byte this, next
    .if .Lnn_row + 1 < .Lnn_rows
        p_lbu_post_reg \next, t6, t3
    .endif
    .if .Lnn_row < .Lnn_rows
        pv_shuffle2_b a2, \this, a3
        nn_dot_row a2, a0, 3, 0
        nn_dot_row a2, a1, (.Lnn_taps-1), 0
    .endif
    .set .Lnn_row, .Lnn_row + 1
.endm

/* Each sum starts as the bias in s0. */
.macro nn_start_planar_sums
    .set .Lnn_output, 0
    .irp sum, PLANAR_SUMS
        .if (.Lnn_output > 0) && (.Lnn_output < .Lnn_height)
            mv \sum, s0
        .endif
        .set .Lnn_output, .Lnn_output + 1
    .endr
.endm

.macro nn_finish_rows form, row, a, b, constants:vararg
    .if \row + 1 < .Lnn_height
        nn_apply_\form \a, \b, t0, t1, \constants
    .elseif \row < .Lnn_height
        nn_apply_one_\form \a, t0, \constants
    .endif
.endm

/* It also loads the address of the first store into t3, well before the jump there. */
.macro nn_finish_column form, constants:vararg
    .if .Lnn_height > 1
        lw t3, PLANAR_FIRST_STORE(sp)
    .endif
    nn_finish_rows \form, 0, s0, s1, \constants
    nn_finish_rows \form, 2, s2, s3, \constants
    nn_finish_rows \form, 4, s4, s5, \constants
    nn_finish_rows \form, 6, s6, s7, \constants
    nn_finish_rows \form, 8, s8, s9, \constants
    nn_finish_rows \form, 10, s10, s11, \constants
.endm

/* A band has up to `height` output rows, at most 12. The window is `rows` taps by `words`, and perhaps a lone column.
 * rows * parts is at most 8. */
.macro nn_define_planar name, form, height, rows, words, has_lone_column, parts, stride_y, stride_x, dilation_y
    nn_set_has_bias \form
    .set .Lnn_height, \height
    .set .Lnn_stride_y, \stride_y
    .set .Lnn_taps, \rows * \parts
    .set .Lnn_rows, (\height - 1) * \stride_y + (\rows - 1) * \dilation_y + 1
    .set .Lnn_keeps_constants, \height <= 7
    .set .Lnn_keeps_taps, .Lnn_keeps_constants && (\words + \has_lone_column == 1)
    .set .Lnn_bias, 4 * (\words * .Lnn_taps + 2 * \has_lone_column)
    nn_function \name
    addi sp, sp, -PLANAR_FRAME
    nn_each_saved sw
    mv t5, a0
    lw t6, BAND_PITCH(t5)
    lw t0, BAND_ROWS(t5)
    lw gp, BAND_OUTPUT_ROW_STRIDE(t5)
    lw t1, BAND_OUTPUT_PIXEL_STRIDE(t5)
    lw ra, BAND_WEIGHTS(t5)
    .if \height == 1
        mv gp, t1
    .else
        p_mac t1, t0, gp
        sw t1, PLANAR_NEXT_OUTPUT(sp)
        neg gp, gp
        lla t1, .L\name\()_stored
        slli t0, t0, 2
        sub t1, t1, t0
        sw t1, PLANAR_FIRST_STORE(sp)
    .endif

1:  nn_fill_plane
2:  .if .Lnn_keeps_constants
        addi t3, ra, .Lnn_bias + 4 * .Lnn_has_bias
        nn_load_\form t3, s7, s8, s9, s10, s11
    .endif
    .if .Lnn_keeps_taps
        nn_load_taps 0, .Lnn_taps
    .endif
    lw t4, BAND_OUTPUT(t5)
    lw t0, BAND_COLUMNS(t5)
    lw t2, BAND_PLANE(t5)
    addi t1, t4, 1
    sw t1, BAND_OUTPUT(t5)

    lp_setup 0, t0, 3f
    .set .Lnn_word, 0
    .rept \words
        .if .Lnn_has_bias && (.Lnn_word == 0)
            lw s0, .Lnn_bias(ra)
        .endif
        addi t3, t2, 4 * .Lnn_word
        p_lw_post_reg t0, t6, t3
        .if .Lnn_keeps_taps == 0
            nn_load_taps .Lnn_word, .Lnn_taps
        .endif
        .if .Lnn_has_bias && (.Lnn_word == 0)
            nn_start_planar_sums
        .endif
        .set .Lnn_row, 0
        .rept (.Lnn_rows + 1) / 2
            nn_take_word t0, t1, \parts, \dilation_y
            nn_take_word t1, t0, \parts, \dilation_y
        .endr
        .set .Lnn_word, .Lnn_word + 1
    .endr
    .if \has_lone_column
        addi t3, t2, 4 * \words
        p_lbu_post_reg t0, t6, t3
        nn_load_taps \words, 2
        li a3, 0x04030201
        .set .Lnn_row, 0
        .rept (.Lnn_rows + 1) / 2
            nn_take_byte t0, t1
            nn_take_byte t1, t0
        .endr
    .endif
    addi t2, t2, \stride_x
    .if .Lnn_keeps_constants
        nn_finish_column \form, s7, s8, s9, s10, s11
    .else
        addi t3, ra, .Lnn_bias + 4 * .Lnn_has_bias
        nn_load_\form t3, a0, a1, a2, a3, a4
        nn_finish_column \form, a0, a1, a2, a3, a4
    .endif
    .if \height == 1
3:      p_sb_post_reg s0, gp, t4
    .else
        /* The stores go upwards, so that a short band can skip the first. */
        lw t0, PLANAR_NEXT_OUTPUT(sp)
        jalr zero, 0(t3)
        .set .Lnn_output, 11
        .irp sum, s11, s10, s9, s8, s7, s6, s5, s4, s3, s2, s1, s0
            .if .Lnn_output < \height
                p_sb_post_reg \sum, gp, t4
            .endif
            .set .Lnn_output, .Lnn_output - 1
        .endr
.L\name\()_stored:
3:      add t4, t4, t0
    .endif

    lw t0, BAND_CHANNELS(t5)
    lw t1, BAND_USES(t5)
    lw t2, BAND_CHANNEL_BYTES(t5)
    addi t0, t0, -1
    addi t1, t1, -1
    add ra, ra, t2
    sw t0, BAND_CHANNELS(t5)
    beqz t0, 5f
    lw t2, BAND_MULTIPLIER(t5)
    sw t1, BAND_USES(t5)
    bnez t1, 2b
    sw t2, BAND_USES(t5)
    j 1b

5:  nn_each_saved lw
    addi sp, sp, PLANAR_FRAME
    ret
.endm

#endif
