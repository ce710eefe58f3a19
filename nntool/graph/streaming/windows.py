"""Holds the rules for operators that slide a window along time, or spread each step over several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nntool.graph import PadDim, ops
from nntool.graph.streaming.flow import Flow, Value
from nntool.graph.streaming.rules import as_head, data_flow, step_by_step, stream_node
from nntool.graph.streaming.timeline import Evidence, Timeline


def _side(line: Timeline, flow: Flow) -> int:
    """Returns 0 if time runs along an image's rows, and 1 for its columns."""
    if flow.axis == 3:
        raise line.channel_refusal()
    return flow.axis - 1


@stream_node.register
def _window(node: ops.WindowParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, weights = data_flow(line, inputs, takes_groups=isinstance(inputs[0], Flow) and inputs[0].axis == 0)
    if flow.axis == 0:
        return step_by_step(node, line, flow, weights)
    side, sides = _side(line, flow), node.padding.shape
    if node.out_dims[0][flow.axis] == 1:
        return as_head(node, line, inputs)
    extent, (before, after) = node.window_extent(node.in_dims)[side], sides[2 * side : 2 * side + 2]
    if extent == node.stride[side] == 1 and not (before or after):
        return step_by_step(node, line, flow, weights)
    if extent > 1:
        line.note(Evidence.WINDOW)
    fill = node.neutral_value(node.in_qs[0])
    if fill is None and before:
        raise line.refusal("leaves its padding out of each average, so its first steps differ from the rest")
    flow = line.slide(line.pad(flow, before, after, fill or 0), extent, node.stride[side], is_exact=False)
    sides[2 * side : 2 * side + 2] = 0, 0
    return [replace(flow, tensor=line.copy(node, flow.tensor, *weights, padding=PadDim(*sides)))]


@stream_node.register
def _spectrogram(node: ops.SpectrogramParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    if not flow.is_last_axis:
        return step_by_step(node, line, flow)
    if node.out_dims[0][flow.axis] == 1:
        return as_head(node, line, inputs)
    line.note(Evidence.WINDOW)
    flow = line.slide(flow, len(node.window), node.hop, is_exact=False)
    return [replace(flow, tensor=line.copy(node, flow.tensor), is_flattened=False)]


@stream_node.register
def _transposed(node: ops.TransposeConv2DParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, weights = data_flow(line, inputs)
    if flow.axis == 0:
        return step_by_step(node, line, flow, weights)
    side = _side(line, flow)
    taps, stride, crop = node.in_dims[1][flow.axis], node.stride[side], node.cropped()[side]
    earlier = (taps - 1) // stride  # the steps before the new ones that still reach their outputs
    padded = line.pad(flow, earlier, 0, node.in_qs[0].tensor_zero_point)
    flow = line.slide(padded, earlier + 1, 1)
    count, sizes = flow.count - earlier, list(node.output_size)
    sizes[side] = flow.count * stride + (0 if node.is_same else max(taps - stride, 0))
    clone, _ = spread = line.copy(node, flow.tensor, *weights, output_size=tuple(sizes))
    assert isinstance(clone, ops.TransposeConv2DParameters)
    first = earlier * stride - clone.cropped()[side]
    tensor = line.cut(spread, flow.axis, range(first, first + count * stride))
    return [replace(flow.repeated(stride), tensor=tensor).cropped(crop, node.output_size[side])]


@stream_node.register
def _resize(node: ops.ResizeParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    flow, _ = data_flow(line, inputs)
    if flow.axis == 0:
        return step_by_step(node, line, flow)
    side, taps, sizes = _side(line, flow), node.taps(flow.axis), list(node.new_shape)
    times, rest = divmod(sizes[side], flow.length)
    is_nearest = isinstance(node, ops.NearestNeighborResizerParameters)
    if rest or not (is_nearest or times == 1) or not np.array_equal(taps.first, np.arange(sizes[side]) // times):
        raise line.refusal("resizes time other than by repeating each step")
    (flow,) = line.aligned(flow)
    sizes[side] = flow.count * times
    clone, _ = tensor = line.copy(node, flow.tensor, new_shape=tuple(sizes))
    assert isinstance(clone, ops.ResizeParameters)
    if not np.array_equal(clone.taps(flow.axis).first, np.arange(sizes[side]) // times):
        raise line.refusal("resizes time other than by repeating each step")
    return [replace(flow.repeated(times), tensor=tensor)]
