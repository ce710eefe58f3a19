/* The int8 LSTM's `update_units`, which lstm.h has in C:
 * void NAME(const nn_lstm_args *args, const int8_t *input, const int8_t *state, int8_t *output, int first, int end). */
#ifndef NN_LSTM_INC
#define NN_LSTM_INC

#include "function.inc"

#define NN_LSTM_DEPTH 20
#define NN_LSTM_STATE_BYTES 28
#define NN_LSTM_WEIGHTS 32
#define NN_LSTM_RECORD_BYTES 36
#define NN_LSTM_FIRST 40
#define NN_LSTM_CELLS 52
#define NN_LSTM_FACTORS 56
#define NN_LSTM_IS_COUPLED 60
#define NN_LSTM_CELL_BITS 64
#define NN_LSTM_CELL_LOW 68
#define NN_LSTM_CELL_HIGH 72
#define NN_LSTM_ZERO_POINT 76

/* Adds `sum`, rescaled by the nn_factor at a3, to `total`. It moves a3 on, and uses t4 to t6 and a5. */
.macro nn_lstm_add_rescaled total, sum
    p_lw_post t4, 4, a3
    p_lw_post t5, 4, a3
    p_lw_post t6, 4, a3
    sll \sum, \sum, t5
    mul t5, \sum, t4
    p_lw_post a5, 4, a3
    mulhsu \sum, \sum, t4
    srli t5, t5, 31
    add \sum, \sum, t5
    /* The remainder and a half are added apart from the quotient, so that nothing overflows. */
    srai t4, \sum, 31
    p_addurn t4, a5, t4, 1
    and a5, a5, \sum
    p_addunr a5, t4, t6
    sra \sum, \sum, t6
    add \total, \total, a5
    add \total, \total, \sum
.endm

.macro nn_lstm_decay bit, factor
    andi t2, t3, \bit
    beqz t2, 9f
    p_mulsrn t0, t0, \factor, 15
9:
.endm

.macro nn_lstm_logistic name, value
    p_abs t0, \value
    slli t0, t0, 3
    jal .L\name\()_twice_logistic
    slli t0, t0, 1
    p_min t0, t0, s6
    srai \value, \value, 31
    and \value, \value, s6
    xor \value, \value, t0
.endm

/* t0 has the magnitude of `value`, with 16 fraction bits. */
.macro nn_lstm_tanh name, value
    jal .L\name\()_twice_logistic
    sub t0, t0, s7
    slli t0, t0, 2
    p_min t0, t0, s6
    srai \value, \value, 31
    xor t0, t0, \value
    sub \value, t0, \value
.endm

/* a0 = args, a1 = input, a2 = record, a4 = unit, and s0 to s3 are its gates. The other saved registers hold constants. */
.macro nn_define_update_units name
    nn_function \name
    addi sp, sp, -80
    nn_each_saved sw
    sw a2, NN_LOCALS(sp)
    sw a3, NN_LOCALS + 4(sp)
    sw a5, NN_LOCALS + 8(sp)
    lw t0, NN_LSTM_FIRST(a0)
    lw t1, NN_LSTM_RECORD_BYTES(a0)
    lw a2, NN_LSTM_WEIGHTS(a0)
    sub t0, a4, t0
    p_mac a2, t0, t1
    li s4, 10923
    li s5, 28918
    li s6, 32767
    li s7, 8192
    li s8, 25520
    li s9, 19875
    li s10, 12055
    li s11, 23130
    li gp, -15420
    li a6, 4095
    li a7, 4

.L\name\()_unit:
    lw t4, NN_LSTM_DEPTH(a0)
    lw a3, NN_LSTM_FACTORS(a0)
    bnez t4, 1f
    slli a5, a4, 3
    add a5, a5, a1
    .irp gate, s0, s1, s2, s3
        p_lh_post \gate, 2, a5
    .endr
    addi a3, a3, 64
    j 2f
1:  .irp gate, s0, s1, s2, s3
        li \gate, 0
    .endr
    mv a5, a1
    jal .L\name\()_add_products
2:  lw t4, NN_LSTM_STATE_BYTES(a0)
    lw a5, NN_LOCALS(sp)
    jal .L\name\()_add_products

    nn_lstm_logistic \name, s1
    lw t0, NN_LSTM_IS_COUPLED(a0)
    bnez t0, .L\name\()_coupled
    nn_lstm_logistic \name, s0
.L\name\()_admitted:
    p_abs t0, s2
    slli t0, t0, 4
    nn_lstm_tanh \name, s2
    nn_lstm_logistic \name, s3

    lw a5, NN_LSTM_CELLS(a0)
    lw t5, NN_LSTM_CELL_BITS(a0)
    add a5, a5, a4
    add a5, a5, a4
    lh t0, 0(a5)
    mul s0, s0, s2
    mul s1, s1, t0
    li t1, 30
    sub t1, t1, t5
    srai t0, s0, 31
    p_addrnr s0, t0, t1
    srai t0, s1, 31
    p_addrn s1, s1, t0, 15
    lw t2, NN_LSTM_CELL_LOW(a0)
    lw t3, NN_LSTM_CELL_HIGH(a0)
    add s0, s0, s1
    p_max s0, s0, t2
    p_min s0, s0, t3
    sh s0, 0(a5)

    p_abs t0, s0
    addi t1, t1, -14
    sll t0, t0, t1
    nn_lstm_tanh \name, s0
    mul s0, s0, s3
    lw s1, NN_LSTM_ZERO_POINT(a0)
    nn_lstm_add_rescaled s1, s0
    lw t0, NN_LOCALS + 4(sp)
    lw t1, NN_LOCALS + 8(sp)
    p_clip s1, s1, 8
    p_sb_reg s1, a4, t0
    addi a4, a4, 1
    bne a4, t1, .L\name\()_unit
    nn_each_saved lw
    addi sp, sp, 80
    ret

.L\name\()_coupled:
    sub s0, s6, s1
    j .L\name\()_admitted

/* Adds to the gates the rescaled products of the half record at a2 and the t4 bytes at a5. */
.L\name\()_add_products:
    .irp sum, t0, t1, t2, t3
        p_lw_post \sum, 4, a2
    .endr
    addi t4, t4, 3
    srli t4, t4, 2
    lp_setup 0, t4, 1f
    p_lw_post t4, 4, a5
    p_lw_post t5, 4, a2
    p_lw_post t6, 4, a2
    pv_sdotsp_b t0, t4, t5
    p_lw_post t5, 4, a2
    pv_sdotsp_b t1, t4, t6
    p_lw_post t6, 4, a2
    pv_sdotsp_b t2, t4, t5
1:  pv_sdotsp_b t3, t4, t6
    nn_lstm_add_rescaled s0, t0
    nn_lstm_add_rescaled s1, t1
    nn_lstm_add_rescaled s2, t2
    nn_lstm_add_rescaled s3, t3
    .irp gate, s0, s1, s2, s3
        p_clip \gate, \gate, 16
    .endr
    ret

/* Does what nn_twice_logistic16 does, from t0 with 15 fraction bits to t0, and takes 0 too. It uses t1 to t4. */
.L\name\()_twice_logistic:
    addi t0, t0, -1
    srai t3, t0, 13
    p_extractu t0, t0, 13, 0
    sub t0, a6, t0
    p_mulsrn t1, t0, t0, 15
    p_mulsrn t2, t1, t1, 15
    p_addrn t2, t2, zero, 2
    p_mulsrn t4, t1, t0, 15
    add t2, t2, t4
    p_mulsrn t2, t2, s4, 15
    p_addrn t2, t2, t1, 1
    add t0, t0, t2
    p_mulsrn t0, t0, s5, 15
    add t0, t0, s5
    nn_lstm_decay 1, s8
    nn_lstm_decay 2, s9
    nn_lstm_decay 4, s10
    srli t2, t3, 3
    bnez t2, .L\name\()_far
.L\name\()_divide:
    p_addrn t1, t0, s6, 1
    p_mulsrn t0, t1, gp, 15
    add t0, t0, s11
    .rept 3
        p_mulsrn t2, t1, t0, 15
        sub t2, s7, t2
        p_mulsrn t2, t0, t2, 15
        p_mac t0, t2, a7
    .endr
    ret
.L\name\()_far:
    bltz t3, 2f
    li t1, 4435
    nn_lstm_decay 8, t1
    li t1, 600
    nn_lstm_decay 16, t1
    li t1, 11
    nn_lstm_decay 32, t1
    srli t2, t3, 6
    beqz t2, .L\name\()_divide
    li t0, 0
    j .L\name\()_divide
2:  mv t0, s7
    ret
.endm

#endif
