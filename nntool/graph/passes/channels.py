"""This pass removes the channels of an integer network that are constant, or that nothing reads. No output changes.

Unlike the other passes it changes the shapes of tensors, so it runs only on the way to C.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor
from nntool.graph.components import components
from nntool.graph.execution import execute
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.nngraph import channel_count
from nntool.graph.ops import Conv2DParameters, FcParameters, ReshapeParameters
from nntool.graph.passes.rewrite import replace_constant

_BLOCK = 4  # the kernels are fastest on whole words of channels
_SAFE_SUM = 2**30  # below this nothing overflows, so a larger sum never gives a smaller output

Filter = Conv2DParameters | FcParameters


class Ties(NamedTuple):
    """Ties describes a node that lets its output's channels change. Inputs in neither list must keep theirs."""

    tied: Sequence[int] = ()  # the inputs that change as the output does
    free: Sequence[int] = ()  # those whose change the node can make up for


def channel_groups(G: NNGraph, ties_of: Callable[[Parameters], Ties | None]) -> list[list[Tensor]]:
    """Returns the sets of tied tensors that every neighbour lets change. Sets and tensors are in step order."""
    links, fixed = list[list[Tensor]](), set[Tensor]()
    for node in G.steps():
        inputs = [edge.tensor for edge in G.in_edges(node)]
        outputs = [(node, index) for index in range(len(node.out_dims))]
        links += ([tensor] for tensor in outputs)
        if ties := ties_of(node):
            links += ([inputs[index], outputs[0]] for index in ties.tied)
            fixed.update(tensor for index, tensor in enumerate(inputs) if index not in (*ties.tied, *ties.free))
        else:
            fixed.update(inputs + outputs)
    groups = (group for group in components(links) if not group & fixed)
    return [sorted(group, key=lambda tensor: tensor[0].step_idx) for group in groups]


@dataclass(frozen=True, eq=False)
class _Layer:
    """A _Layer is an integer filter with constant weights, less their zero point, as outputs x taps x inputs."""

    node: Filter
    source: Tensor
    weights: Array
    reads: Array  # outputs x inputs: whether the one can change the other

    @property
    def is_depthwise(self) -> bool:
        return isinstance(self.node, Conv2DParameters) and self.node.groups > 1


def remove_channels(G: NNGraph) -> bool:
    """Folds constant channels into biases and drops unread ones. Returns whether any were dropped."""
    layers = {node: layer for node in G.steps() if (layer := _layer(G, node))}
    if all(layer.reads.any(axis=0).all() and layer.reads.any(axis=1).all() for layer in layers.values()):
        return False
    groups, varies = channel_groups(G, lambda node: _ties(G, node, layers)), _varying_channels(G, layers)
    if not _kept_channels(G, layers, groups, lambda layer: varies[layer.source]):
        return False  # even if every constant channel could be folded, which only a slow run tells
    constants = _constant_channels(G, varies)
    kept = _kept_channels(G, layers, groups, lambda layer: np.isnan(_foldable(layer, constants)))
    for layer in layers.values():
        if layer.source in kept or (layer.node, 0) in kept:
            _cut(G, layer, kept, _foldable(layer, constants))
    for (node, _), channels in kept.items():
        if isinstance(node, ReshapeParameters):
            node.shape = (*node.shape[:-1], int(channels.sum()))
    G.add_dimensions()
    return bool(kept)


def _layer(G: NNGraph, node: Parameters) -> _Layer | None:
    if not isinstance(node, Filter) or node.is_float:
        return None
    data, *others = G.in_edges(node)
    channels, outputs = channel_count(data.tensor), node.in_dims[1][0]
    groups = node.groups if isinstance(node, Conv2DParameters) else 1
    fits = channels == outputs == groups if groups > 1 else node.in_dims[1].shape[-1] == channels
    if not fits or not all(edge.from_node.is_constant for edge in others):
        return None
    stored, bias = (edge.from_node.execute([])[0] for edge in others)
    weights = stored.reshape(outputs, -1, stored.shape[-1]).astype(np.int16) - np.int16(node.weight_zero_point)
    return _Layer(node, data.tensor, weights, weights.any(axis=1) & ~_is_saturated(node, weights, bias)[:, None])


def _is_saturated(node: Filter, weights: Array, bias: Array) -> Array:
    """Returns whether each output is the same for the least and the greatest sum that any input can give."""
    offset = 0 if node.zero_point_folded else node.in_qs[0].tensor_zero_point
    low, high = (limit - offset for limit in node.in_qs[0].limits)
    above, total = np.maximum(weights, 0).sum(axis=(1, 2), dtype=np.int64), weights.sum(axis=(1, 2), dtype=np.int64)
    sums = bias.ravel() + np.stack([above * low + (total - above) * high, above * high + (total - above) * low])
    is_safe = np.abs(sums).max(axis=0) * np.maximum(2 * node.scales(), 1) < _SAFE_SUM
    least, greatest = np.clip(node.rescale(sums * is_safe) + node.out_qs[0].tensor_zero_point, *node.output_range())
    return np.asarray(is_safe & (least == greatest))


def _keeps_channels_apart(G: NNGraph, node: Parameters) -> bool:
    """Returns whether each output channel comes from the same channel of every input, and from nothing else."""
    edges = G.in_edges(node)
    if isinstance(node, ReshapeParameters):  # flattening repeats the channels
        is_for_dense = all(isinstance(edge.to_node, FcParameters) for edge in G.out_edges(node))
        if is_for_dense and channel_count((node, 0)) % channel_count(edges[0].tensor) == 0:
            return True
    has_same_count = (channel_count(edge.tensor) == channel_count((node, 0)) for edge in edges)
    return node.is_channelwise and node.keeps_last_axis and all(has_same_count)


def _ties(G: NNGraph, node: Parameters, layers: dict[Parameters, _Layer]) -> Ties | None:
    if node in layers:
        return Ties(tied=[0]) if layers[node].is_depthwise else Ties(free=[0])
    return Ties(tied=range(len(node.in_dims))) if _keeps_channels_apart(G, node) else None


def _kept_channels(
    G: NNGraph, layers: dict[Parameters, _Layer], groups: list[list[Tensor]], unfolded: Callable[[_Layer], Array]
) -> dict[Tensor, Array]:
    """Returns the channels that stay, of each tensor that loses some. `unfolded` has those a layer must read."""
    kept: dict[Tensor, Array] = {}
    for group in reversed(groups):
        needed = np.zeros(min(map(channel_count, group)), bool)
        for layer in filter(None, (layers.get(edge.to_node) for node, _ in group for edge in G.out_edges(node))):
            if not layer.is_depthwise:
                reads = layer.reads[kept.get((layer.node, 0), slice(None))].any(axis=0)
                needed |= (reads & unfolded(layer)).reshape(-1, len(needed)).any(axis=0)
        needed[np.flatnonzero(~needed)[: -needed.sum() % _BLOCK if needed.any() else _BLOCK]] = True
        if not needed.all():
            kept |= {tensor: np.resize(needed, channel_count(tensor)) for tensor in group}
    return kept


def _varying_channels(G: NNGraph, layers: dict[Parameters, _Layer]) -> dict[Tensor, Array]:
    """Returns whether some input of the network can change each channel."""
    varies = {tensor: np.ones(channel_count(tensor), bool) for tensor in G.liveness}
    for node in G.steps():
        sources = [varies[edge.tensor] for edge in G.in_edges(node)]
        if layer := layers.get(node):
            varying = sources[0][:, None] if layer.is_depthwise else sources[0]
            varies[node, 0] = np.asarray((layer.reads & varying).any(axis=1))
        elif _keeps_channels_apart(G, node):
            varies[node, 0] = np.resize(np.any(sources, axis=0), channel_count((node, 0)))
    return varies


def _constant_channels(G: NNGraph, varies: dict[Tensor, Array]) -> dict[Tensor, Array]:
    """Returns each channel's one stored value, or NaN. What no input can change is what any run gives."""
    zeros = [np.zeros(node.dims.shape, node.out_qs[0].dtype) for node in G.input_nodes()]
    results = execute(G, zeros, skips_opaque=True)
    constants = {}
    for (node, index), varying in varies.items():
        if not varying.all():
            rows = results[node.step_idx][index].reshape(-1, len(varying))
            constants[node, index] = np.where(varying | np.any(rows != rows[0], axis=0), np.nan, rows[0])
    return constants


def _foldable(layer: _Layer, constants: dict[Tensor, Array]) -> Array:
    """Returns the value of each input channel that can go into the bias, or NaN. Padding must look the same as it."""
    values = constants.get(layer.source, np.full(channel_count(layer.source), np.nan))
    if isinstance(layer.node, Conv2DParameters) and any(layer.node.padding):
        return np.where(values == layer.node.in_qs[0].tensor_zero_point, values, np.nan)
    return values


def _cut(G: NNGraph, layer: _Layer, kept: dict[Tensor, Array], foldable: Array) -> None:
    node, zero_point = layer.node, layer.node.in_qs[0].tensor_zero_point
    weights, bias = (edge.from_node.execute([])[0] for edge in G.in_edges(node)[1:])
    bias, outputs = bias.ravel(), kept.get((node, 0), slice(None))
    if node.lines is not None:
        node.lines = node.lines[outputs]
    if isinstance(node, Conv2DParameters) and layer.is_depthwise:
        node.groups = len(bias[outputs])
    elif (inputs := kept.get(layer.source)) is not None:
        # A channel that is neither constant nor read may as well be zero.
        values = np.nan_to_num(foldable, nan=zero_point).astype(np.int64) - zero_point * (not node.zero_point_folded)
        bias = bias + layer.weights[..., ~inputs].sum(axis=1, dtype=np.int64) @ values[~inputs]
        weights, bias = weights[..., inputs], bias if node.has_long_sums else wrap_int32(bias)
    for edge, value, qtype in zip(G.in_edges(node)[1:], (weights, bias), node.in_qs[1:], strict=True):
        if qtype.is_per_channel:
            qtype = QType(qtype.dtype, qtype.scale[outputs], qtype.zero_point[outputs], 0)
        replace_constant(G, edge, value[outputs], qtype)
