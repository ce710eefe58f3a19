"""Int8 convolution of any shape, in blocks of 4 pixels by 4 channels. See runtime/kernels/conv.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import FilterParameters
from nntool.quantization.requantization import Requantization
from nntool.tiler.access import WORD, Axis, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import BLOCK, blocks_of, interleave, join_records
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window

_REQUANTIZE_CYCLES = {"line": 9, "high": 16, "full": 40}  # for one output, with its bias and its store
_TABLE_ROW_BYTES = 16
_POINT_BLOCKS_PER_CALL = 4
_LONGEST_GATHERED_DEPTH = 7


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(Primitive):
    kind: str  # "conv" or "depthwise"; for weights of nine bits, "offset_conv" or "split_depthwise"
    window: Window
    depth: int  # input channels of a group; 0 where each channel reads only itself
    locate: str  # "points", "taps" or "patches"
    form: str
    weight_zero: int = 0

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
            products = (
                taps * (24 * ceil_div(self.depth, WORD) + 5)
                if self.depth
                else taps * (29 if self.kind == "depthwise" else 50)
            )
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


def convolution(filtering: Filtering, requantization: Requantization, tensors: Tensors) -> Convolution:
    node, window = filtering.node, filtering.window
    groups, channels, depth = filtering.groups, filtering.channels, filtering.depth
    if window.is_pointwise and window.down.outputs == 1:
        locate = "points"
    else:
        locate = "patches" if window.taps > 1 and depth % WORD and depth <= _LONGEST_GATHERED_DEPTH else "taps"
    weights, weight_zero = filtering.true_weights(), 0
    if not _is_int8(weights):
        weights, weight_zero = filtering.weights, node.weight_zero_point
    segments = weights.astype(np.int8).reshape(groups, channels, 1 if locate == "patches" else window.taps, -1)
    operands = [
        window.input(tensors.input(node), depth, group=groups),
        window.output(tensors.output(node), group=groups, channel=channels),
        tensors.table(
            node, "weights", _pack(interleave(segments), requantization, groups), ("group", 1), ("channel", BLOCK)
        ),
    ]
    if window.is_padded:
        longest_run = depth * (window.across.taps if locate == "patches" else 1)
        operands.append(tensors.table(node, "padding", _zero_points(node, longest_run)))
    return Convolution(
        nests=(window.nest(), (Axis("group", groups), Axis("channel", channels, BLOCK))),
        operands=tuple(operands),
        kind="offset_conv" if weight_zero else "conv",
        window=window,
        depth=depth,
        locate=locate,
        form=requantization.form,
        weight_zero=weight_zero,
    )


def depthwise(filtering: Filtering, requantization: Requantization, tensors: Tensors) -> Primitive | None:
    """None for the one weight that is not the sum of two int8: 255 above its zero point."""
    node, window, channels, weights = (
        filtering.node,
        filtering.window,
        filtering.groups,
        filtering.true_weights()[..., 0],
    )
    nests = window.nest(), (Axis("group", 1), Axis("channel", channels, BLOCK))
    operands = [
        window.input(tensors.input(node), channel=channels),
        window.output(tensors.output(node), channel=channels),
    ]
    padding = tensors.table(node, "padding", _zero_points(node, channels).reshape(-1, WORD), ("channel", WORD))
    slides = window.down, window.across
    if _is_int8(weights) and all(
        (s.taps, s.stride, s.dilation) == (3, 1, 1) and {s.pad, s.pad_after} <= {0, 1} for s in slides
    ):
        columns = np.pad(weights.astype(np.int8).swapaxes(1, 2), [(0, 0), (0, 0), (0, 1)])
        records = join_records(1, requantization.bias.astype("<i4"), columns, requantization.constants)
        operands += [tensors.table(node, "weights", records, ("channel", 1)), padding]
        return Depthwise3(nests=nests, operands=tuple(operands), form=requantization.form)

    kind = "depthwise" if _is_int8(weights) else "split_depthwise"
    if kind == "split_depthwise":
        weights = np.stack([weights // 2, weights - weights // 2], axis=-1)
        if not _is_int8(weights):
            return None
    taps = blocks_of(weights.astype(np.int8).reshape(1, channels, -1)).swapaxes(2, 3)
    operands.append(tensors.table(node, "weights", _pack(taps, requantization, 1)[0], ("channel", BLOCK)))
    operands += [padding] if window.is_padded else []
    return Convolution(
        nests=nests,
        operands=tuple(operands),
        kind=kind,
        window=window,
        depth=0,
        locate="taps",
        form=requantization.form,
    )


def _is_int8(values: Array) -> bool:
    return bool(values.min() >= -128 and values.max() <= 127)


def _pack(weight_blocks: Array, requantization: Requantization, groups: int) -> Array:
    """[group, block, byte]: four biases, their weights and four requantizations, as the kernel reads them."""
    bias = blocks_of(requantization.bias.astype("<i4").reshape(groups, -1))
    return join_records(2, bias, weight_blocks, blocks_of(requantization.constants.reshape(groups, -1)))


def _zero_points(node: FilterParameters, count: int) -> Array:
    return np.full(round_up(count), node.in_qs[0].tensor_zero_point, np.int8)
