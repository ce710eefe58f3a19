/* Tells a convolution's `multiply` where each tap of any filter lies. */
#ifndef NN_CONV_TAPS_H
#define NN_CONV_TAPS_H

#include "conv.h"

NN_INLINE int32_t nn_padding_entry(const nn_conv_args *args, const nn_int *table)
{
    return sizeof(void *) > 4 ? NN_FAR_PADDING : nn_entry(table, args->padding);
}

/* Points at the padding those taps of a pixel that lie outside the input. `taps` is the pixel's entry for the first. */
NN_INLINE void nn_pad_taps(const nn_conv_args *args, nn_int *taps, int top, int left, int32_t padding)
{
    const int rows = args->window.rows, columns = args->window.columns, count = rows * columns;
    const int down = args->window.dilation_y, across = args->window.dilation_x;
    int bottom = top + (rows - 1) * down, right = left + (columns - 1) * across;
    for (int y = 0; top < 0 && y < count; y += columns, top += down) {
        for (int tap = y; tap < y + columns; tap++) taps[4 * tap] = padding;
    }
    for (int y = count; bottom >= args->input.rows && y > 0; y -= columns, bottom -= down) {
        for (int tap = y - columns; tap < y; tap++) taps[4 * tap] = padding;
    }
    for (int x = 0; left < 0 && x < columns; x++, left += across) {
        for (int tap = x; tap < count; tap += columns) taps[4 * tap] = padding;
    }
    for (int x = columns - 1; right >= args->input.columns && x >= 0; x--, right -= across) {
        for (int tap = x; tap < count; tap += columns) taps[4 * tap] = padding;
    }
}

/* One block, of which pixels may lie in several rows, and taps in the padding. */
NN_KERNEL void nn_locate_any_taps(const nn_conv_args *args, nn_conv_cursor *cursor)
{
    const nn_image input = args->input;
    const nn_window window = args->window;
    const int down = window.dilation_y * input.row_stride, across = window.dilation_x * input.pixel_stride;
    const int last_top = input.rows - (window.rows - 1) * window.dilation_y - 1;
    const int last_left = input.columns - (window.columns - 1) * window.dilation_x - 1;
    nn_int *entry = cursor->blocks.table;
    int top[4], left[4], is_outside[4], outside = 0, merged = 1;
    int32_t corner[4], output[4];

    for (int pixel = 0; pixel < 4; pixel++) {
        const int y = top[pixel] = cursor->row * window.stride_y - window.pad_top;
        const int x = left[pixel] = cursor->column * window.stride_x - window.pad_left;
        outside |= is_outside[pixel] = y | x | (last_top - y) | (last_left - x);
        corner[pixel] = cursor->input + y * input.row_stride + x * input.pixel_stride;
        output[pixel] = nn_take_pixel(args, cursor);
    }
    if (outside >= 0 && args->merges_taps) merged = window.columns;
    cursor->blocks.pixel_blocks = 1;
    cursor->blocks.segments = merged > 1 ? window.rows : window.rows * window.columns;
    cursor->blocks.depth = args->depth * merged;

    for (int y = 0; y < window.rows; y++) {
        for (int x = 0, offset = y * down; x < window.columns; x += merged, offset += across, entry += 4) {
            entry[0] = corner[0] + offset, entry[1] = corner[1] + offset;
            entry[2] = corner[2] + offset, entry[3] = corner[3] + offset;
        }
    }
    entry[0] = output[0], entry[1] = output[1], entry[2] = output[2], entry[3] = output[3];
    if (outside >= 0) return;

    const int32_t padding = nn_padding_entry(args, cursor->blocks.table);
    for (int pixel = 0; pixel < 4; pixel++) {
        if (is_outside[pixel] < 0) nn_pad_taps(args, cursor->blocks.table + pixel, top[pixel], left[pixel], padding);
    }
}

NN_INLINE void nn_four_entries(nn_int *entry, int32_t first, int step)
{
    entry[0] = first, entry[1] = first += step, entry[2] = first += step, entry[3] = first + step;
}

/* Points at the padding those rows of taps that lie above or below the input, in blocks that have a segment for each row. */
NN_KERNEL void nn_pad_rows(const nn_conv_args *args, nn_int *table, const nn_int *end, int top)
{
    const int32_t padding = nn_padding_entry(args, table);
    for (int row = 0; row < args->window.rows; row++, top += args->window.dilation_y) {
        if ((unsigned)top < (unsigned)args->input.rows) continue;
        for (nn_int *block = table; block != end; block += 4 * (args->window.rows + 1)) nn_four_entries(block + 4 * row, padding, 0);
    }
}

NN_INLINE void nn_advance_in_row(const nn_conv_args *args, nn_conv_cursor *cursor, int blocks)
{
    cursor->blocks.pixel_blocks = blocks;
    if ((cursor->column += 4 * blocks) == args->output.columns) cursor->column = 0, cursor->row++;
}

/* Points one pixel's taps of one column at the padding. */
NN_INLINE void nn_pad_column(nn_int *table, int index, const nn_int *end, int columns, int32_t padding)
{
    for (; table != end; table += 4 * columns) table[index] = padding;
}

/* One block within a row, with a segment for each tap. Its first pixel's window starts at `top` and `left`. */
NN_KERNEL void nn_locate_row_taps(const nn_conv_args *args, nn_conv_cursor *cursor, int top, int left)
{
    const int rows = args->window.rows, columns = args->window.columns, stride = args->window.stride_x;
    const int step = stride * args->input.pixel_stride, across = args->window.dilation_x * args->input.pixel_stride;
    nn_int *const table = cursor->blocks.table, *entry = table;
    const int32_t padding = nn_padding_entry(args, table), corner = cursor->input + left * args->input.pixel_stride;

    cursor->blocks.segments = rows * columns, cursor->blocks.depth = args->depth;
    for (int y = rows; y > 0; y--, top += args->window.dilation_y) {
        const nn_int *const end = entry + 4 * columns;
        int32_t first = corner + top * args->input.row_stride;
        if ((unsigned)top < (unsigned)args->input.rows) {
            for (; entry != end; entry += 4, first += across) nn_four_entries(entry, first, step);
        } else {
            for (; entry != end; entry += 4) nn_four_entries(entry, padding, 0);
        }
    }
    const nn_int *const end = entry;
    const int width = args->input.columns, dilation = args->window.dilation_x;
    for (int x = 0, start = left; start < 0 && x < columns; x++, start += dilation) {
        for (int pixel = 0; pixel < 4 && start + pixel * stride < 0; pixel++) {
            nn_pad_column(table, 4 * x + pixel, end, columns, padding);
        }
    }
    for (int x = columns - 1, start = left + x * dilation; start + 3 * stride >= width && x >= 0; x--, start -= dilation) {
        for (int pixel = 3; pixel >= 0 && start + pixel * stride >= width; pixel--) {
            nn_pad_column(table, 4 * x + pixel, end, columns, padding);
        }
    }
}

/* Copies a window that crosses a side to the patch behind the table, and points its pixel's entries there. */
NN_KERNEL void nn_gather_edge(const nn_conv_args *args, const nn_conv_cursor *cursor, nn_int *entry, int top, int left)
{
    nn_int *const table = cursor->blocks.table;
    const int depth = args->depth, row_bytes = depth * args->window.columns, row_stride = args->input.row_stride;
    const int y = nn_max(top, 0), rows = nn_min(top + args->window.rows, args->input.rows) - y;
    int8_t *patch = (int8_t *)(table + 4 * (args->window.rows + 1) * args->most_blocks);

    if (rows <= 0) return;
    for (int row = 0; row < rows; row++) entry[4 * (y - top + row)] = nn_entry(table, patch + row * row_bytes);
    for (const int8_t *end = patch + row_bytes; patch != end; patch += depth, left++) {
        const int is_inside = (unsigned)left < (unsigned)args->input.columns;
        const int8_t *const from = is_inside ? nn_address(table, cursor->input + y * row_stride + left * depth) : args->padding;
        args->copy_runs(patch, row_bytes, from, is_inside ? row_stride : 0, rows, depth);
    }
}

/* Any filter: a segment for each tap, or for each row of taps where those lie side by side.
 * Such blocks are located together, as far as they lie in one row. */
NN_KERNEL void nn_locate_taps(const nn_conv_args *args, nn_conv_cursor *cursor, int wanted)
{
    int pixels_after = args->output.columns - cursor->column - 4, blocks = 0;
    if (pixels_after < 0) {
        nn_locate_any_taps(args, cursor);
        return;
    }
    const int stride = args->window.stride_x, column = cursor->column, rows = args->window.rows;
    const int output_step = args->output.pixel_stride;
    const int left = column * stride - args->window.pad_left, top = cursor->row * args->window.stride_y - args->window.pad_top;
    int room_right = args->input.columns - args->window.columns - left - 3 * stride;
    int32_t output = cursor->output + cursor->row * args->output.row_stride + column * output_step;
    nn_int *entry = cursor->blocks.table;

    /* One pixel may cross a side, if there is a patch to copy its window to. */
    const int slack = args->copy_runs ? stride : 0, slack_right = left < 0 ? 0 : slack;
    if (((left + slack) | (room_right + slack_right)) < 0 || !args->merges_taps) {
        nn_four_entries(entry + 4 * rows * args->window.columns, output, output_step);
        nn_advance_in_row(args, cursor, 1);
        nn_locate_row_taps(args, cursor, top, left);
        return;
    }
    const int depth = args->depth, step = stride * depth, down = args->window.dilation_y * args->input.row_stride;
    int32_t corner = cursor->input + top * args->input.row_stride + left * depth;
    do {
        int32_t first = corner;
        const nn_int *const end = entry + 4 * rows;
        do {
            nn_four_entries(entry, first, step);
            entry += 4, first += down;
        } while (entry != end);
        nn_four_entries(entry, output, output_step);
        entry += 4, corner += 4 * step, output += 4 * output_step, room_right -= 4 * stride, pixels_after -= 4;
    } while (++blocks < wanted && ((room_right + slack_right) | pixels_after) >= 0);
    cursor->blocks.segments = rows, cursor->blocks.depth = depth * args->window.columns;
    nn_advance_in_row(args, cursor, blocks);
    if (top < 0 || top + (rows - 1) * args->window.dilation_y >= args->input.rows) nn_pad_rows(args, cursor->blocks.table, entry, top);
    if (left < 0) {
        nn_gather_edge(args, cursor, cursor->blocks.table, top, left);
    } else if (room_right + 4 * stride < 0) {
        nn_gather_edge(args, cursor, entry - 4 * (rows + 1) + 3, top, left + (4 * blocks - 1) * stride);
    }
}

#endif
