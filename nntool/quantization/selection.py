"""Finds the nodes that choose among values or branches, as a detector's head does, and the steps around them."""

from collections.abc import Iterable

from nntool.graph import NNEdge, NNGraph, Parameters, ops
from nntool.graph.components import reached
from nntool.graph.cutting import nodes_after
from nntool.graph.ops import NonMaxSuppressionParameters
from nntool.graph.passes.float_layers import rounds_to_whole

_INDEX_TYPES = ("int32", "int64")


def selectors(G: NNGraph) -> list[Parameters]:
    """Returns the nodes that rank values, and the searches whose results pick what a gather reads."""
    searches = (x for x in G.nodes(ops.ArgExtremeParameters) if _has(nodes_after(G, x), ops.GatherParameters))
    return [*G.nodes(ops.TopKParameters), *G.nodes(NonMaxSuppressionParameters), *searches]


def steps_after_selection(G: NNGraph) -> list[Parameters]:
    """Returns the arithmetic and the joins that follow a top-k or a suppression, and that no layer follows.

    They work on few values, and put positions, scores and class numbers together, which no one scale suits.
    Before a suppression, so does the offset that keeps the boxes of different classes apart.
    """
    suppresses = G.nodes(NonMaxSuppressionParameters)
    starts = G.nodes((ops.TopKParameters, NonMaxSuppressionParameters))
    after = nodes_after(G, *starts, *(G.nodes(ops.ArgExtremeParameters) if suppresses else ()))
    for node in reversed(G.steps()):
        if node.compute_load() or not after.issuperset(edge.to_node for edge in G.out_edges(node)):
            after.discard(node)
    return [
        node
        for node in G.steps()
        if node in after and node.is_operator and any(qtype.is_float for qtype in node.out_qs)
        if isinstance(node, ops.JoinParameters | ops.ElementwiseParameters) or not node.keeps_type
    ]


def exact_steps(G: NNGraph) -> set[Parameters]:
    """Returns the float arithmetic that takes integers or single inputs to an index or a condition.

    One step of error there picks another row or another branch, as when a place is split into its row and column.
    """
    exact = set[Parameters]()

    def is_exact(edge: NNEdge) -> bool:
        node, dim = edge.from_node, edge.from_node.out_dims[edge.from_idx]
        is_setting = isinstance(node, ops.InputParameters) and dim.size() == 1
        return node in exact or node.is_constant or is_setting or node.out_qs[edge.from_idx].dtype in _INDEX_TYPES

    for node in G.steps():
        is_plain = isinstance(node, ops.ElementwiseParameters | ops.MoveParameters)
        if is_plain and any(q.is_float for q in (*node.in_qs, *node.out_qs)) and all(map(is_exact, G.in_edges(node))):
            exact.add(node)
    ends = (node for node in exact if rounds_to_whole(node) or isinstance(node, ops.ComparisonParameters))
    return reached(ends, lambda node: exact.intersection(edge.from_node for edge in G.in_edges(node)))


def _has(nodes: Iterable[Parameters], kind: type[Parameters]) -> bool:
    return any(isinstance(node, kind) for node in nodes)
