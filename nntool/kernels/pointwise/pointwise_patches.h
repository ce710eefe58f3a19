/* Copies windows into patches, each of which fills whole words. */
#ifndef NN_POINTWISE_PATCHES_H
#define NN_POINTWISE_PATCHES_H

#include "pointwise.h"

/* The portable microkernel, which xpulp/copy_rows.inc has in assembly. It copies `rows` by `pixels` runs, at least one of
 * each. `steps` lead to the next row, in the copy and in the original, and then to the next pixel. */
NN_INLINE void nn_copy_grid(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4], int run)
{
    for (int row = 0; row < rows; row++) {
        for (int pixel = 0; pixel < pixels; pixel++) {
            nn_copy_bytes(to + row * steps[0] + pixel * steps[2], from + row * steps[1] + pixel * steps[3], run);
        }
    }
}

NN_KERNEL void nn_copy_rows(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4])
{
    nn_copy_grid(to, from, rows, pixels, steps, steps[0]);
}

NN_KERNEL void nn_copy_single_bytes(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4])
{
    nn_copy_grid(to, from, rows, pixels, steps, 1);
}

/* Neighbours in a row are copied together. A window that crosses the left or right edge is copied alone, byte by byte. */
NN_KERNEL void nn_gather_patches(const nn_pointwise_args *args, int8_t *patch, int first, int count)
{
    const nn_window *const window = &args->window;
    const int depth = args->input.pixel_stride, patch_bytes = args->input_step, run = args->run;
    const int by_rows[4] = {run, args->input.row_stride, patch_bytes, window->stride_x * depth};
    const int by_bytes[4] = {1, 1, run, args->input.row_stride};
    const int last_left = args->input.columns - window->columns;
    int row = first < args->output.columns ? 0 : first / args->output.columns, column = first - row * args->output.columns;

    while (count > 0) {
        const int top = row * window->stride_y - window->pad_top, left = column * window->stride_x - window->pad_left;
        const int y = nn_max(top, 0), rows = nn_min(top + window->rows, args->input.rows) - y;
        const int x = nn_max(left, 0), columns = nn_min(left + window->columns, args->input.columns) - x;
        const int is_inside = columns == window->columns;
        int pixels = is_inside ? nn_min(count, args->output.columns - column) : 1;
        while (pixels > 1 && left + (pixels - 1) * window->stride_x > last_left) pixels--;

        int8_t *const end = patch + pixels * patch_bytes;
        if (!is_inside || rows < window->rows) {
            const uint32_t zeros = (uint8_t)args->input_zero * 0x01010101u;
            for (nn_word *word = (nn_word *)patch; word != (nn_word *)end; word++) {
                *word = zeros;
                __asm__ volatile(""); /* or a compiler may call memset */
            }
        }
        if (rows > 0 && columns > 0) {
            int8_t *const to = patch + (y - top) * run + (x - left) * depth;
            const int8_t *const from = nn_pixel(&args->input, y, x);
            if (is_inside) args->copy_rows(to, from, rows, pixels, by_rows);
            else args->copy_bytes(to, from, columns * depth, rows, by_bytes);
        }
        patch = end, count -= pixels, column += pixels;
        if (column == args->output.columns) column = 0, row++;
    }
}

#endif
