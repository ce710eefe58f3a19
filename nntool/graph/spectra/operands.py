"""Reads the constants of a node, and follows labels through the nodes that move values."""

from collections.abc import Mapping

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, Tensor, ops


def shape_of(tensor: Tensor) -> list[int]:
    """Returns a tensor's shape."""
    return tensor[0].out_dims[tensor[1]].shape


def constant_of(G: NNGraph, tensor: Tensor) -> Array | None:
    """Returns a tensor's values if they are known: a constant's, even after the moves of a converter."""
    node, index = tensor
    if node.is_constant:
        return node.execute([])[0]
    if not isinstance(node, ops.MoveParameters) or node.input_count != 1:
        return None
    while isinstance(first := G.in_edges(node)[0].from_node, ops.MoveParameters):
        node = first
    known = constant_of(G, G.in_edges(tensor[0])[0].tensor) if first.is_constant else None
    return None if known is None else tensor[0].execute([known])[index]


def operands_of(G: NNGraph, node: Parameters) -> tuple[list[Tensor], dict[int, Array]]:
    """Returns the tensors that a node reads, and by position the values of those that are constant."""
    tensors = [edge.tensor for edge in G.in_edges(node)]
    values = ((index, constant_of(G, tensor)) for index, tensor in enumerate(tensors))
    return tensors, {index: value for index, value in values if value is not None}


def is_unclamped(node: Parameters) -> bool:
    """Tells whether a node has no fused activation."""
    return getattr(node, "activation", ops.Activation()) == ops.Activation()


def moved(node: Parameters, labels: Mapping[int, Array], constants: Mapping[int, Array]) -> list[Array] | None:
    """Returns a move's outputs for inputs that hold positive labels, with 0 for a zero. None if it brings in more."""
    is_move = isinstance(node, ops.MoveParameters) and not node.state_updates()
    if not is_move or len(labels) + len(constants) < len(node.in_dims) or not node.out_qs[0].is_float:
        return None
    data = [value for value in constants.values() if value.dtype.kind == "f"]
    if any(value.any() for value in data) or (isinstance(node, ops.PadParameters) and node.fill_value):
        return None
    if not all(node.in_qs[index].is_float for index in labels):
        return None
    inputs = {index: value.astype(np.int64) for index, value in constants.items()} | dict(labels)
    return node.execute([inputs[index] for index in range(len(inputs))])


def constant_factor(node: Parameters, constants: Mapping[int, Array]) -> Array | None:
    """Returns what a node multiplies its one computed input by, if that is all that it does but clamp."""
    if isinstance(node, ops.NegOpParameters):
        return np.array(-1.0)
    if len(constants) != 1 or not isinstance(node, ops.MatrixMulParameters | ops.MatrixDivParameters):
        return None
    ((index, value),) = constants.items()
    if isinstance(node, ops.PReluParameters) or not np.isfinite(value).all():
        return None
    if isinstance(node, ops.MatrixMulParameters):
        return value.astype(np.float64)
    return 1 / value.astype(np.float64) if index == 1 and value.all() else None
