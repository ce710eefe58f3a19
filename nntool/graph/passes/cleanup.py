"""Defines the passes that drop nodes that contribute nothing, and move work from run time into constants."""

import hashlib

import numpy as np

from nntool.graph import NNGraph, Parameters, ops
from nntool.graph.checks import Totals, folding_work
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.passes.rewrite import for_each, is_unread, rewrite


@for_each(Parameters)
def remove_dead_nodes(G: NNGraph, node: Parameters) -> bool:
    """Removes the nodes that no output depends on; inputs stay."""
    if not is_unread(G, node):
        return False
    G.remove(node)
    return True


def merge_duplicates(G: NNGraph) -> bool:
    """Merges equal constants, and equal operations on the same data."""
    first_seen: dict[tuple[object, ...], Parameters] = {}

    def merge(node: Parameters) -> bool:
        is_state = isinstance(node, ops.ConstantInputParameters) and node.is_mutated
        if is_state or node.has_effect:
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
    if isinstance(node, ops.ConstantInputParameters):
        return node.qtype, node.value.shape, hashlib.sha256(node.value.data).digest()
    return type(node), repr(node.attributes()), tuple(node.out_qs), tuple(edge.tensor for edge in G.in_edges(node))


@for_each(ops.ReshapeParameters)
def merge_reshapes(G: NNGraph, node: ops.ReshapeParameters) -> bool:
    """Makes a chain of reshapes one reshape."""
    (edge,) = G.in_edges(node)
    if not isinstance(edge.from_node, ops.ReshapeParameters):
        return False
    G.reconnect(edge, G.in_edges(edge.from_node)[0].tensor)
    return True


@for_each(Parameters)
def remove_noops(G: NNGraph, node: Parameters) -> bool:
    """Drops reshapes, pads, concatenations, conversions and ReLUs that change nothing."""
    if not _is_noop(node):
        return False
    if isinstance(node, ops.ReluActivationParameters):
        G.record_merge(node, G.in_edges(node)[0].from_node)
    G.bypass(node)
    return True


def _is_noop(node: Parameters) -> bool:
    if not node.in_qs or node.in_qs != node.out_qs or node.in_dims[0].shape != node.out_dims[0].shape:
        return False
    if isinstance(node, ops.ReluActivationParameters):
        return node.output_range() == ops.Activation().stored_range(node.out_qs[0])
    return node.can_be_noop


def fold_constants(G: NNGraph) -> bool:
    """Replaces an operation on constants by its result."""
    totals = Totals()

    def fold(node: Parameters) -> bool:
        edges = G.in_edges(node)
        operands = [edge.from_node.execute([])[0] for edge in edges if edge.from_node.is_constant]
        if not edges or len(operands) < len(edges) or node.has_effect:
            return False
        totals.fold(node.name, folding_work(node))
        with np.errstate(all="ignore"):
            values = node.execute(operands)
        readers = G.out_edges(node)
        G.remove(node)
        results = {
            index: G.add_constant(name=node.name, value=values[index], qtype=node.out_qs[index])
            for index in sorted({edge.from_idx for edge in readers})
        }
        for edge in readers:
            G.connect((results[edge.from_idx], 0), edge.to_node, edge.to_idx)
        return True

    return rewrite(G, fold)


@for_each(Parameters)
def fold_zero_points(G: NNGraph, node: Parameters) -> bool:
    """Moves the input's zero point into the bias of each int8 convolution and dense layer."""
    if not isinstance(node, ops.Conv2DParameters | ops.FcParameters):
        return False
    if node.zero_point_folded or node.out_qs[0].dtype != np.int8:
        return False
    _, weights_edge, bias_edge = G.in_edges(node)
    weights, bias = weights_edge.from_node, bias_edge.from_node
    if not isinstance(weights, ops.ConstantInputParameters) or not isinstance(bias, ops.ConstantInputParameters):
        return False
    if weights.is_mutated or bias.is_mutated:
        return False
    folded = wrap_int32(bias.value.ravel() - node.zero_point_share(weights.value))
    if G.reader_count(bias) == 1:
        bias.value = folded
    else:
        G.reconnect(bias_edge, (G.add_constant(name=f"{node.name}_biases", value=folded, qtype=bias.qtype), 0))
    node.zero_point_folded = True
    return True
