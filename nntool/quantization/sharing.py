"""Finds the layers that share weights, as the steps of an unrolled cell and siamese branches do.

They are rounded once, from the inputs of them all. Kernels pack biases and factors with the weights, so the tensors
around these layers also get common ranges, where that costs each of them at most one bit.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nntool.graph import NNGraph, Parameters, Tensor, ops
from nntool.graph.components import components
from nntool.quantization import recurrent
from nntool.quantization.origin import Drift, Range, inner_key, tensor_key

_MOST_WIDENING = 2  # of a tensor's range: one bit
_Item = TypeVar("_Item")


def sharing_layers(G: NNGraph) -> list[list[Parameters]]:
    """Returns the sets of two or more float layers whose weights are equal, each in the order of running."""
    keyed = ((_weights_key(G, node), node) for node in G.steps())
    return _grouped((key, node) for key, node in keyed if key)


def sharers_by_name(G: NNGraph) -> dict[str, list[str]]:
    """Returns the names in its set, for each layer that shares weights."""
    sets = ([node.name for node in layers] for layers in sharing_layers(G))
    return {name: names for names in sets for name in names}


def _twin_tensors(G: NNGraph, sets: list[list[Parameters]]) -> list[set[Tensor]]:
    """Returns the sets of tensors that sharing layers read or write, or that come of their results in the same way."""
    # A tensor's lineage is how far it is from the nearest sharing layer, and a number for the way from there.
    lineages = {(node, 0): (0, number) for number, layers in enumerate(sets) for node in layers}
    ways: dict[Hashable, int] = {}
    for node in G.steps() if sets else ():
        known = [(lineages[edge.tensor], edge.to_idx) for edge in G.in_edges(node) if edge.tensor in lineages]
        if known and not isinstance(node, ops.FilterParameters | ops.RecurrentParameters):
            (distance, _), _ = nearest = min(known)
            for index, dim in enumerate(node.out_dims):
                way = nearest, type(node), repr(node.attributes()), index, *dim.shape
                lineages[node, index] = distance + 1, ways.setdefault(way, len(ways))
    inputs = ([G.in_edges(node)[0].tensor for node in layers] for layers in sets)
    return components([*inputs, *_grouped((lineage, tensor) for tensor, lineage in lineages.items())])


def twin_keys(G: NNGraph) -> list[list[str]]:
    """Returns the calibration's keys for each set of twin tensors, those inside recurrent layers included."""
    sets = sharing_layers(G)
    keys = [sorted(tensor_key(node.name, index) for node, index in twins) for twins in _twin_tensors(G, sets)]
    for layers in sets:
        parts = recurrent.inner_names(layers[0]) if isinstance(layers[0], ops.RecurrentParameters) else []
        keys += ([inner_key(node.name, part) for node in layers] for part in parts)
    return keys


def with_common_ranges(ranges: Mapping[str, Range], twins: Iterable[Iterable[str]]) -> dict[str, Range]:
    """Returns the ranges, with twins of a like size widened to cover one another."""
    common = dict(ranges)
    for keys in twins:
        waiting = sorted((key for key in keys if key in ranges), key=lambda key: _width(ranges[key]))
        while waiting:
            cover, alike = ranges[waiting[-1]], list[str]()
            while waiting:
                low, high = own = ranges[waiting[-1]]
                wider = min(low, cover[0]), max(high, cover[1])
                if alike and not _width(wider) <= _MOST_WIDENING * _width(own):
                    break
                cover = wider
                alike.append(waiting.pop())
            common |= dict.fromkeys(alike, cover)
    return common


def with_common_drifts(drifts: Mapping[str, Drift], sharers: Mapping[str, list[str]]) -> dict[str, Drift]:
    """Returns the drifts, averaged over the layers that share their weights and their input's type."""
    common = dict(drifts)
    for names in _grouped(((sharers[name][0], drifts[name].input_q), name) for name in drifts if name in sharers):
        offsets = np.mean([drifts[name].offsets for name in names], axis=0)
        common |= dict.fromkeys(names, replace(drifts[names[0]], offsets=offsets))
    return common


def _weights_key(G: NNGraph, node: Parameters) -> tuple[object, ...] | None:
    """Returns what is equal among layers that share weights, or None for a node without constant float weights."""
    if not (isinstance(node, ops.FilterParameters | ops.RecurrentParameters) and node.is_float):
        return None
    sources = [edge.from_node for edge in G.in_edges(node)]
    if isinstance(node, ops.RecurrentParameters):
        form: Hashable = tuple(node.input_names)
        matrices = [source for source, name in zip(sources, node.input_names, strict=True) if name.endswith("_w")]
    else:
        form, matrices = node.attributes().get("groups"), sources[1:2]
    values = [m.value for m in matrices if isinstance(m, ops.ConstantInputParameters) and m.is_constant]
    digests = [(value.shape, hashlib.sha256(value.tobytes()).digest()) for value in values]
    return (type(node), form, *digests) if len(values) == len(matrices) else None


def _grouped(pairs: Iterable[tuple[Hashable, _Item]]) -> list[list[_Item]]:
    """Returns the sets of two or more items that have one key."""
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return [items for items in groups.values() if len(items) > 1]


def _width(bounds: Range) -> float:
    return bounds[1] - bounds[0]
