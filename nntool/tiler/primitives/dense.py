"""The dense layer. See runtime/kernels/dense.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.ops import FcParameters
from nntool.quantization.requantization import requantize_by_line
from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div, dense_extents, round_up
from nntool.tiler.primitives.convolution import convolution, folded_bias
from nntool.tiler.primitives.packing import BLOCK, interleave, join_records
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window

# The convolution kernel is twice as fast on blocks of four rows, but it holds whole rows in L1.
_FEWEST_ROWS_FOR_BLOCKS = 3
_DEEPEST_ROW_FOR_BLOCKS = 2048


@dataclass(frozen=True, eq=False, kw_only=True)
class Dense(Primitive):
    scale: tuple[int, int] | None  # the two words of an nn_double; None if each channel has its own
    zero_point: int
    low: int
    high: int

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return (tile["depth"] < self.axes["depth"].size) * WORD * tile["row"] * round_up(tile["channel"], BLOCK)

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        blocks = ceil_div(tile["row"] * ceil_div(tile["channel"], BLOCK), cores)
        return 100 + blocks * (10 * ceil_div(tile["depth"], WORD) + 70 + BLOCK * 60)


@lowers(FcParameters)
def lower_dense(node: FcParameters, tensors: Tensors) -> list[Primitive]:
    weights, bias = tensors.value(node, 1), folded_bias(node, tensors)
    channels, depth = weights.shape
    rows = node.in_dims[0].size() // depth
    if rows >= _FEWEST_ROWS_FOR_BLOCKS and depth <= _DEEPEST_ROW_FOR_BLOCKS:
        line = requantize_by_line(node, weights, bias)
        if line is not None:
            return [convolution(node, tensors, Window.of_points(rows), weights, line, groups=1)]

    scales = _split_doubles(node.scales())
    is_shared = bool(np.all(scales == scales[0]))
    records = join_records(1, bias.astype("<i4"), *([] if is_shared else [scales]))
    blocks = interleave(weights.reshape(1, channels, 1, depth))[0, :, 0]
    operands = (
        Operand("input", tensors.input(node), dense_extents(row=rows, depth=depth)),
        Operand("output", tensors.output(node), dense_extents(row=rows, channel=channels)),
        tensors.table(node, "weights", blocks, ("channel", BLOCK), ("depth", WORD)),
        tensors.table(node, "biases", records, ("channel", 1)),
    )
    nests = (Axis("row", rows),), (Axis("channel", channels, BLOCK),), (Axis("depth", depth, WORD, reduces=True),)
    scale = (int(scales[0, 0]), int(scales[0, 1])) if is_shared else None
    low, high = map(int, node.output_range())
    zero_point = node.out_qs[0].tensor_zero_point
    return [Dense(nests=nests, operands=operands, scale=scale, zero_point=zero_point, low=low, high=high)]


def _split_doubles(scales: Array) -> Array:
    """[channel, word] of nn_double. Beyond the clipped range every result is zero, or saturates, all the same."""
    fraction, exponent = np.frexp(np.clip(scales, 2.0**-40, 2.0**10))
    mantissa, shift = (fraction * 2.0**53).astype(np.int64), 53 - 33 - exponent.astype(np.int64)
    return np.stack([mantissa & 0xFFFFFFFF, mantissa >> 32 | shift << 24], axis=1).astype("<u4")
