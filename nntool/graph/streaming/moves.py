"""Holds the rules for operators that move values, and for the dense layer, which reshapes its input into rows."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nntool.graph import ops
from nntool.graph.streaming.flow import Flow, Value, resized
from nntool.graph.streaming.rules import as_head, data_flow, in_step, step_by_step, stream_node
from nntool.graph.streaming.timeline import Evidence, Timeline


def reshaped(line: Timeline, flow: Flow, whole: list[int]) -> tuple[Flow, tuple[int, ...]]:
    """Returns the flow of a reshape to the shape `whole`, and the shape that its tensor has yet to be given."""
    outer = math.prod(flow.shape[: flow.axis]) * flow.groups
    axis = next(axis for axis in range(len(whole)) if math.prod(whole[: axis + 1]) > outer)
    groups, misfit = divmod(outer, math.prod(whole[:axis]))
    old, new = flow.values_in_step, math.prod(whole[axis + 1 :])
    if misfit or whole[axis] % groups or (old % new and new % old):
        raise line.refusal("mixes time with other axes")
    count = flow.count * old // new
    is_flattened = axis == len(whole) - 1 and (flow.is_flattened or groups > 1 or old > new)
    flow = flow.repeated(old // new) if old >= new else line.slide(flow, new // old, new // old)
    return replace(flow, axis=axis, groups=groups, is_flattened=is_flattened), resized(whole, axis, groups * count)


def _in_shape(line: Timeline, flow: Flow, whole: list[int]) -> Flow:
    flow, shape = reshaped(line, flow, whole)
    return replace(flow, tensor=line.reshape(flow.tensor, shape))


@stream_node.register
def _reshape(node: ops.ReshapeParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, shape = reshaped(line, data_flow(line, inputs, takes_groups=True)[0], node.out_dims[0].shape)
    return [replace(flow, tensor=line.copy(node, flow.tensor, shape=shape))]


@stream_node.register
def _dense(node: ops.FcParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, weights = data_flow(line, inputs, takes_groups=True)
    if not node.keep_dims:
        flow = _in_shape(line, flow, [node.out_dims[0][0], node.in_dims[1][1]])
    return as_head(node, line, inputs) if flow.is_last_axis else step_by_step(node, line, flow, weights)


@stream_node.register
def _transpose(node: ops.TransposeParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs, takes_groups=True)
    axis = node.transpose.index(flow.axis)
    return [replace(flow, tensor=line.copy(node, flow.tensor), axis=axis, is_flattened=False)]


@stream_node.register
def _border(node: ops.BorderParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    before, after = node.padding[flow.axis]
    if not isinstance(node, ops.PadParameters):
        if before or after:
            line.note(Evidence.CAUSAL if before > after else Evidence.WINDOW)
            raise line.refusal("mirrors time, so its first steps depend on later ones. Train with padding of zeros")
        return step_by_step(node, line, flow)
    others = tuple((0, 0) if axis == flow.axis else pair for axis, pair in enumerate(node.padding))
    if any(map(any, others)):
        flow = replace(flow, tensor=line.copy(node, flow.tensor, padding=others))
    return [line.pad(flow, before, after, node.fill_value)]


def _take(line: Timeline, flow: Flow, kept: range, whole: list[int]) -> Value:
    """Returns some steps of a flow, in the shape `whole`."""
    if len(kept) == 1:
        flow.require_causal(kept[0] + 1)
        if kept[0] < flow.causal - 1:
            line.note(Evidence.KEPT)
            raise line.refusal(
                f"takes step {kept[0]} of {flow.length} alone, as an unrolled loop does; only the last can be taken. "
                "docs/models.md says which recurrent layers are imported whole"
            )
        return line.reshape(line.whole(flow.cropped(kept[0], 1)), whole)
    if kept.step < 0:
        line.note(Evidence.CAUSAL)
        raise line.refusal("reverses time, as a bidirectional layer does")
    if kept[-1] < flow.causal < flow.length:  # it chomps what was padded on both sides
        line.note(Evidence.CAUSAL)
    flow = flow.cropped(kept.start, kept[-1] + 1 - kept.start)
    return _in_shape(line, _every(line, flow, kept.step), whole)


def _every(line: Timeline, flow: Flow, stride: int) -> Flow:
    if stride == 1:
        return flow
    flow = line.slide(flow, 1, stride)
    return replace(flow, tensor=line.cut(flow.tensor, flow.axis, range(0, flow.shape[flow.axis], stride)))


@stream_node.register
def _slice(node: ops.StridedSliceParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    indexes = tuple(range(flow.count) if axis == flow.axis else kept for axis, kept in enumerate(node.indexes))
    if indexes != tuple(map(range, flow.shape)):
        flow = replace(flow, tensor=line.copy(node, flow.tensor, indexes=indexes, shape=tuple(map(len, indexes))))
    return [_take(line, flow, node.indexes[flow.axis], node.out_dims[0].shape)]


@stream_node.register
def _split(node: ops.SplitParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    if node.axis == flow.axis:
        parts = [range(*part) for part in itertools.pairwise(itertools.accumulate(node.sizes, initial=0))]
        read = {edge.from_idx for edge in line.original.out_edges(node)}
        return [_take(line, flow, parts[at], dim.shape) if at in read else flow for at, dim in enumerate(node.out_dims)]
    clone, _ = line.copy(node, flow.tensor)
    axis = flow.axis - (node.drops_axis and node.axis < flow.axis)
    return [replace(flow, tensor=(clone, index), axis=axis) for index in range(len(node.sizes))]


@stream_node.register
def _gather(node: ops.GatherParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    table, indices = inputs
    if isinstance(indices, Flow) and not isinstance(table, Flow) and not node.batch_dims:
        (flow,) = line.side_by_side(inputs)
        return [replace(flow, tensor=line.copy(node, table, flow.tensor), axis=node.axis + flow.axis)]
    flow, (indices,) = data_flow(line, inputs)
    if flow.axis < node.batch_dims:
        raise line.refusal("its indexes change with time")
    if flow.axis != node.axis:
        added = node.out_dims[0].rank - len(flow.shape) if flow.axis > node.axis else 0
        return step_by_step(node, line, flow, [indices], flow.axis + added)
    if not indices[0].is_constant or node.in_dims[1].size() > 1:
        line.note(Evidence.WINDOW)
        raise line.refusal("picks steps by their place in the window, as padding that repeats or wraps around does")
    step = int(indices[0].execute([])[0].clip(0, flow.length - 1).item())
    return [_take(line, flow, range(step, step + 1), node.out_dims[0].shape)]


@stream_node.register
def _tile(node: ops.TileParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    axis = flow.axis + len(node.multiples) - len(flow.shape)
    if node.multiples[axis] > 1:
        raise line.refusal("repeats the whole window along time")
    return step_by_step(node, line, flow, axis=axis)


@stream_node.register
def _join(node: ops.JoinParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flows = [value for value in inputs if isinstance(value, Flow)]
    if isinstance(node, ops.ConcatParameters) and any(flow.axis == node.axis for flow in flows):
        return [_joined_in_time(node, line, inputs)]
    flow, tensors = in_step(line, inputs, broadcasts=False)
    axis = flow.axis + len(flow.shape)
    axis += isinstance(node, ops.PackParameters) and node.axis <= axis
    return [replace(flow, tensor=line.copy(node, *tensors), axis=axis)]


def _joined_in_time(node: ops.ConcatParameters, line: Timeline, inputs: Sequence[Value]) -> Flow:
    """Returns the flow of a concatenation that is padding: one flow among constants of a single value."""
    place = next(place for place, value in enumerate(inputs) if isinstance(value, Flow))
    flow, _ = data_flow(line, inputs[place : place + 1])
    for at in (*reversed(range(place)), *range(place + 1, len(inputs))):
        value, size = inputs[at], node.in_dims[at][node.axis]
        if isinstance(value, Flow) or not value[0].is_constant or len(fills := np.unique(value[0].execute([]))) > 1:
            raise line.refusal("joins tensors along time. If one is a cache, the network is streamed already")
        flow = line.pad(flow, size * (at < place), size * (at > place), fills[0].item())
    return flow
