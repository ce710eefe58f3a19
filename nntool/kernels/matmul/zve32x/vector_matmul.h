/* The product of two int8 matrices with Zve32x, four rows at a time with their columns in the lanes. The panels are
 * int16 less their zero points, as [depth][line], and the form is NN_HIGH or NN_HIGH_ONCE. */
#ifndef NN_VECTOR_MATMUL_H
#define NN_VECTOR_MATMUL_H

#include "matmul.h"
#include "vector_strips.h"

#ifdef NN_VECTORS

/* Of a panel's `width`, what lies past the matrix's lines keeps any value. It reaches no result that is stored. */
NN_KERNEL void nn_fill_panel_rows(nn_short *panel, int width, const nn_matrix *restrict matrix, int depth, int core)
{
    const int begin = nn_share(depth, core), end = nn_share(depth, core + 1);
    const int8_t *lines = matrix->data;
    int left = matrix->lines;

    NN_EACH_STRIP(left, panel += lanes, NN_ADVANCE(lines, matrix->line_stride)) {
        for (int index = begin; index < end; index++) {
            const nn_bytes stored = NN_LOAD(i8m2, 8, lines + index * matrix->depth_stride, matrix->line_stride);
            __riscv_vse16((int16_t *)panel + index * width, __riscv_vwsub_vx(stored, (int8_t)matrix->zero_point, lanes), lanes);
        }
    }
}

NN_INLINE vint8m1_t nn_scale_product(vint32m4_t sums, nn_scaling scaling, int rounds_once, size_t lanes)
{
    if (!rounds_once) return nn_scale_m4(sums, scaling, lanes);
    const vint32m4_t high = __riscv_vmulh(__riscv_vsll(sums, 2, lanes), scaling.multiplier, lanes);
    const vint16m2_t steps = __riscv_vsadd(__riscv_vnclip(high, (size_t)(1 - scaling.shift), NN_TIES_UP, lanes), scaling.zero_point, lanes);
    return __riscv_vncvt_x(__riscv_vmin(__riscv_vmax(steps, scaling.low, lanes), scaling.high, lanes), lanes);
}

NN_KERNEL void nn_matmul_vectors(const nn_matmul_args *restrict args, int core)
{
    const int rows = args->first.lines, columns = args->second.lines, height = (rows + 3) & ~3, stride = args->output_stride;
    const int width = (int)__riscv_vsetvlmax_e32m4(), across = (columns + width - 1) / width;
    const int end = nn_share(height / 4 * across, core + 1);
    const nn_scaling scaling = nn_scaling_of_high(args->constants.scaling);
    nn_short *first = (nn_short *)args->panels, *second = first + height * args->depth;

    nn_fill_panel_rows(first, height, &args->first, args->depth, core);
    nn_fill_panel_rows(second, columns, &args->second, args->depth, core);
    nn_meet();
    for (int item = nn_share(height / 4 * across, core); item < end; item++) {
        const int row = item / across * 4, column = item % across * width;
        const size_t lanes = (size_t)nn_min(columns - column, width);
        vint32m4_t a = args->biases ? __riscv_vle32_v_i32m4((const int32_t *)args->biases + column, lanes) : __riscv_vmv_v_x_i32m4(0, lanes);
        vint32m4_t b = a, c = a, d = a;

        for (const nn_short *x = first + row, *y = second + column, *last = x + height * args->depth; x != last; x += height, y += columns) {
            const vint16m2_t factors = __riscv_vle16_v_i16m2((const int16_t *)y, lanes);
            a = __riscv_vwmacc(a, x[0], factors, lanes), b = __riscv_vwmacc(b, x[1], factors, lanes);
            c = __riscv_vwmacc(c, x[2], factors, lanes), d = __riscv_vwmacc(d, x[3], factors, lanes);
        }
        int8_t *output = args->output + row * stride + column;
        __riscv_vse8(output, nn_scale_product(a, scaling, args->rounds_once, lanes), lanes);
        if (row + 1 < rows) __riscv_vse8(output + stride, nn_scale_product(b, scaling, args->rounds_once, lanes), lanes);
        if (row + 2 < rows) __riscv_vse8(output + 2 * stride, nn_scale_product(c, scaling, args->rounds_once, lanes), lanes);
        if (row + 3 < rows) __riscv_vse8(output + 3 * stride, nn_scale_product(d, scaling, args->rounds_once, lanes), lanes);
    }
}

#else
#define nn_matmul_vectors nn_matmul
#endif

#endif
