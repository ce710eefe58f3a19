"""Tabulates how tensors' values are distributed, and each layer's quantization error with advice for the worst."""

import math
from collections.abc import Container, Iterable, Sequence

from nntool.graph import NNGraph, Parameters, Tensor
from nntool.graph.history import new_part
from nntool.graph.nngraph import tensor_name
from nntool.graph.ops import InputParameters, OutputParameters, QuantizeParameters, SoftMaxParameters
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.ops.boundary import AssignVariableParameters
from nntool.graph.ops.camera import ImageFormatParameters, InputResizerParameters
from nntool.graph.ops.layout import MoveParameters
from nntool.quantization.dequantize import is_quantized
from nntool.quantization.layer_errors import LayerError
from nntool.quantization.spread import Spread, bits_for
from nntool.reports.steps import selector
from nntool.reports.table import Figure, Row, Table

WORST_COUNT = 3
HALF_THE_NOISE = 10 * math.log10(2)


def errors_table(G: NNGraph, errors: Sequence[LayerError], *, below: float | None, is_imported: bool) -> Table:
    """Returns the table, which ranks the layers whose isolated QSNR is `below` a limit or, without one, the lowest."""
    by_tensor = {(G[error.step], error.output): error for error in errors}
    features = {node for node, _ in by_tensor if _holds_features(G, node, by_tensor)}
    lossy = (error for error in errors if error.isolated_qsnr < math.inf)
    ranked = sorted(
        (error for error in lossy if G[error.step] in features or _adds_error(G[error.step])),
        key=lambda error: error.isolated_qsnr,
    )
    worst = ranked[:WORST_COUNT] if below is None else [error for error in ranked if error.isolated_qsnr < below]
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
    for rank, error in enumerate(worst[:WORST_COUNT], 1):
        read = (new_part(G, edge.tensor) for edge in G.in_edges(error.name))
        advice = _advice(G, error, [by_tensor[tensor] for tensor in read if tensor in by_tensor], features, is_imported)
        notes.append(f"{rank}. {error.name}, {error.isolated_qsnr:.1f} dB alone: {advice}")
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
) -> str:
    node = G[error.step]

    def has_borrowed_type(node: Parameters) -> bool:
        return node in features or _has_borrowed_type(node)

    if isinstance(node, ImageFormatParameters):
        return "its pixels differ from the float model's. Check the format, the rule and `input_norm_func`"
    if _relabels(node):
        return "it copies stored values to a tensor with another scale. Quantize again with `aquant FILES`"
    clipped = min([*sources, error], key=lambda suspect: suspect.clipping_qsnr)
    if clipped.clipping_qsnr < error.isolated_qsnr + HALF_THE_NOISE:
        whose = "its" if clipped is error else f"{clipped.name}'s"
        cause = f"{100 * clipped.clipped:.2g}% of {whose} values are clipped. "
        if any(isinstance(edge.to_node, SoftMaxParameters) for edge in G.out_edges(clipped.name)):
            cause += "That is harmless if the softmax after it has a good QSNR. "
        can_widen = not is_imported and not has_borrowed_type(G[clipped.step])
        wider = f", or try `qtune --step {selector(G, G[clipped.step])} clip_type=none`" if can_widen else ""
        return f"{cause}Calibrate on samples like these with `aquant FILES`{wider}"
    if has_borrowed_type(node):
        return "the tensor is rounded here. `bits=16` on the layers that read it makes the steps finer"
    is_narrow = any(is_quantized(qtype) and qtype.dtype.itemsize == 1 for qtype in (*node.in_qs[:1], node.out_qs[0]))
    if is_narrow and isinstance(node, OperatorParameters) and not node.get_parameter_size() and not node.takes_int16:
        command = f"qtune --step {selector(G, node)} scheme=float"
        return f"rounding, and {node.op_name} has no 16-bit form. `{command}` helps, but float is slow on the chip"
    return f"rounding. Try `qtune --step {selector(G, node)} {'bits=16' if is_narrow else 'scheme=float'}`"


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
