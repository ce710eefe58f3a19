/* An nn_expand of unpack.h, for fields of 8, 4 or 2 bits. */
#ifndef NN_UNPACK_INC
#define NN_UNPACK_INC

#include "function.inc"

/* Stores all fields of t0 but the last, which it leaves in t2. */
.macro nn_expand_word bits
    .if \bits == 8
        mv t2, t0
    .else
        pv_srl_sci_b t2, t0, (8-\bits)
        pv_add_sc_b t2, t2, a7
        .rept 8 / \bits - 2
            nn_expand_field
            srli t0, t0, \bits
        .endr
        nn_expand_field
    .endif
.endm

.macro nn_expand_field
    and t1, t0, t5
    pv_add_sc_b t1, t1, a7
    p_sw_post t1, 4, t3
.endm

/* A word's last store follows the next word's load, and so hides the wait for it. */
.macro nn_define_expand name, bits
    nn_function \name
    lw a5, 0(a4)
    lw a6, 4(a4)
    lw a7, 8(a4)
    li t5, 0x01010101 * ((1 << \bits) - 1)
    addi a2, a2, -1
1:  lw t0, 0(a1)
    addi t4, a1, 4
    mv t3, a0
    add a0, a0, a5
    add a1, a1, a6
    addi a3, a3, -1
    beqz a2, 3f
    lp_setup 0, a2, 2f
    nn_expand_word \bits
    p_lw_post t0, 4, t4
2:  p_sw_post t2, 4, t3
3:  nn_expand_word \bits
    sw t2, 0(t3)
    bnez a3, 1b
    ret
.endm

#endif
