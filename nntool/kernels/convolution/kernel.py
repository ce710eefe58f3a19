"""Defines the int8 convolution of any shape, which also takes depthwise filters and dense layers. See conv.h."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nntool.kernels.base import (
    XPULP,
    CCall,
    CKernel,
    Fields,
    Microkernel,
    Symbol,
    fastest,
    fastest_by_symbol,
    is_scalar,
)
from nntool.kernels.convolution.microkernels import COPY_RUNS, MULTIPLY, Multiply
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.packing import blocks_of, join_records
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.expr import maximum, minimum
from nntool.tiler.kernel import WORD, Sizes, Tile, ceil_div, round_up
from nntool.tiler.plan import Call
from nntool.tiler.tiling import least_l1_bytes

_TABLE_PIXELS = 4  # a row of the indirection buffer has an entry for each
_TABLE_ROW_BYTES = 16
_BANK_CYCLE_BYTES = 64
_BLOCKS_PER_CALL = 4
_MERGED_BLOCKS_PER_CALL = 6
_SCRATCH_BYTES_FOR_PATCHES = 640  # for each core, unless a single block needs more
_LONGEST_GATHERED_DEPTH = 7
_LONG_SUM = 128  # products for each output


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution(CKernel):
    """A Convolution filters blocks of pixels by blocks of channels. An indirection buffer locates their inputs."""

    multiply: Multiply
    window: Window
    depth: int  # input channels of a group; 0 where each channel reads only itself
    locate: str  # how the indirection buffer is filled: "points" or "patches" (conv_locate.h), or "taps" (conv_taps.h)
    form: str
    weight_zero: int
    merges_taps: bool  # whether a row of taps inside the input is one segment
    gathers_edges: bool = False  # whether a window that crosses a side is copied, so that its taps merge too

    @property
    def run_bytes(self) -> int:
        """Returns how much is copied to a patch in one piece: a row of taps, if they lie side by side."""
        is_dense = self.window.across.dilation == self.axes["group"].size == 1
        return self.depth * (self.window.across.taps if is_dense else 1)

    @property
    def most_blocks(self) -> int:
        """Returns how many blocks of pixels are located together, at most."""
        if self.locate == "patches":
            return int(np.clip(_SCRATCH_BYTES_FOR_PATCHES // self._block_scratch_bytes, 1, _BLOCKS_PER_CALL))
        if self.locate == "points":
            return _BLOCKS_PER_CALL
        return _MERGED_BLOCKS_PER_CALL if self.merges_taps else 1

    @property
    def _block_scratch_bytes(self) -> int:
        if self.locate == "patches":
            return int(2 * _TABLE_ROW_BYTES + _TABLE_PIXELS * round_up(self.window.taps * self.depth))
        return ((self.window.down.taps if self.merges_taps else self.window.taps) + 1) * _TABLE_ROW_BYTES

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return cores * self._core_scratch_bytes(self._room(tile["column"], np.minimum, np.maximum))

    def _core_scratch_bytes(self, room: Any) -> Any:
        return room * self._block_scratch_bytes + self.gathers_edges * self.window.taps * self.depth

    def _room(self, columns: Any, least: Callable[..., Any], most: Callable[..., Any]) -> Any:
        """Returns the blocks that a core's scratch holds. A narrow tile gets only what one that is not merged needs."""
        if not self.merges_taps:
            return self.most_blocks
        unmerged = ceil_div(self.window.taps + 1, self.window.down.taps + 1)
        return most(least(columns // _TABLE_PIXELS - 2, self.most_blocks), unmerged)

    @property
    def bottleneck(self) -> str:
        if not self.depth:
            return "depthwise"
        return "short_sums" if self.window.taps * self.depth < _LONG_SUM else "kernel"

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        taps, row = self.window.taps, self.multiply
        next_tap, next_block = (5, 14) if row.pixels > 1 else (2, 44)
        if self.locate == "patches":
            products, locating = row.cycles * ceil_div(taps * self.depth, WORD), self._gathering_cycles(budget)
        else:
            products = taps * (row.cycles * ceil_div(self.depth, WORD) + next_tap if self.depth else row.cycles)
            locating = 55 if self.locate == "points" else 270 + 14 * taps
        if self.merges_taps:
            crossing = (self.window.across.pad > 0) + (self.window.across.pad_after > 0) + 0.25
            at_sides, rows = np.minimum(crossing * _TABLE_PIXELS / tile["column"], 1), self.window.down.taps
            products = products - (1 if self.gathers_edges else 1 - at_sides) * next_tap * (taps - rows)
            locating = 15 * rows + at_sides * (300 + 0.6 * taps * self.depth if self.gathers_edges else locating + 100)
        pixel_blocks = ceil_div(tile["row"] * tile["column"], _TABLE_PIXELS)
        blocks = ceil_div(pixel_blocks * ceil_div(tile["channel"], row.channels), budget.cores)
        if self.window.is_padded and not self.depth:
            locating += 150 + 20 * taps  # to point taps at the padding, which counts only beside so few products
        if self.weight_zero:
            locating = locating + 45 + products / 3
        elif not self.depth and self.axes["channel"].size % _BANK_CYCLE_BYTES == 0:
            products += 8 * taps  # a channel's bytes all lie in one bank of L1
        block = 1.04 * (products + row.pixels * row.channels * (row.forms[self.form] + 4) + next_block)
        return 200 + tile["group"] * (blocks * block + ceil_div(pixel_blocks, budget.cores) * locating)

    def _gathering_cycles(self, budget: Budget) -> float:
        """Estimates a block's patches. A window that crosses an edge is copied alone, and ends a batch of them."""
        down, across = self.window.down, self.window.across
        runs = self.window.taps * self.depth // self.run_bytes
        by_words = fastest(COPY_RUNS, budget).cycles * ceil_div(self.run_bytes, WORD)
        copying = runs * (2 + (by_words if self.run_bytes >= WORD else 2 * self.run_bytes))
        crossing = ceil_div(across.pad, across.stride) + ceil_div(across.pad_after, across.stride)
        at_edges = min(crossing / across.outputs, 1)
        batches = 1 / self.most_blocks + _TABLE_PIXELS / across.outputs
        pixel = 12 + (1 - at_edges) * copying + at_edges * (100 + 40 * (runs + down.taps))
        return float(_TABLE_PIXELS * pixel + 150 / self.most_blocks + batches * (50 + 15 * (runs + down.taps)))

    def describe(self, call: Call, budget: Budget) -> CCall:
        room = self._room(call.spans["column"].length, minimum, maximum)
        fields: Fields = {
            **self.window.fields(call),
            **call.lengths("group", "channel"),
            "depth": self.depth,
            "weight_zero": self.weight_zero,
            "weights": call.views["weights"],
            "padding": call.views.get("padding"),
            "block_bytes": call.views["weights"].shape[-1],
            "scratch": call.scratch,
            "scratch_bytes": self._core_scratch_bytes(room),
            "most_blocks": room,
            "merges_taps": int(self.merges_taps),
            "locate": Symbol(f"nn_locate_{self.locate}"),
        }
        loops: dict[str, Microkernel] = {"multiply": self.multiply}
        if self.locate == "patches":
            fields["run"], loops["copy_runs"] = self.run_bytes, fastest(COPY_RUNS, budget)
        elif self.gathers_edges:
            loops["copy_runs"] = fastest(COPY_RUNS, budget)
        shape = {"form": self.form, "run": self.depth if self.gathers_edges else self.run_bytes}
        return CCall(
            "nn_conv", "nn_conv_args", ("conv_locate.h", "conv_taps.h", "conv_multiply.h"), fields, loops, shape
        )


def _merges_taps(layer: Filter) -> bool:
    return layer.groups == layer.window.across.dilation == 1 and layer.depth % WORD == 0


def _may_gather_edges(layer: Filter, tensors: Tensors) -> bool:
    """Tells whether one window at most crosses each side, and is small. Only XpulpV2 copies it fast enough."""
    down, across = layer.window.down, layer.window.across
    is_small = layer.window.taps * layer.depth <= _SCRATCH_BYTES_FOR_PATCHES and down.dilation == 1
    crosses_once = across.outputs >= _TABLE_PIXELS and 0 < max(across.pad, across.pad_after) <= across.stride
    return is_small and crosses_once and tensors.may_take_scratch and tensors.budget.target.tuned_for >= XPULP


@offers
def convolutions(layer: Filter, tensors: Tensors) -> Iterator[Convolution]:
    """Yields a candidate for each format that can hold the weights of an int8 filter."""
    node, window, depth = layer.node, layer.window, 0 if layer.is_depthwise else layer.depth
    groups, channels = (layer.groups, layer.channels) if depth else (1, layer.groups)
    if depth and window.is_pointwise and window.down.outputs == 1:
        locate = "points"
    else:
        locate = "patches" if window.taps > 1 and depth % WORD and depth <= _LONGEST_GATHERED_DEPTH else "taps"
    is_one_pixel = window.down.outputs == window.across.outputs == 1
    if locate == "points" and groups == 1 and not is_one_pixel and tensors.budget.target.tuned_for >= XPULP:
        return  # the pointwise kernel is as fast on any of these, and a network then needs only its code
    rows = [row for row in MULTIPLY if layer.is_int8 and (row.pixels > 1 or is_one_pixel)]
    if layer.rounds_in_double or not is_scalar(tensors.budget):  # other kernels have the better loop for one pixel
        rows = [row for row in rows if row.pixels > 1 or row.features]
    for row in fastest_by_symbol(rows, tensors.budget):
        weights = row.pack(layer, 1 if locate == "patches" else window.taps, row.channels)
        if weights is None or (requantization := layer.requantization(row)) is None:
            continue
        # A block is its biases, its weights and its requantizations.
        bias = blocks_of(requantization.bias.astype("<i4").reshape(groups, -1), row.channels)
        constants = blocks_of(requantization.constants.reshape(groups, -1), row.channels)
        packed = join_records(2, bias, weights.blocks, constants)
        if depth:
            operands = [
                window.input(tensors.input(node), depth, group=groups),
                window.output(tensors.output(node), group=groups, channel=channels),
                tensors.table(node, "weights", packed, ("group", 1), ("channel", row.channels)),
            ]
            if window.is_padded:
                longest_run = depth * (window.across.taps if locate == "patches" or _merges_taps(layer) else 1)
                operands.append(tensors.table(node, "padding", layer.padding(longest_run)))
        else:
            operands = layer.depthwise_operands(tensors, packed[0], row.channels)[: 3 + window.is_padded]
        kernel = Convolution(
            nests=window.nests(groups, channels, row.channels),
            operands=tuple(operands),
            multiply=row,
            window=window,
            depth=depth,
            locate=locate,
            form=requantization.form,
            weight_zero=weights.zero_point,
            merges_taps=locate == "taps" and _merges_taps(layer),
        )
        yield kernel
        if kernel.merges_taps and _may_gather_edges(layer, tensors):
            yield replace(kernel, gathers_edges=True)
        if kernel.merges_taps and least_l1_bytes(kernel, tensors.budget) > tensors.budget.l1:
            short_padding = [tensors.table(node, "padding", layer.padding(depth))] if window.is_padded else []
            yield replace(kernel, merges_taps=False, operands=(*operands[:3], *short_padding))
