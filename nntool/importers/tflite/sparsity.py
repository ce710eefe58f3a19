"""Reads the record of a sparse tensor, and finds the place of each stored value in the dense one."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from nntool.graph import Array
from nntool.graph.parameters import MAX_RANK

_MAX_LEVELS = 2 * MAX_RANK  # each axis, and its blocks
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}  # the union SparseIndexVector


class Level(NamedTuple):
    """A Level is one axis of the traversal. Under entry i of the level before, a compressed one (CSR) has only
    `indices[segments[i] : segments[i + 1]]`, and a dense one has every index."""

    format: int
    dense_size: int
    segments: Array
    indices: Array


@dataclass(frozen=True)
class Sparsity:
    """A Sparsity says which values of a tensor are stored. Axis `rank + i` runs within the blocks of `block_map[i]`."""

    traversal_order: list[int]
    block_map: list[int]
    levels: list[Level]  # in the order of traversal

    @staticmethod
    def read(record: Any) -> "Sparsity":
        """Returns the schema's SparsityParameters as plain data, each list cut short just past its limit."""

        def items(name: str) -> list[Any]:
            count = min(getattr(record, f"{name}Length")(), _MAX_LEVELS + 1)
            return list(map(getattr(record, name), range(count)))

        return Sparsity(items("TraversalOrder"), items("BlockMap"), list(map(_read_level, items("DimMetadata"))))

    def places(self, shape: list[int], most: int) -> Array:
        """Returns each stored value's index in the flattened tensor, if there are no more than `most` values.

        A ValueError says how the record contradicts itself or the shape.
        """
        sizes, strides = self._sizes_and_strides(shape)
        count = 1
        for number, (level, size) in enumerate(zip(self.levels, sizes, strict=True)):
            count = _entry_count(level, size, count, f"level {number}")
        if count > most:
            raise ValueError(f"it lists {count:,} values, and the tensor has {most:,}")
        places = np.zeros(1, np.int32)
        for level, size, stride in zip(self.levels, sizes, strides, strict=True):
            if level.format == tflite.DimensionType.DENSE:
                places = np.add.outer(places, np.arange(size, dtype=np.int32) * stride).ravel()
            else:
                places = places.repeat(np.diff(level.segments)) + level.indices.astype(np.int32) * stride
        return places

    def _sizes_and_strides(self, shape: list[int]) -> tuple[list[int], list[int]]:
        """Returns how many indices each level has, and how far apart they lie in the dense tensor."""
        rank, order = len(shape), self.traversal_order
        if sorted(order) != list(range(rank + len(self.block_map))) or len(order) != len(self.levels):
            raise ValueError(f"{order} is no order of its {len(self.levels)} levels, for {rank} axes and their blocks")
        sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
        for number, axis in enumerate(self.block_map):
            block = self.levels[order.index(rank + number)].dense_size
            if not 0 <= axis < rank or self.block_map.count(axis) > 1 or block < 1 or shape[axis] % block:
                raise ValueError(f"blocks of {block} do not divide axis {axis} of {shape}")
            sizes, strides = [*sizes, block], [*strides, strides[axis]]
            sizes[axis] //= block
            strides[axis] *= block
        return [sizes[axis] for axis in order], [strides[axis] for axis in order]


def _read_level(record: Any) -> Level:
    segments = _read_indexes(record.ArraySegmentsType(), record.ArraySegments())
    return Level(
        record.Format(), record.DenseSize(), segments, _read_indexes(record.ArrayIndicesType(), record.ArrayIndices())
    )


def _read_indexes(kind: int, table: Any) -> Array:
    if table is not None and kind in _INDEX_VECTORS:
        vector = _INDEX_VECTORS[kind]()
        vector.Init(table.Bytes, table.Pos)
        if vector.ValuesLength():
            return np.asarray(vector.ValuesAsNumpy())
    return np.empty(0, np.int32)


def _entry_count(level: Level, size: int, parents: int, name: str) -> int:
    """Checks a level below so many entries, and returns how many it has itself."""
    if level.format == tflite.DimensionType.DENSE:
        if level.dense_size != size:
            raise ValueError(f"{name} has {level.dense_size:,} entries, and its axis {size:,}")
        return parents * size
    if level.format != tflite.DimensionType.SPARSE_CSR:
        raise ValueError(f"{name} is neither dense nor CSR")
    segments, indices = level.segments, level.indices
    if segments.size != parents + 1 or segments[0] or int(segments[-1]) != indices.size:
        raise ValueError(f"{name} needs {parents + 1:,} segment bounds, from 0 to its {indices.size:,} indices")
    lengths = np.diff(segments.astype(np.int64))
    if ((lengths < 0) | (lengths > size)).any() or ((indices < 0) | (indices >= size)).any():
        raise ValueError(f"{name} has a segment or an index that does not fit its axis of {size:,}")
    return int(indices.size)
