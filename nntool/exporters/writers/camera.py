"""Writes a camera's formatter and resizer."""

import math

import numpy as np

from nntool.exporters.emitter import INDEX, Emitter, write
from nntool.exporters.model import ExportTensor
from nntool.exporters.writers.layout import sliced
from nntool.graph import QType
from nntool.graph.ops import ImageFormatParameters, InputResizerParameters, ResizeParameters
from nntool.graph.ops.camera import shrink_unit, tap_places, unpack_rgb565


def _unpacked(out: Emitter, pairs: ExportTensor) -> ExportTensor:
    """Unpacks RGB565. Each bit of a colour comes from one of the two bytes, so their shares add up."""
    *frame, _ = pairs.shape
    shares = []
    for place, alone in enumerate(np.eye(2, dtype=np.uint8)):
        byte = out.view(sliced(out, pairs, (*map(range, frame), range(place, place + 1))), frame)
        shares.append(out.look_up(byte, unpack_rgb565(np.outer(np.arange(256, dtype=np.uint8), alone)), INDEX))
    return out.op("ADD", shares, (*frame, 3), INDEX)


def _table_places(node: ImageFormatParameters, out: Emitter, pixels: ExportTensor, rows: int) -> ExportTensor:
    """Finds each output's place in a table that has a row for all channels, or one for each."""
    colours = out.view(_as_index(out, pixels), (math.prod(pixels.shape) // 3, 3))
    if node.is_reversed:
        colours = out.op("GATHER", [colours, out.constant("order", [2, 1, 0])], colours.shape, INDEX, Axis=1)
    places = out.op("ADD", [colours, out.constant("rows", 256 * np.arange(rows))], colours.shape, INDEX)
    return out.view(places, pixels.shape)


def _as_index(out: Emitter, tensor: ExportTensor) -> ExportTensor:
    return tensor if tensor.qtype == INDEX else out.op("CAST", [tensor], tensor.shape, INDEX)


@write.register
def _format(node: ImageFormatParameters, out: Emitter) -> ExportTensor:
    pixels, table = _unpacked(out, out.inputs[0]) if node.is_packed else out.inputs[0], node.table()
    if not node.is_plain:
        values = out.look_up(_table_places(node, out, pixels, len(table)), table.ravel(), node.out_qs[0])
    else:
        values = out.look_up(pixels, table[0], node.out_qs[0])
    last = len(values.shape) - 1
    return out.transposed(values, (0, last, *range(1, last)) if node.is_channels_first else None)


def _shrunk(resize: ResizeParameters, out: Emitter, image: ExportTensor) -> ExportTensor:
    """Writes a resize that LiteRT lacks: each axis is a weighted sum of gathered lines, in int32 or float32."""
    work, one = image.qtype if resize.is_float else INDEX, shrink_unit(image.qtype)
    values, shape = image if resize.is_float else _as_index(out, image), list(image.shape)
    for axis in (2, 1):
        weights, before, after = resize.taps(axis).weight, math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        lines, spread = out.view(values, (before, shape[axis], after)), (before, *weights.shape, after)
        values = out.op("GATHER", [lines, out.constant("places", tap_places(resize.taps(axis)))], spread, work, Axis=1)
        factors = out.constant("weights", (weights / one if resize.is_float else weights)[..., None], work)
        values = out.op("MUL", [values, factors], spread, work)
        shape[axis] = len(weights)
        values = out.op("SUM", [values, out.constant("axis", [2])], (before, shape[axis], after), work)
        if not resize.is_float:
            values = out.op("ADD", [values, out.constant("half", one // 2)], values.shape, work)
            values = out.op("FLOOR_DIV", [values, out.constant("one", one)], values.shape, work)
    values = out.view(values, shape)
    return values if resize.is_float else out.op("CAST", [values], shape, image.qtype)


@write.register
def _resize(node: InputResizerParameters, out: Emitter) -> ExportTensor:
    resize = node.as_resize()
    image = out.view(out.inputs[0], resize.in_dims[0].shape)
    if node.shrinks:
        return _shrunk(resize, out, image)
    # LiteRT interpolates uint8 in float32, and int16 as the resizer does.
    is_widened = node.is_bilinear and image.type_name == "uint8"
    if is_widened:
        image = out.op("CAST", [image], image.shape, QType(np.int16))
    opcode = "RESIZE_BILINEAR" if node.is_bilinear else "RESIZE_NEAREST_NEIGHBOR"
    inputs = [image, out.constant("size", node.new_shape)]
    image = out.op(opcode, inputs, resize.out_dims[0].shape, image.qtype, HalfPixelCenters=True)
    return out.op("CAST", [image], image.shape) if is_widened else image
