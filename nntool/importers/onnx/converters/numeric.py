"""Does ONNX's arithmetic on values, for the converters to compose.

Constants are left to NumPy, since shape arithmetic has types and empty tensors that no node takes.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nntool.graph import Array, Parameters, QType
from nntool.graph.building import Value
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops import Activation, activations, binary, maths
from nntool.graph.ops.quantize import CastParameters
from nntool.importers.errors import UnsupportedError

Function = Callable[..., Value]  # of values, and of numbers that take the type of the last value

_NARROW = ("int8", "uint8", "int16")  # nodes take these for quantized, and would saturate where ONNX wraps


def _is_plain_number(dtype: np.dtype[Any]) -> bool:
    """Tells numbers from strings, and from the types that `onnx` adds, such as float8 and int4."""
    return dtype.isbuiltin == 1 and dtype.kind in "biuf"


def cast(x: Value, dtype: DTypeLike) -> Value:
    """Casts a value. Only a constant can become float64; a computed one becomes float32 instead."""
    target = np.dtype(np.float32 if x.constant is None and dtype == np.float64 else dtype)
    if x.dtype == target:
        return x
    if x.constant is None:
        return elementwise(CastParameters("", out_qs=[QType(target)]), x)
    if x.dtype == np.object_ or not _is_plain_number(target):
        raise UnsupportedError(f"a cast from {x.dtype} to {target} is not supported")
    x.builder.count_constant_work(x.size)
    return x.builder.constant(x.constant.astype(target))


def widened(x: Value) -> Value:
    """Casts 8- and 16-bit integers to int32, in which nodes do not take them for quantized."""
    return cast(x, np.int32) if x.dtype.name in _NARROW else x


def function(kind: type[Parameters], numpy: Callable[..., Array], **attributes: Any) -> Function:
    """Returns a node's function of values, which gives bool for a `relation`, and else its last operand's type."""

    def apply(*operands: Value | float) -> Value:
        like = [x for x in operands if isinstance(x, Value)][-1]
        builder, dtype = like.builder, np.bool_ if "relation" in attributes else like.dtype
        values = [x if isinstance(x, Value) else builder.constant(like.dtype.type(x)) for x in operands]
        known = [x.constant for x in values if x.constant is not None]
        if len(known) == len(values):
            if not _is_plain_number(like.dtype):
                raise UnsupportedError(f"{like.dtype} tensors are not supported")
            builder.count_constant_work(math.prod(np.broadcast_shapes(*(array.shape for array in known))))
            return builder.constant(np.asarray(numpy(*known), dtype))
        wide = [cast(x, np.float32) if x.dtype == np.float64 else widened(x) for x in values]
        node = kind("", out_qs=[QType(np.bool_ if "relation" in attributes else wide[-1].dtype)], **attributes)
        return cast(elementwise(node, *wide), dtype)

    return apply


def _quotient(first: Array, second: Array) -> Array:
    return np.asarray(first / second if first.dtype.kind == "f" else (first - np.fmod(first, second)) // second)


def _relation(name: str) -> Function:
    return function(binary.ComparisonParameters, getattr(np, name), relation=name)


add = function(binary.MatrixAddParameters, np.add)
subtract = function(binary.MatrixSubParameters, np.subtract)
multiply = function(binary.MatrixMulParameters, np.multiply)
divide = function(binary.MatrixDivParameters, _quotient)
modulo = function(binary.FloorModParameters, np.mod)
power = function(binary.PowOpParameters, np.power)
maximum = function(binary.MaxOpParameters, np.maximum)
minimum = function(binary.MinOpParameters, np.minimum)
negative = function(maths.NegOpParameters, np.negative)
sqrt = function(maths.SqrtOpParameters, np.sqrt)
rsqrt = function(maths.RSqrtOpParameters, lambda x: 1 / np.sqrt(x))
exp = function(maths.ExpOpParameters, np.exp)
log = function(maths.LogOpParameters, np.log)
where = function(binary.SelectParameters, np.where)
equal, not_equal, less, greater = map(_relation, ("equal", "not_equal", "less", "greater"))
less_equal, greater_equal = map(_relation, ("less_equal", "greater_equal"))
_absolute = function(maths.AbsOpParameters, np.abs)
_sign = function(maths.SignOpParameters, np.sign)
_square = function(maths.SquareOpParameters, np.square)


def absolute(x: Value) -> Value:
    """Returns the magnitudes, also in int64, which the node does not take."""
    return maximum(x, negative(x)) if x.dtype == np.int64 else _absolute(x)


def sign(x: Value) -> Value:
    """Returns the signs, also in int64, which the node does not take."""
    return clip(x, -1, 1) if x.dtype == np.int64 else _sign(x)


def square(x: Value) -> Value:
    """Returns the squares, also in integers, which the node does not take."""
    return _square(x) if x.qtype.is_float else multiply(x, x)


def scaled(x: Value, factor: float) -> Value:
    """Multiplies by a number, unless that is 1."""
    return x if factor == 1 else multiply(x, factor)


def clip(x: Value, low: float = -math.inf, high: float = math.inf) -> Value:
    """Clamps to constant bounds. Where they cross, all is `high`."""
    if x.qtype.is_float and low < high:
        numpy = functools.partial(np.clip, a_min=low, a_max=high)
        return function(activations.ReluActivationParameters, numpy, activation=Activation(low, high))(x)
    x = x if low == -math.inf else maximum(x, low)
    return x if high == math.inf else minimum(x, high)


def lp_norm(x: Value, p: float, total: Callable[[Value], Value]) -> Value:
    """Returns the `p`th root of the `total` of the magnitudes' `p`th powers."""
    if p <= 0:
        raise UnsupportedError(f"p must be positive, not {p}")
    if p == 2:
        return sqrt(total(multiply(x, x)))
    magnitudes = absolute(x)
    if p == 1:
        return total(magnitudes)
    return power(total(power(magnitudes, p)), 1 / p)
