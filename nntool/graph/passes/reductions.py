"""Passes over reductions."""

from nntool.graph.nngraph import NNGraph
from nntool.graph.ops.layout import TransposeParameters
from nntool.graph.ops.reductions import ReductionParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import Passes, rewrite


def fold_transposes(G: NNGraph) -> bool:
    """Fold a transpose into the reduction after it, or into the one before it if nothing else reads that."""

    def fold(node: Parameters) -> bool:
        if isinstance(node, ReductionParameters):
            return _fold_input(G, node)
        return isinstance(node, TransposeParameters) and _fold_output(G, node)

    return rewrite(G, fold)


def _fold_input(G: NNGraph, node: ReductionParameters) -> bool:
    (edge,) = G.in_edges(node)
    transpose = edge.from_node
    if not isinstance(transpose, TransposeParameters) or transpose.in_qs != transpose.out_qs:
        return False
    node.transpose_in = _in_turn(transpose.transpose, node.transpose_in)
    G.reconnect(edge, G.in_edges(transpose)[0].tensor)
    return True


def _fold_output(G: NNGraph, transpose: TransposeParameters) -> bool:
    node = G.in_edges(transpose)[0].from_node
    if not isinstance(node, ReductionParameters) or G.reader_count(node) > 1 or transpose.in_qs != transpose.out_qs:
        return False
    node.transpose_out = _in_turn(node.transpose_out, transpose.transpose)
    G.bypass(transpose)
    return True


def _in_turn(first: tuple[int, ...] | None, second: tuple[int, ...] | None) -> tuple[int, ...] | None:
    return tuple(first[axis] for axis in second) if first and second else first or second


PASSES: Passes = {"fold_reduction_transposes": fold_transposes}
