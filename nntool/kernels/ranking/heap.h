/* A binary heap of keys, with the largest at its root. Entries move as in GNU's std::priority_queue, which decides
 * LiteRT's order of equal scores. With `by_index`, the lower index outranks an equal key. */
#ifndef NN_HEAP_H
#define NN_HEAP_H

#include "common.h"

typedef struct __attribute__((may_alias)) {
    int32_t key, index;
} nn_ranked;

NN_INLINE int nn_outranks(nn_ranked a, nn_ranked b, int by_index)
{
    return a.key > b.key || (a.key == b.key && by_index && a.index < b.index);
}

/* Moves the hole up to where `entry` belongs. With the hole after the last entry, this adds one. */
NN_INLINE void nn_heap_raise(nn_ranked *heap, unsigned hole, nn_ranked entry, int by_index)
{
    for (; hole > 0 && nn_outranks(entry, heap[(hole - 1) / 2], by_index); hole = (hole - 1) / 2) heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

NN_INLINE void nn_heap_replace_root(nn_ranked *heap, unsigned size, nn_ranked entry, int by_index)
{
    unsigned hole = 0;
    for (unsigned child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && !nn_outranks(heap[child], heap[child + 1], by_index);
        heap[hole] = heap[child];
    }
    nn_heap_raise(heap, hole, entry, by_index);
}

#endif
