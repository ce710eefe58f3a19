"""Builds a graph from values: tensors whose reshapes and transposes are put off until a node has to read them."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph import Array, Dim, NNGraph, Parameters, QType, Tensor
from nntool.graph.building.lists import Lists
from nntool.graph.checks import Totals, folding_work
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.branches import GateParameters
from nntool.graph.ops.layout import ReshapeParameters, TransposeParameters
from nntool.graph.parameters import MAX_RANK
from nntool.graph.passes.cleanup import remove_dead_nodes

Shape = tuple[int, ...]
Input = TypeVar("Input")


class Run(NamedTuple):
    """A Run is one loop of a walk over stored elements: `size` steps of `stride` elements."""

    size: int
    stride: int


@dataclass(frozen=True, eq=False)
class Value:
    """A Value is a tensor of a graph under construction.

    It is either a `constant`, or the elements of `source` in the order in which the nested `runs` visit them. A reshape
    changes only `shape`, and a transpose only reorders `runs`, so neither makes a node.
    """

    builder: GraphBuilder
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
    def dim(self) -> Dim:
        return Dim.unnamed(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.qtype.dtype

    @property
    def is_in_order(self) -> bool:
        """Tells whether a node can read the value without a transpose."""
        return len(self.runs) <= 1

    @property
    def source_shape(self) -> Shape:
        """Returns the shape in which the graph holds the elements."""
        return self.shape if self.source is None else tuple(self.source[0].out_dims[self.source[1]].shape)


def merged_runs(runs: Iterable[Run]) -> tuple[Run, ...]:
    """Returns the same walk in the fewest runs."""
    result: list[Run] = []
    for run in runs:
        if result and result[-1].stride == run.size * run.stride:
            result[-1] = Run(result[-1].size * run.size, run.stride)
        elif run.size > 1:
            result.append(run)
    return tuple(result)


def runs_by_axis(runs: Sequence[Run], shape: Shape) -> list[list[Run]] | None:
    """Returns the runs of each axis, or None if an axis ends inside a run that it does not divide."""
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
    """Returns the axes by falling stride. One of size 1 follows the axis before it."""
    strides = [math.inf]
    for axis in runs_by_axis(runs, shape) or [[] for _ in shape]:
        strides.append(min((run.stride for run in axis), default=strides[-1]))
    return tuple(sorted(range(len(shape)), key=lambda axis: -strides[axis + 1]))


def inverse(order: Sequence[int]) -> Shape:
    """Returns the permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


class PartialGraph(ABC, Generic[Input]):
    """A PartialGraph is a graph under construction: it connects nodes, folds constants and keeps to the limits.

    A subclass says what an `Input` of a node is while the graph is being built.
    """

    def __init__(self, name: str) -> None:
        self.graph = NNGraph(name)
        self.totals = Totals()
        self.lists = Lists(self.graph)
        self.conditions: list[tuple[Input, bool]] = []  # of the branches on run-time data that are being added

    @contextmanager
    def branch(self, condition: Input, side: bool) -> Iterator[None]:
        """Says that the nodes that are added meanwhile are one side of a branch on run-time data."""
        self.conditions.append((condition, side))
        try:
            yield
        finally:
            self.conditions.pop()

    def gate(self, node: Parameters) -> None:
        """Keeps a node with effects or state, which has just been added, from running unless its branch is taken."""
        for condition, side in self.conditions if self.graph.in_edges(node) else ():
            edge = self.graph.in_edges(node)[0]
            gate = GateParameters(self.graph.unique_name(f"{node.name}_gate"), opens_on=side)
            self.graph.connect(self.tensor(condition, f"{gate.name}_condition"), gate)
            self.graph.connect(edge.tensor, gate, 1)
            self.graph.reconnect(edge, (gate, 0))

    @abstractmethod
    def tensor(self, value: Input, constant_name: str) -> Tensor:
        """Returns the graph's tensor for an input. A constant that has no node yet gets one with this name."""

    @abstractmethod
    def _count_folding(self, node: Parameters) -> None:
        """Refuses the model if folding this node too would be past the limit of work on constants."""

    def _fold(self, node: Parameters, inputs: list[Array]) -> list[Array]:
        self._count_folding(node)
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in node.execute(inputs)]

    def _connect(self, node: Parameters, inputs: Sequence[Input]) -> None:
        self.totals.add(node)
        tensors = [self.tensor(value, f"{node.name}_{node.input_role(index)}") for index, value in enumerate(inputs)]
        self.lists.follow(node, tensors)
        self.graph.add_node(node)
        for tensor, index in zip(tensors, node.input_indexes(len(inputs)), strict=True):
            self.graph.connect(tensor, node, index)


class GraphBuilder(PartialGraph[Value]):
    """A GraphBuilder adds nodes that read values, names them, and folds those that read only constants."""

    def __init__(self, name: str = "model") -> None:
        super().__init__(name)
        self.reserved: set[str] = set()  # names that only `naming` gives out
        self._prefix = ""
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._moves: dict[object, Tensor] = {}
        self._constants: dict[Value, Tensor] = {}

    @contextmanager
    def naming(self, name: str) -> Iterator[None]:
        """Gives this name to the first unnamed operator that is added, and as a prefix to the other nodes."""
        outer, self._prefix = self._prefix, name
        try:
            yield
        finally:
            self._prefix = outer

    def input(self, shape: Sequence[int], qtype: QType | None = None, name: str | None = None) -> Value:
        node = self.graph.add_input(Dim.unnamed(shape), name, qtype)
        node.bind([], [])
        return self.value((node, 0))

    def constant(self, stored: ArrayLike, qtype: QType | None = None) -> Value:
        """Returns a constant value. It may be empty or of any type, as long as no node reads it."""
        array = np.asarray(stored, qtype and qtype.dtype)
        return Value(self, array.shape, qtype or QType(array.dtype), tuple(range(array.ndim)), constant=array)

    def state(self, start: ArrayLike, name: str) -> Value:
        """Adds a float tensor that its reader updates, and that lasts from one run to the next."""
        self.totals.hold(name, np.asarray(start).nbytes)
        node = self.graph.add_constant(name=self._free_name(name), value=start, is_mutated=True)
        node.bind([], [])
        return self.value((node, 0))

    def value(self, tensor: Tensor) -> Value:
        """Returns one of the graph's tensors as a value."""
        dim, qtype = tensor[0].out_dims[tensor[1]], tensor[0].out_qs[tensor[1]]
        runs = merged_runs([Run(dim.size(), 1)])
        return Value(self, tuple(dim.shape), qtype, tuple(range(dim.rank)), None, tensor, runs)

    def add(self, node: Parameters, *inputs: Value) -> list[Value]:
        """Adds a node and returns its outputs. One named "" is named by `naming`, or else after its operator."""
        is_first = not node.name and self._prefix and self.graph.unique_name(self._prefix) == self._prefix
        node.name = self._prefix if is_first else self._free_name(node.name or self._prefixed(node.op_name))
        node.bind([value.dim for value in inputs], [value.qtype for value in inputs])
        known = [value.constant for value in inputs if value.constant is not None]
        if len(known) == len(inputs) and isinstance(node, OperatorParameters) and not node.state_updates():
            return list(map(self.constant, self._fold(node, known), node.out_qs))
        self._connect(node, inputs)
        return [self.value((node, index)) for index in range(len(node.out_dims))]

    def output(self, value: Value, name: str | None = None) -> None:
        node = self.graph.add_output(name)
        node.bind([value.dim], [value.qtype])
        with self.naming(node.name):
            self._connect(node, [value])

    def finish(self) -> NNGraph:
        """Returns the graph, without the nodes that no output depends on."""
        self.lists.fill_outputs()
        self.graph.add_dimensions()
        remove_dead_nodes(self.graph)
        return self.graph

    def in_order(self, value: Value) -> Value:
        """Returns the same elements, with the transpose that was put off carried out."""
        if value.source is None or value.is_in_order:
            return value
        stored = sorted(range(len(value.runs)), key=lambda index: -value.runs[index].stride)
        moved = self._transposed(value.source, [value.runs[index].size for index in stored], inverse(stored))
        return Value(self, value.shape, value.qtype, tuple(range(value.rank)), None, moved, (Run(value.size, 1),))

    def count_constant_work(self, amount: int) -> None:
        """Counts values against the limit of work on constants. Call it before making them."""
        self.totals.fold(self._prefix or self.graph.name, amount)

    def tensor(self, value: Value, constant_name: str = "constant") -> Tensor:
        """Returns a tensor with the value's elements and shape, and adds the moves or the constant that it takes."""
        if source := self.in_order(value).source:
            return self._reshaped(source, value.shape)
        if value not in self._constants:
            assert value.constant is not None
            self.totals.hold(constant_name, value.constant.nbytes)
            node = self.graph.add_constant(name=self._free_name(constant_name), value=value.constant, qtype=value.qtype)
            node.bind([], [])
            self._constants[value] = node, 0
        return self._constants[value]

    def _count_folding(self, node: Parameters) -> None:
        self.count_constant_work(folding_work(node))

    def _reshaped(self, source: Tensor, shape: Sequence[int]) -> Tensor:
        if source[0].out_dims[source[1]].shape == list(shape):
            return source
        return self._move(ReshapeParameters("", shape=tuple(shape)), source)

    def _transposed(self, source: Tensor, shape: Sequence[int], order: Sequence[int]) -> Tensor:
        """Adds a transpose. With more axes than a tensor may have, they are brought forward one at a time."""
        if len(shape) <= MAX_RANK:
            return self._move(TransposeParameters("", transpose=tuple(order)), self._reshaped(source, shape))
        for place, axis in enumerate(order):
            passed = math.prod(shape[later] for later in order[place:] if later < axis)
            if passed > 1:
                done = math.prod(shape[earlier] for earlier in order[:place])
                rest = math.prod(shape) // (done * passed * shape[axis])
                source = self._transposed(source, [done, passed, shape[axis], rest], (0, 2, 1, 3))
        return source

    def _move(self, node: Parameters, source: Tensor) -> Tensor:
        """Adds a reshape or a transpose, unless another reader has needed the same one."""
        key = source, *node.attributes().items()
        if key not in self._moves:
            node.name = self._prefixed(node.op_name)
            self.add(node, self.value(source))
            self._moves[key] = node, 0
        return self._moves[key]

    def _prefixed(self, suffix: str) -> str:
        return f"{self._prefix}_{suffix}" if self._prefix else suffix

    def _free_name(self, wanted: str) -> str:
        name = wanted
        while name in self.graph or name in self.reserved:
            name = f"{wanted}_{next(self._numbers[wanted])}"
        return name
