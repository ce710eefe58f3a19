"""Finds short forms of a layer's requantization, each used only where it is proved equal to the reference."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import INT32_MAX, INT32_MIN, wrap_int32
from nntool.graph.ops import FilterParameters
from nntool.graph.ops.filters import Rounding

# These records are nn_line, nn_bent_line, nn_centered_bent_line and nn_scaling of kernels/shared/requantize.h.
LINE = np.dtype([("span", "<i4"), ("fine_slope", "<i4"), ("slope", "<u4"), ("intercept", "<u4")])
BENT_LINE = np.dtype([*LINE.descr, ("bend", "<u4")])
CENTERED_BENT_LINE = np.dtype([*LINE.descr, ("bends_after", "<i4"), ("rise", "<i4")])
SCALING = np.dtype([("multiplier", "<i4"), ("shift", "i1"), ("zero_point", "i1"), ("low", "i1"), ("high", "i1")])

_NO_BEND = 2**32 - 1
_BEND_EXPONENT_MASK = 31
_LINE_FRACTION_BITS = 24
_FINE_BITS = 13
_SHIFT_BITS = 5  # of a register, that a shift reads
_SLOPE_NUDGES = (0, 1, -1, 2, -2)


@dataclass(frozen=True)
class Requantization:
    """A Requantization has the name of a form in requantize.h, and each channel's bias and constants."""

    form: str
    bias: Array
    constants: Array


@dataclass(frozen=True)
class _Channels:
    """_Channels has each channel's accumulators and outputs, from lowest to highest."""

    low: Array
    high: Array
    low_output: Array
    high_output: Array
    rises: Array  # whether the reference is free of overflow, and so never falls

    @property
    def is_constant(self) -> Array:
        return np.asarray(self.rises & (self.low_output == self.high_output))


@dataclass(frozen=True)
class _Staircase:
    """A _Staircase has the outputs that each channel steps up to, and the smallest accumulator that reaches each.

    Its arrays are [step, channel]. A channel with fewer steps than another repeats its last.
    """

    channels: _Channels
    levels: Array
    thresholds: Array


def requantize(node: FilterParameters, weights: Array, bias: Array, forms: Collection[str]) -> Requantization | None:
    """Returns the cheapest of the forms that is exact, if any is. `bias` has the input's zero point folded in."""
    channels, found = _channels(node, weights, bias), None
    if stairs := _staircase(node, channels):
        if "centered" in forms:
            found = _fit_centered_line(node, stairs, bias, may_bend="centered_bent" in forms)
        found = found or _fit_line(node, stairs, bias, may_bend="bent" in forms)
    if not found and node.rounding not in (Rounding.DOUBLE, Rounding.FLOOR):
        found = _scaling(node, channels, bias)
    if not found and "high_once" in forms and (scaling := requantize_by_scaling(node, weights, bias)):
        found = replace(scaling, form="high_once")
    return found if found and found.form in forms else None


def staircase(node: FilterParameters, weights: Array, bias: Array) -> _Staircase | None:
    """Returns the steps of each channel's outputs, or None if the reference may overflow."""
    return _staircase(node, _channels(node, weights, bias))


def requantize_by_scaling(node: FilterParameters, weights: Array, bias: Array) -> Requantization | None:
    """Returns the form "high" or "full", whose constants take half the bytes of a line's.

    A dense layer can only have "high", without its first rounding, and gets None where that is not exact.
    """
    if node.rounding is Rounding.FLOOR:
        return None
    channels = _channels(node, weights, bias)
    found = _scaling(node, channels, bias)
    if node.rounding is not Rounding.DOUBLE:
        return found
    if found.form != "high":
        return None
    multipliers, shifts = found.constants["multiplier"].astype(np.int64), found.constants["shift"].astype(np.int64) - 1
    largest = np.maximum(-channels.low, channels.high)
    if channels.is_constant.any() or (exact := stand_in_multipliers(node, multipliers, shifts, largest)) is None:
        return None
    found.constants["multiplier"] = exact
    return found


def requantize_by_shared_line(node: FilterParameters, weights: Array, bias: Array) -> Requantization | None:
    """Returns one line for every channel, if they have one scale and it is exact for all their accumulators."""
    if np.ptp(node.scales()) or (node.lines is not None and np.ptp(node.lines, axis=0).any()):
        return None
    own = _channels(node, weights, bias)
    low, high = np.full_like(own.low, own.low.min()), np.full_like(own.high, own.high.max())
    stairs = _staircase(node, _Channels(low, high, outputs_of(node, low), outputs_of(node, high), own.rises))
    return _fit_line(node, stairs, bias) if stairs else None


def stand_in_multipliers(node: FilterParameters, multipliers: Array, shifts: Array, largest: Array) -> Array | None:
    """Returns Q31 multipliers that give the int8 results of the float64 scales, or None if a channel has none.

    Both staircases only rise, so they are equal if they agree on each side of every step of the reference.
    """
    if not np.ptp(node.scales()):
        largest = np.full_like(largest, largest.max())  # so that all channels find the same
    low, high = (int(end) - node.out_qs[0].tensor_zero_point for end in node.output_range())
    steps = np.round((np.arange(low, high)[:, np.newaxis] + 0.5) / np.maximum(node.scales(), 2.0**-64))
    sums = np.concatenate([steps - 1, steps, steps + 1]).clip(-largest, largest).clip(INT32_MIN, INT32_MAX)
    sums = sums.astype(np.int64)
    expected = node.rescale(sums).clip(low, high)
    found, wrong = multipliers.copy(), np.arange(len(multipliers))
    for nudge in _SLOPE_NUDGES:
        found[wrong] = np.clip(multipliers[wrong] + nudge, 0, INT32_MAX)
        results = ((sums[:, wrong] * found[wrong] >> 30 + shifts[wrong]) + 1) >> 1
        wrong = wrong[np.any(results.clip(low, high) != expected[:, wrong], axis=0)]
        if not wrong.size:
            return found
    return None


def outputs_of(node: FilterParameters, accumulators: Array) -> Array:
    """Returns the reference's outputs for accumulators, whose last axis is the channel."""
    low, high = map(int, node.output_range())
    return np.asarray(np.clip(node.rescale(accumulators) + node.out_qs[0].tensor_zero_point, low, high))


def _channels(node: FilterParameters, weights: Array, bias: Array) -> _Channels:
    rows = weights.reshape(len(weights), -1)
    positive = np.maximum(rows, 0).sum(axis=1, dtype=np.int64)
    negative = np.minimum(rows, 0).sum(axis=1, dtype=np.int64)
    low, high = bias - 128 * positive + 127 * negative, bias + 127 * positive - 128 * negative
    wraps = (low < INT32_MIN) | (high > INT32_MAX)
    low, high = np.where(wraps, INT32_MIN, low), np.where(wraps, INT32_MAX, high)
    rises = np.maximum(-low, high) * node.scales() < 2**29
    return _Channels(low, high, outputs_of(node, low), outputs_of(node, high), rises)


def _scaling(node: FilterParameters, channels: _Channels, bias: Array) -> Requantization:
    multipliers, shifts = node.multipliers()
    constant = channels.is_constant
    in_range = (channels.low >= -(2**29)) & (channels.high < 2**29) & (shifts <= -1) & (shifts >= -29)
    is_short = bool(np.all(constant | in_range))

    constants = np.zeros(len(bias), SCALING)
    constants["multiplier"] = np.where(constant, 0, multipliers)
    constants["shift"] = np.where(constant, 1, 1 - shifts if is_short else shifts)
    constants["zero_point"] = node.out_qs[0].tensor_zero_point
    low, high = node.output_range()
    constants["low"] = np.where(constant, channels.low_output, low)
    constants["high"] = np.where(constant, channels.low_output, high)
    return Requantization("high" if is_short else "full", bias, constants)


def _staircase(node: FilterParameters, channels: _Channels) -> _Staircase | None:
    if not channels.rises.all():
        return None
    steps = channels.high_output - channels.low_output
    levels = channels.low_output + np.minimum(np.arange(1, max(steps.max(), 1) + 1)[:, np.newaxis], steps)
    thresholds = _thresholds(node, channels, levels)
    return None if thresholds is None else _Staircase(channels, levels, thresholds)


def _fit_centered_line(
    node: FilterParameters, stairs: _Staircase, bias: Array, *, may_bend: bool
) -> Requantization | None:
    """Fits lines whose origin is where the output crosses zero, so that the intercept fits beside the fine product."""
    channels, zero_point = stairs.channels, node.out_qs[0].tensor_zero_point
    scales = np.broadcast_to(np.clip(node.scales(), 2.0**-_LINE_FRACTION_BITS, 64), bias.shape)
    # The coarse slope alone leads from the origin to the middle of the steps, which may lie far from it.
    middle, one = (stairs.thresholds[0] + stairs.thresholds[-1]) // 2, 1 << _LINE_FRACTION_BITS
    origin = middle - np.round((middle * scales + zero_point + 0.5) * one / np.round(one * scales))
    origin = np.where(channels.is_constant, 0, origin).astype(np.int64)
    thresholds, reach = stairs.thresholds - origin, np.stack([channels.low, channels.high]) - origin
    if reach.min() < INT32_MIN or reach.max() > INT32_MAX:
        return None
    shifts = np.broadcast_to(node.multipliers()[1], bias.shape).astype(np.int64)
    crosses_zero = (stairs.levels == zero_point).any(axis=0) & (shifts < 0)
    bends_after = np.where(stairs.levels == zero_point, thresholds, INT32_MIN).max(axis=0)
    rises = [np.zeros_like(origin)]
    if may_bend and node.rounding is Rounding.TWICE:
        rises.append(crosses_zero << np.clip(_LINE_FRACTION_BITS + shifts, 0, _LINE_FRACTION_BITS))

    lines = np.zeros(len(bias), CENTERED_BENT_LINE)
    lines["intercept"] = channels.low_output << _LINE_FRACTION_BITS
    open_channels = np.flatnonzero(~channels.is_constant)
    for more_bits, nudge, rise in itertools.product(range(3), _SLOPE_NUDGES, rises):
        arrays = scales, thresholds, stairs.levels, reach, bends_after, rise
        lines[open_channels], is_exact = _centered_lines_through(
            more_bits, nudge, *(array[..., open_channels] for array in arrays)
        )
        open_channels = open_channels[~is_exact]
        if not open_channels.size:
            if lines["rise"].any():
                return Requantization("centered_bent", wrap_int32(bias - origin), lines)
            return Requantization("centered", wrap_int32(bias - origin), lines[list(LINE.names or ())].astype(LINE))
    return None


def _centered_lines_through(
    more_bits: int,
    nudge: int,
    scales: Array,
    thresholds: Array,
    levels: Array,
    reach: Array,
    bends_after: Array,
    rise: Array,
) -> tuple[Array, Array]:
    """Returns each channel's centered line that best fits the staircase, and whether it fits exactly."""
    one, span = 1 << _LINE_FRACTION_BITS, np.maximum(thresholds[-1], -thresholds[0])
    ends = reach.clip(-span - 1, span)
    # The fine product counts from a pivot, whose share wraps into the intercept and leaves its low bits alone.
    pivot = (thresholds[0] + thresholds[-1]) >> _SHIFT_BITS + 1 << _SHIFT_BITS
    farthest = np.abs(ends - pivot).max(axis=0)
    # The fine slope gets the bits that any product and an intercept of three slopes leave. A small one may have more.
    bits = np.log2(INT32_MAX / (3 * one * scales + farthest / 2 + 2)) + more_bits
    bits = bits.clip(_SHIFT_BITS, _LINE_FRACTION_BITS).astype(np.int64)
    slopes = np.round(one * scales * 2.0**bits).astype(np.int64) + nudge
    coarse = (slopes + (1 << bits - 1)) >> bits
    fine = slopes - (coarse << bits)

    def height(x: Array) -> Array:
        return np.asarray(x * coarse + ((x - pivot) * fine + bits >> bits) + (x > bends_after) * rise)

    floors, (bottom, top) = levels << _LINE_FRACTION_BITS, height(ends)
    lowest = np.maximum((floors - height(thresholds)).max(axis=0), floors[0] - one - bottom)
    ceiling = np.minimum((floors - height(thresholds - 1)).min(axis=0), floors[-1] + one - top)
    intercepts = np.clip(0, lowest, ceiling - 1) << bits | bits

    lines = np.zeros(len(scales), CENTERED_BENT_LINE)
    lines["span"], lines["fine_slope"], lines["slope"] = span, fine, coarse
    lines["intercept"] = intercepts - pivot * fine
    lines["bends_after"], lines["rise"] = bends_after, rise
    never_wraps = farthest * np.abs(fine.astype(float)) + np.abs(intercepts) <= INT32_MAX
    return lines, (lowest < ceiling) & (coarse >= 1) & never_wraps


def _fit_line(
    node: FilterParameters, stairs: _Staircase, bias: Array, *, may_bend: bool = False
) -> Requantization | None:
    channels, levels, thresholds = stairs.channels, stairs.levels, stairs.thresholds
    steps = channels.high_output - channels.low_output
    foot = np.where(steps > 0, thresholds[0] - 1, 0)
    thresholds = np.where(steps > 0, thresholds - foot, 0)
    if np.any((steps > 0) & ((channels.low - foot < INT32_MIN) | (channels.high - foot > INT32_MAX))):
        return None

    lines = np.zeros(len(bias), BENT_LINE)
    lines["intercept"], lines["bend"] = channels.low_output << _LINE_FRACTION_BITS, _NO_BEND
    slopes = np.round(np.clip(node.scales(), 2.0**-_LINE_FRACTION_BITS, 64) * 2.0 ** (_LINE_FRACTION_BITS + _FINE_BITS))
    attempts = [(nudge, np.zeros_like(foot)) for nudge in _SLOPE_NUDGES]
    shifts = node.multipliers()[1]
    if may_bend and node.rounding is Rounding.TWICE:
        zeros = np.where(levels == node.out_qs[0].tensor_zero_point, thresholds, 0).max(axis=0) * (shifts < 0)
        attempts += [(nudge, zeros) for nudge in _SLOPE_NUDGES]
    open_channels = np.flatnonzero(steps)
    for nudge, bends_at in attempts:
        lines[open_channels], is_exact = _lines_through(
            slopes[open_channels].astype(np.int64) + nudge,
            *(array[..., open_channels] for array in (thresholds, levels, bends_at, shifts)),
        )
        open_channels = open_channels[~is_exact]
        if not open_channels.size:
            if np.any(lines["bend"] != _NO_BEND):
                return Requantization("bent", wrap_int32(bias - foot), lines)
            return Requantization("line", wrap_int32(bias - foot), lines[list(LINE.names or ())].astype(LINE))
    return None


def _thresholds(node: FilterParameters, channels: _Channels, levels: Array) -> Array | None:
    """Returns the smallest accumulator that reaches each level; None if the reference disagrees with its estimate."""
    steps = levels - node.out_qs[0].tensor_zero_point
    real = (steps - 0.5) / node.scales()
    if node.rounding is Rounding.FLOOR and node.lines is not None:
        real = (steps * node.lines[:, 2] - node.lines[:, 1]) / node.lines[:, 0]
    elif node.rounding is Rounding.TWICE:
        multipliers, shifts = node.multipliers()
        right = 2.0 ** np.maximum(-shifts, 0)
        product = steps * right - right // 2 + ((steps <= 0) & (shifts < 0))
        real = (product - 0.5) / (np.maximum(multipliers, 1) * 2.0 ** (np.maximum(shifts, 0) - 31))
    guess = np.clip(np.ceil(real), channels.low + 1, channels.high).astype(np.int64)
    for _ in range(3):
        error = (outputs_of(node, guess - 1) >= levels).astype(np.int8) - (outputs_of(node, guess) < levels)
        error[:, channels.is_constant] = 0
        if not error.any():
            return np.asarray(guess)
        guess -= error
    return None


def _lines_through(
    slopes: Array, thresholds: Array, levels: Array, bends_at: Array, shifts: Array
) -> tuple[Array, Array]:
    """Returns each channel's line of this slope that best fits the staircase, and whether it fits exactly.

    Unless `bends_at` is 0, the line is raised from about there by one unit of the reference's first rounding.
    """
    coarse = (slopes + (1 << _FINE_BITS - 1)) >> _FINE_BITS
    fine, span = slopes - (coarse << _FINE_BITS), thresholds[-1]

    def straight(x: Array) -> Array:
        return np.asarray(x * coarse + (x * fine >> _FINE_BITS))

    exponents = np.clip(_LINE_FRACTION_BITS + shifts.astype(np.int64), 0, _LINE_FRACTION_BITS)
    bends = np.where(bends_at > 0, straight(bends_at) & (_NO_BEND - _BEND_EXPONENT_MASK) | exponents, _NO_BEND)

    def height(x: Array) -> Array:
        heights = straight(x)
        return np.asarray(heights + ((heights > bends) * (bends_at > 0) << exponents) if bends_at.any() else heights)

    floors, one = levels << _LINE_FRACTION_BITS, 1 << _LINE_FRACTION_BITS
    lowest = np.maximum((floors - height(thresholds)).max(axis=0), floors[0] - one)
    ceiling = np.minimum((floors - height(thresholds - 1)).min(axis=0), floors[-1] + one - height(span))

    lines = np.zeros(len(slopes), BENT_LINE)
    lines["span"], lines["fine_slope"], lines["slope"], lines["intercept"] = span, fine, coarse, lowest
    lines["bend"] = bends
    never_falls = (coarse >= 1) & ((bends_at == 0) | (straight(span) <= _NO_BEND))
    return lines, (lowest < ceiling) & never_falls & (span * np.abs(fine) <= INT32_MAX)
