/* Unpacks weights with Zve32x. */
#ifndef NN_VECTOR_UNPACK_H
#define NN_VECTOR_UNPACK_H

#include "unpack.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

NN_INLINE void nn_expand_strips(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args, int bits,
                                int has_table)
{
    const int fields = 8 / bits, to_gap = args->record_bytes / 4 - words * fields, from_gap = args->packed_bytes / 4 - words;
    const uint8_t low = (uint8_t)args->low;
    for (; records > 0; records--, to += to_gap, from += from_gap) {
        int left = words;
        NN_EACH_STRIP(left, NN_ADVANCE(from, 1), NN_ADVANCE(to, fields)) {
            const vuint8m8_t packed = __riscv_vle8_v_u8m8((const uint8_t *)from, 4 * lanes);
#pragma GCC unroll 4
            for (int field = 0; field < fields; field++) {
                vuint8m8_t weights = field ? __riscv_vsrl(packed, (size_t)(field * bits), 4 * lanes) : packed;
                if (field < fields - 1) weights = __riscv_vand(weights, (uint8_t)((1 << bits) - 1), 4 * lanes);
                if (has_table) weights = __riscv_vrgather(__riscv_vle8_v_u8m8((const uint8_t *)args->table, 1u << bits), weights, 4 * lanes);
                else if (bits < 8) weights = __riscv_vadd(weights, low, 4 * lanes);
                NN_STORE(u32m8, 32, to + field, 4 * fields, __riscv_vreinterpret_u32m8(weights));
            }
        }
    }
}

#else
#define nn_expand_strips(to, from, words, records, args, bits, has_table) \
    (has_table ? nn_look_up_fields(to, from, words, records, args, bits) : nn_expand_fields(to, from, words, records, args, bits))
#endif

NN_DEFINE_EXPAND(expand_8_vectors, nn_expand_strips, 8, 0)
NN_DEFINE_EXPAND(expand_4_vectors, nn_expand_strips, 4, 0)
NN_DEFINE_EXPAND(expand_2_vectors, nn_expand_strips, 2, 0)
NN_DEFINE_EXPAND(look_up_4_vectors, nn_expand_strips, 4, 1)
NN_DEFINE_EXPAND(look_up_2_vectors, nn_expand_strips, 2, 1)

#endif
