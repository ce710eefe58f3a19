/* Appends new bytes to a ring, and copies strided runs out of it. The ring stays where it lies, outside L1. */
#ifndef NN_RING_H
#define NN_RING_H

#include "elementwise.h"

typedef void nn_run_copier(int8_t *to, const int8_t *from, int count);

typedef struct {
    int8_t *ring, *position; /* the position is a word: the offset at which the next bytes are appended */
    int size;
    const int8_t *input;
    int appended; /* bytes of the input. They never pass the ring's end */
    int8_t *output;
    int planes, lines, bytes;              /* the output's shape, which has no gaps */
    int offset, plane_stride, line_stride; /* where that lies in the ring, from the position after appending */
    nn_run_copier *copy;
} nn_ring_args;

/* The portable microkernel, which xpulp/ring.inc has in assembly. The count is at least 1. */
NN_KERNEL void nn_copy_run(int8_t *to, const int8_t *from, int count)
{
    const int8_t *end = from + count;
    if (((uintptr_t)to | (uintptr_t)from | (uintptr_t)count) % 4 == 0) {
        for (; from != end; to += 4, from += 4) *(nn_word *)to = *(const nn_word *)from;
    } else {
        while (from != end) *to++ = *from++;
    }
}

NN_KERNEL void nn_ring(const nn_ring_args *restrict args, int core)
{
    /* This comes first, since the ring may have to wait behind a transfer. */
    const int shift = args->bytes % 4 ? 0 : 2; /* the cores share whole words if they can */
    const nn_portion share = nn_portion_of(args->planes, args->lines, args->bytes >> shift, core);
    const int plane = share.plane;
    int line = share.line, byte = share.item << shift;
    int8_t *to = args->output + (plane * args->lines + line) * args->bytes + byte;

    int position = *(const nn_int *)args->position;
    if (args->appended) {
        const int part = 4 * (int)((args->appended + 4u * NN_CORES - 1) / (4 * NN_CORES)), begin = part * core;
        if (begin < args->appended)
            args->copy(args->ring + position + begin, args->input + begin, nn_min(part, args->appended - begin));
        position += args->appended;
        if (position == args->size) position = 0;
        nn_meet(); /* every core has read the position, and written its part */
        if (core == 0) *(nn_int *)args->position = position;
    }

    position += args->offset + plane * args->plane_stride;
    const int size = args->size, bytes = args->bytes;
    for (int left = share.count << shift, start = position + line * args->line_stride; left > 0;) {
        int from = start + byte, count = nn_min(left, bytes - byte);
        if (from >= size) from -= size;
        else if (from + count > size) count = size - from;
        args->copy(to, args->ring + from, count);
        to += count, byte += count, left -= count;
        if (byte < bytes) continue;
        byte = 0, start += args->line_stride;
        if (++line == args->lines) line = 0, start = position += args->plane_stride;
    }
}

#endif
