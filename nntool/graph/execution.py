"""Runs a graph in NumPy, on stored values: the reference for all generated code."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, NNGraph, Parameters, Tensor
from nntool.graph.checks import require_known
from nntool.graph.ops import ConstantInputParameters, InputParameters, OpaqueParameters, OutputParameters

State = dict[str, Array]  # by the name of a state's node; one that is absent is at its start


def execute(
    G: NNGraph, inputs: Sequence[Array], state: State | None = None, *, skips_opaque: bool = False
) -> list[list[Array]]:
    """Returns every node's outputs, as `result[step][output]`. Each input has its node's shape and type.

    A run continues from `state`, and leaves its own there. Without one, it starts afresh. An input that is
    state counts only while `state` has no value for it. With `skips_opaque`, opaque nodes give zeros and both
    sides of a branch run. Otherwise the nodes of the side that is not taken give zeros.
    """
    return [outputs for _, outputs in _run_steps(G, inputs, {} if state is None else state, skips_opaque)]


def run_graph(G: NNGraph, inputs: Sequence[Array], state: State | None = None) -> list[Array]:
    """Returns the graph's outputs in order. Other tensors are freed as soon as they have been read."""
    return [
        outputs[0]
        for node, outputs in _run_steps(G, inputs, {} if state is None else state)
        if isinstance(node, OutputParameters)
    ]


def skipped_nodes(G: NNGraph, results: Sequence[Sequence[Array]]) -> set[Parameters]:
    """Returns the nodes that did not run, from the result of `execute`."""
    return {node for node in G.guards if is_skipped(G, node, lambda tensor: results[tensor[0].step_idx][tensor[1]])}


def zeros_of(tensor: Tensor) -> Array:
    """Returns the stored values that stand for a tensor that was not computed."""
    node, index = tensor
    return np.full(node.out_dims[index].shape, node.out_qs[index].tensor_zero_point, node.out_qs[index].dtype)


def is_skipped(G: NNGraph, node: Parameters, value_of: Callable[[Tensor], Array]) -> bool:
    """Tells whether a node is on the side of a branch that a run with these values does not take."""
    return any(value_of(tensor).item() != value for tensor, value in G.guards.get(node, ()))


def _run_steps(
    G: NNGraph, inputs: Sequence[Array], state: State, skips_opaque: bool = False
) -> Iterator[tuple[Parameters, list[Array]]]:
    if not skips_opaque:
        require_known(G, "NumPy")
    nodes = G.input_nodes()
    if len(inputs) != len(nodes):
        raise NNToolError(f"{G.name} takes {len(nodes)} input(s), but {len(inputs)} were given")
    given = {node: _checked(node, np.asarray(value)) for node, value in zip(nodes, inputs, strict=True)}
    earlier = dict(state)
    live: dict[Tensor, Array] = {}
    conditions = {condition.tensor for guard in G.guards.values() for condition in guard}
    for step, node in enumerate(G.steps()):
        read = [edge.tensor for edge in G.in_edges(node)]
        runs = not (isinstance(node, OpaqueParameters) if skips_opaque else is_skipped(G, node, live.__getitem__))
        if not runs:
            outputs = [zeros_of((node, index)) for index in range(len(node.out_dims))]
        else:
            with np.errstate(all="ignore"):  # infinities and NaNs pass through a float network silently
                outputs = node.execute([given[node]] if isinstance(node, InputParameters) else [live[t] for t in read])
        if isinstance(node, ConstantInputParameters | InputParameters) and node.name in earlier:
            outputs = [earlier[node.name]]
        state.update({read[index][0].name: outputs[output] for index, output in node.state_updates().items() if runs})
        written = {(node, index): value for index, value in enumerate(outputs)}
        live.update(written)
        for tensor in {*read, *written} - conditions:
            if G.liveness[tensor].stop == step + 1:
                del live[tensor]
        yield node, outputs


def _checked(node: InputParameters, value: Array) -> Array:
    dim, dtype = node.out_dims[0], node.out_qs[0].dtype
    if list(value.shape) != dim.shape or value.dtype != dtype:
        raise NNToolError(f"{node.name} takes {dtype} of shape {dim}, not {value.dtype} of {Dim.unnamed(value.shape)}")
    return value
