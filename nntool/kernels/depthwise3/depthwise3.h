/* Depthwise 3x3 with at most one pixel of padding, a channel at a time, in strips of up to three output rows. */
#ifndef NN_DEPTHWISE3_H
#define NN_DEPTHWISE3_H

#include "image.h"
#include "ramp.h"

/* xpulp/depthwise3.inc reads this by offset. Its pointers are to the first of its channels. */
typedef struct {
    const int8_t *top, *middle, *bottom; /* rows of the input: the first, the second and the last */
    int top_step, bottom_step;           /* from pixel to pixel; 0 in a row of padding */
    int8_t *output;
    const int8_t *weights; /* for each channel: taps as [part][column][byte], any bias, the requantization */
    int channels;
    int step, row_stride, output_step, output_row_stride;
    int columns; /* of the output */
    int pad_left, pad_right;
    uint32_t padding; /* the zero point, four times */
    int stride, parts;
} nn_strip;
NN_PIN_OFFSET(nn_strip, top, 0); NN_PIN_OFFSET(nn_strip, middle, 4); NN_PIN_OFFSET(nn_strip, bottom, 8);
NN_PIN_OFFSET(nn_strip, top_step, 12); NN_PIN_OFFSET(nn_strip, bottom_step, 16); NN_PIN_OFFSET(nn_strip, output, 20);
NN_PIN_OFFSET(nn_strip, weights, 24); NN_PIN_OFFSET(nn_strip, channels, 28); NN_PIN_OFFSET(nn_strip, step, 32);
NN_PIN_OFFSET(nn_strip, row_stride, 36); NN_PIN_OFFSET(nn_strip, output_step, 40);
NN_PIN_OFFSET(nn_strip, output_row_stride, 44); NN_PIN_OFFSET(nn_strip, columns, 48); NN_PIN_OFFSET(nn_strip, pad_left, 52);
NN_PIN_OFFSET(nn_strip, pad_right, 56); NN_PIN_OFFSET(nn_strip, padding, 60);

typedef struct {
    nn_image input, output;
    int pad_top, pad_left, channels, stride;
    int parts; /* 2 where a weight has nine bits, and is stored as the sum of two */
    const int8_t *weights;
    int channel_bytes, zero_point;
    int height; /* of all strips but a last */
    void (*whole)(const nn_strip *), (*one_row)(const nn_strip *), (*two_rows)(const nn_strip *);
} nn_depthwise3_args;

/* An item is one channel of a strip. */
NN_KERNEL void nn_depthwise3_items(const nn_depthwise3_args *args, nn_strip *strip, int item, int end)
{
    if (item == end) return;
    for (int row = item / args->channels * args->height, first = item % args->channels; item < end; row += args->height, first = 0) {
        const int height = nn_min(args->height, args->output.rows - row), top = row * args->stride - args->pad_top;
        const int below = 1 + (height - 1) * args->stride;
        const int8_t *middle = strip->middle = args->input.data + (top + 1) * strip->row_stride + first;
        strip->top = strip->bottom = (const int8_t *)&strip->padding, strip->top_step = strip->bottom_step = 0;
        if (top >= 0) strip->top = middle - strip->row_stride, strip->top_step = strip->step;
        if (top + 1 + below < args->input.rows) strip->bottom = middle + below * strip->row_stride, strip->bottom_step = strip->step;
        strip->output = nn_pixel(&args->output, row, 0) + first;
        strip->weights = args->weights + first * args->channel_bytes;
        item += strip->channels = nn_min(end - item, args->channels - first);
        (height == args->height ? args->whole : height == 1 ? args->one_row : args->two_rows)(strip);
    }
}

NN_KERNEL void nn_depthwise3(const nn_depthwise3_args *args, int core)
{
    const int strips = args->output.rows / args->height, whole = strips * args->channels;
    const int begin = nn_share(whole, core), end = nn_share(whole, core + 1);
    nn_strip strip;

    strip.step = args->input.pixel_stride, strip.row_stride = args->input.row_stride;
    strip.output_step = args->output.pixel_stride, strip.output_row_stride = args->output.row_stride;
    strip.columns = args->output.columns, strip.pad_left = args->pad_left;
    strip.pad_right = (args->output.columns - 1) * args->stride + 3 - args->pad_left > args->input.columns;
    strip.padding = (uint8_t)args->zero_point * 0x01010101u;
    strip.stride = args->stride, strip.parts = args->parts;
    /* Here a channel lies in a few banks of L1, so cores must not start on the same ones. */
    const int is_crowded = args->input.pixel_stride % 16 == 0 && (end - begin) % 16 == 0;
    const int start = is_crowded && end > begin ? begin + 4 * core % (end - begin) : begin;
    nn_depthwise3_items(args, &strip, start, end);
    nn_depthwise3_items(args, &strip, begin, start);
    /* A last, lower strip is shared apart, so that all cores fetch its code together. */
    if (args->output.rows > strips * args->height) {
        const int other = NN_CORES - 1 - core; /* which evens out the spare items */
        nn_depthwise3_items(args, &strip, whole + nn_share(args->channels, other), whole + nn_share(args->channels, other + 1));
    }
}

/* The portable microkernel, which xpulp/depthwise3.inc has in assembly. A word of taps is the top one, 0 and the others. */
NN_INLINE nn_sum nn_sum_3x3(const nn_strip *strip, const int8_t *taps, int channel, int row, int column, int height)
{
    nn_sum sum = 0;
    for (int y = 0; y < 3; y++) {
        const int index = row * strip->stride + y, is_bottom = index == (height - 1) * strip->stride + 2;
        const int8_t *line = index == 0 ? strip->top : is_bottom ? strip->bottom : strip->middle + (index - 1) * strip->row_stride;
        const int step = index == 0 ? strip->top_step : is_bottom ? strip->bottom_step : strip->step;
        for (int x = 0; x < 3; x++) {
            const int is_left = x == 0 && column == 0 && strip->pad_left;
            const int is_right = x == 2 && column == strip->columns - 1 && strip->pad_right;
            const int at = (column * strip->stride + x - strip->pad_left) * step + channel;
            const int8_t input = is_left || is_right || !step ? (int8_t)strip->padding : line[at], *tap = taps + 4 * x + y + (y > 0);
            sum += input * (tap[0] + (strip->parts > 1 ? tap[12] : 0));
        }
    }
    return sum;
}

NN_INLINE void nn_filter_strip(const nn_strip *strip, int height, nn_form form)
{
    const int8_t *taps = strip->weights;
    for (int channel = 0; channel < strip->channels; channel++, taps += 12 * strip->parts + nn_finish_bytes(form)) {
        for (int row = 0; row < height; row++) {
            for (int column = 0; column < strip->columns; column++) {
                strip->output[row * strip->output_row_stride + column * strip->output_step + channel] =
                    nn_finish_products(nn_sum_3x3(strip, taps, channel, row, column, height), taps + 12 * strip->parts, form);
            }
        }
    }
}

#define NN_DEFINE_DEPTHWISE3(name, form) \
    NN_KERNEL void nn_strip1_##name(const nn_strip *strip) { nn_filter_strip(strip, 1, form); } \
    NN_KERNEL void nn_strip2_##name(const nn_strip *strip) { nn_filter_strip(strip, 2, form); }
NN_KERNEL void nn_strip3_ramp(const nn_strip *strip) { nn_filter_strip(strip, 3, NN_RAMP); }
NN_DEFINE_DEPTHWISE3(ramp, NN_RAMP)
NN_DEFINE_DEPTHWISE3(line, NN_LINE)
NN_DEFINE_DEPTHWISE3(bent, NN_BENT)
NN_DEFINE_DEPTHWISE3(high, NN_HIGH)
NN_DEFINE_DEPTHWISE3(full, NN_FULL)

#endif
