"""Operators that make each output from one element of each input. See runtime/kernels/elementwise.h."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nntool.graph.ops import BinaryParameters, MatrixAddParameters, UnaryParameters
from nntool.graph.ops.base import OperatorParameters
from nntool.quantization import tables
from nntool.tiler.access import Axis, Buffer, Extent, Operand, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

KERNEL_AXES = ("plane", "line", "item")
_ITEM_CYCLES = {"copy": 3, "lookup": 9, "lookup_word": 10, "quantize": 100, "add": 45, "add_scaled": 12, "multiply": 42}


class Scaling(NamedTuple):
    """An nn_scaling of runtime/kernels/requantize.h."""

    multiplier: int
    shift: int
    zero_point: int
    low: int
    high: int

    @classmethod
    def of(cls, node: OperatorParameters, multiplier: int, shift: int) -> "Scaling":
        low, high = map(int, node.output_range())
        return cls(multiplier, shift, node.out_qs[0].tensor_zero_point, low, high)


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Primitive):
    run: str
    scaling: Scaling | None = None
    zero_points: tuple[int, ...] = ()

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        runs = tile["plane"] * tile["line"]
        return 100 + ceil_div(runs * tile["item"], cores) * _ITEM_CYCLES[self.run] + ceil_div(runs, cores) * 70


class Strided(NamedTuple):
    """Where a buffer holds each element of a shape."""

    buffer: Buffer
    strides: Sequence[int]
    offset: int = 0
    item: int = 1


def row_major(shape: Sequence[int], item: int = 1) -> list[int]:
    return [item * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def elementwise(run: str, shape: Sequence[int], *sides: Strided, table: Operand | None = None) -> Elementwise:
    """`sides` are the output and the inputs. Axes that are contiguous in all of them become one."""
    merged: list[tuple[int, tuple[int, ...]]] = []
    for size, strides in zip(shape, zip(*(side.strides for side in sides), strict=True), strict=True):
        if merged and size > 1 and merged[-1][1] == tuple(size * stride for stride in strides):
            merged[-1] = merged[-1][0] * size, strides
        elif size > 1:
            merged.append((size, strides))
    merged = [(1, (0,) * len(sides))] * (len(KERNEL_AXES) - len(merged)) + merged
    names = [*(f"outer{index}" for index in range(len(merged) - len(KERNEL_AXES))), *KERNEL_AXES]

    operands = []
    for index, (role, side) in enumerate(zip(("output", "first", "second"), sides, strict=False)):
        extents = [Extent(name, size, strides[index]) for name, (size, strides) in zip(names, merged, strict=True)]
        in_memory_order = sorted(
            (extent for extent in extents if extent.stride), key=lambda extent: -abs(extent.stride)
        )
        operands.append(Operand(role, side.buffer, tuple(in_memory_order), side.item, side.offset, side.item))
    nest = tuple(
        Axis(name, size, single=name not in KERNEL_AXES) for name, (size, _) in zip(names, merged, strict=True)
    )
    return Elementwise(nests=(nest,), operands=(*operands, *([table] if table else [])), run=run)


@lowers(UnaryParameters)
def lower_unary(node: UnaryParameters, tensors: Tensors) -> list[Primitive]:
    source, target = node.in_qs[0], node.out_qs[0]
    if source.is_float and target.is_float:
        tensors.alias(node)
        return []
    if source.is_float:
        run, table = "quantize", tables.quantize_thresholds(node)
    else:
        run, table = "lookup_word" if target.is_float else "lookup", tables.lookup_table(node)
    sides = [
        Strided(buffer, [qtype.dtype.itemsize], item=qtype.dtype.itemsize)
        for buffer, qtype in ((tensors.output(node), target), (tensors.input(node), source))
    ]
    return [elementwise(run, [node.out_dims[0].size()], *sides, table=tensors.table(node, "table", table))]


@lowers(BinaryParameters)
def lower_binary(node: BinaryParameters, tensors: Tensors) -> list[Primitive]:
    shape = node.out_dims[0].shape
    sides = [Strided(tensors.output(node), row_major(shape))]
    for index, dim in enumerate(node.in_dims):
        own = [1] * (len(shape) - dim.rank) + dim.shape
        strides = [stride if size > 1 else 0 for size, stride in zip(own, row_major(own), strict=True)]
        sides.append(Strided(tensors.input(node, index), strides))

    scaling = Scaling.of(node, *node.multiplier())
    if not isinstance(node, MatrixAddParameters):
        zero_points = tuple(qtype.tensor_zero_point for qtype in node.in_qs)
        return [replace(elementwise("multiply", shape, *sides), scaling=scaling, zero_points=zero_points)]
    if scaled := tables.scaled_add_terms(node):
        run, terms, scaling = "add_scaled", scaled[0], Scaling.of(node, 0, scaled[1])
    else:
        run, terms = "add", tables.add_terms(node)
    table = tensors.table(node, "table", terms.astype(np.int32))
    return [replace(elementwise(run, shape, *sides, table=table), scaling=scaling)]
