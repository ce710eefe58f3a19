"""The int8 dense layer. See runtime/kernels/dense.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.quantization.requantization import LINE, requantize_by_shared_line
from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div, dense_extents, round_up
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import BLOCK, interleave, join_records, split_doubles
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(Primitive):
    line: Mapping[str, int] | None  # the nn_line of every channel; None if the layer multiplies by its scale
    scale: tuple[int, int] | None  # the two words of an nn_double; None if each channel has its own
    zero_point: int
    low: int
    high: int

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return (tile["depth"] < self.axes["depth"].size) * WORD * tile["row"] * round_up(tile["channel"], BLOCK)

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        blocks = ceil_div(tile["row"] * ceil_div(tile["channel"], BLOCK), cores)
        return 100 + blocks * (10 * ceil_div(tile["depth"], WORD) + 70 + BLOCK * (20 if self.line else 60))


def dense(filtering: Filtering, tensors: Tensors) -> Dense:
    node, rows, channels, depth = filtering.node, filtering.window.across.outputs, filtering.channels, filtering.depth
    # Beyond this range every result is zero, or saturates, all the same.
    scales = split_doubles(np.clip(node.scales(), 2.0**-40, 2.0**10))
    is_shared = bool(np.all(scales == scales[0]))
    bias, line = filtering.folded_bias(), None
    if not node.weight_zero_point and (fit := requantize_by_shared_line(node, filtering.weights, bias)):
        bias, line = fit.bias, {name: int(fit.constants[0][name]) for name in LINE.names or ()}
    records = join_records(1, bias.astype("<i4"), *([] if is_shared else [scales]))
    blocks = interleave(filtering.weights.reshape(1, channels, 1, depth))[0, :, 0]
    operands: tuple[Operand, ...] = (
        Operand("input", tensors.input(node), dense_extents(row=rows, depth=depth)),
        Operand("output", tensors.output(node), dense_extents(row=rows, channel=channels)),
        tensors.table(node, "weights", blocks, ("channel", BLOCK), ("depth", WORD)),
        tensors.table(node, "biases", records, ("channel", 1)),
    )
    if node.weight_zero_point:
        offsets = interleave(np.full((1, 1, 1, depth), node.weight_zero_point, np.int8))[0, 0, 0]
        operands += (tensors.table(node, "offsets", offsets, ("depth", WORD)),)
    nests = (Axis("row", rows),), (Axis("channel", channels, BLOCK),), (Axis("depth", depth, WORD, reduces=True),)
    scale = (int(scales[0, 0]), int(scales[0, 1])) if is_shared else None
    low, high = map(int, node.output_range())
    zero_point = node.out_qs[0].tensor_zero_point
    return Dense(nests=nests, operands=operands, line=line, scale=scale, zero_point=zero_point, low=low, high=high)
