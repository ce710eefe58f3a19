/* A ring's `copy`: void NAME(int8_t *to, const int8_t *from, int count), for any alignment. */
#ifndef NN_RING_INC
#define NN_RING_INC

#include "function.inc"

.macro nn_define_copy_run name
    nn_function \name
    srli a3, a2, 2
    andi a2, a2, 3
    beqz a3, 2f
    lp_setup 0, a3, 1f
    p_lw_post a4, 4, a1
1:  p_sw_post a4, 4, a0
2:  beqz a2, 4f
    lp_setup 0, a2, 3f
    p_lbu_post a4, 1, a1
3:  p_sb_post a4, 1, a0
4:  ret
.endm

#endif
