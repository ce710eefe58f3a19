"""Holds the rule for recurrent layers, whose state goes on from run to run."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from nntool.graph import Tensor, ops
from nntool.graph.history import append, with_history
from nntool.graph.streaming.flow import Flow, Value, qtype_of, shape_of
from nntool.graph.streaming.rules import data_flow, stream_node, timeless
from nntool.graph.streaming.timeline import Evidence, Timeline


@stream_node.register
def _recurrent(node: ops.RecurrentParameters, line: Timeline, inputs: Sequence[Value]) -> list[Value]:
    if any(isinstance(inputs[place], Flow) for place in node.state_positions):
        raise line.refusal("starts from a state that changes with time")
    flow, others = data_flow(line, inputs, takes_groups=True)
    if flow.is_last_axis:
        raise line.channel_refusal()
    (flow,) = line.aligned(flow)
    tensors = [flow.tensor, *others]
    if len(flow.shape) == 2 or flow.axis == node.time_major:
        return _across(node, line, flow, tensors)
    line.note(Evidence.CAUSAL)
    if flow.groups > 1:
        raise line.refusal("a reshape has merged time with an axis before it")
    if node.revert:
        raise line.refusal("walks backwards through time, as half of a bidirectional layer does")
    return _along(node, line, flow, tensors)


def _across(node: ops.RecurrentParameters, line: Timeline, flow: Flow, tensors: list[Tensor]) -> list[Value]:
    """Streams a layer that walks along another axis, and has time as its batch."""
    for place in node.state_positions:
        rows = line.reshape(tensors[place], [node.n_batches, node.in_dims[place].size() // node.n_batches])
        tensors[place] = timeless(line, rows, -2, flow.shape[flow.axis])
    clone, _ = sequence = line.copy(node, *tensors)
    states = [replace(flow, tensor=(clone, output), axis=0) for output in node.state_positions.values()]
    return [replace(flow, tensor=sequence), *states]


def _along(node: ops.RecurrentParameters, line: Timeline, flow: Flow, tensors: list[Tensor]) -> list[Value]:
    """Streams a layer that walks along time. It is cut where a run has its first step, or the window's last."""
    starts = {place: tensors[place] for place in node.state_positions}
    variables = {place: _variable(line, start) for place, start in starts.items()}
    first_run, first = divmod(-flow.start, flow.count)
    last_run, last = divmod(line.latest_window(flow) + flow.length - 1 - flow.start, flow.count)
    has_last_states = any(edge.from_idx for edge in line.original.out_edges(node))
    if has_last_states:
        flow.require_causal()
        if last_run > 0:
            raise line.refusal("needs steps that padding has put off until after the window's end")
    cuts = sorted({0, first, last + 1 if has_last_states else 0, flow.count})
    is_plain = not flow.start and len(cuts) == 2  # then the layer updates its variables itself

    states, parts, last_states = variables, [], variables
    for begin, end in itertools.pairwise(cuts):
        if flow.start and begin == first:
            states = {place: line.after(first_run + 1, states[place], starts[place]) for place in states}
        steps = line.cut(flow.tensor, flow.axis, range(begin, end))
        inputs = [states.get(place, tensor) for place, tensor in enumerate([steps, *tensors[1:]])]
        clone, _ = line.copy(node, *inputs, restarts=not is_plain)
        parts.append((clone, 0))
        states = {place: (clone, output) for place, output in node.state_positions.items()}
        last_states = states if end == last + 1 else last_states
    for place in () if is_plain else variables:
        line.assign(variables[place], states[place])
    sequence = parts[0]
    if len(parts) > 1:
        sequence = append(line.graph, ops.ConcatParameters(line.name("parts"), axis=flow.axis), *parts)
    delay = -last_run if has_last_states else 0
    return [replace(flow, tensor=sequence), *(_delayed(line, state, delay) for state in last_states.values())]


def _variable(line: Timeline, start: Tensor) -> Tensor:
    source = start[0]
    if not source.is_constant:
        raise line.refusal(f"starts from {source.name}, which is not constant. If it is state, no streaming is needed")
    return line.constant("state", source.execute([])[0], qtype_of(start), is_mutated=True)


def _delayed(line: Timeline, tensor: Tensor, runs: int) -> Tensor:
    if not runs:
        return tensor
    history = with_history(line.graph, line.layer, line.reshape(tensor, [1, *shape_of(tensor)]), 0, runs)
    return line.reshape(line.cut(history, 0, range(1)), shape_of(tensor))
