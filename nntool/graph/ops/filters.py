"""Operators with weights: convolution and the dense layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph.dim import Conv2DFilterDim, Dim, DimError, FcFilterDim
from nntool.graph.ops.products import ProductParameters, Rounding
from nntool.graph.ops.window import WindowParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array, QType

_FILTER_TYPES = {("float32",) * 3, ("int8", "int8", "int32"), ("int16", "int8", "int32"), ("int16", "int8", "int64")}


@dataclass(eq=False, repr=False, kw_only=True)
class FilterParameters(ProductParameters):
    """Inputs: data, weights with the output channel first, and one bias for each output channel.

    The sum is `bias + sum(weight * (input - input zero point))`, with weights less their own zero point. With
    `zero_point_folded` the bias already holds the input zero point's share, and it is `bias + sum(weight * input)`.
    """

    input_count = 3

    zero_point_folded: bool = False

    def input_role(self, index: int) -> str:
        return ("input", "weights", "biases")[index]

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    @rule("weights and bias must be float32 for a float32 input, else int8 and int32; int64 may be int16's bias")
    def _check_weight_types(self) -> str | None:
        found = tuple(qtype.dtype.name for qtype in self.in_qs)
        return None if found in _FILTER_TYPES else "{} input, {} weights, {} bias".format(*found)

    @rule("weights must have one zero point, and one scale or one for each output channel")
    def _check_weight_quantization(self) -> str | None:
        weights = self.in_qs[1]
        if np.ptp(weights.zero_point):
            return "several zero points"
        return "scales along another axis" if weights.is_per_channel and weights.quantized_dimension != 0 else None

    @property
    def has_long_sums(self) -> bool:
        return bool(self.in_qs[2].dtype == np.int64)

    @property
    def weight_zero_point(self) -> int:
        return int(self.in_qs[1].zero_point[0])

    def zero_point_share(self, weights: Array) -> Array:
        """What the input's zero point adds to each channel's `sum(weight * input)`."""
        rows = weights.reshape(len(weights), -1)
        sums = rows.sum(axis=1, dtype=np.int64) - rows.shape[1] * self.weight_zero_point
        return np.asarray(self.in_qs[0].tensor_zero_point * sums)

    def compute_load(self) -> int:
        return self.out_dims[0].size() * self.in_dims[1].size() // self.in_dims[1][0]

    def get_parameter_size(self) -> int:
        return self.in_dims[1].size() + self.in_dims[2].size()

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        data, weights, bias = (values.astype(np.float64) for values in inputs)
        zero_point = self.in_qs[0].tensor_zero_point
        offset = 0 if self.zero_point_folded else zero_point
        products = self._products(data - offset, weights - self.weight_zero_point, zero_point - offset)
        return self._store_sums(products + bias.ravel())

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        raise NotImplementedError

    def _check_shapes(self, in_dims: Sequence[Dim], rank: int) -> None:
        _, weights, bias = in_dims
        if weights.rank != rank:
            raise DimError(f"weights of shape {weights} should have {rank} axes")
        if bias.size() != weights[0]:
            raise DimError(f"{weights[0]} output channels have {bias.size()} biases")


@dataclass(eq=False, repr=False, kw_only=True)
class Conv2DParameters(FilterParameters, WindowParameters):
    """Weights are [out_c, h, w, in_c / groups]; depthwise is `groups == in_c`. Padding reads the input's zero point."""

    op_name = "conv2d"

    groups: int = 1

    @property
    def filter(self) -> Conv2DFilterDim:
        out_c, h, w, in_c = self.in_dims[1]
        return Conv2DFilterDim(h, w, out_c, in_c)

    @property
    def is_depthwise(self) -> bool:
        """Whether there are several groups, of one input channel each."""
        return self.groups > 1 and self.in_dims[1][3] == 1

    def window_size(self, in_dims: Sequence[Dim]) -> tuple[int, int]:
        return in_dims[1][1], in_dims[1][2]

    def neutral_value(self, qtype: QType) -> float:
        return qtype.tensor_zero_point

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        self._check_shapes(in_dims, rank=4)
        data, weights, _ = in_dims
        if weights[3] * self.groups != data[3] or weights[0] % self.groups:
            raise DimError(f"weights of shape {weights} do not fit {data[3]} channels in {self.groups} group(s)")
        return [self._output_dim(in_dims, weights[0])]

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        windows = self.windows(data, real_zero)
        _, rows, columns, group_channels = weights.shape
        grouped = weights.reshape(self.groups, -1, rows, columns, group_channels)
        sums = np.zeros((windows[..., 0, 0, 0].size, *grouped.shape[:2]))  # [pixel, group, output in the group]
        for row, column in np.ndindex(rows, columns):
            pixels = windows[..., row, column].reshape(-1, self.groups, group_channels)
            tap = grouped[:, :, row, column]
            if group_channels == 1:
                sums += pixels * tap[..., 0]
            else:
                sums += (pixels.swapaxes(0, 1) @ tap.swapaxes(1, 2)).swapaxes(0, 1)
        return sums.reshape(*windows.shape[:3], -1)

    def windows(self, image: Array, fill: float) -> Array:
        """A view [n, out_h, out_w, c, tap row, tap column] of the padded image."""
        top, bottom, left, right = self.padding
        padded = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)
        windows = sliding_window_view(padded, self.window_extent(self.in_dims), axis=(1, 2))
        return windows[:, :: self.stride.h, :: self.stride.w, :, :: self.dilation.h, :: self.dilation.w]


@dataclass(eq=False, repr=False, kw_only=True)
class FcParameters(FilterParameters):
    """Weights are [out, in]. The input is read as rows of `in` values; `keep_dims` keeps its leading axes."""

    op_name = "linear"

    keep_dims: bool = False
    is_matmul: bool = False  # it came from a matrix product, which rounds as a convolution does

    @property
    def filter(self) -> FcFilterDim:
        return FcFilterDim(*self.in_dims[1])

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        self._check_shapes(in_dims, rank=2)
        data, (outputs, depth) = in_dims[0], in_dims[1]
        if data.size() % depth or (self.keep_dims and data.shape[-1:] != [depth]):
            raise DimError(f"an input of shape {data} does not make rows of {depth} values")
        return [Dim.unnamed([*(data.shape[:-1] if self.keep_dims else [data.size() // depth]), outputs])]

    @property
    def rounding(self) -> Rounding:
        return super().rounding if self.is_matmul else Rounding.DOUBLE

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        return np.reshape(data.reshape(-1, weights.shape[1]) @ weights.T, self.out_dims[0].shape)
