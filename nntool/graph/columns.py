"""Finds the parts of a tensor from before they were joined, by following one axis through the nodes that move it."""

import math

import numpy as np

from nntool.graph import NNGraph, Parameters, Tensor, ops
from nntool.graph.history import append
from nntool.graph.nngraph import copy_node


def split_columns(G: NNGraph, tensor: Tensor, axis: int, count: int) -> list[Tensor] | None:
    """Returns the first `count` entries of an axis and the rest, if concatenations keep them apart.

    The moves since then are repeated for each part. Nodes that it has added may be left unread.
    """
    node = tensor[0]
    sources = [edge.tensor for edge in G.in_edges(node)]
    if isinstance(node, ops.ConcatParameters) and node.axis == axis:
        sizes = [dim[axis] for dim in node.in_dims]
        cut = next((index for index in range(1, len(sizes)) if sum(sizes[:index]) == count), None)
        if cut is None:
            return None
        sides = [sources[:cut], sources[cut:]]
    elif (source_axis := _axis_before(node, axis)) is not None:
        parts = [part for source in sources if (part := split_columns(G, source, source_axis, count))]
        if len(parts) < len(sources):
            return None
        sides = [list(side) for side in zip(*parts, strict=True)]
    else:
        return None
    found = []
    for side, size, suffix in zip(sides, (count, node.out_dims[0][axis] - count), ("left", "right"), strict=True):
        twin = copy_node(node)
        twin.name = f"{node.name}_{suffix}"
        if isinstance(twin, ops.ReshapeParameters):
            twin.shape = (*twin.shape[:axis], size, *twin.shape[axis + 1 :])
        found.append(side[0] if isinstance(node, ops.ConcatParameters) and len(side) == 1 else append(G, twin, *side))
    return found


def with_axis_last(G: NNGraph, tensor: Tensor, axis: int) -> Tensor:
    """Returns a tensor of three axes, with the last two swapped if `axis` is the middle one.

    Where the values lay in that order before they were transposed, they are read there.
    """
    if axis == 2:
        return tensor
    batch, columns, rows = tensor[0].out_dims[tensor[1]].shape
    places, source = np.arange(batch * rows * columns).reshape(batch, rows, columns).swapaxes(1, 2), tensor
    while isinstance(node := source[0], ops.ReshapeParameters | ops.TransposeParameters):
        if isinstance(node, ops.TransposeParameters):
            places = places.transpose(np.argsort(node.transpose))
        places, source = places.reshape(node.in_dims[0].shape), G.in_edges(node)[0].tensor
        if np.all(np.diff(places.ravel()) == 1):
            return append(G, ops.ReshapeParameters(f"{tensor[0].name}_rows", shape=(batch, rows, columns)), source)
    return append(G, ops.TransposeParameters(f"{tensor[0].name}_rows", transpose=(0, 2, 1)), tensor)


def _axis_before(node: Parameters, axis: int) -> int | None:
    """Returns the axis of a node's inputs that becomes this one of its output, unchanged."""
    if isinstance(node, ops.ConcatParameters):
        return axis
    if isinstance(node, ops.TransposeParameters):
        return node.transpose[axis]
    if not isinstance(node, ops.ReshapeParameters):
        return None
    before, after = node.in_dims[0].shape, node.out_dims[0].shape
    place = math.prod(after[:axis]), after[axis]
    return next((own for own, size in enumerate(before) if (math.prod(before[:own]), size) == place), None)
