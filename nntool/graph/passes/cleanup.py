"""Passes that drop nodes which contribute nothing."""

import hashlib

from nntool.graph.nngraph import NNGraph
from nntool.graph.ops import (
    Activation,
    ConcatParameters,
    ConstantInputParameters,
    InputParameters,
    OutputParameters,
    PadParameters,
    QuantizeParameters,
    ReluActivationParameters,
    ReshapeParameters,
)
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import is_unread, rewrite


def remove_dead_nodes(G: NNGraph) -> bool:
    """Remove the nodes that no output depends on; inputs stay."""

    def remove(node: Parameters) -> bool:
        if not is_unread(G, node):
            return False
        G.remove(node)
        return True

    return rewrite(G, remove)


def merge_duplicates(G: NNGraph) -> bool:
    """Merge equal constants, and equal operations on the same data."""
    first_seen: dict[tuple[object, ...], Parameters] = {}

    def merge(node: Parameters) -> bool:
        is_state = isinstance(node, ConstantInputParameters) and node.is_mutated
        if is_state or isinstance(node, InputParameters | OutputParameters):
            return False
        original = first_seen.setdefault(_signature(G, node), node)
        if original is node:
            return False
        for edge in G.out_edges(node):
            G.reconnect(edge, (original, edge.from_idx))
        G.remove(node)
        return True

    return rewrite(G, merge)


def _signature(G: NNGraph, node: Parameters) -> tuple[object, ...]:
    if isinstance(node, ConstantInputParameters):
        return node.qtype, node.value.shape, hashlib.sha256(node.value.data).digest()
    return type(node), repr(node.attributes()), tuple(node.out_qs), tuple(edge.tensor for edge in G.in_edges(node))


def merge_reshapes(G: NNGraph) -> bool:
    """Make a chain of reshapes one reshape."""

    def merge(node: Parameters) -> bool:
        if not isinstance(node, ReshapeParameters):
            return False
        (edge,) = G.in_edges(node)
        if not isinstance(edge.from_node, ReshapeParameters):
            return False
        G.reconnect(edge, G.in_edges(edge.from_node)[0].tensor)
        return True

    return rewrite(G, merge)


def remove_noops(G: NNGraph) -> bool:
    """Drop reshapes, pads, concatenations, conversions and ReLUs that change nothing."""

    def remove(node: Parameters) -> bool:
        if not _is_noop(node):
            return False
        if isinstance(node, ReluActivationParameters):
            G.record_merge(node, G.in_edges(node)[0].from_node)
        G.bypass(node)
        return True

    return rewrite(G, remove)


def _is_noop(node: Parameters) -> bool:
    if not node.in_qs or node.in_qs != node.out_qs or node.in_dims[0].shape != node.out_dims[0].shape:
        return False
    if isinstance(node, ReluActivationParameters):
        return node.output_range() == Activation().stored_range(node.out_qs[0])
    return isinstance(node, ReshapeParameters | PadParameters | ConcatParameters | QuantizeParameters)
