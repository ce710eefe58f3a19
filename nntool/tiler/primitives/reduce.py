"""The mean over any axes. See runtime/kernels/reduce.h."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops import GlobalPoolingParameters
from nntool.tiler.access import WORD, Axis, Buffer, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.copies import copy
from nntool.tiler.primitives.elementwise import Scaling, row_major
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Primitive):
    bias: int
    scaling: Scaling

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return (tile["depth"] < self.axes["depth"].size) * WORD * tile["line"] * tile["item"]

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return 100 + ceil_div(tile["line"] * tile["item"], cores) * (7 * tile["depth"] + 60)


@lowers(GlobalPoolingParameters)
def lower_mean(node: GlobalPoolingParameters, tensors: Tensors) -> list[Primitive]:
    shape, source, count = node.in_dims[0].shape, tensors.input(node), node.count
    reduced = [axis for axis in node.axis if shape[axis] > 1]
    items = math.prod(shape[reduced[-1] + 1 :]) if reduced else 1
    primitives = []
    if reduced and math.prod(shape[reduced[0] : reduced[-1] + 1]) != count:
        # The kernel reduces one run of axes, so the kept axes between them move to the front.
        order = sorted(range(len(shape)), key=lambda axis: 2 if axis > reduced[-1] else axis in reduced)
        strides = dict(zip(order, row_major([shape[axis] for axis in order]), strict=True))
        gathered = Buffer(f"{node.name} input", source.size)
        primitives.append(copy(source, shape, 1, gathered, [strides[axis] for axis in range(len(shape))]))
        source = gathered

    lines = source.size // count // items
    operands = (
        Operand("input", source, dense_extents(line=lines, depth=count, item=items)),
        Operand("output", tensors.output(node), dense_extents(line=lines, item=items)),
    )
    nests = (Axis("line", lines), Axis("item", items)), (Axis("depth", count, reduces=True),)
    bias = int(wrap_int32(-count * node.in_qs[0].tensor_zero_point))
    return [*primitives, Mean(nests=nests, operands=operands, bias=bias, scaling=Scaling.of(node, *node.multiplier()))]
