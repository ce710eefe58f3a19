"""What the builder takes for an array, a shape, a type or a name."""

import re
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nntool.errors import NNToolError
from nntool.graph import Array

Shape = tuple[int | None, ...]


def checked_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    if np.dtype(dtype).name not in ("float32", "int32"):
        raise NNToolError(f"a tensor must be float32 or int32, not {np.dtype(dtype)}; `quantize` makes int8 and int16")
    return np.dtype(np.dtype(dtype).name)


def checked_shape(shape: Any) -> Shape:
    sizes = tuple(shape) if np.iterable(shape) else (shape,)
    if None in sizes[1:]:
        raise NNToolError(f"only the first axis, the batch, may be None in {sizes}: ragged tensors are not supported")
    if not all(size is None or (isinstance(size, Integral) and int(size) > 0) for size in sizes):
        raise NNToolError(f"sizes must be positive integers, or None for the batch (found {sizes})")
    return tuple(size and int(size) for size in sizes)


def checked_name(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
        raise NNToolError(f"a name must be letters, digits and underscores, with no digit first (found {name!r})")
    return name


def dense_array(data: Any, *, as_float: bool = False) -> Array:
    """A copy in float32, or in int32 if it holds integers."""
    kind = type(data).__name__
    # SciPy's and pydata's, TensorFlow's, and PyTorch's.
    if hasattr(data, "todense") or hasattr(data, "dense_shape") or "sparse" in str(getattr(data, "layout", "")):
        raise NNToolError(f"sparse tensors are not supported: make the {kind} a dense array")
    if hasattr(data, "ragged_rank") or getattr(data, "is_nested", False):
        raise NNToolError(f"ragged tensors are not supported: pad the rows of the {kind} to one length")
    if np.ma.isMaskedArray(data):
        raise NNToolError("masked arrays are not supported: fill the masked values")
    try:
        array = np.asarray(data)
    except ValueError:
        raise NNToolError(f"ragged tensors are not supported: pad the rows of the {kind} to one length") from None
    if array.dtype == object and array.ndim:
        raise NNToolError("ragged tensors and arrays of objects are not supported: give numbers, in rows of one length")
    if array.dtype.kind not in "biuf":
        raise NNToolError(f"an operand must be a tensor or real numbers, not {array.dtype if array.ndim else kind}")
    with np.errstate(over="ignore"):
        stored = array.astype(np.float32 if as_float or array.dtype.kind == "f" else np.int32)
    if np.any(np.isinf(stored) != np.isinf(array) if stored.dtype.kind == "f" else stored != array):
        raise NNToolError(f"a value is too large for {stored.dtype}")
    return stored
