"""Passes that fold a node into its neighbour, where no bit of the result changes."""

from nntool.graph.dim import PadDim
from nntool.graph.nngraph import NNGraph
from nntool.graph.ops import ClampedParameters, PadParameters, ReluActivationParameters, WindowParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import rewrite


def fuse_activations(G: NNGraph) -> bool:
    """Fold a ReLU that does not rescale into the convolution, dense layer, pool, add or multiply before it."""

    def fuse(node: Parameters) -> bool:
        if not isinstance(node, ReluActivationParameters) or node.in_qs != node.out_qs:
            return False
        producer, output = G.in_edges(node)[0].tensor
        if not isinstance(producer, ClampedParameters) or output > 0 or G.reader_count(producer) > 1:
            return False
        producer.activation = producer.activation.then(node.activation)
        G.record_merge(node, producer)
        G.bypass(node)
        return True

    return rewrite(G, fuse)


def fuse_pads(G: NNGraph) -> bool:
    """Fold a pad of rows and columns into the convolution or max pool after it."""

    def fuse(node: Parameters) -> bool:
        if not isinstance(node, WindowParameters):
            return False
        changed = False
        while _fuse_pad(G, node):
            changed = True
        return changed

    return rewrite(G, fuse)


def _fuse_pad(G: NNGraph, node: WindowParameters) -> bool:
    edge = G.in_edges(node)[0]
    pad = edge.from_node
    if not isinstance(pad, PadParameters) or pad.in_qs != pad.out_qs:
        return False
    batch, rows, columns, channels = pad.padding
    if any(batch + channels) or pad.fill_value != node.neutral_value(pad.out_qs[0]):
        return False
    padding = PadDim(*(node.padding + PadDim(*rows, *columns)))
    height, width = node.window_extent(node.in_dims)
    if max(padding.t, padding.b) >= height or max(padding.l, padding.r) >= width:
        return False  # kernels may assume that every window overlaps the input
    node.padding = padding
    G.record_merge(pad, node)
    G.reconnect(edge, G.in_edges(pad)[0].tensor)
    return True
