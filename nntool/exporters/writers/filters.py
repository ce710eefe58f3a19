"""Writes convolutions, the dense layer, the matrix product, pools and resizes."""

import math
from collections.abc import Sequence

import numpy as np
import tflite

from nntool.exporters.emitter import Emitter, write
from nntool.exporters.flatbuffer import tensor_type
from nntool.exporters.model import ExportTensor, InexpressibleError
from nntool.exporters.writers.layout import padded
from nntool.graph import QType, ops
from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops.window import same_padding


def _bias(node: ops.FilterParameters, out: Emitter) -> ExportTensor:
    """Returns the bias without the input's zero point, and with the scale that LiteRT checks."""
    if node.lines is not None:
        raise InexpressibleError("LiteRT cannot round as an integer network's layer does")
    if out.inputs[2].value is None:
        return out.inputs[2]
    (data, weights, qtype), value = node.in_qs, out.value(2).ravel()
    if node.zero_point_folded:
        value = wrap_int32(value + node.zero_point_share(out.value(1)))
    scaled = qtype if node.is_float else QType(qtype.dtype, data.scale * weights.scale, 0, 0)
    return out.constant("biases", value, scaled)


def _filter(
    node: ops.FilterParameters,
    out: Emitter,
    opcode: str,
    inputs: list[ExportTensor],
    shape: Sequence[int] | None = None,
    **options: object,
) -> ExportTensor:
    is_legacy = node.weight_zero_point != 0
    if is_legacy and node.in_qs[1].is_per_channel:
        raise InexpressibleError("in LiteRT, weights with a scale for each channel must have zero point 0")
    has_wide_weights = node.in_qs[1].dtype == np.int16
    if has_wide_weights and opcode != "FULLY_CONNECTED":
        raise InexpressibleError(f"LiteRT has no {opcode} with int16 weights")
    if node.in_qs[0].dtype == np.int16 and (has_wide_weights or not node.has_long_sums):
        options["QuantizedBiasType"] = tensor_type(node.in_qs[2])
    return out.clamped(out.maybe_legacy(opcode, [*inputs, _bias(node, out)], is_legacy, shape, **options))


@write.register
def _convolution(node: ops.Conv2DParameters, out: Emitter) -> ExportTensor:
    image, options = _windowed(node, out, out.inputs[0])
    options |= {"DilationHFactor": node.dilation.h, "DilationWFactor": node.dilation.w}
    # LiteRT's int16 depthwise kernel has only int64 sums.
    if not node.is_depthwise or (image.type_name == "int16" and not node.has_long_sums):
        return _filter(node, out, "CONV_2D", [image, out.inputs[1]], None, **options)
    qtype, weights = node.in_qs[1], out.inputs[1]
    if weights.value is None:
        swapped = out.transposed(weights, (3, 1, 2, 0))
    else:
        qtype = QType(qtype.dtype, qtype.scale, qtype.zero_point, 3)
        swapped = out.constant("weights", weights.value.swapaxes(0, 3), qtype)
    options["DepthMultiplier"] = weights.shape[0] // node.groups
    return _filter(node, out, "DEPTHWISE_CONV_2D", [image, swapped], None, **options)


@write.register
def _dense(node: ops.FcParameters, out: Emitter) -> ExportTensor:
    if node.is_float or not node.is_matmul:
        return _filter(node, out, "FULLY_CONNECTED", out.inputs[:2], None, **out.options("FULLY_CONNECTED"))
    # It rounds as a convolution does, which unlike BATCH_MATMUL takes a bias and a scale for each channel.
    data, weights, _ = out.inputs
    channels, depth = weights.shape
    rows = math.prod(data.shape) // depth
    inputs = [out.view(data, (1, 1, rows, depth)), out.view(weights, (channels, 1, 1, depth))]
    return _filter(node, out, "CONV_2D", inputs, (1, 1, rows, channels), StrideH=1, StrideW=1, **out.fused())


@write.register
def _transposed_convolution(node: ops.TransposeConv2DParameters, out: Emitter) -> ExportTensor:
    inputs = [out.constant("shape", node.out_dims[0].shape), out.inputs[1], out.inputs[0]]
    kind = tflite.Padding.SAME if node.is_same else tflite.Padding.VALID
    options = {"Padding": kind, "StrideH": node.stride.h, "StrideW": node.stride.w, **out.fused()}
    return _filter(node, out, "TRANSPOSE_CONV", inputs, None, **options)


@write.register
def _matrix_product(node: ops.MatMulOpParameters, out: Emitter) -> ExportTensor:
    return out.by_row(out.inputs, AdjX=node.transposed[0], AdjY=node.transposed[1])


def _windowed(node: ops.WindowParameters, out: Emitter, image: ExportTensor) -> tuple[ExportTensor, dict[str, int]]:
    """Returns the image, padded if the node's padding is neither SAME nor VALID, and the options for the rest."""
    top, bottom, left, right = node.padding
    same = [*map(same_padding, image.shape[1:3], node.window_extent(node.in_dims), node.stride)]
    is_same = same == [(top, bottom), (left, right)]
    if not is_same and any(node.padding):
        if (value := node.neutral_value(node.in_qs[0])) is None:
            raise InexpressibleError(f"LiteRT pads an average only as SAME or VALID (found {node.padding})")
        image = padded(out, image, ((0, 0), (top, bottom), (left, right), (0, 0)), value)
    kind = tflite.Padding.SAME if is_same else tflite.Padding.VALID
    return image, {"Padding": kind, "StrideH": node.stride.h, "StrideW": node.stride.w, **out.fused()}


@write.register
def _pool(node: ops.PoolingParameters, out: Emitter) -> ExportTensor:
    image, options = _windowed(node, out, out.at_output_scale())
    options |= {"FilterHeight": node.filter.h, "FilterWidth": node.filter.w}
    return out.by_row(
        [image], None, is_legacy=isinstance(node, ops.AveragePoolParameters) and bool(node.offset), **options
    )


@write.register
def _resize(node: ops.ResizeParameters, out: Emitter) -> ExportTensor:
    is_legacy = isinstance(node, ops.BilinearResizerParameters) and node.is_legacy
    return out.by_row([out.at_output_scale(), out.constant("size", node.new_shape)], is_legacy=is_legacy)
