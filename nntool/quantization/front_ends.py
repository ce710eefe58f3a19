"""Chooses the widths in an audio front end that is part of a model. Sound spans far more than 8 bits tell apart.

Samples get 16 bits. So do the steps between a spectrogram and the network, and magnitudes that the network reads
without a logarithm. A transform that is no spectrogram is float, as are magnitudes on their way to a logarithm.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from nntool.graph import NNGraph, Parameters, QType, ops
from nntool.graph.components import reached
from nntool.graph.passes.rewrite import weights_of
from nntool.graph.qtype import Q15
from nntool.quantization.origin import Options, Origin, Range

_MOST_CHANNELS = 8  # of an input that holds sound
_QUIETEST, _LOUDEST = 1 / 128, 1.1  # peaks, over the full scale; resampling overshoots


def front_end_options(origin: Origin, groups: Iterable[list[tuple[Parameters, int]]]) -> Origin:
    """Returns the origin with options for the nodes around its transforms, where the user gave none.

    `groups` are the sets of tensors that share a type.
    """
    G = origin.graph
    transforms = G.nodes(ops.FftParameters)
    spectrograms = G.nodes(ops.SpectrogramParameters)
    linear = _after(G, [*transforms, *(node for node in spectrograms if not node.logarithm)], _compresses)
    floats = _after(G, transforms, _compresses) | _before(G, (node for node in transforms if node.reads_samples))
    curves = (node for node in linear if _compresses(node) or isinstance(node, ops.SqrtOpParameters))
    floats |= (_before(G, curves) & linear) - set(spectrograms)
    wide = _before(G, spectrograms) - set(spectrograms) | {node for node in linear if not _compresses(node)}
    features, outputs = _after(G, [*transforms, *spectrograms]), set(G.output_nodes())
    chosen: dict[Parameters, Options] = {}
    for group in groups:
        writers = {node for node, _ in group if not node.is_constant}
        readers = {edge.to_node for node in writers for edge in G.out_edges(node)}
        if writers & wide or (writers & features and readers <= features | outputs):
            chosen |= {node: {"bits": 16} for node in writers}
    chosen |= {node: chosen.get(node, {}) | {"scheme": "float"} for node in floats if node.is_operator}
    if "io" not in origin.graph_options and origin.graph_options.get("scheme") != "float":
        chosen |= {node: {"bits": 16, "io": "int16"} for node in sound_inputs(G)}
    options = {node.name: own | origin.node_options.get(node.name, {}) for node, own in chosen.items()}
    return replace(origin, node_options=origin.node_options | dict(sorted(options.items())))


def sound_inputs(G: NNGraph) -> list[Parameters]:
    """Returns the float inputs whose values reach a transform as samples."""
    transforms = [
        *G.nodes(ops.SpectrogramParameters),
        *(node for node in G.nodes(ops.FftParameters) if node.reads_samples),
    ]
    before = _before(G, transforms)
    inputs = (node for node in G.input_nodes() if node in before and node.out_qs[0].is_float and not node.is_state)
    return [node for node in inputs if node.dims.size() <= _MOST_CHANNELS * max(node.dims.shape, default=1)]


def microphone_type(extremes: Range) -> QType | None:
    """Returns the type whose stored values are a microphone's own, if the samples seem to be from one."""
    peak = max(map(abs, extremes))
    return next((q for q in (Q15, QType(np.int16)) if _QUIETEST < peak / q.tensor_scale / 2**15 <= _LOUDEST), None)


def _compresses(node: Parameters) -> bool:
    return isinstance(node, ops.LogOpParameters | ops.PowOpParameters)


def _is_learned(G: NNGraph, node: Parameters) -> bool:
    """Tells a network's layers from a front end's sums: a lone filter, bands, and a DCT with its orthogonal rows."""
    if not (found := weights_of(G, node)):
        return isinstance(node, ops.ProductParameters | ops.RecurrentParameters | ops.SVDFParameters)
    rows = found[0].reshape(len(found[0]), -1).astype(np.float64)
    products = rows[:64] @ rows[:64].T
    return bool(rows.min() < 0 and np.abs(products - np.diag(np.diag(products))).max() > 1e-3 * products.max())


def _reached(
    G: NNGraph, starts: Iterable[Parameters], neighbours: Callable[[Parameters], Iterable[Parameters]]
) -> set[Parameters]:
    return reached(starts, lambda node: (other for other in neighbours(node) if not _is_learned(G, other)))


def _after(
    G: NNGraph, starts: Iterable[Parameters], is_last: Callable[[Parameters], bool] = lambda _: False
) -> set[Parameters]:
    """Returns these nodes and the operators that follow them, up to the network."""

    def readers(node: Parameters) -> list[Parameters]:
        return [] if is_last(node) else [edge.to_node for edge in G.out_edges(node) if edge.to_node.is_operator]

    return _reached(G, starts, readers)


def _before(G: NNGraph, starts: Iterable[Parameters]) -> set[Parameters]:
    """Returns these nodes and all that they read, back to the network or to the last logarithm."""

    def writers(node: Parameters) -> list[Parameters]:
        found = (edge.from_node for edge in G.in_edges(node) if not edge.from_node.is_constant)
        return [
            node for node in found if not (isinstance(node, ops.LogOpParameters) or getattr(node, "logarithm", None))
        ]

    return _reached(G, starts, writers)
