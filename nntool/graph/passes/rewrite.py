"""Holds the driver that the passes share, and their edits of constants and weights."""

from collections.abc import Callable, Iterable

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters, QType, Tensor
from nntool.graph.nngraph import Node
from nntool.graph.ops import ConstantInputParameters, Conv2DParameters, FilterParameters, ReshapeParameters

Pass = Callable[[NNGraph], bool]


def rewrite(G: NNGraph, rewrite_node: Callable[[Parameters], bool]) -> bool:
    """Offers each node once, in execution order, to `rewrite_node`, which says whether it changed the graph.

    A rewrite must leave the shape and type of every tensor that is still read as they were. Nodes that lose
    their last reader go too.
    """
    changed = False
    for node in G.steps():
        if node in G:
            sources = [edge.from_node for edge in G.in_edges(node)]
            if rewrite_node(node):
                changed = True
                remove_unread(G, sources)
    if changed:
        G.add_dimensions()
    return changed


def for_each(kind: type[Node]) -> Callable[[Callable[[NNGraph, Node], bool]], Pass]:
    """Makes a pass of a function that rewrites one node of that class, and says whether it changed the graph."""

    def as_pass(rewrite_node: Callable[[NNGraph, Node], bool]) -> Pass:
        def run(G: NNGraph) -> bool:
            return rewrite(G, lambda node: isinstance(node, kind) and rewrite_node(G, node))

        run.__doc__ = rewrite_node.__doc__
        return run

    return as_pass


def is_unread(G: NNGraph, node: Parameters) -> bool:
    """Returns whether a node can go: nothing reads it, and it has no effect."""
    return not (node.has_effect or node.state_updates()) and G.reader_count(node) == 0


def remove_unread(G: NNGraph, candidates: Iterable[Parameters]) -> None:
    """Removes those of the candidates that are unread, and whatever only they read."""
    stack = list(candidates)
    while stack:
        node = stack.pop()
        if node in G and is_unread(G, node):
            stack.extend(edge.from_node for edge in G.in_edges(node))
            G.remove(node)


def source_past_reshapes(G: NNGraph, edge: NNEdge) -> Tensor:
    """Returns the tensor that an edge reads, seen through the reshapes that lead to nothing else."""
    while isinstance(node := edge.from_node, ReshapeParameters) and node.in_qs == node.out_qs:
        if G.reader_count(node) > 1:
            break
        edge = G.in_edges(node)[0]
    return edge.tensor


def replace_constant(G: NNGraph, edge: NNEdge, value: Array, qtype: QType | None = None) -> None:
    """Gives one reader a new constant. It takes the old one's name, unless that has other readers."""
    G.remove_edge(edge)
    remove_unread(G, [edge.from_node])
    G.connect((G.add_constant(name=edge.from_node.name, value=value, qtype=qtype), 0), edge.to_node, edge.to_idx)


def weights_of(G: NNGraph, node: Parameters) -> tuple[Array, Array] | None:
    """Returns the weights and the bias, if the node is a float filter and both are constant and finite."""
    if not (isinstance(node, FilterParameters) and node.is_float):
        return None
    sources = [edge.from_node for edge in G.in_edges(node)[1:]]
    values = [source.value for source in sources if isinstance(source, ConstantInputParameters) and source.is_constant]
    return (values[0], values[1].ravel()) if len(values) == 2 and all(np.isfinite(v).all() for v in values) else None


def set_weights(G: NNGraph, node: Parameters, weights: Array, bias: Array) -> None:
    """Gives a float filter new weights and a new bias."""
    for edge, value in zip(G.in_edges(node)[1:], (weights, bias), strict=True):
        replace_constant(G, edge, value)


def output_factors(weights: Array, values: Array) -> Array:
    """Shapes a value for each output channel so that it multiplies the weights."""
    return values.reshape(-1, *[1] * (weights.ndim - 1))


def input_factors(node: Parameters, weights: Array, values: Array) -> Array:
    """Shapes a value for each input channel so that it multiplies the weights. A flattened input repeats them."""
    if not isinstance(node, Conv2DParameters):
        return np.resize(values, weights.shape[-1])
    return np.repeat(values.reshape(node.groups, 1, 1, -1), len(weights) // node.groups, axis=0)
