"""Defines the operators that sum products: the convolutions, the dense layer and the matrix product."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nntool.graph import fixed_point
from nntool.graph.dim import Conv2DFilterDim, Dim, DimError, FcFilterDim, StrideDim
from nntool.graph.ops.base import ClampedParameters, type_names, types_rule
from nntool.graph.ops.window import WindowParameters
from nntool.graph.parameters import IMAGE, Example, check_size, rule
from nntool.graph.qtype import Array, QType, round_half_away

_FILTER_TYPES = {("float32",) * 3, ("int8", "int8", "int32")} | {
    ("int16", *pair) for pair in (("int8", "int32"), ("int8", "int64"), ("int16", "int64"))
}
MAX_STRIDE = 32  # each place in a stride becomes a convolution of its own


class Rounding(Enum):
    """A Rounding is a way from an integer sum to the output's steps."""

    TWICE = auto()  # an int32 sum times a Q31 multiplier, then a rounded shift
    REDUCED = auto()  # an int64 sum times a 15-bit multiplier, with ties upwards
    DOUBLE = auto()  # the sum times a float64 scale, with ties away from zero; it saturates
    FLOOR = auto()  # (the sum * multiplier + offset) // divisor, with no error


class ProductParameters(ClampedParameters):
    """Sums products of inputs 0 and 1, each less its zero point. The output's channels come last."""

    _check_types = types_rule("float32", "int8", "int16")

    @rule("with int16 tensors, zero points must be 0 and the factor from sums to output steps below 2^7")
    def _check_int16(self) -> str | None:
        if self.out_qs[0].dtype != np.int16:
            return None
        if any(qtype.zero_point.any() for qtype in (*self.in_qs[:2], *self.out_qs)):
            return "another zero point"
        return None if (largest := self.rescale_factors().max()) < 2**7 else f"{largest:.3g}"

    @property
    def has_long_sums(self) -> bool:
        """Says whether sums are int64. Otherwise they are int32, and wrap."""
        raise NotImplementedError

    @property
    def rounding(self) -> Rounding:
        return Rounding.REDUCED if self.has_long_sums else Rounding.TWICE

    def rescale_factors(self) -> Array:
        return self.in_qs[0].tensor_scale * self.in_qs[1].scale.astype(np.float64) / self.out_qs[0].tensor_scale

    def scales(self) -> Array:
        """Returns for each output channel the float64 factor from the sum to output steps."""
        return np.broadcast_to(self.rescale_factors(), self.out_dims[0].shape[-1])

    def multipliers(self) -> tuple[Array, Array]:
        """Returns each output channel's Q31 multiplier, and its shift."""
        return fixed_point.quantize_multipliers(self.scales())

    def rescale(self, sums: Array) -> Array:
        """Returns sums in output steps, before the output's zero point and the clamp."""
        if self.rounding is Rounding.DOUBLE:
            return np.asarray(np.clip(round_half_away(sums * self.scales()), -(2**30), 2**30), np.int64)
        if self.rounding is Rounding.REDUCED:
            return fixed_point.multiply_int64_by_quantized_multiplier(sums, *self.multipliers())
        return fixed_point.multiply_by_quantized_multiplier(sums, *self.multipliers())

    def _store_sums(self, sums: Array) -> list[Array]:
        """Returns the output for sums in float64, which has BLAS. Those of integers stay below 2**53, and are exact."""
        if self.is_float:
            return self._clamp(sums)
        return self._store_steps(
            self.rescale(sums.astype(np.int64) if self.has_long_sums else fixed_point.wrap_int32(sums))
        )


class FilterParameters(ProductParameters):
    """A filter reads data, weights with the output channel first, and one bias for each output channel.

    Weights and biases may be computed at run time.

    The sum is `bias + sum(weight * (input - input zero point))`, with weights less their own zero point. With
    `zero_point_folded` the bias already holds the input zero point's share, and it is `bias + sum(weight * input)`.

    A layer of an integer network has `lines`, which give its outputs exactly, where its scales would come only near.
    With an int32 output it gives the sums themselves.
    """

    input_count = 3

    zero_point_folded: bool = False
    lines: Array | None = None  # for each output channel the multiplier, offset and divisor of `Rounding.FLOOR`
    own_share: float = 1.0  # of its products, that the model's own layer has. Only reports read it

    def input_role(self, index: int) -> str:
        return ("input", "weights", "biases")[index]

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    @rule("tensors must be all float32, all int8 or all int16, but an integer network's int8 may give int32 sums")
    def _check_types(self) -> str | None:
        found = type_names(self.activation_qs())
        allowed = ("float32", "int8", "int16") if self.lines is None else ("int8", "int8 and int32")
        return None if found in allowed else found

    @rule("an integer network's multipliers, offsets and divisors must be below 2^31; only offsets may be below 1")
    def _check_lines(self) -> str | None:
        if self.lines is None:
            return None
        if self.lines.shape[1:] != (3,) or not self.lines.size or self.lines.dtype != np.int64:
            return f"{self.lines.dtype} of shape {self.lines.shape}"
        fits = self.lines[:, ::2].min() > 0 and np.abs(self.lines).max() <= fixed_point.INT32_MAX
        return None if fits else f"{self.lines.min()} to {self.lines.max()}"

    @rule("weights and bias must be float32, or int8 and int32; an int16 input also takes int8 or int16 and int64")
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
    def rounding(self) -> Rounding:
        return super().rounding if self.lines is None else Rounding.FLOOR

    def scales(self) -> Array:
        return super().scales() if self.lines is None else self.lines[:, 0] / self.lines[:, 2]

    def rescale(self, sums: Array) -> Array:
        if self.lines is None or self.out_qs[0].dtype == np.int32:
            return super().rescale(sums) if self.lines is None else sums
        multipliers, offsets, divisors = self.lines.T
        return np.asarray(np.clip((sums.astype(np.int64) * multipliers + offsets) // divisors, -(2**30), 2**30))

    @property
    def weight_zero_point(self) -> int:
        return int(self.in_qs[1].zero_point[0])

    def zero_point_share(self, weights: Array) -> Array:
        """Returns what the input's zero point adds to each channel's `sum(weight * input)`."""
        rows = weights.reshape(len(weights), -1)
        sums = rows.sum(axis=1, dtype=np.int64) - rows.shape[1] * self.weight_zero_point
        return np.asarray(self.in_qs[0].tensor_zero_point * sums)

    def compute_load(self) -> int:
        return self.out_dims[0].size() * self.in_dims[1].size() // self.in_dims[1][0]

    def model_load(self) -> int:
        return round(self.compute_load() * self.own_share)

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
        if self.lines is not None and len(self.lines) != weights[0]:
            raise DimError(f"{weights[0]} output channels have {len(self.lines)} lines")


class Conv2DParameters(FilterParameters, WindowParameters):
    """Convolves an image with weights of [out_c, h, w, in_c / groups].

    It is depthwise if `groups == in_c`. Padding reads the input's zero point.
    """

    op_name = "conv2d"
    example = Example(IMAGE, constants=[(3, 2, 2, 4), (3,)])

    groups: int = 1

    @property
    def filter(self) -> Conv2DFilterDim:
        out_c, h, w, in_c = self.in_dims[1]
        return Conv2DFilterDim(h, w, out_c, in_c)

    @property
    def is_depthwise(self) -> bool:
        """Says whether there are several groups, of one input channel each."""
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
        """Returns a view [n, out_h, out_w, c, tap row, tap column] of the padded image."""
        top, bottom, left, right = self.padding
        padded = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)
        windows = sliding_window_view(padded, self.window_extent(self.in_dims), axis=(1, 2))
        return windows[:, :: self.stride.h, :: self.stride.w, :, :: self.dilation.h, :: self.dilation.w]


class FcParameters(FilterParameters):
    """A dense layer reads rows of `in` values, with weights of [out, in]. `keep_dims` keeps the leading axes."""

    op_name = "linear"
    example = Example(IMAGE, constants=[(3, 4), (3,)])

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
        is_fixed_point = self.is_matmul or self.lines is not None or self.in_qs[1].dtype == np.int16
        return super().rounding if is_fixed_point else Rounding.DOUBLE

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        return np.reshape(data.reshape(-1, weights.shape[1]) @ weights.T, self.out_dims[0].shape)


class TransposeConv2DParameters(FilterParameters):
    """Spreads each input over a window of outputs, with weights of [out_c, h, w, in_c].

    The input has the size that a convolution of the output would have.
    """

    op_name = "transpose_conv2d"
    takes_images = True
    example = Example(IMAGE, constants=[(3, 2, 2, 4), (3,)], stride=StrideDim(2), is_same=True, output_size=(4, 8))

    stride: StrideDim
    is_same: bool
    output_size: tuple[int, int]
    added_taps: tuple[int, int] = (0, 0)  # rows and columns of zeros that an importer added, and that kernels skip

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
        """Returns how many of the rows at the top, and columns at the left, that the inputs reach are not outputs."""
        sides = zip(self.in_dims[0].shape[1:3], self.in_dims[1].shape[1:3], self.stride, self.output_size, strict=True)
        return [max((size - 1) * stride + taps - outputs, 0) // 2 for size, taps, stride, outputs in sides]

    def compute_load(self) -> int:
        channels, rows, columns, _ = self.in_dims[1].shape
        return self.in_dims[0].size() * channels * (rows - self.added_taps[0]) * (columns - self.added_taps[1])

    def _products(self, data: Array, weights: Array, real_zero: int) -> Array:
        (batch, rows, columns, _), (channels, taps_down, taps_across, _) = data.shape, weights.shape
        (height, width), (top, left) = self.output_size, self.cropped()
        sums = np.zeros((batch, height + taps_down, width + taps_across, channels))
        for row, column in np.ndindex(taps_down, taps_across):
            sums[:, row :: self.stride.h, column :: self.stride.w][:, :rows, :columns] += (
                data @ weights[:, row, column].T
            )
        return sums[:, top : top + height, left : left + width]


class MatMulOpParameters(ProductParameters):
    """Multiplies matrices, whose leading axes broadcast. `transposed` says which inputs are transposed first."""

    op_name = "matmul"
    input_count = 2
    rescales = True
    example = Example(IMAGE, IMAGE, transposed=(False, True))

    transposed: tuple[bool, bool] = (False, False)

    def activation_qs(self) -> list[QType]:
        return [self.in_qs[0], self.out_qs[0]]

    @rule("the second input must have one scale, and the first one's type or int8 beside int16")
    def _check_second(self) -> str | None:
        first, second = (qtype.dtype.name for qtype in self.in_qs)
        if self.in_qs[1].is_per_channel:
            return f"{self.in_qs[1].scale.size} scales"
        return None if first == second or (first, second) == ("int16", "int8") else f"{first} and {second}"

    @property
    def has_long_sums(self) -> bool:
        return bool(self.out_qs[0].dtype == np.int16)

    @property
    def depth(self) -> int:
        return self.in_dims[0].shape[-2 if self.transposed[0] else -1]

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if min(dim.rank for dim in in_dims) < 2:
            raise DimError(f"inputs of shapes {in_dims[0]} and {in_dims[1]} do not both hold matrices")
        (rows, depth), (other_depth, columns) = (
            dim.shape[-2:][:: -1 if flips else 1] for dim, flips in zip(in_dims, self.transposed, strict=True)
        )
        if depth != other_depth:
            raise DimError(f"matrices of {rows}x{depth} and {other_depth}x{columns} cannot be multiplied")
        return [Dim.unnamed([*Dim.broadcast([Dim.unnamed(dim.shape[:-2]) for dim in in_dims]), rows, columns])]

    def compute_load(self) -> int:
        return self.out_dims[0].size() * self.depth

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        first, second = (
            (values.swapaxes(-1, -2) if flips else values).astype(np.float64) - qtype.tensor_zero_point
            for values, flips, qtype in zip(inputs, self.transposed, self.in_qs, strict=True)
        )
        return self._store_sums(first @ second)
