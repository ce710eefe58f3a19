"""Calibration turns statistics into ranges and weights. It settles open options by measuring, one at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.execution import execute
from nntool.graph.integer_forms import mean_of_image, retyped
from nntool.graph.passes import optimize
from nntool.graph.passes.float_layers import fold_into_readers, fold_into_writers
from nntool.graph.passes.rewrite import rewrite, weights_of
from nntool.graph.qtype import round_half_away
from nntool.graph.spectra import ROUGH, recognize_spectrograms
from nntool.progress import progress
from nntool.quantization.equalization import channel_gains, scalable_groups
from nntool.quantization.options import graph_option, weight_bits
from nntool.quantization.origin import Calibration, Drift, Origin, Range, Weights, extremes_key, tensor_key
from nntool.quantization.probing import Probe, decibels, stored_sample
from nntool.quantization.quantizer import quantized
from nntool.quantization.ranges import CLIP_TYPES, clipped_ranges, input_range
from nntool.quantization.rounder import Rounder, input_gains
from nntool.quantization.sharing import sharers_by_name, twin_keys, with_common_drifts, with_common_ranges
from nntool.quantization.statistics import Statistics, measured_tensors

_EFFORT = 8e6  # elements to compute in each trial
_WORTHWHILE_DB = 0.3  # a smaller gain, on the very samples that were calibrated on, is chance
_CHANCE = 4  # the worst of several like channels may have this much more noise than all together
_FEWEST_FOR_DRIFT = 4  # samples
_STRENGTHS: dict[object, list[float]] = {"auto": [0.75, 0.4, 0], True: [0.75, 0.4], False: [0]}  # by `equalize`


def prepare(G: NNGraph) -> None:
    """Rewrites a float graph so that it quantizes better. Unlike the passes, this may change a float's last bit."""
    optimize(G)
    recognize_spectrograms(G, ROUGH)
    rewrite(G, lambda node: _as_product(G, node) or _as_mean(G, node))
    fold_into_writers(G)
    fold_into_readers(G)
    optimize(G)


def _as_product(G: NNGraph, node: Parameters) -> bool:
    """Makes a product of a square or a negation, which have no integer form of their own."""
    if not (isinstance(node, ops.SquareOpParameters | ops.NegOpParameters) and node.is_float):
        return False
    factor = G.in_edges(node)[0].tensor
    if isinstance(node, ops.NegOpParameters):
        factor = G.add_constant(name=f"{node.name}_factor", value=-1.0), 0
    G.replace_node(node, product := ops.MatrixMulParameters(node.name))
    G.connect(factor, product, 1)
    return True


def _as_mean(G: NNGraph, node: Parameters) -> bool:
    """Makes a mean of a pool over a whole image: the pool would keep its input's scale, which is too coarse."""
    if not (isinstance(node, ops.AveragePoolParameters) and node.is_float and node.is_mean_of_image):
        return False
    G.replace_node(node, mean_of_image(node.name))
    return True


@dataclass(frozen=True)
class _Method:
    strength: float  # of the equalization
    compensates: bool
    clip_type: str


def calibrate(start: Origin, statistics: Statistics) -> Origin:
    """Returns `start`, which has the prepared float graph and the options, with the best calibration."""
    if missing := [node.name for node, _ in measured_tensors(start.graph) if node.name not in statistics]:
        raise NNToolError(f"the statistics have nothing on {missing[0]}: collect them from this graph as it is now")
    calibrator = _Calibrator(start, statistics)
    equalize, compensate, clip_type = (
        graph_option(start.graph_options, name) for name in ("equalize", "compensate_rounding", "clip_type")
    )
    strengths = _STRENGTHS[equalize if calibrator.groups else False]
    changes: list[dict[str, object]] = [{"strength": strength} for strength in strengths[1:]]
    changes += [{"clip_type": rule} for rule in ("mse", "percentile") if clip_type == "auto"]
    changes += [{"compensates": False}] if compensate == "auto" and statistics.moments else []

    method, best_score = _Method(strengths[0], bool(compensate), "minmax"), -math.inf
    best = start
    for change in progress([{}, *changes], "Choosing a method"):
        origin = calibrator.origin(trial := replace(method, **change))  # type: ignore[arg-type]
        score = decibels(calibrator.probe.noise(quantized(origin), _CHANCE)) if changes else np.zeros(0)
        if (mean := score.sum() / max(len(score), 1)) > best_score + _WORTHWHILE_DB:
            method, best, best_score = trial, origin, mean
    return best


class _Calibrator:
    def __init__(self, start: Origin, statistics: Statistics) -> None:
        self._start, self._G, self._statistics = start, start.graph, statistics
        self._corrects_biases = bool(graph_option(start.graph_options, "bias_correction"))
        self.groups = scalable_groups(self._G)
        self._twins, self._sharers = twin_keys(self._G), sharers_by_name(self._G)
        self.probe = Probe(self._G, statistics, _EFFORT, sees_logits=True)
        is_enough = self._corrects_biases and len(self.probe.samples) >= _FEWEST_FOR_DRIFT
        self._means = mean_inputs(self._G, self.probe.samples) if is_enough else {}
        self._made: dict[tuple[float, bool], Calibration] = {}

    def origin(self, method: _Method) -> Origin:
        key = method.strength, method.compensates
        if key not in self._made:
            groups = self.groups if method.strength else []
            gains = dict(channel_gains(groups, self._statistics.histograms, method.strength))
            weights = self._weights(gains, method.compensates)
            self._made[key] = Calibration(self._ranges(gains), gains, weights, reading=self._statistics.reading)
        made = self._made[key]
        by_rule = made.ranges | {"auto": self._with_room(made.ranges[method.clip_type])}
        made = replace(made, ranges={rule: with_common_ranges(by_rule[rule], self._twins) for rule in by_rule})
        origin = replace(self._start, calibration=made)
        if not self._means:
            return origin
        means = {name: mean * input_gains(origin, name) for name, mean in self._means.items()}
        found = with_common_drifts(drifts(quantized(origin), self.probe.samples, means), self._sharers)
        return replace(origin, calibration=replace(made, drifts=found))

    def _ranges(self, gains: dict[str, Array]) -> dict[str, dict[str, Range]]:
        found = {
            key: clipped_ranges(histogram, gains.get(key, np.ones_like(histogram.low)))
            for key, histogram in self._statistics.histograms.items()
        }
        for node in self._G.input_nodes():
            if (key := tensor_key(node.name)) in found:  # what the user gives is never clipped
                samples = np.stack([sample[node.index] for sample in self.probe.samples[:8]])
                found[extremes_key(node.name)] = dict.fromkeys(CLIP_TYPES, found[key]["minmax"])
                found[key] = dict.fromkeys(CLIP_TYPES, input_range(samples, found[key]["minmax"]))
        return {clip_type: {key: spans[clip_type] for key, spans in found.items()} for clip_type in CLIP_TYPES}

    def _with_room(self, ranges: dict[str, Range]) -> dict[str, Range]:
        """Widens the ranges. Other inputs go further than the samples did: the fewer those were, the more so."""
        stretch, wider = 1 + max(self._statistics.count, 16) ** -0.5, dict(ranges)
        for node in self._G.steps():
            if (key := tensor_key(node.name)) in ranges and node.is_operator and not node.keeps_type:
                bounds = node.output_range() if isinstance(node, ops.ClampedParameters) else (-math.inf, math.inf)
                wider[key] = max(ranges[key][0] * stretch, bounds[0]), min(ranges[key][1] * stretch, bounds[1])
        return wider

    def _weights(self, gains: dict[str, Array], compensates: bool) -> dict[str, Weights]:
        """Every layer is rounded to 8 bits too, since its options may change when the samples are gone."""
        origin = replace(self._start, calibration=Calibration(gains=gains))
        rounder = Rounder(origin, self._statistics, compensates=compensates)
        rounded: dict[str, Weights] = {}
        for name in rounder.layers:
            for bits in sorted({8, weight_bits(origin, name)}):
                keys = rounder.keys(name, bits)
                rounded |= {keys[index]: matrix for index, matrix in rounder.weights(name, bits).items()}
        return rounded


def mean_inputs(G: NNGraph, samples: Sequence[Sequence[Array]]) -> dict[str, Array]:
    """Returns each float filter's mean input over the samples. One in a branch, or with computed weights, has none."""
    sources = {node.name: G.in_edges(node)[0] for node in G.nodes() if weights_of(G, node) and node not in G.guards}
    means = {name: np.zeros(()) for name in sources}
    for sample in samples if sources else ():
        results = execute(G, sample)
        for name, edge in sources.items():
            means[name] = means[name] + results[edge.from_node.step_idx][edge.from_idx] / len(samples)
    return means


def drifts(G: NNGraph, samples: Sequence[Sequence[Array]], wanted: dict[str, Array]) -> dict[str, Drift]:
    """Returns the corrections of the biases of `G`, which is quantized, for the rounding of activations.

    Rounding does not average out where a channel is flat, as over an image's background. Each filter's bias takes up
    the mean error of its input, layer after layer, since each correction changes what the next layer sees. `wanted` has
    the `mean_inputs` of the float graph, gains included.
    """
    found: dict[str, Drift] = {}
    live: dict[Tensor, list[Array]] = {}
    samples = [stored_sample(G, sample) for sample in samples]
    for step, node in enumerate(G.steps()):
        if wanted.keys() <= found.keys():
            break
        read = [edge.tensor for edge in G.in_edges(node)]
        inputs = [live[tensor] for tensor in read]
        if isinstance(node, ops.InputParameters):
            inputs = [[sample[node.index] for sample in samples]]
        elif isinstance(node, ops.FilterParameters) and node.name in wanted and node.in_qs[0].dtype == np.int8:
            error = wanted[node.name] - np.mean([node.in_qs[0].dequantize(stored) for stored in inputs[0]], axis=0)
            products = _mean_products(node, error, node.in_qs[1].dequantize(inputs[1][0]))
            offsets = np.nan_to_num(products, posinf=0, neginf=0)
            found[node.name] = Drift(node.in_qs[0], offsets)
            inputs[2] = [inputs[2][0] + round_half_away(offsets / node.in_qs[2].scale)] * len(samples)
        with np.errstate(all="ignore"):
            results = [node.execute(sample) for sample in zip(*inputs, strict=True)] or [node.execute([])] * len(
                samples
            )
        live.update({(node, index): list(values) for index, values in enumerate(zip(*results, strict=True))})
        live = {tensor: values for tensor, values in live.items() if G.liveness[tensor].stop > step + 1}
    return found


def _mean_products(node: ops.FilterParameters, data: Array, weights: Array) -> Array:
    linear = retyped(node, [QType()])
    linear.in_qs, linear.activation = [QType()] * 3, ops.Activation()
    (sums,) = linear.execute([data, weights, np.zeros(len(weights))])
    return np.asarray(sums.reshape(-1, len(weights)).mean(axis=0))
