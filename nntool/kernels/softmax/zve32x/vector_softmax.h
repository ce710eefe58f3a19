/* The integer softmax with Zve32x. A core takes whole rows, with a row's values in the lanes. */
#ifndef NN_VECTOR_SOFTMAX_H
#define NN_VECTOR_SOFTMAX_H

#include "softmax.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

enum { NN_MOST_TERMS = 4096 }; /* whose sum fits in a word */

NN_INLINE nn_words nn_exps_of(const int8_t *input, int top, const void *exps, size_t lanes)
{
    const nn_bytes distances = __riscv_vrsub(__riscv_vle8_v_i8m2(input, lanes), (int8_t)top, lanes);
    return nn_look_up_words(exps, __riscv_vreinterpret_u8m2(distances), lanes);
}

NN_INLINE uint64_t nn_sum_of_exp_strips(const int8_t *input, int length, int top, const void *exps)
{
    uint64_t sum = 0;
    for (size_t lanes; length > 0; length -= (int)lanes, input += lanes) {
        lanes = __riscv_vsetvl_e32m8((size_t)nn_min(length, NN_MOST_TERMS));
        const nn_words terms = __riscv_vssra(nn_exps_of(input, top, exps, lanes), 12, NN_TIES_UP, lanes);
        sum += (uint32_t)__riscv_vmv_x(__riscv_vredsum(terms, __riscv_vmv_s_x_i32m1(0, lanes), lanes));
    }
    return sum;
}

NN_INLINE void nn_softmax_strips(const nn_row_args *restrict args, int core, int item)
{
    const int half = 1 << (8 * item - 1), end = nn_share(args->rows, core + 1);

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int8_t *input = args->input + row * args->length;
        int8_t *output = args->output + row * args->length * item;
        int left = args->length, shift;
        const int top = args->top(input, left);
        const int32_t reciprocal = (int32_t)nn_reciprocal_of_sum(nn_sum_of_exp_strips(input, left, top, args->table), 8 * item, &shift);

        NN_EACH_STRIP(left, input += lanes, NN_ADVANCE(output, item)) {
            const nn_words shares = __riscv_vsmul(nn_exps_of(input, top, args->table, lanes), reciprocal, NN_TIES_UP, lanes);
            const nn_words stored = __riscv_vsub(__riscv_vssra(shares, (size_t)shift, NN_TIES_UP, lanes), half, lanes);
            nn_store_halves(output, item, item, __riscv_vmin(nn_saturate_words(stored, lanes), (int16_t)(half - 1), lanes), lanes);
        }
    }
}

NN_KERNEL void nn_softmax_vectors(const nn_row_args *args, int core)
{
    if (args->output_bytes == 1) {
        nn_softmax_strips(args, core, 1);
    } else {
        nn_softmax_strips(args, core, 2);
    }
}

NN_KERNEL void nn_softmax_int16_vectors(const nn_row_args *restrict args, int core)
{
    const int16_t *table = (const int16_t *)args->table;
    const int length = args->length, end = nn_share(args->rows, core + 1);
#define NN_ALONG_ROW for (int at = 0, lanes; at < length && (lanes = (int)__riscv_vsetvl_e16m4((size_t)(length - at)), 1); at += lanes)

    for (int row = nn_share(args->rows, core); row < end; row++) {
        const int16_t *input = (const int16_t *)args->input + row * length;
        int16_t *output = (int16_t *)args->output + row * length;
        vint16m1_t top = __riscv_vmv_s_x_i16m1(INT16_MIN, 1);
        vint32m1_t total = __riscv_vmv_s_x_i32m1(0, 1);

        NN_ALONG_ROW top = __riscv_vredmax(__riscv_vle16_v_i16m4(input + at, lanes), top, lanes);
        NN_ALONG_ROW {
            const nn_words distances = __riscv_vwsub_vx(__riscv_vle16_v_i16m4(input + at, lanes), __riscv_vmv_x(top), lanes);
            const nn_words places = __riscv_vadd(nn_rescale_m8(distances, args->multiplier, args->shift, lanes), INT16_MAX, lanes);
            const nn_halves exps = nn_curved_halves(nn_saturate_words(places, lanes), table, lanes);
            __riscv_vse16(output + at, exps, lanes);
            total = __riscv_vwredsum(exps, total, lanes);
        }
        const int sum = __riscv_vmv_x(total), bits = nn_bit_length((uint32_t)sum);
        const int16_t reciprocal = (int16_t)nn_between_samples(table + 513, nn_round_off(sum << (31 - bits), 14) - 65536);
        NN_ALONG_ROW {
            const nn_words shares = __riscv_vwmul(__riscv_vle16_v_i16m4(output + at, lanes), reciprocal, lanes);
            __riscv_vse16(output + at, nn_round_words(shares, bits - 1, lanes), lanes);
        }
    }
#undef NN_ALONG_ROW
}

#else
#define nn_softmax_int16_vectors nn_softmax_int16
#define nn_softmax_vectors nn_softmax
#endif

#endif
