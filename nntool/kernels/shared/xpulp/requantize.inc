/* The forms of kernels/requantize.h. A channel's constants are loaded once, into k0 to k4. */
#ifndef NN_REQUANTIZE_INC
#define NN_REQUANTIZE_INC

#include "nn_xpulp.inc"

.macro nn_load_line from, k0, k1, k2, k3, k4
    p_lw_post \k0, 4, \from
    p_lw_post \k1, 4, \from
    p_lw_post \k2, 4, \from
    p_lw_post \k3, 4, \from
.endm

.macro nn_load_bent from, k0, k1, k2, k3, k4
    nn_load_line \from, \k0, \k1, \k2, \k3
    p_lw_post \k4, 4, \from
.endm

.macro nn_load_high from, k0, k1, k2, k3, k4
    p_lw_post \k0, 4, \from
    p_lb_post \k1, 1, \from
    p_lb_post \k2, 1, \from
    p_lb_post \k3, 1, \from
    p_lb_post \k4, 1, \from
.endm

.macro nn_load_full registers:vararg
    nn_load_high \registers
.endm

/* Two sums at a time, so that each hides the other's latency. `v` may be the register of k4. */
.macro nn_apply_line a, b, u, v, span, fine_slope, slope, intercept, unused
    p_clipur \a, \a, \span
    p_clipur \b, \b, \span
    nn_apply_clipped_line \a, \b, \u, \v, \fine_slope, \slope, \intercept
.endm

.macro nn_apply_clipped_line a, b, u, v, fine_slope, slope, intercept
    mul \u, \a, \fine_slope
    mul \v, \b, \fine_slope
    srai \u, \u, 13
    srai \v, \v, 13
    p_mac \u, \a, \slope
    p_mac \v, \b, \slope
    p_addun \a, \u, \intercept, 24
    p_addun \b, \v, \intercept, 24
.endm

.macro nn_apply_one_line a, u, span, fine_slope, slope, intercept, unused
    p_clipur \a, \a, \span
    mul \u, \a, \fine_slope
    srai \u, \u, 13
    p_mac \u, \a, \slope
    p_addun \a, \u, \intercept, 24
.endm

/* From the fine product in `u` to the height, less the intercept. */
.macro nn_bend sum, u, slope, bend
    srai \u, \u, 13
    p_mac \u, \sum, \slope
    sltu \sum, \bend, \u
    sll \sum, \sum, \bend
    add \sum, \sum, \u
.endm

.macro nn_apply_bent a, b, u, unused, span, fine_slope, slope, intercept, bend
    p_clipur \a, \a, \span
    mul \u, \a, \fine_slope
    p_clipur \b, \b, \span
    nn_bend \a, \u, \slope, \bend
    mul \u, \b, \fine_slope
    p_addun \a, \a, \intercept, 24
    nn_bend \b, \u, \slope, \bend
    p_addun \b, \b, \intercept, 24
.endm

.macro nn_apply_one_bent a, u, span, fine_slope, slope, intercept, bend
    p_clipur \a, \a, \span
    mul \u, \a, \fine_slope
    nn_bend \a, \u, \slope, \bend
    p_addun \a, \a, \intercept, 24
.endm

.macro nn_round_high sum, u, shift, zero_point, low, high
    srai \u, \sum, 31
    ori \u, \u, 1
    p_addrnr \sum, \u, \shift
    add \sum, \sum, \zero_point
    p_max \sum, \sum, \low
    p_min \sum, \sum, \high
.endm

.macro nn_apply_high a, b, u, unused, multiplier, rest:vararg
    slli \a, \a, 2
    slli \b, \b, 2
    mulh \a, \a, \multiplier
    mulh \b, \b, \multiplier
    nn_round_high \a, \u, \rest
    nn_round_high \b, \u, \rest
.endm

.macro nn_apply_one_high a, u, multiplier, rest:vararg
    slli \a, \a, 2
    mulh \a, \a, \multiplier
    nn_round_high \a, \u, \rest
.endm

.macro nn_load_high_once registers:vararg
    nn_load_high \registers
.endm

.macro nn_apply_one_high_once a, unused, multiplier, shift, zero_point, low, high
    slli \a, \a, 2
    mulh \a, \a, \multiplier
    p_addrnr \a, zero, \shift
    add \a, \a, \zero_point
    p_max \a, \a, \low
    p_min \a, \a, \high
.endm

.macro nn_apply_high_once a, b, u, unused, constants:vararg
    nn_apply_one_high_once \a, \u, \constants
    nn_apply_one_high_once \b, \u, \constants
.endm

/* The right shift drops all but one bit before it adds the half, so that nothing overflows. */
.macro nn_apply_one_full a, u, multiplier, shift, zero_point, low, high
    p_max \u, \shift, zero
    sll \a, \a, \u
    mul \u, \a, \multiplier
    mulh \a, \a, \multiplier
    srli \u, \u, 30
    p_addrn \u, \u, zero, 1
    add \u, \u, \a
    add \a, \a, \u
    bgez \shift, 9f
    srai \u, \a, 31
    add \a, \a, \u
    not \u, \shift
    sra \a, \a, \u
    p_addrn \a, \a, zero, 1
9:  add \a, \a, \zero_point
    p_max \a, \a, \low
    p_min \a, \a, \high
.endm

.macro nn_apply_full a, b, u, unused, constants:vararg
    nn_apply_one_full \a, \u, \constants
    nn_apply_one_full \b, \u, \constants
.endm

#endif
