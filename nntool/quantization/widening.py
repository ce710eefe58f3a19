"""Finds a cheap set of 16-bit tensors with which every output reaches a QSNR."""

import bisect
from dataclasses import replace

from nntool.errors import NNToolError
from nntool.graph import NNGraph, Parameters, QType
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import ConstantInputParameters, OutputParameters, QuantizeParameters
from nntool.progress import progress
from nntool.quantization.equalization import equalized
from nntool.quantization.options import node_option
from nntool.quantization.origin import Origin
from nntool.quantization.probing import Probe, decibels
from nntool.quantization.quantizer import quantized
from nntool.quantization.statistics import Statistics
from nntool.quantization.tensor_types import TensorTypes, sharing_groups

Group = list[Tensor]  # tensors that need one type

_EFFORT = 25e6  # elements to compute in each trial of a set
_RANKING_EFFORT = 200e6  # for all tensors together
_OVERFIT_DB = 10  # the samples fare better than other inputs by this, over the root of their number
_TRIMS_TRIED = 6  # of the dearest chosen groups
_MACS_PER_ELEMENT = 4  # what an elementwise step costs


def widened(origin: Origin, statistics: Statistics, target: float) -> Origin:
    """Tensors are ranked by the noise that they add for the work that widening them costs. The set is then measured."""
    probe = Probe(origin.graph, statistics.probes, _EFFORT, sees_logits=False)

    def with_16_bits(groups: list[Group]) -> Origin:
        options = dict(origin.node_options)
        for (writer, _), *_ in groups:
            options[writer.name] = {"bits": 16} | options.get(writer.name, {})
        return replace(origin, node_options=options)

    def qsnr(groups: list[Group]) -> float:
        return float(decibels(probe.noise(quantized(with_16_bits(groups))).max(initial=0)))

    aim = target + _OVERFIT_DB / max(statistics.count, 25) ** 0.5
    if (narrow := qsnr([])) >= aim:
        return origin
    G = equalized(origin.graph, origin.calibration.gains)
    groups = [[each for each in group if not each[0].is_constant] for group in sharing_groups(G)]
    groups = list(filter(None, groups))
    if (best := max(qsnr(groups), narrow)) < target:
        edges = [node_option(origin, node.name, "io") for node in (*G.input_nodes(), *G.output_nodes())]
        cause = "weights"
        cure = "calibrate without a target and make layers float with `qtune --step NODES scheme=float`"
        if {"int8", "uint8"} & set(edges):
            cause, cure = "weights, inputs and outputs", "give --io int16"
        raise NNToolError(
            f"no set of 16-bit layers reaches {target:g} dB: with all of them, the 8-bit {cause} leave {best:.1f} dB."
            f" Ask for less, or {cure}"
        )
    aim = min(aim, (target + best) / 2)
    if narrow >= aim:
        return origin
    ranked = _ranked(G, origin, statistics, groups)
    chosen = ranked[: bisect.bisect_left(range(len(ranked)), True, 1, key=lambda count: qsnr(ranked[:count]) >= aim)]
    # The last ones may have made dear ones before them needless.
    for group in progress(sorted(chosen[:-1], key=lambda each: -_cost(G, each, set()))[:_TRIMS_TRIED], "Trimming"):
        if qsnr(rest := [each for each in chosen if each is not group]) >= aim:
            chosen = rest
    return with_16_bits(chosen)


def _ranked(G: NNGraph, origin: Origin, statistics: Statistics, groups: list[Group]) -> list[Group]:
    probe = Probe(G, statistics.probes, _RANKING_EFFORT / len(groups), sees_logits=False)
    types = TensorTypes(G, origin)
    left = [
        (float(probe.noise(_with_rounding(G, group, types.qtype(group[0], 8))).sum()), group)
        for group in progress(groups, "Ranking layers")
    ]
    ranked: list[Group] = []
    wide: set[Parameters] = set()
    while left:
        _, group = left.pop(max(range(len(left)), key=lambda at: left[at][0] / (_cost(G, left[at][1], wide) + 1)))
        ranked.append(group)
        wide |= _touching(G, group)
    return ranked


def _with_rounding(G: NNGraph, group: Group, qtype: QType) -> NNGraph:
    """The float graph in which only these tensors pass through 8 bits. The last step takes the writer's name."""
    G = G.copy()
    for node, index in group:
        writer = G[node.name]
        is_state = isinstance(writer, ConstantInputParameters) or getattr(writer, "is_state", False)
        if is_state or isinstance(writer, OutputParameters):
            continue
        there, back = (
            QuantizeParameters(G.unique_name(f"{node.name}_{q.dtype}"), out_qs=[q]) for q in (qtype, QType())
        )
        G.insert_node_after(writer, there, index)
        G.insert_node_after(there, back)
        if len(node.out_dims) == 1:
            G.rename(writer, G.unique_name(f"{node.name}_exact"))
            G.rename(back, node.name)
    G.add_dimensions()
    return G


def _touching(G: NNGraph, group: Group) -> set[Parameters]:
    readers = {edge.to_node for node, _ in group for edge in G.out_edges(node) if edge.tensor in group}
    return readers | {node for node, _ in group}


def _cost(G: NNGraph, group: Group, wide: set[Parameters]) -> int:
    """The work that moves to 16 bits with these tensors, when the nodes in `wide` are there already."""
    nodes = _touching(G, group) - wide
    return sum(node.compute_load() + _MACS_PER_ELEMENT * dim.size() for node in nodes for dim in node.out_dims[:1])
