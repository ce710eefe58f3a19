"""Operators that only move values, as strided copies of bytes."""

from collections.abc import Sequence

import numpy as np

from nntool.graph.ops import ConcatParameters, PadParameters, ReshapeParameters
from nntool.tiler.access import Buffer, Primitive
from nntool.tiler.primitives.elementwise import Strided, elementwise, row_major
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors


def copy(
    source: Buffer, shape: Sequence[int], item: int, to: Buffer, strides: Sequence[int], offset: int = 0
) -> Primitive:
    """Copy a row-major tensor of `item`-byte elements to other strides."""
    sides = Strided(to, [*strides, 1], offset), Strided(source, row_major([*shape, item]))
    return elementwise("copy", [*shape, item], *sides)


@lowers(ReshapeParameters)
def lower_reshape(node: ReshapeParameters, tensors: Tensors) -> list[Primitive]:
    tensors.alias(node)
    return []


@lowers(ConcatParameters)
def lower_concat(node: ConcatParameters, tensors: Tensors) -> list[Primitive]:
    item = node.out_qs[0].dtype.itemsize
    strides = row_major(node.out_dims[0].shape, item)
    copies, offset = [], 0
    for index, dim in enumerate(node.in_dims):
        copies.append(copy(tensors.input(node, index), dim.shape, item, tensors.output(node), strides, offset))
        offset += dim[node.axis] * strides[node.axis]
    return copies


@lowers(PadParameters)
def lower_pad(node: PadParameters, tensors: Tensors) -> list[Primitive]:
    """Fill the whole output, then copy the input into it."""
    output, dtype = tensors.output(node), node.out_qs[0].dtype
    item, strides = dtype.itemsize, row_major(node.out_dims[0].shape, dtype.itemsize)
    value = tensors.constant(f"{node.name} value", np.array(node.fill_value, dtype))
    fill = elementwise("copy", [output.size // item, item], Strided(output, [item, 1]), Strided(value, [0, 1]))
    corner = sum(before * stride for (before, _), stride in zip(node.padding, strides, strict=True))
    return [fill, copy(tensors.input(node), node.in_dims[0].shape, item, output, strides, corner)]
