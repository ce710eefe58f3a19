"""Finds the chains of int8 operators in which each row of the result depends on one row of the source alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, ops
from nntool.graph.nngraph import Tensor
from nntool.kernels.layer_norm.stages import Stage, stage_of_one, stage_of_two

_MOST_NODES = 48


@dataclass(frozen=True, eq=False)
class Value:
    """A Value is rows that a stage computes from its operands. The source has no stage, and neither has a constant."""

    stage: Stage | None = None
    operands: tuple["Value", ...] = ()
    is_per_row: bool = False  # whether it has one element for each row
    constant: bytes = b""  # one row, which all share


@dataclass(frozen=True)
class _View:
    """A _View is a tensor that holds a value. Each element has its index in the value, whatever transposes did."""

    value: Value
    indexes: Array


@dataclass(frozen=True)
class Chain:
    """A Chain is nodes, in order, of which only the last is read by others. The first reads the source."""

    nodes: list[Parameters]
    source: Tensor
    values: list[Value]  # that have a stage, in order
    rows: int
    length: int


def chain_around(graph: NNGraph, reduction: ops.ReductionParameters) -> Chain | None:
    """Returns the longest chain with this reduction, whose source is its input or lies a few operators before that."""
    kept, reduced = ([axis for axis in axes if reduction.in_dims[0][axis] > 1] for axes in reduction.input_axes())
    if not reduced or max(kept, default=-1) > min(reduced) or not _is_int8(reduction):
        return None
    source = graph.in_edges(reduction)[0].tensor
    while not source[0].is_constant:
        if chain := _Search(graph, source, reduction.count).longest(reduction):
            return chain
        if not isinstance(source[0], ops.UnaryParameters | ops.ReshapeParameters) or not _is_int8(source[0]):
            break
        source = graph.in_edges(source[0])[0].tensor
    return None


def _is_int8(node: Parameters) -> bool:
    return all(qtype.dtype == np.int8 for qtype in (*node.in_qs, *node.out_qs))


class _Search:
    def __init__(self, graph: NNGraph, source: Tensor, length: int) -> None:
        dim = source[0].out_dims[source[1]]
        self._graph, self._source, self._rows, self._length = graph, source, dim.size() // length, length
        self._in_order = np.arange(dim.size(), dtype=np.int32)
        self._views = {source: _View(Value(), self._in_order.reshape(dim.shape))}

    def longest(self, reduction: Parameters) -> Chain | None:
        found = list(self._grow())
        for last in reversed(found):
            members = {last}
            for node in reversed(found):
                if node in members:
                    members.update(edge.from_node for edge in self._graph.in_edges(node))
            nodes = [node for node in found if node in members]
            is_closed = all(edge.to_node in members for node in nodes[:-1] for edge in self._graph.out_edges(node))
            is_whole = np.array_equal(self._views[last, 0].indexes.ravel(), self._in_order)
            if reduction in members and is_closed and is_whole and not isinstance(last, ops.ReshapeParameters):
                values = dict.fromkeys(self._views[node, 0].value for node in nodes)
                return Chain(nodes, self._source, [value for value in values if value.stage], self._rows, self._length)
        return None

    def _grow(self) -> Iterator[Parameters]:
        """Yields the nodes that can join, each after those that it reads."""
        tensors = [self._source]
        for producer, _ in tensors:
            for node in dict.fromkeys(edge.to_node for edge in self._graph.out_edges(producer)):
                edges = self._graph.in_edges(node)
                is_ready = all(edge.tensor in self._views or edge.from_node.is_constant for edge in edges)
                is_new = (node, 0) not in self._views and len(tensors) <= _MOST_NODES
                if is_ready and is_new and _is_int8(node) and (view := self._view_of(node)):
                    self._views[node, 0] = view
                    tensors.append((node, 0))
                    yield node

    def _view_of(self, node: Parameters) -> _View | None:
        if isinstance(node, ops.BinaryParameters):
            return self._binary(node)
        if not (source := self._views.get(self._graph.in_edges(node)[0].tensor)):
            return None
        if isinstance(node, ops.ReshapeParameters):
            return _View(source.value, source.indexes.reshape(node.out_dims[0].shape))
        if isinstance(node, ops.TransposeParameters):
            return _View(source.value, source.indexes.transpose(node.transpose))
        if not (stage := stage_of_one(node)):
            return None
        if not isinstance(node, ops.ReductionParameters):
            return _View(Value(stage, (source.value,), source.value.is_per_row), source.indexes)
        kept, reduced = node.input_axes()
        rows = self._row_of(source).transpose(kept + reduced).reshape(-1, node.count)
        if source.value.is_per_row or node.count != self._length or np.any(rows != rows[:, :1]):
            return None
        return _View(Value(stage, (source.value,), is_per_row=True), rows[:, 0].reshape(node.out_dims[0].shape))

    def _row_of(self, view: _View) -> Array:
        return view.indexes if view.value.is_per_row else view.indexes // self._length

    def _binary(self, node: ops.BinaryParameters) -> _View | None:
        dim, edges = node.out_dims[0], self._graph.in_edges(node)
        is_per_row = dim.size() == self._rows
        if not is_per_row and dim.size() != self._in_order.size:
            return None
        views = [self._views.get(edge.tensor) for edge in edges]
        whole = [view for view in views if view and view.indexes.size == dim.size()]
        indexes = (whole[0].indexes if whole else self._in_order[: dim.size()]).reshape(dim.shape)
        values = []
        for edge, view in zip(edges, views, strict=True):
            if view:
                own = indexes if view.value.is_per_row == is_per_row else indexes // self._length
                if np.any(view.indexes != own):
                    return None
                values.append(view.value)
                continue
            if is_per_row or not isinstance(edge.from_node, ops.ConstantInputParameters):
                return None
            rows = np.empty((self._rows, self._length), np.int8)
            rows.ravel()[indexes] = edge.from_node.value
            if np.any(rows != rows[0]):
                return None
            values.append(Value(constant=rows[0].tobytes()))

        by_row = [value.is_per_row and not is_per_row for value in values]
        if all(by_row) or not (stage := stage_of_two(node, int(by_row[0]), by_row=any(by_row))):
            return None
        return _View(Value(stage, tuple(values[:: -1 if by_row[0] else 1]), is_per_row), indexes)
