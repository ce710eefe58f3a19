"""Measures a graph against the float one, on a few of the samples."""

from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.execution import run_graph
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import OutputParameters, QuantizeParameters, ReshapeParameters
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.graph.ops.recurrent import RecurrentParameters
from nntool.graph.ops.softmax import SoftMaxParameters
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.quantization.tensor_types import is_real

_FEWEST_PROBES = 4
_ELEMENTS_PER_MAC = 1 / 64  # in the time that NumPy takes
_ELEMENTS_PER_CALL = 4000
_CALLS_PER_TIME_STEP = 6


class Probe:
    """Holds as many samples as take `effort` elements to compute. The count is the same on every machine."""

    def __init__(self, G: NNGraph, samples: Sequence[Sequence[Array]], effort: float, *, sees_logits: bool) -> None:
        """With `sees_logits` a final softmax is left out, since it hides all but the largest values."""
        cost = sum(_cost(node) for node in G.steps() if not node.is_constant)
        self.samples = samples[: max(int(effort / cost), _FEWEST_PROBES)]
        ends = (G.in_edges(node)[0].tensor for node in G.output_nodes())
        tensors = dict.fromkeys(each for end in ends for each in _measured(G, end, sees_logits))
        self._tensors = [(node.name, index) for node, index in tensors]
        self._wanted = self._values(G)

    def noise(self, G: NNGraph) -> Array:
        """For each measured tensor, the error's power over the signal's."""
        pairs = zip(self._values(G), self._wanted, strict=True)
        return np.array([np.square(got - wanted).sum() / (np.square(wanted).sum() or 1) for got, wanted in pairs])

    def _values(self, G: NNGraph) -> list[Array]:
        G = G.copy()
        tensors = [_as_output(G, (G[name], index)) for name, index in self._tensors]
        for node in G.output_nodes():
            G.remove(node)
        for tensor in tensors:
            G.connect(tensor, G.add_output(G.unique_name("probe")))
        remove_dead_nodes(G)
        G.add_dimensions()
        results = zip(*(run_graph(G, stored_sample(G, sample)) for sample in self.samples), strict=True)
        reals = (node.in_qs[0].dequantize(np.stack(each)) for node, each in zip(G.output_nodes(), results, strict=True))
        return [np.nan_to_num(real, posinf=0, neginf=0).astype(np.float64) for real in reals]


def stored_sample(G: NNGraph, sample: Sequence[Array]) -> list[Array]:
    """A sample of the float graph, in the types that `G` takes."""
    pairs = zip(G.input_nodes(), sample, strict=True)
    return [node.out_qs[0].quantize(values) if values.dtype.kind == "f" else values for node, values in pairs]


def _as_output(G: NNGraph, tensor: Tensor) -> Tensor:
    """The tensor after its conversion to an output's type, which may be narrower."""
    for reader in (edge.to_node for edge in G.out_edges(tensor[0]) if edge.tensor == tensor):
        is_output = any(isinstance(edge.to_node, OutputParameters) for edge in G.out_edges(reader))
        if is_output and isinstance(reader, QuantizeParameters):
            return reader, 0
    return tensor


def _cost(node: Parameters) -> float:
    calls = _CALLS_PER_TIME_STEP * node.n_cells if isinstance(node, RecurrentParameters) else 1
    return (
        node.compute_load() * _ELEMENTS_PER_MAC
        + sum(dim.size() for dim in node.out_dims[:1])
        + calls * _ELEMENTS_PER_CALL
    )


def _measured(G: NNGraph, tensor: Tensor, sees_logits: bool) -> list[Tensor]:
    """Indexes and sorted detections have no useful QSNR, so what they are made from is measured."""
    node = tensor[0]
    if node.is_constant:
        return []
    is_passed = isinstance(node, SoftMaxParameters | ReshapeParameters) and sees_logits
    if is_real(tensor) and not is_passed and not isinstance(node, SSDDetectorParameters):
        return [tensor]
    return [each for edge in G.in_edges(node) for each in _measured(G, edge.tensor, sees_logits)]


def decibels(noise: Array | float) -> Array:
    return np.asarray(-10 * np.log10(np.maximum(noise, 1e-30)))
