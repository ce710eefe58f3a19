"""Finds the nodes that choose among values by their rank, as a detector's head does, and the steps after them."""

from collections.abc import Iterable

from nntool.graph import NNGraph, Parameters, ops
from nntool.graph.ops import NonMaxSuppressionParameters


def selectors(G: NNGraph) -> list[Parameters]:
    """Returns the nodes that rank values, and the searches whose results pick what a gather reads."""
    searches = (x for x in G.nodes(ops.ArgExtremeParameters) if _has(descendants(G, [x]), ops.GatherParameters))
    return [*G.nodes(ops.TopKParameters), *G.nodes(NonMaxSuppressionParameters), *searches]


def descendants(G: NNGraph, nodes: Iterable[Parameters]) -> set[Parameters]:
    """Returns all the nodes that depend on some."""
    found, waiting = set[Parameters](), list(nodes)
    while waiting:
        readers = {edge.to_node for edge in G.out_edges(waiting.pop())} - found
        found |= readers
        waiting += readers
    return found


def steps_after_selection(G: NNGraph) -> list[Parameters]:
    """Returns the arithmetic and the joins that follow a top-k or a suppression, and that no layer follows.

    They work on few values, and put positions, scores and class numbers together, which no one scale suits.
    Before a suppression, so does the offset that keeps the boxes of different classes apart.
    """
    suppresses = G.nodes(NonMaxSuppressionParameters)
    starts = G.nodes((ops.TopKParameters, NonMaxSuppressionParameters))
    after = descendants(G, [*starts, *(G.nodes(ops.ArgExtremeParameters) if suppresses else ())])
    for node in reversed(G.steps()):
        if node.compute_load() or not after.issuperset(edge.to_node for edge in G.out_edges(node)):
            after.discard(node)
    return [
        node
        for node in G.steps()
        if node in after and node.is_operator and any(qtype.is_float for qtype in node.out_qs)
        if isinstance(node, ops.JoinParameters | ops.ElementwiseParameters) or not node.keeps_type
    ]


def _has(nodes: Iterable[Parameters], kind: type[Parameters]) -> bool:
    return any(isinstance(node, kind) for node in nodes)
