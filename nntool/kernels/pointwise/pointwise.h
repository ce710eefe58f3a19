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
    int depth; /* of a run */
    const int8_t *weights;
    int weight_zero;
    int block_bytes; /* of weights, for four channels */
    int block_shift; /* a block has 2 to this power of pixels. The cores divide the channels only if that is more than one */
    void (*multiply)(const nn_points *);
    /* The rest is for patches: what copies the windows of `count` pixels from `first` on, and the scratch of each core. */
    void (*gather)(const nn_pointwise_args *, int8_t *patches, int first, int count);
    int8_t *scratch;
    int scratch_bytes, most_blocks;
    int input_zero;
    void (*copy_rows)(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4]);
    void (*copy_bytes)(int8_t *to, const int8_t *from, int rows, int pixels, const int steps[4]);
    int run; /* the bytes of a row of taps */
};

/* Computes a core's share of `pixels`, from the start of `row` on. A ragged last block overlaps the one before it. */
NN_INLINE void nn_pointwise_row(const nn_pointwise_args *args, int row, int pixels, int core)
{
    const int shift = pixels >> args->block_shift ? args->block_shift : 0, whole_blocks = pixels >> shift;
    const int parts = args->block_shift ? (args->channels + 3) >> 2 : 1;
    const int items = ((pixels + (1 << shift) - 1) >> shift) * parts, begin = nn_share(items, core);
    const int is_short = shift != args->block_shift; /* then a block is one pixel, computed four times */
    const int most_blocks = is_short ? 1 : args->most_blocks, output_step = args->output.pixel_stride;
    const int input_step = args->gather ? (args->depth + 3) & ~3 : args->window.stride_x * args->input.pixel_stride;
    int8_t *const patches = args->gather ? args->scratch + core * args->scratch_bytes : NULL;
    int block = begin / parts, first = begin - block * parts;
    nn_points points;

    points.depth = args->depth, points.weight_zero = args->weight_zero;
    points.input_step = is_short ? 0 : input_step, points.output_step = is_short ? 0 : output_step;
    for (int left = nn_share(items, core + 1) - begin; left > 0; first = 0) {
        const int count = nn_min(parts - first, left), pixel = nn_min(block << shift, pixels - (1 << shift));
        int blocks = first ? 1 : nn_max(nn_min(most_blocks, whole_blocks - block), 1);
        if (blocks > 1 && blocks * parts > left) blocks = nn_max(left / parts, 1);
        if (args->gather) args->gather(args, patches, row * args->output.columns + pixel, blocks << shift);
        points.input = args->gather ? patches : nn_pixel(&args->input, row * args->window.stride_y, 0) + pixel * input_step;
        points.output = nn_pixel(&args->output, row, pixel) + 4 * first;
        points.weights = args->weights + first * args->block_bytes;
        points.blocks = blocks;
        points.channels = first + count == parts ? args->channels - 4 * first : 4 * count;
        args->multiply(&points);
        block += blocks, left -= blocks * count;
    }
}

NN_KERNEL void nn_pointwise(const nn_pointwise_args *args, int core)
{
    const int rows = args->output.rows, columns = args->output.columns;
    const int is_one_row = args->gather && args->output.row_stride == columns * args->output.pixel_stride;
    for (int row = 0; row < (is_one_row ? 1 : rows); row++) nn_pointwise_row(args, row, is_one_row ? rows * columns : columns, core);
}

#endif
