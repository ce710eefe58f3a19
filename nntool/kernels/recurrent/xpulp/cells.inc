/* The `add_rows` that cells.h has in C:
 * void NAME(const nn_cell_args *args, nn_int totals[4], const int8_t *half, int copy, int depth). */
#ifndef NN_CELLS_INC
#define NN_CELLS_INC

#include "function.inc"

#define NN_CELL_IS_WIDE 52
#define NN_CELL_SUMS 64

.macro nn_define_add_rows name
    nn_function \name
    lw t0, NN_CELL_SUMS(a0)
    lw a0, NN_CELL_IS_WIDE(a0)
    add a3, a3, t0
    addi a4, a4, 3
    srli a4, a4, 2
    .irp sum, t0, t1, t2, t3
        li \sum, 0
    .endr
.L\name\()_plane:
    addi a5, a2, 32
    lp_setup 0, a4, 1f
    p_lw_post t4, 4, a3
    p_lw_post t5, 4, a5
    p_lw_post t6, 4, a5
    pv_sdotsp_b t0, t4, t5
    p_lw_post t5, 4, a5
    pv_sdotsp_b t1, t4, t6
    p_lw_post t6, 4, a5
    pv_sdotsp_b t2, t4, t5
1:  pv_sdotsp_b t3, t4, t6
    bnez a0, .L\name\()_high_bytes

    /* Shifts take the low five bits of a factor. */
    li a0, 1 << 29
    .irp sum, t0, t1, t2, t3
        p_lw_post t4, 4, a2
        p_lw_post t5, 4, a2
        srl a3, a0, t4
        p_min \sum, \sum, a3
        neg a3, a3
        p_max \sum, \sum, a3
        sll \sum, \sum, t4
        lw t6, 0(a1)
        mulh \sum, \sum, t4
        add t6, t6, t5
        add t6, t6, \sum
        p_sw_post t6, 4, a1
    .endr
    ret

.L\name\()_high_bytes:
    .irp sum, t0, t1, t2, t3
        p_addrn \sum, \sum, zero, 8
    .endr
    li a0, 0
    j .L\name\()_plane
.endm

#endif
