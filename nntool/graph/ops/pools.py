"""Maximum and average over a sliding window. Like LiteRT's, they work on stored values and never rescale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, PoolFilterDim
from nntool.graph.ops.base import Activation
from nntool.graph.ops.window import WindowParameters
from nntool.graph.qtype import Array, QType


@dataclass(eq=False, repr=False, kw_only=True)
class PoolingParameters(WindowParameters):
    """A pool. Taps that fall in the padding are left out."""

    filter: PoolFilterDim

    def window_size(self, in_dims: Sequence[Dim]) -> tuple[int, int]:
        return self.filter.h, self.filter.w

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [self._output_dim(in_dims, in_dims[0][3])]


@dataclass(eq=False, repr=False, kw_only=True)
class MaxPoolParameters(PoolingParameters):
    op_name = "max_pool"

    def neutral_value(self, qtype: QType) -> float:
        return Activation().stored_range(qtype)[0]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return self._clamp(self._windows(inputs[0], self.neutral_value(self.in_qs[0])).max(axis=(4, 5)))


@dataclass(eq=False, repr=False, kw_only=True)
class AveragePoolParameters(PoolingParameters):
    """In integers, the sum of stored values over the number of taps inside the input, ties away from zero."""

    op_name = "average_pool"

    def tap_counts(self) -> Array:
        """[out_h, out_w]: how many of each window's taps lie inside the input."""
        inside = np.ones((1, self.in_dims[0].h, self.in_dims[0].w, 1), np.int8)
        return np.asarray(self._windows(inside, 0).sum(axis=(0, 3, 4, 5), dtype=np.int64))

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        sums = self._windows(inputs[0], 0).sum(axis=(4, 5), dtype=np.float64 if self.is_float else np.int64)
        counts = self.tap_counts()[..., np.newaxis]
        return self._clamp(sums / counts if self.is_float else np.sign(sums) * ((np.abs(sums) + counts // 2) // counts))
