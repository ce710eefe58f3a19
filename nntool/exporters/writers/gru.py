"""LiteRT has no GRU, so a float one is written step by step."""

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import InexpressibleError, Operator, Tensor
from nntool.exporters.writers.base import Table
from nntool.exporters.writers.recurrent import require_litert_types
from nntool.graph.ops.recurrent import GRUParameters
from nntool.graph.ops.recurrent.cells import GRU_GATES

_ACTIVATIONS = {"sigmoid": "LOGISTIC", "tanh": "TANH", "relu": "RELU", "relu6": "RELU6", "relu_n1_to_1": "RELU_N1_TO_1"}


def _gru(node: GRUParameters, out: Emitter) -> list[Tensor]:
    require_litert_types(node)
    if node.activation not in (*_ACTIVATIONS, "none"):
        raise InexpressibleError(f"LiteRT has no {node.activation} operator")
    inputs, rows = dict(zip(node.input_names, out.inputs, strict=True)), (node.n_batches, node.n_states)
    time_axis = 0 if node.time_major else 1
    sequence = [*rows[:time_axis], node.n_cells, *rows[time_axis:]]

    def op(opcode: str, *operands: Tensor | None) -> Tensor:
        return out.op(opcode, operands, rows)

    def activated(name: str, first: Tensor, second: Tensor) -> Tensor:
        sums = op("ADD", first, second)
        return sums if name == "none" else op(_ACTIVATIONS[name], sums)

    def recalled(hidden: Tensor, matrix: str, bias: str = "") -> Tensor:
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


WRITERS: Table = {GRUParameters: _gru}
