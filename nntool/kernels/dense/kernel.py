"""Defines the int8 dense layer. See dense.h."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.kernels.base import (
    XPULP,
    CCall,
    CKernel,
    Fields,
    Microkernel,
    fastest,
    is_scalar,
    microkernels,
    reduction_fields,
)
from nntool.kernels.dense.scaling import DenseScaling, by_line, by_scales
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.packing import interleave
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Operand, Sizes, Tile, ceil_div, dense_extents, round_up
from nntool.tiler.plan import Call

DOT_CHANNELS = 4
DOT = microkernels(  # a round is a word of the input. The recurrent kernels call it too
    Microkernel("dot", 52, channels=DOT_CHANNELS),
    Microkernel("dot", 10, XPULP, "xpulp/dense.inc", "nn_define_dot", channels=DOT_CHANNELS),
)
WIDE_DOT = Microkernel("dot_wide", 199, channels=16)
_PACKED_DOT = {  # by the bits of a weight
    bits: microkernels(
        Microkernel(f"dot_{bits}", portable, channels=DOT_CHANNELS),
        Microkernel(
            f"dot_{bits}", xpulp, XPULP, "xpulp/dense.inc", f"nn_define_packed_dot {bits}", channels=DOT_CHANNELS
        ),
    )
    for bits, portable, xpulp in ((4, 51, 11), (2, 47, 12))
}
_FINISH_Q31 = microkernels(  # a round is an output
    Microkernel("finish_q31", 20),
    Microkernel("finish_q31", 20, XPULP, "xpulp/dense.inc", "nn_define_finish_q31"),
)
_OUTPUT_CYCLES = {"line": 20, "q31": 20, "double": 60}
_LONGEST_PACKED_ROW = 2**17 - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(CKernel):
    """A Dense multiplies one input row at a time by blocks of channels. A long row may take several tiles."""

    bottleneck = "dense"

    dot: Microkernel
    bits: int  # of a stored weight
    scaling: DenseScaling

    @property
    def code_key(self) -> str:
        return super().code_key if self.bits == 8 else f"Dense of {self.bits} bits"

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        sums = tile["row"] * round_up(tile["channel"], self.dot.channels)
        return (tile["depth"] < self.axes["depth"].size) * WORD * sums

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        blocks = ceil_div(tile["row"] * ceil_div(tile["channel"], self.dot.channels), budget.cores)
        requantizing = self.dot.channels * _OUTPUT_CYCLES[self.scaling.form]
        return 130 + blocks * (self.dot.cycles * ceil_div(tile["depth"], WORD) + 70 + requantizing)

    def suits_table_loop(self, tiles: int) -> bool:
        return True  # it reads each weight once

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {
            **call.views,
            **call.lengths("row", "channel"),
            "input_stride": call.stride("input", "row"),
            "output_stride": call.stride("output", "row"),
            "block_stride": call.stride("weights", "channel"),
            **reduction_fields(call),
            "carried": call.scratch or call.views["output"],  # never NULL, so a table loop has one kind of call
            **self.scaling.fields,
        }
        form, suffix = self.scaling.form, "_wide" if self.dot is WIDE_DOT else ""
        loops = {"dot": self.dot} | ({"finish": fastest(_FINISH_Q31, budget)} if form == "q31" else {})
        header = f"dense{suffix}.h" if self.bits == 8 else "dense_packed.h"
        return CCall(f"nn_dense_{form}{suffix}", "nn_dense_args", (header,), fields, loops)


@offers
def dense(layer: Filter, tensors: Tensors) -> Iterator[Dense]:
    """Yields the candidates for an int8 dense layer."""
    if not (layer.is_int8 and layer.rounds_in_double):
        return
    node, rows, channels, depth = layer.node, layer.window.across.outputs, layer.channels, layer.depth
    line, scales = by_line(layer), functools.cache(lambda: by_scales(layer))
    for dot, bits, zero_point in _dots(layer, tensors):
        scaling = line if line and not zero_point else scales()
        blocks = _blocks((layer.true_weights() + zero_point).reshape(channels, depth), dot.channels, bits)
        per = WORD * 8 // bits
        operands: tuple[Operand, ...] = (
            Operand("input", tensors.input(node), dense_extents(row=rows, depth=depth)),
            Operand("output", tensors.output(node), dense_extents(row=rows, channel=channels)),
            tensors.table(node, "weights", blocks, ("channel", dot.channels), ("depth", per)),
            tensors.table(node, "biases", scaling.records, ("channel", 1)),
        )
        if zero_point:
            offsets = _blocks(np.full((1, depth), zero_point), dot.channels, bits)[0]
            operands += (tensors.table(node, "offsets", offsets, ("depth", per)),)
        axes = Axis("row", rows), Axis("channel", channels, dot.channels), Axis("depth", depth, per, reduces=True)
        nests = tuple((axis,) for axis in axes)
        yield Dense(nests=nests, operands=operands, dot=dot, bits=bits, scaling=scaling)


def _dots(layer: Filter, tensors: Tensors) -> Iterator[tuple[Microkernel, int, int]]:
    """Yields each microkernel that can take the layer, with the bits and the zero point of its weights."""
    zero_point, weights = layer.node.weight_zero_point, layer.true_weights()
    yield fastest(DOT, tensors.budget), 8, zero_point
    keeps_size = (
        round_up(layer.channels, WIDE_DOT.channels) == round_up(layer.channels, DOT_CHANNELS) and not zero_point
    )
    if is_scalar(tensors.budget) and (keeps_size or tensors.may_grow_weights):
        yield WIDE_DOT, 8, zero_point
    least, most = min(int(weights.min()), 0), max(int(weights.max()), 0)
    for bits, rows in _PACKED_DOT.items():
        if most - least < 2**bits and layer.depth <= _LONGEST_PACKED_ROW:
            half = 2 ** (bits - 1)
            yield fastest(rows, tensors.budget), bits, int(np.clip(0, -half - least, half - 1 - most))


def _blocks(weights: Array, channels: int, bits: int) -> Array:
    """Reorders [channel, input] to [block, round, channel of the block, byte], with fields of so many bits."""
    fields = 8 // bits
    filled = np.pad(weights, [(0, 0), (0, -weights.shape[1] % (WORD * fields))]).astype(np.uint8) & (2**bits - 1)
    words = filled.reshape(len(weights), -1, fields, WORD) << (bits * np.arange(fields, dtype=np.uint8))[:, np.newaxis]
    return np.asarray(interleave(words.sum(axis=2, dtype=np.uint8).reshape(1, len(weights), 1, -1), channels)[0, :, 0])
