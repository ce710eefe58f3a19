"""The arguments of the LSTM and RNN kernels."""

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import Assembly, InnerLoop, KernelCall, describes, stride_of
from nntool.tiler.access import WORD
from nntool.tiler.plan import Call
from nntool.tiler.primitives.recurrent import FloatRecurrent, Int8Lstm


def _sequence_fields(call: Call, item: int) -> dict[str, Field]:
    primitive, (first, count) = call.primitive, call.spans["unit"]
    return {
        "input": call.views["input"],
        "output": call.views["output"],
        "input_stride": stride_of(call, "input", "time"),
        "output_stride": stride_of(call, "output", "time"),
        "steps": call.spans["time"].length,
        "depth": primitive.operand("input").item // item,
        "state": call.views["i_state"],
        "state_bytes": primitive.operand("i_state").item,
        "weights": call.views["weights"],
        "record_bytes": primitive.operand("weights").item,
        "first": first,
        "end": first + count,
        "units": primitive.axes["unit"].size,
    }


@describes
def _int8_lstm(primitive: Int8Lstm, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **{f"sequence.{name}": value for name, value in _sequence_fields(call, 1).items()},
        "cells": call.views["c_state"],
        "factors": call.views["factors"],
        "is_coupled": int(primitive.is_coupled),
        "cell_fraction_bits": primitive.cell_fraction_bits,
        "cell_low": primitive.cell_range[0],
        "cell_high": primitive.cell_range[1],
        "zero_point": primitive.zero_point,
    }
    inner_loop = InnerLoop("dot", "dot", Assembly("dense.inc", "nn_define_dot"))
    return KernelCall("nn_lstm", "nn_lstm_args", ("lstm.h",), fields, inner_loop)


@describes
def _float_recurrent(primitive: FloatRecurrent, call: Call) -> KernelCall:
    fields: dict[str, Field] = {
        **{f"sequence.{name}": value for name, value in _sequence_fields(call, WORD).items()},
        "activation": Symbol(f"NN_CELL_{primitive.activation.upper()}"),
        "biases": call.views["biases"],
    }
    if call.scratch is None:
        return KernelCall("nn_rnn_float", "nn_recurrent_args", ("recurrent_float.h",), fields)
    fields |= {
        "gates": primitive.gates,
        "cells": call.views["c_state"],
        "sums": call.scratch,
        **{name: call.views.get(name, Symbol("NULL")) for name in ("peepholes", "norms", "projection")},
        "cell_clip": primitive.cell_clip,
        "projection_clip": primitive.projection_clip,
    }
    return KernelCall("nn_lstm_float", "nn_recurrent_args", ("recurrent_float.h",), fields)
