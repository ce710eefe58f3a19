"""Writes the layers with state, which LiteRT updates in place, in variable tensors."""

import tflite

from nntool.exporters.emitter import Emitter, write
from nntool.exporters.model import ExportTensor, InexpressibleError, Operator
from nntool.exporters.writers.layout import sliced
from nntool.graph import QType
from nntool.graph.ops import GRUParameters, LSTMParameters, RecurrentParameters, RNNParameters, SVDFParameters
from nntool.graph.ops.recurrent.cells import GRU_GATES

_ACTIVATIONS = {"sigmoid": "LOGISTIC", "tanh": "TANH", "relu": "RELU", "relu6": "RELU6", "relu_n1_to_1": "RELU_N1_TO_1"}


def _require_litert_types(node: RecurrentParameters) -> None:
    if not (node.is_float or node.is_litert_int8):
        kind = "LSTM with a 16-bit hidden state" if isinstance(node, LSTMParameters) else node.op_name.upper()
        raise InexpressibleError(f"LiteRT has no integer {kind}; to export it, make it float with qtune")


def _in_walking_order(node: RecurrentParameters, out: Emitter, sequence: ExportTensor) -> ExportTensor:
    if not node.revert or node.n_cells == 1:
        return sequence
    axis = out.constant("time_axis", [0 if node.time_major else 1])
    return out.op("REVERSE_V2", [sequence, axis], sequence.shape, sequence.qtype)


def _restarted(out: Emitter, index: int) -> ExportTensor:
    """Adds a variable tensor that each run first overwrites. LiteRT would do a RESHAPE of a constant only once."""
    start, axis = out.inputs[index], out.constant("axis", [0])
    if start.value is None:
        backwards = out.op("REVERSE_V2", [start, axis], start.shape, start.qtype)
    else:
        backwards = out.constant("start", start.value[::-1], start.qtype)
    state = out.tensor("state", start.shape, start.qtype)
    state.is_variable = True
    out.add(Operator("REVERSE_V2", [backwards, axis], [state]))
    return state


def _last_states(
    node: RecurrentParameters, out: Emitter, sequence: ExportTensor, cell: ExportTensor | None
) -> list[ExportTensor]:
    """Returns the last states. They depend on the sequence, or a delegate may read them before the layer runs."""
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
    node: RecurrentParameters, out: Emitter, opcode: str, intermediates: list[ExportTensor], **options: object
) -> list[ExportTensor]:
    _require_litert_types(node)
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


@write.register
def _lstm(node: LSTMParameters, out: Emitter) -> list[ExportTensor]:
    if node.is_litert_int8 and node.misplaces_peepholes(node.in_dims):
        raise InexpressibleError("LiteRT misplaces int8 peepholes when a projection changes the width")
    scales = [node.sum_scale(gate if gate in node.gates else "f") for gate in "ifco"]  # an absent gate's is not read
    sums = [out.tensor("sums", [0], QType("int16", scale)) for scale in scales]
    intermediates = [] if node.is_float else [*sums, out.tensor("hidden", [0], node.hidden_q)]
    return _layer(node, out, "LSTM", intermediates, CellClip=node.cell_clip, ProjClip=node.proj_clip)


@write.register
def _rnn(node: RNNParameters, out: Emitter) -> list[ExportTensor]:
    return _layer(node, out, "RNN", [])


@write.register
def _svdf(node: SVDFParameters, out: Emitter) -> list[ExportTensor]:
    if out.inputs[4].type_name == "int8":
        raise InexpressibleError("LiteRT's integer SVDF has an int16 state, and this one's is int8")
    # An integer SVDF must ask for RELU, and does not apply it.
    options = out.fused() if node.is_float else {"FusedActivationFunction": tflite.ActivationFunctionType.RELU}
    output = out.op("SVDF", out.inputs, None, None, Rank=node.rank, **options)
    return [out.clamped(output, is_fused=node.is_float), out.inputs[4]]


@write.register
def _gru(node: GRUParameters, out: Emitter) -> list[ExportTensor]:
    """Writes a float GRU step by step, since LiteRT has none."""
    _require_litert_types(node)
    if node.activation not in (*_ACTIVATIONS, "none"):
        raise InexpressibleError(f"LiteRT has no {node.activation} operator")
    inputs, rows = dict(zip(node.input_names, out.inputs, strict=True)), (node.n_batches, node.n_states)
    time_axis = 0 if node.time_major else 1
    sequence = [*rows[:time_axis], node.n_cells, *rows[time_axis:]]

    def op(opcode: str, *operands: ExportTensor | None) -> ExportTensor:
        return out.op(opcode, operands, rows)

    def activated(name: str, first: ExportTensor, second: ExportTensor) -> ExportTensor:
        sums = op("ADD", first, second)
        return sums if name == "none" else op(_ACTIVATIONS[name], sums)

    def recalled(hidden: ExportTensor, matrix: str, bias: str = "") -> ExportTensor:
        return op("FULLY_CONNECTED", hidden, inputs[matrix], inputs.get(bias))

    x, shares = out.view(inputs["input"], [*sequence[:2], node.n_inputs]), []
    for gate in GRU_GATES:
        sums = out.op("FULLY_CONNECTED", [x, inputs[gate.of_input], inputs[gate.bias]], sequence, KeepNumDims=True)
        steps = [out.tensor(f"{gate.of_input}_{step}", rows) for step in range(node.n_cells)]
        shares.append(out.add(Operator("UNPACK", [sums], steps, {"Num": node.n_cells, "Axis": time_axis})))

    hidden, outputs, order = out.view(inputs["h_state"], rows), [], -1 if node.revert else 1
    for keep_share, reset_share, candidate_share in [*zip(*shares, strict=True)][::order]:
        keep = activated(node.activation_zr, keep_share, recalled(hidden, "r_2_z_w"))
        reset = activated(node.activation_zr, reset_share, recalled(hidden, "r_2_r_w"))
        if node.linear_before_reset:
            memory = op("MUL", reset, recalled(hidden, "r_2_h_w", "r_h_b"))
        else:
            memory = recalled(op("MUL", reset, hidden), "r_2_h_w", "r_h_b")
        candidate = activated(node.activation, candidate_share, memory)
        hidden = op("ADD", candidate, op("MUL", keep, op("SUB", hidden, candidate)))
        outputs.append(hidden)
    return [out.op("PACK", outputs[::order], sequence, Axis=time_axis, ValuesCount=node.n_cells), hidden]
