/* Each channel's median over a square window of up to 7 by 7, for one int8 image whose scale stays the same. */
#include "nn_operator.h"

static int median_clamp(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

void median_filter(const nn_call *call)
{
    const int *shape = call->op->inputs[0].shape;
    const int rows = shape[1], columns = shape[2], channels = shape[3];
    const int size = (int)nn_integer_attribute(call->op, "size", 3), reach = size / 2;
    const int8_t *image = call->inputs[0];
    int8_t *output = call->outputs[0];
    int8_t *sorted = (int8_t *)call->scratch + call->core * size * size; /* the stack is small */

    for (int row = call->core; row < rows; row += call->cores)
        for (int at = 0; at < columns * channels; at++) {
            for (int count = 0; count < size * size; count++) {
                const int y = median_clamp(row + count / size - reach, rows);
                const int x = median_clamp(at / channels + count % size - reach, columns);
                const int8_t value = image[(y * columns + x) * channels + at % channels];
                int place = count;
                for (; place > 0 && sorted[place - 1] > value; place--) sorted[place] = sorted[place - 1];
                sorted[place] = value;
            }
            output[row * columns * channels + at] = sorted[size * size / 2];
        }
}
