"""Defines the passes that remove or defer operators that only move values."""

import numpy as np

from nntool.graph import DilationDim, Dim, NNEdge, NNGraph, PadDim, Parameters, ops
from nntool.graph.ops.window import MAX_WINDOW
from nntool.graph.passes.rewrite import for_each, is_unread


@for_each(ops.TransposeParameters)
def merge_transposes(G: NNGraph, node: ops.TransposeParameters) -> bool:
    """Makes two transposes in a row one, and cancels a pair around pads and elementwise operators of one input."""
    between: list[Parameters] = []
    first = _source_past_reshapes(G, node)
    while isinstance(first, ops.UnaryParameters | ops.BorderParameters) and G.reader_count(first) == 1:
        between.append(first)
        first = G.in_edges(first)[0].from_node
    if not isinstance(first, ops.TransposeParameters) or first.in_qs != first.out_qs:
        return False
    both = tuple(first.transpose[axis] for axis in node.transpose)
    if between and list(both) != sorted(both):
        return False
    for step in between:
        if isinstance(step, ops.BorderParameters):
            step.padding = tuple(step.padding[axis] for axis in node.transpose)
    G.reconnect(G.in_edges([node, *between][-1])[0], G.in_edges(first)[0].tensor)
    node.transpose = both
    if is_unread(G, first):
        G.remove(first)
    return True


def _source_past_reshapes(G: NNGraph, node: Parameters) -> Parameters:
    """Returns the node that a node reads, or the transpose before it if reshapes in between undo each other."""
    source = nearest = G.in_edges(node)[0].from_node
    while isinstance(source, ops.ReshapeParameters):
        source = G.in_edges(source)[0].from_node
    is_same = source.out_qs == node.in_qs and source.out_dims[0].shape == node.in_dims[0].shape
    return source if is_same and isinstance(source, ops.TransposeParameters) else nearest


@for_each(Parameters)
def remove_moves(G: NNGraph, node: Parameters) -> bool:
    """Makes a reshape of each transpose, slice or other move that leaves all values in their order."""
    if not _keeps_order(node):
        return False
    dim = node.out_dims[0]
    names = [dim.keys] if dim.is_named else None
    G.replace_node(node, ops.ReshapeParameters(node.name, None, names, out_qs=node.out_qs, shape=tuple(dim.shape)))
    return True


def _keeps_order(node: Parameters) -> bool:
    if (
        not isinstance(node, ops.ViewParameters | ops.PackParameters)
        or node.in_dims[0].size() != node.out_dims[0].size()
    ):
        return False
    return (
        isinstance(node, ops.PackParameters) or node.views(np.empty(node.in_dims[0].shape, bool))[0].flags.c_contiguous
    )


@for_each(Parameters)
def fold_transposes(G: NNGraph, node: Parameters) -> bool:
    """Folds a transpose into the reduction after it, or into the one before it if nothing else reads that."""
    if isinstance(node, ops.ReductionParameters):
        return _fold_input(G, node)
    return isinstance(node, ops.TransposeParameters) and _fold_output(G, node)


def _fold_input(G: NNGraph, node: ops.ReductionParameters) -> bool:
    (edge,) = G.in_edges(node)
    transpose = edge.from_node
    if not isinstance(transpose, ops.TransposeParameters) or transpose.in_qs != transpose.out_qs:
        return False
    node.transpose_in = _in_turn(transpose.transpose, node.transpose_in)
    G.reconnect(edge, G.in_edges(transpose)[0].tensor)
    return True


def _fold_output(G: NNGraph, transpose: ops.TransposeParameters) -> bool:
    node = G.in_edges(transpose)[0].from_node
    if not isinstance(node, ops.ReductionParameters) or G.reader_count(node) > 1 or transpose.in_qs != transpose.out_qs:
        return False
    node.transpose_out = _in_turn(node.transpose_out, transpose.transpose)
    G.bypass(transpose)
    return True


def _in_turn(first: tuple[int, ...] | None, second: tuple[int, ...] | None) -> tuple[int, ...] | None:
    return tuple(first[axis] for axis in second) if first and second else first or second


@for_each(Parameters)
def defer_broadcasts(G: NNGraph, node: Parameters) -> bool:
    """Lets elementwise operators and matrix products read the small tensor behind a tile of axes of size 1."""
    changed = False
    while edges := [edge for edge in G.in_edges(node) if _is_broadcast(edge.from_node) and _reads_small(edge)]:
        _read_small(G, edges[0])
        changed = True
    return changed


def _is_broadcast(node: Parameters) -> bool:
    if not isinstance(node, ops.TileParameters) or node.in_qs != node.out_qs:
        return False
    sizes = zip(node.in_dims[0].shape[::-1], node.out_dims[0].shape[::-1], strict=False)
    return all(small in (1, large) for small, large in sizes)


def _reads_small(edge: NNEdge) -> bool:
    """Returns whether the reader gives the same values from the tile's input, but for repeats."""
    node, small, large = edge.to_node, edge.from_node.in_dims[0].shape, edge.from_node.out_dims[0].shape
    if isinstance(node, ops.MatMulOpParameters):
        depth = -1 if node.transposed[edge.to_idx] == bool(edge.to_idx) else -2
        return len(small) >= 2 and small[depth] == large[depth]
    if isinstance(node, ops.FcParameters):
        return edge.to_idx == 0 and node.keep_dims and small[-1:] == large[-1:]
    if isinstance(node, ops.ReshapeParameters):
        return [size for size in node.shape if size > 1] == [size for size in large if size > 1]
    if isinstance(node, ops.TransposeParameters):
        return len(small) == len(large)
    return isinstance(node, ops.ElementwiseParameters)


def _read_small(G: NNGraph, edge: NNEdge) -> None:
    """Lets the reader read the tile's input. If its result shrinks, a tile follows it, for the next reader."""
    node, tile, whole = edge.to_node, edge.from_node, edge.to_node.out_dims[0].shape
    small, large = tile.in_dims[0], tile.out_dims[0].shape
    if isinstance(node, ops.ReshapeParameters):
        aligned = [1] * (len(large) - small.rank) + small.shape
        sizes = (size for size, full in zip(aligned, large, strict=True) if full > 1)
        node.shape = tuple(next(sizes) if size > 1 else 1 for size in whole)
    G.reconnect(edge, G.in_edges(tile)[0].tensor)
    node.in_dims_hint = node.out_dims_hint = None
    node.bind([small if index == edge.to_idx else dim for index, dim in enumerate(node.in_dims)], node.in_qs)
    if (part := node.out_dims[0].shape) != whole:
        aligned = [1] * (len(whole) - len(part)) + part
        multiples = tuple(full // size for size, full in zip(aligned, whole, strict=True))
        later = ops.TileParameters(G.unique_name(f"{node.name}_broadcast"), multiples=multiples)
        G.insert_node_after(node, later)
        later.bind([Dim.unnamed(part)], node.out_qs)


# TensorFlow writes a dilated convolution as a plain one on a batch of subsampled images.
@for_each(ops.BatchToSpaceParameters)
def fuse_dilation(G: NNGraph, last: ops.BatchToSpaceParameters) -> bool:
    """Makes space-to-batch, a convolution in one or two dimensions, and batch-to-space one dilated convolution."""
    match _own_producers(G, last, 2 if len(last.block) == 2 else 4):
        case [ops.SpaceToBatchParameters() as first, ops.Conv2DParameters() as conv]:
            reshapes, axes = [], [1, 2]
        case [
            ops.SpaceToBatchParameters() as first,
            ops.ReshapeParameters() as widen,
            ops.Conv2DParameters() as conv,
            ops.ReshapeParameters() as narrow,
        ]:
            reshapes = [widen, narrow]
            axes = [axis for axis in (1, 2) if _adds_axis(widen, narrow, conv, 3 - axis)][:1]
        case _:
            return False
    if first.block != last.block or len(axes) != len(last.block) or tuple(conv.stride) != (1, 1):
        return False
    blocks = dict(zip(axes, last.block, strict=True))
    down, across = blocks.get(1, 1), blocks.get(2, 1)
    height, width = conv.window_extent(conv.in_dims)
    is_too_wide = max(max(height, conv.dilation.h) * down, max(width, conv.dilation.w) * across) > MAX_WINDOW
    if is_too_wide or any(node.in_qs != node.out_qs for node in (first, last, *reshapes)):
        return False

    conv.dilation = DilationDim(conv.dilation.h * down, conv.dilation.w * across)
    top, bottom, left, right = conv.padding
    conv.padding = PadDim(top * down, bottom * down, left * across, right * across)
    crop = _absorb_crop(G, first, last)
    if reshapes:
        batch = first.in_dims[0][0]
        wide = [batch, 1, 1, conv.in_dims[0].c]
        wide[axes[0]] = -1
        reshapes[0].shape, reshapes[1].shape = tuple(wide), (batch, -1, conv.out_dims[0].c)
    for node in filter(None, (first, last, crop)):
        G.record_merge(node, conv)
        G.bypass(node)
    return True


def _own_producers(G: NNGraph, node: Parameters, count: int) -> list[Parameters]:
    """Returns up to `count` nodes that lead to a node's first input and to nothing else, earliest first."""
    chain = [node]
    while len(chain) <= count and (edges := G.in_edges(chain[0])) and G.reader_count(edges[0].from_node) == 1:
        chain.insert(0, edges[0].from_node)
    return chain[:-1]


def _adds_axis(widen: Parameters, narrow: Parameters, conv: Parameters, axis: int) -> bool:
    """Returns whether the reshapes only give a sequence an axis of size 1 for the convolution, and remove it."""
    pairs = (widen.in_dims[0].shape, conv.in_dims[0].shape), (narrow.out_dims[0].shape, conv.out_dims[0].shape)
    return all([*sequence[:axis], 1, *sequence[axis:]] == image for sequence, image in pairs)


def _absorb_crop(G: NNGraph, first: Parameters, last: Parameters) -> Parameters | None:
    """Pads less before the convolution, if that does the work of a crop after it. Returns the needless crop."""
    if G.reader_count(last) != 1:
        return None
    pad, crop = G.in_edges(first)[0].from_node, G.out_edges(last)[0].to_node
    if (
        not isinstance(pad, ops.PadParameters)
        or not isinstance(crop, ops.StridedSliceParameters)
        or G.reader_count(pad) != 1
    ):
        return None
    if crop.in_qs != crop.out_qs or crop.shape != tuple(map(len, crop.indexes)):
        return None
    cuts = [(kept.start, size - kept.stop) for kept, size in zip(crop.indexes, last.out_dims[0], strict=True)]
    padding = tuple((pair[0] - cut[0], pair[1] - cut[1]) for pair, cut in zip(pad.padding, cuts, strict=True))
    if any(kept.step != 1 for kept in crop.indexes) or any(cuts[0] + cuts[-1]) or min(map(min, padding)) < 0:
        return None
    pad.padding = padding
    return crop
