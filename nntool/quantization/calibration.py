"""From statistics to a calibration. What the options leave open is settled by measuring, one choice at a time."""

from dataclasses import dataclass, replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph
from nntool.graph.ops import ConstantInputParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.progress import progress
from nntool.quantization import recurrent
from nntool.quantization.equalization import channel_gains, equalized, scalable_groups
from nntool.quantization.filters import weights_of
from nntool.quantization.options import graph_option
from nntool.quantization.origin import Calibration, Options, Origin, Range, Weights, tensor_key, weights_key
from nntool.quantization.probing import Probe, decibels
from nntool.quantization.quantizer import quantized
from nntool.quantization.ranges import clipped_ranges, input_range
from nntool.quantization.rounding import round_weights
from nntool.quantization.statistics import Statistics

_EFFORT = 12e6  # for each trial
_WORTHWHILE_DB = 0.1  # a smaller gain on the very samples that were calibrated on is chance


@dataclass(frozen=True)
class _Method:
    strength: float  # of the equalization
    compensates: bool
    clip_type: str


def calibrate(G: NNGraph, statistics: Statistics, options: Options, node_options: dict[str, Options]) -> Origin:
    """`G` is the prepared float graph."""
    if missing := [name for name in Statistics(G) if name not in statistics]:
        raise NNToolError(f"the statistics have nothing on {missing[0]}: collect them from this graph as it is now")
    calibrator = _Calibrator(G, statistics, bool(graph_option(options, "bias_correction")))
    equalize, compensate, clip_type = (
        graph_option(options, name) for name in ("equalize", "compensate_rounding", "clip_type")
    )
    strengths = [0.0] if not equalize or not calibrator.groups else [1, 0.5, 0] if equalize == "auto" else [1, 0.5]
    best = _Method(strengths[0], bool(compensate), "minmax")
    changes: list[dict[str, object]] = [{"strength": each} for each in strengths[1:]]
    changes += [{"clip_type": each} for each in ("mse", "percentile") if clip_type == "auto"]
    changes += [{"compensates": False}] if compensate == "auto" else []
    if changes:
        probe = Probe(G, statistics.probes, _EFFORT, sees_logits=True)

        def score(method: _Method) -> float:
            noise = probe.noise(quantized(with_float_edges(Origin(G, calibrator(method), options, node_options))))
            return float(decibels(noise).sum() / max(len(noise), 1))

        best_score = score(best)
        for change in progress(changes, "Choosing a method"):
            method = replace(best, **change)  # type: ignore[arg-type]
            if (found := score(method)) > best_score + _WORTHWHILE_DB:
                best, best_score = method, found
    return Origin(G, calibrator(best), options, node_options)


def with_float_edges(origin: Origin) -> Origin:
    """The origin of a graph that takes the samples as they are."""
    node_options = {name: options | {"io": "float"} for name, options in origin.node_options.items()}
    return replace(origin, graph_options=origin.graph_options | {"io": "float"}, node_options=node_options)


class _Calibrator:
    def __init__(self, G: NNGraph, statistics: Statistics, corrects_biases: bool) -> None:
        self._G, self._statistics, self._corrects_biases = G, statistics, corrects_biases
        self.groups = scalable_groups(G)
        self._made: dict[tuple[float, bool], Calibration] = {}

    def __call__(self, method: _Method) -> Calibration:
        key = method.strength, method.compensates
        if key not in self._made:
            groups = self.groups if method.strength else []
            gains = dict(channel_gains(groups, self._statistics.histograms, method.strength))
            self._made[key] = Calibration(self._ranges(gains), gains, self._weights(gains, method.compensates))
        calibration = self._made[key]
        return replace(calibration, ranges=calibration.ranges | {"auto": calibration.ranges[method.clip_type]})

    def _ranges(self, gains: dict[str, Array]) -> dict[str, dict[str, Range]]:
        found = {
            key: clipped_ranges(histogram, gains.get(key, np.ones_like(histogram.low)))
            for key, histogram in self._statistics.histograms.items()
        }
        for place, node in enumerate(self._G.input_nodes()):
            if (key := tensor_key(node.name)) in found:  # what the user gives is never clipped
                samples = np.stack([sample[place] for sample in self._statistics.probes[:8]])
                found[key] = dict.fromkeys(found[key], input_range(samples, found[key]["minmax"]))
        ranges: dict[str, dict[str, Range]] = {"minmax": {}, "mse": {}, "percentile": {}}
        for key, by_type in found.items():
            for clip_type, limits in by_type.items():
                ranges.setdefault(clip_type, {})[key] = limits
        return ranges

    def _weights(self, gains: dict[str, Array], compensates: bool) -> dict[str, Weights]:
        G, rounded = equalized(self._G, gains), {}
        for node in G.steps():
            for index, edge in enumerate(G.in_edges(node)):
                key = weights_key(node.name, index)
                moments = self._statistics.moments.get(key)
                if not (moments and isinstance(edge.from_node, ConstantInputParameters)):
                    continue
                weights, same = edge.from_node.value, np.ones_like(moments.sums)
                if isinstance(node, RecurrentParameters):
                    per_channel = recurrent.has_channel_scales(node)
                    rounded[key] = round_weights(
                        weights, None, moments, same, compensates=compensates, per_channel=per_channel
                    )
                elif found := weights_of(G, node):
                    source, output = G.in_edges(node)[0].tensor
                    channels = gains.get(tensor_key(source.name, output))
                    taps = (
                        same
                        if channels is None
                        else np.tile(channels.reshape(len(same), -1), same.size // channels.size)
                    )
                    result = round_weights(
                        weights, found[1] if self._corrects_biases else None, moments, taps, compensates=compensates
                    )
                    rounded[key] = result if self._corrects_biases else replace(result, bias=found[1])
        return rounded
