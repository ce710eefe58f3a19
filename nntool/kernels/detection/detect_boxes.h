/* A detector's boxes. They are decoded in double and compared in float, as in TFLite, so that the same ones survive. */
#ifndef NN_DETECT_BOXES_H
#define NN_DETECT_BOXES_H

#include "detect_rank.h"
#include "float_math.h"

typedef double __attribute__((may_alias, aligned(4))) nn_table_double;

typedef struct {
    float corners[4]; /* top, left, bottom, right */
    float area;
} nn_box;

typedef struct nn_boxes {
    const int8_t *offsets, *anchors;
    int offsets_stride;
    nn_stored anchor_type;
    int anchor_zero_point;
    float anchor_scale;
    /* For offsets y, x, h and w in turn: the centre's move, or half of the side, in sides of the anchor. */
    double (*factor)(const struct nn_boxes *boxes, const int8_t *offsets, int which);
    const int8_t *y_table, *x_table, *h_table, *w_table; /* the factor of each byte, read as unsigned */
    float y_scale, x_scale, h_scale, w_scale;            /* of float offsets */
} nn_boxes;

NN_KERNEL double nn_byte_factor(const nn_boxes *boxes, const int8_t *offsets, int which)
{
    const int8_t *table = which == 0 ? boxes->y_table : which == 1 ? boxes->x_table : which == 2 ? boxes->h_table : boxes->w_table;
    return ((const nn_table_double *)table)[(uint8_t)offsets[which]];
}

NN_KERNEL double nn_float_factor(const nn_boxes *boxes, const int8_t *offsets, int which)
{
    static const double series[] = {1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040, 1. / 720,
                                    1. / 120,      1. / 24,      1. / 6,      1. / 2,     1,         1};
    const float scale = which == 0 ? boxes->y_scale : which == 1 ? boxes->x_scale : which == 2 ? boxes->h_scale : boxes->w_scale;
    const double x = (double)((const nn_float *)offsets)[which] / scale;

    if (which < 2) return x;
    if (!(x > -200 && x < 200)) return x < 0 ? 0 : x * 1e300; /* beyond float for any anchor */
    const int doublings = (int)(x * 1.4426950408889634 + 300.5) - 300;
    const double rest = x - doublings * 0x1.62e42feep-1 - doublings * 0x1.a39ef35793c76p-33; /* ln 2, in two parts */
    const union { uint64_t bits; double real; } half_power = {(uint64_t)(doublings + 1022) << 52};
    double sum = 1. / 479001600;
    for (unsigned term = 0; term < sizeof series / sizeof *series; term++) sum = sum * rest + series[term];
    return sum * half_power.real;
}

NN_KERNEL double nn_anchor_value(const nn_boxes *boxes, int index)
{
    if (boxes->anchor_type == NN_STORED_float32) return ((const nn_float *)boxes->anchors)[index];
    const int stored = nn_byte_at(boxes->anchors + index, boxes->anchor_type == NN_STORED_int8);
    return (float)(stored - boxes->anchor_zero_point) * boxes->anchor_scale;
}

NN_KERNEL void nn_decode_box(const nn_boxes *boxes, int anchor, nn_box *box)
{
    const int8_t *offsets = boxes->offsets + anchor * boxes->offsets_stride;
    for (int axis = 0; axis < 2; axis++) {
        const double side = nn_anchor_value(boxes, 4 * anchor + 2 + axis);
        const float centre = (float)(boxes->factor(boxes, offsets, axis) * side + nn_anchor_value(boxes, 4 * anchor + axis));
        const float half = (float)(boxes->factor(boxes, offsets, 2 + axis) * side);
        box->corners[axis] = centre - half;
        box->corners[2 + axis] = centre + half;
    }
    box->area = (box->corners[2] - box->corners[0]) * (box->corners[3] - box->corners[1]);
}

NN_INLINE int nn_is_below(float a, float b) { return nn_key_of(nn_bits_of(a)) < nn_key_of(nn_bits_of(b)); }

/* Whether a box ends before another begins. It only tells for a positive start, whose bits are in the floats' order. */
NN_INLINE int nn_lies_before(const nn_box *a, const nn_box *b, int axis)
{
    const int32_t start = (int32_t)nn_bits_of(b->corners[axis]);
    return start >= 0 && (int32_t)nn_bits_of(a->corners[2 + axis]) <= start;
}

/* Boxes that lie apart take no float arithmetic. */
NN_INLINE float nn_intersection_over_union(const nn_box *a, const nn_box *b)
{
    float low[2], high[2];
    for (int axis = 0; axis < 2; axis++) {
        low[axis] = (nn_float_rank(a->corners[axis]) < nn_float_rank(b->corners[axis]) ? b : a)->corners[axis];
        high[axis] = (nn_float_rank(a->corners[2 + axis]) < nn_float_rank(b->corners[2 + axis]) ? a : b)->corners[2 + axis];
        if (nn_float_rank(low[axis]) >= nn_float_rank(high[axis])) return 0;
    }
    if (!nn_is_below(0, a->area) || !nn_is_below(0, b->area)) return 0; /* as with a corner of NaN */
    const float shared = (high[0] - low[0]) * (high[1] - low[1]);
    return shared / (a->area + b->area - shared);
}

NN_KERNEL int nn_boxes_overlap(const nn_box *a, const nn_box *b, float threshold)
{
    return nn_is_below(threshold, nn_intersection_over_union(a, b));
}

#endif
