"""Defines the int8 dense layer. See dense.h."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.filters import FcParameters, Rounding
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
from nntool.kernels.shared.packing import blocks_of, interleave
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


class Packing(NamedTuple):
    """A Packing is a microkernel and its weights, [channel, input]. Each stands for (weight - zero_point) * step."""

    dot: Microkernel
    bits: int
    weights: Array
    zero_point: int
    steps: Array | None = None  # for each channel; None where all are 1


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
    if not (layer.is_int8 and isinstance(layer.node, FcParameters)) or layer.node.rounding is Rounding.TWICE:
        return
    node, rows, channels, depth = layer.node, layer.window.across.outputs, layer.channels, layer.depth
    line, scales = by_line(layer), functools.cache(lambda: by_scales(layer))
    for dot, bits, weights, zero_point, steps in _packings(layer, tensors):
        if not (layer.rounds_in_double or (line and not zero_point)):
            continue  # an integer network's layer has no scales to fall back on
        scaling = line if line and not zero_point else scales()
        blocks = dot_blocks(weights, dot.channels, bits)
        per = WORD * 8 // bits
        operands: tuple[Operand, ...] = (
            Operand("input", tensors.input(node), dense_extents(row=rows, depth=depth)),
            Operand("output", tensors.output(node), dense_extents(row=rows, channel=channels)),
            tensors.table(node, "weights", blocks, ("channel", dot.channels), ("depth", per)),
            tensors.table(node, "biases", scaling.records, ("channel", 1)),
        )
        if zero_point:
            offsets = dot_blocks(np.full((1, depth), zero_point), dot.channels, bits)[0]
            operands += (tensors.table(node, "offsets", offsets, ("depth", per)),)
        if steps is not None:
            operands += (tensors.table(node, "steps", blocks_of(steps[np.newaxis], WORD)[0], ("channel", WORD)),)
        axes = Axis("row", rows), Axis("channel", channels, dot.channels), Axis("depth", depth, per, reduces=True)
        nests = tuple((axis,) for axis in axes)
        yield Dense(nests=nests, operands=operands, dot=dot, bits=bits, scaling=scaling)


def _packings(layer: Filter, tensors: Tensors) -> Iterator[Packing]:
    """Yields each microkernel that can take the layer, with the weights that it reads."""
    zero_point, stored = layer.node.weight_zero_point, layer.weights.reshape(layer.channels, -1)
    yield Packing(fastest(DOT, tensors.budget), 8, stored, zero_point)
    keeps_size = round_up(len(stored), WIDE_DOT.channels) == round_up(len(stored), DOT_CHANNELS) and not zero_point
    if is_scalar(tensors.budget) and (keeps_size or tensors.may_grow_weights):
        yield Packing(WIDE_DOT, 8, stored, zero_point)
    weights = layer.true_weights().reshape(stored.shape)
    yield from packed_dots(weights, tensors)
    steps = np.maximum(np.gcd.reduce(weights, axis=1), 1)
    for packing in packed_dots(weights // steps[:, np.newaxis], tensors) if steps.max() > 1 else ():
        yield packing._replace(steps=steps.astype(np.uint8))


def packed_dots(weights: Array, tensors: Tensors) -> Iterator[Packing]:
    """Yields the packings of [channel, input] in 4 or 2 bits. The zero point is 0 unless they need one to fit."""
    least, most = min(int(weights.min()), 0), max(int(weights.max()), 0)
    for bits, rows in _PACKED_DOT.items():
        if most - least < 2**bits and weights.shape[1] <= _LONGEST_PACKED_ROW:
            zero_point = int(np.clip(0, -(2 ** (bits - 1)) - least, 2 ** (bits - 1) - 1 - most))
            yield Packing(fastest(rows, tensors.budget), bits, weights + zero_point, zero_point)


def dot_blocks(weights: Array, channels: int, bits: int) -> Array:
    """Reorders [channel, input] to [block, round, channel of the block, byte], with fields of so many bits."""
    fields = 8 // bits
    filled = np.pad(weights, [(0, 0), (0, -weights.shape[1] % (WORD * fields))]).astype(np.uint8) & (2**bits - 1)
    words = filled.reshape(len(weights), -1, fields, WORD) << (bits * np.arange(fields, dtype=np.uint8))[:, np.newaxis]
    return np.asarray(interleave(words.sum(axis=2, dtype=np.uint8).reshape(1, len(weights), 1, -1), channels)[0, :, 0])
