"""Measures a graph against the float one, on a few of the samples."""

from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, NNEdge, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.cutting import nodes_after
from nntool.graph.execution import State, run_graph
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.quantization.error import Variation, channel_numbers
from nntool.quantization.origin import Origin
from nntool.quantization.quantizer import quantized
from nntool.quantization.selection import selectors
from nntool.quantization.statistics import Statistics
from nntool.quantization.tensor_types import is_real

_MOST_NOISE = 1e12  # so that an output that should be all zeros does not hide the others
_ELEMENTS_PER_MAC = 1 / 64  # in the time that NumPy takes
_ELEMENTS_PER_CALL = 4000
_CALLS_PER_TIME_STEP = 6


class Probe:
    """Holds as many samples as take `effort` elements to compute. The count is the same on every machine."""

    def __init__(
        self, G: NNGraph, statistics: Statistics, effort: float, *, sees_logits: bool, fewest: int = 4
    ) -> None:
        """With `sees_logits` a final softmax is left out, since it hides all but the largest values."""
        cost = sum(_cost(node) for node in G.steps() if not node.is_constant)
        self.samples, self._keeps_state = statistics.probes[: max(int(effort / cost), fewest)], statistics.keeps_state
        choosing = selectors(G)
        first = set(choosing) - nodes_after(G, *choosing)
        # A rounding that swaps two ranks swaps whole rows of the results. So every graph gets the float one's choices,
        # and what those were made from is measured too.
        self._choices = [(x.name, index) for x in choosing for index, q in enumerate(x.out_qs) if not q.is_float]
        self._chosen = self._indexes(G)
        ends = [G.in_edges(node)[0] for node in G.output_nodes()]
        ends += [edge for node in choosing if node in first for edge in G.in_edges(node)]
        # Values count as their reader gets them, which is after any conversion to its type.
        edges = (edge for end in ends for edge in _measured(G, end, sees_logits))
        self._read = {(edge.to_node.name, edge.to_idx): edge.tensor for edge in edges}
        self.is_strict = False  # as in Variation.noise_ratio
        self._wanted = self._values(G)
        self._variations = [Variation(channel_numbers(G, tensor)) for tensor in self._read.values()]
        for variation, values in zip(self._variations, self._wanted, strict=True):
            for sample in values:
                variation.add(sample)

    def noise(self, G: NNGraph, leeway: float = 1) -> Array:
        """Returns the error's power over the variation's, in the worst channel of each measured tensor."""
        ratios = []
        for variation, got, wanted in zip(self._variations, self._values(G), self._wanted, strict=True):
            ratios.append(
                variation.noise_ratio(
                    variation.squared(np.linalg.norm(got - wanted, axis=0)), leeway, is_strict=self.is_strict
                )
            )
        return np.minimum(ratios, _MOST_NOISE)

    def graph_qsnr(self, G: NNGraph) -> float:
        """Returns the decibels of a graph's worst channel."""
        return float(decibels(self.noise(G).max(initial=0)))

    def qsnr(self, origin: Origin) -> float:
        """Returns the decibels of the worst channel of the graph that is quantized from an origin."""
        return self.graph_qsnr(quantized(origin))

    def _indexes(self, G: NNGraph) -> list[list[Array]]:
        if not self._choices:
            return [[] for _ in self.samples]
        G = G.copy()
        return self._run(G, [(G[name], index) for name, index in self._choices], self.samples)

    def _run(self, G: NNGraph, tensors: Sequence[Tensor], samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Makes some tensors a graph's only outputs, and returns their stored values for each sample."""
        for node in G.output_nodes():
            G.remove(node)
        for tensor in tensors:
            G.connect(tensor, G.add_output(G.unique_name("probe")))
        remove_dead_nodes(G)
        G.add_dimensions()
        state: State | None = {} if self._keeps_state else None
        return [run_graph(G, stored_sample(G, sample), state) for sample in samples]

    def _values(self, G: NNGraph) -> list[Array]:
        G = G.copy()
        tensors = [edge.tensor for name, index in self._read for edge in G.in_edges(name) if edge.to_idx == index]
        for name, index in self._choices:
            given = G.add_input(G[name].out_dims[index], G.unique_name("choice"), G[name].out_qs[index])
            for edge in G.out_edges(name):
                if edge.from_idx == index:
                    G.reconnect(edge, (given, 0))
        samples = [[*sample, *chosen] for sample, chosen in zip(self.samples, self._chosen, strict=True)]
        results = zip(*self._run(G, tensors, samples), strict=True)
        reals = (
            node.in_qs[0].dequantize(np.stack(stored)) for node, stored in zip(G.output_nodes(), results, strict=True)
        )
        return [np.nan_to_num(real, posinf=0, neginf=0).astype(np.float64) for real in reals]


def stored_sample(G: NNGraph, sample: Sequence[Array]) -> list[Array]:
    """Returns a sample of the float graph, in the types that `G` takes."""
    pairs = zip(G.input_nodes(), sample, strict=True)
    return [node.out_qs[0].quantize(values) if values.dtype.kind == "f" else values for node, values in pairs]


def with_rounding(G: NNGraph, group: Sequence[Tensor], qtype: QType) -> NNGraph:
    """Returns the float graph in which only these tensors pass through `qtype`."""
    G = G.copy()
    for node, index in group:
        writer = G[node.name]
        is_state = isinstance(writer, ops.ConstantInputParameters) or writer.is_state
        if is_state or isinstance(writer, ops.OutputParameters):
            continue
        there, back = (
            ops.QuantizeParameters(G.unique_name(f"{node.name}_{q.dtype}"), out_qs=[q]) for q in (qtype, QType())
        )
        G.insert_node_after(writer, there, index)
        G.insert_node_after(there, back)
    G.add_dimensions()
    return G


def _cost(node: Parameters) -> float:
    calls = _CALLS_PER_TIME_STEP * node.n_cells if isinstance(node, ops.RecurrentParameters) else 1
    return (
        node.compute_load() * _ELEMENTS_PER_MAC
        + sum(dim.size() for dim in node.out_dims[:1])
        + calls * _ELEMENTS_PER_CALL
    )


def _measured(G: NNGraph, end: NNEdge, sees_logits: bool) -> list[NNEdge]:
    """Returns the edges to measure. Indexes and sorted detections have no useful QSNR, so their sources count."""
    node = end.from_node
    if node.is_constant:
        return []
    is_passed = isinstance(node, ops.SoftMaxParameters | ops.ReshapeParameters) and sees_logits
    if is_real(end.tensor) and not is_passed and not isinstance(node, ops.DetectorParameters):
        return [end]
    return [found for edge in G.in_edges(node) for found in _measured(G, edge, sees_logits)]


def decibels(noise: Array | float) -> Array:
    """Returns the QSNR for a ratio of noise to signal."""
    return np.asarray(-10 * np.log10(np.maximum(noise, 1e-30)))
