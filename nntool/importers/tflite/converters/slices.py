"""Converts the operators that take, repeat or replace parts of a tensor."""

import math
from collections.abc import Sequence

import numpy as np

from nntool.graph import Array, Dim, QType, ops
from nntool.graph.building.updates import updated_at
from nntool.graph.ops import (
    GatherParameters,
    ReshapeParameters,
    SplitParameters,
    UpdateSliceParameters,
)
from nntool.graph.ops.layout import checked_axis
from nntool.importers.errors import UnsupportedError, check_scatter_work
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.composition import composed
from nntool.importers.tflite.converters.base import (
    Conversion,
    Uint8,
    add_if_needed,
    checked,
    converts,
    empty,
    known,
    moves,
    one_integer,
)
from nntool.importers.tflite.tensors import Operand

_INDEX = QType(np.int32)


def _for_each_axis(call: OperatorCall, index: int, role: str) -> list[int]:
    """Returns an integer for each axis of the first input."""
    values = call.integers(index, role)
    if len(values) != call.input(0).dim.rank:
        raise call.invalid(f"the {role} {values} does not fit an input of shape {call.input(0).dim}")
    return values


def _sliced(call: OperatorCall, indexes: Sequence[range], shape: Sequence[int] | None = None) -> Conversion:
    return {"indexes": tuple(indexes), "shape": tuple(map(len, indexes) if shape is None else shape)}, [call.input(0)]


@moves("SLICE", note="Constant start and size")
def _slice(call: OperatorCall) -> Conversion:
    starts, lengths = _for_each_axis(call, 1, "start"), _for_each_axis(call, 2, "size")
    indexes = []
    for start, length, size in zip(starts, lengths, call.input(0).dim, strict=True):
        stop = size if length == -1 else start + length
        if not 0 <= start <= stop <= size:
            raise call.invalid(f"a slice of size {lengths} at {starts} does not fit shape {call.input(0).dim}")
        indexes.append(range(start, stop))
    return _sliced(call, indexes)


@moves("STRIDED_SLICE", note="All masks; constant bounds and strides")
def _strided_slice(call: OperatorCall) -> Conversion:
    def has(mask: str, position: int) -> bool:
        return bool(call.option(f"{mask}Mask") >> position & 1)

    dim = call.input(0).dim
    starts, ends, strides = (call.integers(index, role) for index, role in enumerate(("start", "end", "stride"), 1))
    ellipses = [position for position in range(len(starts)) if has("Ellipsis", position)]
    named = sum(not has("Ellipsis", position) and not has("NewAxis", position) for position in range(len(starts)))
    if not len(starts) == len(ends) == len(strides) or len(ellipses) > 1 or named > dim.rank:
        raise call.invalid(f"start {starts}, end {ends} and stride {strides} do not slice shape {dim}")

    indexes: list[range] = []
    shape: list[int] = []
    for position, (start, end, stride) in enumerate(zip(starts, ends, strides, strict=True)):
        if position in ellipses:
            skipped = dim.shape[len(indexes) :][: dim.rank - named]
            indexes += map(range, skipped)
            shape += skipped
            continue
        if has("NewAxis", position):
            shape.append(1)
            continue
        if stride == 0:
            raise call.invalid("a stride is 0")
        whole = range(dim[len(indexes)])
        first = whole[None if has("Begin", position) else start :: stride].start
        if has("ShrinkAxis", position):
            if first not in whole:
                raise call.invalid(f"axis {len(indexes)} of shape {dim} has no index {start}")
            indexes.append(range(first, first + 1))
        else:
            last = None if has("End", position) else end + (first if call.option("Offset") else 0)
            indexes.append(range(first, whole[:last:stride].stop, stride))
            shape.append(len(indexes[-1]))
    rest = dim.shape[len(indexes) :]
    return _sliced(call, [*indexes, *map(range, rest)], shape + rest)


def _axis(call: OperatorCall, axis: int, dim: Dim) -> int:
    return checked(call, lambda: checked_axis(axis, dim.rank))


@moves("REVERSE_V2", note="Any constant axes")
def _reverse(call: OperatorCall) -> Conversion:
    dim = call.input(0).dim
    axes = [_axis(call, axis, dim) for axis in call.integers(1, "axes")]
    return _sliced(call, [range(size)[:: -1 if axis in axes else 1] for axis, size in enumerate(dim)])


def _parts(
    call: OperatorCall, whole: Operand, axis: int, sizes: list[int], *, drops_axis: bool = False
) -> list[Operand]:
    if len(sizes) != len(call.output_qtypes):
        raise call.invalid(f"it has {len(call.output_qtypes)} outputs for {len(sizes)} parts")
    qtypes = [qtype for qtype, size in zip(call.output_qtypes, sizes, strict=True) if size]
    node = SplitParameters(call.name, out_qs=qtypes, axis=axis, sizes=tuple(filter(None, sizes)), drops_axis=drops_axis)
    parts = iter(call.add(node, [whole]))
    nothing = [0 if index == node.axis else size for index, size in enumerate(whole.dim)]
    return [
        next(parts) if size else empty(call, nothing, qtype)
        for size, qtype in zip(sizes, call.output_qtypes, strict=True)
    ]


@converts("SPLIT", note="Constant axis", uint8=Uint8.EITHER)
def _split(call: OperatorCall) -> list[Operand]:
    whole, count = call.input(1), len(call.output_qtypes)
    axis = _axis(call, one_integer(call, 0, "axis"), whole.dim)
    return _parts(call, whole, axis, [whole.dim[axis] // count] * count)


@converts("SPLIT_V", note="Constant axis and sizes", uint8=Uint8.EITHER)
def _split_v(call: OperatorCall) -> list[Operand]:
    whole, listed = call.input(0), call.array(1, "sizes")
    axis = _axis(call, one_integer(call, 2, "axis"), whole.dim)
    if listed.dtype.kind != "i" or listed.shape != (len(call.output_qtypes),):
        raise call.invalid(f"the sizes should be one integer for each of its {len(call.output_qtypes)} outputs")
    sizes = listed.tolist()
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = whole.dim[axis] - (sum(sizes) + 1)
    return _parts(call, whole, axis, sizes)


@converts("UNPACK", uint8=Uint8.EITHER)
def _unpack(call: OperatorCall) -> list[Operand]:
    return _parts(call, call.input(0), call.option("Axis"), [1] * len(call.output_qtypes), drops_axis=True)


@moves("TILE", note="Constant multiples")
def _tile(call: OperatorCall) -> Conversion:
    return {"multiples": tuple(_for_each_axis(call, 1, "list of multiples"))}, [call.input(0)]


@moves("BROADCAST_TO", note="Constant shape")
def _broadcast_to(call: OperatorCall) -> Conversion:
    dim, shape = call.input(0).dim, call.integers(1, "shape")
    own = [1] * (len(shape) - dim.rank) + dim.shape
    if len(own) != len(shape) or any(size not in (1, wanted) for size, wanted in zip(own, shape, strict=True)):
        raise call.invalid(f"shape {dim} does not broadcast to {shape}")
    multiples = tuple(wanted if size == 1 else 1 for size, wanted in zip(own, shape, strict=True))
    return {"multiples": multiples}, [call.input(0)]


@converts("DYNAMIC_UPDATE_SLICE", note="A computed start takes gathers and a select", uint8=Uint8.EITHER)
def _update_slice(call: OperatorCall) -> list[Operand]:
    whole, part, corner = map(call.input, range(3))
    if corner.value is None:
        return composed(call, updated_at, whole, part, corner)
    places = zip(_for_each_axis(call, 2, "start"), whole.dim, part.dim, strict=False)
    start = tuple(max(min(start, size - length), 0) for start, size, length in places)
    return add_if_needed(call, UpdateSliceParameters(call.name, out_qs=call.output_qtypes, start=start), [whole, part])


def _check_indices(call: OperatorCall, indices: Array, sizes: int | list[int]) -> None:
    if (outside := indices[(indices < 0) | (indices >= np.array(sizes))]).size:
        raise call.invalid(f"index {outside[0]} is outside its input, whose size there is {sizes}")


def _look_up(call: OperatorCall, table: Operand, indices: Operand, axis: int = 0, batch_dims: int = 0) -> list[Operand]:
    node = GatherParameters(call.name, out_qs=call.output_qtypes, axis=axis, batch_dims=batch_dims)
    if table.value is not None and table.qtype.dtype == np.int8 and call.output_qtype.is_float:
        table = table.dequantized()
    results = add_if_needed(call, node, [table, indices])
    if indices.value is not None:
        _check_indices(call, indices.value, table.dim[node.axis])
    return results


@converts("GATHER", note="Any axis and batch axes", uint8=Uint8.EITHER)
def _gather(call: OperatorCall) -> list[Operand]:
    return _look_up(call, call.input(0), call.input(1), call.option("Axis"), call.option("BatchDims"))


@converts("EMBEDDING_LOOKUP", uint8=Uint8.EITHER)
def _embedding_lookup(call: OperatorCall) -> list[Operand]:
    return _look_up(call, call.input(1), call.input(0))


def _row_places(call: OperatorCall, indices: Operand, shape: list[int]) -> tuple[Operand, int, list[int]]:
    """Makes one axis of the indexed ones. Returns each tuple's place along it, its size, and the shape of a row."""
    depth = indices.dim[-1] if indices.dim.rank else 0
    if indices.qtype.dtype.kind != "i" or not 1 <= depth <= len(shape):
        raise call.invalid(
            f"{indices.qtype.dtype} indices of shape {indices.dim} do not fit shape {Dim.unnamed(shape)}"
        )
    strides = np.array([math.prod(shape[axis + 1 : depth]) for axis in range(depth)], np.int32)
    if indices.value is not None:
        _check_indices(call, indices.value, shape[:depth])
        places = known(np.asarray(indices.value @ strides), _INDEX)
    else:
        if indices.qtype != _INDEX:
            (indices,) = call.add(ops.CastParameters(f"{call.name}_indices", out_qs=[_INDEX]), [indices])
        terms = call.add(ops.MatrixMulParameters(f"{call.name}_terms"), [indices, Operand.of(strides)])
        (places,) = call.add(ops.GlobalSumPoolParameters(f"{call.name}_places", axis=(-1,)), terms)
    return places, math.prod(shape[:depth]), shape[depth:]


def _reshaped(call: OperatorCall, operand: Operand, role: str, *shape: int) -> Operand:
    return call.add(ReshapeParameters(f"{call.name}_{role}", shape=shape), [operand])[0]


@converts("GATHER_ND", uint8=Uint8.EITHER)
def _gather_nd(call: OperatorCall) -> list[Operand]:
    places, count, row = _row_places(call, call.input(1), call.input(0).dim.shape)
    return _look_up(call, _reshaped(call, call.input(0), "entries", count, *row), places)


@converts("SCATTER_ND", note="Constant shape; float32 and int32. Slow")
def _scatter_nd(call: OperatorCall) -> list[Operand]:
    """Each row is the sum of the updates that name it."""
    shape, updates = call.integers(2, "shape"), call.input(1)
    if updates.qtype.dtype.name not in ("float32", "int32"):
        raise UnsupportedError(f"the updates must be float32 or int32 (found {updates.qtype.dtype})")
    places, count, row = _row_places(call, call.input(0), shape)
    check_scatter_work(count * updates.dim.size())
    rows = Operand.of(np.arange(count, dtype=np.int32).reshape(-1, 1, 1))
    test = ops.ComparisonParameters(f"{call.name}_is_named", relation="equal", out_qs=[QType(bool)])
    (is_named,) = call.add(test, [rows, _reshaped(call, places, "column", -1, 1)])
    choices = _reshaped(call, updates, "updates", places.dim.size(), math.prod(row)), known(np.zeros(()), updates.qtype)
    terms = call.add(ops.SelectParameters(f"{call.name}_named", out_qs=[updates.qtype]), [is_named, *choices])
    (sums,) = call.add(ops.GlobalSumPoolParameters(call.name, axis=(1,)), terms)
    return [_reshaped(call, sums, "result", *shape)]
