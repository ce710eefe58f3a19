"""Convolutions and the dense layer."""

import numpy as np

from nntool.graph import Dim, QType, ops
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import Conversion, Converter, Table, fused_activation, window_attributes
from nntool.importers.tflite.tensors import Operand, UnsupportedError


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
    return {**window_attributes(call), "groups": max(channels // weights.dim[3], 1)}, _filter_inputs(call, weights)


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
    attributes = {"activation": fused_activation(call), "keep_dims": bool(call.option("KeepNumDims"))}
    return attributes, _filter_inputs(call, _weights(call, rank=2))


CONVERTERS: Table = {
    "CONV_2D": Converter(
        ops.Conv2DParameters, _conv, "Conv2DOptions", "Any kernel, stride, dilation and groups; constant weights"
    ),
    "DEPTHWISE_CONV_2D": Converter(
        ops.Conv2DParameters, _depthwise, "DepthwiseConv2DOptions", "Any multiplier; constant weights"
    ),
    "FULLY_CONNECTED": Converter(
        ops.FcParameters, _fully_connected, "FullyConnectedOptions", "Any number of rows; constant, unshuffled weights"
    ),
}
