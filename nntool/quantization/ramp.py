"""Fits the form "ramp" of requantization, which needs no bias. It suits filters of few taps, whose sums are small."""

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import INT32_MAX
from nntool.graph.ops import FilterParameters
from nntool.quantization.requantization import Requantization, staircase

# This record is nn_ramp of kernels/shared/ramp.h.
RAMP = np.dtype([("fine_slope", "<i4"), ("fine_intercept", "<i4"), ("slope", "<i4"), ("intercept", "<i4")])

_FINE_BITS = 14
_SHIFT_MASK = 31
_SLOPE_NUDGES = (0, 1, -1, 2, -2)


def requantize_by_ramp(node: FilterParameters, weights: Array, bias: Array) -> Requantization | None:
    """Returns a line through the sums of products alone, clipped to int8 at the end, if it is exact for every channel.

    `bias` has the input's zero point folded in. The result's own bias is empty.
    """
    if not (stairs := staircase(node, weights, bias)):
        return None
    channels, varies = stairs.channels, ~stairs.channels.is_constant
    low, high, thresholds = channels.low - bias, channels.high - bias, stairs.thresholds - bias
    scales = np.where(varies, node.scales(), 0)
    # The fraction gets all the bits that the outputs leave before they are clipped.
    shifts = 30 - np.log2(np.maximum(-channels.low, channels.high) * scales + 130).astype(np.int64)
    if shifts.min() < 0:
        return None
    one = 1 << shifts + _FINE_BITS
    floors = stairs.levels * one
    ramps, is_open = np.zeros(len(bias), RAMP), np.ones(len(bias), bool)
    for nudge in _SLOPE_NUDGES:
        slopes = np.round(scales * one).astype(np.int64) + nudge
        lowest, ceiling = channels.low_output * one, (channels.low_output + 1) * one
        lowest = np.where(varies, (floors - thresholds * slopes).max(axis=0), lowest)
        ceiling = np.where(varies, (floors - (thresholds - 1) * slopes).min(axis=0), ceiling)
        # Where the clip is not what ends a channel's outputs, the line itself must stay within them.
        bottom, top = channels.low_output * one - low * slopes, (channels.high_output + 1) * one - high * slopes
        lowest = np.where(channels.low_output > -128, np.maximum(lowest, bottom), lowest)
        ceiling = np.where(channels.high_output < 127, np.minimum(ceiling, top), ceiling)

        coarse = slopes + (1 << _FINE_BITS - 1) >> _FINE_BITS
        fine, intercepts = slopes - (coarse << _FINE_BITS), lowest >> _FINE_BITS & ~_SHIFT_MASK | shifts
        rest = lowest - (intercepts << _FINE_BITS)
        heights = np.abs(np.stack([low, high]) * slopes + lowest >> _FINE_BITS).max(axis=0)
        never_wraps = np.maximum(np.maximum(-low, high) * np.abs(fine) + np.abs(rest), heights) <= INT32_MAX
        fits = is_open & (lowest < ceiling) & (slopes >= 0) & never_wraps
        for name, values in zip(RAMP.names or (), (fine, rest, coarse, intercepts), strict=True):
            ramps[name][fits] = values[fits]
        is_open &= ~fits
        if not is_open.any():
            return Requantization("ramp", np.zeros((len(bias), 0), np.int32), ramps)
    return None
