"""A tensor of a graph under construction, seen through any reshapes and transposes that have not been carried out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nntool.graph.nngraph import Tensor
from nntool.graph.qtype import Array, QType

if TYPE_CHECKING:
    from nntool.graph.building.builder import Builder

Shape = tuple[int, ...]


class Run(NamedTuple):
    """One loop of a walk over stored elements."""

    size: int
    stride: int


@dataclass(frozen=True, eq=False)
class Value:
    """Either a `constant`, or the elements of `source` in the order in which the nested `runs` visit them.

    A reshape changes only `shape`, and a transpose only reorders `runs`, so neither makes a node.
    """

    builder: Builder
    shape: Shape
    qtype: QType
    order: Shape  # the order of axes that moves least, outermost first
    constant: Array | None = None
    source: Tensor | None = None
    runs: tuple[Run, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.qtype.dtype

    @property
    def is_in_order(self) -> bool:
        """Whether a node can read it without a transpose."""
        return len(self.runs) <= 1

    @property
    def source_shape(self) -> Shape:
        return self.shape if self.source is None else tuple(self.source[0].out_dims[self.source[1]].shape)


def joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    """The same walk in the fewest runs."""
    result: list[Run] = []
    for run in runs:
        if result and result[-1].stride == run.size * run.stride:
            result[-1] = Run(result[-1].size * run.size, run.stride)
        elif run.size > 1:
            result.append(run)
    return tuple(result)


def runs_by_axis(runs: Sequence[Run], shape: Shape) -> list[list[Run]] | None:
    """The runs of each axis; None if an axis ends inside a run that it does not divide."""
    left = list(reversed(runs))
    axes: list[list[Run]] = []
    for size in shape:
        axes.append([])
        while size > 1:
            run = left.pop()
            taken = min(size, run.size)
            if size % taken or run.size % taken:
                return None
            rest = run.size // taken
            axes[-1].append(Run(taken, run.stride * rest))
            left += [Run(rest, run.stride)] if rest > 1 else []
            size //= taken
    return axes


def nearest_order(runs: Sequence[Run], shape: Shape) -> Shape:
    """The axes by falling stride. One of size 1 follows the axis before it."""
    strides = [math.inf]
    for axis in runs_by_axis(runs, shape) or [[] for _ in shape]:
        strides.append(min((run.stride for run in axis), default=strides[-1]))
    return tuple(sorted(range(len(shape)), key=lambda axis: -strides[axis + 1]))


def inverse(order: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(order)), key=order.__getitem__))
