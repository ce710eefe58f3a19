/* The planar `filter`: void NAME(nn_plane_band *). See kernels/planar.h. It is unrolled for one shape of window.
 *
 *   s0-s3, s4-s7   the sums and outputs of a block's rows     a0-a7    a word of taps for each row and part
 *   t2, t3, t6     the window's corner, its row, the pitch    ra, t4   the taps and the bias
 *   s8-s11, t5     requantization       gp   the output's step        t0, t1   inputs, then scratch */
#ifndef NN_PLANAR_INC
#define NN_PLANAR_INC

#include "function.inc"
#include "requantize.inc"

#define BAND_INPUT 0
#define BAND_INPUT_ROWS 4
#define BAND_INPUT_COLUMNS 8
#define BAND_INPUT_ROW_STRIDE 12
#define BAND_INPUT_PIXEL_STRIDE 16
#define BAND_PLANE 20
#define BAND_INSIDE 24
#define BAND_PITCH 28
#define BAND_OUTPUT 32
#define BAND_LAST_ROW 36
#define BAND_BLOCKS 40
#define BAND_COLUMNS 44
#define BAND_OUTPUT_ROW_STRIDE 48
#define BAND_OUTPUT_PIXEL_STRIDE 52
#define BAND_WEIGHTS 56
#define BAND_CHANNELS 60
#define BAND_MULTIPLIER 64
#define BAND_USES 68

#define PLANAR_BAND (NN_LOCALS + 0)
#define PLANAR_PLANE_SKIP (NN_LOCALS + 4)
#define PLANAR_OUTPUT_SKIP (NN_LOCALS + 8)
#define PLANAR_LAST_OUTPUT (NN_LOCALS + 12)
#define PLANAR_FRAME 80

/* The upper and the lower half of the rows go together, so that no store waits for its load. t3 is the band. */
.macro nn_fill_plane
    lw t0, BAND_INPUT_ROWS(t3)
    lw a0, BAND_INPUT(t3)
    lw a2, BAND_INSIDE(t3)
    lw a4, BAND_INPUT_ROW_STRIDE(t3)
    lw a5, BAND_INPUT_PIXEL_STRIDE(t3)
    lw a6, BAND_INPUT_COLUMNS(t3)
    blez t0, 2f
    srli t1, t0, 1
    sub t0, t0, t1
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

.macro nn_load_taps word
    .set .Lnn_tap, 0
    .irp taps, a0, a1, a2, a3, a4, a5, a6, a7
        .if .Lnn_tap < .Lnn_taps
            lw \taps, 4 * (\word * .Lnn_taps + .Lnn_tap)(ra)
        .endif
        .set .Lnn_tap, .Lnn_tap + 1
    .endr
.endm

/* Adds the word of row .Lnn_row to each sum whose window has a tap there, after starting on the next row's. */
.macro nn_dot_row this, next, height, parts, stride_y, dilation_y
    .if .Lnn_row + 1 < .Lnn_rows
        p_lw_post_reg \next, t6, t3
    .endif
    .set .Lnn_output, 0
    .irp sum, s0, s1, s2, s3
        .set .Lnn_tap, 0
        .irp taps, a0, a1, a2, a3, a4, a5, a6, a7
            .if (.Lnn_output < \height) && (.Lnn_tap < .Lnn_taps)
                .if .Lnn_row == .Lnn_output * \stride_y + .Lnn_tap / \parts * \dilation_y
                    pv_sdotsp_b \sum, \this, \taps
                .endif
            .endif
            .set .Lnn_tap, .Lnn_tap + 1
        .endr
        .set .Lnn_output, .Lnn_output + 1
    .endr
    .set .Lnn_row, .Lnn_row + 1
.endm

/* The instruction, if a block has this row. */
.macro nn_for_row row, instruction:vararg
    .if \row < .Lnn_height
        \instruction
    .endif
.endm

.macro nn_finish_rows form, row, a, b
    .if \row + 1 < .Lnn_height
        nn_apply_\form \a, \b, t0, t1, s8, s9, s10, s11, t5
    .elseif \row < .Lnn_height
        nn_apply_one_\form \a, t0, s8, s9, s10, s11, t5
    .endif
.endm

/* A block is `height` output rows, at most 4. The window is `rows` taps by `words`; rows * parts is at most 8. */
.macro nn_define_planar name, form, height, rows, words, parts, stride_y, stride_x, dilation_y
    .set .Lnn_height, \height
    .set .Lnn_taps, \rows * \parts
    .set .Lnn_rows, (\height - 1) * \stride_y + (\rows - 1) * \dilation_y + 1
    nn_function \name
    addi sp, sp, -PLANAR_FRAME
    nn_each_saved sw
    sw a0, PLANAR_BAND(sp)
    mv t3, a0
    lw t6, BAND_PITCH(t3)
    lw gp, BAND_OUTPUT_PIXEL_STRIDE(t3)
    lw a0, BAND_COLUMNS(t3)
    lw a1, BAND_OUTPUT_ROW_STRIDE(t3)
    li t0, \height * \stride_y
    li t1, \height
    li t2, \stride_x
    mul t0, t0, t6
    mul t1, t1, a1
    p_msu t0, t2, a0
    p_msu t1, gp, a0
    sw t0, PLANAR_PLANE_SKIP(sp)
    sw t1, PLANAR_OUTPUT_SKIP(sp)

1:  nn_fill_plane
2:  lw ra, BAND_WEIGHTS(t3)
    lw s4, BAND_OUTPUT(t3)
    lw t0, BAND_LAST_ROW(t3)
    lw t2, BAND_PLANE(t3)
    p_lw_post t4, 4, ra
    nn_load_\form ra, s8, s9, s10, s11, t5
    add t0, t0, s4
    sw t0, PLANAR_LAST_OUTPUT(sp)
    lw t0, BAND_BLOCKS(t3)
    addi t1, s4, 1
    sw t1, BAND_OUTPUT(t3)
    .if \words == 1
        nn_load_taps 0
    .endif

    /* Rows past the band's end name its last, which is written after them. */
    lp_setup 1, t0, 4f
    nn_for_row 1, lw t0, BAND_OUTPUT_ROW_STRIDE(t3)
    nn_for_row 1, lw t1, PLANAR_LAST_OUTPUT(sp)
    lw t3, BAND_COLUMNS(t3)
    nn_for_row 1, add s5, s4, t0
    nn_for_row 2, add s6, s5, t0
    nn_for_row 3, add s7, s6, t0
    nn_for_row 1, p_minu s5, s5, t1
    nn_for_row 2, p_minu s6, s6, t1
    nn_for_row 3, p_minu s7, s7, t1
    lp_setup 0, t3, 3f
    .set .Lnn_word, 0
    .rept \words
        addi t3, t2, 4 * .Lnn_word
        .if \words > 1
            nn_load_taps .Lnn_word
        .endif
        p_lw_post_reg t0, t6, t3
        .if .Lnn_word == 0
            nn_for_row 0, mv s0, t4
            nn_for_row 1, mv s1, t4
            nn_for_row 2, mv s2, t4
            nn_for_row 3, mv s3, t4
        .endif
        .set .Lnn_row, 0
        .rept (.Lnn_rows + 1) / 2
            nn_dot_row t0, t1, \height, \parts, \stride_y, \dilation_y
            nn_dot_row t1, t0, \height, \parts, \stride_y, \dilation_y
        .endr
        .set .Lnn_word, .Lnn_word + 1
    .endr
    addi t2, t2, \stride_x
    nn_finish_rows \form, 0, s0, s1
    nn_finish_rows \form, 2, s2, s3
    nn_for_row 3, p_sb_post_reg s3, gp, s7
    nn_for_row 2, p_sb_post_reg s2, gp, s6
    nn_for_row 1, p_sb_post_reg s1, gp, s5
3:  p_sb_post_reg s0, gp, s4
    lw t0, PLANAR_PLANE_SKIP(sp)
    lw t1, PLANAR_OUTPUT_SKIP(sp)
    lw t3, PLANAR_BAND(sp)
    add t2, t2, t0
4:  add s4, s4, t1

    lw t0, BAND_CHANNELS(t3)
    lw t1, BAND_USES(t3)
    addi ra, ra, 4 * \words * .Lnn_taps
    addi t0, t0, -1
    beqz t0, 5f
    addi t1, t1, -1
    sw ra, BAND_WEIGHTS(t3)
    sw t0, BAND_CHANNELS(t3)
    sw t1, BAND_USES(t3)
    bnez t1, 2b
    lw t0, BAND_INPUT(t3)
    lw t1, BAND_MULTIPLIER(t3)
    addi t0, t0, 1
    sw t0, BAND_INPUT(t3)
    sw t1, BAND_USES(t3)
    j 1b

5:  nn_each_saved lw
    addi sp, sp, PLANAR_FRAME
    ret
.endm

#endif
