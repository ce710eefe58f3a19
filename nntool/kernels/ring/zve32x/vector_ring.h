/* Copies a ring's runs with Zve32x. */
#ifndef NN_VECTOR_RING_H
#define NN_VECTOR_RING_H

#include "ring.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

NN_KERNEL void nn_copy_run_vectors(int8_t *to, const int8_t *from, int count)
{
    for (size_t left = (size_t)count, length; left > 0; left -= length, to += length, from += length) {
        length = __riscv_vsetvl_e8m8(left);
        __riscv_vse8(to, __riscv_vle8_v_i8m8(from, length), length);
    }
}

#else
#define nn_copy_run_vectors nn_copy_run
#endif

#endif
