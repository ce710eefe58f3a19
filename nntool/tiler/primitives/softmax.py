"""Softmax over whole rows. See runtime/kernels/softmax.h."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.graph.ops import SoftMaxParameters
from nntool.tiler.access import Axis, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class Softmax(Primitive):
    length: int

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return 50 + ceil_div(tile["row"], cores) * (200 + 55 * self.length)


@lowers(SoftMaxParameters)
def lower_softmax(node: SoftMaxParameters, tensors: Tensors) -> list[Primitive]:
    length = node.in_dims[0].shape[-1]
    rows = node.in_dims[0].size() // length
    extents = dense_extents(length, row=rows)
    operands = (
        Operand("input", tensors.input(node), extents, length),
        Operand("output", tensors.output(node), extents, length),
        tensors.table(node, "table", node.exp_table().astype(np.int32)),
    )
    return [Softmax(nests=((Axis("row", rows),),), operands=operands, length=length)]
