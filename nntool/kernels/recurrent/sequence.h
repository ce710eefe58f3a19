/* What recurrent kernels share. A tile is some time steps of all units, or some units of one step. */
#ifndef NN_SEQUENCE_H
#define NN_SEQUENCE_H

#include "common.h"

typedef enum {
    NN_CELL_NONE, NN_CELL_RELU, NN_CELL_RELU_N1_TO_1, NN_CELL_RELU6, NN_CELL_TANH, NN_CELL_SIGN_BIT, NN_CELL_SIGMOID
} nn_cell_activation;

typedef struct {
    const int8_t *input;
    int8_t *output;                  /* whole rows, which stay in place while a step's tiles pass */
    int input_stride, output_stride; /* from one step to the next: negative for a layer that walks backwards */
    int steps, depth;                /* with a depth of 0, `input` has the totals of input_products.h */
    int8_t *state; /* the output of the step before */
    int state_bytes;
    const int8_t *weights; /* a record for each of the tile's units */
    int record_bytes;
    int first, end, units; /* the tile's units, of all the layer's */
} nn_sequence;

/* Once every core has finished with the old state, a step's output takes its place. */
NN_INLINE void nn_keep_output(const nn_sequence *sequence, const int8_t *output, int core)
{
    int8_t *const state = sequence->state;
    nn_meet();
    for (int byte = core, end = sequence->state_bytes; byte < end; byte += NN_CORES) state[byte] = output[byte];
    nn_meet();
}

#endif
