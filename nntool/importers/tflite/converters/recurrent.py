"""Converts LSTMs, plain RNNs and SVDF: one step, a sequence, or one in both directions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import tflite

from nntool.graph import QType, ops
from nntool.graph.ops.base import type_names
from nntool.graph.parameters import MAX_ELEMENTS
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Uint8, activation_name, converts, fused_activation
from nntool.importers.tflite.tensors import Operand

Layer = type[ops.RecurrentParameters]
Inputs = dict[str, Operand]  # by the node's name for each

_HIDDEN = 4  # among an int8 LSTM's intermediates
# Where a bidirectional operator has each direction's inputs, from the first matrix on, and its auxiliary matrices.
_DIRECTIONS: dict[Layer, dict[str, tuple[Sequence[int], Sequence[int]]]] = {
    ops.LSTMParameters: {
        "forward": ([*range(1, 18), 35, 36], range(40, 44)),
        "backward": ([*range(18, 35), 37, 38], range(44, 48)),
    },
    ops.RNNParameters: {"forward": (range(1, 5), [10]), "backward": (range(5, 9), [11])},
}
_AUXILIARY_INPUT: dict[Layer, int] = {ops.LSTMParameters: 39, ops.RNNParameters: 9}


def _one_direction(layer: Layer, call: OperatorCall) -> list[Operand]:
    if call.option("KernelType") != tflite.LSTMKernelType.FULL:
        raise UnsupportedError("the BASIC kernel is not supported")
    inputs = _named(call, layer.INPUT_NAMES, range(len(layer.INPUT_NAMES)))
    if call.option("DiagonalRecurrentTensors"):
        inputs |= {name: _diagonal(call, vector) for name, vector in inputs.items() if name.startswith("r_2_")}
    return [_add_layer(call, layer, call.name, inputs)]


def _both_directions(layer: Layer, call: OperatorCall) -> list[Operand]:
    sequence, auxiliary, outputs = call.input(0), _AUXILIARY_INPUT[layer], []
    is_linked = any(call.has_input(index) for index in _DIRECTIONS[layer]["forward"][1])
    if is_linked:
        sequence = _concatenate(call, f"{call.name}_inputs", [sequence, call.input(auxiliary)])
    # Without weights of its own it is the backward layer's input, though LiteRT's batch-major RNN ignores it.
    is_separate = (
        call.has_input(auxiliary) and not is_linked and (layer is ops.LSTMParameters or call.option("TimeMajor"))
    )
    for direction, (indexes, auxiliary_indexes) in _DIRECTIONS[layer].items():
        revert = direction == "backward"
        if revert and is_separate:
            sequence = call.input(auxiliary)
        inputs = {"input": sequence, **_named(call, layer.INPUT_NAMES[1:], indexes)}
        for name, extra in _named(call, layer.INPUT_NAMES[1:], auxiliary_indexes if is_linked else []).items():
            if name in inputs:
                inputs[name] = _concatenate(call, f"{call.name}_{direction}_{name}_linked", [inputs[name], extra])
        outputs.append(_add_layer(call, layer, f"{call.name}_{direction}", inputs, revert=revert))
    return [_concatenate(call, call.name, outputs)] if call.option("MergeOutputs") else outputs


def _named(call: OperatorCall, names: Sequence[str], indexes: Sequence[int]) -> Inputs:
    """Returns the inputs that are there, with dynamic-range weights expanded. An empty tensor counts as absent."""
    inputs = {name: call.input(index) for name, index in zip(names, indexes, strict=False) if call.has_input(index)}
    is_float = call.input(0).qtype.is_float
    return {
        name: operand.dequantized()
        if is_float and operand.value is not None and operand.qtype.dtype == np.int8
        else operand
        for name, operand in inputs.items()
        if operand.dim.size()
    }


def _diagonal(call: OperatorCall, vector: Operand) -> Operand:
    if vector.value is None or vector.value.ndim != 1 or not vector.qtype.is_float:
        raise UnsupportedError("diagonal recurrent weights must be constant float vectors")
    if vector.value.size**2 > MAX_ELEMENTS:
        raise call.invalid(f"{vector.value.size:,} units are past the limit of {MAX_ELEMENTS:,} weights in a matrix")
    return Operand.of(np.diag(vector.value), QType())


def _concatenate(call: OperatorCall, name: str, parts: list[Operand]) -> Operand:
    return call.add(ops.ConcatParameters(name, axis=parts[0].dim.rank - 1), parts)[0]


def _is_overwritten(state: Operand) -> bool:
    """Tells whether an operator has just written a constant over a variable tensor, or a reversal its result."""
    return bool(state.source and (state.value is not None or isinstance(state.source[0], ops.StridedSliceParameters)))


def _add_layer(call: OperatorCall, layer: Layer, name: str, inputs: Inputs, *, revert: bool = False) -> Operand:
    if layer is ops.LSTMParameters and "i_2_i_w" not in inputs:
        inputs.pop("c_2_i_w", None)  # LiteRT lets it be, unused
    required = layer.INPUT_NAMES if layer is ops.RNNParameters else ("input", *layer.STATE_PARAMETERS)
    if missing := [role for role in required if role not in inputs]:
        raise call.invalid(f"the input {missing[0]} is missing")
    _require_litert_types(layer, inputs)
    attributes: dict[str, Any] = {
        "absent": tuple(role for role in layer.INPUT_NAMES if role not in inputs),
        "activation": activation_name(call).lower(),
        "time_major": bool(call.option("TimeMajor")),
        "revert": revert,
        "restarts": all(_is_overwritten(inputs[state]) for state in layer.STATE_PARAMETERS),
    }
    if layer is ops.LSTMParameters:
        attributes |= {"cell_clip": float(call.option("CellClip")), "proj_clip": float(call.option("ProjClip"))}
        if inputs["input"].qtype.dtype == np.int8:
            if len(call.intermediate_qtypes) != _HIDDEN + 1 or call.intermediate_qtypes[_HIDDEN].is_per_channel:
                raise UnsupportedError("an int8 layer must run in one direction, with five intermediate tensors")
            attributes["hidden_q"] = call.intermediate_qtypes[_HIDDEN]
            if "f_norm" in inputs:
                sums = call.intermediate_qtypes["i_2_i_w" not in inputs : _HIDDEN]
                if any(qtype.is_float for qtype in sums):
                    raise UnsupportedError("an int8 layer norm needs a scale on each gate's intermediate tensor")
                attributes["sum_scales"] = tuple(qtype.tensor_scale for qtype in sums)
    node = layer(name, out_qs=[call.output_qtype], **attributes)
    operands = [inputs[role] for role in node.input_names]
    is_int8 = not inputs["input"].qtype.is_float
    if (
        is_int8
        and isinstance(node, ops.LSTMParameters)
        and node.misplaces_peepholes([operand.dim for operand in operands])
    ):
        raise UnsupportedError(
            "LiteRT misplaces int8 peepholes when a projection changes the width; use the float model"
        )
    return call.add(node, operands)[0]


def _require_litert_types(layer: Layer, inputs: Inputs) -> None:
    """The nodes have further integer forms, whose biases carry scales that a file's do not."""
    found = type_names(inputs[name].qtype for name in ("input", "i_state"))
    if found != "float32" and (layer, found) != (ops.LSTMParameters, "int8"):
        raise UnsupportedError(f"the input and state must be float32, or int8 in an LSTM (found {found})")


_BOTH_WAYS = "Float only. Becomes a node for each direction."
for _name, _layer in (("LSTM", ops.LSTMParameters), ("RNN", ops.RNNParameters)):
    converts(_name, f"UNIDIRECTIONAL_SEQUENCE_{_name}", uint8=Uint8.STORED)(partial(_one_direction, _layer))
    converts(f"BIDIRECTIONAL_SEQUENCE_{_name}", note=_BOTH_WAYS, uint8=Uint8.STORED)(partial(_both_directions, _layer))


@converts("SVDF", note="Any rank and batch; constant weights", uint8=Uint8.STORED)
def _svdf(call: OperatorCall) -> list[Operand]:
    data, state, rank = call.input(0), call.input(4), call.option("Rank")
    weights = [call.constant(1, "feature weights"), call.constant(2, "time weights")]
    if data.qtype.is_float:
        activation = fused_activation(call)
        weights = [matrix.dequantized() if matrix.qtype.dtype == np.int8 else matrix for matrix in weights]
    elif activation_name(call) in ("NONE", "RELU"):
        activation = ops.Activation()  # LiteRT asks for RELU, and leaves it to the output's range
    else:
        raise UnsupportedError("the fused activation of an integer SVDF must be RELU or none")
    if call.has_input(3):
        bias = call.constant(3, "bias")
    else:
        units = (weights[0].dim.shape or [1])[0] // max(rank, 1)
        bias = Operand.of(np.zeros(max(units, 1), np.float32 if data.qtype.is_float else np.int32))
    node = ops.SVDFParameters(call.name, out_qs=[call.output_qtype, state.qtype], rank=rank, activation=activation)
    return call.add(node, [data, *weights, bias, state])[:1]
