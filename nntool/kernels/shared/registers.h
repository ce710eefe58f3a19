/* What portable microkernels need to keep their sums and constants in the registers of a scalar core. */
#ifndef NN_REGISTERS_H
#define NN_REGISTERS_H

#include "requantize.h"

/* Left alone, compilers gather a loop's loads or products first and run out of registers, or use a value straight after its
 * load, which stalls. A pin emits nothing. Its value is complete before it and used only after it, and no load crosses it.
 * GCC moves nothing past a pin, and would copy a value that it could change; Clang keeps only such a value's uses behind it. */
#if defined(__riscv) && defined(__clang__)
#define NN_PIN(value) __asm__ volatile("" : "+r"(value) : : "memory")
#elif defined(__riscv)
#define NN_PIN(value) __asm__ volatile("" : : "r"(value) : "memory")
#else
#define NN_PIN(value) ((void)0)
#endif

/* Adds one product, so that it takes a single spare register. */
#define NN_MAC(sum, x, weight) \
    do { \
        (sum) += (nn_sum)(x) * (nn_sum)(weight); \
        NN_PIN(sum); \
    } while (0)

/* A copy of one channel's constants. Those in memory would be read again after each output, since a byte may alias them. */
typedef struct {
    nn_bent_line line;
    nn_scaling scaling;
    const void *original; /* for the forms that no scalar core's plan has */
} nn_requantizer;

NN_INLINE nn_requantizer nn_requantizer_at(const void *constants, nn_form form)
{
    nn_requantizer copy = {{{0, 0, 0, 0}, 0}, {0, 0, 0, 0, 0}, constants};
    if (form == NN_LINE || form == NN_BENT) {
        const nn_line *line = constants;
        copy.line.line.span = line->span, copy.line.line.fine_slope = line->fine_slope;
        copy.line.line.slope = line->slope, copy.line.line.intercept = line->intercept;
        if (form == NN_BENT) copy.line.bend = ((const nn_bent_line *)constants)->bend;
    } else {
        const nn_scaling *scaling = constants;
        copy.scaling.multiplier = scaling->multiplier, copy.scaling.shift = scaling->shift;
        copy.scaling.zero_point = scaling->zero_point, copy.scaling.low = scaling->low, copy.scaling.high = scaling->high;
    }
    return copy;
}

/* Does what nn_requantize does. After a ReLU about half of the sums are below the line's foot, and skip its products. */
NN_INLINE int8_t nn_output_of(nn_sum sum, const nn_requantizer *copy, nn_form form)
{
    const nn_line *line = &copy->line.line;
    if (form > NN_FULL) return nn_requantize(sum, copy->original, form);
    if (form != NN_LINE) return form == NN_BENT ? nn_requantize(sum, line, form) : nn_requantize(sum, &copy->scaling, form);
    uint32_t height = line->intercept;
    NN_PIN(height);
    if ((int32_t)sum > 0) {
        const int32_t x = nn_min((int32_t)sum, line->span);
        NN_MAC(height, x, line->slope);
        height += (uint32_t)((x * line->fine_slope) >> 13);
    }
    NN_PIN(height);
    return (int8_t)(height >> 24);
}

#endif
