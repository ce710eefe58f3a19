"""Converts the operators that were experimental up to opset 9, which old files have and onnxruntime still runs."""

import numpy as np

from nntool.graph.building import Value, expansions, moves
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts
from nntool.importers.onnx.converters.constants import filled
from nntool.importers.onnx.converters.delegation import delegate
from nntool.importers.onnx.tensors import numpy_type

_VARIANCE_EPSILON = 1e-18  # the square of what ONNX adds to the deviation


@converts("ImageScaler", attributes="bias scale")
def _image_scaler(call: NodeCall) -> Value:
    bias = np.array(call.attribute("bias", [0]), np.float32).reshape(-1, 1, 1)
    return n.add(n.scaled(call.input(0), call.attribute("scale", 1)), call.builder.constant(bias))


@converts("Scale", attributes="scale")
def _scale(call: NodeCall) -> Value:
    return n.scaled(call.input(0), call.attribute("scale", 1))


@converts("Affine", attributes="alpha beta")
def _affine(call: NodeCall) -> Value:
    return n.add(n.scaled(call.input(0), call.attribute("alpha", 1)), call.attribute("beta", 0))


@converts("ScaledTanh", "ParametricSoftplus", attributes="alpha beta")
def _scaled_curve(call: NodeCall) -> Value:
    curve = "Tanh" if call.op_type == "ScaledTanh" else "Softplus"
    y = delegate(call, curve, [n.scaled(call.input(0), call.attribute("beta", 1))])
    return n.scaled(y, call.attribute("alpha", 1))


@converts("Crop", attributes="border scale")
def _crop(call: NodeCall) -> Value:
    x, (left, top, right, bottom) = call.input(0), call.attribute("border")
    height, width = call.attribute("scale") or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    return moves.index(x, [slice(None), slice(None), slice(top, top + height), slice(left, left + width)])


@converts("DynamicSlice", note="Constant bounds")
def _slice(call: NodeCall) -> Value:
    return delegate(call, "Slice", call.all_inputs())


@converts("ConstantFill", attributes="dtype extra_shape input_as_shape shape value")
def _fill(call: NodeCall) -> Value:
    if call.attribute("input_as_shape"):
        shape = call.integers(0, "shape")
    else:
        shape = list(call.input(0).shape) if call.has_input(0) else call.attribute("shape", [])
    value = np.asarray(call.attribute("value", 0)).astype(numpy_type(call.attribute("dtype", 1)))
    return filled(call, [*shape, *call.attribute("extra_shape", [])], value)


@converts("MeanVarianceNormalization", attributes="across_channels axes normalize_variance")
def _mean_variance_norm(call: NodeCall) -> Value:
    x = call.input(0)
    axes = call.attribute("axes", [0, 1, 2, 3] if call.attribute("across_channels") else [0, 2, 3])
    if not call.attribute("normalize_variance", 1):
        return n.subtract(x, delegate(call, "ReduceMean", [x], axes=axes))
    return expansions.layer_norm(x, axes=axes, epsilon=_VARIANCE_EPSILON)
