"""The convolution that spreads each input over a window of outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, DimError, StrideDim
from nntool.graph.ops.filters import FilterParameters
from nntool.graph.ops.window import IMAGE_AXES
from nntool.graph.parameters import check_size, rule
from nntool.graph.qtype import Array

MAX_STRIDE = 32  # each place in a stride becomes a convolution of its own


@dataclass(eq=False, repr=False, kw_only=True)
class TransposeConv2DParameters(FilterParameters):
    """Weights are [out_c, h, w, in_c]. The input has the size that a convolution of the output would have."""

    op_name = "transpose_conv2d"

    stride: StrideDim
    is_same: bool
    output_size: tuple[int, int]

    def __post_init__(self) -> None:
        self.in_dims_hint = self.out_dims_hint = [IMAGE_AXES]

    @rule(f"a transposed convolution's strides must be 1 to {MAX_STRIDE}")
    def _check_stride(self) -> str | None:
        return None if all(1 <= step <= MAX_STRIDE for step in self.stride) else str(self.stride)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        self._check_shapes(in_dims, rank=4)
        data, weights, _ = in_dims
        sizes = [
            -(-(size if self.is_same else size - taps + 1) // stride)
            for size, taps, stride in zip(self.output_size, weights.shape[1:3], self.stride, strict=True)
        ]
        if [*sizes, weights[3]] != data.shape[1:]:
            height, width = self.output_size
            raise DimError(f"weights of shape {weights} do not take an input of {data} to {height}x{width}")
        uncropped = (size + taps for size, taps in zip(self.output_size, weights.shape[1:3], strict=True))
        check_size([data[0], *uncropped, weights[0]])
        return [Dim.unnamed([data[0], *self.output_size, weights[0]])]

    def cropped(self) -> list[int]:
        """How many rows at the top, and columns at the left, of all that the inputs reach are not outputs."""
        sides = zip(self.in_dims[0].shape[1:3], self.in_dims[1].shape[1:3], self.stride, self.output_size, strict=True)
        return [max((size - 1) * stride + taps - outputs, 0) // 2 for size, taps, stride, outputs in sides]

    def compute_load(self) -> int:
        return self.in_dims[0].size() // self.in_dims[0][3] * self.in_dims[1].size()

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        (batch, rows, columns, _), (channels, taps_down, taps_across, _) = data.shape, weights.shape
        (height, width), (top, left) = self.output_size, self.cropped()
        sums = np.zeros((batch, height + taps_down, width + taps_across, channels))
        for row, column in np.ndindex(taps_down, taps_across):
            sums[:, row :: self.stride.h, column :: self.stride.w][:, :rows, :columns] += (
                data @ weights[:, row, column].T
            )
        return sums[:, top : top + height, left : left + width]
