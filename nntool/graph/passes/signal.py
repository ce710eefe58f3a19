"""Defines the passes that make one node of a front end that is written in TFLite Micro's Signal operators."""

import math
from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, Dim, GraphError, NNGraph, Parameters, Tensor, ops
from nntool.graph.history import append
from nntool.graph.passes.rewrite import for_each, remove_unread

_MOST_LEVELS = 4096
_STAGES = (  # from the last to the first
    ops.SignalLogParameters,
    ops.SignalGainControlParameters,
    ops.SignalNoiseReductionParameters,
    ops.SignalSquareRootParameters,
    ops.SignalFilterBankParameters,
    ops.SignalEnergyParameters,
    ops.SignalFftParameters,
    ops.SignalAutoScaleParameters,
    ops.SignalWindowParameters,
)
_BIN_MOVES = ops.CastParameters, ops.StridedSliceParameters, ops.ConcatParameters, ops.PadParameters


@for_each(ops.SignalLogParameters)
def fuse_signal_operators(G: NNGraph, log: ops.SignalLogParameters) -> bool:
    """Makes one node of the Signal operators from the window to the logarithm, with or without PCAN."""
    chain = _chain_to(G, log)
    if not chain or any(edge.to_node not in chain for node in chain[:-1] for edge in G.out_edges(node)):
        return False
    if not (fused := _fused(G, chain)):
        return False
    (reduction,) = (node for node in chain if isinstance(node, ops.SignalNoiseReductionParameters))
    samples = _reshaped(G, G.in_edges(chain[0])[0].tensor, fused.in_dims[0], f"{fused.name}_samples")
    _take_over(G, append(G, fused, samples, G.in_edges(reduction)[1].tensor), chain)
    return True


def _chain_to(G: NNGraph, node: Parameters) -> list[Parameters]:
    """Returns the stages that lead to a logarithm and the nodes between them, in order. It is empty if one lacks."""
    chain: list[Parameters] = []
    for kind in _STAGES:
        between = (ops.ReshapeParameters, *(_BIN_MOVES if kind is ops.SignalEnergyParameters else ()))
        while isinstance(node, between) and (source := _only_source(G, node)):
            chain, node = [node, *chain], source
        if isinstance(node, kind):
            chain, node = [node, *chain], G.in_edges(node)[0].from_node
        elif kind is not ops.SignalGainControlParameters:
            return []
    return chain


def _only_source(G: NNGraph, node: Parameters) -> Parameters | None:
    """Returns the node whose first output is all that this one reads, apart from constants."""
    tensors = {edge.tensor for edge in G.in_edges(node) if not edge.from_node.is_constant}
    return next((source for source, output in tensors if len(tensors) == 1 and not output), None)


def _through(G: NNGraph, node: Parameters, values: Array) -> Array:
    """Returns a node's output, if the one tensor that it reads beside constants has these values."""
    sources = (edge.from_node for edge in G.in_edges(node))
    with np.errstate(all="ignore"):
        return node.execute([source.execute([])[0] if source.is_constant else values for source in sources])[0]


def _fused(G: NNGraph, chain: Sequence[Parameters]) -> ops.MicroFeaturesParameters | None:
    """Returns the node that does a chain's work, if its stages are wired as usual and their settings suit that node."""
    match [node for node in chain if isinstance(node, _STAGES)]:
        case [
            ops.SignalWindowParameters() as window,
            scale,
            ops.SignalFftParameters(is_inverse=False) as fft,
            ops.SignalEnergyParameters() as energy,
            ops.SignalFilterBankParameters() as bank,
            root,
            ops.SignalNoiseReductionParameters() as reduction,
            *controls,
            ops.SignalLogParameters() as log,
        ] if fft.in_dims[0].shape[-1] == fft.in_dims[0].size():
            side_inputs = [(root, scale), *((control, reduction) for control in controls)]
        case _:
            return None
    if any(G.in_edges(node)[0].from_idx for node in chain[1:]):
        return None
    if any(G.in_edges(reader)[1].tensor != (writer, 1) for reader, writer in side_inputs):
        return None
    if (kept := _kept_bins(G, energy, chain[chain.index(energy) + 1 : chain.index(bank)])) is None:
        return None
    weights, length = np.zeros((len(bank.bands), len(kept))), window.in_dims[0].size()
    for row, band in zip(weights, bank.bands, strict=True):
        row[band.first : band.first + len(band.weights)] = band.weights
    fused = ops.MicroFeaturesParameters(
        f"{window.name}_features",
        window=window.window * (length // len(window.window)),
        window_shift=window.shift,
        hop=length,
        fft_length=fft.length,
        bands=ops.Band.rows_of(weights * kept),
        noise_reduction=reduction.noise_reduction,
        gain_control=next((n.gain_control for n in controls if isinstance(n, ops.SignalGainControlParameters)), None),
        log_scale=log.scale,
        correction_bits=log.correction_bits,
        out_qs=[log.out_qs[0], reduction.out_qs[1]],
    )
    try:
        fused.bind([Dim.unnamed([1, length]), reduction.in_dims[1]], [window.in_qs[0], reduction.in_qs[1]])
    except GraphError:
        return None
    return fused


def _kept_bins(G: NNGraph, energy: ops.SignalEnergyParameters, moves: Sequence[Parameters]) -> Array | None:
    """Returns which bins reach the filter bank, if the moves on the way only set some of them to zero."""
    if any(node.out_qs[0].dtype.name not in ("int32", "uint32") for node in moves):
        return None
    zeros = np.zeros(energy.out_dims[0].size(), np.uint32)
    numbers = zeros.copy()
    numbers[energy.start : energy.stop] = np.arange(energy.start, energy.stop) + 1
    for node in moves:
        zeros, numbers = _through(G, node, zeros), _through(G, node, numbers)
    (kept,) = numbers.nonzero()
    return None if zeros.any() or (numbers[kept] != kept + 1).any() else numbers != 0


@for_each(ops.MicroFeaturesParameters)
def fold_into_levels(G: NNGraph, node: ops.MicroFeaturesParameters) -> bool:
    """Makes the elementwise operators after one of TFLite Micro's front ends a table inside it."""
    count = 2 + math.ceil(min(node.log_scale * math.log(2**32), _MOST_LEVELS))  # with one to spare, for rounding
    levels = np.array(node.levels or range(count), node.out_qs[0].dtype)
    tail: list[Parameters] = [node]
    folded: tuple[list[Parameters], Array] | None = None
    while len(levels) <= _MOST_LEVELS and (reader := _next_of_each_value(G, tail[-1])):
        tail.append(reader)
        if isinstance(reader, ops.ElementwiseParameters):
            levels = _through(G, reader, levels).ravel()
            if levels.dtype.name in ("int8", "uint8", "int16", "float32") and np.isfinite(levels).all():
                folded = tail[1:], levels
    if not folded:
        return False
    gone, levels = folded
    node.levels = tuple(levels[: 2 + np.flatnonzero(levels != levels[-1]).max(initial=-1)].astype(float).tolist())
    node.out_qs = [gone[-1].out_qs[0], node.out_qs[1]]
    _take_over(G, (node, 0), gone)
    return True


def _next_of_each_value(G: NNGraph, node: Parameters) -> Parameters | None:
    """Returns a node's only reader, if that does the same to each value."""
    reader = next((edge.to_node for edge in G.out_edges(node) if G.reader_count(node) == 1), None)
    if not isinstance(reader, ops.ElementwiseParameters | ops.ReshapeParameters) or not _only_source(G, reader):
        return None
    constants = (edge.from_node for edge in G.in_edges(reader) if edge.from_node.is_constant)
    return reader if all(constant.out_dims[0].size() == 1 for constant in constants) else None


def _reshaped(G: NNGraph, tensor: Tensor, dim: Dim, name: str) -> Tensor:
    is_same = tensor[0].out_dims[tensor[1]].shape == dim.shape
    return tensor if is_same else append(G, ops.ReshapeParameters(name, shape=tuple(dim.shape)), tensor)


def _take_over(G: NNGraph, features: Tensor, gone: Sequence[Parameters]) -> None:
    """Removes some nodes, and gives the readers of the last one the features in its shape."""
    last, readers = gone[-1], G.out_edges(gone[-1])
    sources = [edge.from_node for node in gone for edge in G.in_edges(node)]
    for node in gone:
        G.remove(node)
        G.record_merge(node, features[0])
    result = _reshaped(G, features, last.out_dims[0], last.name)
    for edge in readers:
        G.connect(result, edge.to_node, edge.to_idx)
    remove_unread(G, [source for source in sources if source.is_constant])
