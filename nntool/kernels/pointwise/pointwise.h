/* Filters whose every output pixel reads one run of bytes, with the runs evenly spaced, so that no indirection buffer is needed.
 *
 * A 1x1 filter reads its input in place. A small window is first copied into such a run, a patch. */
#ifndef NN_POINTWISE_H
#define NN_POINTWISE_H

#include "image.h"

/* xpulp/pointwise.inc reads this by offset. */
typedef struct {
    const int8_t *input;
    int8_t *output;
    const int8_t *weights; /* for each block of channels: the biases, the weights, the requantizations */
    int blocks;            /* of pixels */
    int channels, depth;
    int input_step, output_step; /* from pixel to pixel */
    int weight_zero;             /* for an offset_conv */
} nn_points;
NN_PIN_OFFSET(nn_points, input, 0); NN_PIN_OFFSET(nn_points, output, 4); NN_PIN_OFFSET(nn_points, weights, 8);
NN_PIN_OFFSET(nn_points, blocks, 12); NN_PIN_OFFSET(nn_points, channels, 16); NN_PIN_OFFSET(nn_points, depth, 20);
NN_PIN_OFFSET(nn_points, input_step, 24); NN_PIN_OFFSET(nn_points, output_step, 28); NN_PIN_OFFSET(nn_points, weight_zero, 32);

typedef struct nn_pointwise_args nn_pointwise_args;
struct nn_pointwise_args {
    nn_image input, output;
    nn_window window;
    int channels;
    int depth, input_step; /* the bytes of a run, and from one to the next */
    const int8_t *weights;
    int weight_zero;
    int block_bytes; /* of weights, for four channels */
    int block_shift; /* a block has 2 to this power of pixels. The cores divide the channels only if that is more than one */
    void (*multiply)(const nn_points *);
    void (*multiply_lone)(const nn_points *); /* if any, for the one pixel that a single row's blocks leave */
    /* The rest is for patches: what copies the windows of `count` pixels from `first` on, and the scratch of each core. */
    void (*gather)(const nn_pointwise_args *, int8_t *patches, int first, int count);
    int8_t *scratch;
    int scratch_bytes, most_blocks;
    int input_zero;
    void (*copy_rows)(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4]);
    void (*copy_bytes)(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4]);
    int run; /* the bytes of a row of taps */
};

/* The pixels are one row if they are evenly spaced throughout. A row's ragged last block overlaps the one before it. */
NN_KERNEL void nn_pointwise(const nn_pointwise_args *args, int core)
{
    const int output_step = args->output.pixel_stride;
    int rows = args->output.rows, pixels = args->output.columns, shift = args->block_shift, most_blocks = args->most_blocks;
    nn_points points;

    points.depth = args->depth, points.weight_zero = args->weight_zero;
    points.input_step = args->input_step, points.output_step = output_step;
    if (args->gather && args->output.row_stride == pixels * output_step) pixels *= rows, rows = 1;
    const int parts = shift ? (args->channels + 3) >> 2 : 1;
    if (args->multiply_lone && (pixels & 3) == 1) {
        const int first = nn_share(parts, core), channels = nn_min(4 * nn_share(parts, core + 1), args->channels) - 4 * first;
        pixels--;
        points.input = args->input.data + pixels * args->input_step;
        points.output = args->output.data + pixels * output_step + 4 * first;
        points.weights = args->weights + first * args->block_bytes;
        points.blocks = 1, points.channels = channels;
        if (channels > 0) args->multiply_lone(&points);
        if (!pixels) return;
    }
    if (!(pixels >> shift)) shift = points.input_step = points.output_step = 0, most_blocks = 1; /* each pixel fills a block */

    const int row_blocks = ((pixels - 1) >> shift) + 1, items = rows * row_blocks * parts, begin = nn_share(items, core);
    int block = begin / parts, first = begin - block * parts, row = 0;
    if (block >= row_blocks) row = block / row_blocks, block -= row * row_blocks;
    for (int left = nn_share(items, core + 1) - begin; left > 0; first = 0) {
        int count = parts - first, pixel = block << shift, blocks = (pixels >> shift) - block;
        if (blocks == 0) pixel = pixels - (1 << shift), blocks = 1;
        if (blocks > most_blocks) blocks = most_blocks;
        if (first || count >= left) count = nn_min(count, left), blocks = 1;
        else if (blocks * parts > left) blocks = left / parts;
        if (args->gather) {
            int8_t *const patches = args->scratch + core * args->scratch_bytes;
            args->gather(args, patches, row * pixels + pixel, blocks << shift);
            points.input = patches;
        } else {
            points.input = args->input.data + row * args->window.stride_y * args->input.row_stride + pixel * args->input_step;
        }
        points.output = nn_pixel(&args->output, row, pixel) + 4 * first;
        points.weights = args->weights + first * args->block_bytes;
        points.blocks = blocks;
        points.channels = first + count == parts ? args->channels - 4 * first : 4 * count;
        args->multiply(&points);
        block += blocks, left -= blocks * count;
        if (block == row_blocks) block = 0, row++;
    }
}

#endif
