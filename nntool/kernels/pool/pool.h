/* Maximum and average over a window. Taps in the padding are left out. */
#ifndef NN_POOL_H
#define NN_POOL_H

#include "image.h"

/* xpulp/pool.inc reads this by offset. */
typedef struct nn_pool_args nn_pool_args;
struct nn_pool_args {
    nn_image input, output;
    struct { int low, high; } stored;
    nn_window window;
    int channels;
    struct { float low, high; } real;
    int offset; /* added to each value of an average, to move the point that ties round away from */
    /* The microkernel of int8. It pools `count` neighbouring windows of one size. */
    void (*windows)(const nn_pool_args *, int8_t *output, const int8_t *corner, int rows, int columns, int channels, int count);
};
NN_PIN_OFFSET(nn_pool_args, input.row_stride, 12); NN_PIN_OFFSET(nn_pool_args, input.pixel_stride, 16);
NN_PIN_OFFSET(nn_pool_args, output.pixel_stride, 36); NN_PIN_OFFSET(nn_pool_args, stored.low, 40);
NN_PIN_OFFSET(nn_pool_args, stored.high, 44); NN_PIN_OFFSET(nn_pool_args, window.stride_x, 60);
NN_PIN_OFFSET(nn_pool_args, offset, 92);

/* Throughout, `item` is the bytes of an element, of which 4 means float32. */
NN_INLINE int nn_pool_tap(int so_far, const int8_t *tap, int item, int average)
{
    const int value = item == 1 ? *tap : *(const nn_short *)tap;
    return average ? (int)((unsigned)so_far + (unsigned)value) : nn_max(so_far, value);
}

NN_INLINE void nn_pool_store(const nn_pool_args *args, int8_t *output, int result, int taps, int item, int average)
{
    if (average) {
        result += args->offset * taps;
        result = (result + (result > 0 ? taps / 2 : -(taps / 2))) / taps - args->offset;
    }
    result = nn_clamp(result, args->stored.low, args->stored.high);
    if (item == 1) *output = (int8_t)result;
    if (item == 2) *(nn_short *)output = (int16_t)result;
}

/* Four neighbouring channels `lane` bytes apart, or with `lane` 0 one channel four times over. */
NN_INLINE void nn_pool_window(const nn_pool_args *args, int8_t *output, const int8_t *corner, int rows, int columns, int lane,
                              int item, int average)
{
    const int row_stride = args->input.row_stride, pixel_stride = args->input.pixel_stride;
    int a = average ? 0 : INT16_MIN, b = a, c = a, d = a;
    for (int y = 0; y < rows; y++) {
        for (int at = y * row_stride, end = at + columns * pixel_stride; at < end; at += pixel_stride) {
            a = nn_pool_tap(a, corner + at, item, average), b = nn_pool_tap(b, corner + at + lane, item, average);
            c = nn_pool_tap(c, corner + at + 2 * lane, item, average), d = nn_pool_tap(d, corner + at + 3 * lane, item, average);
        }
    }
    nn_pool_store(args, output, a, rows * columns, item, average);
    if (lane == 0) return;
    nn_pool_store(args, output + lane, b, rows * columns, item, average);
    nn_pool_store(args, output + 2 * lane, c, rows * columns, item, average);
    nn_pool_store(args, output + 3 * lane, d, rows * columns, item, average);
}

NN_INLINE void nn_pool_channels(const nn_pool_args *args, int8_t *output, const int8_t *corner, int rows, int columns, int bytes,
                                int item, int average)
{
    int at = 0;
    for (; at + 4 * item <= bytes; at += 4 * item) nn_pool_window(args, output + at, corner + at, rows, columns, item, item, average);
    for (; at < bytes; at += item) nn_pool_window(args, output + at, corner + at, rows, columns, 0, item, average);
}

NN_INLINE void nn_pool_reals(const nn_pool_args *args, int8_t *output, const int8_t *corner, int rows, int columns, int average)
{
    float result = average ? 0 : -__builtin_inff();
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < columns; x++) {
            const float value = *(const nn_float *)(corner + y * args->input.row_stride + x * args->input.pixel_stride);
            result = average ? result + value : value > result ? value : result;
        }
    }
    if (average) result /= (float)(rows * columns);
    *(nn_float *)output = result < args->real.low ? args->real.low : result > args->real.high ? args->real.high : result;
}

NN_INLINE void nn_pool_windows(const nn_pool_args *args, int8_t *output, const int8_t *corner, int rows, int columns, int bytes,
                               int count, int item, int average)
{
    for (int to = 0, from = 0; count > 0; count--, to += args->output.pixel_stride, from += args->window.stride_x * args->input.pixel_stride) {
        if (item < 4) nn_pool_channels(args, output + to, corner + from, rows, columns, bytes, item, average);
        for (int at = 0; item == 4 && at < bytes; at += item) nn_pool_reals(args, output + to + at, corner + from + at, rows, columns, average);
    }
}

/* The portable microkernels, which xpulp/pool.inc has in assembly. */
#define NN_DEFINE_WINDOWS(name, average) \
    NN_KERNEL void name(const nn_pool_args *restrict args, int8_t *output, const int8_t *corner, int rows, int columns, int channels, int count) \
    { nn_pool_windows(args, output, corner, rows, columns, channels, count, 1, average); }
NN_DEFINE_WINDOWS(nn_window_maxima, 0)
NN_DEFINE_WINDOWS(nn_window_averages, 1)

/* The cores share blocks of four channels. Whole pixels of a row whose windows avoid the sides' padding go together. */
NN_INLINE void nn_pool(const nn_pool_args *restrict args, int core, int item, int average)
{
    const int blocks = (args->channels + 3) >> 2, items = args->output.rows * args->output.columns * blocks;
    const int begin = nn_share(items, core), pixel = begin / blocks;
    int row = pixel / args->output.columns, column = pixel - row * args->output.columns, first = begin - pixel * blocks;

    for (int left = nn_share(items, core + 1) - begin; left > 0; first = 0) {
        const int top = row * args->window.stride_y - args->window.pad_top;
        const int side = column * args->window.stride_x - args->window.pad_left;
        const int rows = nn_min(top + args->window.rows, args->input.rows) - nn_max(top, 0);
        const int columns = nn_min(side + args->window.columns, args->input.columns) - nn_max(side, 0);
        const int at = item * 4 * first, bytes = item * nn_min(4 * (first + left), args->channels) - at;
        const int8_t *corner = nn_pixel(&args->input, nn_max(top, 0), nn_max(side, 0)) + at;
        int8_t *output = nn_pixel(&args->output, row, column) + at;
        int count = 1;

        if (first == 0 && left >= 2 * blocks && columns == args->window.columns) {
            const int inside = (args->input.columns - columns - side) / args->window.stride_x + 1;
            count = nn_min(nn_min(inside, args->output.columns - column), left / blocks);
        }
        if (item == 1) {
            args->windows(args, output, corner, rows, columns, bytes, count);
        } else {
            nn_pool_windows(args, output, corner, rows, columns, bytes, count, item, average);
        }
        left -= count * blocks - first, column += count;
        if (column == args->output.columns) column = 0, row++;
    }
}

#define NN_DEFINE_POOLS(type, item) \
    NN_KERNEL void nn_max_pool_##type(const nn_pool_args *restrict args, int core) { nn_pool(args, core, item, 0); } \
    NN_KERNEL void nn_average_pool_##type(const nn_pool_args *restrict args, int core) { nn_pool(args, core, item, 1); }
NN_DEFINE_POOLS(int8, 1)
NN_DEFINE_POOLS(int16, 2)
NN_DEFINE_POOLS(float32, 4)

#endif
