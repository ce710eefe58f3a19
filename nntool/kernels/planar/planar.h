/* Filters whose every output reads one input channel: depthwise ones of any shape, with or without a multiplier.
 *
 * A core copies a band of one channel's rows into a padded plane of its own. There a word is four taps of a row,
 * and it serves every output row of the band whose window covers it. Where a window ends with one column
 * that would take a word for each row, as one of 5x5 does, that lone column is read downwards, in two words. */
#ifndef NN_PLANAR_H
#define NN_PLANAR_H

#include "image.h"
#include "ramp.h"

typedef struct nn_planar_args nn_planar_args;

/* xpulp/planar.inc reads this by offset. A `filter` uses it up. */
typedef struct {
    const int8_t *input; /* the part of the band that is not padding */
    int8_t *inside;      /* where that goes */
    int input_rows, input_columns, input_row_stride, input_pixel_stride;
    int8_t *plane;
    int pitch;
    int8_t *output; /* in the band's last row */
    int rows, columns, output_row_stride, output_pixel_stride;
    const int8_t *weights; /* for each channel: taps as [word][row][part][byte], any lone column, the requantization */
    int channel_bytes;
    int channels;         /* of the output */
    int multiplier, uses; /* outputs for each input channel, and those left for the first */
    const nn_planar_args *args;
} nn_plane_band;
NN_PIN_OFFSET(nn_plane_band, input, 0); NN_PIN_OFFSET(nn_plane_band, inside, 4); NN_PIN_OFFSET(nn_plane_band, input_rows, 8);
NN_PIN_OFFSET(nn_plane_band, input_columns, 12); NN_PIN_OFFSET(nn_plane_band, input_row_stride, 16);
NN_PIN_OFFSET(nn_plane_band, input_pixel_stride, 20); NN_PIN_OFFSET(nn_plane_band, plane, 24); NN_PIN_OFFSET(nn_plane_band, pitch, 28);
NN_PIN_OFFSET(nn_plane_band, output, 32); NN_PIN_OFFSET(nn_plane_band, rows, 36); NN_PIN_OFFSET(nn_plane_band, columns, 40);
NN_PIN_OFFSET(nn_plane_band, output_row_stride, 44); NN_PIN_OFFSET(nn_plane_band, output_pixel_stride, 48);
NN_PIN_OFFSET(nn_plane_band, weights, 52); NN_PIN_OFFSET(nn_plane_band, channel_bytes, 56); NN_PIN_OFFSET(nn_plane_band, channels, 60);
NN_PIN_OFFSET(nn_plane_band, multiplier, 64); NN_PIN_OFFSET(nn_plane_band, uses, 68);

struct nn_planar_args {
    nn_image input, output;
    nn_window window;
    int groups, multiplier, band_rows;
    int parts; /* 2 where a weight has nine bits, and is stored as the sum of two */
    int has_lone_column;
    const int8_t *weights;
    int channel_bytes, zero_point;
    int8_t *scratch;
    void (*filter)(nn_plane_band *);
};

NN_KERNEL void nn_planar(const nn_planar_args *args, int core)
{
    const nn_window *window = &args->window;
    const int channels = args->groups * args->multiplier, band_rows = args->band_rows;
    const int items = (args->output.rows + band_rows - 1) / band_rows * channels, begin = nn_share(items, core);
    const int reach = (window->rows - 1) * window->dilation_y + 1;
    const int width = (args->output.columns - 1) * window->stride_x + (window->columns - 1) * window->dilation_x + 1;
    const int height = (band_rows - 1) * window->stride_y + reach;
    const int pitch = (width + 3) & ~3, plane_bytes = height * pitch + 4; /* the last word of taps may pass the row's end */
    const uint32_t padding = (uint8_t)args->zero_point * 0x01010101u;
    int row = begin / channels * band_rows, first = begin % channels;
    nn_plane_band band;

    band.args = args;
    band.input_columns = nn_min(args->input.columns, width - window->pad_left);
    band.input_row_stride = args->input.row_stride, band.input_pixel_stride = args->input.pixel_stride;
    band.output_row_stride = args->output.row_stride, band.output_pixel_stride = args->output.pixel_stride;
    band.plane = args->scratch + core * plane_bytes, band.pitch = pitch;
    band.columns = args->output.columns, band.multiplier = args->multiplier, band.channel_bytes = args->channel_bytes;
    for (int left = nn_share(items, core + 1) - begin; left > 0; row += band_rows, first = 0) {
        const int top = row * window->stride_y - window->pad_top, above = nn_max(-top, 0);
        const int rows = band.rows = nn_min(band_rows, args->output.rows - row);
        const int needed = (rows - 1) * window->stride_y + reach, group = first / args->multiplier;
        band.input_rows = band.input_columns > 0 ? nn_min(needed, args->input.rows - top) - above : 0;
        if (band.input_rows < needed || band.input_columns < width) {
            /* Two words in a round halve the branches. The plane has one to spare. */
            for (nn_word *word = (nn_word *)band.plane, *end = word + needed * pitch / 4; word < end; word += 2) word[0] = word[1] = padding;
        }
        band.input = nn_pixel(&args->input, top + above, 0) + group;
        band.inside = band.plane + above * pitch + window->pad_left;
        band.output = nn_pixel(&args->output, row + rows - 1, 0) + first;
        band.weights = args->weights + first * args->channel_bytes;
        band.uses = (group + 1) * args->multiplier - first;
        left -= band.channels = nn_min(left, channels - first);
        args->filter(&band);
    }
}

/* The portable microkernel, which xpulp/planar.inc has in assembly. */
NN_INLINE void nn_fill_plane(const nn_plane_band *band)
{
    for (int y = 0; y < band->input_rows; y++) {
        for (int x = 0; x < band->input_columns; x++) {
            band->inside[y * band->pitch + x] = band->input[y * band->input_row_stride + x * band->input_pixel_stride];
        }
    }
}

NN_INLINE nn_sum nn_sum_window(const nn_plane_band *band, const int8_t *corner)
{
    const nn_window *window = &band->args->window;
    const int parts = band->args->parts, last = (window->columns - 1) * window->dilation_x;
    nn_sum sum = 0;
    for (int x = 0; x <= last; x += window->dilation_x) {
        const int8_t *taps = band->weights + (x & ~3) * window->rows * parts + (x & 3);
        for (int y = 0; y < window->rows; y++) {
            /* The second word of a lone column ends with its last tap. */
            const int8_t *tap = taps + (x < last || !band->args->has_lone_column ? 4 * parts * y : y < 4 ? y : y + 8 - window->rows);
            sum += corner[y * window->dilation_y * band->pitch + x] * (tap[0] + (parts > 1 ? tap[4] : 0));
        }
    }
    return sum;
}

NN_INLINE void nn_filter_band(nn_plane_band *band, nn_form form)
{
    const nn_window *window = &band->args->window;
    for (int channel = 0; channel < band->channels; channel++, band->weights += band->channel_bytes) {
        if (channel == 0 || band->uses == band->multiplier) nn_fill_plane(band);
        for (int y = 0; y < band->rows; y++) {
            for (int x = 0; x < band->columns; x++) {
                const int8_t *corner = band->plane + y * window->stride_y * band->pitch + x * window->stride_x;
                band->output[(y + 1 - band->rows) * band->output_row_stride + x * band->output_pixel_stride + channel] =
                    nn_finish_products(nn_sum_window(band, corner), band->weights + band->channel_bytes - nn_finish_bytes(form), form);
            }
        }
        if (--band->uses == 0) band->uses = band->multiplier, band->input++;
    }
}

NN_KERNEL void nn_planar_ramp(nn_plane_band *band) { nn_filter_band(band, NN_RAMP); }
NN_KERNEL void nn_planar_line(nn_plane_band *band) { nn_filter_band(band, NN_LINE); }
NN_KERNEL void nn_planar_bent(nn_plane_band *band) { nn_filter_band(band, NN_BENT); }
NN_KERNEL void nn_planar_high(nn_plane_band *band) { nn_filter_band(band, NN_HIGH); }
NN_KERNEL void nn_planar_full(nn_plane_band *band) { nn_filter_band(band, NN_FULL); }

#endif
