"""From a quantized graph to an AutoTiler model."""

from collections.abc import Mapping

from nntool.generators.autotiler.builder import Builder
from nntool.generators.autotiler.model import Model
from nntool.generators.autotiler.registry import kind_of
from nntool.graph import NNGraph


def model_of(G: NNGraph, settings: Mapping[str, object]) -> Model:
    """`G` is optimized, has an application's edges, and stays as it is."""
    return converted(G, settings).model


def converted(G: NNGraph, settings: Mapping[str, object]) -> Builder:
    builder = Builder(G, settings)
    for node in G.steps():
        if node not in builder.fused:
            kind_of(node).convert(builder, node)
        if value := builder.values.get((node, 0)):
            builder.model.types[builder.names.nodes[node]] = value.qtype
    return builder
