"""Writes state that shifts along as ordinary nodes: a variable, a concatenation, a slice and an assignment."""

import numpy as np

from nntool.graph.nngraph import NNGraph, Tensor
from nntool.graph.ops import AssignVariableParameters, ConcatParameters, StridedSliceParameters
from nntool.graph.parameters import Parameters
from nntool.graph.qtype import Array


def append(G: NNGraph, node: Parameters, *inputs: Tensor) -> Tensor:
    """Adds a node under a free name, works out its shapes from its inputs', and returns its first output."""
    node.name = G.unique_name(node.name)
    G.add_node(node)
    for index, tensor in zip(node.input_indexes(len(inputs)), inputs, strict=True):
        G.connect(tensor, node, index)
    node.bind([source.out_dims[at] for source, at in inputs], [source.out_qs[at] for source, at in inputs])
    return node, 0


def new_part(G: NNGraph, tensor: Tensor) -> Tensor:
    """Returns the new steps of a tensor that `with_history` gave. Any other tensor is its own."""
    sources = [edge.tensor for edge in G.in_edges(tensor[0])]
    is_window = isinstance(tensor[0], ConcatParameters) and getattr(sources[0][0], "is_mutated", False)
    return sources[-1] if is_window else tensor


def with_history(G: NNGraph, name: str, new: Tensor, axis: int, kept: int, fill: float | Array | None = None) -> Tensor:
    """Returns a tensor of the last `kept` steps along an axis, followed by the new ones.

    After a reset the earlier steps have the stored value `fill`, which by default stands for zero.
    """
    if not kept:
        return new
    shape, qtype = new[0].out_dims[new[1]].shape, new[0].out_qs[new[1]]
    steps, kept_shape = shape[axis], (*shape[:axis], kept, *shape[axis + 1 :])
    start = np.full(kept_shape, qtype.tensor_zero_point if fill is None else fill, qtype.dtype)
    variable = G.add_constant(name=f"{name}_history", value=start, qtype=qtype, is_mutated=True)
    variable.bind([], [])
    window = append(G, ConcatParameters(f"{name}_window", axis=axis), (variable, 0), new)
    indexes = tuple(range(steps, steps + kept) if at == axis else range(size) for at, size in enumerate(shape))
    latest = append(G, StridedSliceParameters(f"{name}_latest", indexes=indexes, shape=kept_shape), window)
    append(G, AssignVariableParameters(f"{name}_shift"), (variable, 0), latest)
    return window
