"""Gives each part of a dense layer's output a layer of its own, and so a scale of its own once it is quantized.

Networks often compute an angle and a logit, or queries, keys and values, in one layer that they then cut up.
"""

import itertools

from nntool.graph import NNGraph, Parameters
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import FcParameters
from nntool.graph.ops.slices import SplitParameters, StridedSliceParameters
from nntool.graph.passes.rewrite import rewrite
from nntool.graph.passes.weights import weights_of

_MOST_HEADS = 4  # each reads the whole input again


def separate_heads(G: NNGraph) -> None:
    rewrite(G, lambda node: _separate(G, node))


def _separate(G: NNGraph, node: Parameters) -> bool:
    if not isinstance(node, FcParameters) or not (found := weights_of(G, node)):
        return False
    (weights, bias), cuts = found, [edge.to_node for edge in G.out_edges(node)]
    parts = [_columns(cut) for cut in cuts]
    readers = [edge for cut in cuts for edge in G.out_edges(cut)]
    read = {edge.tensor for edge in readers}
    heads = {tensor: columns for each in parts for tensor, columns in each.items() if tensor in read}
    if not all(parts) or not 1 < len(heads) <= _MOST_HEADS or sum(map(len, heads.values())) > len(bias):
        return False
    source = G.in_edges(node)[0].tensor
    for each in (node, *cuts):
        G.remove(each)
    for tensor, columns in heads.items():
        head = FcParameters(G.unique_name(node.name), keep_dims=node.keep_dims, activation=node.activation)
        G.connect(source, head)
        for index, values in enumerate((weights, bias), 1):
            constant = G.add_constant(name=f"{head.name}_{head.input_role(index)}", value=values[columns])
            G.connect((constant, 0), head, index)
        for edge in readers:
            if edge.tensor == tensor:
                G.connect((head, 0), edge.to_node, edge.to_idx)
        G.record_merge(tensor[0], head)
    return True


def _columns(cut: Parameters) -> dict[Tensor, range]:
    """For a node that only cuts up the last axis, what each of its outputs takes."""
    rows = cut.in_dims[0].shape[:-1]
    if isinstance(cut, SplitParameters) and cut.axis == len(rows) and not cut.drops_axis:
        bounds = itertools.pairwise([0, *itertools.accumulate(cut.sizes)])
        return {(cut, index): range(*each) for index, each in enumerate(bounds)}
    if isinstance(cut, StridedSliceParameters) and cut.indexes[:-1] == tuple(map(range, rows)):
        return {(cut, 0): cut.indexes[-1]} if cut.shape == tuple(map(len, cut.indexes)) else {}
    return {}
