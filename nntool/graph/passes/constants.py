"""Passes that move work from run time into constants."""

import numpy as np

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.nngraph import NNGraph
from nntool.graph.ops import ConstantInputParameters, Conv2DParameters, FcParameters, OutputParameters
from nntool.graph.ops.opaque import OpaqueParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import rewrite
from nntool.graph.totals import Totals, folding_work


def fold_constants(G: NNGraph) -> bool:
    """Replace an operation on constants by its result."""
    totals = Totals()

    def fold(node: Parameters) -> bool:
        edges = G.in_edges(node)
        operands = [edge.from_node.execute([])[0] for edge in edges if edge.from_node.is_constant]
        if not edges or len(operands) < len(edges) or isinstance(node, OutputParameters | OpaqueParameters):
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


def fold_zero_points(G: NNGraph) -> bool:
    """Move the input's zero point into the bias of each int8 convolution and dense layer."""

    def fold(node: Parameters) -> bool:
        if (
            not isinstance(node, Conv2DParameters | FcParameters)
            or node.zero_point_folded
            or node.out_qs[0].dtype != np.int8
        ):
            return False
        _, weights_edge, bias_edge = G.in_edges(node)
        weights, bias = weights_edge.from_node, bias_edge.from_node
        if not isinstance(weights, ConstantInputParameters) or not isinstance(bias, ConstantInputParameters):
            return False
        folded = wrap_int32(bias.value.ravel() - node.zero_point_share(weights.value))
        if G.reader_count(bias) == 1:
            bias.value = folded
        else:
            G.reconnect(bias_edge, (G.add_constant(name=f"{node.name}_biases", value=folded, qtype=bias.qtype), 0))
        node.zero_point_folded = True
        return True

    return rewrite(G, fold)
