"""Measures calibrated layers with computed weights, and convolutions in 3D: the table of docs/kernels.md."""

import sys
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nntool.api import NNGraph
from nntool.graph.building import GraphBuilder, Value, expansions, layers, moves, volumes

Layer = Callable[[Value, Value], Value]


def dense(x: Value, weights: Value) -> Value:
    return expansions.matmul(x, moves.transpose(weights), x.builder.constant(np.ones(weights.shape[0], np.float32)))


def convolution(x: Value, weights: Value, padding: int = 0) -> Value:
    sides = layers.window_sides(x, weights.shape[1:-1], padding=[(padding, padding)] * (x.rank - 2))
    return volumes.convolution(x, weights, None, sides, x.shape[-1] // weights.shape[-1])


PADDED = partial(convolution, padding=1)
LAYERS: dict[str, tuple[Layer, Sequence[int], Sequence[int]]] = {
    "dense": (dense, (64, 64), (64, 64)),
    "convolution": (PADDED, (1, 16, 16, 32), (32, 3, 3, 32)),
    "depthwise": (convolution, (1, 20, 20, 64), (64, 5, 5, 1)),
    "one deep filter": (convolution, (1, 22, 22, 128), (1, 6, 6, 128)),
    "3D": (PADDED, (1, 8, 16, 16, 16), (32, 3, 3, 3, 16)),
    "3D depthwise": (PADDED, (1, 8, 16, 16, 32), (32, 3, 3, 3, 1)),
}


def macs_a_cycle(layer: Layer, shape: Sequence[int], weights: Sequence[int], target: str, is_computed: bool) -> float:
    rng, builder = np.random.default_rng(0), GraphBuilder()
    samples = [rng.normal(0.3, size=(1, *sizes)).astype(np.float32) for sizes in (shape, weights)]
    builder.output(
        layer(builder.input(shape), builder.input(weights) if is_computed else builder.constant(samples[1][0]))
    )
    G, samples = NNGraph.of(builder.finish()), samples[: 1 + is_computed]
    G.quantize(G.collect_statistics([[values[0] for values in samples]]))
    steps = G.run(samples, on=target).report.layers
    return G.total_ops / sum(step.cycles or 0 for step in steps if step.operator != "quantize")


if __name__ == "__main__":
    for target in sys.argv[1:] or ["gap8"]:
        for name, case in LAYERS.items():
            computed, constant = (macs_a_cycle(*case, target, is_computed) for is_computed in (True, False))
            print(
                f"{target} {name}: {computed:.1f} MACs a cycle with computed weights, {constant:.1f} with constant ones"
            )
