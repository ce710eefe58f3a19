"""The timeline builds the streamed graph, and reads any steps of a flow through histories and masks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.history import append, with_history
from nntool.graph.nngraph import copy_node
from nntool.graph.streaming.flow import Flow, StreamError, Value, qtype_of, resized, shape_of
from nntool.identifiers import first_free


class Evidence(IntEnum):
    """Evidence says how plainly the layers treat an axis as time."""

    AGAINST = -1  # a layer has it for its channels
    NONE = 0
    KEPT = 1  # it reaches an output, or is taken apart
    WINDOW = 2  # a window slides along it
    CAUSAL = 3  # it has causal padding, or a recurrent layer walks along it


class StrideError(Exception):
    """The steps of a run are no multiple of the strides so far."""


class Timeline:
    """A Timeline is the streamed graph under construction, for `steps` new steps a run of a window of `length`.

    `stride` is a number of input steps that all strides go into, as far as they are known.
    """

    def __init__(self, whole: NNGraph, length: int, steps: int, stride: int) -> None:
        self.original, self.graph = whole, NNGraph(whole.name)
        self.steps, self.stride = steps, stride
        self.evidence = Evidence.NONE
        self.layer = ""  # the one that is being streamed, after which new nodes are named
        self.window_run = (length - 1) // steps  # the run that completes the first window
        # That run may go past the window's end. Heads follow it as far as the strides allow.
        self._overshoot = -length % steps // stride * stride
        self._names = {node.name for node in whole.nodes()}
        self._runs: Tensor | None = None
        self._runs_counted = 0

    def refusal(self, cause: str) -> StreamError:
        return StreamError(f"{self.layer}: {cause}")

    def channel_refusal(self) -> StreamError:
        """Returns the refusal of an axis that is the layer's channels. It outweighs any weak evidence."""
        self.evidence = self.evidence if self.evidence >= Evidence.WINDOW else Evidence.AGAINST
        return self.refusal("takes the steps of time for its channels")

    def note(self, evidence: Evidence) -> None:
        self.evidence = max(self.evidence, evidence)

    def name(self, role: str) -> str:
        """Returns a name that no node of either graph has."""
        name = first_free(f"{self.layer}_{role}", self._names)
        self._names.add(name)
        return name

    def copy(self, node: Parameters, *inputs: Tensor, **changes: Any) -> Tensor:
        """Adds a node of the whole graph, with other inputs and some other attributes."""
        clone = copy_node(node)
        vars(clone).update(changes)
        return append(self.graph, clone, *inputs)

    def constant(self, role: str, value: Array, qtype: QType | None = None, is_mutated: bool = False) -> Tensor:
        return append(self.graph, ops.ConstantInputParameters(self.name(role), value, None, qtype, is_mutated))

    def reshape(self, tensor: Tensor, shape: Sequence[int], qtype: QType | None = None) -> Tensor:
        """Returns the same stored values in that shape, and with that type if one is given."""
        qtype = qtype or qtype_of(tensor)
        if list(shape) == shape_of(tensor) and qtype == qtype_of(tensor):
            return tensor
        return append(self.graph, ops.ReshapeParameters(self.name("shape"), shape=tuple(shape), out_qs=[qtype]), tensor)

    def cut(self, tensor: Tensor, axis: int, kept: range) -> Tensor:
        """Returns some indexes of one axis."""
        shape = shape_of(tensor)
        if len(kept) == shape[axis]:
            return tensor
        indexes = tuple(kept if at == axis else range(size) for at, size in enumerate(shape))
        node = ops.StridedSliceParameters(self.name("steps"), indexes=indexes, shape=resized(shape, axis, len(kept)))
        return append(self.graph, node, tensor)

    def read(self, flow: Flow, first: int, count: int, spare: int = 0) -> Tensor:
        """Returns `count` steps, which in the first run start at `first`. Up to `spare` more may follow them."""
        if flow.groups > 1:
            apart = self.reshape(flow.tensor, resized(flow.shape, flow.axis, flow.groups, flow.count))
            steps = self.read(replace(flow, tensor=apart, axis=flow.axis + 1, groups=1), first, count)
            return self.reshape(steps, resized(flow.shape, flow.axis, flow.groups * count))
        unread = flow.start + flow.count - first - count
        if unread < 0:
            raise self.refusal("needs steps that padding has put off until after the window's end")
        tensor, kept, fill = flow.tensor, max(flow.start - first, 0), None
        if flow.padded:
            padding = self._padding(flow)
            fill = padding.take(range(-kept, 0), flow.axis, mode="wrap")
            if flow.padded > flow.start:
                filler = self.constant("fill", padding, qtype_of(tensor))
                tensor = self.after(flow.padded - flow.start, tensor, filler, flow.axis)
        tensor = with_history(self.graph, self.layer, tensor, flow.axis, kept, fill)
        skipped = first - flow.start + kept
        return self.cut(tensor, flow.axis, range(skipped, skipped + count + (unread if unread <= spare else 0)))

    def aligned(self, *flows: Flow) -> list[Flow]:
        """Returns flows that have the same steps in each run, and hold their own padding."""
        if len({(flow.period, flow.groups) for flow in flows}) > 1:
            raise self.refusal("combines tensors that advance through time at different rates")
        start = min(0, *(flow.start for flow in flows))
        earliest = min(flows, key=lambda flow: flow.causal)
        common = replace(earliest, start=start, padded=0)
        return [replace(common, tensor=self.read(flow, start, flow.count), axis=flow.axis) for flow in flows]

    def side_by_side(self, inputs: Sequence[Value]) -> list[Flow]:
        """Returns the flows among the inputs of a layer that takes each step on its own, with the same steps in a run.

        Padding that they share stays put off. It then becomes the start of a later history, and delays nothing.
        """
        flows = [value for value in inputs if isinstance(value, Flow)]
        is_shared = len({(flow.padding, flow.padded, flow.start, flow.period, flow.groups) for flow in flows}) == 1
        if is_shared and all(isinstance(value, Flow) or value[0].is_constant for value in inputs):
            earliest = min(flows, key=lambda flow: flow.causal)
            return [replace(earliest, tensor=flow.tensor, axis=flow.axis) for flow in flows]
        return self.aligned(*flows)

    def _padding(self, flow: Flow) -> Array:
        """Returns what a flow's tensor would be in a run of nothing but padding."""
        assert flow.padding
        source, fill = flow.padding
        values = {source: np.full(shape_of(source), fill, qtype_of(source).dtype)}
        stack = [flow.tensor]
        while stack:
            node = stack[-1][0]
            operands = [edge.tensor for edge in self.graph.in_edges(node)]
            if stack[-1] in values:
                stack.pop()
            elif missing := [tensor for tensor in operands if tensor not in values]:
                stack += missing
            else:
                with np.errstate(all="ignore"):
                    results = node.execute([values[tensor] for tensor in operands])
                values.update({(node, index): result for index, result in enumerate(results)})
        return values[flow.tensor]

    def pad(self, flow: Flow, before: int, after: int, fill: float) -> Flow:
        """Returns the flow with steps of a stored value around it."""
        if before > after:
            self.note(Evidence.CAUSAL)
        if before:
            if flow.padded and np.any(self._padding(flow) != fill):
                (flow,) = self.aligned(flow)
            flow = replace(flow.cropped(-before, flow.length + before), padding=(flow.tensor, fill))
        end_padder = flow.end_padder if flow.causal < flow.length else self.layer
        return replace(flow, length=flow.length + after, end_padder=end_padder)

    def slide(self, flow: Flow, extent: int, stride: int, is_exact: bool = True) -> Flow:
        """Returns the flow of a sliding window's results, with the steps that a run's windows read as its tensor.

        Unless `is_exact`, those may end in less than a stride of steps that no window reads.
        """
        period = flow.period * stride
        self.stride = math.lcm(self.stride, period.numerator)
        if self.steps % self.stride:
            raise StrideError
        start = min((flow.start - extent + stride) // stride, 0)
        tensor = self.read(flow, start * stride, flow.count - stride + extent, 0 if is_exact else stride - 1)
        length, causal = ((steps - extent) // stride + 1 for steps in (flow.length, flow.causal))
        return replace(flow, tensor=tensor, length=length, causal=causal, start=start, period=period, padded=0)

    def latest_window(self, flow: Flow) -> int:
        """Returns the step at which the latest window starts in the first run."""
        return int(self._overshoot / flow.period) - self.window_run * flow.count

    def whole(self, value: Value) -> Tensor:
        """Returns a tensor as the whole graph has it, for the latest window."""
        if not isinstance(value, Flow):
            return value
        value.require_causal()
        return self.read(value, self.latest_window(value), value.length)

    def after(self, skipped: int, tensor: Tensor, earlier: Tensor, axis: int | None = None) -> Tensor:
        """Returns a tensor with `earlier` in the place of its first steps along an axis, or else of its first runs."""
        shape = shape_of(tensor)
        count = 1 if axis is None else shape[axis]
        first_runs = -((np.arange(count, dtype=np.int32) - skipped) // count)
        first_runs = first_runs.reshape([count if at == axis else 1 for at in range(len(shape))])
        self._runs = self._runs or self.constant("runs", np.zeros(1, np.int32), is_mutated=True)
        self._runs_counted = max(self._runs_counted, int(first_runs.max()))
        test = ops.ComparisonParameters(self.name("is_due"), relation="greater_equal", out_qs=[QType(np.bool_)])
        is_due = append(self.graph, test, self._runs, self.constant("first_runs", first_runs))
        select = ops.SelectParameters(self.name("held"), out_qs=[qtype_of(tensor)])
        return append(self.graph, select, is_due, tensor, earlier)

    def assign(self, variable: Tensor, value: Tensor) -> None:
        append(self.graph, ops.AssignVariableParameters(self.name("carry")), variable, value)

    def finish(self) -> NNGraph:
        """Returns the graph, with the count of its first runs, and without what no output needs."""
        G = self.graph
        if self._runs:
            self.layer = self._runs[0].name
            limit = self.constant("limit", np.array([self._runs_counted - 1], np.int32))
            capped = append(G, ops.MinOpParameters(self.name("capped")), self._runs, limit)
            one = self.constant("one", np.ones(1, np.int32))
            self.assign(self._runs, append(G, ops.MatrixAddParameters(self.name("next")), capped, one))
        needed: set[Parameters] = set()
        stack = [node for node in G.nodes() if node.has_effect]
        while stack:
            if (node := stack.pop()) not in needed:
                needed.add(node)
                stack += [edge.from_node for edge in G.in_edges(node)]
                stack += [edge.to_node for edge in G.out_edges(node) if _assigns(edge.to_node) and edge.to_idx == 0]
        for node in G.nodes():
            if node not in needed:
                G.remove(node)
        G.add_dimensions()
        return G


def _assigns(node: Parameters) -> bool:
    return isinstance(node, ops.AssignVariableParameters)
