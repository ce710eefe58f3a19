/* Dot products with weights of 4 or 2 bits. A block is [round][channel][byte], and a round takes 8 / bits words of the
 * input: each byte has a signed field for each word, the first in its lowest bits. */
#ifndef NN_DENSE_PACKED_H
#define NN_DENSE_PACKED_H

#include "dense.h"

/* The upper half of (a + b * 2^16) * (y + x * 2^16) is a * x + b * y, so one multiplication takes two weights. */
NN_INLINE nn_sum nn_dot_of_pairs(uint32_t fields, const uint32_t *pairs, uint32_t start, int bits)
{
    const uint32_t mask = 0x10001 * ((1u << bits) - 1), raised = fields ^ (bits == 4 ? 0x88888888 : 0xaaaaaaaa);
#define NN_FIELD(at) (raised >> at * bits & mask) * pairs[2 * at] + (raised >> (at * bits + 8) & mask) * pairs[2 * at + 1]
    start += NN_FIELD(0) + NN_FIELD(1);
    if (bits == 2) start += NN_FIELD(2) + NN_FIELD(3);
#undef NN_FIELD
    return (nn_sum)((int32_t)start >> 16);
}

NN_INLINE void nn_dot_packed(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth, int bits)
{
    const int round = 32 / bits;
    const nn_word *words = (const nn_word *)weights;
    nn_sum s0 = sums[0], s1 = sums[1], s2 = sums[2], s3 = sums[3];
    for (const int8_t *end = input + (depth & -round); input != end; input += round, words += 4) {
        uint32_t pairs[8], total = 0;
#define NN_PAIR(pair, at) total += pairs[pair] = ((uint32_t)input[at] << 16) + (uint32_t)input[at + 2]
        NN_PAIR(0, 0), NN_PAIR(1, 1), NN_PAIR(2, 4), NN_PAIR(3, 5);
        if (bits == 2) NN_PAIR(4, 8), NN_PAIR(5, 9), NN_PAIR(6, 12), NN_PAIR(7, 13);
#undef NN_PAIR
        /* Takes off what made the fields unsigned, and keeps the lower half from borrowing. */
        const uint32_t start = 0x8000 - total * (0x10001u << (bits - 1));
        s0 += nn_dot_of_pairs(words[0], pairs, start, bits), s1 += nn_dot_of_pairs(words[1], pairs, start, bits);
        NN_PIN_SUMS
        s2 += nn_dot_of_pairs(words[2], pairs, start, bits), s3 += nn_dot_of_pairs(words[3], pairs, start, bits);
        NN_PIN_SUMS
    }
    for (int at = 0; at < (depth & (round - 1)); at++) {
        const int x = input[at], above = 32 - bits - 8 * (at & 3) - bits * (at >> 2);
#define NN_FIELD_PRODUCT(channel) (nn_sum)(x * ((int32_t)(words[channel] << above) >> (32 - bits)))
        s0 += NN_FIELD_PRODUCT(0), s1 += NN_FIELD_PRODUCT(1), s2 += NN_FIELD_PRODUCT(2), s3 += NN_FIELD_PRODUCT(3);
#undef NN_FIELD_PRODUCT
    }
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

/* The portable microkernels, which xpulp/dense.inc has in assembly. They do what nn_dot does. */
NN_KERNEL void nn_dot_4(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth) { nn_dot_packed(sums, input, weights, depth, 4); }
NN_KERNEL void nn_dot_2(nn_sum sums[4], const int8_t *input, const int8_t *weights, int depth) { nn_dot_packed(sums, input, weights, depth, 2); }

#endif
