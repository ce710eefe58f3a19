/* The sum of a row of int8. */
#ifndef NN_BYTE_SUM_H
#define NN_BYTE_SUM_H

#include "requantize.h"

typedef nn_sum nn_byte_summer(const int8_t *row, int count, nn_sum start);

/* The portable microkernel, which xpulp/byte_sum.inc has in assembly. */
NN_KERNEL nn_sum nn_sum_bytes(const int8_t *row, int count, nn_sum sum)
{
    for (const int8_t *end = row + (count & ~3); row != end; row += 4) sum += (nn_sum)(row[0] + row[1] + row[2] + row[3]);
    for (int i = 0; i < (count & 3); i++) sum += (nn_sum)row[i];
    return sum;
}

#endif
