/* An nn_expand of unpack.h, for fields of 8, 4 or 2 bits that count up in a range or index a table. */
#ifndef NN_UNPACK_INC
#define NN_UNPACK_INC

#include "function.inc"

/* Each of these turns the lowest fields of t0 into t1. */
.macro nn_field_of_range bits, is_last
    .if \is_last
        pv_add_sc_b t1, t0, a7
    .else
        and t1, t0, t5
        pv_add_sc_b t1, t1, a7
    .endif
.endm

/* A shuffle heeds only the low bits of its selectors, and picks among 8 bytes at most. The table is a7, a4, s0 and s1. */
.macro nn_field_of_table bits, is_last
    .if \bits == 2
        pv_shuffle_b t1, a7, t0
    .else
        mv t1, a7
        pv_shuffle2_b t1, a4, t0
        mv t2, s0
        pv_shuffle2_b t2, s1, t0
        srli t6, t0, 1
        pv_and_sci_b t6, t6, 4
        or t6, t6, t5
        pv_shuffle2_b t1, t2, t6
    .endif
.endm

/* Stores all fields of t0 but the last, which it leaves in t1. */
.macro nn_expand_word bits, kind
    .if \bits == 8
        mv t1, t0
    .else
        .rept 8 / \bits - 1
            nn_field_of_\kind \bits, 0
            p_sw_post t1, 4, t3
            pv_srl_sci_b t0, t0, \bits
        .endr
        nn_field_of_\kind \bits, 1
    .endif
.endm

/* A word's last store follows the next word's load, and so hides the wait for it. */
.macro nn_define_expand name, bits, kind=range
    nn_function \name
    lw a5, 0(a4)
    lw a6, 4(a4)
    .ifc \kind, range
        lw a7, 8(a4)
        li t5, 0x01010101 * ((1 << \bits) - 1)
    .else
        lw a4, 12(a4)
        lw a7, 0(a4)
        .if \bits == 4
            addi sp, sp, -16
            sw s0, 0(sp)
            sw s1, 4(sp)
            lw s0, 8(a4)
            lw s1, 12(a4)
            lw a4, 4(a4)
            li t5, 0x03020100
        .endif
    .endif
    addi a2, a2, -1
1:  lw t0, 0(a1)
    addi t4, a1, 4
    mv t3, a0
    add a0, a0, a5
    add a1, a1, a6
    addi a3, a3, -1
    beqz a2, 3f
    lp_setup 0, a2, 2f
    nn_expand_word \bits, \kind
    p_lw_post t0, 4, t4
2:  p_sw_post t1, 4, t3
3:  nn_expand_word \bits, \kind
    sw t1, 0(t3)
    bnez a3, 1b
    .ifc \kind\bits, table4
        lw s0, 0(sp)
        lw s1, 4(sp)
        addi sp, sp, 16
    .endif
    ret
.endm

#endif
