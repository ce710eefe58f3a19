"""Computes the magnitudes of a windowed real Fourier transform in 32-bit integers, as kernels/spectrogram/ does.

Each frame is shifted left until its peak fills 16 bits. Pairs of samples are the points of a complex transform of half
the length, whose stages divide by their radix. The window is scaled so that no input takes a point past 2^30.5.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.qtype import Array

MAX_LENGTH = 8192
_HEADROOM = 0.99  # for rounding errors
_SINE_THIRD, *_SINES_OF_FIFTHS = (round(math.sin(math.tau * turns) * 2**31) for turns in (1 / 3, 1 / 5, 2 / 5))
_COSINE_GAP = round(math.sqrt(5) * 2**30)  # the cosines of one and two fifths of a turn are (-1 +- sqrt(5)) / 4

_Complex = tuple[Array, Array]


def bit_length(values: Array) -> Array:
    """Returns the bits of integers that are not negative."""
    return np.searchsorted(1 << np.arange(63, dtype=np.int64), values, side="right")


def has_transform(length: int) -> bool:
    """Tells whether a length is within the limit, and has no prime factor above 5."""
    return 0 < length <= MAX_LENGTH and 30**13 % length == 0


@dataclass(frozen=True, eq=False)
class Window:
    """A Window holds integer weights, and what takes their scale out of the magnitudes again."""

    weights: Array
    roots: Array  # of the multiples of 2^23, in Q16, times a gain below 1
    exponent: int  # of the magnitudes of a frame that is not shifted


@dataclass(frozen=True, eq=False)
class Transform:
    """A Transform holds the stages and the tables for one length.

    A stage divides each block of points in `radix` blocks, in place, and all its butterflies in one block have the same
    twiddles. So the points start in their natural order, and end with their digits reversed.
    """

    points: int
    opening: int  # the radix of the first stage, which has no twiddles: 4, 2, or 1 for no such stage
    twiddles: tuple[Array, ...]  # of each other stage, as [block, radix - 1, cosine and sine]
    places: Array  # for each bin, where its point and the mirror image of that end up
    bin_twiddles: Array

    @property
    def radixes(self) -> list[int]:
        return [twiddles.shape[1] + 1 for twiddles in self.twiddles]

    def scaled(self, window: Array) -> "Window":
        """Returns a real window as large as the sums of the opening stage allow. Later stages only take means."""
        pairs = np.abs(np.pad(window, (0, 2 * self.points - len(window)))).reshape(self.opening, -1, 2)
        factor = _HEADROOM * 2**31 / (pairs.max(axis=2).sum(axis=0).max() or 1)
        gain, exponent = math.frexp(math.prod(self.radixes) * 2**16 / factor)
        roots = np.sqrt(np.arange(258) * 2.0**23) * 2**16 * gain
        return Window(np.rint(window * factor).astype(np.int64), np.rint(roots).astype(np.int64), exponent)

    def magnitudes(self, frames: Array, window: Window, bins: slice) -> tuple[Array, Array]:
        """Returns the magnitudes of [frames, samples], which are below 2^31, and how far each frame was shifted."""
        samples = frames.astype(np.int64)
        shifts = 15 - bit_length((samples ^ (samples >> 15)).max(axis=1, keepdims=True) | 1)
        padded = np.zeros((len(samples), 2 * self.points), np.int64)
        padded[:, : len(window.weights)] = (samples << shifts) * window.weights >> 16
        real, imaginary = self._transformed((padded[:, 0::2], padded[:, 1::2]))
        here, mirror = self.places[bins].T
        x, y = real[:, here] - real[:, mirror], imaginary[:, here] + imaginary[:, mirror]
        cosine, sine = self.bin_twiddles[bins].T
        odd = (x * cosine >> 32) - (y * sine >> 32), (x * sine >> 32) + (y * cosine >> 32)
        even = (real[:, here] + real[:, mirror]) >> 1, (imaginary[:, here] - imaginary[:, mirror]) >> 1
        return _magnitude(_sum(even, odd), window.roots), shifts

    def _transformed(self, points: _Complex) -> _Complex:
        frames = len(points[0])
        if self.opening > 1:
            points = _butterflies(_legs(points, 1, self.opening))
        for twiddles, radix in zip(self.twiddles, self.radixes, strict=True):
            first, *others = _legs(points, len(twiddles), radix)
            rotated = [_rotated(leg, twiddles[:, index, np.newaxis]) for index, leg in enumerate(others)]
            points = _butterflies([_scaled(first, 2**32 // radix, 32), *rotated])
        return points[0].reshape(frames, -1), points[1].reshape(frames, -1)


@functools.cache
def transform_of(length: int) -> Transform:
    """Returns the transform of a length. That of an odd one is every second bin of one twice as long."""
    stride = 1 + length % 2
    points = length * stride // 2
    twos = (points & -points).bit_length() - 1
    opening = 1 if twos == 0 else 2 if twos % 2 else 4
    turns, twiddles = np.arange(opening) / opening, []  # each block is a remainder modulo x^n - exp(-2 pi i turns)
    while (left := points // len(turns)) > 1:
        radix = next(radix for radix in (4, 3, 5) if left % radix == 0)
        twiddles.append(_unit_roots(np.outer(turns, np.arange(1, radix)) / radix, 2**32 // radix))
        turns = (np.add.outer(turns, np.arange(radix)) / radix).ravel()
    bins = np.arange(length // 2 + 1) * stride
    places = np.argsort(turns)[np.stack([bins % points, -bins % points], axis=1)]
    return Transform(points, opening, tuple(twiddles), places, _unit_roots(bins / (2 * points) + 0.25, 2**31 - 1))


def _unit_roots(turns: ArrayLike, size: int) -> Array:
    angles = -2 * np.pi * np.asarray(turns)
    return np.asarray(np.rint(np.stack([np.cos(angles), np.sin(angles)], axis=-1) * size), np.int64)


def _legs(points: _Complex, blocks: int, radix: int) -> list[_Complex]:
    real, imaginary = (part.reshape(len(part), blocks, radix, -1) for part in points)
    return [(real[:, :, leg], imaginary[:, :, leg]) for leg in range(radix)]


def _sum(a: _Complex, b: _Complex) -> _Complex:
    return a[0] + b[0], a[1] + b[1]


def _difference(a: _Complex, b: _Complex) -> _Complex:
    return a[0] - b[0], a[1] - b[1]


def _rotated(point: _Complex, twiddles: Array) -> _Complex:
    """Multiplies with three high products, whose errors of truncation cancel on average."""
    (real, imaginary), cosine, sine = point, twiddles[..., 0], twiddles[..., 1]
    common = (real + imaginary) * cosine >> 32
    return common - (imaginary * (cosine + sine) >> 32), common - (real * (cosine - sine) >> 32)


def _butterflies(legs: list[_Complex]) -> _Complex:
    radix, first = len(legs), legs[0]
    if radix == 2:
        results = [_sum(*legs), _difference(*legs)]
    elif radix == 4:
        even, odd = _sum(first, legs[2]), _sum(legs[1], legs[3])
        lower, upper = _crossed(_difference(first, legs[2]), _difference(legs[1], legs[3]))
        results = [_sum(even, odd), lower, _difference(even, odd), upper]
    elif radix == 3:
        total = _sum(legs[1], legs[2])
        even, odd = _sum(first, _scaled(total, -1, 1)), _scaled(_difference(legs[1], legs[2]), _SINE_THIRD, 31)
        results = [_sum(first, total), *_crossed(even, odd)]
    else:
        outer, inner = _sum(legs[1], legs[4]), _sum(legs[2], legs[3])
        wide, narrow = _difference(legs[1], legs[4]), _difference(legs[2], legs[3])
        total, gap = _sum(outer, inner), _scaled(_difference(outer, inner), _COSINE_GAP, 32)
        middle, (one, two) = _difference(first, _scaled(total, 1, 2)), _SINES_OF_FIFTHS
        near = _crossed(_sum(middle, gap), _sum(_scaled(wide, one, 31), _scaled(narrow, two, 31)))
        far = _crossed(_difference(middle, gap), _sum(_scaled(wide, two, 31), _scaled(narrow, -one, 31)))
        results = [_sum(first, total), near[0], *far, near[1]]
    real, imaginary = (np.stack(parts, axis=2) for parts in zip(*results, strict=True))
    return real, imaginary


def _scaled(point: _Complex, factor: int, shift: int) -> _Complex:
    return point[0] * factor >> shift, point[1] * factor >> shift


def _crossed(a: _Complex, b: _Complex) -> tuple[_Complex, _Complex]:
    """Returns a - ib and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


def _magnitude(point: _Complex, roots: Array) -> Array:
    """Returns the magnitude, from the leading 15 bits of the parts."""
    real, imaginary = np.abs(point)
    shift = 31 - bit_length(real | imaginary | 1)
    square = sum((((part << shift) + 2**15) >> 16) ** 2 for part in (real, imaginary))
    below, above = roots[square >> 23], roots[(square >> 23) + 1]
    return np.asarray((below + (((above - below) >> 9) * (square >> 8 & 0x7FFF) >> 6)) >> shift)
