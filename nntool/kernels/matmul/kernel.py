"""Defines the product of two tensors of matrices. See matmul.h."""

import copy
from dataclasses import dataclass
from typing import cast

import numpy as np

from nntool.graph import Array, Dim
from nntool.graph.ops.filters import FilterParameters, MatMulOpParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Field, Fields, Microkernel, fastest, microkernels
from nntool.kernels.direct.kernel import Direct, channel_records, direct_nests
from nntool.kernels.shared.microkernels import HIGH_SHIFTS, PORTABLE_FORMS
from nntool.kernels.shared.vectors import LANES, has_vectors, strips, vectorized
from nntool.kernels.shared.windows import Window
from nntool.kernels.shuffle.kernel import Stored
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.quantization.requantization import LINE, Requantization, requantize, requantize_by_scaling
from nntool.tiler.kernel import (
    WORD,
    Axis,
    Buffer,
    Extent,
    Kernel,
    Operand,
    Sizes,
    Tile,
    ceil_div,
    dense_extents,
    in_memory_order,
    round_up,
    row_major,
)
from nntool.tiler.plan import Call
from nntool.tiler.tiling import cheapest

_DEEPEST_PANEL = 2048  # sums then stay within 2^29
_BLOCK = 4  # lines
_SPANNING_WEIGHT = 513  # its products with int8 span those of any two int8 values less their zero points
_XPULP_FORMS = {"centered": 4, "centered_bent": 6, "line": 5, "high": 12, "full": 22}  # cycles for an output

FILL = microkernels(  # a round is four bytes
    Microkernel("fill_line", 20), Microkernel("fill_line", 8, XPULP, "xpulp/matmul.inc", "nn_define_fill_line")
)
MULTIPLY = microkernels(  # a round is four indexes of the depth
    Microkernel("panel_product_{form}", 182, forms=PORTABLE_FORMS),
    Microkernel(
        "panel_product_{form}", 26, XPULP, "xpulp/matmul.inc", "nn_define_panel_product {form}", forms=_XPULP_FORMS
    ),
)
Matrices = tuple[Buffer, Array]  # with a view of the buffer's bytes, which says where each element lies


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelProduct(CKernel):
    """A PanelProduct lays two int8 matrices out as panels, and multiplies them in blocks."""

    requantization: Requantization
    zero_points: tuple[int, ...]
    widens: bool  # whether the panels are int16, for vectors

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        lines = round_up(tile["column"], _BLOCK) + round_up(tile["channel"], _BLOCK)
        return lines * np.maximum(round_up(tile["depth"]) + WORD, 2 * tile["depth"] * self.widens)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        cores, words = budget.cores, ceil_div(tile["depth"], WORD)
        down, across = ceil_div(tile["column"], _BLOCK), ceil_div(tile["channel"], _BLOCK)
        if self.widens:
            fills = (strips(tile["column"]) + strips(tile["channel"])) * ceil_div(tile["depth"], cores)
            blocks = ceil_div(down * ceil_div(tile["channel"], LANES // 2), cores)
            return 250 + 9 * fills + blocks * (90 + 12 * tile["depth"])
        row, lines = fastest(MULTIPLY, budget), ceil_div(_BLOCK * down, cores) + ceil_div(_BLOCK * across, cores)
        block = 56 + _BLOCK**2 * row.forms[self.requantization.form] + row.cycles * words
        fills = lines * (45 + fastest(FILL, budget).cycles * words)
        return 300 + fills + ceil_div(down * across, cores) * block + 80 * ceil_div(down, cores)

    def describe(self, call: Call, budget: Budget) -> CCall:
        def factor(name: str, axis: str, index: int, bias: int) -> Field:
            return {
                "data": call.views[name],
                "lines": call.spans[axis].length,
                "line_stride": call.stride(name, axis),
                "depth_stride": call.stride(name, "depth"),
                "zero_point": self.zero_points[index],
                "bias": bias,
                "factor": -self.zero_points[1 - index],
            }

        depth, form, record = self.axes["depth"].size, self.requantization.form, self.requantization.constants[0]
        constants: Fields = dict(zip(record.dtype.names, record.tolist(), strict=True))
        if "span" in constants:
            constants = {"bent": {"line": {name: constants.pop(name) for name in LINE.names or ()}, **constants}}
        bias = int(self.requantization.bias[0]) + depth * self.zero_points[0] * self.zero_points[1]
        fields: Fields = {
            "constants": constants if "bent" in constants else {"scaling": constants},
            "depth": depth,
            "first": factor("input", "column", 0, bias),
            "second": factor("weights", "channel", 1, 0),
            "output": call.views["output"],
            "output_stride": call.stride("output", "column"),
            "panels": call.scratch,
        }
        loops = {"fill": fastest(FILL, budget), "multiply": fastest(MULTIPLY, budget)}
        portable = CCall("nn_matmul", "nn_matmul_args", ("matmul.h",), fields, loops, {"form": form})
        return vectorized(portable, "vector_matmul.h") if self.widens else portable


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
    if node.out_qs[0].dtype != np.int8 or node.depth > _DEEPEST_PANEL:
        return None
    (first, left), (second, right), (output, result) = matrices
    left, right = (view.mT if flips else view for view, flips in zip((left, right), node.transposed, strict=True))
    zero_points = tuple(qtype.tensor_zero_point for qtype in node.in_qs)
    if result.shape[-1] > 1 and result.strides[-1] != 1:  # the transpose of a product is that of the transposes
        first, left, second, right, result, zero_points = second, right.mT, first, left.mT, result.mT, zero_points[::-1]
    outer = _outer_axes(node)

    def operand(name: str, buffer: Buffer, view: Array, *axes: str) -> Operand:
        names = [*(axis.name for axis in outer), *axes][-view.ndim :]
        extents = map(Extent, names, view.shape, view.strides)
        return Operand(name, buffer, in_memory_order(extent for extent in extents if extent.size > 1))

    widens = has_vectors(budget) and int(node.multipliers()[1][0]) in HIGH_SHIFTS
    channel = cast(FilterParameters, copy.copy(node))  # a filter of one channel, which can reach each of the sums
    channel.out_dims = [Dim.unnamed([1])]
    spanning = channel, np.array([[_SPANNING_WEIGHT * node.depth]]), np.zeros(1, np.int64)
    requantization = requantize_by_scaling(*spanning) if widens else None
    requantization = requantization or requantize(*spanning, fastest(MULTIPLY, budget).forms)
    if requantization is None:
        return None
    panels = PanelProduct(
        nests=(
            (*outer, Axis("column", result.shape[-2], _BLOCK)),
            (Axis("channel", result.shape[-1], _BLOCK),),
            (Axis("depth", node.depth, node.depth, reduces=True),),
        ),
        operands=(
            operand("input", first, left, "column", "depth"),
            operand("weights", second, right, "depth", "channel"),
            operand("output", output, result, "column", "channel"),
        ),
        requantization=requantization,
        zero_points=zero_points,
        widens=widens,
    )
    return cheapest([panels], budget)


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
