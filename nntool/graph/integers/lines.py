"""Describes a tensor exactly, as a rounded and clipped line through tensors of whole numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph import Array, QType, Tensor, ops

Number = Any  # a Fraction, an int or an infinity
Rounder = Callable[[Number], int]  # math.floor, math.ceil, math.trunc, or round with its ties to even

_MOST_LEVELS = 512  # that are searched for ties
_FINEST_GRID = 2**24  # on a finer one, float32 cannot tell a tie from its neighbours


def fractions(values: ArrayLike) -> Array:
    """Returns finite numbers as a flat array of exact fractions."""
    return np.array([Fraction(value) for value in np.ravel(values).tolist()], object)


ONE, ZERO = fractions(1), fractions(0)


def byte_type(low: Number, high: Number) -> QType | None:
    """Returns an int8 type that counts from `low` to `high`, and has the zero that padding needs."""
    low, high = min(low, 0), max(high, 0)
    is_signed = -128 <= low < 0 and high <= 127
    return QType(np.int8, 1, 0 if is_signed else -128 - int(low)) if high - low < 256 else None


@dataclass(frozen=True, eq=False)
class Bytes:
    """Bytes are the steps of an int8 tensor, which lie from `low` to `high`."""

    tensor: Tensor
    low: int
    high: int

    @property
    def qtype(self) -> QType:
        return self.tensor[0].out_qs[self.tensor[1]]

    @property
    def shape(self) -> list[int]:
        return self.tensor[0].out_dims[self.tensor[1]].shape


@dataclass(frozen=True, eq=False)
class Sums:
    """Sums are what a filter of whole weights makes of some bytes. `node` has its window, and is in no graph."""

    node: ops.FilterParameters
    source: Bytes
    weights: Array

    def _extreme(self, choose: np.ufunc) -> Array:
        rows = self.weights.reshape(len(self.weights), -1)
        ends = min(self.source.low, 0), max(self.source.high, 0)  # padding is zero
        return fractions(choose(rows * ends[0], rows * ends[1]).sum(axis=1))

    @property
    def low(self) -> Array:
        return self._extreme(np.minimum)

    @property
    def high(self) -> Array:
        return self._extreme(np.maximum)


@dataclass(frozen=True, eq=False)
class Line:
    """A Line is clip(rounder(offset + the sum of each term times its slope), low, high).

    The slopes and the offset are fractions: one for each channel, or one for all.
    """

    slopes: Mapping[Bytes | Sums, Array]
    offset: Array
    rounder: Rounder | None = None
    low: Number = -math.inf
    high: Number = math.inf

    @classmethod
    def of(cls, term: Bytes | Sums) -> "Line":
        return cls({term: ONE}, ZERO)

    @property
    def is_straight(self) -> bool:
        """Says whether it is neither rounded nor clipped."""
        return self.rounder is None and (self.low, self.high) == (-math.inf, math.inf)

    @property
    def is_uniform(self) -> bool:
        """Says whether all channels are alike."""
        return all((numbers == numbers[0]).all() for numbers in (self.offset, *self.slopes.values()))

    @property
    def unit(self) -> Fraction:
        """Gives the largest step of which every value is a multiple."""
        if self.rounder:
            return Fraction(1)
        bounds = [bound for bound in (self.low, self.high) if abs(bound) != math.inf]
        numbers = {*self.offset, *bounds, *(slope for slopes in self.slopes.values() for slope in slopes)}
        numerator = math.gcd(*(number.numerator for number in numbers))
        return Fraction(numerator or 1, math.lcm(*(number.denominator for number in numbers)))

    def finish(self, height: Number) -> Number:
        """Returns the value at a height of the straight line."""
        return min(max(self.rounder(height) if self.rounder else height, self.low), self.high)

    def heights(self) -> tuple[Array, Array]:
        """Returns the lowest and the highest that any input can make the straight line, for each channel."""
        ends = [(slopes * term.low, slopes * term.high) for term, slopes in self.slopes.items()]
        low, high = (sum((choose(*pair) for pair in ends), self.offset) for choose in (np.minimum, np.maximum))
        return low, high

    def span(self) -> tuple[Number, Number]:
        """Returns the lowest and the highest value that any input can give."""
        low, high = self.heights()
        return self.finish(min(low)), self.finish(max(high))

    def mapped(self, factors: Array, offsets: Array) -> "Line | None":
        """Returns the line times factors plus offsets, or None if it has to be computed first."""
        keeps_bounds = len({*factors}) == len({*offsets}) == 1 and factors[0] > 0
        if self.rounder or not (self.is_straight or keeps_bounds):
            return None
        slopes = {term: slopes * factors for term, slopes in self.slopes.items()}
        low, high = (end if abs(end) == math.inf else end * factors[0] + offsets[0] for end in (self.low, self.high))
        return Line(slopes, self.offset * factors + offsets, None, low, high)

    def plus(self, other: "Line") -> "Line":
        """Returns the sum of two straight lines."""
        terms = {**self.slopes, **other.slopes}
        slopes = {term: np.add(self.slopes.get(term, 0), other.slopes.get(term, 0)) for term in terms}
        return Line(slopes, self.offset + other.offset)

    def rounded(self, rounder: Rounder) -> "Line":
        if self.unit.denominator == 1:
            return self
        low, high = (end if abs(end) == math.inf else rounder(end) for end in (self.low, self.high))
        return replace(self, rounder=rounder, low=low, high=high)

    def clipped(self, activation: ops.Activation) -> "Line | None":
        """Returns the line within further bounds, or None if it has to be computed first."""
        if activation == ops.Activation():
            return self
        low, high = (end if abs(end) == math.inf else Fraction(float(end)) for end in (activation.low, activation.high))
        if self.rounder and any(abs(end) != math.inf and end % 1 for end in (low, high)):
            return None
        return replace(self, low=min(max(self.low, low), high), high=min(max(self.high, low), high))

    def floored(self) -> "Line | None":
        """Returns the same whole numbers as a line that rounds down, if there is one."""
        if self.rounder is math.trunc and self.span()[0] < 0:
            return None
        offset = self.offset + (Fraction(1, 2) if self.rounder is round else 0)
        if self.rounder is math.ceil:
            offset = offset + 1 - ONE / denominators(offset, *self.slopes.values())
        elif self.rounder is round and self._may_tie(offset):
            return None
        return replace(self, offset=offset, rounder=math.floor)

    def _may_tie(self, raised_offset: Array) -> bool:
        """Tells whether some whole numbers put it halfway below an odd value, which ties to even do not reach."""
        grids, (low, high) = denominators(*self.slopes.values()), self.span()
        may_tie = (raised_offset * grids % 1 == 0) & (grids <= _FINEST_GRID)
        if len(self.slopes) > 1 or high - low > _MOST_LEVELS:
            return bool(may_tie.any())
        channels = np.broadcast(may_tie, raised_offset, *self.slopes.values())
        odd = range(int(low) + 1 | 1, int(high) + 2, 2)
        return any(
            (level - offset) % slope == 0 if slope else level == offset
            for is_suspect, offset, slope in channels
            if is_suspect
            for level in odd
        )


def denominators(*numbers: Array) -> Array:
    """Returns each channel's least common denominator."""
    return np.array([math.lcm(*(number.denominator for number in own)) for own in np.broadcast(*numbers)], object)
