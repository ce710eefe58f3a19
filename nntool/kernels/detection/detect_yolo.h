/* A YOLO head's boxes. Each anchor is one candidate, of its best class, and detect.h suppresses them. */
#ifndef NN_DETECT_YOLO_H
#define NN_DETECT_YOLO_H

#include "detect.h"

typedef struct {
    nn_scores scores; /* an objectness lies just before the first class */
    int8_t *output;
    int anchors, has_objectness;
    nn_top_finder *top;
    int32_t gate_key;
    float divisor;
} nn_yolo_rank_args;

/* Writes the key of each anchor's score. The many that fail the gate get none, and take no float arithmetic. */
NN_KERNEL void nn_yolo_rank(const nn_yolo_rank_args *args, int core)
{
    const nn_scores scores = args->scores;
    const int end = nn_share(args->anchors, core + 1), has_objectness = args->has_objectness;
    const int32_t gate_key = args->gate_key;
    nn_int *const output = (nn_int *)args->output;

    for (int anchor = nn_share(args->anchors, core); anchor < end; anchor++) {
        const int32_t gated = has_objectness ? nn_score_key(&scores, anchor, -1) : nn_best_key(&scores, anchor, args->top);
        output[anchor] = NN_NO_KEY;
        if (gated <= gate_key) continue;
        float score = nn_real_of_key(gated);
        if (has_objectness) score *= nn_real_of_key(nn_best_key(&scores, anchor, args->top));
        output[anchor] = nn_key_of(nn_bits_of(nn_bits_of(args->divisor) == nn_bits_of(1) ? score : score / args->divisor));
    }
}

typedef struct {
    nn_detect_args detect; /* first, so that the decoder finds the rest */
    nn_scores boxes;       /* centre x and y, width and height, which are read as scores are */
    int is_agnostic;
    float height, width;
} nn_yolo_args;

NN_KERNEL int nn_best_class(const nn_scores *scores, int anchor)
{
    nn_int label = 0;
    if (scores->classes > 1) nn_best_classes(scores, anchor, &label, 1);
    return label;
}

NN_KERNEL void nn_decode_yolo(const nn_detect_args *detect, nn_detection *found)
{
    const nn_yolo_args *args = (const nn_yolo_args *)detect;
    const int anchor = found->candidate.anchor;
    float *corners = found->box.corners;

    if (!args->is_agnostic) found->candidate.group = nn_best_class(&detect->scores, anchor);
    for (int axis = 0; axis < 2; axis++) {
        const float centre = nn_real_of_key(nn_score_key(&args->boxes, anchor, 1 - axis));
        const float half = nn_real_of_key(nn_score_key(&args->boxes, anchor, 3 - axis)) * 0.5f;
        corners[axis] = centre - half;
        corners[2 + axis] = centre + half;
    }
    found->box.area = (corners[2] - corners[0]) * (corners[3] - corners[1]);
}

NN_KERNEL void nn_detect_yolo(const nn_yolo_args *args, int core)
{
    const nn_detect_args *detect = &args->detect;
    const int survivors = nn_suppress_boxes(detect, nn_decode_yolo, core);

    for (int row = core; row < detect->rows; row += NN_CORES) {
        const nn_detection *found = row < survivors ? &nn_survivors(detect)[row] : NULL;
        for (int corner = 0; corner < 4; corner++) {
            const float side = corner & 1 ? args->width : args->height;
            ((nn_float *)detect->output_boxes)[4 * row + corner] = found ? found->box.corners[corner] / side : 0;
        }
        ((nn_float *)detect->output_classes)[row] = found ? (float)nn_best_class(&detect->scores, found->candidate.anchor) : 0;
        ((nn_float *)detect->output_scores)[row] = found ? nn_real_of_key(found->candidate.key) : 0;
    }
}

#endif
