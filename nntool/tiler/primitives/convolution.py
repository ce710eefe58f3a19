"""Convolution of any shape, in blocks of 4 pixels by 4 channels. See runtime/kernels/conv.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import Conv2DParameters, FilterParameters
from nntool.quantization.requantization import Requantization, requantize_convolution
from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives.packing import BLOCK, blocks_of, interleave, join_records
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window

_REQUANTIZE_CYCLES = {"line": 9, "high": 16, "full": 40}  # for one output, with its bias and its store
_TABLE_ROW_BYTES = 16
_POINT_BLOCKS_PER_CALL = 4
_LONGEST_GATHERED_DEPTH = 7


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(Primitive):
    window: Window
    depth: int  # input channels of a group; 0 where each channel reads only itself
    locate: str  # "points", "taps" or "patches"
    form: str

    @property
    def core_scratch_bytes(self) -> int:
        if self.locate == "points":
            return _POINT_BLOCKS_PER_CALL * 2 * _TABLE_ROW_BYTES
        if self.locate == "taps":
            return (self.window.taps + 1) * _TABLE_ROW_BYTES
        return int(2 * _TABLE_ROW_BYTES + BLOCK * round_up(self.window.taps * self.depth))

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return cores * self.core_scratch_bytes

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        taps = self.window.taps
        if self.locate == "patches":
            products, locating = 24 * ceil_div(taps * self.depth, WORD), 330 + 100 * self.window.down.taps
        else:
            products = taps * (24 * ceil_div(self.depth, WORD) + 5) if self.depth else 29 * taps
            locating = 55 if self.locate == "points" else 270 + 14 * taps
        pixel_blocks = ceil_div(tile["row"] * tile["column"], BLOCK)
        blocks = ceil_div(pixel_blocks * ceil_div(tile["channel"], BLOCK), cores)
        block = 1.04 * (products + BLOCK * BLOCK * _REQUANTIZE_CYCLES[self.form] + 14)
        return 200 + tile["group"] * (blocks * block + ceil_div(pixel_blocks, cores) * locating)


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise3(Primitive):
    """The commonest depthwise filter has a kernel of its own. See runtime/kernels/depthwise3.h."""

    form: str

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        strips = ceil_div(tile["row"], 2)
        strip = 1.05 * (50 + tile["column"] * (11 + 2 * _REQUANTIZE_CYCLES[self.form] - 2))
        return 150 + ceil_div(strips * tile["channel"], cores) * strip + ceil_div(strips, cores) * 130


@lowers(Conv2DParameters)
def lower_convolution(node: Conv2DParameters, tensors: Tensors) -> list[Primitive]:
    weights = tensors.value(node, 1)
    requantization = requantize_convolution(node, weights, folded_bias(node, tensors))
    window = Window.of(node)
    if weights.shape[3] == 1 and node.groups == len(weights):
        return [_depthwise(node, tensors, window, weights, requantization)]
    if window.is_pointwise:
        window = Window.of_points(node.out_dims[0].size() // len(weights))
    return [convolution(node, tensors, window, weights, requantization, node.groups)]


def folded_bias(node: FilterParameters, tensors: Tensors) -> Array:
    bias = tensors.value(node, 2)
    assert node.zero_point_folded, "the graph is optimized before it is planned"
    return bias.ravel().astype(np.int64)


def convolution(
    node: FilterParameters,
    tensors: Tensors,
    window: Window,
    weights: Array,
    requantization: Requantization,
    groups: int,
) -> Convolution:
    """`weights` is [output channel, taps..., input channel of its group]."""
    channels, depth = len(weights) // groups, weights.shape[-1]
    if window.is_pointwise:
        locate = "points"
    else:
        locate = "patches" if window.taps > 1 and depth % WORD and depth <= _LONGEST_GATHERED_DEPTH else "taps"
    segments = weights.reshape(groups, channels, 1 if locate == "patches" else window.taps, -1)
    packed = _pack(interleave(segments), requantization, groups)
    operands = [
        Operand("input", tensors.input(node), window.input_extents(depth, group=groups), depth),
        Operand("output", tensors.output(node), window.output_extents(group=groups, channel=channels)),
        tensors.table(node, "weights", packed, ("group", 1), ("channel", BLOCK)),
    ]
    if window.is_padded:
        longest_run = depth * (window.across.taps if locate == "patches" else 1)
        operands.append(tensors.table(node, "padding", _zero_points(node, longest_run)))
    nests = window.nest(), (Axis("group", groups), Axis("channel", channels, BLOCK))
    return Convolution(
        nests=nests, operands=tuple(operands), window=window, depth=depth, locate=locate, form=requantization.form
    )


def _depthwise(
    node: Conv2DParameters, tensors: Tensors, window: Window, weights: Array, requantization: Requantization
) -> Primitive:
    channels = len(weights)
    nests = window.nest(), (Axis("group", 1), Axis("channel", channels, BLOCK))
    operands = [
        Operand("input", tensors.input(node), window.input_extents(channel=channels)),
        Operand("output", tensors.output(node), window.output_extents(channel=channels)),
    ]
    padding = tensors.table(node, "padding", _zero_points(node, channels).reshape(-1, WORD), ("channel", WORD))
    if all(
        (s.taps, s.stride, s.dilation) == (3, 1, 1) and max(s.pad, s.pad_after) <= 1
        for s in (window.down, window.across)
    ):
        columns = np.pad(weights[..., 0].swapaxes(1, 2), [(0, 0), (0, 0), (0, 1)])
        records = join_records(1, requantization.bias.astype("<i4"), columns, requantization.constants)
        operands += [tensors.table(node, "weights", records, ("channel", 1)), padding]
        return Depthwise3(nests=nests, operands=tuple(operands), form=requantization.form)

    taps = blocks_of(weights.reshape(1, channels, -1)).swapaxes(2, 3)
    operands.append(tensors.table(node, "weights", _pack(taps, requantization, 1)[0], ("channel", BLOCK)))
    operands += [padding] if window.is_padded else []
    return Convolution(
        nests=nests, operands=tuple(operands), window=window, depth=0, locate="taps", form=requantization.form
    )


def _pack(weight_blocks: Array, requantization: Requantization, groups: int) -> Array:
    """[group, block, byte]: four biases, their weights and four requantizations, as the kernel reads them."""
    bias = blocks_of(requantization.bias.astype("<i4").reshape(groups, -1))
    return join_records(2, bias, weight_blocks, blocks_of(requantization.constants.reshape(groups, -1)))


def _zero_points(node: FilterParameters, count: int) -> Array:
    return np.full(round_up(count), node.in_qs[0].tensor_zero_point, np.int8)
