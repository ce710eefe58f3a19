"""Implements NumPy's functions on tensors.

Each records a rule on values, in which NumPy itself checks the arguments, on a stand-in that has the shape and no data.
Those that the package does not export are reached through NumPy's own.
"""

import builtins
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import ArrayLike, DTypeLike

from nntool.api.builder._recording import (
    batch_size,
    checked_dtype,
    checked_integers,
    dense_array,
    record,
    record_all,
    refusing,
)
from nntool.api.builder._tensor import COUNTERPARTS, Axes, Operand, Tensor, implements
from nntool.errors import NNToolError
from nntool.graph import Array, Parameters, QType
from nntool.graph.building import Value, expansions, moves
from nntool.graph.building.arithmetic import elementwise, reduce
from nntool.graph.ops import Activation, ReluActivationParameters, activations, binary, maths, reductions
from nntool.graph.ops.quantize import CastParameters
from nntool.graph.parameters import check_size

PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
Sizes = int | Sequence[int | None]

# In integers, these nodes do not give what NumPy does.
_FRACTIONAL = (binary.MatrixDivParameters, binary.PowOpParameters, reductions.GlobalAveragePoolParameters)


@implements(np.reshape)
def reshape(a: Tensor, shape: Sizes) -> Tensor:
    """Gives a tensor another shape, as `np.reshape` does. None stands for its own open size, or else for the batch."""
    return record("reshape", lambda x, sizes: _reshaped_by(np.reshape, x, _bound(sizes, a, x)), [a], shape)


@implements(np.broadcast_to)
def broadcast_to(array: Tensor, shape: Sizes) -> Tensor:
    """Repeats a tensor along its axes of size 1, as `np.broadcast_to` does. None in `shape` is as in `reshape`."""
    return record("broadcast_to", lambda x, sizes: expansions.broadcast_to(x, _bound(sizes, array, x)), [array], shape)


@implements(np.transpose)
def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """Permutes the axes of a tensor, or by default reverses them, as `np.transpose` does."""
    return record("transpose", _transposed, [a], axes)


def _transposed(x: Value, axes: Any) -> Value:
    np.transpose(_stand_in(x), axes)
    return moves.transpose(x, None if axes is None else normalize_axis_tuple(axes, x.rank))


@implements(np.repeat)
def repeat(a: Tensor, repeats: int | Sequence[int], axis: int | None = None) -> Tensor:
    """Repeats each entry along an axis, or of the flattened tensor, as `np.repeat` does."""
    return record("repeat", _repeated, [a], repeats, axis)


def _repeated(x: Value, repeats: Any, axis: int | None) -> Value:
    if axis is None or not x.rank:
        x, axis = moves.reshape(x, [x.size]), axis or 0
    axis, counts = normalize_axis_index(axis, x.rank), checked_integers(repeats)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if counts.ndim > 1 or counts.size not in (1, size) or counts.min(initial=0) < 0:
        raise NNToolError(f"needs one count, or one for each of {size} entries, and none negative (found {repeats!r})")
    counts = np.broadcast_to(counts, size)
    shape = [*before, builtins.sum(counts.tolist()), *after]
    check_size([extent or 1 for extent in shape])
    if np.ptp(counts):
        return moves.take(x, x.builder.constant(np.arange(size).repeat(counts)), axis)
    if size == 1:
        return expansions.broadcast_to(x, shape)
    rows = moves.reshape(x, [math.prod(before) * size, 1, math.prod(after)])
    return moves.reshape(expansions.tile(rows, [1, int(counts[0]), 1]), shape)


@implements(np.tile)
def tile(A: Tensor, reps: int | Sequence[int]) -> Tensor:
    """Repeats a whole tensor `reps` times along each axis, as `np.tile` does."""
    return record("tile", lambda x, n: expansions.tile(x, np.atleast_1d(checked_integers(n)).tolist()), [A], reps)


@implements(np.split)
def split(ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Returns a tuple of equal parts, or of the parts between the given indexes, as `np.split` does."""
    return record_all("split", _parts, [ary], indices_or_sections, axis)


def _parts(x: Value, indices_or_sections: Any, axis: int) -> list[Value]:
    axis = normalize_axis_index(axis, x.rank)
    size, cuts = x.shape[axis], checked_integers(indices_or_sections)
    if not cuts.ndim:
        if cuts < 1 or size % cuts:
            raise NNToolError(f"axis {axis} of size {size} does not divide into {cuts} equal sections")
        return moves.split(x, [size // int(cuts)] * int(cuts), axis)
    slices = list(map(slice, [None, *cuts.tolist()], [*cuts.tolist(), None]))
    sizes = [len(range(size)[part]) for part in slices]
    if builtins.sum(sizes) == size:
        return moves.split(x, sizes, axis)
    return [moves.slice_axis(x, axis, part) for part in slices]  # they overlap


@implements(np.sum)
def sum(a: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Sums over some axes, or by default over all, as `np.sum` does. A sum of int32 is int32."""
    return record("sum", _reduced, [a], reductions.GlobalSumPoolParameters, axis, keepdims)


def _reduced(x: Value, kind: type[reductions.ReductionParameters], axis: Any, keepdims: bool) -> Value:
    np.sum(np.zeros((1,) * x.rank), axis)
    axes = None if axis is None or not x.rank else normalize_axis_tuple(axis, x.rank)
    return reduce(kind, x, axes, bool(keepdims))


@implements(np.matmul)
def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    """Multiplies matrices, as `np.matmul` and `@` do. With one constant matrix, it is a dense layer."""
    return record("matmul", expansions.matmul, [x1, x2])


@implements(np.tensordot)
def tensordot(a: Operand, b: Operand, axes: int | Sequence[int | Sequence[int]] = 2) -> Tensor:
    """Sums the products of two tensors over pairs of their axes, as `np.tensordot` does."""
    return record("tensordot", _contracted, [a, b], axes)


def _contracted(a: Value, b: Value, axes: Any) -> Value:
    pair = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    summed_a, summed_b = (normalize_axis_tuple(own, x.rank) for own, x in zip(pair, (a, b), strict=True))
    if moves.permuted(a.shape, summed_a) != moves.permuted(b.shape, summed_b):
        raise NNToolError(f"axes {summed_a} of shape {a.shape} do not match axes {summed_b} of shape {b.shape}")
    left = "abcdef"[: a.rank]
    shared = dict(zip(summed_b, moves.permuted(left, summed_a), strict=True))
    right = "".join(shared.get(axis, "uvwxyz"[axis]) for axis in range(b.rank))
    return expansions.einsum(f"{left},{right}", a, b)


@implements(np.einsum)
def einsum(subscripts: str, /, *operands: Operand, optimize: object = False) -> Tensor:
    """Computes an Einstein sum, as `np.einsum` does. It takes one or two operands, so `optimize` has no effect."""
    return record("einsum", lambda *values: expansions.einsum(subscripts, *values), operands)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Operand], /, axis: int | None = 0) -> Tensor:
    """Joins tensors of one type along an axis, as `np.concatenate` does."""
    return record("concatenate", lambda *parts: _concatenated(parts, axis), list(arrays))


def _concatenated(parts: Sequence[Value], axis: int | None) -> Value:
    if len({part.dtype for part in parts}) > 1:
        raise NNToolError("the tensors must have one type (found float32 and int32)")
    if axis is None:
        parts, axis = [moves.reshape(part, [part.size]) for part in parts], 0
    return moves.concatenate(parts, normalize_axis_index(axis, parts[0].rank))


@implements(np.pad)
def pad(array: Tensor, pad_width: ArrayLike, mode: PadMode = "constant", *, constant_values: float = 0) -> Tensor:
    """Pads a tensor as `np.pad` does, in the mode constant, edge, reflect, symmetric or wrap, with one constant."""
    return record("pad", _padded, [array], pad_width, mode, constant_values)


def _padded(x: Value, pad_width: Any, mode: str, value: float) -> Value:
    pairs = np.broadcast_to(checked_integers(pad_width), (x.rank, 2)).tolist()
    if np.ndim(value) or (value and mode != "constant"):
        raise NNToolError("constant_values must be one number, and is only for the mode constant")
    return moves.pad(x, tuple(map(tuple, pairs)), mode, x.dtype.type(value).item() or None)


@implements(np.stack)
def stack(arrays: Sequence[Operand], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis, as `np.stack` does."""
    return record("stack", lambda *parts: _stacked(parts, axis), list(arrays))


def _stacked(parts: Sequence[Value], axis: int) -> Value:
    if len({part.shape for part in parts}) > 1:
        raise NNToolError(f"the tensors must have one shape (found {', '.join(str(part.shape) for part in parts)})")
    return _concatenated([moves.expand_dims(part, [axis]) for part in parts], axis)


@implements(np.swapaxes)
def _swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    return record("swapaxes", _swapped, [a], axis1, axis2)


def _swapped(x: Value, first: int, second: int) -> Value:
    order = list(range(x.rank))
    np.swapaxes(_stand_in(x), first, second)
    order[first], order[second] = order[second], order[first]
    return moves.transpose(x, order)


@implements(np.squeeze)
def _squeeze(a: Tensor, axis: Axes = None) -> Tensor:
    """Drops axes of size 1. A batch axis stays, even if it is bound to 1."""
    axes = tuple(place for place, size in enumerate(a.shape) if size == 1) if axis is None else axis
    return record("squeeze", lambda x: _reshaped_by(np.squeeze, x, axes), [a])


@implements(np.expand_dims)
def expand_dims(a: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Adds axes of size 1, as `np.expand_dims` does."""
    return record("expand_dims", lambda x, places: _reshaped_by(np.expand_dims, x, places), [a], axis)


@implements(np.take)
def take(a: Tensor, indices: Operand, axis: int | None = None) -> Tensor:
    """Picks entries along an axis, as `np.take` does."""
    return record("take", _taken, [a, _indexes(a, indices)], axis)


def _taken(x: Value, indices: Value, axis: int | None) -> Value:
    return moves.take(x, indices, axis) if axis is not None else moves.take(moves.reshape(x, [-1]), indices, 0)


@implements(operator.getitem)
def _getitem(a: Tensor, key: Any) -> Tensor:
    parts = list(key) if isinstance(key, tuple) else [key]
    others = [place for place, part in enumerate(parts) if not isinstance(part, slice | type(None) | type(...))]
    if all(isinstance(parts[place], Integral) and not isinstance(parts[place], bool) for place in others):
        return record("index", _indexed, [a], tuple(parts), 0, optional=[None])
    if len(others) > 1:
        raise NNToolError("index: an array of indexes cannot stand beside another, or beside an integer")
    places, parts[others[0]] = _indexes(a, parts[others[0]]), slice(None)
    return record("index", _indexed, [a, places], tuple(parts), others[0])


def _indexed(x: Value, places: Value | None, key: tuple[Any, ...], place: int) -> Value:
    """Does `x[key]`. `places`, if given, is an array of indexes that stands for the whole slice at `key[place]`."""
    shape = _stand_in(x)[key].shape
    spare = x.rank - builtins.sum(item is not None and item is not ... for item in key)
    slices = [part for item in key if item is not None for part in ([slice(None)] * spare if item is ... else [item])]
    x = moves.reshape(moves.index(x, slices), shape)
    return (
        x
        if places is None
        else moves.take(x, places, builtins.sum(spare if item is ... else 1 for item in key[:place]))
    )


def _bound(shape: Any, tensor: Tensor, value: Value) -> list[Any]:
    """Replaces None in a shape by the tensor's own open size or, if it has none, by the batch size."""
    sizes = list(shape) if np.iterable(shape) else [shape]
    own = {size for size, promised in zip(value.shape, tensor.shape, strict=True) if promised is None}
    if shape is None or (None in sizes and len(own) > 1):
        raise NNToolError(f"it is not clear what None stands for in {shape}, for a tensor of shape {tensor.shape}")
    return [max(own, default=batch_size(value)) if size is None else size for size in sizes]


def _indexes(a: Tensor, indices: Any) -> Tensor:
    if isinstance(indices, Tensor):
        return indices
    with refusing("index"):
        dense_array(indices)
        return a._builder.constant(checked_integers(indices))


def _stand_in(x: Value) -> Array:
    """Returns an array with a value's shape that takes no memory."""
    return np.broadcast_to(np.False_, x.shape)


def _reshaped_by(function: Callable[[Array, Any], Array], x: Value, argument: object) -> Value:
    return moves.reshape(x, function(_stand_in(x), argument).shape)


@implements(np.astype)
def _astype(x: Tensor, dtype: DTypeLike, /) -> Tensor:
    with refusing("astype"):
        qtype = QType(checked_dtype(dtype))
    if x.dtype == qtype.dtype:
        return x
    return record("astype", lambda x: elementwise(CastParameters("", out_qs=[qtype]), x), [x])


@implements(np.clip)
def clip(a: Tensor, a_min: Operand | None = None, a_max: Operand | None = None) -> Tensor:
    """Limits each element to the bounds that are given, as `np.clip` does."""
    low, high = -np.inf if a_min is None else a_min, np.inf if a_max is None else a_max
    if isinstance(low, Real) and isinstance(high, Real) and float(low) < float(high) and a.dtype.kind == "f":
        bounds = Activation(float(low), float(high))
        return record("clip", lambda x: elementwise(ReluActivationParameters("", activation=bounds), x), [a])
    raised = a if a_min is None else maximum(a, a_min)
    return raised if a_max is None else minimum(raised, a_max)


@implements(np.square)
def _square(x: Tensor, /) -> Tensor:
    return _multiply(x, x)


@implements(np.power)
def _power(x1: Operand, x2: Operand, /) -> Tensor:
    """Raises to a power. Squares and roots get their own nodes, which have an integer form that other powers lack."""
    if isinstance(x2, Real) and float(x2) in (2, 0.5):
        return _multiply(x1, x1) if x2 == 2 else sqrt(x1)
    return _float_power(x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """Returns the larger of each pair of elements."""
    return COUNTERPARTS[np.maximum](x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """Returns the smaller of each pair of elements."""
    return COUNTERPARTS[np.minimum](x1, x2)


def sqrt(x: Operand, /) -> Tensor:
    """Returns the square root of each element."""
    return COUNTERPARTS[np.sqrt](x)


def exp(x: Operand, /) -> Tensor:
    """Returns e to the power of each element."""
    return COUNTERPARTS[np.exp](x)


def log(x: Operand, /) -> Tensor:
    """Returns the natural logarithm of each element."""
    return COUNTERPARTS[np.log](x)


def _check_type(kind: type[Parameters], x: Value) -> None:
    if kind in _FRACTIONAL and x.dtype.kind != "f":
        raise NNToolError("tensors must be float32 (found int32): convert with astype")


def _ufunc(ufunc: np.ufunc, kind: type[Parameters]) -> Callable[..., Tensor]:
    def rule(*values: Value) -> Value:
        _check_type(kind, values[0])
        return elementwise(kind(""), *values)

    return lambda *operands: record(ufunc.__name__, rule, operands)


def _reduction(name: str, kind: type[reductions.ReductionParameters]) -> Callable[..., Tensor]:
    def rule(x: Value, axis: Axes, keepdims: bool) -> Value:
        _check_type(kind, x)
        return _reduced(x, kind, axis, keepdims)

    return lambda a, axis=None, *, keepdims=False: record(name, rule, [a], axis, keepdims)


def _registered(ufunc: np.ufunc, kind: type[Parameters]) -> Callable[..., Tensor]:
    return implements(ufunc)(_ufunc(ufunc, kind))


_float_power = _ufunc(np.power, binary.PowOpParameters)
_multiply = _registered(np.multiply, binary.MatrixMulParameters)
_registered(np.maximum, binary.MaxOpParameters)
_registered(np.minimum, binary.MinOpParameters)
_registered(np.sqrt, maths.SqrtOpParameters)
_registered(np.add, binary.MatrixAddParameters)
_registered(np.subtract, binary.MatrixSubParameters)
_registered(np.divide, binary.MatrixDivParameters)
_registered(np.negative, maths.NegOpParameters)
_registered(np.absolute, maths.AbsOpParameters)
_registered(np.exp, maths.ExpOpParameters)
_registered(np.log, maths.LogOpParameters)
_registered(np.tanh, activations.TanHActivationParameters)
implements(np.mean)(_reduction("mean", reductions.GlobalAveragePoolParameters))
implements(np.max, np.amax)(_reduction("max", reductions.GlobalMaxPoolParameters))
implements(np.min, np.amin)(_reduction("min", reductions.GlobalMinPoolParameters))
