"""Defines symbolic tensors, whose operators and methods stand for NumPy's functions, and the operations on them."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nntool.errors import NNToolError
from nntool.graph.building import Value

if TYPE_CHECKING:
    from nntool.api.builder._recording import BatchGraph, Builder

Shape = tuple[int | None, ...]
Function = TypeVar("Function", bound=Callable[..., Any])
Axes = int | tuple[int, ...] | None

COUNTERPARTS: dict[object, Callable[..., Tensor]] = {}  # for each of NumPy's functions, ours on tensors


def implements(*originals: object) -> Callable[[Function], Function]:
    """Registers a function on tensors as the counterpart of these of NumPy's."""

    def register(function: Function) -> Function:
        COUNTERPARTS.update(dict.fromkeys(originals, function))
        return function

    return register


def _operators(ufunc: np.ufunc) -> tuple[Callable[[Tensor, Operand], Tensor], Callable[[Tensor, Operand], Tensor]]:
    """Returns the operator for a ufunc, and its reflection."""
    return lambda self, other: COUNTERPARTS[ufunc](self, other), lambda self, other: COUNTERPARTS[ufunc](other, self)


@dataclass(eq=False, repr=False)
class Tensor:
    """A Tensor stands for an array that the network will compute. It has a shape and a type, but no values.

    A size that follows the batch is None in `shape`. `producer` is the operation that gives the tensor, and `consumers`
    are those that read it. Arithmetic, indexing and the methods work as on a NumPy array, and record an operation.
    There are no comparisons.
    """

    shape: Shape
    dtype: np.dtype[Any]
    producer: Operation
    _builder: Builder
    consumers: tuple[Operation, ...] = ()

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)

    def __eq__(self, other: object) -> NoReturn:
        """Refuses, since Python's answer would pass for NumPy's, as in `x * (x == 0)`."""
        raise NNToolError("the builder has no comparisons; `is` tells whether two tensors are the same one")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Tensor {self.shape} {self.dtype} from {self.producer.name}>"

    def __neg__(self) -> Tensor:
        return self._call(np.negative)

    def __abs__(self) -> Tensor:
        return self._call(np.absolute)

    def __getitem__(self, key: object) -> Tensor:
        return self._call(operator.getitem, key)

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise NNToolError(f"a tensor of shape {self.shape} has no first axis of known size")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def reshape(self, *shape: int | Sequence[int | None] | None) -> Tensor:
        return self._call(np.reshape, shape[0] if len(shape) == 1 and shape[0] is not None else shape)

    def flatten(self) -> Tensor:
        return self.reshape(-1)

    def transpose(self, *axes: int | Sequence[int] | None) -> Tensor:
        return self._call(np.transpose, axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        return self._call(np.swapaxes, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Tensor:
        return self._call(np.squeeze, axis)

    def repeat(self, repeats: int | Sequence[int], axis: int | None = None) -> Tensor:
        return self._call(np.repeat, repeats, axis)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._call(np.sum, axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._call(np.mean, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._call(np.max, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return self._call(np.min, axis, keepdims=keepdims)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return self._call(np.astype, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: object) -> Tensor:
        if method != "__call__":
            raise NNToolError(f"the builder has no {ufunc.__name__}.{method}")
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: object, arguments: Any, options: Any) -> Tensor:
        if function not in COUNTERPARTS:
            raise NNToolError(f"the builder has no {function.__name__}: docs/builder.md lists what it takes of NumPy")
        try:
            inspect.signature(COUNTERPARTS[function]).bind(*arguments, **options)
        except TypeError as error:
            raise NNToolError(f"{function.__name__} of a tensor: {error}") from None
        return COUNTERPARTS[function](*arguments, **options)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise NNToolError("a symbolic tensor has no values: build the graph and run it")

    __bool__ = __array__

    def _call(self, original: object, *arguments: object, **options: object) -> Tensor:
        return COUNTERPARTS[original](self, *arguments, **options)


@dataclass(eq=False)
class Operation:
    """An Operation is one recorded call, of a `kind` such as "conv", with its input and output tensors.

    Its first node in the graph has its `name`, and the names of its other nodes start with that.
    """

    name: str
    kind: str
    inputs: tuple[Tensor, ...] = field(repr=False)
    _make: Callable[[BatchGraph], Value | Sequence[Value]] = field(repr=False)
    outputs: tuple[Tensor, ...] = field(default=(), repr=False)


Operand = Tensor | ArrayLike
