"""Converts convolutions, the dense layer, the matrix product, pools and resizes."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np
import tflite

from nntool.graph import DilationDim, PadDim, PoolFilterDim, QType, StrideDim, ops
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Conversion, Uint8, converts, fused_activation, one_node
from nntool.importers.tflite.tensors import Operand
from nntool.warning import warn

_BIAS_TYPES = {"float32": "float32", "int16": "int64"}
_MEDIAPIPE_WINDOW = struct.Struct("<3i")  # the padding, and the strides across and down
_MEDIAPIPE_SAME, _MEDIAPIPE_VALID = 1, 2


def is_same_padded(call: OperatorCall) -> bool:
    """Tells whether an operator's padding is SAME, or else VALID."""
    if call.option("Padding") not in (tflite.Padding.SAME, tflite.Padding.VALID):
        raise call.invalid(f"padding kind {call.option('Padding')} is neither SAME nor VALID")
    return bool(call.option("Padding") == tflite.Padding.SAME)


def _window_attributes(call: OperatorCall) -> dict[str, Any]:
    return {
        "padding": PadDim(is_same=is_same_padded(call)),
        "activation": fused_activation(call),
        "stride": StrideDim(call.option("StrideH"), call.option("StrideW")),
        "dilation": DilationDim(call.options.get("DilationHFactor", 1), call.options.get("DilationWFactor", 1)),
    }


def _is_computed(operand: Operand) -> bool:
    return operand.value is None and not operand.is_refused


def _weights(call: OperatorCall, rank: int) -> Operand:
    weights = call.input(1) if _is_computed(call.input(1)) else call.constant(1, "weights")
    if weights.dim.rank != rank:
        raise call.invalid(f"weights of shape {weights.dim} should have {rank} axes")
    if weights.value is None:
        return weights
    if call.output_qtype.is_float:
        return weights if weights.qtype.is_float else weights.dequantized()
    if not call.is_legacy and weights.qtype.zero_point.any():
        raise UnsupportedError("int8 weights must have zero point 0")
    return weights


def _without_zero_point(call: OperatorCall, weights: Operand) -> Operand:
    """Drops the zero point of computed int8 weights, for the operators whose kernels in LiteRT never read it."""
    if call.is_legacy or weights.qtype.is_per_channel or not weights.qtype.zero_point.any():
        return weights
    warn(
        f"{call.name}: its computed weights have the zero point {weights.qtype.tensor_zero_point}, which LiteRT leaves "
        "out, as nntool then does. The results differ from the float model's: convert in float, and use --calibrate"
    )
    symmetric = [QType(weights.qtype.dtype, weights.qtype.scale)]
    node = ops.ReshapeParameters(f"{call.name}_symmetric_weights", shape=tuple(weights.dim), out_qs=symmetric)
    return call.add(node, [weights])[0]


def _filter_inputs(call: OperatorCall, weights: Operand, data_index: int = 0, bias_index: int = 2) -> list[Operand]:
    data = call.input(data_index)
    if not call.has_input(bias_index):
        value = np.zeros(weights.dim[0], _BIAS_TYPES.get(data.qtype.dtype.name, "int32"))
    elif _is_computed(call.input(bias_index)):
        return [data, weights, call.input(bias_index)]
    else:
        value = call.array(bias_index, "bias").ravel()
        is_short = value.dtype == data.qtype.dtype == np.int16  # TFLite Micro widens it for a transposed convolution
        if is_short or (weights.qtype.dtype == np.int16 and value.dtype == np.int32):
            value = value.astype(np.int64)
    qtype = QType(value.dtype)
    if not qtype.is_float:
        with np.errstate(all="ignore"):
            qtype = QType(value.dtype, data.qtype.scale[0] * weights.qtype.scale, 0, 0)
    return [data, weights, Operand.of(value, qtype)]


def _add_filter(call: OperatorCall, node: ops.FilterParameters, inputs: list[Operand]) -> list[Operand]:
    """Adds a filter. A computed float bias is added after it, where it can be quantized as any other tensor is."""
    data, weights, bias = inputs
    node.out_qs = call.output_qtypes
    if bias.value is not None or not bias.qtype.is_float:
        return call.add(node, inputs)
    total = ops.MatrixAddParameters(f"{call.name}_add", activation=node.activation)
    node.activation = ops.Activation()
    products = call.add(node, [data, weights, Operand.of(np.zeros(bias.dim.size(), np.float32))])
    return call.add(total, [*products, *call.add(ops.ReshapeParameters(f"{call.name}_bias", shape=(-1,)), [bias])])


def _convolution(call: OperatorCall, weights: Operand) -> list[Operand]:
    groups = max((call.input(0).dim.shape or [1])[-1] // weights.dim[3], 1)
    node = ops.Conv2DParameters(call.name, groups=groups, **_window_attributes(call))
    return _add_filter(call, node, _filter_inputs(call, weights))


@converts("CONV_2D", note="Any kernel, stride, dilation and groups")
def _conv(call: OperatorCall) -> list[Operand]:
    return _convolution(call, _weights(call, rank=4))


@converts("DEPTHWISE_CONV_2D", note="Any multiplier")
def _depthwise(call: OperatorCall) -> list[Operand]:
    weights, order = _weights(call, rank=4), (3, 1, 2, 0)
    if weights.dim[0] != 1:
        raise call.invalid(f"depthwise weights of shape {weights.dim} should have a first axis of 1")
    if weights.value is not None:
        return _convolution(call, weights.transposed(order))
    node = ops.TransposeParameters(f"{call.name}_weights", transpose=order)
    return _convolution(call, _without_zero_point(call, call.add(node, [weights])[0]))


@converts("FULLY_CONNECTED", note="Any number of rows; unshuffled weights")
def _fully_connected(call: OperatorCall) -> list[Operand]:
    if call.option("WeightsFormat"):
        raise UnsupportedError("shuffled weights are not supported")
    inputs = _filter_inputs(call, _weights(call, rank=2))
    node = ops.FcParameters(call.name, keep_dims=bool(call.option("KeepNumDims")), activation=fused_activation(call))
    return _add_filter(call, node, inputs)


@converts("TRANSPOSE_CONV", note="Constant output shape")
def _transpose_conv(call: OperatorCall) -> list[Operand]:
    window, shape = _window_attributes(call), call.integers(0, "output shape")
    if len(shape) != 4:
        raise call.invalid(f"the output shape {shape} should have 4 axes")
    attributes = {name: window[name] for name in ("activation", "stride")}
    attributes |= {"is_same": window["padding"].is_same, "output_size": tuple(shape[1:3])}
    inputs = _filter_inputs(call, _without_zero_point(call, _weights(call, rank=4)), data_index=2, bias_index=3)
    return _add_filter(call, ops.TransposeConv2DParameters(call.name, **attributes), inputs)


@converts("Convolution2DTransposeBias", note="MediaPipe's custom operator; float32")
def _mediapipe_transpose_conv(call: OperatorCall) -> list[Operand]:
    """Its options are a C struct, and it works out its output's size."""
    if not (call.input(0).qtype.is_float and call.output_qtype.is_float):
        raise UnsupportedError("input and output must both be float32")
    padding, across, down = _MEDIAPIPE_WINDOW.unpack_from(call.custom_options.ljust(_MEDIAPIPE_WINDOW.size, b"\0"))
    if padding not in (_MEDIAPIPE_SAME, _MEDIAPIPE_VALID) or min(down, across) < 1:
        raise call.invalid("its options should be a kind of padding and two strides")
    if any(call.custom_options[_MEDIAPIPE_WINDOW.size :]):
        raise UnsupportedError("options after the strides are not supported")
    weights, is_same = _weights(call, rank=4), padding == _MEDIAPIPE_SAME
    sides = zip(call.input(0).dim.shape[1:], weights.dim.shape[1:3], (down, across), strict=False)
    size = tuple(n * stride if is_same else (n - 1) * stride + taps for n, taps, stride in sides)
    node = ops.TransposeConv2DParameters(call.name, stride=StrideDim(down, across), is_same=is_same, output_size=size)
    return _add_filter(call, node, _filter_inputs(call, weights))


@converts("BATCH_MATMUL", note="Broadcasts")
def _batch_matmul(call: OperatorCall) -> list[Operand]:
    """With one constant matrix it is a dense layer, which has faster kernels."""
    first, second = call.input(0), call.input(1)
    transposed = bool(call.option("AdjX")), bool(call.option("AdjY"))
    if second.value is not None and first.qtype.is_float and not second.qtype.is_float:
        second = second.dequantized()
    is_matrix = second.value is not None and second.dim.rank == 2 and second.qtype.dtype != np.int16
    if not is_matrix or transposed[0] or first.dim.rank < 2:
        return call.add(
            ops.MatMulOpParameters(call.name, out_qs=call.output_qtypes, transposed=transposed), [first, second]
        )
    weights = replace(second, source=None).transposed((0, 1) if transposed[1] else (1, 0))
    node = ops.FcParameters(call.name, out_qs=call.output_qtypes, keep_dims=True, is_matmul=True)
    return call.add(node, _filter_inputs(call, weights))


@one_node("MAX_POOL_2D")
def pool_conversion(call: OperatorCall) -> Conversion:
    """Returns the window and the input of any pool."""
    window = PoolFilterDim(call.option("FilterHeight"), call.option("FilterWidth"))
    return {**_window_attributes(call), "filter": window}, [call.input(0)]


@one_node("AVERAGE_POOL_2D", note="Padding is not counted")
def _average_pool(call: OperatorCall) -> Conversion:
    attributes, operands = pool_conversion(call)
    return {**attributes, "offset": 128 if call.is_legacy else 0}, operands


@one_node("RESIZE_NEAREST_NEIGHBOR", note="Any constant size", uint8=Uint8.EITHER)
def _resize(call: OperatorCall) -> Conversion:
    size = call.integers(1, "size")
    if len(size) != 2:
        raise call.invalid(f"the size should be rows and columns, not {size}")
    return {"new_shape": tuple(size)}, [call.input(0)]


@one_node("RESIZE_BILINEAR", note="Any constant size")
def _bilinear(call: OperatorCall) -> Conversion:
    attributes, operands = _resize(call)
    return {**attributes, "is_legacy": call.is_legacy}, operands
