"""The pass that spares the copy of a broadcast."""

from nntool.graph.dim import Dim
from nntool.graph.nngraph import NNEdge, NNGraph
from nntool.graph.ops import FcParameters, ReshapeParameters
from nntool.graph.ops.elementwise import ElementwiseParameters
from nntool.graph.ops.layout import TransposeParameters
from nntool.graph.ops.matmul import MatMulOpParameters
from nntool.graph.ops.slices import TileParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import rewrite


def defer_broadcasts(G: NNGraph) -> bool:
    """Let elementwise operators and matrix products read the small tensor behind a tile of axes of size 1."""

    def defer(node: Parameters) -> bool:
        changed = False
        while edges := [edge for edge in G.in_edges(node) if _is_broadcast(edge.from_node) and _reads_small(edge)]:
            _read_small(G, edges[0])
            changed = True
        return changed

    return rewrite(G, defer)


def _is_broadcast(node: Parameters) -> bool:
    if not isinstance(node, TileParameters) or node.in_qs != node.out_qs:
        return False
    sizes = zip(node.in_dims[0].shape[::-1], node.out_dims[0].shape[::-1], strict=False)
    return all(small in (1, large) for small, large in sizes)


def _reads_small(edge: NNEdge) -> bool:
    """Whether the reader gives the same values from the tile's input, but for repeats."""
    node, small, large = edge.to_node, edge.from_node.in_dims[0].shape, edge.from_node.out_dims[0].shape
    if isinstance(node, MatMulOpParameters):
        depth = -1 if node.transposed[edge.to_idx] == bool(edge.to_idx) else -2
        return len(small) >= 2 and small[depth] == large[depth]
    if isinstance(node, FcParameters):
        return edge.to_idx == 0 and node.keep_dims and small[-1:] == large[-1:]
    if isinstance(node, ReshapeParameters):
        return [size for size in node.shape if size > 1] == [size for size in large if size > 1]
    if isinstance(node, TransposeParameters):
        return len(small) == len(large)
    return isinstance(node, ElementwiseParameters)


def _read_small(G: NNGraph, edge: NNEdge) -> None:
    """If the reader's result shrinks with its input, a tile follows it, for the next reader to look behind."""
    node, tile, whole = edge.to_node, edge.from_node, edge.to_node.out_dims[0].shape
    small, large = tile.in_dims[0], tile.out_dims[0].shape
    if isinstance(node, ReshapeParameters):
        aligned = [1] * (len(large) - small.rank) + small.shape
        sizes = (size for size, full in zip(aligned, large, strict=True) if full > 1)
        node.shape = tuple(next(sizes) if size > 1 else 1 for size in whole)
    G.reconnect(edge, G.in_edges(tile)[0].tensor)
    node.in_dims_hint = node.out_dims_hint = None
    node.bind([small if index == edge.to_idx else dim for index, dim in enumerate(node.in_dims)], node.in_qs)
    if (part := node.out_dims[0].shape) != whole:
        aligned = [1] * (len(whole) - len(part)) + part
        multiples = tuple(full // size for size, full in zip(aligned, whole, strict=True))
        later = TileParameters(G.unique_name(f"{node.name}_broadcast"), multiples=multiples)
        G.insert_node_after(node, later)
        later.bind([Dim.unnamed(part)], node.out_qs)
