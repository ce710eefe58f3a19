/* Maximum and average over a window. Taps in the padding are left out. */
#ifndef NN_POOL_H
#define NN_POOL_H

#include "image.h"

typedef struct {
    nn_image input, output;
    nn_window window;
    int channels, low, high;
} nn_pool_args;

NN_INLINE int nn_pool_tap(int so_far, int value, int average) { return average ? so_far + value : nn_max(so_far, value); }

NN_INLINE int8_t nn_pool_result(const nn_pool_args *args, int result, int taps, int average)
{
    if (average) result = (result + (result > 0 ? taps / 2 : -(taps / 2))) / taps;
    return (int8_t)nn_clamp(result, args->low, args->high);
}

/* Four neighbouring channels, or with `lane` 0 one channel four times over. */
NN_INLINE void nn_pool_window(const nn_pool_args *args, int8_t *output, const int8_t *corner, int rows, int columns, int lane, int average)
{
    const int row_stride = args->input.row_stride, pixel_stride = args->input.pixel_stride;
    int a = average ? 0 : INT8_MIN, b = a, c = a, d = a;
    for (int y = 0; y < rows; y++) {
        for (int at = y * row_stride, end = at + columns * pixel_stride; at < end; at += pixel_stride) {
            a = nn_pool_tap(a, corner[at], average), b = nn_pool_tap(b, corner[at + lane], average);
            c = nn_pool_tap(c, corner[at + 2 * lane], average), d = nn_pool_tap(d, corner[at + 3 * lane], average);
        }
    }
    output[0] = nn_pool_result(args, a, rows * columns, average);
    if (lane == 0) return;
    output[1] = nn_pool_result(args, b, rows * columns, average);
    output[2] = nn_pool_result(args, c, rows * columns, average);
    output[3] = nn_pool_result(args, d, rows * columns, average);
}

NN_INLINE void nn_pool(const nn_pool_args *restrict args, int core, int average)
{
    const int blocks = (args->channels + 3) >> 2, items = args->output.rows * args->output.columns * blocks;
    const int begin = nn_share(items, core), pixel = begin / blocks;
    int row = pixel / args->output.columns, column = pixel - row * args->output.columns, first = begin - pixel * blocks;

    for (int left = nn_share(items, core + 1) - begin; left > 0; left -= blocks - first, first = 0) {
        const int top = row * args->window.stride_y - args->window.pad_top;
        const int side = column * args->window.stride_x - args->window.pad_left;
        const int rows = nn_min(top + args->window.rows, args->input.rows) - nn_max(top, 0);
        const int columns = nn_min(side + args->window.columns, args->input.columns) - nn_max(side, 0);
        const int8_t *corner = nn_pixel(&args->input, nn_max(top, 0), nn_max(side, 0));
        int8_t *output = nn_pixel(&args->output, row, column);
        const int last = nn_min(4 * (first + left), args->channels);
        int channel = 4 * first;

        for (; channel + 4 <= last; channel += 4) nn_pool_window(args, output + channel, corner + channel, rows, columns, 1, average);
        for (; channel < last; channel++) nn_pool_window(args, output + channel, corner + channel, rows, columns, 0, average);
        if (++column == args->output.columns) column = 0, row++;
    }
}

NN_KERNEL void nn_max_pool(const nn_pool_args *restrict args, int core) { nn_pool(args, core, 0); }
NN_KERNEL void nn_average_pool(const nn_pool_args *restrict args, int core) { nn_pool(args, core, 1); }

#endif
