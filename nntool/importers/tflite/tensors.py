"""Turns a file's tensors into operands, with checked shapes, types and values."""

from dataclasses import dataclass, field, replace

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, DimError, QType
from nntool.graph.nngraph import Tensor
from nntool.graph.parameters import check_size
from nntool.graph.qtype import other_sign
from nntool.importers.errors import DamagedError, UnsupportedError
from nntool.importers.tflite.reader import ABSENT, PACKED_TYPES, FileTensor

_NUMPY_TYPES = {"bool", "float16", "float32", "float64"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}
QUANTIZED_TYPES = ("int8", "uint8", "int16")

HANDLE_TYPES = ("resource", "variant")  # a variable and a tensor list
HANDLE_TYPE = QType(object)
COMPLEX_TYPE = QType(np.complex64)


@dataclass(frozen=True)
class Operand:
    """An Operand is a tensor as a converter sees it: a constant, a node's output, or both."""

    dim: Dim
    qtype: QType
    value: Array | None = None  # if it is known at import
    source: Tensor | None = None  # None for a constant that has no node yet
    origin: object = None  # constants with the same origin share a node
    is_refused: bool = False  # it comes from an opaque node with a shape or a type that no other node can read
    is_shifted: bool = False  # the file has it as uint8, 128 higher
    expansions: dict[object, Array] = field(default_factory=dict, repr=False)  # by origin: a loop asks at every step

    @staticmethod
    def of(value: Array, qtype: QType | None = None) -> "Operand":
        """Returns the operand for a constant that a converter has made."""
        return Operand(Dim.unnamed(value.shape), qtype or QType(value.dtype), value)

    def dequantized(self) -> "Operand":
        """Returns a constant's real values, as dynamic-range weights need."""
        assert self.value is not None
        if self.origin is None:
            return Operand(self.dim, QType(), self.qtype.dequantize(self.value))
        key = self.origin, self.value.shape, self.qtype
        if key not in self.expansions:
            self.expansions[key] = self.qtype.dequantize(self.value)
        return Operand(self.dim, QType(), self.expansions[key], origin=self.derived_origin("real"))

    def derived_origin(self, how: object) -> object:
        """Returns the origin of a constant that is made from this one in some way."""
        return None if self.origin is None else (self.origin, how)

    def transposed(self, axes: tuple[int, ...]) -> "Operand":
        """Returns a constant with its axes permuted."""
        assert self.value is not None
        old = self.qtype
        channel_axis = None if old.quantized_dimension is None else axes.index(old.quantized_dimension)
        qtype = QType(old.dtype, old.scale, old.zero_point, channel_axis)
        value = self.value.transpose(axes)
        return replace(self, dim=Dim.unnamed(value.shape), qtype=qtype, value=value, origin=self.derived_origin(axes))


@dataclass(frozen=True, kw_only=True)
class Handle(Operand):
    """A Handle is a tensor that only names a resource variable."""

    variable: object  # as the file names it
    name: str  # of the operator that made the handle


@dataclass(frozen=True, kw_only=True)
class TensorList(Operand):
    """A TensorList is one of TensorFlow's lists, with `dim[0]` items. No node holds it."""

    stacked: Operand | None = None  # the tensor whose rows it started with
    items: dict[int, Operand] = field(default_factory=dict)  # those that were set since, by index


@dataclass(frozen=True, kw_only=True)
class ComplexOperand(Operand):
    """A ComplexOperand is a complex64 tensor, which no node reads: the graph has its real and imaginary `parts`."""

    parts: tuple[Operand, Operand]

    @staticmethod
    def of_parts(real: Operand, imaginary: Operand) -> "ComplexOperand":
        return ComplexOperand(real.dim, COMPLEX_TYPE, parts=(real, imaginary))


def complex_constant(tensor: FileTensor) -> ComplexOperand:
    """Returns a complex64 constant. Its parts alternate in the file."""
    dim = declared_dim(tensor)
    check_tensor_size(tensor, dim.shape)
    if tensor.data.size < (size := dim.size() * COMPLEX_TYPE.dtype.itemsize):
        raise DamagedError(f"tensor {tensor.index} has {tensor.data.size:,} bytes, but its shape {dim} needs {size:,}")
    values = tensor.data[:size].view(np.complex64).reshape(dim.shape)
    return ComplexOperand.of_parts(Operand.of(values.real.copy()), Operand.of(values.imag.copy()))


def declared_dim(tensor: FileTensor) -> Dim:
    """Returns the shape in the file, with a free batch as 1."""
    return Dim.unnamed([1, *tensor.sizes[1:]] if tensor.sizes[:1] == [-1] else tensor.sizes)


def may_have_scale(tensor: FileTensor) -> bool:
    """Tells whether a tensor's scale counts. No arithmetic reads that of a bias or an index."""
    return tensor.type_name in QUANTIZED_TYPES or (tensor.type_name == "int32" and tensor.is_converted)


def tensor_qtype(tensor: FileTensor) -> QType:
    """Returns a tensor's type, and refuses scales that are damaged or not supported."""
    if tensor.type_name in HANDLE_TYPES:
        return HANDLE_TYPE
    if tensor.foreign_form:
        raise UnsupportedError(f"{tensor.foreign_form} are not supported")
    if tensor.blocks:
        raise UnsupportedError("only constants may have a scale for each block")
    if tensor.type_name not in _NUMPY_TYPES:
        raise UnsupportedError(f"tensors of type {tensor.type_name} are not supported")
    if not may_have_scale(tensor):
        return QType(tensor.type_name)
    scale, zero_point, axis = tensor.scale, tensor.zero_point, tensor.quantized_dimension
    if scale.size == 0:
        return QType(tensor.type_name)  # plain integers, such as pixels before a CAST
    if (invalid := scale[~(np.isfinite(scale) & (scale > 0))]).size:
        raise DamagedError(f"tensor {tensor.index} has scale {invalid[0]:g}; a scale must be positive and finite")
    if zero_point.size not in (1, scale.size):
        raise DamagedError(f"tensor {tensor.index} has {scale.size} scale(s) and {zero_point.size} zero points")
    if scale.size > 1 and not (0 <= axis < tensor.shape.size and tensor.shape[axis] == scale.size):
        raise DamagedError(f"tensor {tensor.index} has {scale.size} scales, which is not the size of its axis {axis}")
    qtype = QType(tensor.type_name, scale, zero_point, axis)
    low, high = qtype.limits
    if (invalid := zero_point[(zero_point < low) | (zero_point > high)]).size:
        raise DamagedError(f"tensor {tensor.index} has zero point {invalid[0]}, which is not {tensor.type_name}")
    return qtype


def intermediate_qtype(tensor: FileTensor) -> QType:
    """Returns the type of an operator's inner value. Unused ones may have any type and scale, and count as float32."""
    scale, zero_point = tensor.scale[:1], tensor.zero_point[:1]
    if tensor.type_name not in _NUMPY_TYPES or not (np.isfinite(scale) & (scale > 0)).any():
        return QType()
    dtype = tensor.type_name if tensor.type_name in QUANTIZED_TYPES else "int16"
    return QType(dtype, scale, zero_point if zero_point.size else 0)


def has_stored_value(tensor: FileTensor) -> bool:
    """Tells whether a tensor is a constant. An empty list, such as the shape of a scalar, is one with no data."""
    return tensor.data.size > 0 or bool(tensor.foreign_form or tensor.sparsity) or tensor.shape[:2].tolist() == [0]


def check_tensor_size(tensor: FileTensor, shape: list[int]) -> None:
    """Refuses a shape that is past the limits, naming the tensor."""
    try:
        check_size(shape)
    except DimError as error:
        raise NNToolError(f"tensor {tensor.index}: {error}") from None


def constant_operand(tensor: FileTensor, origin: object) -> Operand:
    """Returns a constant as a view of the file's bytes, unless it is sparse or its values have fewer bits than int8."""
    if tensor.type_name == "resource":
        raise DamagedError(f"tensor {tensor.index} is a variable's handle, but no operator makes it")
    if tensor.type_name == "variant":
        raise UnsupportedError("constants of type variant are not supported")
    qtype, dim = tensor_qtype(tensor), declared_dim(tensor)
    if dim.shape != [0]:
        check_tensor_size(tensor, tensor.shape.tolist())
    bits = PACKED_TYPES.get(tensor.packed_type, 8 * qtype.dtype.itemsize)
    size = -(-dim.size() * bits // 8)
    if tensor.data.size < size and not tensor.sparsity:
        raise DamagedError(f"tensor {tensor.index} has {tensor.data.size:,} bytes, but its shape {dim} needs {size:,}")
    data = _unpacked(tensor.data[:size], tensor.packed_type) if tensor.packed_type else tensor.data[:size]
    values = np.frombuffer(data, qtype.dtype, min(dim.size(), data.size // qtype.dtype.itemsize))
    if tensor.sparsity:
        try:
            places = tensor.sparsity.places(dim.shape, values.size)
        except ValueError as error:
            raise DamagedError(f"the sparsity record of tensor {tensor.index} is wrong: {error}") from None
        listed, values = values, np.zeros(dim.size(), qtype.dtype)  # 0 as in LiteRT, whatever the zero point
        values[places] = listed[: places.size]
    return Operand(dim, qtype, values.reshape(dim.shape), origin=origin)


def _unpacked(data: Array, packed_type: str) -> Array:
    """Returns a byte for each value. The first is in a byte's lowest bits, and rows are not filled up to bytes."""
    bits = PACKED_TYPES[packed_type]
    at_the_top = (data[:, np.newaxis] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)).ravel()
    return np.asarray((at_the_top if packed_type.startswith("u") else at_the_top.view(np.int8)) >> (8 - bits))


def blockwise_operand(tensor: FileTensor, tensors: list[FileTensor], origin: object) -> Operand:
    """Returns the float32 values of a constant that has a scale for each block."""
    blocks = tensor.blocks
    assert blocks is not None
    stored = constant_operand(replace(tensor, blocks=None, scale=np.empty(0)), origin).value
    assert stored is not None
    if not stored.ndim or blocks.size < 1 or stored.shape[-1] % blocks.size:
        raise UnsupportedError(f"blocks must divide the last axis (found {blocks.size} and {declared_dim(tensor)})")
    rows = stored.reshape(-1, blocks.size).astype(np.float32)

    def for_each_row(index: int, role: str) -> Array:
        values = constant_operand(tensors[index], None).value if 0 <= index < len(tensors) else None
        if values is None or values.size != len(rows):
            raise DamagedError(f"tensor {tensor.index} needs {len(rows):,} {role}, one for each block")
        return values.reshape(-1, 1).astype(np.float32)

    with np.errstate(all="ignore"):
        if blocks.zero_points != ABSENT:
            rows -= for_each_row(blocks.zero_points, "zero points")
        rows *= for_each_row(blocks.scales, "scales")
    return Operand(declared_dim(tensor), QType(), rows.reshape(stored.shape), origin=origin)


def is_uint8(qtype: QType) -> bool:
    """Tells whether a type is legacy uint8, which is int8 once 128 is taken from its values and its zero point."""
    return bool(qtype.dtype == np.uint8)


def shifted_constant(operand: Operand) -> Operand:
    """Returns a uint8 constant as int8, with the same real values."""
    assert operand.value is not None
    value, origin = (operand.value ^ 0x80).view(np.int8), operand.derived_origin("shifted")
    return replace(operand, qtype=other_sign(operand.qtype), value=value, source=None, origin=origin)


def hybrid_weights(operand: Operand) -> Operand:
    """Reads as int8 the weights that early converters labelled uint8 in a float layer, as LiteRT does."""
    assert operand.value is not None
    old = operand.qtype
    if old.zero_point.any():
        raise UnsupportedError(
            "uint8 weights of a float layer must have zero point 0, since LiteRT reads them as int8; convert it again"
        )
    qtype, origin = QType(np.int8, old.scale, 0, old.quantized_dimension), operand.derived_origin("signed")
    return replace(operand, qtype=qtype, value=operand.value.view(np.int8), source=None, origin=origin)
