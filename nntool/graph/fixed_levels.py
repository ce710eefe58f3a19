"""Turns the magnitudes of a spectrum into a spectrogram's outputs, in integers, as kernels/spectrogram/ does.

A level is the strength of a band. Levels span more than a word holds, so each is kept as the bits of a float32.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.fixed_fourier import bit_length
from nntool.graph.qtype import Array, QType

_ONE, _INFINITY = 127 << 23, 255 << 23
LOGARITHMS = np.rint(np.log2(1 + np.arange(129) / 128) * 2**23).astype(np.int64)


@dataclass(frozen=True, eq=False)
class FixedBands:
    """FixedBands sum weighted magnitudes or powers in 64 bits. For powers, a weight's root comes before the square."""

    power: int
    firsts: Array
    counts: Array
    exponents: Array  # of each band's sum
    weights: Array  # of all bands in turn

    @staticmethod
    def of(firsts: Sequence[int], rows: Sequence[Sequence[float]], power: int, spread: float) -> "FixedBands":
        """Returns bands with these first bins and real weights. All bins' powers sum to `spread` * 2^62 at most."""
        counts = np.array([len(row) or 1 for row in rows])
        weights, starts = np.array([weight for row in rows for weight in row or (0.0,)]), counts.cumsum() - counts
        totals = np.add.reduceat(weights, starts)
        if power == 2:
            totals = np.minimum(totals, max(spread, 1) * np.maximum.reduceat(weights, starts))
        shifts = 32 - np.frexp(totals ** (1 / power))[1]
        fixed = np.ldexp(weights ** (1 / power), shifts.repeat(counts)).astype(np.int64)
        return FixedBands(power, np.array(firsts), counts, -shifts if power == 1 else 64 - 2 * shifts, fixed)

    @property
    def starts(self) -> Array:
        """Gives the place of each band's first weight."""
        return np.asarray(self.counts.cumsum() - self.counts)

    def sums(self, magnitudes: Array) -> Array:
        bins = np.arange(len(self.weights)) + (self.firsts - self.starts).repeat(self.counts)
        products = magnitudes[:, bins] * self.weights
        return np.add.reduceat(products if self.power == 1 else (products >> 32) ** 2, self.starts, axis=1)


@dataclass(frozen=True)
class FixedLogarithm:
    """A FixedLogarithm gives log2(max(level, floor) + offset) in Q23, times multiplier * 2^(exponent - 32)."""

    floor: int
    offset: int
    multiplier: int
    exponent: int

    @staticmethod
    def of(gain: float, floor: float, offset: float) -> "FixedLogarithm":
        """Returns gain * ln(max(level, floor) + offset)."""
        fraction, exponent = math.frexp(gain * math.log(2))
        floor_bits, offset_bits = np.array([floor, offset], np.float32).view(np.int32).tolist()
        return FixedLogarithm(max(floor_bits, 0), offset_bits, int(fraction * 2**31), exponent - 22)

    def significands(self, levels: Array) -> Array:
        levels = np.maximum(levels, self.floor)
        if self.offset:
            larger, smaller = np.maximum(levels, self.offset), np.minimum(levels, self.offset)
            total = _significand(larger) + (_significand(smaller) >> np.minimum((larger >> 23) - (smaller >> 23), 31))
            levels = (larger & _INFINITY) + np.minimum(total >> 1, total - 2**23)
        below, above = LOGARITHMS[levels >> 16 & 127], LOGARITHMS[(levels >> 16 & 127) + 1]
        logarithms = (levels & _INFINITY) - _ONE + below + ((above - below) * (levels >> 2 & 0x3FFF) >> 14)
        return np.asarray(logarithms * self.multiplier >> 32)


def float_bits(values: Array, exponents: Array | int) -> Array:
    """Returns the bits of values * 2^exponents, which are not negative. It truncates, and has no subnormals."""
    length = bit_length(values)
    biased: Array = length + exponents + 126
    bits = ((biased - 1) << 23) + (values << (63 - length) >> 39)
    return np.where((values == 0) | (biased < 1), 0, np.minimum(bits, _INFINITY))


def stored_levels(levels: Array, logarithm: FixedLogarithm | None, qtype: QType) -> Array:
    """Returns the outputs for levels. Their scale is in the levels already, or in the logarithm."""
    if logarithm:
        values, exponents = logarithm.significands(levels), np.array(logarithm.exponent)
    else:
        values, exponents = _significand(levels), (levels >> 23) - 150
    if qtype.is_float:
        bits = float_bits(np.abs(values), exponents) | (values < 0) << 31 if logarithm else levels
        return bits.astype(np.uint32).view(np.float32)
    shifts = np.clip(-exponents, 1, 31)
    steps = (values + (1 << (shifts - 1))) >> shifts
    return np.asarray(np.clip(steps + qtype.tensor_zero_point, *qtype.limits), qtype.dtype)


def _significand(levels: Array) -> Array:
    return levels & 0x7FFFFF | 2**23
