"""For each TFLite operator, the node that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from nntool.graph import Array, DilationDim, Dim, PadDim, Parameters, PoolFilterDim, QType, StrideDim, ops
from nntool.graph.ops.base import RELU
from nntool.graph.parameters import MAX_RANK
from nntool.importers.tflite import shapes
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.reader import enum_names
from nntool.importers.tflite.tensors import Operand, UnsupportedError

Conversion = tuple[dict[str, Any], list[Operand]]  # a node's attributes and its inputs

ACTIVATIONS = {
    "NONE": ops.Activation(),
    "RELU": RELU,
    "RELU6": ops.Activation(0, 6),
    "RELU_N1_TO_1": ops.Activation(-1, 1),
}


@dataclass(frozen=True)
class Converter:
    node_class: type[Parameters]
    convert: Callable[[Call], Conversion]
    options_type: str | None = None
    note: str = ""  # for the operator table


@dataclass(frozen=True)
class Folder:
    """An operator that makes no node: its result is worked out at import."""

    fold: Callable[[Call], Array]
    options_type: str
    note: str


def _activation(call: Call) -> ops.Activation:
    number = call.option("FusedActivationFunction")
    name = enum_names(tflite.ActivationFunctionType).get(number, f"number {number}")
    if name not in ACTIVATIONS:
        raise UnsupportedError(f"the fused activation {name} is not supported")
    return ACTIVATIONS[name]


def _window(call: Call) -> dict[str, Any]:
    if call.option("Padding") not in (tflite.Padding.SAME, tflite.Padding.VALID):
        raise call.invalid(f"padding kind {call.option('Padding')} is neither SAME nor VALID")
    return {
        "activation": _activation(call),
        "stride": StrideDim(call.option("StrideH"), call.option("StrideW")),
        "dilation": DilationDim(call.options.get("DilationHFactor", 1), call.options.get("DilationWFactor", 1)),
        "padding": PadDim(is_same=call.option("Padding") == tflite.Padding.SAME),
    }


def _weights(call: Call, rank: int) -> Operand:
    weights = call.constant(1, "weights")
    if weights.dim.rank != rank:
        raise call.invalid(f"weights of shape {weights.dim} should have {rank} axes")
    return weights


def _filter_inputs(call: Call, weights: Operand) -> list[Operand]:
    data = call.input(0)
    if call.has_input(2):
        value = call.value(2, "bias").ravel()
    else:
        value = np.zeros(weights.dim[0], np.float32 if data.qtype.is_float else np.int32)
    qtype = QType(value.dtype)
    if not qtype.is_float:
        with np.errstate(all="ignore"):
            qtype = QType(value.dtype, data.qtype.scale[0] * weights.qtype.scale, 0, 0)
    return [data, weights, Operand(Dim.unnamed(value.shape), qtype, value)]


def _convolution(call: Call, weights: Operand) -> Conversion:
    channels = (call.input(0).dim.shape or [1])[-1]
    return {**_window(call), "groups": max(channels // weights.dim[3], 1)}, _filter_inputs(call, weights)


def _conv(call: Call) -> Conversion:
    return _convolution(call, _weights(call, rank=4))


def _depthwise(call: Call) -> Conversion:
    weights = _weights(call, rank=4)
    if weights.dim[0] != 1:
        raise call.invalid(f"depthwise weights of shape {weights.dim} should have a first axis of 1")
    return _convolution(call, weights.transposed((3, 1, 2, 0)))


def _fully_connected(call: Call) -> Conversion:
    if call.option("WeightsFormat"):
        raise UnsupportedError("shuffled weights are not supported")
    attributes = {"activation": _activation(call), "keep_dims": bool(call.option("KeepNumDims"))}
    return attributes, _filter_inputs(call, _weights(call, rank=2))


def _pool(call: Call) -> Conversion:
    window = PoolFilterDim(call.option("FilterHeight"), call.option("FilterWidth"))
    return {**_window(call), "filter": window}, [call.input(0)]


def _binary(call: Call) -> Conversion:
    return {"activation": _activation(call)}, [call.input(0), call.input(1)]


def _mean(call: Call) -> Conversion:
    return {"axis": tuple(call.integers(1, "axes")), "keep_dims": bool(call.option("KeepDims"))}, [call.input(0)]


def _pad(call: Call) -> Conversion:
    sizes = call.integers(1, "padding")
    if call.input(1).dim.shape[1:] != [2]:
        raise call.invalid(f"padding of shape {call.input(1).dim} is not a list of pairs")
    attributes: dict[str, Any] = {"padding": tuple(zip(sizes[::2], sizes[1::2], strict=True))}
    if call.has_input(2):
        value = call.value(2, "pad value")
        if value.size != 1 or call.input(2).qtype != call.output_qtype:
            raise call.invalid("the pad value should be one number with the output's type, scale and zero point")
        attributes["value"] = value.item()
    return attributes, [call.input(0)]


def _concatenation(call: Call) -> Conversion:
    if call.option("FusedActivationFunction"):
        raise UnsupportedError("a fused activation is not supported")
    return {"axis": call.option("Axis")}, [call.input(index) for index in range(len(call.inputs))]


def _listed_option(call: Call, name: str) -> list[int]:
    if call.option(f"{name}Length") > 2 * MAX_RANK:
        raise call.invalid(f"its options list {call.option(f'{name}Length')} axes; the limit is {MAX_RANK}")
    return [int(size) for size in call.option(f"{name}AsNumpy")] if call.option(f"{name}Length") else []


def _reshape(call: Call) -> Conversion:
    # As in LiteRT, the option counts only when the second input is not a list of sizes.
    if call.has_input(1) and (call.input(1).dim.rank == 1 or call.input(1).is_refused):
        shape = call.integers(1, "shape")
    else:
        shape = _listed_option(call, "NewShape")
        shape = [] if shape == [0] else shape  # how old converters wrote a scalar
    return {"shape": tuple(shape)}, [call.input(0)]


def _expand_dims(call: Call) -> Conversion:
    shape, axes = call.input(0).dim.shape, call.integers(1, "axis")
    if len(axes) != 1 or not -len(shape) - 1 <= axes[0] <= len(shape):
        raise call.invalid(f"an axis cannot be added at {axes} to shape {call.input(0).dim}")
    shape.insert(axes[0] % (len(shape) + 1), 1)
    return {"shape": tuple(shape)}, [call.input(0)]


def _squeeze(call: Call) -> Conversion:
    dim = call.input(0).dim
    axes = _listed_option(call, "SqueezeDims") or [axis for axis, size in enumerate(dim) if size == 1]
    if any(not -dim.rank <= axis < dim.rank or dim[axis] != 1 for axis in axes):
        raise call.invalid(f"axes {axes} of shape {dim} are not all of size 1")
    shape = tuple(size for axis, size in enumerate(dim) if axis not in axes and axis - dim.rank not in axes)
    return {"shape": shape}, [call.input(0)]


def _softmax(call: Call) -> Conversion:
    return {"beta": call.option("Beta")}, [call.input(0)]


def _unary(call: Call) -> Conversion:
    return {}, [call.input(0)]


def _relu(activation: ops.Activation) -> Converter:
    return Converter(ops.ReluActivationParameters, lambda call: ({"activation": activation}, [call.input(0)]))


CONVERTERS: dict[str, Converter | Folder] = {
    "ADD": Converter(ops.MatrixAddParameters, _binary, "AddOptions", "Broadcasts"),
    "AVERAGE_POOL_2D": Converter(ops.AveragePoolParameters, _pool, "Pool2DOptions", "Padding is not counted"),
    "CONCATENATION": Converter(ops.ConcatParameters, _concatenation, "ConcatenationOptions", "No fused activation"),
    "CONV_2D": Converter(
        ops.Conv2DParameters, _conv, "Conv2DOptions", "Any kernel, stride, dilation and groups; constant weights"
    ),
    "DEPTHWISE_CONV_2D": Converter(
        ops.Conv2DParameters, _depthwise, "DepthwiseConv2DOptions", "Any multiplier; constant weights"
    ),
    "DEQUANTIZE": Converter(ops.QuantizeParameters, _unary),
    "EXPAND_DIMS": Converter(ops.ReshapeParameters, _expand_dims, note="Constant axis"),
    "FULLY_CONNECTED": Converter(
        ops.FcParameters, _fully_connected, "FullyConnectedOptions", "Any number of rows; constant, unshuffled weights"
    ),
    "LOGISTIC": Converter(ops.SigmoidActivationParameters, _unary),
    "MAX_POOL_2D": Converter(ops.MaxPoolParameters, _pool, "Pool2DOptions"),
    "MEAN": Converter(ops.GlobalPoolingParameters, _mean, "ReducerOptions", "Any constant axes"),
    "MUL": Converter(ops.MatrixMulParameters, _binary, "MulOptions", "Broadcasts"),
    "PACK": Folder(shapes.pack, "PackOptions", "Only to make a shape from constant sizes"),
    "PAD": Converter(ops.PadParameters, _pad, note="Any axes; constant padding"),
    "PADV2": Converter(ops.PadParameters, _pad, note="Any axes; constant padding and value"),
    "QUANTIZE": Converter(ops.QuantizeParameters, _unary, note="From float, or from one scale to another"),
    "RELU": _relu(ACTIVATIONS["RELU"]),
    "RELU6": _relu(ACTIVATIONS["RELU6"]),
    "RELU_0_TO_1": _relu(ops.Activation(0, 1)),
    "RELU_N1_TO_1": _relu(ACTIVATIONS["RELU_N1_TO_1"]),
    "RESHAPE": Converter(ops.ReshapeParameters, _reshape, "ReshapeOptions", "Constant shape"),
    "SHAPE": Folder(shapes.shape, "ShapeOptions", "Shapes are fixed"),
    "SOFTMAX": Converter(ops.SoftMaxParameters, _softmax, "SoftmaxOptions", "Over the last axis"),
    "SQUEEZE": Converter(ops.ReshapeParameters, _squeeze, "SqueezeOptions"),
    "STRIDED_SLICE": Folder(shapes.strided_slice, "StridedSliceOptions", "Only of a shape"),
    "TANH": Converter(ops.TanHActivationParameters, _unary),
}
