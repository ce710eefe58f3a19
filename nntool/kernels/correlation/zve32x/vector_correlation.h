/* The depthwise convolution of correlation.h with Zve32x. A row's columns are in the lanes, and the form is NN_HIGH. */
#ifndef NN_VECTOR_CORRELATION_H
#define NN_VECTOR_CORRELATION_H

#include "correlation.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

NN_KERNEL void nn_widen_line_vectors(nn_short *to, const int8_t *from, int step, int count, int zero_point)
{
    NN_EACH_STRIP(count, to += lanes, NN_ADVANCE(from, step)) {
        __riscv_vse16((int16_t *)to, __riscv_vwsub_vx(NN_LOAD(i8m2, 8, from, step), (int8_t)zero_point, lanes), lanes);
    }
}

NN_KERNEL void nn_correlate_row_vectors(const nn_correlation_args *restrict args, const nn_short *plane, const nn_short *filter,
                                        int8_t *output, nn_sum start)
{
    const nn_scaling scaling = nn_scaling_of_high(args->constants.scaling);
    const int step = args->window.stride_x, stride = args->output.pixel_stride, columns = args->output.columns;

    for (int column = 0; column < columns;) {
        const size_t lanes = __riscv_vsetvl_e32m4((size_t)(columns - column));
        vint32m4_t sums = __riscv_vmv_v_x_i32m4((int32_t)start, lanes);
        for (int row = 0; row < args->window.rows; row++) {
            const int16_t *x = (const int16_t *)plane + row * args->window.dilation_y * args->width + column * step;
            for (int tap = 0, at = 0; tap < args->window.columns; tap++, at += args->window.dilation_x) {
                sums = __riscv_vwmacc(sums, filter[2 * row * args->pairs + at], __riscv_vlse16_v_i16m2(x + at, 2 * step, lanes), lanes);
            }
        }
        __riscv_vsse8(output + column * stride, stride, nn_scale_m4(sums, scaling, lanes), lanes);
        column += (int)lanes;
    }
}

NN_KERNEL void nn_correlation_vectors(const nn_correlation_args *args, int core)
{
    nn_correlate_tile(args, core, nn_widen_line_vectors, nn_correlate_row_vectors);
}

#else
#define nn_correlation_vectors nn_correlation
#endif

#endif
