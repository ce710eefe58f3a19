"""Converts QuantizeLinear, DequantizeLinear, and the operators that stand for a float one between them.

What onnxruntime's `quantize_dynamic` writes imports as float: the weights stay rounded, and nothing else is.
"""

import math
from typing import Any

import numpy as np
import onnx

from nntool.graph import Array, QType
from nntool.graph.building import Value
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops.binary import MatrixSubParameters
from nntool.graph.ops.layout import checked_axis
from nntool.graph.ops.quantize import CastParameters
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.delegation import CONV_ATTRIBUTES, WINDOW_ATTRIBUTES, delegate, in_layout
from nntool.importers.onnx.integers.rounding import ACTIVATION_TYPES, LIMITS, Scaling
from nntool.importers.onnx.tensors import numpy_type

_FLOATS = (0, onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)  # 0 is the scale's type
_NOTE = "Constant scales and zero points"

_INTEGER_NOTE = "As float, so the result must be cast to float or stay below 2^24"
_LARGEST_EXACT_SUM = 2**24


def _along(call: NodeCall, array: Array, x: Value, axis: int, block: int = 0) -> Array:
    """Shapes a scale or a zero point to broadcast to `x`."""
    if array.size == 1:
        return array.reshape(())
    axis = checked_axis(axis, x.rank)
    if block > 0:
        if array.shape != (*x.shape[:axis], math.ceil(x.shape[axis] / block), *x.shape[axis + 1 :]):
            raise call.invalid(f"scales of shape {list(array.shape)} do not fit {list(x.shape)} in blocks of {block}")
        return array.take(np.arange(x.shape[axis]) // block, axis)
    if array.shape != x.shape[axis : axis + 1]:
        raise UnsupportedError("there must be one scale and zero point, or one for each index of an axis")
    return array.reshape(-1, *[1] * (x.rank - axis - 1))


def _scaling(call: NodeCall, index: int, x: Value, dtype: np.dtype[Any], axis: int = 1) -> Scaling:
    """Returns the scaling by the scale at `index` and the zero point after it."""
    scale = call.array(index, "scale")
    zero_point = call.array(index + 1, "zero point") if call.has_input(index + 1) else np.zeros((), dtype)
    if zero_point.dtype.name not in LIMITS or scale.dtype != np.float32:
        found = f"{zero_point.dtype} and {scale.dtype}"
        raise UnsupportedError(f"values must be integers, and scales float32 (found {found})")
    if not np.all(np.isfinite(scale) & (scale > 0)):
        raise UnsupportedError("scales must be positive and finite")
    block = call.attribute("block_size", 0)
    shaped = (_along(call, array, x, axis, block) for array in (scale, zero_point.astype(np.int64)))
    return Scaling(zero_point.dtype, *shaped)


def dequantized(call: NodeCall, index: int, axis: int = 1) -> Value:
    """Dequantizes the input at `index`, by the scale and zero point that follow it."""
    x, scale = call.input(index), call.array(index + 1, "scale")
    if x.constant is not None and (x.dtype.name.startswith("float") or np.any(scale <= 0)):
        # No integer layer has such weights. A block's scale takes the sign of its largest weight, or is 0.
        zero_point = call.array(index + 2, "zero point") if call.has_input(index + 2) else np.zeros(())
        block = call.attribute("block_size", 0)
        scale, zero_point = (_along(call, each.astype(np.float32), x, axis, block) for each in (scale, zero_point))
        return call.builder.constant((x.constant.astype(np.float32) - zero_point) * scale)
    if (scaling := _scaling(call, index + 1, x, x.dtype, axis)).dtype != x.dtype:
        raise call.invalid(f"values of {x.dtype} have a zero point of {scaling.dtype}")
    return call.roundings.dequantize(x, scaling)


def _rounded(call: NodeCall, y: Value, index: int, dtype: np.dtype[Any], axis: int = 1) -> Value:
    if y.dtype != np.float32:
        raise UnsupportedError(f"the input must be float32 (found {y.dtype})")
    scaling = _scaling(call, index, y, dtype, axis)
    if y.constant is None and scaling.dtype.name not in ACTIVATION_TYPES:
        raise UnsupportedError(f"only constants may be quantized to {scaling.dtype}")
    return call.roundings.quantize(y, scaling)


@converts("com.microsoft.QuantizeLinear", attributes="axis", note=_NOTE)
@converts("QuantizeLinear", attributes="axis block_size output_dtype precision saturate", note=_NOTE)
def _quantize(call: NodeCall) -> Value:
    call.choice("precision", _FLOATS, 0)
    dtype = numpy_type(call.attribute("output_dtype") or onnx.TensorProto.UINT8)
    return _rounded(call, call.input(0), 1, dtype, call.attribute("axis", 1))


@converts("com.microsoft.DequantizeLinear", attributes="axis", note=_NOTE)
@converts("DequantizeLinear", attributes="axis block_size output_dtype", note=_NOTE)
def _dequantize(call: NodeCall) -> Value:
    call.choice("output_dtype", _FLOATS, 0)
    return dequantized(call, 0, call.attribute("axis", 1))


def _bias(call: NodeCall, index: int, scale_indexes: tuple[int, int], factor: float = 1) -> list[Value]:
    """Dequantizes the bias, if there is one. Its steps are those of the sums."""
    if not call.has_input(index):
        return []
    first, second = (call.array(place, "scale").ravel() for place in scale_indexes)
    if call.input(index).constant is None:
        steps = call.builder.constant((factor * first * second).astype(np.float32))
        return [n.multiply(n.cast(call.input(index), np.float32), steps)]
    return [call.builder.constant((call.array(index, "bias") * (factor * first * second)).astype(np.float32))]


def _layer(call: NodeCall, *constants: Value) -> Value:
    """Applies the float operator of a QLinear one to its first input, which may be channels-last."""
    op_type, opset = call.op_type.removeprefix("QLinear"), call.attribute("opset", 13)
    is_last = call.attribute("channels_last", 0)
    return in_layout(is_last, dequantized(call, 0), lambda x: delegate(call, op_type, [x, *constants], opset))


@converts("QLinearConv", attributes=CONV_ATTRIBUTES, note=_NOTE)
@converts("com.microsoft.QLinearConv", attributes=f"{CONV_ATTRIBUTES} channels_last", note=_NOTE)
def _conv(call: NodeCall) -> Value:
    y = _layer(call, dequantized(call, 3, axis=0), *_bias(call, 8, (1, 4)))
    return _rounded(call, y, 6, call.input(0).dtype)


@converts("QLinearMatMul", note=_NOTE)
def _matmul(call: NodeCall) -> Value:
    y = delegate(call, "MatMul", [dequantized(call, 0, axis=-2), dequantized(call, 3, axis=-1)])
    return _rounded(call, y, 6, call.input(0).dtype, axis=-2)


@converts("com.microsoft.QGemm", attributes="alpha transA transB", note=_NOTE)
def _gemm(call: NodeCall) -> Value:
    weights = dequantized(call, 3, axis=0 if call.attribute("transB") else 1)
    bias = _bias(call, 6, (1, 4), call.attribute("alpha", 1))
    y = delegate(call, "Gemm", [dequantized(call, 0), weights, *bias])
    return _rounded(call, y, 7, call.input(0).dtype) if call.has_input(7) else y


@converts("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul", note=_NOTE)
def _binary(call: NodeCall) -> Value:
    y = delegate(call, call.op_type.removeprefix("QLinear"), [dequantized(call, 0), dequantized(call, 3)])
    return _rounded(call, y, 6, call.input(0).dtype)


@converts("com.microsoft.QLinearSigmoid", note=_NOTE)
@converts("com.microsoft.QLinearLeakyRelu", attributes="alpha", note=_NOTE)
@converts("com.microsoft.QLinearSoftmax", attributes="axis opset", note=_NOTE)
@converts("com.microsoft.QLinearGlobalAveragePool", attributes="channels_last", note=_NOTE)
@converts(
    "com.microsoft.QLinearAveragePool",
    attributes=f"{WINDOW_ATTRIBUTES} ceil_mode channels_last count_include_pad",
    note=_NOTE,
)
def _unary(call: NodeCall) -> Value:
    return _rounded(call, _layer(call), 3, call.input(0).dtype)


@converts("com.microsoft.QLinearWhere", note=_NOTE)
def _where(call: NodeCall) -> Value:
    y = delegate(call, "Where", [call.input(0), dequantized(call, 1), dequantized(call, 4)])
    return _rounded(call, y, 7, call.input(1).dtype)


@converts("com.microsoft.QLinearConcat", attributes="axis", note=_NOTE)
def _concat(call: NodeCall) -> Value:
    y = delegate(call, "Concat", [dequantized(call, index) for index in range(2, len(call.inputs), 3)])
    return _rounded(call, y, 0, call.input(2).dtype)


@converts("DynamicQuantizeLinear", note="Of a constant, or left out in the patterns of `quantize_dynamic`")
def _dynamic_quantize(call: NodeCall) -> list[Value]:
    x = call.input(0)
    if call.name in call.roundings.dynamic:  # floats stand in for the integers, with a scale of 1
        return [x, call.builder.constant(np.float32(1)), call.builder.constant(np.float32(0))]
    if x.constant is None:
        raise UnsupportedError("it may only feed a MatMulInteger or ConvInteger whose result is then scaled back")
    low, high = x.constant.min(initial=0), x.constant.max(initial=0)
    scale = np.asarray((high - low) / 255 or 1, np.float32)
    zero_point = np.asarray(np.rint(-low / scale), np.uint8)
    stored = call.roundings.quantize(x, Scaling(zero_point.dtype, scale, zero_point))
    return [stored, call.builder.constant(scale), call.builder.constant(zero_point)]


@converts("MatMulInteger", note=_INTEGER_NOTE)
@converts("ConvInteger", attributes=CONV_ATTRIBUTES, note=_INTEGER_NOTE)
def _integer_product(call: NodeCall) -> Value:
    op_type = call.op_type.removesuffix("Integer")
    factors = []
    for index, axis in enumerate((1, 0) if op_type == "Conv" else (-2, -1)):
        steps = call.input(index)
        if not steps.qtype.is_float:
            steps = elementwise(CastParameters(f"{call.name}_steps", out_qs=[QType()]), steps)
        if call.has_input(index + 2) and (zero_point := call.array(index + 2, "zero point")).any():
            offset = call.builder.constant(_along(call, zero_point, steps, axis), QType())
            steps = elementwise(MatrixSubParameters(f"{call.name}_centred"), steps, offset)
        factors.append(steps)
    sums = delegate(call, op_type, factors)
    if call.name in call.roundings.dynamic:
        return sums
    depth = math.prod(factors[1].shape[1:]) if op_type == "Conv" else factors[0].shape[-1]
    if depth * 255**2 > _LARGEST_EXACT_SUM:
        raise UnsupportedError(f"sums of {depth} products are not exact in float, so they may only be cast to it")
    return elementwise(CastParameters("", out_qs=[QType(np.int32)]), sums)
