"""A camera's formatter and resizer."""

import numpy as np

from nntool.exporters.emitter import INDEX, Emitter
from nntool.exporters.model import Tensor
from nntool.exporters.writers.base import Table
from nntool.exporters.writers.layout import sliced
from nntool.graph import QType
from nntool.graph.ops.camera import ImageFormatParameters, InputResizerParameters, unpack_rgb565


def _unpacked(out: Emitter, pairs: Tensor) -> Tensor:
    """Each bit of red, green and blue comes from one of the two bytes, so their shares add up."""
    *frame, _ = pairs.shape
    shares = []
    for place, alone in enumerate(np.eye(2, dtype=np.uint8)):
        byte = out.view(sliced(out, pairs, (*map(range, frame), range(place, place + 1))), frame)
        shares.append(out.look_up(byte, unpack_rgb565(np.outer(np.arange(256, dtype=np.uint8), alone)), INDEX))
    return out.op("ADD", shares, (*frame, 3), INDEX)


def _format(node: ImageFormatParameters, out: Emitter) -> Tensor:
    pixels, table = _unpacked(out, out.inputs[0]) if node.is_packed else out.inputs[0], node.table()
    is_shift = not node.is_packed and table.dtype == np.int8 and np.array_equal(table, np.arange(-128, 128))
    values = out.twin(pixels) if is_shift else out.look_up(pixels, table, node.out_qs[0])
    last = len(values.shape) - 1
    return out.transposed(values, (0, last, *range(1, last)) if node.is_channels_first else None)


def _resize(node: InputResizerParameters, out: Emitter) -> Tensor:
    resize = node.as_resize()
    image = out.view(out.inputs[0], resize.in_dims[0].shape)
    # LiteRT interpolates uint8 in float32, and int16 as the resizer does.
    is_widened = node.is_bilinear and image.type_name == "uint8"
    if is_widened:
        image = out.op("QUANTIZE", [out.view(image, qtype=QType(np.uint8))], image.shape, QType(np.int16))
    opcode = "RESIZE_BILINEAR" if node.is_bilinear else "RESIZE_NEAREST_NEIGHBOR"
    inputs = [image, out.constant("size", node.new_shape)]
    image = out.op(opcode, inputs, resize.out_dims[0].shape, image.qtype, HalfPixelCenters=True)
    return out.twin(out.op("QUANTIZE", [image], image.shape, QType(np.int8, 1, -128))) if is_widened else image


WRITERS: Table = {ImageFormatParameters: _format, InputResizerParameters: _resize}
