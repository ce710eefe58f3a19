/* Tells a convolution's `multiply` where its inputs are, if each pixel has one run of them: in place, or as a patch. */
#ifndef NN_CONV_LOCATE_H
#define NN_CONV_LOCATE_H

#include "conv.h"

/* A 1x1 filter over a single row of pixels. */
NN_KERNEL void nn_locate_points(const nn_conv_args *args, nn_conv_cursor *cursor, int wanted)
{
    const int input_stride = args->input.pixel_stride, output_stride = args->output.pixel_stride;
    int32_t input = cursor->input + cursor->column * input_stride;
    int32_t output = cursor->output + cursor->column * output_stride;
    int left = args->output.columns - cursor->column;
    nn_int *entry = cursor->blocks.table;

    cursor->column += 4 * wanted;
    cursor->blocks.pixel_blocks = wanted;
    cursor->blocks.segments = 1;
    cursor->blocks.depth = args->depth;
    for (; wanted > 0 && left >= 4; wanted--, left -= 4, entry += 8) {
        entry[0] = input, entry[1] = input += input_stride, entry[2] = input += input_stride, entry[3] = input += input_stride;
        entry[4] = output, entry[5] = output += output_stride, entry[6] = output += output_stride, entry[7] = output += output_stride;
        input += input_stride, output += output_stride;
    }
    for (int pixel = 0; wanted > 0 && pixel < 4; pixel++) {
        entry[pixel] = input + nn_min(pixel, left - 1) * input_stride;
        entry[4 + pixel] = output + nn_min(pixel, left - 1) * output_stride;
    }
}

/* Copies a window that crosses the input's left or right edge. */
NN_KERNEL void nn_gather_taps(const nn_conv_args *args, const int8_t *input, int top, int left, int8_t *to)
{
    const nn_window window = args->window;
    const int depth = args->depth, columns = args->input.columns, pixel_stride = args->input.pixel_stride;
    const int dense = window.dilation_x * pixel_stride == depth;

    for (int y = 0; y < window.rows; y++, top += window.dilation_y) {
        const int row_inside = (unsigned)top < (unsigned)args->input.rows;
        for (int x = 0, taps; x < window.columns; x += taps, to += taps * depth) {
            const int column = left + x * window.dilation_x;
            const int8_t *from = args->padding;
            taps = window.columns - x;
            if (row_inside && column < 0) {
                taps = dense ? nn_min(taps, -column) : 1;
            } else if (row_inside && column < columns) {
                taps = dense ? nn_min(taps, columns - column) : 1;
                from = input + top * args->input.row_stride + column * pixel_stride;
            }
            nn_copy_bytes(to, from, taps * depth);
        }
    }
}

/* The portable microkernel, which xpulp/copy_runs.inc has in assembly. */
NN_KERNEL void nn_copy_runs(int8_t *to, int to_step, const int8_t *from, int from_step, int pixels, int run)
{
    for (; pixels > 0; pixels--, to += to_step, from += from_step) nn_copy_bytes(to, from, run);
}

/* Copies the windows of neighbours in a row, none of which crosses the input's left or right edge. */
NN_INLINE void nn_gather_runs(const nn_conv_args *args, const int8_t *input, int top, int left, int8_t *to, int to_step, int pixels)
{
    const int pixel_stride = args->input.pixel_stride, run = args->run, row_bytes = args->window.columns * args->depth;
    for (int y = args->window.rows; y > 0; y--, top += args->window.dilation_y) {
        const int inside = (unsigned)top < (unsigned)args->input.rows, stride = inside ? pixel_stride : 0;
        const int8_t *from = inside ? input + top * args->input.row_stride + left * pixel_stride : args->padding;
        for (const int8_t *end = to + row_bytes; to != end; to += run, from += args->window.dilation_x * stride) {
            args->copy_runs(to, to_step, from, args->window.stride_x * stride, pixels, run);
        }
    }
}

/* Few input channels: each window is copied into one run, so that no dot product is spent on filler. */
NN_KERNEL void nn_locate_patches(const nn_conv_args *args, nn_conv_cursor *cursor, int wanted)
{
    nn_int *table = cursor->blocks.table, *entry = table;
    const int8_t *input = nn_address(table, cursor->input);
    const int depth = args->window.rows * args->window.columns * args->depth, patch_bytes = (depth + 3) & ~3;
    const int last_left = args->input.columns - (args->window.columns - 1) * args->window.dilation_x - 1;
    const int stride = args->window.stride_x, output_step = args->output.pixel_stride;
    int8_t *patch = (int8_t *)(table + 8 * wanted);
    int done = 0;

    cursor->blocks.pixel_blocks = wanted;
    cursor->blocks.segments = 1;
    cursor->blocks.depth = depth;
    while (done < 4 * wanted && cursor->row < args->output.rows) {
        const int top = cursor->row * args->window.stride_y - args->window.pad_top;
        const int left = cursor->column * stride - args->window.pad_left;
        int32_t output = cursor->output + cursor->row * args->output.row_stride + cursor->column * output_step;
        int pixels = 1;
        if (left < 0 || left > last_left) {
            nn_gather_taps(args, input, top, left, patch);
        } else {
            pixels = nn_min(4 * wanted - done, args->output.columns - cursor->column);
            for (int last = left + (pixels - 1) * stride; last > last_left; last -= stride) pixels--;
            nn_gather_runs(args, input, top, left, patch, patch_bytes, pixels);
        }
        cursor->column += pixels;
        if (cursor->column == args->output.columns) cursor->column = 0, cursor->row++;
        for (const int end = done + pixels; done != end; done++, patch += patch_bytes, output += output_step) {
            entry = table + done + (done & ~3);
            entry[0] = nn_entry(table, patch), entry[4] = output;
        }
    }
    for (; done & 3; done++, entry++) entry[1] = entry[0], entry[5] = entry[4];
}

#endif
