/* Depthwise 3x3 for a scalar core, which holds one channel's weights in registers for as many rows as it can. */
#ifndef NN_DEPTHWISE3_SCALAR_H
#define NN_DEPTHWISE3_SCALAR_H

#include "image.h"
#include "registers.h"

/* Some channels of output rows whose windows all have the same rows of padding. */
typedef struct {
    const int8_t *input; /* channel 0 of the first pixel, in the middle row of the first window */
    int8_t *output;
    int up, down;        /* from there to the other two rows; 0 for a row of padding */
    int rows, first, last;
} nn_rows;

typedef struct nn_depthwise3_scalar_args nn_depthwise3_scalar_args;
struct nn_depthwise3_scalar_args {
    nn_image input, output;
    int pad_top, pad_left, channels, stride, parts;
    const int8_t *weights; /* as in nn_strip */
    int channel_bytes, zero_point;
    void (*filter)(const nn_depthwise3_scalar_args *, const nn_rows *);
};

/* An item is one channel of an output row. */
NN_KERNEL void nn_depthwise3_scalar(const nn_depthwise3_scalar_args *args, int core)
{
    const int channels = args->channels, items = args->output.rows * channels, begin = nn_share(items, core);
    const int padded_below = (args->input.rows + args->pad_top + args->stride - 3) / args->stride; /* from this row on */
    int row = begin / channels;
    nn_rows rows;

    rows.first = begin - row * channels;
    for (int left = nn_share(items, core + 1) - begin; left > 0; row += rows.rows, rows.first = 0) {
        const int middle = row * args->stride - args->pad_top + 1;
        rows.input = nn_pixel(&args->input, middle, 0), rows.output = nn_pixel(&args->output, row, 0);
        rows.up = middle > 0 ? -args->input.row_stride : 0;
        rows.down = middle + 1 < args->input.rows ? args->input.row_stride : 0;
        rows.rows = rows.first == 0 && rows.up ? nn_max(nn_min(left / channels, padded_below - row), 1) : 1;
        rows.last = nn_min(rows.first + left, channels);
        args->filter(args, &rows);
        left -= rows.rows * (rows.last - rows.first);
    }
}

/* Three inputs, one above another, or their weights. */
typedef struct {
    int top, middle, bottom;
} nn_column;

/* Moves a pointer into the middle row on by `step`, and loads the column there. */
NN_INLINE nn_column nn_next_column(const int8_t **middle, int step, int up, int down)
{
    nn_column column;
    *middle += step;
    NN_PIN(*middle);
    column.top = (*middle)[up];
    NN_PIN(column.top);
    column.bottom = (*middle)[down], column.middle = **middle;
    NN_PIN(column.top);
    return column;
}

NN_INLINE nn_sum nn_add_column(nn_sum sum, nn_column inputs, nn_column weights)
{
    NN_MAC(sum, inputs.top, weights.top);
    NN_MAC(sum, inputs.middle, weights.middle);
    NN_MAC(sum, inputs.bottom, weights.bottom);
    return sum;
}

NN_INLINE nn_column nn_plus_weights(nn_column weights, const int8_t *word)
{
    return (nn_column){weights.top + word[0], weights.middle + word[2], weights.bottom + word[3]};
}

/* The portable microkernel. With stride 1, each input column starts one output, adds to another and completes a third. */
NN_INLINE void nn_filter_rows(const nn_depthwise3_scalar_args *args, const nn_rows *rows, int stride, nn_form form)
{
    const int up = rows->up, down = rows->down, step = args->input.pixel_stride, output_step = args->output.pixel_stride;
    const int pad_left = args->pad_left, pad_right = (args->output.columns - 1) * stride + 3 - pad_left > args->input.columns;
    const int last_output = (args->output.columns - 1) * output_step, padding = args->zero_point;
    const int next_input = stride * args->input.row_stride, next_output = args->output.row_stride;

    for (int channel = rows->first; channel < rows->last; channel++) {
        const int8_t *record = args->weights + channel * args->channel_bytes;
        const nn_column none = {0, 0, 0};
        nn_column left = nn_plus_weights(none, record), centre = nn_plus_weights(none, record + 4);
        nn_column right = nn_plus_weights(none, record + 8);
        if (args->parts > 1) {
            record += 12;
            left = nn_plus_weights(left, record), centre = nn_plus_weights(centre, record + 4);
            right = nn_plus_weights(right, record + 8);
        }
        nn_sum bias = *(const nn_word *)(record + 12);
        /* A row of padding adds the same to every output. In its place the middle row is read, with weights of zero. */
        if (!up) bias += (nn_sum)(padding * (left.top + centre.top + right.top)), left.top = centre.top = right.top = 0;
        if (!down) {
            bias += (nn_sum)(padding * (left.bottom + centre.bottom + right.bottom));
            left.bottom = centre.bottom = right.bottom = 0;
        }
        const nn_sum left_edge = bias + (nn_sum)(padding * (left.top + left.middle + left.bottom));
        const nn_sum right_edge = (nn_sum)(padding * (right.top + right.middle + right.bottom));
        const nn_requantizer requantizer = nn_requantizer_at(record + 16, form);

        const int last = channel + rows->rows * next_output;
        for (int from = channel, to = channel; to != last; from += next_input, to += next_output) {
            const int8_t *input = rows->input + from;
            int8_t *output = rows->output + to, *const end = output + last_output;
            nn_sum started = left_edge;
            if (!pad_left) started = nn_add_column(bias, nn_next_column(&input, 0, up, down), left), input += step;
            nn_column column = nn_next_column(&input, 0, up, down);
            nn_sum nearly = nn_add_column(started, column, centre);
            for (; output != end; output += output_step) {
                NN_PIN(output);
                if (stride == 1) started = nn_add_column(bias, column, left);
                column = nn_next_column(&input, step, up, down);
                *output = nn_output_of(nn_add_column(nearly, column, right), &requantizer, form);
                if (stride == 2) started = nn_add_column(bias, column, left), column = nn_next_column(&input, step, up, down);
                nearly = nn_add_column(started, column, centre);
            }
            nearly = pad_right ? nearly + right_edge : nn_add_column(nearly, nn_next_column(&input, step, up, down), right);
            *output = nn_output_of(nearly, &requantizer, form);
        }
    }
}

#define NN_DEFINE_ROWS(name, stride, form) \
    NN_KERNEL void nn_depthwise3_rows_by##stride##_##name(const nn_depthwise3_scalar_args *args, const nn_rows *rows) \
    { \
        nn_filter_rows(args, rows, stride, form); \
    }
NN_DEFINE_ROWS(line, 1, NN_LINE) NN_DEFINE_ROWS(high, 1, NN_HIGH) NN_DEFINE_ROWS(full, 1, NN_FULL)
NN_DEFINE_ROWS(line, 2, NN_LINE) NN_DEFINE_ROWS(high, 2, NN_HIGH) NN_DEFINE_ROWS(full, 2, NN_FULL)

#endif
