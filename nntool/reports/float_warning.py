"""Warns that a model is slow because it computes in float."""

from nntool.graph import NNGraph
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.layout import MoveParameters
from nntool.graph.ops.quantize import QuantizeParameters
from nntool.graph.passes.fringes import head_of, tail_of
from nntool.targets.target import Target
from nntool.warning import warn


def float_layers(G: NNGraph) -> list[str]:
    """Returns the names of the layers that compute in float. Moving or converting floats costs little."""
    return [
        node.name
        for node in G.steps()
        if isinstance(node, OperatorParameters) and not isinstance(node, MoveParameters)
        if node.is_float and node.in_qs[0].is_float
    ]


def warn_of_float(G: NNGraph, target: Target) -> None:
    """Warns of float layers, but not of those that only shift or scale an integer network's inputs and outputs."""
    fringes = {node.name for end in G.input_nodes() for node in head_of(G, end)}
    fringes |= {node.name for end in G.output_nodes() for node in tail_of(G, end)}
    is_quantized = any(isinstance(node, QuantizeParameters) for node in G.steps())
    names = [name for name in float_layers(G) if not (is_quantized and name in fringes)]
    if names and "fpu" not in target.features:
        layers = f"{names[0]} and {len(names) - 1:,} more layers compute" if names[1:] else f"{names[0]} computes"
        advice = "" if is_quantized else "; quantize the model to int8"
        warn(f"{layers} in float, which is slow because code for {target.title} uses no FPU{advice}")
