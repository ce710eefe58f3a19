/* A detector's scores as keys: integers that are in the order of the real scores, and equal where those are. */
#ifndef NN_DETECT_RANK_H
#define NN_DETECT_RANK_H

#include "float_math.h"
#include "top_byte.h"

#define NN_NO_KEY INT32_MIN

typedef enum { NN_STORED_int8, NN_STORED_uint8, NN_STORED_int16, NN_STORED_float32 } nn_stored;

typedef struct {
    const int8_t *data;  /* the first class of the first anchor */
    const int8_t *table; /* the key of each byte, read as unsigned. It never falls as the stored value rises */
    nn_stored type;
    int classes, stride;
    int zero_point; /* this and the scale are for int16, which has no table */
    float scale;
} nn_scores;

/* NaN has no key. */
NN_INLINE int32_t nn_key_of(uint32_t float_bits)
{
    const int32_t size = (int32_t)(float_bits & INT32_MAX);
    return size > 0x7f800000 ? NN_NO_KEY : float_bits >> 31 ? -size : size;
}

NN_INLINE uint32_t nn_float_bits_of_key(int32_t key)
{
    return key == NN_NO_KEY ? 0xff800000u : key < 0 ? 0x80000000u | (uint32_t)-key : (uint32_t)key;
}

NN_INLINE float nn_real_of_key(int32_t key) { return nn_float_of(nn_float_bits_of_key(key)); }

NN_KERNEL int32_t nn_int16_key(int stored, int zero_point, float scale) { return nn_key_of(nn_bits_of((float)(stored - zero_point) * scale)); }

NN_INLINE int32_t nn_score_key(const nn_scores *scores, int anchor, int label)
{
    const int8_t *row = scores->data + anchor * scores->stride;
    if (scores->table) return ((const nn_int *)scores->table)[(uint8_t)row[label]];
    if (scores->type == NN_STORED_float32) return nn_key_of(((const nn_word *)row)[label]);
    return nn_int16_key(((const nn_short *)row)[label], scores->zero_point, scores->scale);
}

NN_INLINE int32_t nn_best_key(const nn_scores *scores, int anchor, nn_top_finder *top)
{
    const int8_t *row = scores->data + anchor * scores->stride;
    int32_t best = NN_NO_KEY;

    if (scores->table) return ((const nn_int *)scores->table)[(uint8_t)top(row, scores->classes)];
    if (scores->type == NN_STORED_float32) {
        for (int label = 0; label < scores->classes; label++) best = nn_max(best, nn_key_of(((const nn_word *)row)[label]));
        return best;
    }
    for (int label = 0; label < scores->classes; label++) best = nn_max(best, ((const nn_short *)row)[label]);
    return nn_int16_key(best, scores->zero_point, scores->scale);
}

typedef struct {
    nn_scores scores;
    int8_t *output;
    int anchors;
    nn_top_finder *top; /* for scores of one byte */
} nn_rank_args;

/* Writes the best key of each anchor. */
NN_KERNEL void nn_rank(const nn_rank_args *args, int core)
{
    const nn_scores scores = args->scores;
    const int end = nn_share(args->anchors, core + 1);

    for (int anchor = nn_share(args->anchors, core); anchor < end; anchor++) {
        ((nn_int *)args->output)[anchor] = nn_best_key(&scores, anchor, args->top);
    }
}

/* Moves the hole at `start` of a heap of classes, worst first, down to a leaf and then up to where `label` belongs. */
NN_KERNEL void nn_place_class(const nn_scores *scores, int anchor, nn_int *heap, int label, int start, int size)
{
    const int32_t key = nn_score_key(scores, anchor, label);
    int hole = start;
    for (int child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && nn_score_key(scores, anchor, heap[child + 1]) <= nn_score_key(scores, anchor, heap[child]);
        heap[hole] = heap[child];
    }
    for (; hole > start && nn_score_key(scores, anchor, heap[(hole - 1) / 2]) > key; hole = (hole - 1) / 2) {
        heap[hole] = heap[(hole - 1) / 2];
    }
    heap[hole] = label;
}

/* An anchor's `count` best classes, best first. A heap sort, as ties must fall as they do in TFLite's. */
NN_KERNEL void nn_best_classes(const nn_scores *scores, int anchor, nn_int *heap, int count)
{
    for (int label = 0; label < count; label++) heap[label] = label;
    for (int start = count / 2 - 1; start >= 0; start--) nn_place_class(scores, anchor, heap, heap[start], start, count);
    int32_t worst = nn_score_key(scores, anchor, heap[0]);
    for (int label = count; label < scores->classes; label++) {
        if (nn_score_key(scores, anchor, label) <= worst) continue;
        nn_place_class(scores, anchor, heap, label, 0, count);
        worst = nn_score_key(scores, anchor, heap[0]);
    }
    for (int size = count - 1; size > 0; size--) {
        const int label = heap[size];
        heap[size] = heap[0];
        nn_place_class(scores, anchor, heap, label, 0, size);
    }
}

#endif
