"""The arguments of the recurrent kernels."""

import math
from collections.abc import Mapping

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import KernelCall, describes, stride_of
from nntool.generators.kernels.loops import dot
from nntool.graph.ops.recurrent import GRUParameters, LSTMParameters
from nntool.graph.ops.recurrent.fixed import FixedLstm, Format
from nntool.tiler.access import WORD
from nntool.tiler.plan import Call
from nntool.tiler.primitives.recurrent import FloatRecurrent
from nntool.tiler.primitives.recurrent_fixed import FixedRecurrent
from nntool.tiler.primitives.recurrent_litert import Int8Lstm

Fields = dict[str, Field]


def _inside(member: str, fields: Mapping[str, Field]) -> Fields:
    return {f"{member}.{name}": value for name, value in fields.items()}


def _sequence_fields(call: Call, item: int) -> Fields:
    primitive, (first, count) = call.primitive, call.spans["unit"]
    fields: Fields = {
        "input": call.views["input"],
        "output": call.views["output"],
        "input_stride": stride_of(call, "input", "time"),
        "output_stride": stride_of(call, "output", "time"),
        "steps": call.spans["time"].length,
        "depth": primitive.operand("input").item // item,
        "state": call.views["state"],
        "state_bytes": primitive.operand("state").item,
        "weights": call.views["weights"],
        "record_bytes": primitive.operand("weights").item,
        "first": first,
        "end": first + count,
        "units": primitive.axes["unit"].size,
    }
    return _inside("sequence", fields)


def _extras(call: Call) -> Fields:
    return {name: call.views.get(name, Symbol("NULL")) for name in ("peepholes", "norms", "projection")}


def _activation(name: str) -> Symbol:
    return Symbol(f"NN_CELL_{name.upper()}")


def _gru_fields(node: GRUParameters) -> Fields:
    return {"gate_activation": _activation(node.activation_zr), "linear_before_reset": int(node.linear_before_reset)}


@describes
def _int8_lstm(primitive: Int8Lstm, call: Call) -> KernelCall:
    cell = primitive.cell
    fields: Fields = {
        **_sequence_fields(call, 1),
        "cells": call.views["c_state"],
        "factors": call.views["factors"],
        "is_coupled": int(primitive.is_coupled),
        "cell_fraction_bits": cell.cell_fraction_bits,
        "cell_low": cell.cell_range[0],
        "cell_high": cell.cell_range[1],
        "zero_point": cell.hidden_zero_point,
    }
    if call.scratch is None:
        return KernelCall("nn_lstm", "nn_lstm_args", ("lstm.h",), fields, dot())
    fields = {
        **_inside("lstm", fields),
        "sums": call.scratch,
        **_extras(call),
        "state_zero_point": cell.state_zero_point,
        "state_low": cell.projection_range[0],
        "state_high": cell.projection_range[1],
    }
    return KernelCall("nn_lstm_extras", "nn_lstm_extras_args", ("lstm_extras.h",), fields, dot("lstm.dot"))


def _format(form: Format) -> Fields:
    return {"factor": int(form.factor), "zero_point": form.qtype.tensor_zero_point}


@describes
def _fixed_recurrent(primitive: FixedRecurrent, call: Call) -> KernelCall:
    node, cell, (input_copy, state_copy, hidden_copy, _) = primitive.node, primitive.cell, primitive.scratch_ends()
    assert call.scratch is not None
    fields: Fields = {
        **_sequence_fields(call, primitive.planes),
        "is_wide": primitive.planes - 1,
        "cells": node.n_states,
        "width": primitive.width,
        "sums": call.scratch,
        "input_copy": input_copy,
        "state_copy": state_copy,
        "tanh": call.views["tanh"],
        "activation": _activation(node.activation),
        **_inside("output", _format(cell.output)),
        "state_shift": cell.state_shift,
    }
    if isinstance(node, GRUParameters):
        fields = _inside("cell", fields) | _gru_fields(node)
        return KernelCall("nn_gru", "nn_gru_args", ("cells.h",), fields, dot("cell.dot"))
    if not isinstance(cell, FixedLstm):
        return KernelCall("nn_rnn", "nn_cell_args", ("cells.h",), fields, dot())
    fields = {
        **_inside("cell", fields),
        "gates": len(cell.gates),
        "memory": call.views["c_state"],
        "memory_shift": cell.cell_shift,
        "memory_clip": cell.cell_clip,
        **_extras(call),
        **_inside("hidden", _format(cell.hidden)),
        "hidden_copy": hidden_copy,
        "projection_clip": cell.projection_clip,
    }
    return KernelCall("nn_fixed_lstm", "nn_fixed_lstm_args", ("cells_lstm.h",), fields, dot("cell.dot"))


@describes
def _float_recurrent(primitive: FloatRecurrent, call: Call) -> KernelCall:
    node = primitive.node
    fields = _sequence_fields(call, WORD)
    fields |= {"activation": _activation(node.activation), "biases": call.views["biases"]}
    if call.scratch is not None:
        fields["sums"] = call.scratch
    if isinstance(node, GRUParameters):
        fields |= _gru_fields(node)
    if isinstance(node, LSTMParameters):
        fields |= {
            "gates": len(node.gates),
            "cells": call.views["c_state"],
            **_extras(call),
            "cell_clip": node.cell_clip or math.inf,
            "projection_clip": node.proj_clip or math.inf,
        }
    return KernelCall(f"nn_{node.op_name}_float", "nn_recurrent_args", ("recurrent_float.h",), fields)
