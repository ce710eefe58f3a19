/* Copies the window of each output pixel to a row of a matrix, for matmul.h to multiply with computed weights. */
#ifndef NN_MATMUL_PATCHES_H
#define NN_MATMUL_PATCHES_H

#include "image.h"

typedef struct {
    nn_image input, output;
    nn_window window;
    int depth, zero_point;
    int8_t *patches;
    int pitch;
} nn_matmul_patches_args;

NN_KERNEL void nn_matmul_patches(const nn_matmul_patches_args *restrict args, int core)
{
    const int columns = args->output.columns, depth = args->depth, end = nn_share(args->output.rows * columns, core + 1);
    const uint32_t zeros = (uint8_t)args->zero_point * 0x01010101u;

    for (int pixel = nn_share(args->output.rows * columns, core); pixel < end; pixel++) {
        const int top = pixel / columns * args->window.stride_y - args->window.pad_top;
        const int left = pixel % columns * args->window.stride_x - args->window.pad_left;
        int8_t *to = args->patches + pixel * args->pitch;
        const int bottom = top + (args->window.rows - 1) * args->window.dilation_y;
        const int right = left + (args->window.columns - 1) * args->window.dilation_x;
        const int is_inside = (top | left) >= 0 && bottom < args->input.rows && right < args->input.columns;
        const int is_dense = is_inside && args->window.dilation_x * args->input.pixel_stride == depth;

        for (int at = 0; !is_inside && at < args->pitch; at += 4) *(nn_word *)(to + at) = zeros;
        for (int y = top; y <= bottom; y += args->window.dilation_y) {
            if (is_dense) {
                nn_copy_bytes(to, nn_pixel(&args->input, y, left), args->window.columns * depth);
                to += args->window.columns * depth;
                continue;
            }
            for (int x = left; x <= right; x += args->window.dilation_x, to += depth) {
                if ((unsigned)y >= (unsigned)args->input.rows || (unsigned)x >= (unsigned)args->input.columns) continue;
                nn_copy_bytes(to, nn_pixel(&args->input, y, x), depth);
            }
        }
    }
}

#endif
