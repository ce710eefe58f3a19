"""Lowers the steps of an unrolled loop once: packing weights and proving tables is the same work at each."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters
from nntool.tiler.access import Buffer, Primitive
from nntool.tiler.primitives.tensors import Tensors


class _Lowered(NamedTuple):
    primitives: list[Primitive]
    buffers: list[Buffer]  # the node's inputs that are not constant, then its outputs


class Repeats:
    def __init__(
        self, graph: NNGraph, tensors: Tensors, lower: Callable[[Parameters, Tensors], list[Primitive]]
    ) -> None:
        self._graph, self._tensors, self._lower = graph, tensors, lower
        self._lowered: dict[object, _Lowered] = {}

    def lower(self, node: Parameters) -> list[Primitive]:
        sources = [edge.from_node for edge in self._graph.in_edges(node)]
        inputs = [self._tensors.input(node, index) for index, source in enumerate(sources) if not source.is_constant]
        if not inputs or len(set(inputs)) < len(inputs) or any(each.initial or each.data for each in inputs):
            return self._lower(node, self._tensors)
        shapes = (tuple(dim.shape) for dim in node.in_dims)
        key = type(node), repr(node.attributes()), *node.in_qs, *node.out_qs, *shapes, *map(_constant_key, sources)
        if key in self._lowered:
            return _moved(self._lowered[key], [*inputs, *self._outputs(node)])
        primitives, outputs = self._lower(node, self._tensors), self._outputs(node)
        written = {operand.buffer for each in primitives for operand in each.operands if operand.is_written}
        if written.issuperset(outputs) and written.isdisjoint(inputs):  # so no output is an alias
            self._lowered[key] = _Lowered(primitives, [*inputs, *outputs])
        return primitives

    def _outputs(self, node: Parameters) -> list[Buffer]:
        return [self._tensors.output(node, index) for index in range(len(node.out_dims))]


def _constant_key(source: Parameters) -> object:
    """Weights are one node for all steps, but a pass may give each step a bias of its own."""
    if not isinstance(source, ConstantInputParameters):
        return None
    return source if source.value.ndim > 1 else source.value.tobytes()


def _moved(first: _Lowered, buffers: list[Buffer]) -> list[Primitive]:
    """The same work on other tensors, with temporaries of its own."""
    twins = dict(zip(first.buffers, buffers, strict=True))

    def twin(buffer: Buffer) -> Buffer:
        return buffer if buffer.data is not None else twins.setdefault(buffer, replace(buffer))

    return [
        replace(primitive, operands=tuple(replace(each, buffer=twin(each.buffer)) for each in primitive.operands))
        for primitive in first.primitives
    ]
