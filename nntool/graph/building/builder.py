"""The graph under construction: it names and joins nodes, and works out at once what depends only on constants."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.building.values import Run, Value, inverse, joined
from nntool.graph.dim import Dim
from nntool.graph.nngraph import NNGraph, Tensor
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.layout import ReshapeParameters, TransposeParameters
from nntool.graph.parameters import MAX_RANK, Parameters
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.graph.qtype import QType
from nntool.graph.totals import Totals, folding_work


class Builder:
    def __init__(self, name: str = "model") -> None:
        self.graph = NNGraph(name)
        self.reserved: set[str] = set()  # names that only `naming` gives out
        self._scope = ""
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._moves: dict[object, Tensor] = {}
        self._constants: dict[Value, Tensor] = {}
        self._totals = Totals()

    @contextmanager
    def naming(self, name: str) -> Iterator[None]:
        """The first unnamed operator that is added gets this name, and other nodes get names that start with it."""
        outer, self._scope = self._scope, name
        try:
            yield
        finally:
            self._scope = outer

    def input(self, shape: Sequence[int], qtype: QType | None = None, name: str | None = None) -> Value:
        node = self.graph.add_input(Dim.unnamed(shape), name, qtype)
        node.bind([], [])
        return self.value((node, 0))

    def constant(self, stored: ArrayLike, qtype: QType | None = None) -> Value:
        """It may be empty or of any type, as long as no node reads it."""
        array = np.asarray(stored, qtype and qtype.dtype)
        return Value(self, array.shape, qtype or QType(array.dtype), tuple(range(array.ndim)), constant=array)

    def state(self, start: ArrayLike, name: str) -> Value:
        """A float tensor that its reader updates, and that lasts from one run to the next."""
        self._totals.hold(name, np.asarray(start).nbytes)
        node = self.graph.add_constant(name=self._free_name(name), value=start, is_mutated=True)
        node.bind([], [])
        return self.value((node, 0))

    def add(self, node: Parameters, *inputs: Value) -> list[Value]:
        """The node's outputs. One named "" is named by `naming`, or else after its operator."""
        is_first = not node.name and self._scope and self.graph.unique_name(self._scope) == self._scope
        node.name = self._scope if is_first else self._free_name(node.name or self._scoped(node.op_name))
        node.bind([Dim.unnamed(each.shape) for each in inputs], [each.qtype for each in inputs])
        known = [each.constant for each in inputs if each.constant is not None]
        if len(known) == len(inputs) and isinstance(node, OperatorParameters) and not node.state_updates():
            self.count_constant_work(folding_work(node))
            with np.errstate(all="ignore"):
                return [self.constant(*each) for each in zip(node.execute(known), node.out_qs, strict=True)]
        self._connect(node, inputs)
        return [self.value((node, index)) for index in range(len(node.out_dims))]

    def output(self, value: Value, name: str | None = None) -> None:
        node = self.graph.add_output(name)
        node.bind([Dim.unnamed(value.shape)], [value.qtype])
        with self.naming(node.name):
            self._connect(node, [value])

    def finish(self) -> NNGraph:
        """The graph, without what no output depends on."""
        self.graph.add_dimensions()
        remove_dead_nodes(self.graph)
        return self.graph

    def in_order(self, value: Value) -> Value:
        """The same elements, with the transpose that was put off carried out."""
        if value.source is None or value.is_in_order:
            return value
        stored = sorted(range(len(value.runs)), key=lambda index: -value.runs[index].stride)
        moved = self._transposed(value.source, [value.runs[index].size for index in stored], inverse(stored))
        return Value(self, value.shape, value.qtype, tuple(range(value.rank)), None, moved, (Run(value.size, 1),))

    def count_constant_work(self, amount: int) -> None:
        """Call this before making a constant of that many values."""
        self._totals.fold(self._scope or self.graph.name, amount)

    def _connect(self, node: Parameters, inputs: Sequence[Value]) -> None:
        self._totals.add(node)
        tensors = [self.tensor(each, f"{node.name}_{node.input_role(index)}") for index, each in enumerate(inputs)]
        self.graph.add_node(node)
        for tensor, index in zip(tensors, node.input_indexes(len(inputs)), strict=True):
            self.graph.connect(tensor, node, index)

    def tensor(self, value: Value, constant_name: str = "constant") -> Tensor:
        """The graph's tensor with the value's elements and shape."""
        if source := self.in_order(value).source:
            return self._reshaped(source, value.shape)
        if value not in self._constants:
            assert value.constant is not None
            self._totals.hold(constant_name, value.constant.nbytes)
            node = self.graph.add_constant(name=self._free_name(constant_name), value=value.constant, qtype=value.qtype)
            node.bind([], [])
            self._constants[value] = node, 0
        return self._constants[value]

    def _reshaped(self, source: Tensor, shape: Sequence[int]) -> Tensor:
        if source[0].out_dims[source[1]].shape == list(shape):
            return source
        return self._move(ReshapeParameters("", shape=tuple(shape)), source)

    def _transposed(self, source: Tensor, shape: Sequence[int], order: Sequence[int]) -> Tensor:
        """With more axes than a tensor may have, they are brought forward one at a time."""
        if len(shape) <= MAX_RANK:
            return self._move(TransposeParameters("", transpose=tuple(order)), self._reshaped(source, shape))
        for place, axis in enumerate(order):
            passed = math.prod(shape[each] for each in order[place:] if each < axis)
            if passed > 1:
                done = math.prod(shape[each] for each in order[:place])
                rest = math.prod(shape) // (done * passed * shape[axis])
                source = self._transposed(source, [done, passed, shape[axis], rest], (0, 2, 1, 3))
        return source

    def _move(self, node: Parameters, source: Tensor) -> Tensor:
        """Readers that need the same move share it."""
        key = source, *node.attributes().items()
        if key not in self._moves:
            node.name = self._scoped(node.op_name)
            self.add(node, self.value(source))
            self._moves[key] = node, 0
        return self._moves[key]

    def value(self, tensor: Tensor) -> Value:
        dim, qtype = tensor[0].out_dims[tensor[1]], tensor[0].out_qs[tensor[1]]
        return Value(self, tuple(dim.shape), qtype, tuple(range(dim.rank)), None, tensor, joined([Run(dim.size(), 1)]))

    def _scoped(self, suffix: str) -> str:
        return f"{self._scope}_{suffix}" if self._scope else suffix

    def _free_name(self, wanted: str) -> str:
        name = wanted
        while name in self.graph or name in self.reserved:
            name = f"{wanted}_{next(self._numbers[wanted])}"
        return name
