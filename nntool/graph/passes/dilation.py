"""Finds the dilated convolutions that TensorFlow writes as plain ones on a batch of subsampled images."""

from nntool.graph.dim import DilationDim, PadDim
from nntool.graph.nngraph import NNGraph
from nntool.graph.ops import Conv2DParameters, PadParameters, ReshapeParameters
from nntool.graph.ops.blocks import BatchToSpaceParameters, SpaceToBatchParameters
from nntool.graph.ops.slices import StridedSliceParameters
from nntool.graph.ops.window import MAX_WINDOW
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import rewrite


def fuse_dilation(G: NNGraph) -> bool:
    """Make space-to-batch, a convolution in one or two dimensions, and batch-to-space one dilated convolution."""

    def fuse(last: Parameters) -> bool:
        if not isinstance(last, BatchToSpaceParameters):
            return False
        match _own_producers(G, last, 2 if len(last.block) == 2 else 4):
            case [SpaceToBatchParameters() as first, Conv2DParameters() as conv]:
                reshapes, axes = [], [1, 2]
            case [
                SpaceToBatchParameters() as first,
                ReshapeParameters() as widen,
                Conv2DParameters() as conv,
                ReshapeParameters() as narrow,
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

    return rewrite(G, fuse)


def _own_producers(G: NNGraph, node: Parameters, count: int) -> list[Parameters]:
    """Up to `count` nodes that lead to a node's first input and to nothing else, earliest first."""
    chain = [node]
    while len(chain) <= count and (edges := G.in_edges(chain[0])) and G.reader_count(edges[0].from_node) == 1:
        chain.insert(0, edges[0].from_node)
    return chain[:-1]


def _adds_axis(widen: Parameters, narrow: Parameters, conv: Parameters, axis: int) -> bool:
    """Whether the reshapes only give a sequence an axis of size 1 for the convolution, and take it away again."""
    pairs = (widen.in_dims[0].shape, conv.in_dims[0].shape), (narrow.out_dims[0].shape, conv.out_dims[0].shape)
    return all([*sequence[:axis], 1, *sequence[axis:]] == image for sequence, image in pairs)


def _absorb_crop(G: NNGraph, first: Parameters, last: Parameters) -> Parameters | None:
    """Pad less before the convolution, if that does the work of a crop after it. Gives the crop, now needless."""
    if G.reader_count(last) != 1:
        return None
    pad, crop = G.in_edges(first)[0].from_node, G.out_edges(last)[0].to_node
    if not isinstance(pad, PadParameters) or not isinstance(crop, StridedSliceParameters) or G.reader_count(pad) != 1:
        return None
    if crop.in_qs != crop.out_qs or crop.shape != tuple(map(len, crop.indexes)):
        return None
    cuts = [(kept.start, size - kept.stop) for kept, size in zip(crop.indexes, last.out_dims[0], strict=True)]
    padding = tuple((pair[0] - cut[0], pair[1] - cut[1]) for pair, cut in zip(pad.padding, cuts, strict=True))
    if any(kept.step != 1 for kept in crop.indexes) or any(cuts[0] + cuts[-1]) or min(map(min, padding)) < 0:
        return None
    pad.padding = padding
    return crop
