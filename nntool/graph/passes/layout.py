"""Passes over operators that move values."""

import numpy as np

from nntool.graph.nngraph import NNGraph
from nntool.graph.ops import ReshapeParameters, UnaryParameters
from nntool.graph.ops.layout import BorderParameters, PackParameters, TransposeParameters, ViewParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.dilation import fuse_dilation
from nntool.graph.passes.rewrite import Passes, is_unread, rewrite


def merge_transposes(G: NNGraph) -> bool:
    """Make two transposes in a row one, and cancel a pair around pads and elementwise operators of one input."""

    def merge(node: Parameters) -> bool:
        if not isinstance(node, TransposeParameters):
            return False
        between: list[Parameters] = []
        first = G.in_edges(node)[0].from_node
        while isinstance(first, UnaryParameters | BorderParameters) and G.reader_count(first) == 1:
            between.append(first)
            first = G.in_edges(first)[0].from_node
        if not isinstance(first, TransposeParameters) or first.in_qs != first.out_qs:
            return False
        both = tuple(first.transpose[axis] for axis in node.transpose)
        if between and list(both) != sorted(both):
            return False
        for step in between:
            if isinstance(step, BorderParameters):
                step.padding = tuple(step.padding[axis] for axis in node.transpose)
        G.reconnect(G.in_edges([node, *between][-1])[0], G.in_edges(first)[0].tensor)
        node.transpose = both
        if is_unread(G, first):
            G.remove(first)
        return True

    return rewrite(G, merge)


def remove_moves(G: NNGraph) -> bool:
    """Make a reshape of each transpose, slice or other move that leaves all values in their order."""

    def remove(node: Parameters) -> bool:
        if not _keeps_order(node):
            return False
        dim = node.out_dims[0]
        names = [dim.keys] if dim.is_named else None
        G.replace_node(node, ReshapeParameters(node.name, None, names, out_qs=node.out_qs, shape=tuple(dim.shape)))
        return True

    return rewrite(G, remove)


def _keeps_order(node: Parameters) -> bool:
    if not isinstance(node, ViewParameters | PackParameters) or node.in_dims[0].size() != node.out_dims[0].size():
        return False
    return isinstance(node, PackParameters) or node.views(np.empty(node.in_dims[0].shape, bool))[0].flags.c_contiguous


PASSES: Passes = {"fuse_dilation": fuse_dilation, "merge_transposes": merge_transposes, "remove_moves": remove_moves}
