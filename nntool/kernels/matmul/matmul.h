/* The product of two int8 matrices, in blocks of 4 by 4. Both are first laid out as panels of words:
 * [block of 4 lines][a correction, then each 4 bytes of the depth][line]. A sum starts from the corrections of its row and
 * its column, which account for the zero points. */
#ifndef NN_MATMUL_H
#define NN_MATMUL_H

#include "requantize.h"

/* A line is a row of the first matrix, or a column of the second. Its correction is `bias + factor * its sum`. */
typedef struct {
    const int8_t *data;
    int lines, line_stride, depth_stride, zero_point, bias, factor;
} nn_matrix;

/* xpulp/matmul.inc reads the first two fields by offset. */
typedef struct nn_matmul_args nn_matmul_args;
struct nn_matmul_args {
    nn_shared_constants constants;
    int depth;
    nn_matrix first, second;
    int8_t *output;
    int output_stride;
    int8_t *panels;
    const int8_t *biases; /* an int32 for each column, or NULL */
    int rounds_once;      /* tells vector_matmul.h that the form is NN_HIGH_ONCE */
    /* Copies a line to every fourth word, filled up with zeros, and returns its sum. */
    int (*fill)(nn_word *to, const int8_t *from, int step, int depth);
    /* One block of the first matrix by `blocks` of the second. */
    void (*multiply)(const nn_matmul_args *, const nn_word *first, const nn_word *second, int8_t *output, int stride, int blocks);
};
NN_PIN_OFFSET(nn_matmul_args, constants, 0); NN_PIN_OFFSET(nn_matmul_args, depth, 24);

NN_INLINE int nn_panel_block_words(int depth) { return (depth + 7) & ~3; }

/* The last block ends with the last line, and so may overlap the one before. A line is repeated if there are under four. */
NN_INLINE int nn_block_start(int block, int lines) { return nn_max(nn_min(4 * block, lines - 4), 0); }

NN_KERNEL void nn_fill_panel(const nn_matmul_args *args, nn_word *panel, const nn_matrix *matrix, const int8_t *biases, int core)
{
    const int size = nn_panel_block_words(args->depth), last = matrix->lines - 1;

    for (int line = NN_CORES - 1 - core; line <= (last | 3); line += NN_CORES) {
        nn_word *to = panel + (line >> 2) * size + (line & 3);
        const int index = nn_min(nn_block_start(line >> 2, last + 1) + (line & 3), last);
        const int sum = args->fill(to + 4, matrix->data + index * matrix->line_stride, matrix->depth_stride, args->depth);
        *to = (nn_sum)matrix->bias + (nn_sum)(matrix->factor * sum) + (biases ? ((const nn_word *)biases)[index] : 0);
    }
}

NN_KERNEL void nn_matmul(const nn_matmul_args *args, int core)
{
    const int rows = args->first.lines, columns = args->second.lines, size = nn_panel_block_words(args->depth);
    const int down = (rows + 3) >> 2, across = (columns + 3) >> 2, end = nn_share(down * across, core + 1);
    nn_word *first = (nn_word *)args->panels, *second = first + down * size;

    nn_fill_panel(args, first, &args->first, NULL, core);
    nn_fill_panel(args, second, &args->second, args->biases, core);
    nn_meet();
    for (int item = nn_share(down * across, core), y = item / across, x = item - y * across; item < end;) {
        const int is_ragged = rows < 4 || columns < 4, blocks = is_ragged ? 1 : nn_clamp((columns >> 2) - x, 1, end - item);
        int8_t *output = args->output + nn_block_start(y, rows) * args->output_stride + nn_block_start(x, columns), ragged[16];
        if (!is_ragged) {
            args->multiply(args, first + y * size, second + x * size, output, args->output_stride, blocks);
        } else {
            args->multiply(args, first + y * size, second + x * size, ragged, 4, 1);
            for (int row = 0; row < nn_min(rows, 4); row++) {
                nn_copy_bytes(output + row * args->output_stride, ragged + 4 * row, nn_min(columns, 4));
            }
        }
        item += blocks, x += blocks;
        if (x == across) x = 0, y++;
    }
}

/* The portable microkernels, which xpulp/matmul.inc has in assembly. */
NN_KERNEL int nn_fill_line(nn_word *to, const int8_t *from, int step, int depth)
{
    int8_t *bytes = (int8_t *)to;
    int sum = 0, at = 0;

    for (const int8_t *end = bytes + 4 * (depth & ~3); bytes != end; bytes += 16, at += 4 * step) {
        const int8_t a = from[at], b = from[at + step], c = from[at + 2 * step], d = from[at + 3 * step];
        bytes[0] = a, bytes[1] = b, bytes[2] = c, bytes[3] = d, sum += a + b + c + d;
    }
    if (depth & 3) *(nn_word *)bytes = 0;
    for (int i = 0; i < (depth & 3); i++) sum += bytes[i] = from[at + i * step];
    return sum;
}

/* It takes two rows at a time, since a compiler finds no registers for more. */
NN_INLINE void nn_panel_product(const nn_matmul_args *restrict args, const nn_word *first, const nn_word *second,
                                int8_t *restrict output, int stride, int blocks, nn_form form)
{
    const int size = nn_panel_block_words(args->depth);

    for (; blocks > 0; blocks--, second += size, output += 4) {
        for (int row = 0; row < 4; row += 2) {
            nn_sum a = first[row] + second[0], b = first[row] + second[1], c = first[row] + second[2], d = first[row] + second[3];
            const nn_sum below = first[row + 1] - first[row];
            nn_sum e = a + below, f = b + below, g = c + below, h = d + below;
            const int8_t *x = (const int8_t *)(first + 4 + row), *y = (const int8_t *)(second + 4);

            for (; y != (const int8_t *)(second + size); x += 16, y += 16) {
#define NN_PANEL_STEP(i) \
    a += (nn_sum)(x[i] * y[i]), b += (nn_sum)(x[i] * y[4 + i]), c += (nn_sum)(x[i] * y[8 + i]), d += (nn_sum)(x[i] * y[12 + i]); \
    e += (nn_sum)(x[4 + i] * y[i]), f += (nn_sum)(x[4 + i] * y[4 + i]); \
    g += (nn_sum)(x[4 + i] * y[8 + i]), h += (nn_sum)(x[4 + i] * y[12 + i]); \
    __asm__("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h), "+r"(x), "+r"(y));
                NN_PANEL_STEP(0) NN_PANEL_STEP(1) NN_PANEL_STEP(2) NN_PANEL_STEP(3)
#undef NN_PANEL_STEP
            }
            int8_t *upper = output + row * stride, *lower = upper + stride;
#define NN_STORE_COLUMN(i, top, bottom) \
    upper[i] = nn_requantize(top, &args->constants, form), lower[i] = nn_requantize(bottom, &args->constants, form);
            NN_STORE_COLUMN(0, a, e) NN_STORE_COLUMN(1, b, f) NN_STORE_COLUMN(2, c, g) NN_STORE_COLUMN(3, d, h)
#undef NN_STORE_COLUMN
        }
    }
}

#define NN_PANEL_PRODUCT(name, form) \
    NN_KERNEL void name(const nn_matmul_args *args, const nn_word *first, const nn_word *second, int8_t *output, int stride, int blocks) \
    { nn_panel_product(args, first, second, output, stride, blocks, form); }
NN_PANEL_PRODUCT(nn_panel_product_line, NN_LINE)
NN_PANEL_PRODUCT(nn_panel_product_centered, NN_CENTERED)
NN_PANEL_PRODUCT(nn_panel_product_centered_bent, NN_CENTERED_BENT)
NN_PANEL_PRODUCT(nn_panel_product_high, NN_HIGH)
NN_PANEL_PRODUCT(nn_panel_product_high_once, NN_HIGH_ONCE)
NN_PANEL_PRODUCT(nn_panel_product_full, NN_FULL)

#endif
