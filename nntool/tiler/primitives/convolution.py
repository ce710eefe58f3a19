"""Int8 convolution of any shape, in blocks of 4 pixels by 4 channels. See runtime/kernels/conv.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.quantization.requantization import FORM_CYCLES, Requantization
from nntool.tiler.access import WORD, Axis, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import BLOCK, blocks_of, interleave, is_int8, join_records
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window

_TABLE_ROW_BYTES = 16
_BANK_CYCLE_BYTES = 64
_BLOCKS_PER_CALL = 4
_SCRATCH_BYTES_FOR_PATCHES = 640  # for each core, unless a single block needs more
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
    def run_bytes(self) -> int:
        """What is copied to a patch in one piece: a row of taps if they lie side by side."""
        is_dense = self.window.across.dilation == self.axes["group"].size == 1
        return self.depth * (self.window.across.taps if is_dense else 1)

    @property
    def block_pixels(self) -> int:
        """That the assembly multiplies together."""
        return 1 if self.depth and self.window.down.outputs == self.window.across.outputs == 1 else BLOCK

    @property
    def most_blocks(self) -> int:
        """Of pixels, that are located together."""
        if self.locate == "patches":
            return int(np.clip(_SCRATCH_BYTES_FOR_PATCHES // self._block_scratch_bytes, 1, _BLOCKS_PER_CALL))
        return _BLOCKS_PER_CALL if self.locate == "points" else 1

    @property
    def core_scratch_bytes(self) -> int:
        return self.most_blocks * self._block_scratch_bytes

    @property
    def _block_scratch_bytes(self) -> int:
        if self.locate == "patches":
            return int(2 * _TABLE_ROW_BYTES + BLOCK * round_up(self.window.taps * self.depth))
        return (self.window.taps + 1) * _TABLE_ROW_BYTES

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return cores * self.core_scratch_bytes

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        taps = self.window.taps
        if self.locate == "patches":
            products, locating = 24 * ceil_div(taps * self.depth, WORD), self._gathering_cycles()
        else:
            depthwise_tap = 29 if self.kind == "depthwise" else 50
            products = taps * (24 * ceil_div(self.depth, WORD) + 5 if self.depth else depthwise_tap)
            locating = 55 if self.locate == "points" else 270 + 14 * taps
        pixel_blocks = ceil_div(tile["row"] * tile["column"], BLOCK)
        blocks = ceil_div(pixel_blocks * ceil_div(tile["channel"], BLOCK), cores)
        if self.weight_zero:
            locating += 45 + products // 3
        elif not self.depth and self.axes["channel"].size % _BANK_CYCLE_BYTES == 0:
            products += 8 * taps  # a channel's bytes all lie in one bank of L1
        if self.block_pixels == 1:
            products = products * 10 // 24 + 30
        block = 1.04 * (products + self.block_pixels * BLOCK * (FORM_CYCLES[self.form] + 4) + 14)
        return 200 + tile["group"] * (blocks * block + ceil_div(pixel_blocks, cores) * locating)

    def _gathering_cycles(self) -> float:
        """For a block of pixels. One whose window crosses an edge is copied alone, and ends a batch of neighbours."""
        down, across = self.window.down, self.window.across
        runs = self.window.taps * self.depth // self.run_bytes
        copying = runs * (2 + (3.5 * ceil_div(self.run_bytes, WORD) if self.run_bytes >= WORD else 2 * self.run_bytes))
        at_edges = min(
            (ceil_div(across.pad, across.stride) + ceil_div(across.pad_after, across.stride)) / across.outputs, 1
        )
        batches = 1 / self.most_blocks + BLOCK / across.outputs
        pixel = 12 + (1 - at_edges) * copying + at_edges * (100 + 40 * (runs + down.taps))
        return float(BLOCK * pixel + 150 / self.most_blocks + batches * (50 + 15 * (runs + down.taps)))


def convolution(filtering: Filtering, requantization: Requantization, tensors: Tensors) -> Convolution:
    node, window = filtering.node, filtering.window
    groups, channels, depth = filtering.groups, filtering.channels, filtering.depth
    if window.is_pointwise and window.down.outputs == 1:
        locate = "points"
    else:
        locate = "patches" if window.taps > 1 and depth % WORD and depth <= _LONGEST_GATHERED_DEPTH else "taps"
    weights, weight_zero = filtering.true_weights(), 0
    if not is_int8(weights):
        weights, weight_zero = filtering.weights, node.weight_zero_point
    segments = weights.astype(np.int8).reshape(groups, channels, 1 if locate == "patches" else window.taps, -1)
    packed = pack_blocks(interleave(segments), requantization, groups)
    operands = [
        window.input(tensors.input(node), depth, group=groups),
        window.output(tensors.output(node), group=groups, channel=channels),
        tensors.table(node, "weights", packed, ("group", 1), ("channel", BLOCK)),
    ]
    if window.is_padded:
        longest_run = depth * (window.across.taps if locate == "patches" else 1)
        operands.append(tensors.table(node, "padding", filtering.padding(longest_run)))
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


def pack_blocks(weight_blocks: Array, requantization: Requantization, groups: int) -> Array:
    """[group, block, byte]: four biases, their weights and four requantizations, as the kernel reads them."""
    bias = blocks_of(requantization.bias.astype("<i4").reshape(groups, -1))
    return join_records(2, bias, weight_blocks, blocks_of(requantization.constants.reshape(groups, -1)))
