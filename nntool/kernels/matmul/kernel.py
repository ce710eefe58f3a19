"""Defines the product of two tensors of matrices. See matmul.h."""

from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.filters import MatMulOpParameters
from nntool.kernels.base import CCall, CKernel
from nntool.kernels.direct.kernel import Direct, channel_records, direct_nests
from nntool.kernels.matmul.panels import BLOCK, Lines, Panels
from nntool.kernels.shared.windows import Window
from nntool.kernels.shuffle.kernel import Stored
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import (
    Axis,
    Buffer,
    Extent,
    Kernel,
    Operand,
    Sizes,
    Tile,
    dense_extents,
    in_memory_order,
    row_major,
)
from nntool.tiler.plan import Call
from nntool.tiler.tiling import cheapest

Matrices = tuple[Buffer, Array]  # with a view of the buffer's bytes, which says where each element lies


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelProduct(CKernel):
    """A PanelProduct lays two int8 matrices out as panels, and multiplies them in blocks."""

    panels: Panels

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return self.panels.scratch_bytes(tile["column"], tile["channel"])

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        return self.panels.cycles(tile["column"], tile["channel"], budget)

    def describe(self, call: Call, budget: Budget) -> CCall:
        def lines(name: str, axis: str) -> Lines:
            return Lines(call.views[name], call.spans[axis].length, call.stride(name, axis), call.stride(name, "depth"))

        return self.panels.describe(call, budget, lines("input", "column"), lines("weights", "channel"))


@lowers(MatMulOpParameters)
def lower_matmul(node: MatMulOpParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a matrix product. In the direct kernel, the first input's rows are pixels and the second's filters."""
    stored = Stored.input(node, tensors, 0), Stored.input(node, tensors, 1), Stored.output(node, tensors)
    if panels := panel_product(node, tensors.budget, *((tensor.buffer, tensor.array) for tensor in stored)):
        return [panels]
    *_, rows, channels = node.out_dims[0].shape
    window, outer = Window.of_points(rows), _outer_axes(node)
    records = tensors.table(node, "records", channel_records(node, np.zeros(channels))[0])
    nests = direct_nests(window, 1, channels, node.depth, *outer)
    return [Direct(nests=nests, operands=(*_operands(node, tensors, outer), records), node=node, window=window)]


def panel_product(node: MatMulOpParameters, budget: Budget, *matrices: Matrices) -> Kernel | None:
    """Returns the kernel for the node's inputs and output at any strides, or None if it cannot take the node."""
    if node.out_qs[0].dtype != np.int8 or not (panels := Panels.of(node, node.depth, budget)):
        return None
    (first, left), (second, right), (output, result) = matrices
    left, right = (view.mT if flips else view for view, flips in zip((left, right), node.transposed, strict=True))
    if result.shape[-1] > 1 and result.strides[-1] != 1:  # the transpose of a product is that of the transposes
        first, left, second, right, result = second, right.mT, first, left.mT, result.mT
        panels = replace(panels, zero_points=panels.zero_points[::-1])
    outer = _outer_axes(node)

    def operand(name: str, buffer: Buffer, view: Array, *axes: str) -> Operand:
        names = [*(axis.name for axis in outer), *axes][-view.ndim :]
        extents = map(Extent, names, view.shape, view.strides)
        return Operand(name, buffer, in_memory_order(extent for extent in extents if extent.size > 1))

    kernel = PanelProduct(
        nests=(
            (*outer, Axis("column", result.shape[-2], BLOCK)),
            (Axis("channel", result.shape[-1], BLOCK),),
            (Axis("depth", node.depth, node.depth, reduces=True),),
        ),
        operands=(
            operand("input", first, left, "column", "depth"),
            operand("weights", second, right, "depth", "channel"),
            operand("output", output, result, "column", "channel"),
        ),
        panels=panels,
    )
    return cheapest([kernel], budget)


def _outer_axes(node: MatMulOpParameters) -> tuple[Axis, ...]:
    return tuple(Axis(f"matrix{index}", size, single=True) for index, size in enumerate(node.out_dims[0].shape[:-2]))


def _operands(node: MatMulOpParameters, tensors: Tensors, outer: tuple[Axis, ...]) -> tuple[Operand, ...]:
    *_, rows, channels = node.out_dims[0].shape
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
    output = Operand("output", tensors.output(node), (*one_row, *dense_extents(item, **sizes)), item, alignment=item)
    return (*operands, output)
