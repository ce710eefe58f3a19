"""Pools and resizes, and the padding that pools share with convolutions."""

import tflite

from nntool.exporters.emitter import Emitter
from nntool.exporters.model import InexpressibleError, Tensor
from nntool.exporters.writers.base import Table, maybe_legacy
from nntool.exporters.writers.layout import padded
from nntool.graph.ops import AveragePoolParameters, MaxPoolParameters, PoolingParameters, WindowParameters
from nntool.graph.ops.resize import BilinearResizerParameters, NearestNeighborResizerParameters, ResizeParameters
from nntool.graph.ops.window import same_padding


def windowed(node: WindowParameters, out: Emitter, image: Tensor) -> tuple[Tensor, dict[str, int]]:
    """The image, padded if the node's padding is neither SAME nor VALID, and the options for the rest."""
    top, bottom, left, right = node.padding
    same = [*map(same_padding, image.shape[1:3], node.window_extent(node.in_dims), node.stride)]
    is_same = same == [(top, bottom), (left, right)]
    if not is_same and any(node.padding):
        if (value := node.neutral_value(node.in_qs[0])) is None:
            raise InexpressibleError(f"LiteRT pads an average only as SAME or VALID (found {node.padding})")
        image = padded(out, image, ((0, 0), (top, bottom), (left, right), (0, 0)), value)
    kind = tflite.Padding.SAME if is_same else tflite.Padding.VALID
    return image, {"Padding": kind, "StrideH": node.stride.h, "StrideW": node.stride.w, **out.fused()}


def _pool(node: PoolingParameters, out: Emitter, opcode: str, is_legacy: bool) -> Tensor:
    image, options = windowed(node, out, out.at_output_scale())
    options |= {"FilterHeight": node.filter.h, "FilterWidth": node.filter.w}
    return out.clamped(maybe_legacy(out, opcode, [image], is_legacy, None, **options))


def _resize(node: ResizeParameters, out: Emitter, opcode: str, is_legacy: bool) -> Tensor:
    inputs = [out.at_output_scale(), out.constant("size", node.new_shape)]
    options = {"AlignCorners": node.align_corners, "HalfPixelCenters": node.half_pixel_centers}
    return maybe_legacy(out, opcode, inputs, is_legacy, None, **options)


WRITERS: Table = {
    AveragePoolParameters: lambda node, out: _pool(node, out, "AVERAGE_POOL_2D", bool(node.offset)),
    MaxPoolParameters: lambda node, out: _pool(node, out, "MAX_POOL_2D", False),
    BilinearResizerParameters: lambda node, out: _resize(node, out, "RESIZE_BILINEAR", node.is_legacy),
    NearestNeighborResizerParameters: lambda node, out: _resize(node, out, "RESIZE_NEAREST_NEIGHBOR", False),
}
