"""Tabulates how tensors' values are distributed, and each layer's quantization error with advice for the worst."""

import math
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from nntool.graph import NNGraph, Parameters, QType, Tensor
from nntool.graph.history import new_part
from nntool.graph.nngraph import tensor_name
from nntool.graph.ops import FilterParameters, InputParameters, OutputParameters, QuantizeParameters, SoftMaxParameters
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.graph.ops.camera import ImageFormatParameters, InputResizerParameters
from nntool.graph.ops.layout import MoveParameters
from nntool.quantization.dequantize import is_quantized
from nntool.quantization.layer_errors import LayerError
from nntool.quantization.spread import Spread, bits_for
from nntool.reports.remedies import SHELL, Remedy, Request
from nntool.reports.steps import selector
from nntool.reports.table import Figure, Row, Table

WORST_COUNT = 3
HALF_THE_NOISE = 10 * math.log10(2)


class Advice(NamedTuple):
    """Advice names the cause of a layer's error, and what may mend it."""

    error: LayerError
    cause: str
    remedies: Sequence[Remedy] = ()


def worst_layers(G: NNGraph, errors: Sequence[LayerError], *, below: float | None, is_imported: bool) -> list[Advice]:
    """Returns advice on the layers whose isolated QSNR is `below` a limit or, without one, the lowest. Worst first."""
    by_tensor = {(G[error.step], error.output): error for error in errors}
    features = {node for node, _ in by_tensor if _holds_features(G, node, by_tensor)}
    lossy = (error for error in errors if error.isolated_qsnr < math.inf)
    ranked = sorted(
        (error for error in lossy if G[error.step] in features or _adds_error(G[error.step])),
        key=lambda error: error.isolated_qsnr,
    )
    worst = ranked[:WORST_COUNT] if below is None else [error for error in ranked if error.isolated_qsnr < below]
    advice = []
    for error in worst:
        read = (new_part(G, edge.tensor) for edge in G.in_edges(error.name))
        sources = [by_tensor[tensor] for tensor in read if tensor in by_tensor]
        advice.append(_advice(G, error, sources, features, is_imported))
    return advice


def errors_table(
    G: NNGraph,
    errors: Sequence[LayerError],
    *,
    below: float | None,
    is_imported: bool,
    request: Request | None = None,
    place: str = SHELL,
) -> Table:
    """Returns the table, which ranks the worst layers. With a `request`, its notes end in advice to type at `place`."""
    advice = worst_layers(G, errors, below=below, is_imported=is_imported)
    worst = [entry.error for entry in advice]
    rows: list[Row] = [
        {
            "step": error.step,
            "name": tensor_name(G[error.step], error.output),
            "type": G[error.step].out_qs[error.output].dtype.name,
            "QSNR": Figure(error.qsnr, ".1f"),
            "cosine": Figure(error.cos_sim, ".5f"),
            "max error": Figure(error.max_error, ".3g"),
            "QSNR alone": Figure(error.isolated_qsnr, ".1f"),
            "cosine alone": Figure(error.isolated_cos_sim, ".5f"),
            "clipped %": Figure(100 * error.clipped, ".3g") if error.clipped else None,
            "worst": worst.index(error) + 1 if error in worst else None,
        }
        for error in errors
    ]
    notes = [
        "QSNR is a tensor's variation over its error, in dB; at the outputs, that of the worst channel. "
        "Alone, a layer reads the float model's tensors, so no earlier error reaches it."
    ]
    if is_imported:
        notes.append("The float reference is this model dequantized, so the rounding of its weights does not show.")
    for rank, (error, cause, remedies) in enumerate(advice[:WORST_COUNT] if request else (), 1):
        lines = ((remedy.text, request and request.commands(remedy).get(place)) for remedy in remedies)
        tries = (f"{text}: `{line}`" if line else text for text, line in lines)
        notes.append(". ".join([f"{rank}. {error.name}, {error.isolated_qsnr:.1f} dB alone: {cause}", *tries]))
    if below is not None and not worst:
        notes.append(f"No layer is below {below:g} dB alone.")
    return Table(rows, notes)


def _holds_features(G: NNGraph, node: Parameters, measured: Container[Tensor]) -> bool:
    """Tells whether a node ends an audio front end, whose own tensors are not measured."""
    is_first = not any(edge.tensor in measured for edge in G.in_edges(node))
    return is_first and isinstance(node, MoveParameters) and any(source.sound for source in G.input_nodes())


def _adds_error(node: Parameters) -> bool:
    """Tells whether a node can add error. One that only passes values on shows the error of the layer before it."""
    passes_on = isinstance(node, OutputParameters | AssignVariableParameters) or (
        isinstance(node, MoveParameters) and not _relabels(node)
    )
    is_exact = isinstance(node, QuantizeParameters) and node.is_float
    return not passes_on and not is_exact


def _relabels(node: Parameters) -> bool:
    return isinstance(node, MoveParameters) and node.in_qs[0] != node.out_qs[0]


def _has_borrowed_type(node: Parameters) -> bool:
    """Tells whether a node takes its type from a neighbour, and has no options of its own."""
    return isinstance(node, InputParameters | QuantizeParameters | ImageFormatParameters | InputResizerParameters)


def _advice(
    G: NNGraph, error: LayerError, sources: Sequence[LayerError], features: Container[Parameters], is_imported: bool
) -> Advice:
    node = G[error.step]

    def has_borrowed_type(node: Parameters) -> bool:
        return node in features or _has_borrowed_type(node)

    def tuning(text: str, nodes: Iterable[Parameters], key: str, value: int | str) -> Remedy:
        return Remedy(text, {node.name: selector(G, node) for node in nodes}, key, value)

    if isinstance(node, ImageFormatParameters):
        return Advice(error, "its pixels differ from the float model's. Check the format, the rule and input_norm_func")
    if is_imported and any(layer.lines is not None for layer in G.nodes(FilterParameters)):
        return Advice(error, "this integer network's own rounding and clipping, which only training changes")
    if _relabels(node):
        return Advice(error, "it copies stored values to a tensor with another scale", [Remedy("Quantize again")])
    clipped = min([*sources, error], key=lambda suspect: suspect.clipping_qsnr)
    if clipped.clipping_qsnr < error.isolated_qsnr + HALF_THE_NOISE:
        whose = "its" if clipped is error else f"{clipped.name}'s"
        cause = f"{float(f'{100 * clipped.clipped:.2g}'):g}% of {whose} values are clipped"
        if any(isinstance(edge.to_node, SoftMaxParameters) for edge in G.out_edges(clipped.name)):
            cause += ". That is harmless if the softmax after it has a good QSNR"
        remedies = [Remedy("Calibrate on these samples")]
        if not is_imported and not has_borrowed_type(G[clipped.step]):
            remedies.append(tuning("Keep its whole range", [G[clipped.step]], "clip_type", "none"))
        return Advice(error, cause, remedies)
    if has_borrowed_type(node):
        readers = [edge.to_node for edge in G.out_edges(node) if _takes_16_bits(edge.to_node)]
        finer = tuning("Give 16 bits to the layers that read it", readers, "bits", 16)
        can_widen = readers and _is_byte(node.out_qs[0]) and not isinstance(node, InputParameters)
        return Advice(error, "the tensor is rounded here", [finer] if can_widen else [])
    if not any(map(_is_byte, (*node.in_qs[:1], node.out_qs[0]))):
        return Advice(error, "rounding", [tuning("Try float, which is slow on the chip", [node], "scheme", "float")])
    if isinstance(node, OperatorParameters) and not _takes_16_bits(node):
        in_float = tuning("Float helps, but is slow on the chip", [node], "scheme", "float")
        return Advice(error, f"rounding, and {node.op_name} has no 16-bit form", [in_float])
    return Advice(error, "rounding", [tuning("Try 16 bits", [node], "bits", 16)])


def _is_byte(qtype: QType) -> bool:
    return is_quantized(qtype) and qtype.dtype.itemsize == 1


def _takes_16_bits(node: Parameters) -> bool:
    if not isinstance(node, OperatorParameters) or _has_borrowed_type(node):
        return isinstance(node, MoveParameters)
    return bool(node.get_parameter_size()) or node.takes_int16


def spreads_table(tensors: Iterable[tuple[Row, Spread]], qsnr: float, *, as_weights: bool, detailed: bool) -> Table:
    """Returns a row for each tensor, after the cells that name it. With `detailed`, its channels follow."""
    rows = []
    for names, spread in tensors:
        rows.append(names | {"channel": None} | _cells(spread, qsnr, as_weights))
        for index in range(len(spread.lows) if detailed else 0):
            rows.append(names | {"channel": index} | _cells(spread.channel(index), qsnr, as_weights))
    scales = "a scale for each output channel" if as_weights else "one scale, from min to max"
    notes = [
        f"int8 QSNR is an estimate for rounding with {scales}; bits is the width that reaches {qsnr:g} dB.",
        "imbalance is the largest channel's peak over the smallest's.",
    ]
    return Table(rows, notes)


def _cells(spread: Spread, qsnr: float, as_weights: bool) -> Row:
    if not spread.count:
        return {"values": 0}
    estimate = spread.int8_qsnr(as_weights=as_weights)
    return {
        "values": spread.count,
        "min": Figure(spread.lows.min()),
        "max": Figure(spread.highs.max()),
        "mean": Figure(spread.mean),
        "std": Figure(spread.deviation),
        "zeros %": Figure(100 * spread.zeros.sum() / spread.count, ".1f"),
        "imbalance": spread.imbalance and Figure(spread.imbalance, ",.1f"),
        "int8 QSNR": Figure(estimate, ".1f"),
        "bits": bits_for(qsnr, estimate),
    }
