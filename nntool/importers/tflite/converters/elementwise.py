"""Operators on single elements, and conversions."""

from nntool.graph import ops
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import ACTIVATIONS, Conversion, Converter, Table, Uint8, fused_activation


def _binary(call: Call) -> Conversion:
    return {"activation": fused_activation(call)}, [call.input(0), call.input(1)]


def _unary(call: Call) -> Conversion:
    return {}, [call.input(0)]


def _relu(activation: ops.Activation) -> Converter:
    return Converter(ops.ReluActivationParameters, lambda call: ({"activation": activation}, [call.input(0)]))


CONVERTERS: Table = {
    "ADD": Converter(ops.MatrixAddParameters, _binary, "AddOptions", "Broadcasts"),
    "MUL": Converter(ops.MatrixMulParameters, _binary, "MulOptions", "Broadcasts"),
    "DEQUANTIZE": Converter(ops.QuantizeParameters, _unary, uint8=Uint8.EITHER),
    "QUANTIZE": Converter(
        ops.QuantizeParameters, _unary, note="From float, or from one scale to another", uint8=Uint8.EITHER
    ),
    "LOGISTIC": Converter(ops.SigmoidActivationParameters, _unary),
    "TANH": Converter(ops.TanHActivationParameters, _unary),
    "RELU": _relu(ACTIVATIONS["RELU"]),
    "RELU6": _relu(ACTIVATIONS["RELU6"]),
    "RELU_0_TO_1": _relu(ops.Activation(0, 1)),
    "RELU_N1_TO_1": _relu(ACTIVATIONS["RELU_N1_TO_1"]),
}
