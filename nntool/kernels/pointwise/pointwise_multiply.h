/* The portable microkernels, which xpulp/pointwise.inc has in assembly. Only plans for XpulpV2 use them, so they are plain. */
#ifndef NN_POINTWISE_MULTIPLY_H
#define NN_POINTWISE_MULTIPLY_H

#include "pointwise.h"
#include "requantize.h"

NN_KERNEL void nn_plain_points(const nn_points *points, int block_pixels, int block_channels, nn_form form)
{
    const int words = (points->depth + 3) >> 2, block_bytes = block_channels * (4 + 4 * words + nn_form_bytes(form));
    for (int channel = 0; channel < points->channels; channel++) {
        const int lane = channel % block_channels;
        const int8_t *const block = points->weights + channel / block_channels * block_bytes;
        const int8_t *const weights = block + 4 * block_channels + 4 * lane;
        const int8_t *const constants = block + 4 * block_channels * (1 + words) + lane * nn_form_bytes(form);
        for (int pixel = 0; pixel < points->blocks * block_pixels; pixel++) {
            const int8_t *const input = points->input + pixel * points->input_step;
            nn_sum sum = ((const nn_word *)block)[lane];
            for (int i = 0; i < points->depth; i++) {
                sum += (nn_sum)(input[i] * (weights[(i & ~3) * block_channels + (i & 3)] - points->weight_zero));
            }
            points->output[pixel * points->output_step + channel] = nn_requantize(sum, constants, form);
        }
    }
}

#define NN_DEFINE_POINTS(name, form) \
    NN_KERNEL void nn_points_by_blocks_##name(const nn_points *points) { nn_plain_points(points, 4, 4, form); } \
    NN_KERNEL void nn_points_lone_##name(const nn_points *points) { nn_plain_points(points, 1, 4, form); } \
    NN_KERNEL void nn_points_by_pairs_##name(const nn_points *points) { nn_plain_points(points, 1, 2, form); }
NN_DEFINE_POINTS(centered, NN_CENTERED)
NN_DEFINE_POINTS(centered_bent, NN_CENTERED_BENT)
NN_DEFINE_POINTS(line, NN_LINE)
NN_DEFINE_POINTS(bent, NN_BENT)
NN_DEFINE_POINTS(high, NN_HIGH)
NN_DEFINE_POINTS(high_once, NN_HIGH_ONCE)
NN_DEFINE_POINTS(full, NN_FULL)

/* Pixels of one byte. For each block of 4 channels, the weights are its word of outputs for each of the 256 inputs. */
NN_KERNEL void nn_points_by_table(const nn_points *points)
{
    for (int channel = 0; channel < points->channels; channel++) {
        const int8_t *const table = points->weights + 1024 * (channel / 4) + channel % 4;
        for (int pixel = 0; pixel < points->blocks; pixel++) {
            points->output[pixel * points->output_step + channel] = table[4 * (uint8_t)points->input[pixel * points->input_step]];
        }
    }
}

#endif
