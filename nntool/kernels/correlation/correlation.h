/* An int8 depthwise convolution whose weights are computed at run time. A tile's inputs and weights first become planes of
 * int16, less their zero points. Padding, the gaps of a dilated row of taps, and what fills a row up are then all zero. */
#ifndef NN_CORRELATION_H
#define NN_CORRELATION_H

#include "image.h"
#include "requantize.h"

typedef struct nn_correlation_args nn_correlation_args;
typedef void nn_widen(nn_short *to, const int8_t *from, int step, int count, int zero_point);
/* One channel's outputs in one row. Each sum begins at `start`. */
typedef void nn_correlate(const nn_correlation_args *, const nn_short *plane, const nn_short *filter, int8_t *output, nn_sum start);

struct nn_correlation_args {
    nn_shared_constants constants;
    int pairs, width; /* of taps in a row of a filter, and of a plane */
    nn_image output;
    nn_window window;
    nn_image input;
    int height, groups, channels, bias, input_zero, weight_zero;
    const int8_t *weights, *biases;
    int8_t *planes;
    nn_widen *widen;
    nn_correlate *correlate;
};
NN_PIN_OFFSET(nn_correlation_args, constants, 0); NN_PIN_OFFSET(nn_correlation_args, pairs, 24);
NN_PIN_OFFSET(nn_correlation_args, width, 28); NN_PIN_OFFSET(nn_correlation_args, output, 32);
NN_PIN_OFFSET(nn_correlation_args, window, 52);
NN_PIN_OFFSET(nn_image, columns, 8); NN_PIN_OFFSET(nn_image, pixel_stride, 16);
NN_PIN_OFFSET(nn_window, rows, 0); NN_PIN_OFFSET(nn_window, stride_x, 12); NN_PIN_OFFSET(nn_window, dilation_y, 16);

NN_INLINE void nn_correlate_tile(const nn_correlation_args *restrict args, int core, nn_widen *widen, nn_correlate *correlate)
{
    const int width = args->width, height = args->height, rows = args->output.rows, filters = args->groups * args->channels;
    const int left = nn_min(args->window.pad_left, width), count = nn_min(args->input.columns, width - left);
    nn_short *planes = (nn_short *)args->planes, *taps = planes + args->groups * height * width;

    for (int line = core; line < args->groups * height; line += NN_CORES) {
        const int row = line / args->groups, group = line - row * args->groups, y = row - args->window.pad_top;
        const int copied = (unsigned)y < (unsigned)args->input.rows ? count : 0;
        nn_short *to = planes + (group * height + row) * width;
        for (int x = 0; x < left; x++) to[x] = 0;
        if (copied > 0) widen(to + left, nn_pixel(&args->input, y, 0) + group, args->input.pixel_stride, copied, args->input_zero);
        for (int x = left + copied; x < width; x++) to[x] = 0;
    }
    for (int line = core; line < filters * args->window.rows; line += NN_CORES) {
        const int8_t *from = args->weights + line * args->window.columns;
        nn_short *to = taps + 2 * line * args->pairs;
        for (int pair = 0; pair < args->pairs; pair++) ((nn_word *)to)[pair] = 0;
        for (int x = 0; x < args->window.columns; x++) to[x * args->window.dilation_x] = (int16_t)(from[x] - args->weight_zero);
    }
    nn_meet();
    for (int item = core; item < filters * rows; item += NN_CORES) {
        const int row = item / filters, filter = item - row * filters;
        const nn_short *plane = planes + (filter / args->channels * height + row * args->window.stride_y) * width;
        const nn_sum start = (nn_sum)args->bias + ((const nn_word *)args->biases)[filter];
        correlate(args, plane, taps + 2 * filter * args->window.rows * args->pairs, nn_pixel(&args->output, row, 0) + filter, start);
    }
}

NN_KERNEL void nn_correlation(const nn_correlation_args *args, int core) { nn_correlate_tile(args, core, args->widen, args->correlate); }

/* The portable microkernels, which xpulp/correlation.inc has in assembly. */
NN_KERNEL void nn_widen_line(nn_short *to, const int8_t *from, int step, int count, int zero_point)
{
    for (int index = 0; index < count; index++) to[index] = (int16_t)(from[index * step] - zero_point);
}

NN_INLINE void nn_correlate_row(const nn_correlation_args *restrict args, const nn_short *plane, const nn_short *filter,
                                int8_t *restrict output, nn_sum start, nn_form form)
{
    const int step = args->window.stride_x, columns = args->output.columns;

    for (int column = 0; column < columns; column += 4) {
        nn_sum sums[4] = {start, start, start, start};
        const nn_short *weights = filter;
        for (int row = 0; row < args->window.rows; row++) {
            const nn_short *x = plane + row * args->window.dilation_y * args->width + column * step;
            for (const nn_short *end = weights + 2 * args->pairs; weights != end; weights += 2, x += 2) {
#define NN_ADD_PAIR(i) sums[i] += (nn_sum)(x[i * step] * weights[0] + x[i * step + 1] * weights[1]);
                NN_ADD_PAIR(0) NN_ADD_PAIR(1) NN_ADD_PAIR(2) NN_ADD_PAIR(3)
#undef NN_ADD_PAIR
            }
        }
#define NN_STORE_SUM(i) \
    if (column + i < columns) output[(column + i) * args->output.pixel_stride] = nn_requantize(sums[i], &args->constants, form);
        NN_STORE_SUM(0) NN_STORE_SUM(1) NN_STORE_SUM(2) NN_STORE_SUM(3)
#undef NN_STORE_SUM
    }
}

#define NN_CORRELATE_ROW(name, form) \
    NN_KERNEL void name(const nn_correlation_args *args, const nn_short *plane, const nn_short *filter, int8_t *output, nn_sum start) \
    { nn_correlate_row(args, plane, filter, output, start, form); }
NN_CORRELATE_ROW(nn_correlate_row_line, NN_LINE)
NN_CORRELATE_ROW(nn_correlate_row_high, NN_HIGH)
NN_CORRELATE_ROW(nn_correlate_row_full, NN_FULL)

#endif
