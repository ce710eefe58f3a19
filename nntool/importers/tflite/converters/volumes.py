"""Converts the convolutions and pools of three sides, which LiteRT has in float only."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nntool.graph import DimError, ops
from nntool.graph.building import Value, layers, moves, volumes
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops.window import same_padding
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.composition import composed
from nntool.importers.tflite.converters.base import converts, fused_activation
from nntool.importers.tflite.converters.filters import is_same_padded
from nntool.importers.tflite.node_def import flex_attributes
from nntool.importers.tflite.tensors import Operand


def _volumes(call: OperatorCall, *indexes: int) -> list[Operand]:
    operands = [call.input(index) for index in indexes]
    for operand in operands:
        if operand.dim.rank != 5:
            raise call.invalid(f"a tensor of shape {operand.dim} should have 5 axes")
    for qtype in (call.output_qtype, *(operand.qtype for operand in operands)):
        if qtype.dtype != np.float32:
            raise UnsupportedError(f"tensors must be float32, as in LiteRT (found {qtype.dtype})")
    return operands


def _padded(sides: Sequence[layers.Side], sizes: Sequence[int], is_same: bool) -> list[layers.Side]:
    pairs = zip(sides, sizes, strict=True)
    return [
        layers.Side(*side[:3], *same_padding(size, side.extent, side.stride)) if is_same else side
        for side, size in pairs
    ]


def _sides(call: OperatorCall, x: Value, weights: Value, sizes: Sequence[int]) -> list[layers.Side]:
    """Returns the sides of a convolution whose input has these sizes."""
    strides, dilations = (
        [call.option(name.format(side)) for side in "DHW"] for name in ("Stride{}", "Dilation{}Factor")
    )
    return _padded(layers.window_sides(x, weights.shape[:3], strides, dilations), sizes, is_same_padded(call))


def _filter(call: OperatorCall, build: Callable[..., Value], data_index: int, bias_index: int) -> list[Operand]:
    def clamped(x: Value, weights: Value, bias: Value | None = None) -> Value:
        result, clamp = build(x, weights, bias and moves.reshape(bias, [-1])), fused_activation(call)
        is_free = clamp == ops.Activation()
        return result if is_free else elementwise(ops.ReluActivationParameters("", activation=clamp), result)

    bias = [call.input(bias_index)] if call.has_input(bias_index) else []
    return composed(call, clamped, *_volumes(call, data_index, 1), *bias)


@converts("CONV_3D", note="Float; a 2D convolution on a batch of planes")
def _conv(call: OperatorCall) -> list[Operand]:
    def build(x: Value, weights: Value, bias: Value | None) -> Value:
        sides = _sides(call, x, weights, x.shape[1:4])
        return volumes.convolution(x, moves.transpose(weights, (4, 0, 1, 2, 3)), bias, sides)

    return _filter(call, build, data_index=0, bias_index=2)


@converts("CONV_3D_TRANSPOSE", note="Float; constant output shape")
def _transpose_conv(call: OperatorCall) -> list[Operand]:
    shape = call.integers(0, "output shape")

    def build(x: Value, weights: Value, bias: Value | None) -> Value:
        misfit = DimError(f"weights of shape {weights.dim} do not take an input of {x.dim} to {shape}")
        if len(shape) != 5 or shape[::4] != [x.shape[0], weights.shape[3]]:
            raise misfit
        sides = []
        for side, size, wanted in zip(_sides(call, x, weights, shape[1:4]), x.shape[1:4], shape[1:4], strict=True):
            after = (size - 1) * side.stride + side.extent - side.before - wanted
            if not 0 <= side.after - after < side.stride:
                raise misfit
            sides.append(side._replace(after=after))
        return volumes.transposed_convolution(x, moves.transpose(weights, (3, 0, 1, 2, 4)), bias, sides)

    return _filter(call, build, data_index=2, bias_index=3)


def _pool(kind: type[ops.PoolingParameters], call: OperatorCall) -> list[Operand]:
    attributes = flex_attributes(call)
    taps, strides, padding = attributes.get("ksize"), attributes.get("strides"), attributes.get("padding")
    if not (isinstance(taps, list) and isinstance(strides, list) and padding in ("SAME", "VALID")):
        raise call.invalid("it needs the attributes ksize, strides and padding")
    if attributes.get("data_format", "NDHWC") != "NDHWC" or {*taps[::4], *strides[::4]} != {1}:
        raise UnsupportedError("it must be channels-last, and pool neither the batch nor the channels")

    def build(x: Value) -> Value:
        sides = layers.window_sides(x, taps[1:-1], strides[1:-1])
        return layers.pool(kind, x, _padded(sides, x.shape[1:4], padding == "SAME"))

    return composed(call, build, *_volumes(call, 0))


converts("FlexMaxPool3D", note="Float; channels-last")(partial(_pool, ops.MaxPoolParameters))
converts("FlexAvgPool3D", note="Float; channels-last. Padding is not counted")(
    partial(_pool, ops.AveragePoolParameters)
)
