"""The distribution of a tensor's values, in a size that does not depend on how many there were."""

import numpy as np

from nntool.graph import Array

# A bin is a float32's sign, exponent and first 3 bits of fraction, so bins never need to move as values grow.
_DROPPED_BITS = 20
_FIRST, _LAST = (int(np.float32(edge).view(np.int32)) >> _DROPPED_BITS for edge in (2**-24, 2**24))
_SIDE = _LAST - _FIRST + 1


class Histogram:
    """One for each channel on the last axis, or with `channels` 1 for all together. Only finite values count."""

    def __init__(self, channels: int) -> None:
        self.low, self.high = np.zeros(channels), np.zeros(channels)  # a quantized range always has zero in it
        self._counts = np.zeros((channels, 2 * _SIDE), np.int64)

    def add(self, values: Array) -> None:
        rows = np.ascontiguousarray(values, np.float32).reshape(-1, len(self.low))
        rows = np.where(np.isfinite(rows), rows, 0)
        self.low, self.high = np.minimum(self.low, rows.min(axis=0)), np.maximum(self.high, rows.max(axis=0))
        bins = np.clip(np.abs(rows).view(np.int32) >> _DROPPED_BITS, _FIRST, _LAST) - _FIRST
        bins += (rows < 0) * np.int32(_SIDE) + np.arange(len(self.low), dtype=np.int32) * (2 * _SIDE)
        np.add.at(self._counts.ravel(), bins[rows != 0], 1)

    def points(self, gains: Array) -> tuple[Array, Array]:
        """The values other than zero, which is always exact, times their channel's gain; and how many there are."""
        middles = (np.arange(_FIRST, _LAST + 1, dtype=np.int32) << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).view("f4")
        middles[-1] = np.inf
        channels, bins = np.nonzero(self._counts)
        values = np.clip(np.concatenate([middles, -middles])[bins], self.low[channels], self.high[channels])
        return values * gains[channels], self._counts[channels, bins]
