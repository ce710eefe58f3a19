/* Elementwise runs with Zve32x: copies, tables, and arithmetic on bytes. */
#ifndef NN_VECTOR_ELEMENTWISE_H
#define NN_VECTOR_ELEMENTWISE_H

#include "elementwise_int8.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

/* Define a run whose outputs are an expression of the strips `x` and `y`, of `table`, and of `args`. */
#define NN_UNARY_STRIPS(name, elements, Output, output_bits, Input, input_bits, expression) \
    NN_RUN(name##_vectors) \
    { \
        __attribute__((unused)) const void *const table = args->table; \
        const int to_step = args->output.item_stride, x_step = args->first.item_stride; \
        NN_EACH_STRIP_OF(elements, count, NN_ADVANCE(output, to_step), NN_ADVANCE(first, x_step)) { \
            const __auto_type x = NN_LOAD(Input, input_bits, first, x_step); \
            const __auto_type results = expression; \
            NN_STORE(Output, output_bits, output, to_step, results); \
        } \
    }
#define NN_BINARY_STRIPS(name, Output, Input, bits, expression) \
    NN_RUN(name##_vectors) \
    { \
        __attribute__((unused)) const void *const table = args->table; \
        __attribute__((unused)) const nn_scaling scaling = args->scaling; \
        __attribute__((unused)) const int8_t x_zero = (int8_t)args->first_zero_point, y_zero = (int8_t)args->second_zero_point; \
        const int to_step = args->output.item_stride, x_step = args->first.item_stride, y_step = args->second.item_stride; \
        NN_EACH_STRIP(count, NN_ADVANCE(output, to_step), NN_ADVANCE(first, x_step), NN_ADVANCE(second, y_step)) { \
            const __auto_type x = NN_LOAD(Input, bits, first, x_step); \
            const __auto_type y = NN_LOAD(Input, bits, second, y_step); \
            const __auto_type results = expression; \
            NN_STORE(Output, bits, output, to_step, results); \
        } \
    }

/* Elements may lie at any address, so each of their bytes is copied in a pass of its own. */
#define NN_COPY_STRIPS(name, bytes) \
    NN_RUN(name##_vectors) \
    { \
        const int to_step = args->output.item_stride, from_step = args->first.item_stride; \
        for (int byte = 0; byte < bytes; byte++) nn_copy_strided(output + byte, to_step, first + byte, from_step, count); \
    }
NN_COPY_STRIPS(nn_copy, 1)
NN_COPY_STRIPS(nn_copy_2, 2)
NN_COPY_STRIPS(nn_copy_4, 4)

NN_UNARY_STRIPS(nn_flip, e8m8, i8m8, 8, i8m8, 8, __riscv_vxor(x, INT8_MIN, lanes))
NN_UNARY_STRIPS(nn_lookup_1, e8m8, i8m8, 8, u8m8, 8, __riscv_vluxei8_v_i8m8(table, x, lanes))
NN_UNARY_STRIPS(nn_lookup_2, e8m4, i16m8, 16, u8m4, 8, __riscv_vluxei16_v_i16m8(table, __riscv_vwmulu(x, 2, lanes), lanes))
NN_UNARY_STRIPS(nn_lookup_4, e8m2, i32m8, 32, u8m2, 8, nn_look_up_words(table, x, lanes))

NN_INLINE nn_bytes nn_clamp_bytes(nn_bytes values, nn_scaling scaling, size_t lanes)
{
    return __riscv_vmin(__riscv_vmax(values, scaling.low, lanes), scaling.high, lanes);
}

NN_INLINE nn_bytes nn_shifted_to_bytes(nn_words sums, nn_scaling scaling, size_t lanes)
{
    const nn_halves steps = __riscv_vnclip(sums, (size_t)scaling.shift, __RISCV_VXRM_RDN, lanes);
    return nn_clamp_bytes(__riscv_vnclip(steps, 0, __RISCV_VXRM_RDN, lanes), scaling, lanes);
}

NN_INLINE nn_words nn_squared_words(nn_words values, size_t lanes) { return __riscv_vmul(values, values, lanes); }

#define NN_TERMS(combine) \
    __riscv_##combine(nn_look_up_words(table, x, lanes), nn_look_up_words((const nn_int *)table + 256, y, lanes), lanes)
#define NN_STRIPS_OF_TERMS(name, expression) NN_BINARY_STRIPS(name, i8m2, u8m2, 8, expression)

NN_STRIPS_OF_TERMS(nn_add, nn_scale_m8(NN_TERMS(vadd), scaling, lanes))
NN_STRIPS_OF_TERMS(nn_add_high, nn_scale_m8(NN_TERMS(vadd), nn_scaling_of_high(scaling), lanes))
NN_STRIPS_OF_TERMS(nn_squared_difference, nn_scale_m8(nn_squared_words(NN_TERMS(vsub), lanes), scaling, lanes))
NN_STRIPS_OF_TERMS(nn_squared_difference_high, nn_scale_m8(nn_squared_words(NN_TERMS(vsub), lanes), nn_scaling_of_high(scaling), lanes))

#define NN_PRODUCTS __riscv_vwmul(__riscv_vwsub_vx(x, x_zero, lanes), __riscv_vwsub_vx(y, y_zero, lanes), lanes)
#define NN_STRIPS_OF_BYTES(name, expression) NN_BINARY_STRIPS(name, i8m2, i8m2, 8, expression)

NN_RUN(nn_add_linear_vectors)
{
    const nn_int *table = (const nn_int *)args->table;
    const int32_t a = table[0], b = table[1], c = table[2];
    const nn_scaling scaling = args->scaling;
    const int to_step = args->output.item_stride, x_step = args->first.item_stride, y_step = args->second.item_stride;
    NN_EACH_STRIP(count, NN_ADVANCE(output, to_step), NN_ADVANCE(first, x_step), NN_ADVANCE(second, y_step)) {
        const nn_bytes x = NN_LOAD(i8m2, 8, first, x_step), y = NN_LOAD(i8m2, 8, second, y_step);
        const nn_words firsts = __riscv_vadd(__riscv_vmul(__riscv_vsext_vf4(x, lanes), a, lanes), c, lanes);
        const nn_bytes sums = nn_shifted_to_bytes(__riscv_vmacc(firsts, b, __riscv_vsext_vf4(y, lanes), lanes), scaling, lanes);
        NN_STORE(i8m2, 8, output, to_step, sums);
    }
}

NN_STRIPS_OF_BYTES(nn_multiply, nn_scale_m8(NN_PRODUCTS, scaling, lanes))
NN_STRIPS_OF_BYTES(nn_multiply_high, nn_scale_m8(NN_PRODUCTS, nn_scaling_of_high(scaling), lanes))
NN_STRIPS_OF_BYTES(nn_prelu, __riscv_vmerge(__riscv_vluxei8_v_i8m2(table, __riscv_vreinterpret_u8m2(x), lanes),
                                            nn_scale_m8(NN_PRODUCTS, scaling, lanes), __riscv_vmslt(x, x_zero, lanes), lanes))
NN_STRIPS_OF_BYTES(nn_smaller, nn_clamp_bytes(__riscv_vmin(x, y, lanes), scaling, lanes))
NN_STRIPS_OF_BYTES(nn_larger, nn_clamp_bytes(__riscv_vmax(x, y, lanes), scaling, lanes))

#else
#define nn_copy_vectors nn_copy
#define nn_copy_2_vectors nn_copy_2
#define nn_copy_4_vectors nn_copy_4
#define nn_flip_vectors nn_flip
#define nn_lookup_1_vectors nn_lookup_1
#define nn_lookup_2_vectors nn_lookup_2
#define nn_lookup_4_vectors nn_lookup_4
#define nn_add_vectors nn_add
#define nn_add_high_vectors nn_add_high
#define nn_add_linear_vectors nn_add_linear
#define nn_squared_difference_vectors nn_squared_difference
#define nn_squared_difference_high_vectors nn_squared_difference_high
#define nn_multiply_vectors nn_multiply
#define nn_multiply_high_vectors nn_multiply_high
#define nn_prelu_vectors nn_prelu
#define nn_smaller_vectors nn_smaller
#define nn_larger_vectors nn_larger
#endif

#endif
