/* Microkernels for kernels/row_stages.h: a0 stage, a1 output, a2 x, a3 y, a4 rows, a5 length. Each loads its next
 * operands early, so it reads one byte past a row. */
#ifndef NN_ROW_STAGES_INC
#define NN_ROW_STAGES_INC

#include "function.inc"

#define NN_STAGE_TABLE 56

/* Takes back the byte that was read early, and a whole row of a constant. */
.macro nn_stage_rewind pointer, field
    lw t0, \field(a0)
    addi \pointer, \pointer, -1
    sub \pointer, \pointer, t0
.endm

/* Starts the loop over rows, with the row's y in t1, its word of the table in t3, and the first x in t0. */
.macro nn_stage_rows
    lw a6, 0(a0) /* shift */
    lp_setup 1, a4, (2f-4)
    p_lbu_post t1, 1, a3
    p_lb_post t0, 1, a2
    slli t3, t1, 2
    add t3, t3, a0
    lw t3, NN_STAGE_TABLE(t3)
.endm

/* Stores t1, and ends both loops. */
.macro nn_stage_end rewinds_y
    p_clip t1, t1, 8
1:  p_sb_post t1, 1, a1
    .if \rewinds_y
        nn_stage_rewind a3, 28
    .endif
    lw t0, 24(a0)
    addi a2, a2, -1
    p_subn a2, a2, t0, 0
2:  ret
.endm

.macro nn_define_stage_lookup name
    nn_function \name
    mul a5, a5, a4
    p_lbu_post t0, 1, a2
    addi a0, a0, NN_STAGE_TABLE
    lp_setup 0, a5, 1f
    p_lbu_reg t1, t0, a0
    p_lbu_post t0, 1, a2
1:  p_sb_post t1, 1, a1
    ret
.endm

.macro nn_define_stage_add name
    nn_function \name
    lw a6, 0(a0) /* shift */
    lw a7, 4(a0) /* factor */
    addi t3, a0, NN_STAGE_TABLE
    lp_setup 1, a4, (2f-4)
    p_lbu_post t2, 1, a3
    p_lb_post t0, 1, a2
    lp_setup 0, a5, 1f
    slli t1, t2, 2
    p_lw_reg t1, t1, t3
    p_lbu_post t2, 1, a3
    p_mac t1, t0, a7
    p_lb_post t0, 1, a2
    sra t1, t1, a6
    nn_stage_end 1
.endm

/* A product of 17 bits takes the multiplier in two halves, which is quicker than mulh. */
.macro nn_define_stage_multiply name
    nn_function \name
    lw t4, 4(a0) /* factor */
    lw a6, 0(a0) /* shift */
    p_exths a7, t4
    sub t4, t4, a7
    srli t4, t4, 16
    lw t5, 16(a0) /* zero points */
    lw t6, 20(a0)
    lp_setup 1, a4, (2f-4)
    p_lb_post t0, 1, a2
    p_lb_post t2, 1, a3
    lw a4, 8(a0) /* intercept */
    lp_setup 0, a5, 1f
    sub t0, t0, t5
    sub t2, t2, t6
    mul t3, t0, t2
    p_lb_post t0, 1, a2
    mul t1, t3, a7
    p_lb_post t2, 1, a3
    srai t1, t1, 16
    p_mac t1, t3, t4
    srai t3, t3, 31
    p_addrn t1, t1, zero, 15
    p_addrnr t1, t3, a6
    add t1, t1, a4
    nn_stage_end 1
.endm

.macro nn_define_stage_add_by_row name
    nn_function \name
    lw a7, 4(a0) /* factor */
    nn_stage_rows
    lp_setup 0, a5, 1f
    mul t1, t0, a7
    p_lb_post t0, 1, a2
    p_addnr t1, t3, a6
    nn_stage_end 0
.endm

.macro nn_define_stage_scale_by_row name
    nn_function \name
    lw a7, 16(a0) /* zero point */
    nn_stage_rows
    add t1, t1, a0
    lbu t1, NN_STAGE_TABLE+1024(t1)
    lw t4, 8(a0) /* intercept */
    lw t5, 12(a0) /* bend */
    sub t6, a6, t1
    sra t4, t4, t1
    sra t5, t5, t1
    ori t5, t5, 1
    lp_setup 0, a5, 1f
    sub t0, t0, a7
    mul t1, t0, t3
    p_lb_post t0, 1, a2
    srai t2, t1, 31
    p_mac t1, t2, t5
    p_addnr t1, t4, t6
    nn_stage_end 0
.endm

.macro nn_define_stage_square_by_row name
    nn_function \name
    lw a7, 4(a0) /* factor */
    lw t4, 8(a0) /* intercept */
    lw t5, 12(a0) /* the factor of x */
    nn_stage_rows
    lp_setup 0, a5, 1f
    mv t1, t3
    p_mac t1, t0, t5
    mul t1, t1, t1
    p_lb_post t0, 1, a2
    mulhu t1, t1, a7
    p_addnr t1, t4, a6
    nn_stage_end 0
.endm

#endif
