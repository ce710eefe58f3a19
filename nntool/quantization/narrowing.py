"""Gives layers fewer bits for their weights after calibration, and measures what each loses by that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nntool.graph import ops
from nntool.graph.passes.rewrite import replace_constant, set_weights
from nntool.progress import progress
from nntool.quantization import recurrent
from nntool.quantization.options import graph_option, weight_bits
from nntool.quantization.origin import Options, Origin, Weights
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
        self._rounded: dict[tuple[str, int], dict[int, Weights]] = {}
        self.layers = self._rounder.layers

    def origin(self, chosen: Mapping[str, int]) -> Origin:
        """Returns the origin with these bits as the calibration's choice, and with all the weights that it needs."""
        old = self._origin.calibration
        origin = replace(self._origin, calibration=replace(old, weight_bits=dict(chosen)))
        weights = dict(old.weights)
        for name in self.layers:
            keys = self._rounder.keys(name, bits := weight_bits(origin, name))
            if not weights.keys() >= set(keys.values()):
                weights |= {keys[index]: matrix for index, matrix in self._weights(name, bits).items()}
        return replace(origin, calibration=replace(origin.calibration, weights=weights))

    def noises(self, trials: Sequence[tuple[str, int]]) -> dict[tuple[str, int], float]:
        """Returns the noise at the outputs, over their variation, when only that layer is rounded to those bits."""
        G = self._rounder.graph
        probe = Probe(G, self._statistics, _EFFORT / max(len(trials), 1), sees_logits=True, fewest=_FEWEST_SAMPLES)
        noises = {}
        for name, bits in progress(trials, "Ranking layers"):
            rounded, matrices = G.copy(), self._weights(name, bits)
            node, edges = rounded[name], rounded.in_edges(name)
            reals = {index: matrix.qtype.dequantize(matrix.stored) for index, matrix in matrices.items()}
            if isinstance(node, ops.RecurrentParameters):
                biases = {
                    index: edges[index].from_node.execute([])[0] for index in recurrent.bias_positions(node).values()
                }
                for index, values in (reals | recurrent.with_corrected_biases(node, biases, matrices)).items():
                    replace_constant(rounded, edges[index], values)
            else:
                set_weights(rounded, node, reals[1], matrices[1].bias)
            noises[name, bits] = float(probe.noise(rounded, leeway=math.inf).sum())
        return noises

    def _weights(self, name: str, bits: int) -> dict[int, Weights]:
        if (name, bits) not in self._rounded:
            self._rounded[name, bits] = self._rounder.weights(name, bits)
        return self._rounded[name, bits]
