/* Unpacks a tile of weights into the records that a kernel reads. A record is runs of words, which are in turn kept whole
 * and packed. A packed word stands for 8 / bits words: each byte has a field for each, the first in its lowest bits. */
#ifndef NN_UNPACK_H
#define NN_UNPACK_H

#include "common.h"

typedef struct nn_unpack_args nn_unpack_args;
/* Expands so many stored words of each of so many records. Neither count is 0. */
typedef void nn_expand(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args);

/* xpulp/unpack.inc reads this by offset. */
struct nn_unpack_args {
    int record_bytes, packed_bytes;
    int low;             /* the weight that a field of 0 stands for, where each higher field is one more */
    const int8_t *table; /* or the weight for each field */
    int records;         /* 0 if they are still unpacked from the tile before */
    int8_t *unpacked;
    const int8_t *packed;
    const int8_t *runs; /* the stored words of each run, as uint16 */
    int fields;         /* in a packed byte */
    nn_expand *copy, *widen;
};
NN_PIN_OFFSET(nn_unpack_args, record_bytes, 0); NN_PIN_OFFSET(nn_unpack_args, packed_bytes, 4); NN_PIN_OFFSET(nn_unpack_args, low, 8);
NN_PIN_OFFSET(nn_unpack_args, table, 12);

/* Teams of 2^shift cores share the records, and a team's cores share each run. */
NN_KERNEL void nn_unpack(const nn_unpack_args *args, int core)
{
    if (!args->records) return;
    int shift = 0;
    while ((NN_CORES >> shift) % 2 == 0 && (args->records << shift) < 4 * NN_CORES && (args->records << shift) % NN_CORES) shift++;
    const int leader = core >> shift << shift, first = nn_share(args->records, leader);
    const int records = nn_share(args->records, leader + (1 << shift)) - first;

    nn_word *to = (nn_word *)(args->unpacked + first * args->record_bytes);
    const nn_word *from = (const nn_word *)(args->packed + first * args->packed_bytes), *end = to + args->record_bytes / 4;
    const nn_short *run = (const nn_short *)args->runs;
    for (int is_packed = 0; records && to != end; is_packed = !is_packed) {
        const int words = (uint16_t)*run++, growth = is_packed ? args->fields : 1;
        const int skipped = words * (core - leader) >> shift, own = (words * (core - leader + 1) >> shift) - skipped;
        if (own) (is_packed ? args->widen : args->copy)(to + skipped * growth, from + skipped, own, records, args);
        to += words * growth, from += words;
    }
    nn_meet();
}

/* With 128 added, no weight is negative, so no byte carries into the next. */
NN_INLINE void nn_expand_fields(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args, int bits)
{
    const uint32_t ones = 0x01010101, mask = ones * ((1u << bits) - 1), raised = ones * (uint32_t)(args->low + 128);
    const int fields = 8 / bits, to_gap = args->record_bytes / 4 - words * fields, from_gap = args->packed_bytes / 4 - words;
    for (; records > 0; records--, to += to_gap, from += from_gap) {
        const nn_word *end = from + words;
#pragma GCC unroll 4
        for (; from != end; from++, to += fields) {
            const uint32_t word = *from;
#define NN_FIELD(field) to[field] = ((word >> field * (bits & 7) & mask) + raised) ^ ones << 7
            if (bits == 8) to[0] = word;
            else NN_FIELD(0), NN_FIELD(1);
            if (bits == 2) NN_FIELD(2), NN_FIELD(3);
#undef NN_FIELD
        }
    }
}

NN_INLINE void nn_look_up_fields(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args, int bits)
{
    const int fields = 8 / bits, to_gap = args->record_bytes / 4 - words * fields, from_gap = args->packed_bytes / 4 - words;
    const int8_t *table = args->table;
    for (; records > 0; records--, to += to_gap, from += from_gap) {
        for (const nn_word *end = from + words; from != end; from++) {
            uint32_t word = *from;
            for (int field = 0; field < fields; field++, word >>= bits) {
#define NN_WEIGHT(byte) ((int8_t *)to)[byte] = table[word >> 8 * byte & ((1u << bits) - 1)]
                NN_WEIGHT(0), NN_WEIGHT(1), NN_WEIGHT(2), NN_WEIGHT(3), to++;
#undef NN_WEIGHT
            }
        }
    }
}

/* A packed record ends in four steps, by which the words of the record are multiplied in turn. */
NN_INLINE void nn_multiply_fields(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args, int bits)
{
    const uint32_t ones = 0x01010101, mask = ones * ((1u << bits) - 1), low = ones * (uint32_t)args->low;
    const int fields = 8 / bits, to_gap = args->record_bytes / 4 - words * fields, from_gap = args->packed_bytes / 4 - words;
    const int offset = (int)((int8_t *)to - args->unpacked), turn = 2 * (offset % args->record_bytes & 12);
    const nn_word *last = (const nn_word *)(args->packed + (offset / args->record_bytes + 1) * args->packed_bytes) - 1;
    for (; records > 0; records--, to += to_gap, from += from_gap, last += from_gap + words) {
        uint32_t steps = *last >> turn | *last << (-turn & 31);
        for (const nn_word *end = from + words; from != end; from++) {
            uint32_t word = *from;
            for (int field = 0; field < fields; field++, word >>= bits, steps = steps >> 8 | steps << 24)
                *to++ = (((word & mask) + low) * (steps & 255) + (ones << 7)) ^ ones << 7;
        }
    }
}

#define NN_DEFINE_EXPAND(name, loop, ...) \
    NN_KERNEL void nn_##name(nn_word *to, const nn_word *from, int words, int records, const nn_unpack_args *args) \
    { \
        loop(to, from, words, records, args, __VA_ARGS__); \
    }

/* The portable microkernels. */
NN_DEFINE_EXPAND(expand_8, nn_expand_fields, 8)
NN_DEFINE_EXPAND(expand_4, nn_expand_fields, 4)
NN_DEFINE_EXPAND(expand_2, nn_expand_fields, 2)
NN_DEFINE_EXPAND(look_up_4, nn_look_up_fields, 4)
NN_DEFINE_EXPAND(look_up_2, nn_look_up_fields, 2)
NN_DEFINE_EXPAND(times_step_4, nn_multiply_fields, 4)
NN_DEFINE_EXPAND(times_step_2, nn_multiply_fields, 2)

#endif
