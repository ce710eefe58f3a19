"""Layers whose state LiteRT updates in place, in variable tensors."""

import tflite

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import InexpressibleError, Operator, Tensor
from nntool.exporters.writers.base import Table
from nntool.exporters.writers.layout import sliced
from nntool.graph import QType
from nntool.graph.ops.recurrent import LSTMParameters, RecurrentParameters, RNNParameters
from nntool.graph.ops.svdf import SVDFParameters


def require_litert_types(node: RecurrentParameters) -> None:
    if not (node.is_float or node.is_litert_int8):
        kind = "LSTM with a 16-bit hidden state" if isinstance(node, LSTMParameters) else node.op_name.upper()
        raise InexpressibleError(f"LiteRT has no integer {kind}; to export it, make it float with qtune")


def _in_walking_order(node: RecurrentParameters, out: Emitter, sequence: Tensor) -> Tensor:
    if not node.revert or node.n_cells == 1:
        return sequence
    axis = out.constant("time_axis", [0 if node.time_major else 1])
    return out.op("REVERSE_V2", [sequence, axis], sequence.shape, sequence.qtype)


def _restarted(out: Emitter, index: int) -> Tensor:
    """A variable tensor that each run first overwrites. LiteRT would do a RESHAPE of a constant only once."""
    start, qtype = out.value(index), out.inputs[index].qtype
    state = out.tensor("state", start.shape, qtype)
    state.is_variable = True
    out.add(Operator("REVERSE_V2", [out.constant("start", start[::-1], qtype), out.constant("axis", [0])], [state]))
    return state


def _last_states(node: RecurrentParameters, out: Emitter, sequence: Tensor, cell: Tensor | None) -> list[Tensor]:
    """Both are made to depend on the sequence, or a delegate may read a variable tensor before the layer runs."""
    indexes = [*map(range, sequence.shape)]
    if len(indexes) == 3:
        indexes[0 if node.time_major else 1] = range(node.n_cells - 1, node.n_cells)
    hidden = sliced(out, sequence, tuple(indexes))
    if cell is None:
        return [hidden]
    first = out.view(sliced(out, sequence, (range(1),) * len(indexes)), [1])
    has_run = out.op("EQUAL", [first, first], [1], QType(bool))
    return [out.op("SELECT_V2", [has_run, cell, cell], cell.shape, cell.qtype), hidden]


def _layer(
    node: RecurrentParameters, out: Emitter, opcode: str, intermediates: list[Tensor], **options: object
) -> list[Tensor]:
    require_litert_types(node)
    if not hasattr(tflite.ActivationFunctionType, node.activation.upper()):
        raise InexpressibleError(f"LiteRT's {opcode} has no {node.activation} activation")
    inputs = dict(zip(node.input_names, out.inputs, strict=True))
    inputs["input"] = _in_walking_order(node, out, inputs["input"])
    if not node.state_updates():
        inputs |= {node.input_names[index]: _restarted(out, index) for index in node.state_positions}
    options["FusedActivationFunction"] = getattr(tflite.ActivationFunctionType, node.activation.upper())
    if node.in_dims[0].rank == 3:
        opcode, options["TimeMajor"] = f"UNIDIRECTIONAL_SEQUENCE_{opcode}", node.time_major
    sequence = out.tensor("sequence", node.out_dims[0].shape)
    out.add(Operator(opcode, [*map(inputs.get, node.INPUT_NAMES)], [sequence], options, intermediates))
    states = _last_states(node, out, sequence, inputs.get("c_state"))
    return [_in_walking_order(node, out, sequence), *states]


def _lstm(node: LSTMParameters, out: Emitter) -> list[Tensor]:
    if node.is_litert_int8 and node.misplaces_peepholes(node.in_dims):
        raise InexpressibleError("LiteRT misplaces int8 peepholes when a projection changes the width")
    scales = [node.sum_scale(gate if gate in node.gates else "f") for gate in "ifco"]  # an absent gate's is not read
    sums = [out.tensor("sums", [0], QType("int16", scale)) for scale in scales]
    intermediates = [] if node.is_float else [*sums, out.tensor("hidden", [0], node.hidden_q)]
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
