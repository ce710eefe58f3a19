"""Sums of products in any format and of any size, one output at a time. See runtime/kernels/direct.h."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import reduce_multiplier
from nntool.graph.ops.matmul import MatMulOpParameters
from nntool.graph.ops.products import ProductParameters, Rounding
from nntool.tiler.access import Axis, Extent, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.elementwise import row_major
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import join_records, split_doubles
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Window

_SUM_BYTES = 8
_PRODUCT_CYCLES = {"int8": 11, "int16": 16, "float32": 170}


@dataclass(frozen=True, eq=False, kw_only=True)
class Direct(Primitive):
    node: ProductParameters  # has the types and the rounding
    window: Window

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        reduced = self.nests[-1]
        is_split = math.prod(tile[axis.name] for axis in reduced) < math.prod(axis.size for axis in reduced)
        return is_split * _SUM_BYTES * _outputs(tile)

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        tap = 20 + tile["depth"] * _PRODUCT_CYCLES[self.node.out_qs[0].dtype.name]
        return 200 + ceil_div(_outputs(tile), cores) * (120 + tile["tap_row"] * tile["tap_column"] * tap)


def direct(filtering: Filtering, tensors: Tensors) -> Direct:
    node, window = filtering.node, filtering.window
    groups, channels, depth = filtering.groups, filtering.channels, filtering.depth
    item, weight_item = node.out_qs[0].dtype.itemsize, filtering.weights.itemsize
    taps = {"tap_row": window.down.taps, "tap_column": window.across.taps}
    weight_extents = dense_extents(weight_item, group=groups, channel=channels, **taps, depth=depth)
    weights = tensors.constant(f"{node.name} weights", filtering.weights)
    records = channel_records(node, filtering.plain_bias()).reshape(groups, channels, -1)
    operands = (
        window.input(tensors.input(node), item, tiles_taps=True, group=groups, depth=depth),
        window.output(tensors.output(node), item, group=groups, channel=channels),
        Operand("weights", weights, weight_extents, weight_item, alignment=weight_item),
        tensors.table(node, "records", records, ("group", 1), ("channel", 1)),
    )
    return _direct(node, window, (), operands, groups, channels, depth)


@lowers(MatMulOpParameters)
def lower_matmul(node: MatMulOpParameters, tensors: Tensors) -> list[Primitive]:
    """The first input's rows are a row of pixels, and the second's columns are filters."""
    *batch, rows, channels = node.out_dims[0].shape
    outer = tuple(Axis(f"matrix{index}", size, single=True) for index, size in enumerate(batch))
    one_row = Extent("image", 1, 0), Extent("row", 1, 0)
    operands = []
    for index, (name, axes) in enumerate((("input", ["column", "depth"]), ("weights", ["depth", "channel"]))):
        shape, item = node.in_dims[index].shape, node.in_qs[index].dtype.itemsize
        names = [*(axis.name for axis in outer), *axes[:: -1 if node.transposed[index] else 1]][-len(shape) :]
        extents = map(Extent, names, shape, row_major(shape, item))
        followed = (extent for extent in extents if extent.size > 1 or extent.axis in axes)
        operands.append(Operand(name, tensors.input(node, index), (*one_row, *followed), item, alignment=item))
    item = node.out_qs[0].dtype.itemsize
    sizes = {axis.name: axis.size for axis in outer} | {"column": rows, "channel": channels}
    operands.append(
        Operand("output", tensors.output(node), (*one_row, *dense_extents(item, **sizes)), item, alignment=item)
    )
    operands.append(tensors.table(node, "records", channel_records(node, np.zeros(channels))[0]))
    return [_direct(node, Window.of_points(rows), outer, tuple(operands), 1, channels, node.depth)]


def _direct(
    node: ProductParameters,
    window: Window,
    outer: tuple[Axis, ...],
    operands: tuple[Operand, ...],
    groups: int,
    channels: int,
    depth: int,
) -> Direct:
    reduced = {"tap_row": window.down.taps, "tap_column": window.across.taps, "depth": depth}
    nests = (
        (*outer, *window.nest()),
        (Axis("group", groups), Axis("channel", channels)),
        tuple(Axis(name, size, reduces=True) for name, size in reduced.items()),
    )
    return Direct(nests=nests, operands=operands, node=node, window=window)


def _outputs(tile: Mapping[str, Sizes]) -> Sizes:
    return tile["row"] * tile["column"] * tile["group"] * tile["channel"]


def channel_records(node: ProductParameters, bias: Array) -> Array:
    """[channel, byte]: a float bias, or an nn_record."""
    if node.is_float:
        return join_records(1, bias.astype("<f4"))
    if node.rounding is Rounding.DOUBLE:
        # Beyond this range every result is zero, or saturates, all the same.
        scales = split_doubles(np.clip(node.scales(), 2.0**-70, 2.0**17))
    else:
        multipliers, shifts = node.multipliers()
        scales = np.stack(
            [reduce_multiplier(multipliers) if node.has_long_sums else multipliers, shifts], axis=1
        ).astype("<i4")
    return join_records(1, bias.astype("<i8"), scales)
