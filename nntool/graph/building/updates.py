"""Replaces a part of a value at a place that is known only at run time."""

import numpy as np

from nntool.graph import DimError, QType, ops
from nntool.graph.building import moves
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.building.builder import Value


def updated_at(whole: Value, part: Value, corner: Value) -> Value:
    """Returns `whole` with `part` in it. `corner` has an index for each axis, which is moved until the part fits."""
    fits = part.rank == whole.rank and all(np.less_equal(part.shape, whole.shape))
    if not fits or corner.shape != (whole.rank,) or corner.dtype.name not in ("int32", "int64"):
        raise DimError(f"a part of shape {part.dim} and a start of {corner.dim} {corner.dtype} do not fit {whole.dim}")
    is_inside = None
    for axis, (size, length) in enumerate(zip(whole.shape, part.shape, strict=True)):
        if length == size:
            continue
        start = _clamped(moves.index(corner, [axis]), size - length)
        places = whole.builder.constant(np.arange(size, dtype=corner.dtype))
        offsets = elementwise(ops.MatrixSubParameters(""), places, start)
        nearest = _clamped(offsets, length - 1)
        part = part if length == 1 else moves.take(part, nearest, axis)
        inside = elementwise(ops.ComparisonParameters("", relation="equal", out_qs=[QType(bool)]), offsets, nearest)
        inside = moves.reshape(inside, [size, *[1] * (whole.rank - axis - 1)])
        is_inside = elementwise(ops.LogicalParameters("", needs_both=True), is_inside, inside) if is_inside else inside
    return elementwise(ops.SelectParameters("", out_qs=[whole.qtype]), is_inside, part, whole) if is_inside else part


def _clamped(indexes: Value, last: int) -> Value:
    return elementwise(ops.MinOpParameters(""), elementwise(ops.MaxOpParameters(""), indexes, 0), last)
