"""Finds a cheap set of 16-bit tensors, and as a last resort of float layers, with which the outputs reach a QSNR."""

import bisect
from collections.abc import Iterable
from dataclasses import replace

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters, Tensor
from nntool.graph.ops import InputParameters, OperatorParameters, OutputParameters
from nntool.progress import progress
from nntool.quantization.equalization import equalized
from nntool.quantization.options import node_option, weight_bits
from nntool.quantization.origin import Origin
from nntool.quantization.probing import Probe, with_rounding
from nntool.quantization.quantizer import quantized
from nntool.quantization.statistics import Statistics
from nntool.quantization.tensor_types import TensorTypes, sharing_groups

Group = list[Tensor]  # tensors that need one type

_EFFORT = 25e6  # elements to compute in each trial of a set
_RANKING_EFFORT = 200e6  # for all tensors together
_OVERFIT_DB = 10  # the samples fare better than other inputs by this, over the root of their number
_TRIMS_TRIED = 6  # of the dearest chosen groups
_MACS_PER_ELEMENT = 4  # what an elementwise step costs
_LIGHT_MACS = 16  # for each output, in a layer that is hardly more than elementwise
_CHEAP_SHARE, _CHEAP_MACS = 0.15, 200_000  # of a network's work; and what is little in any network
_NEARLY_DB = 1


def widened(origin: Origin, statistics: Statistics, target: float) -> Origin:
    """Reaches the user's target with 16-bit tensors, or refuses it."""
    probe = Probe(origin.graph, statistics, _EFFORT, sees_logits=False)
    aim = target + _OVERFIT_DB / max(statistics.count, 25) ** 0.5
    if (narrow := probe.qsnr(origin)) >= aim:
        return origin
    widener = Widener(origin, statistics, probe)
    if (best := max(widener.qsnr(widener.groups), narrow)) < target:
        G = origin.graph
        io_types = [node_option(origin, node.name, "io") for node in (*G.input_nodes(), *G.output_nodes())]
        cause = "weights"
        cure = "calibrate without a target and make layers float with `qtune --step NODES scheme=float`"
        if {"int8", "uint8"} & set(io_types):
            cause, cure = "weights, inputs and outputs", "give --io int16"
        raise NNToolError(
            f"no set of 16-bit layers reaches {target:g} dB: with all of them, the 8-bit {cause} leave {best:.1f} dB"
            f" in the worst channel. Ask for less, or {cure}"
        )
    aim = min(aim, (target + best) / 2)
    return origin if narrow >= aim else widener.with_16_bits(widener.fewest(widener.groups, aim))


def with_float_nodes(origin: Origin, sets: Iterable[Iterable[Parameters]]) -> Origin:
    """Returns the origin with these nodes float, but for those whose scheme the user chose."""
    options = dict(origin.node_options)
    for nodes in sets:
        for node in nodes:
            options[node.name] = {"scheme": "float"} | options.get(node.name, {})
    return replace(origin, node_options=options)


class Widener:
    """Ranks tensors by the noise that they add for the work that widening them costs, and then measures the set."""

    def __init__(self, origin: Origin, statistics: Statistics, probe: Probe) -> None:
        self._origin, self._statistics, self._probe = origin, statistics, probe
        self._G = G = equalized(origin.graph, origin.calibration.gains)
        self._types = TensorTypes(G, origin)
        groups = (
            [tensor for tensor in group if not tensor[0].is_constant] for group in sharing_groups(G, self._types.floats)
        )
        self.groups = [group for group in groups if group and not _touching(G, group) <= self._types.floats]
        self._ends = [group for group in self.groups if any(_is_end(node) for node, _ in group)]

    def with_16_bits(self, groups: list[Group]) -> Origin:
        options = dict(self._origin.node_options)
        for (writer, _), *_ in groups:
            options[writer.name] = {"bits": 16} | options.get(writer.name, {})
        return replace(self._origin, node_options=options) if groups else self._origin

    def qsnr(self, groups: list[Group]) -> float:
        return self._probe.qsnr(self.with_16_bits(groups))

    def fewest(self, groups: list[Group], aim: float) -> list[Group]:
        """Returns a cheap choice among `groups`, which together reach the aim."""
        ranked = self._ranked(groups)
        count = bisect.bisect_left(range(len(ranked)), True, 1, key=lambda count: self.qsnr(ranked[:count]) >= aim)
        chosen = ranked[:count]
        # The last ones may have made dear ones before them needless.
        dearest = sorted(chosen[:-1], key=lambda group: -_cost(self._G, group, set()))[:_TRIMS_TRIED]
        for group in progress(dearest, "Trimming"):
            if self.qsnr(rest := [other for other in chosen if other is not group]) >= aim:
                chosen = rest
        return chosen

    def cheaply(self, aim: float, least: float) -> Origin:
        """Comes near the aim by widening the interface and light layers, unless that misses `least` or costs much."""
        G = self._G
        budget = max(_CHEAP_SHARE * G.total_ops, _CHEAP_MACS)
        groups = [
            group
            for group in self.groups
            if _cost(G, group, set()) <= budget
            if G.total_ops <= budget or group in self._ends or all(map(_is_light, _touching(G, group)))
        ]
        if not groups or (best := self.qsnr(groups)) < min(least, aim):
            return self._origin
        chosen = self.fewest(groups, min(aim, best - _NEARLY_DB))
        work = sum(node.compute_load() for node in set().union(*(_touching(G, group) for group in chosen)))
        wider = self.with_16_bits(chosen)
        return wider if work <= budget and _float_macs(wider) <= _float_macs(self._origin) else self._origin

    def at_any_cost(self, aim: float) -> Origin:
        """Comes as near the aim as 16 bits do. If that falls short, the layers that lose the most become float."""
        widener, best = self, self.qsnr(self.groups)
        if best < aim and (layers := self._losing_layers(aim)):
            origin = with_float_nodes(self._origin, [layers])
            widener = Widener(origin, self._statistics, self._probe)
            best = widener.qsnr(widener.groups)
        aim = min(aim, best - _NEARLY_DB)
        return widener.with_16_bits([] if widener.qsnr([]) >= aim else widener.fewest(widener.groups, aim))

    def _losing_layers(self, aim: float) -> list[Parameters]:
        """Measures each layer in 16 bits among float ones. Weights that the user made coarser stay as they are."""
        origin, wide = self._origin, self.with_16_bits(self.groups)
        layers = [
            node
            for node in self._G.steps()
            if isinstance(node, OperatorParameters) and node not in self._types.floats
            if weight_bits(origin, node.name) == 8
        ]

        def noise(integer_layer: Parameters | None) -> float:
            options = dict(wide.node_options)
            for node in layers:
                scheme = "scaled" if node is integer_layer else "float"
                options[node.name] = {"scheme": scheme} | options.get(node.name, {})
            return float(self._probe.noise(quantized(replace(wide, node_options=options))).max(initial=0))

        if (floor := noise(None)) > (allowed := 10 ** (-aim / 10)):
            return []
        ranked = sorted(
            ((noise(node) - floor, node) for node in progress(layers, "Ranking layers")), key=lambda pair: pair[0]
        )
        total = floor
        losing: list[Parameters] = []
        for added, node in ranked:
            total += added
            losing += [node] if total > allowed / 2 else []
        return losing

    def _ranked(self, groups: list[Group]) -> list[Group]:
        G = self._G
        probe = Probe(G, self._statistics, _RANKING_EFFORT / len(groups), sees_logits=False)
        left = [
            (float(probe.noise(with_rounding(G, group, self._types.qtype(group[0], 8))).sum()), group)
            for group in progress(groups, "Ranking layers")
        ]
        ranked: list[Group] = []
        wide: set[Parameters] = set()
        while left:
            _, group = left.pop(max(range(len(left)), key=lambda at: left[at][0] / (_cost(G, left[at][1], wide) + 1)))
            ranked.append(group)
            wide |= _touching(G, group)
        return ranked


def _float_macs(origin: Origin) -> int:
    """Returns the work that stays float, as that of a widened layer does if it has no 16-bit form."""
    layers = (node for node in quantized(origin).nodes(OperatorParameters) if node.in_qs and node.in_qs[0].is_float)
    return sum(node.compute_load() + dim.size() for node in layers for dim in node.out_dims[:1] if node.is_float)


def _is_end(node: Parameters) -> bool:
    return isinstance(node, InputParameters | OutputParameters)


def _is_light(node: Parameters) -> bool:
    return node.compute_load() <= _LIGHT_MACS * node.out_dims[0].size()


def _touching(G: NNGraph, group: Group) -> set[Parameters]:
    readers = {edge.to_node for node, _ in group for edge in G.out_edges(node) if edge.tensor in group}
    return readers | {node for node, _ in group}


def _cost(G: NNGraph, group: Group, wide: set[Parameters]) -> int:
    """Returns the work that moves to 16 bits with these tensors, when the nodes in `wide` are there already."""
    nodes = _touching(G, group) - wide
    return sum(node.compute_load() + _MACS_PER_ELEMENT * dim.size() for node in nodes for dim in node.out_dims[:1])
