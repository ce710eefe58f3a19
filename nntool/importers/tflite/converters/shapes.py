"""The shape arithmetic that Keras puts around a reshape of a free batch. It is worked out at import."""

from collections.abc import Callable

import numpy as np

from nntool.graph import Array, Dim
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters.base import Expander, Table
from nntool.importers.tflite.tensors import Operand, UnsupportedError


def shape(call: Call) -> Array:
    return np.array(call.input(0).dim.shape, np.int64)


def strided_slice(call: Call) -> Array:
    sizes = _sizes(call, 0)
    bounds = [call.integers(index, role) for index, role in enumerate(("start", "end", "stride"), 1)]
    if sizes.ndim != 1 or any(call.option(name) for name in ("EllipsisMask", "NewAxisMask", "Offset")):
        raise UnsupportedError("only a plain slice of a shape is supported")
    if any(len(bound) != 1 for bound in bounds) or bounds[2] == [0]:
        raise call.invalid(f"start, end and stride {bounds} do not slice one axis")
    (start,), (end,), (stride,) = bounds
    first = None if call.option("BeginMask") & 1 else start
    if not call.option("ShrinkAxisMask") & 1:
        return sizes[first : None if call.option("EndMask") & 1 else end : stride]
    if not -sizes.size <= (first or 0) < sizes.size:
        raise call.invalid(f"a list of {sizes.size} sizes has no index {first}")
    return np.asarray(sizes[first or 0])


def pack(call: Call) -> Array:
    sizes = [_sizes(call, index) for index in range(max(len(call.inputs), 1))]
    if any(size.ndim for size in sizes) or call.option("Axis") not in (0, -1):
        raise UnsupportedError("only the packing of single sizes into a shape is supported")
    return np.stack(sizes)


def _sizes(call: Call, index: int) -> Array:
    operand = call.input(index)
    if operand.qtype.dtype.name not in ("int32", "int64"):
        raise UnsupportedError(f"supported only on shapes, not on {operand.qtype.dtype} tensors")
    return call.value(index, "input")


def _folded(fold: Callable[[Call], Array], options_type: str, note: str) -> Expander:
    def expand(call: Call) -> list[Operand]:
        sizes = fold(call).astype(call.output_qtype.dtype)
        return [Operand(Dim.unnamed(sizes.shape), call.output_qtype, sizes)]

    return Expander((), expand, options_type, note)


CONVERTERS: Table = {
    "PACK": _folded(pack, "PackOptions", "Only to make a shape from constant sizes"),
    "SHAPE": _folded(shape, "ShapeOptions", "Shapes are fixed"),
    "STRIDED_SLICE": _folded(strided_slice, "StridedSliceOptions", "Only of a shape"),
}
