"""Moves the elements of values, with NumPy's names. Each function works in the order in which its input is stored."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from nntool.graph import Array, Dim, DimError, Parameters, QType
from nntool.graph.building.builder import Shape, Value, inverse, merged_runs, nearest_order, runs_by_axis
from nntool.graph.ops.layout import ConcatParameters, MirrorPadParameters, Padding, PadParameters, checked_axis
from nntool.graph.ops.slices import (
    GatherParameters,
    SplitParameters,
    StridedSliceParameters,
    TileParameters,
    UpdateSliceParameters,
)

Item = TypeVar("Item")


def checked_axes(axes: Sequence[int], rank: int) -> Shape:
    """Returns distinct axes, which may count from the end, as counted from the start."""
    result = tuple(checked_axis(axis, rank) for axis in axes)
    if len(set(result)) < len(result):
        raise DimError(f"an axis is repeated in {list(axes)}")
    return result


def permuted(items: Sequence[Item], order: Sequence[int]) -> tuple[Item, ...]:
    """Returns the items at the places that `order` lists."""
    return tuple(items[axis] for axis in order)


def transpose(x: Value, axes: Sequence[int] | None = None) -> Value:
    """Permutes the axes, or reverses them. It adds a node only if an earlier reshape is in the way."""
    order = checked_axes(range(x.rank)[::-1] if axes is None else axes, x.rank)
    if len(order) != x.rank:
        raise DimError(f"{list(order)} is not an order of the axes of shape {x.dim}")
    if order == tuple(range(x.rank)):
        return x
    if x.constant is not None:
        channel = x.qtype.quantized_dimension
        return _constant(x, x.constant.transpose(order), None if channel is None else order.index(channel))
    runs = runs_by_axis(x.runs, x.shape)
    if runs is None:
        return transpose(x.builder.in_order(x), order)
    moved = merged_runs(run for axis in order for run in runs[axis])
    return replace(x, shape=permuted(x.shape, order), runs=moved, order=permuted(inverse(order), x.order))


def reshape(x: Value, shape: Sequence[int]) -> Value:
    """Gives the elements another shape, in which one size may be -1. It adds no node."""
    fixed = math.prod(size for size in shape if size != -1)
    sizes = tuple(x.size // max(fixed, 1) if size == -1 else operator.index(size) for size in shape)
    if list(shape).count(-1) > bool(fixed) or min(sizes, default=0) < 0 or math.prod(sizes) != x.size:
        raise DimError(f"an input of shape {x.dim} cannot be reshaped to {list(shape)}")
    if sizes == x.shape:
        return x
    if x.constant is None:
        return replace(x, shape=sizes, order=nearest_order(x.runs, sizes))
    places = [(math.prod(sizes[:axis]), size) for axis, size in enumerate(sizes)]
    channel = x.qtype.quantized_dimension
    place = None if channel is None else (math.prod(x.shape[:channel]), x.shape[channel])
    if place is None or place in places:
        return _constant(x, x.constant.reshape(sizes), places.index(place) if place else None)
    return reshape(_with_one_scale(x), sizes)


def squeeze(x: Value, axes: Sequence[int] | None = None) -> Value:
    """Drops the given axes of size 1, or all of them."""
    dropped = [axis for axis, size in enumerate(x.shape) if size == 1] if axes is None else checked_axes(axes, x.rank)
    if any(x.shape[axis] != 1 for axis in dropped):
        raise DimError(f"axes {list(dropped)} of shape {x.dim} are not all of size 1")
    kept = [axis for axis in range(x.rank) if axis not in dropped]
    order = tuple(kept.index(axis) for axis in x.order if axis in kept)
    result = reshape(x, permuted(x.shape, kept))
    return result if x.constant is not None else replace(result, order=order)


def expand_dims(x: Value, axes: Sequence[int]) -> Value:
    """Inserts axes of size 1 at the given places of the result."""
    added, sizes = checked_axes(axes, x.rank + len(axes)), iter(x.shape)
    return reshape(x, [1 if axis in added else next(sizes) for axis in range(x.rank + len(axes))])


def with_rank(x: Value, rank: int) -> Value:
    """Puts axes of size 1 in front, as broadcasting does."""
    return expand_dims(x, range(rank - x.rank))


def index(x: Value, slices: Sequence[slice | int]) -> Value:
    """Applies a slice or an index to each leading axis. An index drops its axis."""
    if len(slices) > x.rank:
        raise DimError(f"a tensor with {x.rank} axes cannot take {len(slices)} indexes")
    whole = [*slices, *[slice(None)] * (x.rank - len(slices))]
    ranges = [_range(wanted, size) for wanted, size in zip(whole, x.shape, strict=True)]
    if x.constant is not None:
        x = _with_one_scale(x)
        return _constant(x, np.asarray(x.constant)[*slices, ...])
    if not all(ranges):
        x = x.builder.constant(np.empty([len(picked) for picked in ranges], x.dtype), x.qtype)
    elif ranges != [range(size) for size in x.shape]:
        stored = permuted(ranges, x.order)
        (x,) = _as_stored(StridedSliceParameters("", indexes=stored, shape=tuple(map(len, stored))), x)
    return squeeze(x, [axis for axis, wanted in enumerate(whole) if not isinstance(wanted, slice)])


def slice_axis(x: Value, axis: int, wanted: slice) -> Value:
    """Slices one axis, which is counted from the start."""
    return index(x, [*[slice(None)] * axis, wanted])


def split(x: Value, sizes: Sequence[int], axis: int) -> list[Value]:
    """Splits an axis into parts of the given sizes."""
    axis = checked_axis(axis, x.rank)
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise DimError(f"axis {axis} of shape {x.dim} does not split into {list(sizes)}")
    if x.constant is None and len(sizes) > 1 and all(sizes):
        return _as_stored(SplitParameters("", axis=x.order.index(axis), sizes=tuple(sizes)), x)
    ends = np.cumsum(sizes, dtype=int).tolist()
    return [slice_axis(x, axis, slice(end - size, end)) for end, size in zip(ends, sizes, strict=True)]


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    """Joins values along an axis. Some of them may be empty."""
    if not parts:
        raise DimError("there is nothing to concatenate")
    whole = Dim.combine([part.dim for part in parts], axis)
    parts = [part for part in parts if part.size] or parts
    builder, known = parts[0].builder, [part.constant for part in parts if part.constant is not None]
    if len(known) == len(parts) and len({part.qtype for part in parts}) == 1 and not parts[0].qtype.is_per_channel:
        builder.count_constant_work(whole.size())
        return builder.constant(np.concatenate(known, axis), parts[0].qtype)
    if len(parts) == 1:
        return parts[0]
    order = leader(parts).order
    return _as_stored(ConcatParameters("", axis=order.index(axis % len(order))), *parts)[0]


def update_slice(x: Value, new: Value, start: Sequence[int]) -> Value:
    """Writes a value of the same rank over a part of another."""
    return _as_stored(UpdateSliceParameters("", start=permuted(start, leader([x, new]).order)), x, new)[0]


def pad(x: Value, padding: Padding, mode: str = "constant", value: float | None = None) -> Value:
    """Pads in NumPy's mode constant, reflect, symmetric, edge or wrap. `value` is as stored; None is real zero."""
    if len(padding) != x.rank or min((size for pair in padding for size in pair), default=0) < 0:
        raise DimError(f"the padding {list(padding)} does not fit an input of shape {x.dim}")
    if not any(map(any, padding)):
        return x
    stored = permuted([(int(before), int(after)) for before, after in padding], x.order)
    if mode == "constant":
        return _as_stored(PadParameters("", padding=stored, value=value), x)[0]
    is_short = all(max(pair) < size + (mode == "symmetric") for pair, size in zip(padding, x.shape, strict=True))
    if mode in ("reflect", "symmetric") and is_short:
        return _as_stored(MirrorPadParameters("", padding=stored, repeats_edge=mode == "symmetric"), x)[0]
    if mode not in ("reflect", "symmetric", "edge", "wrap"):
        raise DimError(f"there is no padding mode {mode!r}")
    for axis, pair in enumerate(padding):
        if any(pair):
            x.builder.count_constant_work(x.shape[axis] + sum(pair))
            places = np.pad(np.arange(x.shape[axis]), pair, cast(Any, mode))
            x = take(x, x.builder.constant(places), axis)
    return x


def tile(x: Value, multiples: Sequence[int]) -> Value:
    """Repeats the value along each axis, by a count for each."""
    if all(count == 1 for count in multiples):
        return x
    return _as_stored(TileParameters("", multiples=permuted([*map(operator.index, multiples)], x.order)), x)[0]


def take(x: Value, indices: Value, axis: int) -> Value:
    """Gathers along an axis.

    Constant indices may count from the end. Computed ones that lie outside the axis take the nearest entry.
    """
    axis = checked_axis(axis, x.rank)
    size = x.shape[axis]
    if indices.dtype.kind not in "iu":
        raise DimError(f"indices must be integers, not {indices.dtype}")
    if indices.constant is not None:
        if indices.size and not -size <= int(indices.constant.min()) <= int(indices.constant.max()) < size:
            raise DimError(f"an index lies outside axis {axis} of shape {x.dim}")
        places = (indices.constant.astype(np.int64) % max(size, 1)).astype(np.int32)
        shape = [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]]
        if x.constant is not None:
            x.builder.count_constant_work(math.prod(shape))
            x = _with_one_scale(x)
            return _constant(x, np.take(np.asarray(x.constant), places, axis))
        if (regular := _as_slice(places.ravel())) is not None:
            return reshape(slice_axis(x, axis, regular), shape)
        indices = x.builder.constant(places)
    order = x.order if indices.rank == 1 else tuple(range(x.rank))
    (result,) = x.builder.add(GatherParameters("", axis=order.index(axis)), transpose(x, order), indices)
    return transpose(result, inverse(order)) if indices.rank == 1 else result


def last_axis_as_stored(x: Value) -> tuple[Value, Array]:
    """Returns `x[..., places]` and the places, which undo a flattening's transpose, for weights to follow."""
    runs = None if x.constant is not None else runs_by_axis(x.runs, x.shape)
    if not runs or len(runs[-1]) < 2:
        return x, np.arange(x.shape[-1])
    order = sorted(range(len(runs[-1])), key=lambda index: -runs[-1][index].stride)
    places = np.arange(x.shape[-1]).reshape([run.size for run in runs[-1]]).transpose(order).ravel()
    return replace(x, runs=merged_runs(run for axis in [*runs[:-1], permuted(runs[-1], order)] for run in axis)), places


def leader(values: Sequence[Value]) -> Value:
    """Returns the value whose order of axes the others take.

    That is the largest that is computed, and of those one that is no input or tile.
    """

    def has_reason(x: Value) -> bool:
        return bool(x.source and x.source[0].in_qs and not isinstance(x.source[0], TileParameters))

    return max(values, key=lambda x: (x.source is not None, x.size, has_reason(x)))


def _as_stored(node: Parameters, *inputs: Value) -> list[Value]:
    """Adds a node that keeps the rank, and whose attributes count axes in the leader's order."""
    order = leader(inputs).order
    results = inputs[0].builder.add(node, *(transpose(value, order) for value in inputs))
    return [transpose(result, inverse(order)) for result in results]


def _range(wanted: slice | int, size: int) -> range:
    try:
        found = range(size)[wanted]
    except (IndexError, ValueError):
        raise DimError(f"an axis of size {size} cannot be indexed by {wanted}") from None
    found = found if isinstance(found, range) else range(found, found + 1)
    return range(found[0], found[0] + 1) if len(found) == 1 else found


def _as_slice(places: Array) -> slice | None:
    if not places.size:
        return slice(0)
    step = int(places[1] - places[0]) if places.size > 1 else 1
    if not step or np.any(np.diff(places) != step):
        return None
    stop = int(places[-1]) + step
    return slice(int(places[0]), None if stop < 0 else stop, step)


def _constant(like: Value, stored: Array, channel_axis: int | None = None) -> Value:
    return like.builder.constant(stored, QType(like.dtype, like.qtype.scale, like.qtype.zero_point, channel_axis))


def _with_one_scale(x: Value) -> Value:
    """Dequantizes a constant that has a scale for each channel."""
    return x.builder.constant(x.qtype.dequantize(np.asarray(x.constant))) if x.qtype.is_per_channel else x
