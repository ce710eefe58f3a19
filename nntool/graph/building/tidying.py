"""Undoes what exporters do to a float model: layers written out as arithmetic, and norms and biases left apart."""

from nntool.graph import NNGraph, Parameters
from nntool.graph.building.written_norms import recognize_norms
from nntool.graph.ops import PadParameters, ReshapeParameters
from nntool.graph.passes.affine import fold_into_writers
from nntool.graph.passes.curves import recognize_activations
from nntool.graph.passes.rewrite import rewrite


def tidy(G: NNGraph) -> None:
    """In place. It may change a float's last bits."""
    recognize_activations(G)
    recognize_norms(G)
    fold_into_writers(G)
    rewrite(G, lambda node: _pad_as_image(G, node))


def _pad_as_image(G: NNGraph, reshape: Parameters) -> bool:
    """Pad a sequence once it is an image of one row, where the pad can fuse with its convolution."""
    if not isinstance(reshape, ReshapeParameters):
        return False
    pad, shape = G.in_edges(reshape)[0].from_node, reshape.in_dims[0].shape
    if not isinstance(pad, PadParameters) or G.reader_count(pad) > 1 or len(shape) != 3:
        return False
    if reshape.shape != (shape[0], 1, *shape[1:]):
        return False
    batch, *rest = pad.in_dims[0]
    reshape.shape, pad.padding = (batch, 1, *rest), (pad.padding[0], (0, 0), *pad.padding[1:])
    G.bypass(pad)
    G.insert_node_after(reshape, pad)
    return True
