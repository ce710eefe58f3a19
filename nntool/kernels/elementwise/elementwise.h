/* Operators that make each output from one element of each input: a walk over three axes, and what it does to a run. */
#ifndef NN_ELEMENTWISE_H
#define NN_ELEMENTWISE_H

#include "requantize.h"

/* A stride of 0 repeats the operand along that axis. */
typedef struct {
    int8_t *data;
    int item_stride, line_stride, plane_stride;
} nn_strided;

/* xpulp/elementwise.inc reads this by offset. */
typedef struct nn_elementwise_args nn_elementwise_args;
struct nn_elementwise_args {
    nn_strided output, first, second;
    const int8_t *table;
    nn_scaling scaling;
    int first_zero_point, second_zero_point;
    int planes, lines, items;
    /* Handles `count` elements, at least one, along the last axis. */
    void (*run)(const nn_elementwise_args *, int8_t *output, const int8_t *first, const int8_t *second, int count);
};
NN_PIN_OFFSET(nn_elementwise_args, output.item_stride, 4); NN_PIN_OFFSET(nn_elementwise_args, first.item_stride, 20);
NN_PIN_OFFSET(nn_elementwise_args, second.item_stride, 36); NN_PIN_OFFSET(nn_elementwise_args, table, 48);
NN_PIN_OFFSET(nn_elementwise_args, scaling, 52); NN_PIN_OFFSET(nn_elementwise_args, first_zero_point, 60);
NN_PIN_OFFSET(nn_elementwise_args, second_zero_point, 64);

NN_INLINE int8_t *nn_element(const nn_strided *operand, int plane, int line, int item)
{
    return operand->data + plane * operand->plane_stride + line * operand->line_stride + item * operand->item_stride;
}

/* Where a core's share starts, and how many elements it has. */
typedef struct {
    int plane, line, item, count;
} nn_portion;

NN_INLINE nn_portion nn_portion_of(int planes, int lines, int items, int core)
{
    const int total = planes * lines * items, whole_words = total >= 64 * NN_CORES ? ~3 : ~0;
    const int begin = nn_share(total, core) & whole_words, end = nn_share(total, core + 1);
    nn_portion at = {0, 0, begin, (end < total ? end & whole_words : end) - begin};
    if (total > items) at.line = begin / items, at.item -= at.line * items;
    if (planes > 1) at.plane = at.line / lines, at.line -= at.plane * lines;
    return at;
}

NN_KERNEL void nn_elementwise(const nn_elementwise_args *args, int core)
{
    for (nn_portion at = nn_portion_of(args->planes, args->lines, args->items, core); at.count > 0; at.item = 0) {
        const int count = nn_min(args->items - at.item, at.count);
        args->run(args, nn_element(&args->output, at.plane, at.line, at.item), nn_element(&args->first, at.plane, at.line, at.item),
                  args->second.data ? nn_element(&args->second, at.plane, at.line, at.item) : NULL, count);
        at.count -= count;
        if (++at.line == args->lines) at.line = 0, at.plane++;
    }
}

/* The loop of a `run` function. The strides are copied because a store of bytes may alias the arguments. */
#define NN_EACH_ITEM \
    for (int to = 0, i = 0, to_step = args->output.item_stride, i_step = args->first.item_stride; count > 0; \
         count--, to += to_step, i += i_step)
#define NN_RUN(name) \
    NN_KERNEL void name(const nn_elementwise_args *args, int8_t *output, const int8_t *first, \
                        __attribute__((unused)) const int8_t *second, int count)

/* Define a run whose outputs are an expression of the inputs `x` and `y`, of `table`, and of `args`. */
#define NN_UNARY(name, Output, Input, Table, expression) \
    NN_RUN(name) \
    { \
        __attribute__((unused)) const Table *const table = (const Table *)args->table; \
        NN_EACH_ITEM { \
            const Input x = *(const Input *)(first + i); \
            *(Output *)(output + to) = (Output)(expression); \
        } \
    }
#define NN_BINARY(name, Output, First, Second, Table, expression) \
    NN_RUN(name) \
    { \
        __attribute__((unused)) const Table *const table = (const Table *)args->table; \
        __attribute__((unused)) const nn_scaling scaling = args->scaling; \
        __attribute__((unused)) const int x_zero = args->first_zero_point, y_zero = args->second_zero_point; \
        const int j_step = args->second.item_stride; \
        int j = 0; \
        NN_EACH_ITEM { \
            const First x = *(const First *)(first + i); \
            const Second y = *(const Second *)(second + j); \
            *(Output *)(output + to) = (Output)(expression); \
            j += j_step; \
        } \
    }

/* Whether a comparison holds. Bits 0 to 3 of `relations` stand for less, equal, greater and unordered. */
#define NN_RELATED(relations, x, y) ((relations) >> ((x) < (y) ? 0 : (x) == (y) ? 1 : (x) > (y) ? 2 : 3) & 1)

NN_RUN(nn_copy)
{
    if (args->output.item_stride == 1 && args->first.item_stride == 1) {
        nn_copy_bytes(output, first, count);
    } else {
        NN_EACH_ITEM output[to] = first[i];
    }
}

/* Elements of two or four bytes, at any alignment. */
NN_RUN(nn_copy_2) { NN_EACH_ITEM nn_copy_bytes(output + to, first + i, 2); }
NN_RUN(nn_copy_4) { NN_EACH_ITEM nn_copy_word(output + to, first + i); }

/* Between uint8 and int8 at one scale. Both operands are dense. */
NN_RUN(nn_flip)
{
    (void)args;
    for (int i = 0; i < count; i++) output[i] = (int8_t)(first[i] ^ INT8_MIN);
}

/* Tables of 256 results of so many bytes, indexed by the input's byte, read as unsigned. */
NN_UNARY(nn_lookup_1, int8_t, uint8_t, int8_t, table[x])
NN_UNARY(nn_lookup_2, nn_short, uint8_t, nn_short, table[x])
NN_UNARY(nn_lookup_4, nn_word, uint8_t, nn_word, table[x])
NN_UNARY(nn_lookup_8, nn_long, uint8_t, nn_long, table[x])

/* The second operand is the run's own table. */
NN_RUN(nn_lookup_own) { NN_EACH_ITEM output[to] = second[(uint8_t)first[i]]; }

#endif
