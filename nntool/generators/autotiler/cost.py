"""What the conversion costs: the model's outputs against those of the graph it came from."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nntool.generators.autotiler.model import Model
from nntool.generators.autotiler.simulation import simulate
from nntool.graph import NNGraph
from nntool.graph.execution import run_graph
from nntool.graph.qtype import Array
from nntool.quantization.error import Difference

RANDOM_SAMPLES = 4


def random_inputs(G: NNGraph) -> Iterator[list[Array]]:
    """Stored values, uniform over each input's type. State starts afresh."""
    rng = np.random.default_rng(0)
    for _ in range(RANDOM_SAMPLES):
        yield [
            rng.integers(*node.out_qs[0].limits, node.dims.shape, node.out_qs[0].dtype, endpoint=True)
            if node.start is None
            else node.start
            for node in G.input_nodes()
        ]


def output_qsnrs(G: NNGraph, model: Model, samples: Iterable[Sequence[Array]]) -> dict[str, float]:
    """By each output's name in C. A sample has the stored values of each of the graph's inputs."""
    differences = {node: Difference() for node in G.output_nodes()}
    for sample in samples:
        inputs = zip(G.input_nodes(), sample, strict=True)
        results = simulate(model, {node.name: node.out_qs[0].dequantize(stored) for node, stored in inputs})
        for (node, difference), stored in zip(differences.items(), run_graph(G, sample), strict=True):
            difference.add(node.out_qs[0].dequantize(stored), results[node.name])
    return {model.edges[node.name].tensor.name: difference.qsnr for node, difference in differences.items()}
