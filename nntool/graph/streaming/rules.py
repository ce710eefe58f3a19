"""Each kind of operator has a rule, which adds its streamed form to the timeline and returns its outputs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from nntool.graph import Parameters, Tensor, ops
from nntool.graph.streaming.flow import Flow, Value, qtype_of, shape_of
from nntool.graph.streaming.timeline import Timeline


@singledispatch
def stream_node(node: Parameters, line: Timeline, inputs: Sequence[Value]) -> Sequence[Value]:
    """Streams a node of which some input is a flow."""
    raise line.refusal(f"{node.op_name} cannot be computed step by step")


@stream_node.register
def _opaque(node: ops.OpaqueParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    raise line.refusal(f"nntool does not know how {node.operator!r} treats time")


def as_head(node: Parameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    """Lets a node compute as it did, on the latest window of each flow."""
    clone, _ = line.copy(node, *map(line.whole, inputs))
    return [(clone, index) for index in range(len(clone.out_dims))]


def data_flow(line: Timeline, inputs: Sequence[Value], takes_groups: bool = False) -> tuple[Flow, list[Tensor]]:
    """Returns the first input, which must be the only flow, and the others."""
    flow, others = inputs[0], [value for value in inputs[1:] if not isinstance(value, Flow)]
    if not isinstance(flow, Flow) or len(others) < len(inputs) - 1:
        raise line.refusal("its weights or indexes change with time")
    if flow.groups > 1 and not takes_groups:
        raise line.refusal("a reshape has merged time with an axis before it")
    return flow, others


def step_by_step(
    node: Parameters, line: Timeline, flow: Flow, others: Sequence[Tensor] = (), axis: int | None = None, **changes: Any
) -> list[Value]:
    """Applies a node that computes each step on its own. `axis` is the output's time axis, if that is another."""
    (flow,) = line.side_by_side([flow, *others])
    tensor = line.copy(node, flow.tensor, *others, **changes)
    return [replace(flow, tensor=tensor, axis=flow.axis if axis is None else axis)]


def timeless(line: Timeline, tensor: Tensor, axis: int, count: int = 1) -> Tensor:
    """Returns `count` steps of a tensor that is the same at every step. The axis counts from the end."""
    source, shape = tensor[0], shape_of(tensor)
    if len(shape) < -axis or shape[axis] == count == 1:
        return tensor
    if not (isinstance(source, ops.ConstantInputParameters) and source.is_constant):
        raise line.refusal(f"{source.name} has a value for each step of the window, but is no stream itself")
    if not np.all(source.value == source.value.take([0], axis)):
        raise line.refusal(f"the constant {source.name} varies over time, and a stream has no place in a window")
    return line.constant("step", source.value.take([0] * count, axis), qtype_of(tensor))


def in_step(line: Timeline, inputs: Sequence[Value], broadcasts: bool) -> tuple[Flow, list[Tensor]]:
    """Returns the same steps of inputs whose last axes match, and their flow with its axis counted from the end."""
    flows = [value for value in inputs if isinstance(value, Flow)]
    if len({(flow.axis - len(flow.shape), flow.length) for flow in flows}) > 1:
        raise line.refusal("combines every step with every other, as attention over time does")
    flows = line.side_by_side(inputs)
    axis, rest = flows[0].axis - len(flows[0].shape), iter(flows)
    count = 1 if broadcasts else flows[0].shape[axis]
    tensors = [next(rest).tensor if isinstance(value, Flow) else timeless(line, value, axis, count) for value in inputs]
    return replace(flows[0], axis=axis), tensors


@stream_node.register
def _elementwise(node: ops.ElementwiseParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, tensors = in_step(line, inputs, broadcasts=True)
    return [replace(flow, tensor=line.copy(node, *tensors), axis=flow.axis + node.out_dims[0].rank)]


@stream_node.register
def _rows(node: ops.RowParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs, takes_groups=True)
    if flow.is_last_axis:
        raise line.refusal(f"{node.op_name} over time makes each step depend on later ones")
    return step_by_step(node, line, flow)


@stream_node.register
def _reduction(node: ops.ReductionParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs, takes_groups=True)
    if flow.axis in node.input_axes()[1]:
        return as_head(node, line, inputs)
    order = node.transpose_in or range(len(flow.shape))
    kept = [axis for at, axis in enumerate(order) if node.keep_dims or at not in node.axis]
    place = kept.index(flow.axis)
    return step_by_step(node, line, flow, axis=node.transpose_out.index(place) if node.transpose_out else place)


@stream_node.register
def _matrix_product(node: ops.MatMulOpParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flows = {index: value for index, value in enumerate(inputs) if isinstance(value, Flow)}
    rank = node.out_dims[0].rank
    if all(flow.axis < len(flow.shape) - 2 for flow in flows.values()):
        flow, tensors = in_step(line, inputs, broadcasts=True)
        return [replace(flow, tensor=line.copy(node, *tensors), axis=flow.axis + rank)]
    if len(flows) > 1:
        raise line.refusal("multiplies steps with one another, as attention over time does")
    ((index, flow),) = flows.items()
    if flow.is_last_axis == (node.transposed[index] == bool(index)):  # it sums over time
        return as_head(node, line, inputs)
    (flow,) = line.side_by_side(inputs)
    tensors = [flow.tensor if isinstance(value, Flow) else value for value in inputs]
    return [replace(flow, tensor=line.copy(node, *tensors), axis=rank - 2 + index)]
