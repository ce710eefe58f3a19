"""Strided copies, described as assignments between NumPy views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from nntool.graph import Array, Parameters
from nntool.tiler.access import Buffer, Primitive, row_major
from nntool.tiler.primitives.elementwise import Strided, elementwise
from nntool.tiler.primitives.shuffle import tuned
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True)
class Stored:
    """A buffer, and an array that stands in for it. Only the places of the array's views count, never their values."""

    buffer: Buffer
    array: Array

    @classmethod
    def of(cls, buffer: Buffer, shape: Sequence[int], dtype: DTypeLike) -> "Stored":
        return cls(buffer, np.empty(shape, dtype))

    @classmethod
    def input(cls, node: Parameters, tensors: Tensors, index: int = 0) -> "Stored":
        return cls.of(tensors.input(node, index), node.in_dims[index].shape, node.in_qs[index].dtype)

    @classmethod
    def output(cls, node: Parameters, tensors: Tensors, index: int = 0) -> "Stored":
        return cls.of(tensors.output(node, index), node.out_dims[index].shape, node.out_qs[index].dtype)

    def locate(self, view: Array) -> Strided:
        assert np.may_share_memory(view, self.array)
        return Strided(self.buffer, view.strides, view.ctypes.data - self.array.ctypes.data)

    def assign(self, part: Array, source: "Stored", view: Array) -> Primitive:
        """`part[...] = view`, for a view of this array and one of the source's."""
        return _strided_copy(
            part.shape, part.itemsize, self.locate(part), source.locate(np.broadcast_to(view, part.shape))
        )

    def assign_all(self, source: "Stored", view: Array) -> Primitive:
        """Take a view's values in its order, whatever its shape."""
        return self.assign(self.array.reshape(view.shape), source, view)


def copy(
    source: Buffer, shape: Sequence[int], item: int, to: Buffer, strides: Sequence[int], offset: int = 0
) -> Primitive:
    """Copy a row-major tensor of `item`-byte elements to other strides."""
    return _strided_copy(shape, item, Strided(to, strides, offset), Strided(source, row_major(shape, item)))


def _strided_copy(shape: Sequence[int], item: int, *sides: Strided) -> Primitive:
    of_bytes = elementwise("copy", [*shape, item], *(side._replace(strides=[*side.strides, 1]) for side in sides))
    return tuned(of_bytes)
