/* A chain of int8 operators along rows, such as a layer norm. Each core takes a few rows through all stages, with the
 * values in between in its own scratch. The compiler has proved each stage equal to its operator on every pair of bytes. */
#ifndef NN_ROW_STAGES_H
#define NN_ROW_STAGES_H

#include "byte_sum.h"
#include "top_byte.h"

/* In a stage "by row", y has one value for each row. */
enum { NN_STAGE_LOOKUP, NN_STAGE_ADD, NN_STAGE_MULTIPLY, NN_STAGE_ADD_BY_ROW, NN_STAGE_SCALE_BY_ROW, NN_STAGE_SQUARE_BY_ROW,
       NN_STAGE_SUM, NN_STAGE_TOP };

/* An offset from the input, the output, the scratch or the stages, as the two low bits say. */
typedef int32_t nn_stage_place;

/* Its table follows it. xpulp/row_stages.inc reads it by offset. */
typedef struct __attribute__((may_alias)) {
    int32_t shift, factor, intercept, bend, x_zero, y_zero;
    int32_t x_rewind, y_rewind; /* after a row: its length for a constant that all rows share, or 0 */
    int32_t kind, is_per_row;   /* whether all its operands have one value for each row */
    nn_stage_place output, x, y;
    int32_t bytes; /* to the next stage, or 0 in the last */
} nn_row_stage;
NN_PIN_OFFSET(nn_row_stage, factor, 4); NN_PIN_OFFSET(nn_row_stage, intercept, 8); NN_PIN_OFFSET(nn_row_stage, bend, 12);
NN_PIN_OFFSET(nn_row_stage, x_zero, 16); NN_PIN_OFFSET(nn_row_stage, y_zero, 20); NN_PIN_OFFSET(nn_row_stage, x_rewind, 24);
NN_PIN_OFFSET(nn_row_stage, y_rewind, 28); NN_PIN_OFFSET(nn_row_stage, bytes, 52);

#define NN_STAGE(name) \
    void name(const nn_row_stage *restrict stage, int8_t *output, const int8_t *x, const int8_t *y, int rows, int length)

typedef struct {
    const int8_t *input;
    int8_t *output;
    const int8_t *stages;
    int8_t *scratch;
    int rows, length, rows_at_once, scratch_bytes; /* of each core */
    NN_STAGE((*run[NN_STAGE_SUM]));
    nn_byte_summer *sum;
    nn_top_finder *top;
} nn_layer_norm_args;

NN_INLINE int8_t nn_saturate_byte(int32_t value) { return (int8_t)(value == (int8_t)value ? value : (value >> 31) ^ INT8_MAX); }

NN_INLINE int8_t nn_scaled_sum(const nn_row_stage *stage, nn_sum sum)
{
    return nn_saturate_byte((int32_t)((nn_sum)nn_rescale((int32_t)sum, stage->factor, stage->shift) + (nn_sum)stage->intercept));
}

NN_KERNEL void nn_layer_norm(const nn_layer_norm_args *args, int core)
{
    const int length = args->length, end = nn_share(args->rows, core + 1);

    for (int row = nn_share(args->rows, core); row < end; row += args->rows_at_once) {
        const int rows = nn_min(end - row, args->rows_at_once);
        const int8_t *const bases[] = {
            args->input + row * length, args->output + row * length, args->scratch + core * args->scratch_bytes, args->stages};

        for (const nn_row_stage *stage = (const nn_row_stage *)args->stages;; stage = (const nn_row_stage *)((const int8_t *)stage + stage->bytes)) {
            int8_t *output = (int8_t *)bases[stage->output & 3] + (stage->output >> 2);
            const int8_t *x = bases[stage->x & 3] + (stage->x >> 2), *y = bases[stage->y & 3] + (stage->y >> 2);

            if (stage->kind < NN_STAGE_SUM) {
                args->run[stage->kind](stage, output, x, y, stage->is_per_row ? 1 : rows, stage->is_per_row ? rows : length);
            } else {
                for (const int8_t *last = output + rows; output != last; x += length) {
                    *output++ = stage->kind == NN_STAGE_TOP ? (int8_t)args->top(x, length)
                                                            : nn_scaled_sum(stage, args->sum(x, length, (nn_sum)stage->x_zero));
                }
            }
            if (!stage->bytes) break;
        }
    }
}

/* The portable microkernels, which xpulp/row_stages.inc has in assembly. */
#define NN_STAGE_WORD(byte) (((const nn_word *)(stage + 1))[(uint8_t)(byte)])
#define NN_EACH_STAGE_ROW(y_step) for (; rows > 0; rows--, x -= stage->x_rewind, y += (y_step))
#define NN_EACH_VALUE(y_step) for (const int8_t *const last = x + length; x != last; x++, y += (y_step), output++)

NN_KERNEL NN_STAGE(nn_stage_lookup)
{
    length *= rows;
    NN_EACH_VALUE(0) *output = ((const int8_t *)(stage + 1))[(uint8_t)*x];
}

NN_KERNEL NN_STAGE(nn_stage_add)
{
    NN_EACH_STAGE_ROW(-stage->y_rewind) {
        NN_EACH_VALUE(1) *output = nn_saturate_byte((int32_t)((nn_sum)*x * (nn_sum)stage->factor + NN_STAGE_WORD(*y)) >> stage->shift);
    }
}

NN_KERNEL NN_STAGE(nn_stage_multiply)
{
    NN_EACH_STAGE_ROW(-stage->y_rewind) {
        NN_EACH_VALUE(1) {
            const int32_t high = (int32_t)(((int64_t)(4 * (*x - stage->x_zero) * (*y - stage->y_zero)) * stage->factor) >> 32);
            const int32_t sum = high + ((high >> 31) | 1) + (1 << stage->shift);
            *output = nn_saturate_byte((sum >> (stage->shift + 1)) + stage->intercept);
        }
    }
}

NN_KERNEL NN_STAGE(nn_stage_add_by_row)
{
    NN_EACH_STAGE_ROW(1) {
        const nn_sum offset = NN_STAGE_WORD(*y);
        NN_EACH_VALUE(0) *output = nn_saturate_byte((int32_t)((nn_sum)*x * (nn_sum)stage->factor + offset) >> stage->shift);
    }
}

/* The table has a slope for each y, then a byte for each with the bits of fraction that a steep slope gives up. */
NN_KERNEL NN_STAGE(nn_stage_scale_by_row)
{
    NN_EACH_STAGE_ROW(1) {
        const int32_t slope = (int32_t)NN_STAGE_WORD(*y), dropped = ((const int8_t *)(stage + 1))[1024 + (uint8_t)*y];
        const int32_t intercept = stage->intercept >> dropped, bend = stage->bend >> dropped | 1, shift = stage->shift - dropped;
        NN_EACH_VALUE(0) {
            const int32_t product = (*x - stage->x_zero) * slope;
            *output = nn_saturate_byte((product - (product >> 31 & bend) + intercept) >> shift);
        }
    }
}

/* `bend` is the factor of x in twice the difference. */
NN_KERNEL NN_STAGE(nn_stage_square_by_row)
{
    NN_EACH_STAGE_ROW(1) {
        const nn_sum offset = NN_STAGE_WORD(*y);
        NN_EACH_VALUE(0) {
            const nn_sum difference = (nn_sum)(*x * stage->bend) + offset;
            const nn_sum high = (nn_sum)((uint64_t)(difference * difference) * (nn_sum)stage->factor >> 32);
            *output = nn_saturate_byte((int32_t)(high + (nn_sum)stage->intercept) >> stage->shift);
        }
    }
}

#endif
