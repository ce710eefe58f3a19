"""Rounds the weights of a graph's layers by their options, with the moments that the samples gave."""

from collections.abc import Callable

import numpy as np

from nntool.graph import Array, Parameters, ops
from nntool.graph.passes.rewrite import weights_of
from nntool.quantization import recurrent
from nntool.quantization.equalization import equalized
from nntool.quantization.options import graph_option, node_option
from nntool.quantization.origin import Origin, Weights, gate_key, tensor_key, weights_key
from nntool.quantization.rounding import Moments, round_summed, round_weights
from nntool.quantization.sharing import sharers_by_name
from nntool.quantization.statistics import Statistics


class Rounder:
    """A Rounder rounds the weights of an origin's layers to any number of bits, with what the samples showed."""

    def __init__(self, origin: Origin, statistics: Statistics, *, compensates: bool) -> None:
        self._origin, self._moments, self._compensates = origin, statistics.moments, compensates
        self.graph = G = equalized(origin.graph, origin.calibration.gains)
        self._matrices = {
            node.name: {
                index: edge.from_node.value
                for index, edge in enumerate(G.in_edges(node))
                if weights_key(node.name, index) in self._moments or (index == 1 and weights_of(G, node))
                if isinstance(edge.from_node, ops.ConstantInputParameters) and np.isfinite(edge.from_node.value).all()
            }
            for node in G.steps()
        }
        self.layers = [name for name, matrices in self._matrices.items() if matrices]
        self._sharers = sharers_by_name(G)
        self._made: dict[object, dict[int, Weights]] = {}

    def keys(self, name: str, bits: int) -> dict[int, str]:
        """Returns the calibration's key for each of a layer's matrices, by its position."""
        has_one_scale = _may_scale_channels(self.graph[name]) and not self._scales_channels(name, bits)
        return {index: weights_key(name, index, bits, has_one_scale=has_one_scale) for index in self._matrices[name]}

    def sharers(self, name: str) -> list[str]:
        """Returns the layers that have the same weights as this one, itself included."""
        return self._sharers.get(name, [name])

    def weights(self, name: str, bits: int) -> dict[int, Weights]:
        """Returns a layer's rounded matrices, by their positions."""
        bias = found[1].tobytes() if (found := weights_of(self.graph, self.graph[name])) else None
        key = self.sharers(name)[0], bias, bits, self._scales_channels(name, bits)
        if key not in self._made:
            self._made[key] = self._rounded(name, bits)
        return self._made[key]

    def _rounded(self, name: str, bits: int) -> dict[int, Weights]:
        node, rounded = self.graph[name], dict[int, Weights]()
        corrects_biases = bool(graph_option(self._origin.graph_options, "bias_correction"))
        found = weights_of(self.graph, node)
        biased = [1] if found else []
        if isinstance(node, ops.RecurrentParameters) and bits < 8:
            biased = list(recurrent.bias_positions(node))
            rounded |= self._gates(node, bits, corrects_biases) if self._compensates else {}
        channels = np.resize(input_gains(self._origin, name), node.in_dims[0].shape[-1] if found else 1)
        for index, matrix in self._matrices[name].items():
            if index in rounded:
                continue
            moments = self._pooled(name, weights_key, index) or Moments.unknown(matrix[0].size)
            groups, depth = moments.sums.shape
            rounded[index] = round_weights(
                matrix,
                found[1] if found else None,
                moments,
                np.stack([np.resize(group, depth) for group in np.split(channels, groups)]),
                compensates=self._compensates,
                corrects_bias=index in biased and corrects_biases,
                per_channel=self._scales_channels(name, bits),
                bits=bits,
            )
        return rounded

    def _pooled(self, name: str, key_of: Callable[[str, int], str], index: int) -> Moments | None:
        keys = (key_of(sharer, index) for sharer in self.sharers(name))
        parts = [self._moments[key] for key in keys if key in self._moments]
        return Moments.pooled(parts) if parts else None

    def _gates(self, node: ops.RecurrentParameters, bits: int, corrects_biases: bool) -> dict[int, Weights]:
        rounded, matrices = {}, self._matrices[node.name]
        for first, second in recurrent.summed_positions(node).items():
            if (moments := self._pooled(node.name, gate_key, first)) and {first, second} <= matrices.keys():
                rounded[first], rounded[second] = round_summed(
                    matrices[first],
                    matrices[second],
                    moments,
                    corrects_bias=corrects_biases and first in recurrent.bias_positions(node),
                    per_channel=self._scales_channels(node.name, bits),
                    bits=bits,
                )
        return rounded

    def _scales_channels(self, name: str, bits: int) -> bool:
        """With 8 bits and one scale, a layer takes the nearest steps and not these."""
        is_wanted = bits == 8 or node_option(self._origin, name, "quantized_dimension") == "channel"
        return is_wanted and _may_scale_channels(self.graph[name])


def _may_scale_channels(node: Parameters) -> bool:
    return not isinstance(node, ops.RecurrentParameters) or recurrent.has_channel_scales(node)


def input_gains(origin: Origin, name: str) -> Array:
    """Returns what equalization multiplied the channels of a node's input by."""
    source, output = origin.graph.in_edges(name)[0].tensor
    return origin.calibration.gains.get(tensor_key(source.name, output), np.ones(1))
