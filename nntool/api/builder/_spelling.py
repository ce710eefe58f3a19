"""The operators and methods of a tensor. Each stands for a NumPy function, whose counterpart is registered here."""

import inspect
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Self, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from nntool.api.builder._data import Shape
from nntool.errors import NNToolError

Function = TypeVar("Function", bound=Callable[..., Any])
Axes = int | tuple[int, ...] | None

COUNTERPARTS: dict[object, Callable[..., Any]] = {}


def implements(*originals: object) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        COUNTERPARTS.update(dict.fromkeys(originals, function))
        return function

    return register


def _operators(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """The operator and its reflection."""
    return lambda self, other: COUNTERPARTS[ufunc](self, other), lambda self, other: COUNTERPARTS[ufunc](other, self)


class ArraySpelling:
    shape: Shape

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __matmul__, __rmatmul__ = _operators(np.matmul)

    def __eq__(self, other: object) -> NoReturn:
        """Python's answer would pass for NumPy's, as in `x * (x == 0)`."""
        raise NNToolError("the builder has no comparisons; `is` tells whether two tensors are the same one")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__
    __hash__ = object.__hash__

    def __neg__(self) -> Self:
        return self._call(np.negative)

    def __abs__(self) -> Self:
        return self._call(np.absolute)

    def __getitem__(self, key: object) -> Self:
        return self._call(operator.getitem, key)

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise NNToolError(f"a tensor of shape {self.shape} has no first axis of known size")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Self:
        return self.transpose()

    def reshape(self, *shape: Any) -> Self:
        return self._call(np.reshape, shape[0] if len(shape) == 1 and shape[0] is not None else shape)

    def flatten(self) -> Self:
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> Self:
        return self._call(np.transpose, axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        return self._call(np.swapaxes, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Self:
        return self._call(np.squeeze, axis)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        return self._call(np.repeat, repeats, axis)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._call(np.sum, axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._call(np.mean, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._call(np.max, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        return self._call(np.min, axis, keepdims=keepdims)

    def astype(self, dtype: DTypeLike) -> Self:
        return self._call(np.astype, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            raise NNToolError(f"the builder has no {ufunc.__name__}.{method}")
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: object, arguments: Any, options: Any) -> Any:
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

    def _call(self, original: object, *arguments: object, **options: object) -> Self:
        return cast(Self, COUNTERPARTS[original](self, *arguments, **options))
