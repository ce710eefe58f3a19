/* `copy_rows` and `copy_bytes`, unrolled for one length of run. See kernels/pointwise_patches.h.
 *
 *   a0, a1   the row's copy and original      a2   rows      a3   pixels      a4-a7   steps      t4, t5   the pixel's */
#ifndef NN_COPY_ROWS_INC
#define NN_COPY_ROWS_INC

#include "function.inc"

/* Loads or stores the piece of a run at `offset`: a word, or a byte of the last few. The first piece moves `base` on. */
.macro nn_piece load, data, offset, bytes, base, step
    .if \offset == 0 && \bytes >= 4
        p_\load\()w_post_reg \data, \step, \base
    .elseif \offset == 0
        p_\load\()b_post_reg \data, \step, \base
    .elseif \offset + 4 <= \bytes
        \load\()w \data, \offset(\base)
    .else
        \load\()b \data, \offset(\base)
    .endif
.endm

/* Does so for up to four pieces, from the one at .Lnn_top down. */
.macro nn_four_pieces load, bytes, base, step
    .set .Lnn_offset, .Lnn_top
    .irp data, t0, t1, t2, t3
        .if .Lnn_offset >= 0
            nn_piece \load, \data, .Lnn_offset, \bytes, \base, \step
        .endif
        .if .Lnn_offset > (\bytes & ~3)
            .set .Lnn_offset, .Lnn_offset - 1
        .else
            .set .Lnn_offset, .Lnn_offset - 4
        .endif
    .endr
.endm

.macro nn_define_copy_rows name, bytes
    nn_function \name
    lw a7, 12(a4)
    lw a6, 8(a4)
    lw a5, 4(a4)
    lw a4, 0(a4)
    lp_setup 1, a2, 2f
    mv t4, a0
    mv t5, a1
    lp_setup 0, a3, (1f-4)
    .if \bytes & 3
        .set .Lnn_top, \bytes - 1
    .else
        .set .Lnn_top, \bytes - 4
    .endif
    .rept (\bytes / 4 + (\bytes & 3) + 3) / 4
        nn_four_pieces l, \bytes, t5, a7
        nn_four_pieces s, \bytes, t4, a6
        .set .Lnn_top, .Lnn_offset
    .endr
1:  add a0, a0, a4
2:  add a1, a1, a5
    ret
.endm

#endif
