"""Bias correction for the rounding of activations.

Rounding does not average out where a channel is flat, as over an image's background. Each filter's bias takes up the
mean error of its input, layer after layer, since each correction changes what the next layer sees.
"""

from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, NNGraph, QType
from nntool.graph.execution import execute
from nntool.graph.nngraph import Tensor
from nntool.graph.ops import Activation, InputParameters
from nntool.graph.ops.filters import FilterParameters
from nntool.graph.qtype import round_half_away
from nntool.graph.retyping import retyped
from nntool.quantization.origin import Drift
from nntool.quantization.probing import stored_sample


def mean_inputs(G: NNGraph, samples: Sequence[Sequence[Array]]) -> dict[str, Array]:
    """For each filter of a float graph, its input's mean over the samples."""
    sources = {node.name: G.in_edges(node)[0] for node in G.nodes(FilterParameters)}
    means = {name: np.zeros(()) for name in sources}
    for sample in samples if sources else ():
        results = execute(G, sample)
        for name, edge in sources.items():
            means[name] = means[name] + results[edge.from_node.step_idx][edge.from_idx] / len(samples)
    return means


def drifts(G: NNGraph, samples: Sequence[Sequence[Array]], wanted: dict[str, Array]) -> dict[str, Drift]:
    """`G` is quantized, and `wanted` has the `mean_inputs` of its float graph, gains included."""
    found: dict[str, Drift] = {}
    live: dict[Tensor, list[Array]] = {}
    samples = [stored_sample(G, sample) for sample in samples]
    for step, node in enumerate(G.steps()):
        if wanted.keys() <= found.keys():
            break
        read = [edge.tensor for edge in G.in_edges(node)]
        inputs = [live[tensor] for tensor in read]
        if isinstance(node, InputParameters):
            inputs = [[sample[node.index] for sample in samples]]
        elif isinstance(node, FilterParameters) and node.in_qs[0].dtype == np.int8:
            error = wanted[node.name] - np.mean([node.in_qs[0].dequantize(each) for each in inputs[0]], axis=0)
            products = _mean_products(node, error, node.in_qs[1].dequantize(inputs[1][0]))
            offsets = np.nan_to_num(products, posinf=0, neginf=0)
            found[node.name] = Drift(node.in_qs[0], offsets)
            inputs[2] = [inputs[2][0] + round_half_away(offsets / node.in_qs[2].scale)] * len(samples)
        with np.errstate(all="ignore"):
            results = [node.execute(each) for each in zip(*inputs, strict=True)] or [node.execute([])] * len(samples)
        live.update({(node, index): list(each) for index, each in enumerate(zip(*results, strict=True))})
        live = {tensor: values for tensor, values in live.items() if G.liveness[tensor].stop > step + 1}
    return found


def _mean_products(node: FilterParameters, data: Array, weights: Array) -> Array:
    linear = retyped(node, [QType()])
    linear.in_qs, linear.activation = [QType()] * 3, Activation()
    (sums,) = linear.execute([data, weights, np.zeros(len(weights))])
    return np.asarray(sums.reshape(-1, len(weights)).mean(axis=0))
