/* Convolution, in blocks of 4 pixels by 4 channels.
 *
 * A `locate` function fills an indirection buffer, `table`, with where the four pixels' inputs and outputs lie. The
 * microkernel `multiply` follows it. Taps in the padding point at a row of zero points, so inputs are read where they are. */
#ifndef NN_CONV_H
#define NN_CONV_H

#include "image.h"

/* Table entries have 32 bits on every machine. Where pointers are longer they count from the table, and the
 * padding, which may be a constant far from the arena, has an entry that stands for it. */
#define NN_FAR_PADDING INT32_MIN
NN_INLINE uintptr_t nn_origin(const nn_int *table) { return sizeof(void *) == 4 ? 0 : (uintptr_t)table; }
NN_INLINE int32_t nn_entry(const nn_int *table, const void *address) { return (int32_t)((uintptr_t)address - nn_origin(table)); }
NN_INLINE int8_t *nn_address(const nn_int *table, int32_t entry) { return (int8_t *)(nn_origin(table) + (uintptr_t)(intptr_t)entry); }

/* xpulp/conv.inc reads this by offset. */
typedef struct {
    nn_int *table;         /* for each block of pixels: 4 inputs for each segment, then 4 outputs */
    const int8_t *weights; /* for each block of channels: 4 biases, the weights, 4 requantizations */
    int pixel_blocks;
    int segments, depth;   /* a pixel's input is `segments` runs of `depth` bytes */
    int first, last;       /* channels; `first` is a multiple of 4 */
    int weight_zero;
    const int8_t *padding;
} nn_blocks;
NN_PIN_OFFSET(nn_blocks, table, 0); NN_PIN_OFFSET(nn_blocks, weights, 4); NN_PIN_OFFSET(nn_blocks, pixel_blocks, 8);
NN_PIN_OFFSET(nn_blocks, segments, 12); NN_PIN_OFFSET(nn_blocks, depth, 16); NN_PIN_OFFSET(nn_blocks, first, 20);
NN_PIN_OFFSET(nn_blocks, last, 24); NN_PIN_OFFSET(nn_blocks, weight_zero, 28);

NN_INLINE const int8_t *nn_input_address(const nn_blocks *blocks, const nn_int *table, int32_t entry)
{
    return sizeof(void *) > 4 && entry == NN_FAR_PADDING ? blocks->padding : nn_address(table, entry);
}

typedef struct {
    nn_blocks blocks;
    int row, column;       /* the next output pixel */
    int32_t input, output; /* the group's first channel, as table entries */
} nn_conv_cursor;

typedef struct nn_conv_args nn_conv_args;
struct nn_conv_args {
    nn_image input, output;
    nn_window window;
    int groups, channels; /* channels of each group's output */
    int depth;            /* channels of each group's input; 0 for depthwise */
    const int8_t *weights, *padding;
    int weight_zero;      /* for an offset_conv */
    int merges_taps;      /* whether a row of taps lies side by side, in whole words */
    int block_bytes;
    int8_t *scratch;
    int scratch_bytes; /* for each core */
    int most_blocks;   /* of pixels, that the scratch holds */
    /* Fills the table for one to `wanted` blocks of pixels. */
    void (*locate)(const nn_conv_args *, nn_conv_cursor *, int wanted);
    void (*multiply)(const nn_blocks *);
    /* For patches: the bytes of a row of taps if they lie side by side, or else of one tap, and what copies them.
     * Merged taps may have `copy_runs` too, for one tap of a window that crosses a side. */
    int run;
    void (*copy_runs)(int8_t *to, int to_step, const int8_t *from, int from_step, int pixels, int run);
};

/* Returns the cursor's output and moves on. It stays on the last pixel, which fills a ragged block. */
NN_INLINE int32_t nn_take_pixel(const nn_conv_args *args, nn_conv_cursor *cursor)
{
    const int32_t output = cursor->output + cursor->row * args->output.row_stride + cursor->column * args->output.pixel_stride;
    if (cursor->column + 1 < args->output.columns) {
        cursor->column++;
    } else if (cursor->row + 1 < args->output.rows) {
        cursor->row++;
        cursor->column = 0;
    }
    return output;
}

NN_KERNEL void nn_conv(const nn_conv_args *args, int core)
{
    const int channel_blocks = (args->channels + 3) >> 2;
    const int items = ((args->output.rows * args->output.columns + 3) >> 2) * channel_blocks;
    const int begin = nn_share(items, core), end = nn_share(items, core + 1);
    const int first_block = begin / channel_blocks, first_row = first_block * 4 / args->output.columns;
    nn_conv_cursor cursor;
    nn_blocks *blocks = &cursor.blocks;

    blocks->table = (nn_int *)(args->scratch + core * args->scratch_bytes);
    blocks->weight_zero = args->weight_zero;
    blocks->padding = args->padding;
    for (int group = 0; group < args->groups; group++) {
        int first = begin - first_block * channel_blocks;
        cursor.row = first_row;
        cursor.column = first_block * 4 - first_row * args->output.columns;
        cursor.input = nn_entry(blocks->table, args->input.data) + group * args->depth;
        cursor.output = nn_entry(blocks->table, args->output.data) + group * args->channels;
        for (int left = end - begin; left > 0; first = 0) {
            const int count = nn_min(channel_blocks - first, left);
            int wanted = first ? 1 : args->most_blocks;
            while (wanted > 1 && wanted * channel_blocks > left) wanted--;
            args->locate(args, &cursor, wanted);
            blocks->weights = args->weights + (group * channel_blocks + first) * args->block_bytes;
            blocks->first = first * 4;
            blocks->last = nn_min((first + count) * 4, args->channels);
            args->multiply(blocks);
            left -= count * blocks->pixel_blocks;
        }
    }
}

#endif
