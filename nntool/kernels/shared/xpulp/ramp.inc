/* The form of kernels/ramp.h, with the macros that requantize.inc has for the others. */
#ifndef NN_RAMP_INC
#define NN_RAMP_INC

#include "requantize.inc"

.macro nn_set_has_bias form
    .set .Lnn_has_bias, 1
    .ifc \form, ramp
        .set .Lnn_has_bias, 0
    .endif
.endm

.macro nn_load_ramp registers:vararg
    nn_load_line \registers
.endm

.macro nn_finish_ramp output, sum, u, fine_intercept, slope, intercept
    p_addn \u, \u, \fine_intercept, 14
    p_mac \u, \sum, \slope
    p_addnr \u, \intercept, \intercept
    p_clip \output, \u, 8
.endm

.macro nn_apply_ramp a, b, u, v, fine_slope, fine_intercept, slope, intercept, unused
    mul \u, \a, \fine_slope
    mul \v, \b, \fine_slope
    nn_finish_ramp \a, \a, \u, \fine_intercept, \slope, \intercept
    nn_finish_ramp \b, \b, \v, \fine_intercept, \slope, \intercept
.endm

.macro nn_apply_one_ramp a, u, fine_slope, fine_intercept, slope, intercept, unused
    mul \u, \a, \fine_slope
    nn_finish_ramp \a, \a, \u, \fine_intercept, \slope, \intercept
.endm

#endif
