"""Normalizations. A scale or bias is optional."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from nntool.graph.building import moves
from nntool.graph.building.arithmetic import elementwise, reduce
from nntool.graph.building.expansions.needs import NOT_NEGATIVE, Attribute, Operand, expansion, integers
from nntool.graph.building.values import Value
from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.binary import MatrixAddParameters, MatrixDivParameters, MatrixMulParameters, MatrixSubParameters
from nntool.graph.ops.layout import checked_axis
from nntool.graph.ops.maths import AbsOpParameters, RSqrtOpParameters
from nntool.graph.ops.reductions import GlobalAveragePoolParameters, GlobalMaxPoolParameters
from nntool.graph.parameters import MAX_RANK

_DATA = Operand(ranks=range(1, MAX_RANK + 1))
_VECTOR = Operand(ranks=range(1, 2))
_STATISTIC = Operand(ranks=range(1, 2), is_constant=True)
_AXES = integers("integers")
_AXIS = Attribute("an integer", lambda value: isinstance(value, Integral))
_COUNT = Attribute("a positive integer", lambda value: isinstance(value, Integral) and int(value) > 0)
_LEAST_ROOT = 1e-18  # keeps a row of zeros from dividing by zero


@expansion(
    "A division by the largest magnitude, a mean of squares, `rsqrt` and products",
    x=_DATA, scale=Operand(), bias=Operand(), axes=_AXES, epsilon=NOT_NEGATIVE,
)  # fmt: skip
def rms_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axes: Sequence[int] = (-1,), epsilon: float = 1e-5
) -> Value:
    """Rows of different loudness have squares that no 8-bit scale can hold, so each row is first brought to ±1.

    The divisor's own rounding cancels, since the mean of squares is taken after the division.
    """
    root = max(math.sqrt(epsilon), _LEAST_ROOT)
    peak = reduce(GlobalMaxPoolParameters, elementwise(AbsOpParameters(""), x), axes, keepdims=True)
    peak = elementwise(MatrixAddParameters(""), peak, root)
    unit, floor = (elementwise(MatrixDivParameters(""), each, peak) for each in (x, root))
    power = reduce(GlobalAveragePoolParameters, _product(unit, unit), axes, keepdims=True)
    power = elementwise(MatrixAddParameters(""), power, _product(floor, floor))
    return _affine(_product(unit, elementwise(RSqrtOpParameters(""), power)), scale, bias)


@expansion("A mean, `sub` and `rms_norm`", x=_DATA, scale=Operand(), bias=Operand(), axes=_AXES, epsilon=NOT_NEGATIVE)
def layer_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axes: Sequence[int] = (-1,), epsilon: float = 1e-5
) -> Value:
    mean = reduce(GlobalAveragePoolParameters, x, axes, keepdims=True)
    return rms_norm(elementwise(MatrixSubParameters(""), x, mean), scale, bias, axes, epsilon)


@expansion(
    "`layer_norm` of each group of channels in each sample",
    x=Operand(ranks=range(2, MAX_RANK)), scale=_VECTOR, bias=_VECTOR, groups=_COUNT, axis=_AXIS, epsilon=NOT_NEGATIVE,
)  # fmt: skip
def group_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Value:
    """`axis` holds the channels, and the first axis the samples."""
    axis = checked_axis(axis, x.rank)
    if axis == 0 or x.shape[axis] % groups:
        raise DimError(f"axis {axis} of shape {Dim.unnamed(x.shape)} does not hold {groups} equal groups of channels")
    grouped = moves.reshape(x, [*x.shape[:axis], groups, -1, *x.shape[axis + 1 :]])
    axes = [each for each in range(1, grouped.rank) if each != axis]
    normal = moves.reshape(layer_norm(grouped, axes=axes, epsilon=epsilon), x.shape)
    return _affine(normal, *(each and _per_channel(each, x, axis) for each in (scale, bias)))


@expansion(
    "`group_norm` with a group for each channel",
    x=Operand(ranks=range(3, MAX_RANK)), scale=_VECTOR, bias=_VECTOR, axis=_AXIS, epsilon=NOT_NEGATIVE,
)  # fmt: skip
def instance_norm(
    x: Value, scale: Value | None = None, bias: Value | None = None, axis: int = -1, epsilon: float = 1e-5
) -> Value:
    return group_norm(x, scale, bias, groups=x.shape[checked_axis(axis, x.rank)], axis=axis, epsilon=epsilon)


@expansion(
    "`mul` and `add`, which the quantizer folds into a convolution or dense layer beside them",
    x=_DATA, scale=_VECTOR, bias=_VECTOR, mean=_STATISTIC, variance=_STATISTIC, axis=_AXIS, epsilon=NOT_NEGATIVE,
)  # fmt: skip
def batch_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    mean: Value,
    variance: Value,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Value:
    """As in inference. `axis` holds the channels."""
    axis = checked_axis(axis, x.rank)
    spread = elementwise(MatrixAddParameters(""), _per_channel(variance, x, axis), epsilon)
    if not np.all(np.asarray(spread.constant) > 0):
        raise DimError("each variance plus epsilon must be positive")
    factor = elementwise(RSqrtOpParameters(""), spread)
    factor = _product(factor, _per_channel(scale, x, axis)) if scale else factor
    shift = _product(_per_channel(mean, x, axis), factor)
    return _affine(x, factor, elementwise(MatrixSubParameters(""), _per_channel(bias, x, axis) if bias else 0.0, shift))


def _product(first: Value, second: Value) -> Value:
    return elementwise(MatrixMulParameters(""), first, second)


def _per_channel(vector: Value, x: Value, axis: int) -> Value:
    if vector.size != x.shape[axis]:
        raise DimError(f"{vector.size} values do not fit the {x.shape[axis]} channels of shape {Dim.unnamed(x.shape)}")
    return moves.expand_dims(vector, range(1, x.rank - axis))


def _affine(x: Value, scale: Value | None, bias: Value | None) -> Value:
    for kind, operand, neutral in ((MatrixMulParameters, scale, 1), (MatrixAddParameters, bias, 0)):
        if operand is None:
            continue
        if tuple(Dim.broadcast([Dim.unnamed(x.shape), Dim.unnamed(operand.shape)]).shape) != x.shape:
            raise DimError(f"a scale or bias of shape {Dim.unnamed(operand.shape)} does not fit {Dim.unnamed(x.shape)}")
        if operand.constant is None or np.any(operand.constant != neutral):
            x = elementwise(kind(""), x, operand)
    return x
