"""Small models with the traits that make real ones hard to report on."""

from benchmarks.scaling import chain
from nntool.api import NNGraph
from tests.models.builder import ModelBuilder


def _loaded(folder, name, content):
    (folder / f"{name}.tflite").write_bytes(content)
    return NNGraph.load_graph(folder / f"{name}.tflite")


def half_pruned(folder):
    """Half of the first layer's 32 channels are constant, so neither it nor the second computes with them."""
    b = ModelBuilder()
    x = b.conv(b.input([1, 16, 16, 4]), 32)
    b.operators[-1].inputs[1].value[16:] = 0
    return _loaded(folder, "pruned", b.build([b.conv(b.conv(x, 16, (1, 1)), 8)]))


def wide_convolutions(folder):
    """The least L1 that its layers accept holds very little of them."""
    b = ModelBuilder()
    return _loaded(folder, "wide", b.build([b.conv(b.conv(b.input([1, 16, 16, 32]), 32), 32)]))


def tiny_dense_layers(folder):
    """Its 30 layers do so little that several of their MACs a cycle round to the same figure."""
    b = ModelBuilder()
    x = b.input([1, 3])
    for number in range(30):
        channels = 2 + 3 * number % 7
        x = b.dense(x, channels)
        x.shape = (1, channels)
    return _loaded(folder, "dense", b.build([x]))


def inverted_residuals(folder):
    """Its 32 layers have PyTorch's long names, which differ only in the middle or at the end."""
    G = _loaded(folder, "residuals", chain(8))
    layers = [node for node in G.steps() if G.in_edges(node) and G.out_edges(node.name)]
    for number, node in enumerate(layers):
        block, part = divmod(number, 4)
        G.rename(node, f"/backbone/features/features.{block}/inverted_residual/block/layers/convolution/Conv_{part}")
    return G
