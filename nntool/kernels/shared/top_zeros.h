/* The leading zeros of a word, without a call to the compiler's library. */
#ifndef NN_TOP_ZEROS_H
#define NN_TOP_ZEROS_H

#include "common.h"

/* Shifts a word that is not zero left until its top bit is set, and returns by how much. */
NN_INLINE int nn_normalize(uint32_t *word)
{
#if defined(NN_XPULPV2)
    register uint32_t place __asm__("a5") = *word;
    __asm__(".word 0x100797b3" : "+r"(place)); /* p.fl1 a5, a5 */
    const int zeros = (int)place ^ 31;
    *word <<= zeros;
    return zeros;
#elif defined(__riscv) && !defined(__riscv_zbb)
    int zeros = 0;
#pragma GCC unroll 3
    for (int step = 16; step >= 4; step /= 2) {
        if (*word >> (32 - step)) continue;
        *word <<= step, zeros += step;
        __asm__ volatile(""); /* keeps the branch, which is shorter than arithmetic in its place */
    }
    const int last = 0x5b >> (*word >> 29 << 1) & 3; /* a table of the zeros among the top three bits */
    *word <<= last;
    return zeros + last;
#else
    const int zeros = __builtin_clz(*word);
    *word <<= zeros;
    return zeros;
#endif
}

NN_INLINE int nn_top_zeros(uint32_t word) { return nn_normalize(&word); }

#endif
