"""Defines filters of int16 inputs by int8 weights. See conv16.h."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import INT32_MAX, reduce_multiplier
from nntool.graph.ops import FilterParameters
from nntool.graph.ops.filters import Rounding
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, Symbol, fastest, microkernels
from nntool.kernels.direct.kernel import channel_records
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.packing import blocks_of, interleave, join_records
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Sizes, Tile, ceil_div, round_up
from nntool.tiler.plan import Call

_ITEM = 2
_TABLE_ROW_BYTES = 16  # two pointers, on a 64-bit host too
_LONGEST_JOINED_DEPTH = 7

_XPULP = XPULP, "xpulp/conv16.inc", "nn_define_multiply16 {kind}, {form}"
CONVOLVE = microkernels(  # a round is four inputs of each pixel
    Microkernel("{kind}_{form}", 120, pixels=2, channels=4),
    Microkernel("{kind}_{form}", 30, *_XPULP, pixels=2, channels=4),
)
DEPTHWISE = microkernels(  # a round is a tap
    Microkernel("{kind}_{form}", 35, pixels=2, channels=4),
    Microkernel("{kind}_{form}", 16, *_XPULP, pixels=2, channels=4),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Convolution16(CKernel):
    """A Convolution16 reads a window as segments of adjacent inputs, which an indirection buffer locates."""

    bottleneck = "int16"

    multiply: Microkernel
    node: FilterParameters
    window: Window
    depth: int  # input channels of a group; 0 where each channel reads only itself
    segment_taps: int  # one, or a row of the window
    is_long: bool  # whether a sum may pass 32 bits, so that C finishes it

    @property
    def segments(self) -> int:
        return self.window.taps // self.segment_taps

    @property
    def length(self) -> int:
        """Returns the inputs in one segment."""
        return self.segment_taps * self.depth

    @property
    def core_scratch_bytes(self) -> int:
        patches = self.multiply.pixels * self.segments * self.length * _ITEM if self.segment_taps > 1 else 0
        return (1 + self.segments) * _TABLE_ROW_BYTES + patches

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return cores * self.core_scratch_bytes

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        pixels, row = tile["row"] * tile["column"], self.multiply
        locating = 190 + 40 * self.window.down.taps + 24 * self.segments
        segment = row.cycles * ceil_div(self.length, WORD) + 5 if self.depth else row.cycles
        block = self.segments * segment + (150 if self.depth else 125)
        if self.is_long:
            block += 150 + 420 * np.minimum(pixels, row.pixels) + locating * (not self.depth)
        pairs = ceil_div(pixels, row.pixels) * tile["group"]
        blocks = ceil_div(pairs * ceil_div(tile["channel"], row.channels), budget.cores)
        return 300 + 1.05 * blocks * block + ceil_div(pairs, budget.cores) * locating

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        low, high = map(int, node.output_range())
        fields: Fields = {
            "segments": self.segments,
            "length": self.length,
            "low": low,
            "high": high,
            **self.window.fields(call),
            **call.lengths("group", "channel"),
            "depth": self.depth,
            "segment_taps": self.segment_taps,
            "weights": call.views["weights"],
            "block_bytes": call.views["weights"].shape[-1],
            "padding": call.views.get("padding"),
            "scratch": call.scratch,
            "scratch_bytes": self.core_scratch_bytes,
            "is_long": int(self.is_long),
            "has_long_sums": node.has_long_sums,
            "rounding": Symbol(f"NN_{node.rounding.name}"),
        }
        shape = {"kind": "conv16" if self.depth else "depthwise16", "form": "long" if self.is_long else "short"}
        return CCall("nn_conv16", "nn_conv16_args", ("conv16_multiply.h",), fields, {"multiply": self.multiply}, shape)


@offers
def convolution16(layer: Filter, tensors: Tensors) -> Iterator[Convolution16]:
    """Yields the candidate for an int16 filter, unless even a part of a sum might pass 32 bits."""
    if layer.node.out_qs[0].dtype != np.int16:
        return
    node, window, weights = layer.node, layer.window, layer.weights
    groups, channels, depth = layer.groups, layer.channels, layer.depth
    gains = np.abs(weights.astype(np.int64)).reshape(len(weights), -1).sum(axis=1)
    if gains.max() << (15 if layer.is_depthwise else 8) > INT32_MAX:
        return

    row, segment_taps = fastest(DEPTHWISE if layer.is_depthwise else CONVOLVE, tensors.budget), 1
    raised = np.zeros(len(weights), np.int64)
    if layer.is_depthwise:
        # Coarse weights have large scales. Those of a depthwise filter are int16, with room to take a part of them.
        raised = np.clip(2 + node.multipliers()[1], 0, 7).astype(np.int64)
        raised *= _short_records(node, layer.bias, gains, raised) is not None
        groups, channels, depth = 1, groups, 0
        weights = weights << raised.reshape(-1, 1, 1, 1)
        source = window.input(tensors.input(node), _ITEM, channel=channels)
        blocks = blocks_of(weights.reshape(1, channels, -1).astype("<i2"), row.channels).swapaxes(2, 3)
    else:
        if depth % WORD and depth <= _LONGEST_JOINED_DEPTH and groups == window.across.dilation == 1:
            segment_taps = window.across.taps
        source = window.input(tensors.input(node), _ITEM * depth, group=groups)
        blocks = interleave(weights.reshape(groups, channels, -1, segment_taps * depth), row.channels)
    short = _short_records(node, layer.bias, gains, raised)
    records = channel_records(node, layer.bias) if short is None else short
    # Spare channels repeat the last, since a record of zeros has no valid shift.
    records = np.pad(records.reshape(groups, channels, -1), [(0, 0), (0, -channels % row.channels), (0, 0)], "edge")
    packed = join_records(2, blocks, blocks_of(records, row.channels))
    operands = [
        source,
        window.output(tensors.output(node), _ITEM, group=groups, channel=channels),
        tensors.table(node, "weights", packed, ("group", 1), ("channel", row.channels)),
    ]
    if window.is_padded:
        operands.append(tensors.table(node, "padding", np.zeros(round_up(segment_taps * depth or channels), np.int16)))
    yield Convolution16(
        nests=window.nests(groups, channels, row.channels),
        operands=tuple(operands),
        multiply=row,
        node=node,
        window=window,
        depth=depth,
        segment_taps=segment_taps,
        is_long=short is None,
    )


def _short_records(node: FilterParameters, bias: Array, gains: Array, raised: Array) -> Array | None:
    """Returns an nn_short_record for each channel whose weights are 2**`raised` times as large, if all are exact."""
    if node.rounding is not Rounding.REDUCED:
        return None
    multipliers, exponents = node.multipliers()
    bias, gains = bias.astype(np.float64) * 2.0**raised, gains << raised
    shifts = raised - 1 - exponents  # the high product has shifted by 16 of the reference's 15 - exponent
    if np.any(gains * 2.0**15 + np.abs(bias) > INT32_MAX) or shifts.min() < 1:
        return None
    return np.stack([bias, reduce_multiplier(multipliers) << 16, np.minimum(shifts, 31)], axis=1).astype("<i4")
