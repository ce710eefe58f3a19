"""Defines the int8 dense layer. See dense.h."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import FilterParameters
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
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.packing import interleave, join_records, split_doubles
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.quantization.requantization import LINE, requantize_by_shared_line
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
_LONGEST_PACKED_ROW = 2**17 - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(CKernel):
    """A Dense multiplies one input row at a time by blocks of channels. A long row may take several tiles."""

    bottleneck = "dense"

    dot: Microkernel
    bits: int  # of a stored weight
    line: Mapping[str, int] | None  # the nn_line of every channel; None if the layer multiplies by its scale
    scale: tuple[int, int] | None  # the two words of an nn_double; None if each channel has its own
    node: FilterParameters

    @property
    def code_key(self) -> str:
        return super().code_key if self.bits == 8 else f"Dense of {self.bits} bits"

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        sums = tile["row"] * round_up(tile["channel"], self.dot.channels)
        return (tile["depth"] < self.axes["depth"].size) * WORD * sums

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        blocks = ceil_div(tile["row"] * ceil_div(tile["channel"], self.dot.channels), budget.cores)
        requantizing = self.dot.channels * (20 if self.line else 60)
        return 100 + blocks * (self.dot.cycles * ceil_div(tile["depth"], WORD) + 70 + requantizing)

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
        }
        if self.line:
            fields["line"] = self.line
        else:
            fields |= {"per_channel": int(self.scale is None), "zero_point": self.node.out_qs[0].tensor_zero_point}
            fields["low"], fields["high"] = map(int, self.node.output_range())
            fields["scale"] = dict(zip(("low", "high_and_shift"), self.scale or (0, 0), strict=True))
        function = "nn_dense_line" if self.line else "nn_dense"
        suffix = "_wide" if self.dot is WIDE_DOT else ""
        header = f"dense{suffix}.h" if self.bits == 8 else "dense_packed.h"
        return CCall(function + suffix, "nn_dense_args", (header,), fields, {"dot": self.dot})


@offers
def dense(layer: Filter, tensors: Tensors) -> Iterator[Dense]:
    """Yields the candidates for an int8 dense layer."""
    if not (layer.is_int8 and layer.rounds_in_double):
        return
    node, rows, channels, depth = layer.node, layer.window.across.outputs, layer.channels, layer.depth
    # Beyond this range every result is zero, or saturates, all the same.
    scales = split_doubles(np.clip(node.scales(), 2.0**-40, 2.0**10))
    is_shared = bool(np.all(scales == scales[0]))
    scale = (int(scales[0, 0]), int(scales[0, 1])) if is_shared else None
    bias = layer.folded_bias()
    shared_line = requantize_by_shared_line(node, layer.true_weights(), bias)
    for dot, bits, zero_point in _dots(layer, tensors):
        fit = None if zero_point else shared_line
        line = fit and {name: int(fit.constants[0][name]) for name in LINE.names or ()}
        records = join_records(1, (fit.bias if fit else bias).astype("<i4"), *([] if is_shared else [scales]))
        blocks = _blocks((layer.true_weights() + zero_point).reshape(channels, depth), dot.channels, bits)
        per = WORD * 8 // bits
        operands: tuple[Operand, ...] = (
            Operand("input", tensors.input(node), dense_extents(row=rows, depth=depth)),
            Operand("output", tensors.output(node), dense_extents(row=rows, channel=channels)),
            tensors.table(node, "weights", blocks, ("channel", dot.channels), ("depth", per)),
            tensors.table(node, "biases", records, ("channel", 1)),
        )
        if zero_point:
            offsets = _blocks(np.full((1, depth), zero_point), dot.channels, bits)[0]
            operands += (tensors.table(node, "offsets", offsets, ("depth", per)),)
        axes = Axis("row", rows), Axis("channel", channels, dot.channels), Axis("depth", depth, per, reduces=True)
        nests = tuple((axis,) for axis in axes)
        yield Dense(nests=nests, operands=operands, dot=dot, bits=bits, line=line, scale=scale, node=node)


def _dots(layer: Filter, tensors: Tensors) -> Iterator[tuple[Microkernel, int, int]]:
    """Yields each microkernel that can take the layer, with the bits and the zero point of the weights that it reads."""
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
