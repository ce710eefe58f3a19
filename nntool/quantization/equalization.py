"""Cross-layer equalization scales each channel up to fill its tensor's range, and its readers scale it back.

The gains come from the ranges that the samples reach, so no channel is pushed past a clamp such as ReLU6's.
"""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, Tensor, ops
from nntool.graph.components import components
from nntool.graph.nngraph import channel_count
from nntool.graph.passes.channels import Ties, channel_groups
from nntool.graph.passes.rewrite import input_factors, output_factors, set_weights, weights_of
from nntool.quantization.origin import tensor_key
from nntool.quantization.ranges import Histogram
from nntool.quantization.sharing import sharing_layers

MAX_CHANNELS = 4096
MAX_GAIN = 8  # a channel that the samples hardly woke may be far larger for other inputs
MARGIN = 1.1  # room that a scaled channel keeps beyond what the samples reached


def scalable_groups(G: NNGraph) -> list[list[Tensor]]:
    """Returns the sets of tensors that must share their gains, and that only filters write and read."""
    groups = []
    for group in _joined_at_shared_weights(G, list(channel_groups(G, lambda node: _ties(G, node)))):
        counts = np.array([channel_count(tensor) for tensor in group])
        if 1 < counts.min() <= MAX_CHANNELS and not np.any(counts % counts.min()):
            groups.append(group)
    return groups


def _joined_at_shared_weights(G: NNGraph, groups: list[list[Tensor]]) -> list[list[Tensor]]:
    """Layers that share weights must be scaled alike, so their tensors all have the same gains or none."""
    sets = [layers for layers in sharing_layers(G) if isinstance(layers[0], ops.FilterParameters)]
    inputs = [[G.in_edges(node)[0].tensor for node in layers] for layers in sets]
    outputs = [[(node, 0) for node in layers] for layers in sets]
    places = {tensor: place for place, tensor in enumerate(itertools.chain(*groups))}
    joined = components([*groups, *inputs, *outputs])
    return [sorted(group, key=places.__getitem__) for group in joined if group <= places.keys()]


def _ties(G: NNGraph, node: Parameters) -> Ties | None:
    inputs = [edge.tensor for edge in G.in_edges(node)]
    if weights_of(G, node):
        is_cut = isinstance(node, ops.FcParameters) and node.in_dims[1][1] % channel_count(inputs[0])
        return Ties(free=[] if is_cut else [0])
    return Ties(tied=passed) if (passed := _passed_inputs(node, inputs)) else None


def _passed_inputs(node: Parameters, inputs: list[Tensor]) -> list[int]:
    """Returns the inputs whose gains come out of a node as they went in."""
    if isinstance(node, ops.SumParameters | ops.MatrixMulParameters):
        whole = [index for index, dim in enumerate(node.in_dims) if dim.shape[-1:] == node.out_dims[0].shape[-1:]]
        if isinstance(node, ops.SumParameters):
            return whole if len(whole) == 2 else []
        data = [index for index in whole if not inputs[index][0].is_constant]
        if isinstance(node, ops.PReluParameters):
            return [0] if 0 in data else []
        return [max(data, key=lambda index: node.in_dims[index].size())] if data else []
    if isinstance(node, ops.PadParameters) and node.fill_value:
        return []
    if isinstance(node, ops.ReductionParameters) and channel_count((node, 0)) != channel_count(inputs[0]):
        return []
    return [0] if node.passes_gains and node.keeps_last_axis else []


def channel_gains(
    groups: list[list[Tensor]], histograms: Mapping[str, Histogram], strength: float
) -> Iterator[tuple[str, Array]]:
    """Yields gains that widen no tensor's range. A `strength` of 1 fills it."""
    for group in groups:
        keys = [tensor_key(node.name, index) for node, index in group]
        channels = min(map(channel_count, group))
        used = np.max([_shares_used(histograms[key]).reshape(-1, channels).max(axis=0) for key in keys], axis=0)
        gains = np.clip(MARGIN * used, 1 / MAX_GAIN, 1) ** -strength
        for key, tensor in zip(keys, group, strict=True):
            yield key, np.resize(gains, channel_count(tensor)).astype(np.float32)


def _shares_used(histogram: Histogram) -> Array:
    sides = [np.abs(side) for side in (histogram.low, histogram.high)]
    return np.asarray(np.max([side / (side.max() or 1) for side in sides], axis=0))


def equalized(G: NNGraph, gains: Mapping[str, Array]) -> NNGraph:
    """Returns a copy of a float graph in which the tensors have their gains."""
    G = G.copy()
    for node in G.steps():
        if node in G and (found := weights_of(G, node)):
            weights, bias = found
            source, index = G.in_edges(node)[0].tensor
            if (before := gains.get(tensor_key(source.name, index))) is not None:
                weights = weights / input_factors(node, weights, before)
            if (after := gains.get(tensor_key(node.name))) is not None:
                weights, bias = weights * output_factors(weights, after), bias * after
            set_weights(G, node, weights, bias)
    G.add_dimensions()
    return G
