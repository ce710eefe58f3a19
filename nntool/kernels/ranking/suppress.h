/* Non-maximum suppression of decoded boxes. Core 0 draws candidates from a heap, best first, and each core compares one
 * of them with the survivors. Where candidates are put back, they are drawn one at a time. */
#ifndef NN_SUPPRESS_H
#define NN_SUPPRESS_H

#include "detect_boxes.h"
#include "heap.h"

typedef struct __attribute__((may_alias)) {
    nn_ranked drawn;
    nn_box box;
    float score;
    int32_t compared, is_beaten; /* with how many survivors, and whether one of them ruled it out */
} nn_contender;

/* The work starts with this. Then come a heap entry for each box, `max_per_class` survivors, and with `requeues`
 * each box's `compared`. */
typedef struct __attribute__((may_alias)) {
    int32_t waiting, room, survivors, written, batch_size;
    nn_contender batch[NN_CORES];
} nn_suppress_state;

typedef struct {
    const int8_t *boxes, *scores;
    int8_t *output_places, *output_scores, *output_count, *work;
    int count, lines, classes, max_per_class, rows, is_centred, by_index, requeues, is_soft;
    int32_t threshold_key;
    float largest_overlap, decay;
} nn_suppress_args;

NN_INLINE nn_ranked *nn_waiting(const nn_suppress_args *args) { return (nn_ranked *)(args->work + sizeof(nn_suppress_state)); }
NN_INLINE nn_box *nn_kept_boxes(const nn_suppress_args *args) { return (nn_box *)(nn_waiting(args) + args->count); }
NN_INLINE nn_int *nn_compared(const nn_suppress_args *args) { return (nn_int *)(nn_kept_boxes(args) + args->max_per_class); }

NN_KERNEL void nn_enqueue(const nn_suppress_args *args, nn_suppress_state *state, nn_ranked entry, int compared)
{
    nn_heap_raise(nn_waiting(args), state->waiting++, entry, args->by_index);
    if (args->requeues) nn_compared(args)[entry.index] = compared;
}

NN_KERNEL void nn_enqueue_line(const nn_suppress_args *args, nn_suppress_state *state, int line)
{
    const int count = args->count;
    const int32_t threshold = args->threshold_key;
    const nn_word *scores = (const nn_word *)args->scores + line * count;

    state->waiting = state->survivors = 0;
    for (int index = 0; index < count; index++) {
        const int32_t key = nn_key_of(scores[index]);
        if (key > threshold) nn_enqueue(args, state, (nn_ranked){key, index}, 0);
    }
    state->room = nn_min(nn_min(state->waiting, args->max_per_class), args->rows - state->written);
}

NN_KERNEL void nn_draw_contenders(const nn_suppress_args *args, nn_suppress_state *state)
{
    nn_ranked *heap = nn_waiting(args);
    state->batch_size = state->survivors < state->room ? nn_min(args->requeues ? 1 : NN_CORES, state->waiting) : 0;
    for (int index = 0; index < state->batch_size; index++) {
        const int size = --state->waiting;
        state->batch[index].drawn = heap[0];
        nn_heap_replace_root(heap, size, heap[size], args->by_index);
    }
}

NN_KERNEL void nn_load_contender(const nn_suppress_args *args, nn_contender *mine, int line)
{
    const nn_float *given = (const nn_float *)args->boxes + 4 * (line / args->classes * args->count + mine->drawn.index);
    float *corners = mine->box.corners;

    for (int axis = 0; axis < 2; axis++) {
        const float a = given[axis], b = given[2 + axis];
        corners[axis] = args->is_centred ? a - b / 2 : nn_is_below(b, a) ? b : a;
        corners[2 + axis] = args->is_centred ? a + b / 2 : nn_is_below(b, a) ? a : b;
    }
    mine->box.area = (corners[2] - corners[0]) * (corners[3] - corners[1]);
    mine->score = nn_real_of_key(mine->drawn.key);
    mine->compared = args->requeues ? nn_compared(args)[mine->drawn.index] : 0;
    mine->is_beaten = 0;
}

/* Compares a contender with the survivors that it has not met, latest first. */
NN_KERNEL void nn_meet_survivors(const nn_suppress_args *args, nn_contender *mine, int survivors)
{
    for (int index = survivors - 1; index >= mine->compared && !mine->is_beaten; index--) {
        const float overlap = nn_intersection_over_union(&mine->box, &nn_kept_boxes(args)[index]);
        mine->is_beaten = nn_is_below(args->largest_overlap, overlap);
        if (args->is_soft && nn_bits_of(overlap)) {
            mine->score *= nn_expf(args->decay * overlap * overlap);
            mine->is_beaten |= nn_key_of(nn_bits_of(mine->score)) <= args->threshold_key;
        }
    }
    mine->compared = survivors;
}

NN_KERNEL void nn_settle_contenders(const nn_suppress_args *args, nn_suppress_state *state, int line)
{
    for (int index = 0; index < state->batch_size && state->survivors < state->room; index++) {
        nn_contender *next = &state->batch[index];
        nn_meet_survivors(args, next, state->survivors);
        if (next->is_beaten) continue;
        const int32_t key = nn_key_of(nn_bits_of(next->score));
        if (args->requeues) nn_enqueue(args, state, (nn_ranked){key, next->drawn.index}, next->compared);
        if (key != next->drawn.key) continue;
        nn_kept_boxes(args)[state->survivors++] = next->box;
        ((nn_int *)args->output_places)[state->written] = line * args->count + next->drawn.index;
        ((nn_float *)args->output_scores)[state->written++] = next->score;
    }
}

NN_KERNEL void nn_suppress(const nn_suppress_args *args, int core)
{
    nn_suppress_state *state = (nn_suppress_state *)args->work;

    if (core == 0) state->written = 0;
    for (int line = 0; line < args->lines; line++) {
        if (core == 0) nn_enqueue_line(args, state, line);
        for (int is_busy = 1; is_busy;) {
            if (core == 0) nn_draw_contenders(args, state);
            nn_meet();
            is_busy = state->batch_size;
            if (core < state->batch_size) {
                nn_load_contender(args, &state->batch[core], line);
                nn_meet_survivors(args, &state->batch[core], state->survivors);
            }
            nn_meet();
            if (core == 0) nn_settle_contenders(args, state, line);
        }
    }
    for (int row = state->written + core; row < args->rows; row += NN_CORES) {
        ((nn_int *)args->output_places)[row] = ((nn_int *)args->output_scores)[row] = 0;
    }
    if (core == 0) *(nn_int *)args->output_count = state->written;
}

#endif
