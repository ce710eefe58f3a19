"""Finds the activations that exporters write out as arithmetic, by their values and so however they are spelled.

Unlike `PASSES`, this may change a float's last bits.
"""

from collections.abc import Iterator

import numpy as np

from nntool.graph import Array, NNGraph, Parameters
from nntool.graph.nngraph import Tensor
from nntool.graph.ops.activations import (
    GeluActivationParameters,
    HSwishActivationParameters,
    MishActivationParameters,
    SoftplusActivationParameters,
)
from nntool.graph.ops.elementwise import ElementwiseParameters
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.graph.qtype import QType

_MOST_OPERATORS = 16
_TAIL = np.geomspace(8, 1e9, 64)
_POINTS = np.concatenate([-_TAIL, np.linspace(-8, 8, 513), _TAIL]).astype(np.float32)


def _functions_of(G: NNGraph, source: Tensor, points: Array) -> Iterator[tuple[Parameters, Array]]:
    """The float elementwise nodes that `source` and constant numbers decide, and their outputs at these points."""
    known, waiting = {source: points}, [source]
    shape = source[0].out_dims[source[1]].shape
    while waiting and len(known) <= _MOST_OPERATORS:
        for node in (edge.to_node for edge in G.out_edges(waiting.pop()[0])):
            if not isinstance(node, ElementwiseParameters) or (node, 0) in known or node.out_dims[0].shape != shape:
                continue
            given = (known.get(edge.tensor, _number(edge.from_node)) for edge in G.in_edges(node))
            operands = [each for each in given if each is not None]
            if len(operands) == len(node.in_qs) and all(q.is_float or q.dtype == bool for q in node.activation_qs()):
                with np.errstate(all="ignore"):
                    (known[node, 0],) = node.execute(operands)
                waiting.append((node, 0))
                yield node, known[node, 0]


def recognize_activations(G: NNGraph) -> None:
    """Make one node of each GELU, hard swish, Mish and softplus."""
    curves = [
        GeluActivationParameters(""),
        GeluActivationParameters("", approximate=True),
        HSwishActivationParameters(""),
        MishActivationParameters(""),
        SoftplusActivationParameters(""),
    ]
    for curve in curves:
        curve.in_qs = curve.out_qs = [QType()]
    with np.errstate(all="ignore"):
        heights = [(curve, curve.execute([_POINTS])[0]) for curve in curves]
    found = {
        node: (source, curve)
        for source in G.liveness
        if sum(edge.tensor == source for edge in G.out_edges(source[0])) > 1 and not source[0].is_constant
        for node, values in _functions_of(G, source, _POINTS)
        for curve, wanted in heights
        if len(node.in_qs) > 1 and np.allclose(values, wanted, rtol=2e-6, atol=2e-6)
    }
    # Last first, since a source may itself be replaced.
    for node in sorted(found, key=lambda each: -each.step_idx):
        source, curve = found[node]
        for edge in G.in_edges(node):
            G.remove_edge(edge)
        G.connect(source, node)
        G.replace_node(node, type(curve)(node.name, **curve.attributes()))  # type: ignore[arg-type]
    G.add_dimensions()
    remove_dead_nodes(G)


def _number(node: Parameters) -> Array | None:
    return node.execute([])[0].ravel() if node.is_constant and node.out_dims[0].size() == 1 else None
