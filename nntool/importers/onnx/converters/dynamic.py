"""What onnxruntime's `quantize_dynamic` writes. It imports as float: the weights stay rounded, and nothing else is."""

from dataclasses import replace

import numpy as np

from nntool.graph.building import Value
from nntool.importers.onnx.call import Call
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.quantized import CONV_ATTRIBUTES, along, as_float
from nntool.importers.onnx.converters.recurrent import lstm
from nntool.importers.onnx.errors import UnsupportedError

_NOTE = "In the patterns of `quantize_dynamic`, as float"


@converts("DynamicQuantizeLinear", note=_NOTE)
def _dynamic_quantize(call: Call) -> list[Value]:
    """Floats stand in for the integers, with a scale of 1."""
    if call.name not in call.roundings.dynamic:
        raise UnsupportedError("it may only feed a MatMulInteger or ConvInteger whose result is then scaled back")
    return [call.input(0), call.builder.constant(np.float32(1)), call.builder.constant(np.float32(0))]


@converts("MatMulInteger", note=_NOTE)
@converts("ConvInteger", attributes=CONV_ATTRIBUTES, note=_NOTE)
def _integer_product(call: Call) -> Value:
    op_type, x = call.op_type.removesuffix("Integer"), call.input(0)
    if x.dtype != np.float32:
        raise UnsupportedError("the input must come from DynamicQuantizeLinear")
    steps = call.constant(1, "weights").astype(np.float32)
    if call.has_input(3):
        steps -= along(call, call.constant(3, "zero point"), call.input(1), 0 if op_type == "Conv" else -1)
    return as_float(call, op_type, [x, call.builder.constant(steps)])


@converts(
    "com.microsoft.DynamicQuantizeLSTM",
    attributes="activations activation_alpha activation_beta direction hidden_size input_forget",
    note="As a float LSTM",
)
def _dynamic_lstm(call: Call) -> list[Value | None]:
    def real(index: int, scale_index: int) -> Value:
        stored = call.constant(index, "weights").swapaxes(1, 2).astype(np.float32)
        scale, zero_point = (call.constant(scale_index + each, "scale").reshape(len(stored), -1, 1) for each in (0, 1))
        return call.builder.constant((stored - zero_point) * scale)

    return lstm(replace(call, operands=[call.input(0), real(1, 8), real(2, 10), *call.operands[3:8]]))
