/* Resizes: a walk over the rows of a tile, and the ways to make a row's pixels from those that their taps name. */
#ifndef NN_RESIZE_H
#define NN_RESIZE_H

#include "image.h"

/* The words of a tap: the two rows or columns, in the whole input, and the weight of the second.
 * A nearest neighbour has the first word alone. */
enum { NN_TAP_FIRST, NN_TAP_SECOND, NN_TAP_WEIGHT };
#define NN_TAP_BITS 10 /* of the fraction in an int8 or int16 weight */

typedef struct nn_resize_args nn_resize_args;
struct nn_resize_args {
    nn_image input, output;
    const int8_t *row_taps, *column_taps;
    int first_row, first_column; /* of the input's tile */
    int tap_bytes, row_tap_bytes; /* the first is of a column's tap */
    int bytes, margin;
    /* Makes `count` adjacent pixels of `bytes` each. */
    void (*run)(const nn_resize_args *, int8_t *output, const nn_int *down, const nn_int *across, int count);
};
NN_PIN_OFFSET(nn_resize_args, input.row_stride, 12); NN_PIN_OFFSET(nn_resize_args, input.pixel_stride, 16);
NN_PIN_OFFSET(nn_resize_args, output.pixel_stride, 36); NN_PIN_OFFSET(nn_resize_args, first_row, 48);
NN_PIN_OFFSET(nn_resize_args, first_column, 52); NN_PIN_OFFSET(nn_resize_args, bytes, 64);

NN_KERNEL void nn_resize(const nn_resize_args *args, int core)
{
    const int columns = args->output.columns, total = args->output.rows * columns, begin = nn_share(total, core);
    int row = begin / columns, column = begin - row * columns;
    for (int left = nn_share(total, core + 1) - begin; left > 0; row++, column = 0) {
        const int count = nn_min(columns - column, left);
        args->run(args, args->output.data + row * args->output.row_stride + column * args->output.pixel_stride,
                  (const nn_int *)(args->row_taps + row * args->row_tap_bytes),
                  (const nn_int *)(args->column_taps + column * args->tap_bytes), count);
        left -= count;
    }
}

NN_INLINE const int8_t *nn_resize_row(const nn_resize_args *args, int row)
{
    return args->input.data + (row - args->first_row) * args->input.row_stride;
}

#define NN_RESIZE_RUN(name) \
    NN_KERNEL void name(const nn_resize_args *args, int8_t *output, const nn_int *down, const nn_int *across, int count)

/* The loop of a run. The arguments are copied because a store of bytes may alias them. */
#define NN_EACH_RESIZED_PIXEL(tap_words) \
    const int bytes = args->bytes, first_column = args->first_column; \
    const int to_step = args->output.pixel_stride, from_step = args->input.pixel_stride; \
    for (; count > 0; count--, across += (tap_words), output += to_step)
#define NN_TAP_OFFSET(which) ((across[which] - first_column) * from_step)

NN_RESIZE_RUN(nn_resize_nearest)
{
    const int8_t *row = nn_resize_row(args, down[NN_TAP_FIRST]);
    NN_EACH_RESIZED_PIXEL(1) nn_copy_bytes(output, row + NN_TAP_OFFSET(NN_TAP_FIRST), bytes);
}

/* The body of a bilinear run. `value` is made from a and b in the upper row, c and d below them, and the weights. */
#define NN_INTERPOLATE(type, weight_type, tap_words, value) \
    const int8_t *top = nn_resize_row(args, down[NN_TAP_FIRST]), *bottom = nn_resize_row(args, down[NN_TAP_SECOND]); \
    const weight_type y = ((const weight_type *)down)[NN_TAP_WEIGHT]; \
    NN_EACH_RESIZED_PIXEL(tap_words) { \
        const int left = NN_TAP_OFFSET(NN_TAP_FIRST), right = NN_TAP_OFFSET(NN_TAP_SECOND); \
        const weight_type x = ((const weight_type *)across)[NN_TAP_WEIGHT]; \
        for (int at = 0; at < bytes; at += (int)sizeof(type)) { \
            const type a = *(const type *)(top + left + at), b = *(const type *)(top + right + at); \
            const type c = *(const type *)(bottom + left + at), d = *(const type *)(bottom + right + at); \
            *(type *)(output + at) = (type)(value); \
        } \
    }

NN_INLINE int nn_between(int first, int second, int weight, int bits) { return first * (1 << bits) + (second - first) * weight; }

/* Ties go away from zero. */
NN_INLINE int nn_blend_int8(int upper, int lower, int y)
{
    const int sum = nn_between(upper, lower, y, NN_TAP_BITS);
    return (sum + (1 << (2 * NN_TAP_BITS - 1)) - (sum < 0)) >> 2 * NN_TAP_BITS;
}

NN_INLINE int nn_blend_int16(int upper, int lower, int y)
{
    const int64_t sum = (int64_t)upper * (1 << NN_TAP_BITS) + (int64_t)(lower - upper) * y;
    return (int)((sum + (1 << (2 * NN_TAP_BITS - 1)) - (sum < 0)) >> 2 * NN_TAP_BITS);
}

NN_RESIZE_RUN(nn_resize_int8)
{
    NN_INTERPOLATE(int8_t, nn_int, 3, nn_blend_int8(nn_between(a, b, x, NN_TAP_BITS), nn_between(c, d, x, NN_TAP_BITS), y))
}

/* A camera's unsigned bytes. */
NN_RESIZE_RUN(nn_resize_pixel)
{
    NN_INTERPOLATE(uint8_t, nn_int, 3, nn_blend_int8(nn_between(a, b, x, NN_TAP_BITS), nn_between(c, d, x, NN_TAP_BITS), y))
}

NN_RESIZE_RUN(nn_resize_int16)
{
    NN_INTERPOLATE(nn_short, nn_int, 3, nn_blend_int16(nn_between(a, b, x, NN_TAP_BITS), nn_between(c, d, x, NN_TAP_BITS), y))
}

NN_RESIZE_RUN(nn_resize_float32)
{
    NN_INTERPOLATE(nn_float, nn_float, 3, (a * (1 - y) + c * y) * (1 - x) + (b * (1 - y) + d * y) * x)
}

#endif
