"""Python's operators and NumPy's arithmetic on tensors. Importing this registers them."""

from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import DTypeLike

from nntool.api.builder import _rules
from nntool.api.builder._data import checked_dtype
from nntool.api.builder._recording import Operand, Tensor, record, refusing
from nntool.api.builder._spelling import Axes, implements
from nntool.errors import NNToolError
from nntool.graph import Parameters, QType
from nntool.graph.building import Value
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops import Activation, activations, binary, maths, reductions
from nntool.graph.ops.quantize import CastParameters

# In integers, these nodes do not give what NumPy does.
_FRACTIONAL = (binary.MatrixDivParameters, binary.PowOpParameters, reductions.GlobalAveragePoolParameters)


@implements(np.astype)
def _astype(x: Tensor, dtype: DTypeLike, /) -> Tensor:
    with refusing("astype"):
        qtype = QType(checked_dtype(dtype))
    if x.dtype == qtype.dtype:
        return x
    return record("astype", lambda x: elementwise(CastParameters("", out_qs=[qtype]), x), [x])


@implements(np.clip)
def _clip(a: Tensor, a_min: Operand | None = None, a_max: Operand | None = None) -> Tensor:
    low, high = -np.inf if a_min is None else a_min, np.inf if a_max is None else a_max
    if isinstance(low, Real) and isinstance(high, Real) and float(low) < float(high) and a.dtype.kind == "f":
        bounds = Activation(float(low), float(high))
        return record(
            "clip", lambda x: elementwise(activations.ReluActivationParameters("", activation=bounds), x), [a]
        )
    raised = a if a_min is None else _maximum(a, a_min)
    return raised if a_max is None else _minimum(raised, a_max)


@implements(np.square)
def _square(x: Tensor, /) -> Tensor:
    return _multiply(x, x)


@implements(np.power)
def _power(x1: Operand, x2: Operand, /) -> Tensor:
    """Squares and roots have an integer form, which other powers lack."""
    if isinstance(x2, Real) and float(x2) in (2, 0.5):
        return _multiply(x1, x1) if x2 == 2 else _sqrt(x1)
    return _float_power(x1, x2)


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
        return _rules.reduce(x, kind, axis, keepdims)

    return lambda a, axis=None, *, keepdims=False: record(name, rule, [a], axis, keepdims)


def _registered(ufunc: np.ufunc, kind: type[Parameters]) -> Callable[..., Tensor]:
    return implements(ufunc)(_ufunc(ufunc, kind))


_float_power = _ufunc(np.power, binary.PowOpParameters)
_multiply = _registered(np.multiply, binary.MatrixMulParameters)
_maximum = _registered(np.maximum, binary.MaxOpParameters)
_minimum = _registered(np.minimum, binary.MinOpParameters)
_sqrt = _registered(np.sqrt, maths.SqrtOpParameters)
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
