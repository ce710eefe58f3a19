"""Gives layers fewer bits for their weights after calibration, and measures what each loses by that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nntool.graph import NNGraph, ops
from nntool.graph.passes.rewrite import replace_constant, set_weights
from nntool.progress import progress
from nntool.quantization import recurrent
from nntool.quantization.options import graph_option, weight_bits
from nntool.quantization.origin import Options, Origin
from nntool.quantization.probing import Probe
from nntool.quantization.rounder import Rounder
from nntool.quantization.statistics import Statistics

_EFFORT = 100e6  # elements to compute for all layers and widths together
_FEWEST_SAMPLES = 2


class Narrower:
    """A Narrower rounds each layer once for each width. `method` has the options that calibration was given."""

    def __init__(self, origin: Origin, statistics: Statistics, method: Options) -> None:
        self._origin, self._statistics = origin, statistics
        compensates = bool(graph_option(method, "compensate_rounding"))
        as_calibrated = replace(origin, graph_options=method | origin.graph_options)
        self._rounder = Rounder(as_calibrated, statistics, compensates=compensates)
        self.layers = self._rounder.layers

    def origin(self, chosen: Mapping[str, int]) -> Origin:
        """Returns the origin with these bits as the calibration's choice, and with all the weights that it needs."""
        old = self._origin.calibration
        widths = dict(chosen)
        for name, bits in chosen.items():  # shared weights with two widths would be stored twice
            widths |= {sharer: min(bits, widths.get(sharer, bits)) for sharer in self._rounder.sharers(name)}
        origin = replace(self._origin, calibration=replace(old, weight_bits=widths))
        weights = dict(old.weights)
        for name in self.layers:
            keys = self._rounder.keys(name, bits := weight_bits(origin, name))
            if not weights.keys() >= set(keys.values()):
                weights |= {keys[index]: matrix for index, matrix in self._rounder.weights(name, bits).items()}
        return replace(origin, calibration=replace(origin.calibration, weights=weights))

    def noises(self, trials: Sequence[tuple[str, int]]) -> dict[tuple[str, int], float]:
        """Returns the noise at the outputs, over their variation, when only that layer's weights have those bits."""
        G = self._rounder.graph
        probe = Probe(G, self._statistics, _EFFORT / max(len(trials), 1), sees_logits=True, fewest=_FEWEST_SAMPLES)
        noises = {}
        for name, bits in progress(trials, "Ranking layers"):
            rounded = G.copy()
            for sharer in self._rounder.sharers(name):
                self._round_layer(rounded, sharer, bits)
            noises[name, bits] = float(probe.noise(rounded, leeway=math.inf).sum())
        return noises

    def _round_layer(self, G: NNGraph, name: str, bits: int) -> None:
        node, edges, matrices = G[name], G.in_edges(name), self._rounder.weights(name, bits)
        reals = {index: matrix.qtype.dequantize(matrix.stored) for index, matrix in matrices.items()}
        if isinstance(node, ops.RecurrentParameters):
            biases = {index: edges[index].from_node.execute([])[0] for index in recurrent.bias_positions(node).values()}
            for index, values in (reals | recurrent.with_corrected_biases(node, biases, matrices)).items():
                replace_constant(G, edges[index], values)
        else:
            set_weights(G, node, reals[1], matrices[1].bias)
