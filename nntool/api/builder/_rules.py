"""NumPy's rules on values. NumPy itself checks the arguments, on a stand-in that has the shape and no data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.building import Value, arithmetic, expansions, moves
from nntool.graph.ops.reductions import ReductionParameters
from nntool.graph.parameters import check_size


def stand_in(x: Value) -> Array:
    return np.broadcast_to(np.False_, x.shape)


def integers(given: Any) -> Array:
    array = np.asarray(given)
    if array.size and array.dtype.kind not in "iu":
        raise NNToolError(f"needs integers, not {given!r}")
    return array.astype(np.int64)


def reshape(x: Value, shape: Any) -> Value:
    return moves.reshape(x, np.reshape(stand_in(x), shape).shape)


def transpose(x: Value, axes: Any) -> Value:
    np.transpose(stand_in(x), axes)
    return moves.transpose(x, None if axes is None else normalize_axis_tuple(axes, x.rank))


def swapaxes(x: Value, first: int, second: int) -> Value:
    order = list(range(x.rank))
    np.swapaxes(stand_in(x), first, second)
    order[first], order[second] = order[second], order[first]
    return moves.transpose(x, order)


def repeat(x: Value, repeats: Any, axis: int | None) -> Value:
    if axis is None or not x.rank:
        x, axis = moves.reshape(x, [x.size]), axis or 0
    axis, counts = normalize_axis_index(axis, x.rank), integers(repeats)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if counts.ndim > 1 or counts.size not in (1, size) or counts.min(initial=0) < 0:
        raise NNToolError(f"needs one count, or one for each of {size} entries, and none negative (found {repeats!r})")
    counts = np.broadcast_to(counts, size)
    shape = [*before, sum(counts.tolist()), *after]
    check_size([each or 1 for each in shape])
    if np.ptp(counts):
        return moves.take(x, x.builder.constant(np.arange(size).repeat(counts)), axis)
    if size == 1:
        return expansions.broadcast_to(x, shape)
    rows = moves.reshape(x, [math.prod(before) * size, 1, math.prod(after)])
    return moves.reshape(expansions.tile(rows, [1, int(counts[0]), 1]), shape)


def tile(x: Value, reps: Any) -> Value:
    return expansions.tile(x, np.atleast_1d(integers(reps)).tolist())


def split(x: Value, indices_or_sections: Any, axis: int) -> list[Value]:
    axis = normalize_axis_index(axis, x.rank)
    size, cuts = x.shape[axis], integers(indices_or_sections)
    if not cuts.ndim:
        if cuts < 1 or size % cuts:
            raise NNToolError(f"axis {axis} of size {size} does not divide into {cuts} equal sections")
        return moves.split(x, [size // int(cuts)] * int(cuts), axis)
    slices = list(map(slice, [None, *cuts.tolist()], [*cuts.tolist(), None]))
    sizes = [len(range(size)[each]) for each in slices]
    if sum(sizes) == size:
        return moves.split(x, sizes, axis)
    return [moves.slice_axis(x, axis, each) for each in slices]  # they overlap


def reduce(x: Value, kind: type[ReductionParameters], axis: Any, keepdims: bool) -> Value:
    np.sum(np.zeros((1,) * x.rank), axis)
    axes = None if axis is None or not x.rank else normalize_axis_tuple(axis, x.rank)
    return arithmetic.reduce(kind, x, axes, bool(keepdims))


def tensordot(a: Value, b: Value, axes: Any) -> Value:
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed_a, summed_b = (normalize_axis_tuple(each, x.rank) for each, x in zip(pair, (a, b), strict=True))
    if moves.permuted(a.shape, summed_a) != moves.permuted(b.shape, summed_b):
        raise NNToolError(f"axes {summed_a} of shape {a.shape} do not match axes {summed_b} of shape {b.shape}")
    left = "abcdef"[: a.rank]
    shared = dict(zip(summed_b, moves.permuted(left, summed_a), strict=True))
    right = "".join(shared.get(axis, "uvwxyz"[axis]) for axis in range(b.rank))
    return expansions.einsum(f"{left},{right}", a, b)


def concatenate(parts: Sequence[Value], axis: int | None) -> Value:
    if len({part.dtype for part in parts}) > 1:
        raise NNToolError("the tensors must have one type (found float32 and int32)")
    if axis is None:
        parts, axis = [moves.reshape(part, [part.size]) for part in parts], 0
    return moves.concatenate(parts, normalize_axis_index(axis, parts[0].rank))


def stack(parts: Sequence[Value], axis: int) -> Value:
    if len({part.shape for part in parts}) > 1:
        raise NNToolError(f"the tensors must have one shape (found {', '.join(str(part.shape) for part in parts)})")
    return concatenate([moves.expand_dims(part, [axis]) for part in parts], axis)


def pad(x: Value, pad_width: Any, mode: str, value: float) -> Value:
    pairs = np.broadcast_to(integers(pad_width), (x.rank, 2)).tolist()
    if np.ndim(value) or (value and mode != "constant"):
        raise NNToolError("constant_values must be one number, and is only for the mode constant")
    return moves.pad(x, tuple(map(tuple, pairs)), mode, x.dtype.type(value).item() or None)


def take(x: Value, indices: Value, axis: int | None) -> Value:
    return moves.take(x, indices, axis) if axis is not None else moves.take(moves.reshape(x, [-1]), indices, 0)


def index(x: Value, places: Value | None, key: tuple[Any, ...], place: int) -> Value:
    """`places`, if given, is an array of indexes that stands at `key[place]`, which holds a whole slice."""
    shape = stand_in(x)[key].shape
    spare = x.rank - sum(each is not None and each is not ... for each in key)
    slices = [part for each in key if each is not None for part in ([slice(None)] * spare if each is ... else [each])]
    x = moves.reshape(moves.index(x, slices), shape)
    return x if places is None else moves.take(x, places, sum(spare if each is ... else 1 for each in key[:place]))
