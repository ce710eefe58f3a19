"""Reading and changing the weights of float convolutions and dense layers."""

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters, Conv2DParameters
from nntool.graph.ops.filters import FilterParameters
from nntool.graph.passes.rewrite import replace_constant


def weights_of(G: NNGraph, node: Parameters) -> tuple[Array, Array] | None:
    """The weights and the bias, if the node is a float filter and both are constant and finite."""
    if not (isinstance(node, FilterParameters) and node.is_float):
        return None
    sources = [edge.from_node for edge in G.in_edges(node)[1:]]
    values = [each.value for each in sources if isinstance(each, ConstantInputParameters) and each.is_constant]
    return (values[0], values[1].ravel()) if len(values) == 2 and all(np.isfinite(v).all() for v in values) else None


def set_weights(G: NNGraph, node: Parameters, weights: Array, bias: Array) -> None:
    for edge, value in zip(G.in_edges(node)[1:], (weights, bias), strict=True):
        replace_constant(G, edge, value)


def output_factors(weights: Array, values: Array) -> Array:
    """A value for each output channel, shaped to multiply the weights."""
    return values.reshape(-1, *[1] * (weights.ndim - 1))


def input_factors(node: Parameters, weights: Array, values: Array) -> Array:
    """A value for each input channel, shaped to multiply the weights. Values repeat along a flattened input."""
    if not isinstance(node, Conv2DParameters):
        return np.resize(values, weights.shape[-1])
    return np.repeat(values.reshape(node.groups, 1, 1, -1), len(weights) // node.groups, axis=0)
