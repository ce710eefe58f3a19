"""The driver that the passes share."""

from collections.abc import Callable, Iterable

from nntool.graph.nngraph import NNEdge, NNGraph
from nntool.graph.ops import InputParameters, OutputParameters
from nntool.graph.ops.opaque import OpaqueParameters
from nntool.graph.parameters import Parameters
from nntool.graph.qtype import Array, QType

Passes = dict[str, Callable[[NNGraph], bool]]  # by name, in the order of running


def rewrite(G: NNGraph, rewrite_node: Callable[[Parameters], bool]) -> bool:
    """Offer each node once, in execution order, to `rewrite_node`, which says whether it changed the graph.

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


def is_unread(G: NNGraph, node: Parameters) -> bool:
    has_effect = isinstance(node, InputParameters | OutputParameters | OpaqueParameters) or bool(node.state_updates())
    return not has_effect and G.reader_count(node) == 0


def remove_unread(G: NNGraph, candidates: Iterable[Parameters]) -> None:
    stack = list(candidates)
    while stack:
        node = stack.pop()
        if node in G and is_unread(G, node):
            stack.extend(edge.from_node for edge in G.in_edges(node))
            G.remove(node)


def replace_constant(G: NNGraph, edge: NNEdge, value: Array, qtype: QType | None = None) -> None:
    """Other readers of the old constant keep it. If there are none, the new one takes its name."""
    G.remove_edge(edge)
    remove_unread(G, [edge.from_node])
    G.connect((G.add_constant(name=edge.from_node.name, value=value, qtype=qtype), 0), edge.to_node, edge.to_idx)
