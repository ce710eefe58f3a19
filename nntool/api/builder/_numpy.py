"""NumPy's functions on tensors. Those that the package does not export are reached through NumPy's own."""

import operator
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nntool.api.builder import _rules
from nntool.api.builder._data import dense_array
from nntool.api.builder._recording import Operand, Tensor, batch_size, record, record_all, refusing
from nntool.api.builder._spelling import Axes, implements
from nntool.errors import NNToolError
from nntool.graph.building import Value, expansions, moves
from nntool.graph.ops import reductions

Sizes = int | Sequence[int | None]


@implements(np.reshape)
def reshape(a: Tensor, shape: Sizes) -> Tensor:
    return record("reshape", lambda x, sizes: _rules.reshape(x, _bound(sizes, a, x)), [a], shape)


@implements(np.broadcast_to)
def broadcast_to(array: Tensor, shape: Sizes) -> Tensor:
    return record("broadcast_to", lambda x, sizes: expansions.broadcast_to(x, _bound(sizes, array, x)), [array], shape)


@implements(np.transpose)
def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    return record("transpose", _rules.transpose, [a], axes)


@implements(np.repeat)
def repeat(a: Tensor, repeats: int | Sequence[int], axis: int | None = None) -> Tensor:
    return record("repeat", _rules.repeat, [a], repeats, axis)


@implements(np.tile)
def tile(A: Tensor, reps: int | Sequence[int]) -> Tensor:
    return record("tile", _rules.tile, [A], reps)


@implements(np.split)
def split(ary: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    return record_all("split", _rules.split, [ary], indices_or_sections, axis)


@implements(np.sum)
def sum(a: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return record("sum", _rules.reduce, [a], reductions.GlobalSumPoolParameters, axis, keepdims)


@implements(np.matmul)
def matmul(x1: Operand, x2: Operand, /) -> Tensor:
    return record("matmul", expansions.matmul, [x1, x2])


@implements(np.tensordot)
def tensordot(a: Operand, b: Operand, axes: int | Sequence[int | Sequence[int]] = 2) -> Tensor:
    return record("tensordot", _rules.tensordot, [a, b], axes)


@implements(np.einsum)
def einsum(subscripts: str, /, *operands: Operand, optimize: object = False) -> Tensor:
    """Of one or two operands, so `optimize` has no effect."""
    return record("einsum", lambda *values: expansions.einsum(subscripts, *values), operands)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Operand], /, axis: int | None = 0) -> Tensor:
    return record("concatenate", lambda *parts: _rules.concatenate(parts, axis), list(arrays))


@implements(np.pad)
def pad(array: Tensor, pad_width: ArrayLike, mode: str = "constant", *, constant_values: float = 0) -> Tensor:
    return record("pad", _rules.pad, [array], pad_width, mode, constant_values)


@implements(np.stack)
def _stack(arrays: Sequence[Operand], axis: int = 0) -> Tensor:
    return record("stack", lambda *parts: _rules.stack(parts, axis), list(arrays))


@implements(np.swapaxes)
def _swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    return record("swapaxes", _rules.swapaxes, [a], axis1, axis2)


@implements(np.squeeze)
def _squeeze(a: Tensor, axis: Axes = None) -> Tensor:
    """A batch axis stays, even if it is bound to 1."""
    axes = tuple(place for place, size in enumerate(a.shape) if size == 1) if axis is None else axis
    return record("squeeze", lambda x: moves.reshape(x, np.squeeze(_rules.stand_in(x), axes).shape), [a])


@implements(np.expand_dims)
def _expand_dims(a: Tensor, axis: int | Sequence[int]) -> Tensor:
    return record(
        "expand_dims", lambda x, at: moves.reshape(x, np.expand_dims(_rules.stand_in(x), at).shape), [a], axis
    )


@implements(np.take)
def _take(a: Tensor, indices: Operand, axis: int | None = None) -> Tensor:
    return record("take", _rules.take, [a, _indexes(a, indices)], axis)


@implements(operator.getitem)
def _getitem(a: Tensor, key: Any) -> Tensor:
    parts = list(key) if isinstance(key, tuple) else [key]
    others = [place for place, each in enumerate(parts) if not isinstance(each, slice | type(None) | type(...))]
    if all(isinstance(parts[place], Integral) and not isinstance(parts[place], bool) for place in others):
        return record("index", _rules.index, [a], tuple(parts), 0, optional=[None])
    if len(others) > 1:
        raise NNToolError("index: an array of indexes cannot stand beside another, or beside an integer")
    places, parts[others[0]] = _indexes(a, parts[others[0]]), slice(None)
    return record("index", _rules.index, [a, places], tuple(parts), others[0])


def _bound(shape: Any, tensor: Tensor, value: Value) -> list[Any]:
    """None, as read from `tensor.shape`, is the tensor's own open size. If it has none, it is the batch size."""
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
        return a._builder.constant(_rules.integers(indices))
