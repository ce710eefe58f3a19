/* The k best values of each line. A heap holds the best so far with the worst of them at its root, so most values cost
 * one comparison. For that its keys rise as values get worse, and its indexes are complemented.
 * Where lines are few, each has several `parts`, with a heap and a core for each. */
#ifndef NN_TOP_K_H
#define NN_TOP_K_H

#include "detect_rank.h"
#include "heap.h"

typedef struct nn_top_k_args {
    const int8_t *input;
    int8_t *output_values, *output_indexes, *work;
    int input_stride, values_stride, indexes_stride;
    int lines, depth, first, starts, ends; /* this tile has `depth` values of each line, from index `first` on */
    int k, parts, bytes, is_float;
    int32_t flip; /* all ones for the largest values, and zero for the smallest */
    void (*scan)(const struct nn_top_k_args *args, nn_ranked *heap, const int8_t *line, int begin, int end);
} nn_top_k_args;

NN_KERNEL void nn_replace_worst(nn_ranked *heap, int size, nn_ranked entry) { nn_heap_replace_root(heap, size, entry, 1); }

NN_INLINE void nn_offer(nn_ranked *heap, int size, nn_ranked entry)
{
    if (nn_outranks(heap[0], entry, 1)) nn_replace_worst(heap, size, entry);
}

NN_INLINE int32_t nn_float_top_key(uint32_t bits, int32_t flip)
{
    const int32_t key = nn_key_of(bits);
    return key == NN_NO_KEY ? INT32_MAX : key ^ flip;
}

#define NN_TOP_K_SCAN(type, Type, key_of_x) \
    NN_KERNEL void nn_top_k_scan_##type(const nn_top_k_args *args, nn_ranked *heap, const int8_t *line, int begin, int end) \
    { \
        const int32_t flip = args->flip; \
        const int k = args->k, first = args->first; \
        int32_t worst = heap[0].key; \
        for (int index = begin; index < end; index++) { \
            const Type x = ((const Type *)line)[index]; \
            const int32_t key = key_of_x; \
            if (__builtin_expect(key > worst, 1)) continue; \
            nn_offer(heap, k, (nn_ranked){key, ~(first + index)}); \
            worst = heap[0].key; \
        } \
    }

NN_TOP_K_SCAN(int8, int8_t, x ^ flip)
NN_TOP_K_SCAN(uint8, uint8_t, x ^ flip)
NN_TOP_K_SCAN(int16, nn_short, x ^ flip)
NN_TOP_K_SCAN(int32, nn_int, x ^ flip)
NN_TOP_K_SCAN(float32, nn_word, nn_float_top_key(x, flip))

/* Joins a line's heaps, and empties the result into the outputs from their ends. */
NN_KERNEL void nn_write_top_k(const nn_top_k_args *args, nn_ranked *heap, int line)
{
    int8_t *values = args->output_values + line * args->values_stride;
    nn_int *indexes = (nn_int *)(args->output_indexes + line * args->indexes_stride);

    for (int other = args->k; other < args->parts * args->k; other++) nn_offer(heap, args->k, heap[other]);
    for (int place = args->k - 1; place >= 0; place--) {
        int32_t value = heap[0].key ^ args->flip;
        if (args->is_float) value = heap[0].key == INT32_MAX ? 0x7fc00000 : (int32_t)nn_float_bits_of_key(value);
        if (args->bytes == 1) values[place] = (int8_t)value;
        if (args->bytes == 2) ((nn_short *)values)[place] = (int16_t)value;
        if (args->bytes == 4) ((nn_int *)values)[place] = value;
        indexes[place] = ~heap[0].index;
        nn_replace_worst(heap, place, heap[place]);
    }
}

NN_KERNEL void nn_top_k(const nn_top_k_args *args, int core)
{
    const int k = args->k, parts = args->parts, share = (args->depth + parts - 1) / parts;
    nn_ranked *heaps = (nn_ranked *)args->work;

    for (int number = core; number < args->lines * parts; number += NN_CORES) {
        const int line = number / parts, begin = number % parts * share;
        nn_ranked *heap = heaps + number * k;
        for (int place = 0; place < (args->starts ? k : 0); place++) heap[place] = (nn_ranked){INT32_MAX, INT32_MIN};
        args->scan(args, heap, args->input + line * args->input_stride, begin, nn_min(begin + share, args->depth));
    }
    if (!args->ends) return;
    nn_meet();
    for (int line = core; line < args->lines; line += NN_CORES) nn_write_top_k(args, heaps + line * parts * k, line);
}

#endif
