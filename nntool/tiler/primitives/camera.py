"""A camera's nodes, as tables and resizes. See runtime/kernels/rgb565.h."""

from dataclasses import replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.camera import RGB565_FIELDS, ImageFormatParameters, InputResizerParameters, widened
from nntool.tiler.access import Buffer, Primitive
from nntool.tiler.primitives.elementwise import Strided, elementwise
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.resize import resize
from nntool.tiler.primitives.tensors import Tensors

_SAME_BYTES = np.arange(256, dtype=np.uint8)


@lowers(InputResizerParameters)
def lower_input_resizer(node: InputResizerParameters, tensors: Tensors) -> list[Primitive]:
    return [resize(node, node.as_resize(), tensors)]


@lowers(ImageFormatParameters)
def lower_image_format(node: ImageFormatParameters, tensors: Tensors) -> list[Primitive]:
    table, source, size = node.table(), tensors.input(node), node.out_dims[0].size()
    unpacking = []
    if node.is_packed and not node.is_channels_first:
        return [_unpack(node, tensors, tensors.output(node), table)]
    if node.is_packed:
        source = Buffer(f"{node.name} pixels", size)
        unpacking = [_unpack(node, tensors, source, _SAME_BYTES)]
    if not node.is_channels_first and table.tobytes() == _SAME_BYTES.tobytes():
        tensors.alias(node)
        return []
    planes, item = 3 if node.is_channels_first else 1, table.itemsize
    sides = Strided(tensors.output(node), [size // planes * item, item], item=item), Strided(source, [1, planes])
    operand = tensors.table(node, "table", table)
    return [*unpacking, elementwise(f"lookup_{item}", [planes, size // planes], *sides, table=operand)]


def _unpack(node: ImageFormatParameters, tensors: Tensors, output: Buffer, table: Array) -> Primitive:
    """An element is a whole pixel."""
    fields = table[np.concatenate([widened(np.arange(2**bits), bits) for _, bits in RGB565_FIELDS])]
    pixel = 3 * table.itemsize
    sides = Strided(output, [pixel], item=pixel), Strided(tensors.input(node), [2], item=2)
    operand = tensors.table(node, "table", fields)
    primitive = elementwise(f"rgb565_{table.itemsize}", [node.out_dims[0].size() // 3], *sides, table=operand)
    written, *read = primitive.operands
    return replace(primitive, operands=(replace(written, alignment=table.itemsize), *read))
