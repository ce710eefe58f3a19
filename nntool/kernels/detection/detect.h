/* Non-maximum suppression. Core 0 draws candidates, best first, from a tournament among blocks of anchors; each core
 * then decodes one of them and compares it with the survivors. No other box is decoded. */
#ifndef NN_DETECT_H
#define NN_DETECT_H

#include "detect_boxes.h"

/* Boxes of one group suppress one another. Regular suppression has a group for each class, and fast only group 0. */
typedef struct __attribute__((may_alias)) {
    int32_t key, group, anchor;
} nn_candidate;

typedef struct __attribute__((may_alias)) {
    nn_candidate candidate;
    nn_box box;
} nn_detection;

/* The scratch starts with this. Then come 2 * blocks candidates, the tournament, and max_detections survivors. */
typedef struct __attribute__((may_alias)) {
    int32_t drawn, batch_size, survivors;
    nn_detection batch[NN_CORES];
    int32_t is_beaten[NN_CORES]; /* by a survivor */
    uint32_t rivals[NN_CORES];   /* a bit for each earlier one of the batch that beats it by surviving */
} nn_detect_state;

typedef struct {
    nn_scores scores;
    nn_boxes boxes;
    const int8_t *best; /* each anchor's best key */
    int8_t *output_boxes, *output_classes, *output_scores, *output_count, *scratch;
    int anchors, blocks, block_size, is_regular, max_candidates, max_detections, group_limit, rows_per_detection, rows;
    int32_t least_key;
    float iou_threshold;
} nn_detect_args;

NN_INLINE nn_candidate *nn_tournament(const nn_detect_args *args) { return (nn_candidate *)(args->scratch + sizeof(nn_detect_state)); }
NN_INLINE nn_detection *nn_survivors(const nn_detect_args *args) { return (nn_detection *)(nn_tournament(args) + 2 * args->blocks); }

NN_INLINE int nn_precedes(nn_candidate a, nn_candidate b)
{
    return a.key != b.key ? a.key > b.key : a.group != b.group ? a.group < b.group : a.anchor < b.anchor;
}

/* Enters a block's first candidate after `last` in the tournament; one with no key if there is none. */
NN_KERNEL void nn_enter_block(const nn_detect_args *args, int block, nn_candidate last)
{
    const nn_int *best = (const nn_int *)args->best;
    const int end = nn_min((block + 1) * args->block_size, args->anchors), is_regular = args->is_regular;
    nn_candidate first = {NN_NO_KEY, 0, 0};
    int32_t least = args->least_key;

    for (int anchor = block * args->block_size; anchor < end; anchor++) {
        const int32_t top = best[anchor];
        if (top < least) continue;
        if (!is_regular) {
            if (top > first.key && (top < last.key || (top == last.key && anchor > last.anchor))) first.key = top, first.anchor = anchor;
            continue;
        }
        for (int group = 0; group < args->scores.classes; group++) {
            const nn_candidate next = {nn_score_key(&args->scores, anchor, group), group, anchor};
            if (next.key >= least && nn_precedes(last, next) && nn_precedes(next, first)) first = next, least = next.key;
        }
    }
    nn_tournament(args)[args->blocks + block] = first;
}

NN_INLINE void nn_play(nn_candidate *tree, int node) { tree[node] = tree[2 * node + nn_precedes(tree[2 * node + 1], tree[2 * node])]; }

/* Plays again the matches from a leaf that has changed up to the root. */
NN_INLINE void nn_replay(nn_candidate *tree, int leaf)
{
    int32_t key = tree[leaf].key, group = tree[leaf].group, anchor = tree[leaf].anchor;
    for (int node = leaf; node > 1; node >>= 1) {
        const nn_candidate *rival = &tree[node ^ 1];
        if (rival->key >= key && nn_precedes(*rival, (nn_candidate){key, group, anchor})) {
            key = rival->key, group = rival->group, anchor = rival->anchor;
        }
        tree[node >> 1] = (nn_candidate){key, group, anchor};
    }
}

NN_KERNEL void nn_draw_batch(const nn_detect_args *args, nn_detect_state *state)
{
    nn_candidate *tree = nn_tournament(args);
    const int wanted = state->survivors < args->max_detections ? nn_min(NN_CORES, args->max_candidates - state->drawn) : 0;
    int size = 0;

    for (; size < wanted && tree[1].key != NN_NO_KEY; size++) {
        const int block = tree[1].anchor / args->block_size;
        state->batch[size].candidate = tree[1];
        nn_enter_block(args, block, tree[1]);
        nn_replay(tree, args->blocks + block);
    }
    state->batch_size = size;
    state->drawn += size;
}

NN_KERNEL int nn_group_is_full(const nn_detect_args *args, const nn_detect_state *state, int group)
{
    const nn_detection *survivors = nn_survivors(args);
    int room = args->group_limit;
    if (state->survivors < room) return 0;
    for (int index = 0; index < state->survivors; index++) room -= survivors[index].candidate.group == group;
    return room <= 0;
}

NN_INLINE int nn_beats(const nn_detection *earlier, const nn_detection *later, float threshold)
{
    const nn_box *a = &earlier->box, *b = &later->box;
    if (earlier->candidate.group != later->candidate.group) return 0;
    if (nn_lies_before(a, b, 1) || nn_lies_before(b, a, 1) || nn_lies_before(a, b, 0) || nn_lies_before(b, a, 0)) return 0;
    return nn_boxes_overlap(a, b, threshold);
}

/* Fills in a candidate's box. It may also move the candidate to another group. */
typedef void nn_decoder(const nn_detect_args *args, nn_detection *found);

NN_KERNEL int nn_decode_and_compare(const nn_detect_args *args, nn_decoder *decode, const nn_detect_state *state, nn_detection *mine)
{
    const nn_detection *survivors = nn_survivors(args);
    if (nn_group_is_full(args, state, mine->candidate.group)) return 1;
    decode(args, mine);
    for (int index = 0; index < state->survivors; index++) {
        if (nn_beats(&survivors[index], mine, args->iou_threshold)) return 1;
    }
    return 0;
}

NN_KERNEL void nn_settle_batch(const nn_detect_args *args, nn_detect_state *state)
{
    uint32_t survived = 0;
    for (int index = 0; index < state->batch_size && state->survivors < args->max_detections; index++) {
        if (state->is_beaten[index] || state->rivals[index] & survived) continue;
        if (nn_group_is_full(args, state, state->batch[index].candidate.group)) continue;
        nn_survivors(args)[state->survivors++] = state->batch[index];
        survived |= 1u << index;
    }
}

/* Writes `rows_per_detection` rows, with zeros where there is no detection or no further class. */
NN_KERNEL void nn_write_detection(const nn_detect_args *args, int number, const nn_detection *found)
{
    const int first = number * args->rows_per_detection, filled = found ? nn_min(args->rows_per_detection, args->scores.classes) : 0;
    nn_float *boxes = (nn_float *)args->output_boxes + 4 * first;
    nn_int *labels = (nn_int *)args->output_classes + first;
    nn_word *scores = (nn_word *)args->output_scores + first;

    if (found && args->is_regular) labels[0] = found->candidate.group;
    if (found && !args->is_regular) nn_best_classes(&args->scores, found->candidate.anchor, labels, filled);
    for (int row = 0; row < args->rows_per_detection; row++) {
        for (int corner = 0; corner < 4; corner++) boxes[4 * row + corner] = row < filled ? found->box.corners[corner] : 0;
        scores[row] = row < filled ? nn_float_bits_of_key(nn_score_key(&args->scores, found->candidate.anchor, labels[row])) : 0;
        labels[row] = row < filled ? (int32_t)nn_bits_of((float)labels[row]) : 0;
    }
}

/* Finds the survivors, and writes and returns their count. */
NN_KERNEL int nn_suppress_boxes(const nn_detect_args *args, nn_decoder *decode, int core)
{
    nn_detect_state *state = (nn_detect_state *)args->scratch;
    nn_detection *mine = &state->batch[core];

    for (int block = core; block < args->blocks; block += NN_CORES) nn_enter_block(args, block, (nn_candidate){INT32_MAX, 0, 0});
    nn_meet();
    if (core == 0) {
        state->drawn = state->survivors = 0;
        for (int node = args->blocks - 1; node > 0; node--) nn_play(nn_tournament(args), node);
    }
    for (;;) {
        if (core == 0) nn_draw_batch(args, state);
        nn_meet();
        if (state->batch_size == 0) break;
        state->is_beaten[core] = core >= state->batch_size || nn_decode_and_compare(args, decode, state, mine);
        nn_meet();
        state->rivals[core] = 0;
        for (int other = 0; other < core && !state->is_beaten[core]; other++) {
            if (state->is_beaten[other]) continue;
            state->rivals[core] |= (uint32_t)nn_beats(&state->batch[other], mine, args->iou_threshold) << other;
        }
        nn_meet();
        if (core == 0) nn_settle_batch(args, state);
    }
    if (core == 0) *(nn_float *)args->output_count = (float)state->survivors;
    return state->survivors;
}

NN_KERNEL void nn_decode_ssd(const nn_detect_args *args, nn_detection *found)
{
    nn_decode_box(&args->boxes, found->candidate.anchor, &found->box);
}

NN_KERNEL void nn_detect(const nn_detect_args *args, int core)
{
    const int survivors = nn_suppress_boxes(args, nn_decode_ssd, core);
    for (int number = core; number * args->rows_per_detection < args->rows; number += NN_CORES) {
        nn_write_detection(args, number, number < survivors ? &nn_survivors(args)[number] : NULL);
    }
}

#endif
