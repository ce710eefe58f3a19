/* Sums of products of int16 with Zve32x. */
#ifndef NN_VECTOR_CEPSTRUM_H
#define NN_VECTOR_CEPSTRUM_H

#include "cepstrum.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

NN_KERNEL int32_t nn_dot_halves_vectors(const int8_t *first, const int8_t *second, int count)
{
    vint32m1_t total = __riscv_vmv_s_x_i32m1(0, 1);
    NN_EACH_STRIP(count, NN_ADVANCE(first, 2), NN_ADVANCE(second, 2)) {
        const nn_words products = __riscv_vwmul(nn_load_halves(first, 2, 2, lanes), nn_load_halves(second, 2, 2, lanes), lanes);
        total = __riscv_vredsum(products, total, lanes);
    }
    return __riscv_vmv_x(total);
}

#else
#define nn_dot_halves_vectors nn_dot_halves
#endif

#endif
