/* A dense layer's `dot`: void NAME(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth).
 * The last word of the input may pass its end, where the weights are zero. */
#ifndef NN_DENSE_INC
#define NN_DENSE_INC

#include "function.inc"

.macro nn_define_dot name
    nn_function \name
    lw a4, 0(a0)
    lw a5, 4(a0)
    lw a6, 8(a0)
    lw a7, 12(a0)
    addi a3, a3, 3
    srli a3, a3, 2
    lp_setup 0, a3, 1f
    p_lw_post t4, 4, a1
    .irp weight, t0, t1, t2, t3
        p_lw_post \weight, 4, a2
    .endr
    pv_sdotsp_b a4, t4, t0
    pv_sdotsp_b a5, t4, t1
    pv_sdotsp_b a6, t4, t2
1:  pv_sdotsp_b a7, t4, t3
    sw a4, 0(a0)
    sw a5, 4(a0)
    sw a6, 8(a0)
    sw a7, 12(a0)
    ret
.endm

/* Adds the products of one field of t0 to t3 and the next word of the input. A field is moved to the top of its byte. */
.macro nn_dot_field bits, field
    p_lw_post t4, 4, a1
    nn_dot_channel \bits, \field, a4, t0
    nn_dot_channel \bits, \field, a5, t1
    nn_dot_channel \bits, \field, a6, t2
    nn_dot_channel \bits, \field, a7, t3, 0
.endm

.macro nn_dot_channel bits, field, sum, weights, adds=1
    .if \field == 0
        pv_sll_sci_b t5, \weights, (8-\bits)
    .elseif \field == 8 / \bits - 1
        and t5, \weights, t6
    .else
        slli t5, \weights, 8 - \bits * (\field + 1)
        and t5, t5, t6
    .endif
    .if \adds
        pv_sdotsp_b \sum, t4, t5
    .endif
.endm

/* Sums the products of a3 inputs at a1 and the weights at a2, as dense_packed.h has them, into a4 to a7. The sums are
 * 2^(8 - bits) times too large, so the depth is below 2^17. It leaves a2 at the end of the weights. */
.macro nn_packed_sums bits
    .irp sum, a4, a5, a6, a7
        li \sum, 0
    .endr
    li t6, 0x01010101 * (0x100 - (0x100 >> \bits))
    addi a3, a3, 3
    srli t4, a3, 2 + 4 / \bits
    andi a3, a3, 32 / \bits - 4
    beqz t4, 4f
    lp_setup 0, t4, 1f
    .irp weights, t0, t1, t2, t3
        p_lw_post \weights, 4, a2
    .endr
    .set .Lnn_field, 0
    .rept 8 / \bits - 1
        nn_dot_field \bits, .Lnn_field
        pv_sdotsp_b a7, t4, t5
        .set .Lnn_field, .Lnn_field + 1
    .endr
    nn_dot_field \bits, .Lnn_field
1:  pv_sdotsp_b a7, t4, t5
    bnez a3, 4f
3:
.endm

/* The last, short round of nn_packed_sums, which lies after the function's return. */
.macro nn_packed_rest bits
4:  .irp weights, t0, t1, t2, t3
        p_lw_post \weights, 4, a2
    .endr
5:  nn_dot_field \bits, 0
    pv_sdotsp_b a7, t4, t5
    .irp weights, t0, t1, t2, t3
        srli \weights, \weights, \bits
    .endr
    addi a3, a3, -4
    bnez a3, 5b
    j 3b
.endm

/* A `dot` for weights of 4 or 2 bits. */
.macro nn_define_packed_dot name, bits
    nn_function \name
    nn_packed_sums \bits
    lw t0, 0(a0)
    lw t1, 4(a0)
    lw t2, 8(a0)
    lw t3, 12(a0)
    .irp sum, a4, a5, a6, a7
        srai \sum, \sum, 8 - \bits
    .endr
    add t0, t0, a4
    add t1, t1, a5
    add t2, t2, a6
    add t3, t3, a7
    sw t0, 0(a0)
    sw t1, 4(a0)
    sw t2, 8(a0)
    sw t3, 12(a0)
    ret
    nn_packed_rest \bits
.endm

/* Turns a sum times 32 into an output, by the nn_q31 in t0 and t2. `zero` is twice the zero point. */
.macro nn_apply_q31 sum, zero, low, high
    add \sum, \sum, t0
    andi \sum, \sum, -32
    mulh \sum, \sum, t2
    sra \sum, \sum, t0
    p_addrn \sum, \sum, \zero, 1
    p_max \sum, \sum, \low
    p_min \sum, \sum, \high
.endm

/* nn_finish_q31 of dense.h. */
.macro nn_define_finish_q31 name
    nn_function \name
    lw a5, 0(a4)
    lw a6, 4(a4)
    lw a7, 8(a4)
    slli a5, a5, 1
    lp_setup 0, a3, 1f
    p_lw_post t1, 4, a0
    p_lw_post t0, 4, a1
    p_lw_post t2, 4, a1
    slli t1, t1, 5
    nn_apply_q31 t1, a5, a6, a7
1:  p_sb_post t1, 1, a2
    ret
.endm

#endif
