"""Replaces the float nodes of an integer network by the integer nodes that tracing found."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from nntool.graph import Array, NNGraph, Parameters, QType, Tensor, ops
from nntool.graph.components import reached
from nntool.graph.integer_forms import Stored
from nntool.graph.integers.lines import Bytes, Line, Sums, byte_type
from nntool.graph.integers.tracing import FindWeights, Tracer
from nntool.graph.passes.cleanup import remove_dead_nodes
from nntool.graph.passes.fusion import fuse_lookups, remove_identity_lookups
from nntool.graph.passes.rewrite import remove_unread
from nntool.graph.qtype import other_sign

Span = tuple[int, int]


def whole_weights(real: Array) -> Stored | None:
    """Returns weights in int8, if they are whole numbers that it holds."""
    stored = np.clip(real, -128, 127).astype(np.int8)
    return (stored, QType(np.int8)) if np.array_equal(stored, real) else None


def make_exact(
    G: NNGraph, spans: Mapping[str, Span], find_weights: FindWeights = whole_weights, io: str = "float"
) -> None:
    """Rewrites in place what follows from whole bytes: the inputs in `spans`, and all that the network rounds to bytes.

    With an `io` of int8 or uint8, those inputs take that type, and so do the outputs that are whole bytes.
    """
    tracer, originals = Tracer(G, find_weights), list(G.steps())
    for name, span in spans.items():
        _read_as_bytes(tracer, G[name], span, io)
    for node in originals:
        tracer.trace(node)
    # Without an exact layer, a rounding gains nothing as a conversion, which calibrating would drop.
    if spans or any(isinstance(term, Sums) for line in tracer.lines.values() for term in line.slopes):
        _read_integers(tracer, io)
    remove_unread(G, list(G))
    counted = set()
    for node, name in tracer.nodes.names.items():
        if node in G and name not in G:
            G.rename(node, name)
        if node in G and isinstance(node, ops.FilterParameters) and node.own_share:
            node.own_share *= name not in counted  # a layer that is computed twice is in the model once
            counted.add(name)
    G.add_dimensions()
    for run_pass in (remove_dead_nodes, fuse_lookups, remove_identity_lookups):
        run_pass(G)


def _read_as_bytes(tracer: Tracer, node: Parameters, span: Span, io: str) -> None:
    qtype, readers = byte_type(*span), tracer.G.out_edges(node)
    assert qtype
    if io != "float":
        node.out_qs = [_with_sign(qtype, io)]
    stored = tracer.nodes.add(ops.QuantizeParameters(f"{node.name}_bytes", out_qs=[qtype]), (node, 0))
    real = tracer.nodes.add(ops.QuantizeParameters(f"{node.name}_floats", out_qs=[QType()]), stored)
    tracer.lines[real] = Line.of(Bytes(stored, *span))
    for edge in readers:
        tracer.G.reconnect(edge, real)


def _read_integers(tracer: Tracer, io: str) -> None:
    """Goes back from the outputs, so that only what they or the remaining float nodes read is converted."""
    G, computed = tracer.G, functools.cache(lambda tensor: _computed(tracer, tensor))

    def converted_sources(node: Parameters) -> Iterator[Parameters]:
        for edge in G.in_edges(node):
            typed = _as_bytes(tracer, edge.tensor, io) if isinstance(node, ops.OutputParameters) else None
            G.reconnect(edge, source := typed or computed(edge.tensor) or edge.tensor)
            yield source[0]

    reached([node for node in G if node.has_effect], lambda node: list(converted_sources(node)))


def _with_sign(qtype: QType, dtype: str) -> QType:
    return qtype if dtype == "int8" else other_sign(qtype)


def _as_bytes(tracer: Tracer, tensor: Tensor, io: str) -> Tensor | None:
    if io not in ("int8", "uint8") or not (found := tracer.bytes_of(tensor)) or found[1] != 1:
        return None
    qtype = _with_sign(QType(np.int8, 1, found[0].qtype.zero_point), io)
    return tracer.nodes.retyped(found[0], qtype, f"{tensor[0].name}_{io}")


def _computed(tracer: Tracer, tensor: Tensor) -> Tensor | None:
    """Returns the same tensor as integer nodes compute it: from bytes, or else from a filter's sums."""
    (node, index), nodes = tensor, tracer.nodes
    if not (line := tracer.lines.get(tensor)):
        return None
    if settled := nodes.settled(line, node.name):
        return nodes.table(settled, f"{node.name}_values", node.out_qs[index])
    sums, *_ = line.slopes
    if not (isinstance(node, ops.FilterParameters) and isinstance(sums, Sums)):
        return None
    made = nodes.add(ops.CastParameters(f"{node.name}_floats", out_qs=[QType()]), nodes.sums(sums))
    steps = (ops.MatrixMulParameters, "scale", line.slopes[sums], 1), (ops.MatrixAddParameters, "bias", line.offset, 0)
    for kind, role, numbers, neutral in steps:
        if np.any(numbers != neutral):
            constant = nodes.constant(f"{node.name}_{role}_values", numbers.astype(np.float32))
            made = nodes.add(kind(f"{node.name}_{role}"), made, constant)
    if node.activation != ops.Activation():
        made = nodes.add(ops.ReluActivationParameters(f"{node.name}_clip", activation=node.activation), made)
    return made
