/* Packs weights and biases that are computed at run time into the records of planar.h. */
#ifndef NN_PLANAR_PACKING_H
#define NN_PLANAR_PACKING_H

#include "common.h"

typedef struct {
    int8_t *output;
    const int8_t *weights, *biases;
    const int8_t *blank;  /* the record of a filter whose weights and bias are zero */
    const int8_t *places; /* an int32 for each part of each tap: where it lies in a record */
    int filters, taps, record_bytes, parts, bias_offset, input_zero, weight_zero;
} nn_planar_packing_args;

NN_KERNEL void nn_planar_packing(const nn_planar_packing_args *restrict args, int core)
{
    for (int filter = core; filter < args->filters; filter += NN_CORES) {
        int8_t *record = args->output + filter * args->record_bytes;
        const nn_int *place = (const nn_int *)args->places;
        int sum = 0;

        for (int at = 0; at < args->record_bytes; at += 4) *(nn_word *)(record + at) = *(const nn_word *)(args->blank + at);
        for (int tap = 0; tap < args->taps; tap++) {
            const int weight = args->weights[filter * args->taps + tap] - args->weight_zero;
            const int half = args->parts > 1 ? weight >> 1 : 0;
            record[*place++] = (int8_t)(weight - half), sum += weight;
            if (args->parts > 1) record[*place++] = (int8_t)half;
        }
        *(nn_word *)(record + args->bias_offset) += ((const nn_word *)args->biases)[filter] - (uint32_t)(args->input_zero * sum);
    }
}

#endif
