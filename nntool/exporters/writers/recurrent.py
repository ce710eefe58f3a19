"""Layers that keep state. LiteRT leaves the last state in the variable tensor that held the first."""

import tflite

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import InexpressibleError, Operator, Tensor
from nntool.exporters.writers.base import Table
from nntool.graph import QType
from nntool.graph.ops.recurrent import LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.recurrent_cells import GATE_FRACTION_BITS
from nntool.graph.ops.svdf import SVDFParameters


def _in_walking_order(node: RecurrentParameters, out: Emitter, sequence: Tensor) -> Tensor:
    if not node.revert or node.n_cells == 1:
        return sequence
    axis = out.constant("time_axis", [0 if node.time_major else 1])
    return out.op("REVERSE_V2", [sequence, axis], sequence.shape, sequence.qtype)


def _layer(
    node: RecurrentParameters, out: Emitter, opcode: str, intermediates: list[Tensor], **options: object
) -> list[Tensor]:
    inputs = dict(zip(node.input_names, out.inputs, strict=True))
    inputs["input"] = _in_walking_order(node, out, inputs["input"])
    options["FusedActivationFunction"] = getattr(tflite.ActivationFunctionType, node.activation.upper())
    if node.in_dims[0].rank == 3:
        opcode, options["TimeMajor"] = f"UNIDIRECTIONAL_SEQUENCE_{opcode}", node.time_major
    sequence = out.tensor("sequence", node.out_dims[0].shape)
    out.add(Operator(opcode, [*map(inputs.get, node.INPUT_NAMES)], [sequence], options, intermediates))
    return [_in_walking_order(node, out, sequence), *(inputs[name] for name in node.STATE_PARAMETERS)]


def _lstm(node: LSTMParameters, out: Emitter) -> list[Tensor]:
    gates = [out.tensor(f"{gate}_gate", [0], QType("int16", 2.0**-GATE_FRACTION_BITS)) for gate in "ifco"]
    intermediates = [] if node.is_float else [*gates, out.tensor("hidden", [0], node.hidden_q)]
    return _layer(node, out, "LSTM", intermediates, CellClip=node.cell_clip, ProjClip=node.proj_clip)


def _svdf(node: SVDFParameters, out: Emitter) -> list[Tensor]:
    if out.inputs[4].type_name == "int8":
        raise InexpressibleError("LiteRT's integer SVDF has an int16 state, and this one's is int8")
    # An integer SVDF must ask for RELU, and does not apply it.
    options = out.fused() if node.is_float else {"FusedActivationFunction": tflite.ActivationFunctionType.RELU}
    output = out.op("SVDF", out.inputs, None, None, Rank=node.rank, **options)
    return [out.clamped(output, is_fused=node.is_float), out.inputs[4]]


WRITERS: Table = {
    LSTMParameters: _lstm,
    RNNParameters: lambda node, out: _layer(node, out, "RNN", []),
    SVDFParameters: _svdf,
}
