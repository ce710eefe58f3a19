"""Gives a fixed size to lists whose length is known only at run time, such as the boxes that survive suppression.

A list is stored at its largest length, and what is computed from it row by row is a list too. The rows past its count
hold anything until they reach an output or a pad. An operator that would mix them with the others is refused.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.parameters import RuleError

_LIST = "a list whose length is known only at run time"


class Counted(NamedTuple):
    """A Counted is an array that belongs to a tensor, with the int32 count that the tensor depends on."""

    counter: Tensor
    values: Array


class Lists:
    """Lists follows the lists and the sizes in a graph under construction. A size is computed from a count alone."""

    def __init__(self, graph: NNGraph) -> None:
        self._graph = graph
        self.rows: dict[Tensor, Counted] = {}  # of a list: each element's row, which is live if below the count
        self.sizes: dict[Tensor, Counted] = {}  # of a size: its value at each of a few trial counts, the largest last
        self.rows_read: dict[Tensor, int] = {}  # by count: how many rows of its lists reach anything but another list

    def add_count(self, count: Tensor, most: int) -> None:
        self.sizes[count] = Counted(count, np.array([0, 1, most // 2, most - 1, most], np.int32))

    def cut(self, tensor: Tensor, count: Tensor, shapes: Array, name: str) -> Tensor:
        """Returns a tensor as the list that has one of the `shapes` at each trial count."""
        shape, trials = _shape(tensor), self.sizes[count].values
        axes = np.flatnonzero((shapes != shapes[-1]).any(0)).tolist()
        if not axes or (tensor in self.rows and np.array_equal(shapes, self.shapes(tensor, name))):
            return tensor
        if tensor in self.rows or axes[1:] or (shapes[:, axes[0]] != np.minimum(trials, shape[axes[0]])).any():
            raise RuleError(name, "a size that is computed at run time must be the count of a suppression")
        result = self._add(ops.ReshapeParameters(f"{name}_list", shape=shape), tensor)
        rows = np.arange(shape[axes[0]], dtype=np.int32).reshape(-1, *[1] * (len(shape) - axes[0] - 1))
        self.rows[result] = Counted(count, np.broadcast_to(rows, shape))
        return result

    def shapes(self, tensor: Tensor, name: str) -> Array:
        """Returns a list's shape at each trial count."""
        trials = self.sizes[self.rows[tensor].counter].values
        return np.asarray(np.minimum(*self._shape_terms(tensor, name, trials[:, np.newaxis])))

    def shape(self, tensor: Tensor, qtype: QType, name: str) -> Tensor:
        """Adds the nodes that give a list's shape at run time."""
        full, start = self._shape_terms(tensor, name, 0)
        result = self._read(tensor).counter
        for node, operand in (
            (ops.MatrixMulParameters(f"{name}_rows"), self._shape_terms(tensor, name, 1)[1] - start),
            (ops.MatrixAddParameters(f"{name}_sizes"), start),
            (ops.MinOpParameters(f"{name}_shape"), full),
        ):
            result = self._add(node, result, operand.astype(np.int32))
        return self._add(ops.CastParameters(f"{name}_cast", out_qs=[qtype]), result)

    def filled(self, tensor: Tensor, stored: float, name: str) -> Tensor:
        """Returns a plain tensor in which the rows past a list's count have one value."""
        count, rows = self._read(tensor)
        test = ops.ComparisonParameters(f"{name}_is_live", relation="less", out_qs=[QType(bool)])
        is_live = self._add(test, _collapsed(rows, set(range(rows.ndim)) - _varying(rows)).copy(), count)
        qtype = tensor[0].out_qs[tensor[1]]
        fill = self._constant(np.array(stored, qtype.dtype), qtype, name)
        return self._add(ops.SelectParameters(f"{name}_filled", out_qs=[qtype]), is_live, tensor, fill)

    def padded(self, tensor: Tensor, added: Array, before: Sequence[int], stored: float, name: str) -> Tensor:
        """Fills a list that is about to grow to a fixed shape, by `added` at each trial count."""
        shapes = self.shapes(tensor, name)
        if np.ptp(shapes + added, axis=0).any() or (np.ptp(shapes, axis=0) * before).any():
            raise RuleError(name, f"{_LIST} may only be padded at its end, to a fixed length")
        return self.filled(tensor, stored, name)

    def check_slice(self, tensor: Tensor, result: Tensor, ends: Array, name: str) -> None:
        """Refuses a slice whose end was counted back from a list's largest length."""
        both = [self.rows[x].values.max() for x in (tensor, result) if x in self.rows]
        if len(set(both)) > 1 and (ends < 0).any():
            raise RuleError(name, f"{_LIST} cannot be sliced from its end")

    def fill_outputs(self) -> None:
        """Gives the unused rows of the graph's outputs real zero, or -1 if they are indexes."""
        for edge in [edge for node in self._graph.output_nodes() for edge in self._graph.in_edges(node)]:
            if edge.tensor in self.rows:
                qtype = edge.from_node.out_qs[edge.from_idx]
                stored = -1 if qtype.dtype.name in ("int32", "int64") else qtype.tensor_zero_point
                self._graph.reconnect(edge, self.filled(edge.tensor, stored, edge.to_node.name))

    def follow(self, node: Parameters, inputs: Sequence[Tensor]) -> None:
        """Notes the lists and sizes among a new node's outputs, or refuses the node."""
        if not self.sizes or isinstance(node, ops.OutputParameters):
            return
        self._follow_sizes(node, inputs)
        lists = {index: self.rows[tensor] for index, tensor in enumerate(inputs) if tensor in self.rows}
        for index in list(lists):
            if _takes_any_row(node, index, lists[index].values):
                self._read(inputs[index])
                del lists[index]
        for output, dim in enumerate(node.out_dims if lists else ()):
            first, *others = (_output_rows(node, index, x.values, dim.shape) for index, x in lists.items())
            count, *other_counts = {x.counter for x in lists.values()}
            if other_counts or any(not np.array_equal(first, rows) for rows in others):
                raise RuleError(node.name, "it joins lists whose lengths are known only at run time, and may differ")
            self.rows[node, output] = Counted(count, first)

    def _follow_sizes(self, node: Parameters, inputs: Sequence[Tensor]) -> None:
        counts = {self.sizes[x].counter if x in self.sizes else None for x in inputs if not x[0].is_constant}
        is_plain = isinstance(node, ops.MoveParameters | ops.ElementwiseParameters | ops.ReductionParameters)
        if is_plain and len(counts) == 1 and (count := counts.pop()):
            with np.errstate(all="ignore"):
                trials = [
                    node.execute([self.sizes[x].values[trial, ...] if x in self.sizes else _value(x) for x in inputs])
                    for trial in range(len(self.sizes[count].values))
                ]
            for output, values in enumerate(zip(*trials, strict=True)):
                self.sizes[node, output] = Counted(count, np.stack(values))

    def _shape_terms(self, tensor: Tensor, name: str, count: Array | int) -> tuple[Array, Array]:
        """Returns a list's largest shape, and the one that it would have at a count if there were no largest."""
        rows, full = self.rows[tensor].values, np.array(_shape(tensor))
        axes = _varying(rows)
        line = _collapsed(rows, set(range(rows.ndim)) - axes).ravel()
        per_row = len(line) // (line.max() + 1)
        if len(axes) != 1 or not per_row or not np.array_equal(line, np.arange(len(line)) // per_row):
            raise RuleError(name, f"the rows of {_LIST} must lie along one axis here")
        return full, np.where(np.arange(rows.ndim) == axes.pop(), count * per_row, full)

    def _read(self, tensor: Tensor) -> Counted:
        count, rows = self.rows[tensor]
        self.rows_read[count] = max(self.rows_read.get(count, 0), int(rows.max()) + 1)
        return self.rows[tensor]

    def _add(self, node: Parameters, *inputs: Tensor | Array) -> Tensor:
        tensors = [x if isinstance(x, tuple) else self._constant(x, QType(x.dtype), node.name) for x in inputs]
        node.name = self._graph.unique_name(node.name)
        node.bind([x.out_dims[index] for x, index in tensors], [x.out_qs[index] for x, index in tensors])
        for index, tensor in enumerate(tensors):
            self._graph.connect(tensor, node, index)
        self._follow_sizes(node, tensors)
        return node, 0

    def _constant(self, value: Array, qtype: QType, name: str) -> Tensor:
        node = self._graph.add_constant(name=self._graph.unique_name(f"{name}_constant"), value=value, qtype=qtype)
        node.bind([], [])
        return node, 0


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple(tensor[0].out_dims[tensor[1]].shape)


def _value(tensor: Tensor) -> Array:
    return tensor[0].execute([])[0]


def _varying(rows: Array) -> set[int]:
    return {axis for axis in range(rows.ndim) if rows.strides[axis] and np.diff(rows, axis=axis).any()}


def _collapsed(rows: Array, axes: Iterable[int]) -> Array:
    axes = set(axes)
    return rows[*(slice(1 if axis in axes else None) for axis in range(rows.ndim)), ...]


def _takes_any_row(node: Parameters, index: int, rows: Array) -> bool:
    """Tells whether a node reads an input at places of its own choice, which are live in a valid model."""
    if isinstance(node, ops.GatherParameters):
        return index == 0 and _varying(rows) == {node.axis}
    return isinstance(node, ops.OpaqueParameters) or (isinstance(node, ops.NonMaxSuppressionParameters) and index == 0)


def _output_rows(node: Parameters, index: int, rows: Array, shape: list[int]) -> Array:
    """Returns the row of each element of an output, from those of one input."""

    def across(axes: Iterable[int]) -> Array:
        if _varying(rows) & (mixed := set(axes)):
            raise RuleError(node.name, f"it works across the rows of {_LIST}; pad that to a fixed length first")
        return _collapsed(rows, mixed)

    match node:
        case ops.ElementwiseParameters():
            result = rows
        case ops.ReshapeParameters() | ops.TransposeParameters():
            (result,) = node.execute([rows])
        case ops.StridedSliceParameters():
            across(axis for axis, kept in enumerate(node.indexes) if kept.start or kept.step != 1)
            (result,) = node.execute([rows])
        case ops.TileParameters():
            result = across(axis for axis in range(rows.ndim) if node.multiples[axis - rows.ndim] > 1)
        case ops.PackParameters():
            result = np.expand_dims(rows, node.axis)
        case ops.SplitParameters() if node.drops_axis:
            result = across([node.axis]).reshape(shape)
        case ops.ConcatParameters() | ops.SplitParameters():
            result = across([node.axis % rows.ndim])
        case ops.BorderParameters():
            result = across(axis for axis, pair in enumerate(node.padding) if any(pair))
        case ops.ReductionParameters():
            result = across(node.axis).reshape(shape)
        case ops.RowParameters() | ops.TopKParameters() | ops.FcParameters() if not index and rows.ndim == len(shape):
            result = across([rows.ndim - 1])
        case ops.GatherParameters() if index == 0:
            picks = [1] * (node.in_dims[1].rank - node.batch_dims)
            result = across([node.axis]).reshape([*rows.shape[: node.axis], *picks, *rows.shape[node.axis + 1 :]])
        case ops.GatherParameters():
            after = range(len(shape) - (node.in_dims[0].rank - node.axis - 1), len(shape))
            result = np.expand_dims(rows, (*range(node.batch_dims, node.axis), *after))
        case _:
            raise RuleError(node.name, f"it cannot take {_LIST}; pad that to a fixed length first")
    return np.broadcast_to(result, shape)
