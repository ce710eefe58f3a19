"""Rewrites a graph, layer by layer, for a given time axis of each input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nntool.graph import Dim, NNGraph, Parameters, Tensor, ops
from nntool.graph.streaming import moves, recurrent, windows  # noqa: F401  (they register their rules)
from nntool.graph.streaming.flow import Flow, StreamError, Value, resized, shape_of
from nntool.graph.streaming.rules import as_head, stream_node
from nntool.graph.streaming.timeline import Evidence, StrideError, Timeline


@dataclass(frozen=True)
class Streamed:
    """A Streamed has a graph that takes a few new steps a run, and says how its results line up with the window's."""

    graph: NNGraph
    axes: dict[str, int]  # the time axis of each input that has one
    warm_up: int  # the first runs, whose results precede the first whole one
    output_axes: dict[str, int]  # likewise; any other output is a result for the latest window
    delays: dict[str, int]  # for each output with a time axis, the steps that precede the window's first


class Transform:
    """A Transform streams a graph along given axes. Whether it succeeds or not, it gathers evidence for them."""

    def __init__(self, G: NNGraph, axes: Mapping[str, int]) -> None:
        self._G, self.axes = G, dict(axes)
        self._length = next(G[name].out_dims[0][axis] for name, axis in axes.items())
        self.evidence = Evidence.NONE
        self._last_strided = ""

    def stride(self) -> int:
        """Returns the fewest steps that a run can take. Raises `StreamError` if none will do."""
        stride = 1
        while True:
            line = Timeline(self._G, self._length, stride, stride)
            try:
                self._build(line)
            except StrideError:
                stride, self._last_strided = line.stride, line.layer
            else:
                return stride
            finally:
                self.evidence = line.evidence

    def streamed(self, steps: int) -> Streamed:
        stride = self.stride()
        if steps % stride:
            nearest = " or ".join(str(count * stride) for count in (steps // stride, steps // stride + 1) if count)
            raise StreamError(
                f"{self._last_strided}: the strides up to here need a multiple of {stride} steps a run, "
                f"such as {nearest}, not {steps}"
            )
        return self._build(Timeline(self._G, self._length, steps, stride))

    def _build(self, line: Timeline) -> Streamed:
        values: dict[Tensor, Value] = {}
        heads: dict[Tensor, str] = {}  # for each tensor that depends on the whole window, the layer that read that
        outputs: dict[str, Flow] = {}
        warm_up = 0
        for node in self._G.steps():
            line.layer = node.name
            sources = [edge.tensor for edge in self._G.in_edges(node)]
            inputs = [values[source] for source in sources]
            flows = [value for value in inputs if isinstance(value, Flow)]
            head = next((heads[source] for source in sources if source in heads), "")
            results: Sequence[Value]
            if isinstance(node, ops.InputParameters) and node.name in self.axes:
                results = [self._input(node, line)]
            elif isinstance(node, ops.OutputParameters) and flows:
                flows[0].require_causal()
                line.note(Evidence.KEPT)
                (flow,) = line.aligned(*flows)
                results, outputs[node.name] = [line.copy(node, flow.tensor)], flow
                warm_up = max(warm_up, -(flow.start // flow.count))
            elif flows:
                results = _with_flows(node, line, inputs, head)
                head = head or node.name
            else:
                results = as_head(node, line, inputs)
                if head and isinstance(node, ops.OutputParameters):
                    warm_up = max(warm_up, line.window_run)
            for index, value in enumerate(results):
                values[node, index] = _retyped(line, value, node, index)
                if head and not isinstance(value, Flow):
                    heads[node, index] = head
        axes = {name: flow.axis for name, flow in outputs.items()}
        return Streamed(line.finish(), self.axes, warm_up, axes, {name: -flow.start for name, flow in outputs.items()})

    def _input(self, node: ops.InputParameters, line: Timeline) -> Flow:
        axis = self.axes[node.name]
        dims = Dim(resized(node.dims.shape, axis, line.steps), node.dims.keys if node.dims.is_named else None, True)
        return Flow(line.copy(node, dims=dims), axis, self._length, self._length)


def _with_flows(node: Parameters, line: Timeline, inputs: Sequence[Value], head: str) -> Sequence[Value]:
    """Applies a node's rule. Where that fails on flattened windows, the head of the network starts here."""
    flows = [value for value in inputs if isinstance(value, Flow)]
    try:
        if head:
            raise line.refusal(f"combines single steps with the result of {head}, which needs the whole window")
        return stream_node(node, line, inputs)
    except StreamError:
        if all(flow.is_flattened and flow.is_last_axis for flow in flows):
            return as_head(node, line, inputs)
        raise


def _retyped(line: Timeline, value: Value, node: Parameters, index: int) -> Value:
    """Returns a result in its node's type, which a pad or a crop that needed no node has not given it."""
    if isinstance(value, Flow):
        return replace(value, tensor=line.reshape(value.tensor, value.shape, node.out_qs[index]))
    return line.reshape(value, shape_of(value), node.out_qs[index])
