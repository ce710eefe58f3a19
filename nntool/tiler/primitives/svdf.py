"""SVDF. See runtime/kernels/svdf.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops.svdf import SVDFParameters
from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.packing import join_records
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

_FLOAT_PRODUCT_CYCLES = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Svdf(Primitive):
    node: SVDFParameters
    depth: int
    memory: int

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        depth, memory = self.depth, self.memory
        each = _FLOAT_PRODUCT_CYCLES * (depth + memory) if self.node.is_float else 7 * depth + 11 * memory
        return 100 + ceil_div(tile["row"] * tile["unit"], cores) * (self.node.rank * (each + 50) + 60)


@lowers(SVDFParameters)
def lower_svdf(node: SVDFParameters, tensors: Tensors) -> list[Primitive]:
    features, times, bias = (tensors.value(node, index) for index in (1, 2, 3))
    (rows, depth), units, memory = node.in_dims[0].shape, len(bias), times.shape[1]
    parts = [bias, times, features]
    if not node.is_float:
        bias = bias - node.in_qs[4].tensor_zero_point * times.reshape(units, -1).sum(axis=1, dtype=np.int64)
        offsets = -node.in_qs[0].tensor_zero_point * features.sum(axis=1, dtype=np.int64)
        parts = [wrap_int32(bias).astype("<i4"), wrap_int32(offsets).astype("<i4"), times, features]
    records: Array = join_records(1, *(part.reshape(units, -1) for part in parts))
    records = np.pad(records, [(0, 0), (0, -records.shape[1] % WORD)])

    tensors.alias(node, output=1, input=4)
    size, history = features.itemsize, node.rank * memory * times.itemsize
    operands = (
        Operand("input", tensors.input(node), dense_extents(depth * size, row=rows), depth * size, alignment=size),
        Operand("output", tensors.output(node), dense_extents(size, row=rows, unit=units), size, alignment=size),
        Operand(
            "state",
            tensors.input(node, 4),
            dense_extents(history, row=rows, unit=units),
            history,
            alignment=times.itemsize,
            is_updated=True,
        ),
        tensors.table(node, "weights", records, ("unit", 1)),
    )
    nests = (Axis("row", rows),), (Axis("unit", units),)
    return [Svdf(nests=nests, operands=operands, node=node, depth=depth, memory=memory)]
