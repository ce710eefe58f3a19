"""Folds batch norms, biases and scales into float weights. Unlike `PASSES`, this may change a float's last bit."""

from typing import TypeGuard

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.ops import Activation, ClampedParameters, ConstantInputParameters, Conv2DParameters, FcParameters
from nntool.graph.ops.binary import MatrixAddParameters, MatrixDivParameters, MatrixMulParameters, MatrixSubParameters
from nntool.graph.passes.rewrite import rewrite
from nntool.graph.passes.weights import input_factors, output_factors, set_weights, weights_of


def fold_into_writers(G: NNGraph) -> None:
    rewrite(G, lambda node: _fold_into_writer(G, node))


def fold_into_readers(G: NNGraph) -> None:
    while rewrite(G, lambda node: _fold_into_reader(G, node)):
        pass


def affine_step(G: NNGraph, node: Parameters) -> tuple[int, Array, Array] | None:
    """For a step of a batch norm: which input is the data, and each channel's factor and offset."""
    kinds = (MatrixAddParameters, MatrixSubParameters, MatrixMulParameters, MatrixDivParameters)
    if type(node) not in kinds or not node.out_qs[0].is_float:
        return None
    sources = [edge.from_node for edge in G.in_edges(node)]
    data = int(sources[0].is_constant)
    constant, shape = sources[1 - data], node.out_dims[0].shape
    if not (isinstance(constant, ConstantInputParameters) and constant.is_constant) or not shape:
        return None
    if node.in_dims[data].shape != shape or any(size != 1 for size in constant.value.shape[:-1]):
        return None
    values = np.broadcast_to(constant.value.ravel().astype(np.float64), shape[-1])
    if not np.isfinite(values).all():
        return None
    ones, zeros = np.ones_like(values), np.zeros_like(values)
    if isinstance(node, MatrixAddParameters):
        return data, ones, values
    if isinstance(node, MatrixSubParameters):
        return (data, -ones, values) if data else (data, ones, -values)
    if isinstance(node, MatrixMulParameters):
        return data, values, zeros
    return None if data or not values.all() else (data, 1 / values, zeros)


def _fold_into_writer(G: NNGraph, node: Parameters) -> bool:
    if not isinstance(node, ClampedParameters) or not (affine := affine_step(G, node)):
        return False
    data, factors, offsets = affine
    writer = G.in_edges(node)[data].from_node
    if not _is_foldable(writer, G) or not (found := weights_of(G, writer)):
        return False
    weights, bias = found
    set_weights(G, writer, weights * output_factors(weights, factors), bias * factors + offsets)
    writer.activation = node.activation
    _skip(G, node, data)
    return True


def _fold_into_reader(G: NNGraph, node: Parameters) -> bool:
    """A batch norm after an activation goes into the next layer, unless that pads with what the norm would change."""
    if not _is_foldable(node, G) or not (affine := affine_step(G, node)):
        return False
    data, factors, offsets = affine
    reader = G.out_edges(node)[0].to_node
    if not isinstance(reader, Conv2DParameters | FcParameters) or not (found := weights_of(G, reader)):
        return False
    weights, bias = found
    if isinstance(reader, FcParameters) and weights.shape[1] % len(factors):
        return False
    if isinstance(reader, Conv2DParameters) and any(reader.padding) and offsets.any():
        return False
    shares = (weights * input_factors(reader, weights, offsets)).reshape(len(weights), -1).sum(axis=1)
    set_weights(G, reader, weights * input_factors(reader, weights, factors), bias + shares)
    _skip(G, node, data)
    return True


def _is_foldable(node: Parameters, G: NNGraph) -> TypeGuard[ClampedParameters]:
    return isinstance(node, ClampedParameters) and node.activation == Activation() and G.reader_count(node) == 1


def _skip(G: NNGraph, node: Parameters, data: int) -> None:
    source = G.in_edges(node)[data].tensor
    for edge in G.out_edges(node):
        G.reconnect(edge, source)
    G.remove(node)
