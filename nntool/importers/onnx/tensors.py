"""Reads the arrays that a model stores, in its own file or in others of its folder."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.parameters import MAX_ELEMENTS
from nntool.importers.errors import DamagedOnnxError
from nntool.importers.input_shapes import DeclaredShape
from nntool.storage.inputs import note_input
from nntool.text import shown

MAX_EXTERNAL_BYTES = 128 * 2**20  # of all tensors together
_MAX_STORED_RANK = 32
_HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


def declared_shape(kind: onnx.TypeProto) -> DeclaredShape:
    """Returns the shape in a tensor's type, or None if even its rank is open."""
    if not kind.tensor_type.HasField("shape"):
        return None
    return [_size(dim) for dim in kind.tensor_type.shape.dim]


def _size(dim: onnx.TensorShapeProto.Dimension) -> int | str:
    """Returns an axis's size or symbol. Exporters also write -1 or ? for an open size."""
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param).strip("?")


def numpy_type(number: int) -> np.dtype[Any]:
    """Returns the type of a constant for ONNX's number of a type. Floats of 16 bits are widened."""
    return np.dtype(np.float32) if number in _HALF_TYPES else stored_type(number)


def graph_type(number: int) -> np.dtype[Any]:
    """Returns the type of a computed tensor for ONNX's number of a type. float64 too is float32 there."""
    return np.dtype(np.float32) if number == onnx.TensorProto.DOUBLE else numpy_type(number)


def stored_type(number: int) -> np.dtype[Any]:
    """Returns the NumPy type for ONNX's number of a type."""
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(number))
    except KeyError:
        raise DamagedOnnxError(f"there is no tensor type number {number}") from None


class TensorReader:
    """A TensorReader decodes a model's tensors, and keeps their external and sparse data within a limit."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._external_bytes = 0

    def array(self, tensor: onnx.TensorProto) -> Array:
        name, dtype = f"the tensor {shown(tensor.name)!r}", stored_type(tensor.data_type)
        shape = _checked_shape(list(tensor.dims), name)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            content = self._external(tensor, name, math.prod(shape) * dtype.itemsize)
            tensor = onnx.TensorProto(dims=shape, data_type=tensor.data_type, raw_data=content)
        try:
            return numpy_helper.to_array(tensor).astype(numpy_type(tensor.data_type), copy=False)
        except (ValueError, TypeError, IndexError):
            raise DamagedOnnxError(f"{name} does not hold the values of its shape, {shape}") from None

    def dense(self, sparse: onnx.SparseTensorProto) -> Array:
        """Returns a sparse tensor as an ordinary array."""
        name = f"the sparse tensor {shown(sparse.values.name)!r}"
        shape = _checked_shape(list(sparse.dims), name)
        values, places = self.array(sparse.values), self.array(sparse.indices)
        self._count(math.prod(shape) * values.itemsize, name)
        result = np.zeros(shape, values.dtype)
        try:
            (result if places.ndim == 2 else result.reshape(-1))[*np.atleast_2d(places.T)] = values
        except (ValueError, IndexError):
            raise DamagedOnnxError(f"{name} has indexes that do not fit its shape, {shape}") from None
        return result

    def _external(self, tensor: onnx.TensorProto, name: str, most: int) -> bytes:
        entries = {entry.key: str(entry.value) for entry in tensor.external_data}
        location, offset, length = entries.get("location", ""), entries.get("offset", "0"), entries.get("length")
        if not all(text.isdecimal() and len(text) < 19 for text in (offset, length or "0")) or not location:
            raise DamagedOnnxError(f"{name} does not say where its external data is")
        relative = Path(location.replace("\\", "/"))
        if relative.is_absolute() or ".." in relative.parts or "\0" in location:
            raise NNToolError(f"{name} is stored in {shown(location)}, outside the model's folder")
        if self._folder is None:
            raise NNToolError(
                f"its weights are in {shown(location)}, and a model in memory has no folder to find that in: "
                "give the model's path, or what onnx.load(PATH) returns"
            )
        path = self._folder / relative
        if not path.is_file():
            raise NNToolError(f"its weights are in {shown(location)}, which is missing: put that file beside the model")
        if not path.resolve().is_relative_to(self._folder.resolve()):
            raise NNToolError(f"{shown(location)} is a link to outside the model's folder: put a copy beside the model")
        if int(length or 0) > most:
            raise DamagedOnnxError(f"{name} has {int(length or 0):,} bytes of external data, more than its shape holds")
        self._count(size := int(length or most), name)
        note_input(path)
        with path.open("rb") as file:
            file.seek(int(offset))
            content = file.read(size)
        if len(content) < int(length or 0):
            raise NNToolError(f"{shown(location)} ends inside {name}: it is cut short, or belongs to another model")
        return content

    def _count(self, size: int, name: str) -> None:
        self._external_bytes += size
        if self._external_bytes > MAX_EXTERNAL_BYTES:
            raise NNToolError(
                f"with {name}, external and sparse data is past the limit of {MAX_EXTERNAL_BYTES:,} bytes"
            )


def _checked_shape(shape: list[int], name: str) -> list[int]:
    if len(shape) > _MAX_STORED_RANK or min(shape, default=0) < 0:
        raise DamagedOnnxError(f"{name} has the shape {shown(shape)}")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise NNToolError(f"{name}, of shape {shape}, is past the limit of {MAX_ELEMENTS:,} elements")
    return shape
