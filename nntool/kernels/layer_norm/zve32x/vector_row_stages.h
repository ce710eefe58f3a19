/* The microkernels of row_stages.h with Zve32x, with a row's values in the lanes. */
#ifndef NN_VECTOR_ROW_STAGES_H
#define NN_VECTOR_ROW_STAGES_H

#include "row_stages.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

#define NN_EACH_STAGE_STRIP(y_step) \
    for (int left = length; left > 0; left = 0) NN_EACH_STRIP(left, x += lanes, NN_ADVANCE(y, y_step), output += lanes)

NN_INLINE nn_bytes nn_stage_bytes(const int8_t *from, size_t lanes) { return __riscv_vle8_v_i8m2(from, lanes); }
NN_INLINE nn_words nn_stage_words(const int8_t *from, size_t lanes) { return __riscv_vsext_vf4(nn_stage_bytes(from, lanes), lanes); }

NN_INLINE void nn_store_saturated(int8_t *to, nn_halves values, size_t lanes)
{
    __riscv_vse8(to, __riscv_vnclip(values, 0, NN_TIES_UP, lanes), lanes);
}

NN_INLINE void nn_store_shifted(int8_t *to, nn_words sums, int shift, size_t lanes)
{
    nn_store_saturated(to, nn_saturate_words(__riscv_vsra(sums, (size_t)shift, lanes), lanes), lanes);
}

NN_KERNEL NN_STAGE(nn_stage_lookup_vectors)
{
    length *= rows;
    NN_EACH_STRIP_OF(e8m8, length, x += lanes, output += lanes) {
        const vuint8m8_t indexes = __riscv_vle8_v_u8m8((const uint8_t *)x, lanes);
        __riscv_vse8(output, __riscv_vluxei8((const int8_t *)(stage + 1), indexes, lanes), lanes);
    }
    (void)y;
}

NN_KERNEL NN_STAGE(nn_stage_add_vectors)
{
    NN_EACH_STAGE_ROW(-stage->y_rewind) NN_EACH_STAGE_STRIP(1) {
        const nn_words offsets = nn_look_up_words(stage + 1, __riscv_vreinterpret_u8m2(nn_stage_bytes(y, lanes)), lanes);
        nn_store_shifted(output, __riscv_vmacc(offsets, stage->factor, nn_stage_words(x, lanes), lanes), stage->shift, lanes);
    }
}

NN_KERNEL NN_STAGE(nn_stage_multiply_vectors)
{
    NN_EACH_STAGE_ROW(-stage->y_rewind) NN_EACH_STAGE_STRIP(1) {
        const nn_halves first = __riscv_vwsub_vx(nn_stage_bytes(x, lanes), (int8_t)stage->x_zero, lanes);
        const nn_halves second = __riscv_vwsub_vx(nn_stage_bytes(y, lanes), (int8_t)stage->y_zero, lanes);
        const nn_words high = __riscv_vsmul(__riscv_vwmul(first, second, lanes), stage->factor, NN_TIES_UP, lanes);
        nn_store_saturated(output, __riscv_vsadd(nn_round_words(high, stage->shift, lanes), (int16_t)stage->intercept, lanes), lanes);
    }
}

NN_KERNEL NN_STAGE(nn_stage_add_by_row_vectors)
{
    NN_EACH_STAGE_ROW(1) NN_EACH_STAGE_STRIP(0) {
        const nn_words products = __riscv_vmul(nn_stage_words(x, lanes), stage->factor, lanes);
        nn_store_shifted(output, __riscv_vadd(products, (int32_t)NN_STAGE_WORD(*y), lanes), stage->shift, lanes);
    }
}

NN_KERNEL NN_STAGE(nn_stage_scale_by_row_vectors)
{
    NN_EACH_STAGE_ROW(1) {
        const int32_t slope = (int32_t)NN_STAGE_WORD(*y), dropped = ((const int8_t *)(stage + 1))[1024 + (uint8_t)*y];
        NN_EACH_STAGE_STRIP(0) {
            const nn_words products = __riscv_vmul(__riscv_vsub(nn_stage_words(x, lanes), stage->x_zero, lanes), slope, lanes);
            const nn_words bent = __riscv_vmacc(products, stage->bend >> dropped | 1, __riscv_vsra(products, 31, lanes), lanes);
            nn_store_shifted(output, __riscv_vadd(bent, stage->intercept >> dropped, lanes), stage->shift - dropped, lanes);
        }
    }
}

NN_KERNEL NN_STAGE(nn_stage_square_by_row_vectors)
{
    NN_EACH_STAGE_ROW(1) NN_EACH_STAGE_STRIP(0) {
        const nn_words doubled = __riscv_vadd(__riscv_vmul(nn_stage_words(x, lanes), stage->bend, lanes), (int32_t)NN_STAGE_WORD(*y), lanes);
        const vuint32m8_t squares = __riscv_vreinterpret_u32m8(__riscv_vmul(doubled, doubled, lanes));
        const nn_words high = __riscv_vreinterpret_i32m8(__riscv_vmulhu(squares, (uint32_t)stage->factor, lanes));
        nn_store_shifted(output, __riscv_vadd(high, stage->intercept, lanes), stage->shift, lanes);
    }
}

NN_KERNEL nn_sum nn_sum_bytes_vectors(const int8_t *row, int count, nn_sum start)
{
    vint32m1_t sum = __riscv_vmv_s_x_i32m1((int32_t)start, 1);
    NN_EACH_STRIP(count, row += lanes) sum = __riscv_vredsum(nn_stage_words(row, lanes), sum, lanes);
    return (nn_sum)__riscv_vmv_x(sum);
}

#else
#define nn_stage_lookup_vectors nn_stage_lookup
#define nn_stage_add_vectors nn_stage_add
#define nn_stage_multiply_vectors nn_stage_multiply
#define nn_stage_add_by_row_vectors nn_stage_add_by_row
#define nn_stage_scale_by_row_vectors nn_stage_scale_by_row
#define nn_stage_square_by_row_vectors nn_stage_square_by_row
#define nn_sum_bytes_vectors nn_sum_bytes
#endif

#endif
