"""Maximum and average over a sliding window. Like LiteRT's, they work on stored values and never rescale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph.dim import Dim, PoolFilterDim
from nntool.graph.ops.base import Activation, types_rule
from nntool.graph.ops.window import WindowParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, QType


@dataclass(eq=False, repr=False, kw_only=True)
class PoolingParameters(WindowParameters):
    """A pool. Taps that fall in the padding are left out."""

    filter: PoolFilterDim

    _check_types = types_rule("float32", "int8", "int16")

    @rule("a pool's taps must be adjacent")
    def _check_dilation(self) -> str | None:
        return None if tuple(self.dilation) == (1, 1) else f"dilation {self.dilation}"

    def window_size(self, in_dims: Sequence[Dim]) -> tuple[int, int]:
        return self.filter.h, self.filter.w

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [self._output_dim(in_dims, in_dims[0][3])]

    def _reduce(self, image: Array, function: np.ufunc, neutral: float) -> Array:
        """Over rows and then over columns, so that the cost grows with a window's sides and not its area."""
        top, bottom, left, right = self.padding
        for index, sides in enumerate([(top, bottom), (left, right)]):
            padded = np.pad(image, [(0, 0), sides, (0, 0), (0, 0)], constant_values=neutral)
            windows = sliding_window_view(padded, self.window_extent(self.in_dims)[index], axis=1)
            image = function.reduce(windows[:, :: self.stride[index]], -1).swapaxes(1, 2)
        return image


@dataclass(eq=False, repr=False, kw_only=True)
class MaxPoolParameters(PoolingParameters):
    op_name = "max_pool"

    def neutral_value(self, qtype: QType) -> float:
        return Activation().stored_range(qtype)[0]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return self._clamp(self._reduce(inputs[0], np.maximum, self.neutral_value(self.in_qs[0])))


@dataclass(eq=False, repr=False, kw_only=True)
class AveragePoolParameters(PoolingParameters):
    """In integers, the sum of stored values over the number of taps inside the input, ties away from zero."""

    op_name = "average_pool"

    offset: int = 0  # added to stored values first: 128 for legacy uint8, whose ties go upwards

    @property
    def is_mean_of_image(self) -> bool:
        """Whether its one window is the whole image, with nothing before or after."""
        is_whole = [self.filter.h, self.filter.w] == self.in_dims[0].shape[1:3]
        return is_whole and not any(self.padding) and self.activation == Activation()

    def tap_counts(self) -> Array:
        """[out_h, out_w]: how many of each window's taps lie inside the input."""
        inside = np.ones((1, self.in_dims[0].h, self.in_dims[0].w, 1), np.int64)
        return self._reduce(inside, np.add, 0)[0, :, :, 0]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        sums = self._reduce(inputs[0].astype(np.float64 if self.is_float else np.int64) + self.offset, np.add, 0)
        counts = self.tap_counts()[..., np.newaxis]
        if self.is_float:
            return self._clamp(sums / counts)
        return self._clamp(np.sign(sums) * ((np.abs(sums) + counts // 2) // counts) - self.offset)
