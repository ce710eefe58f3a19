"""Applies QuantizeLinear and DequantizeLinear to values, and remembers what the rest of the import needs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nntool.graph import Array, QType, ops
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.building.builder import Value
from nntool.graph.qtype import other_sign
from nntool.importers.onnx.integers.sites import Grids

ACTIVATION_TYPES = ("int8", "uint8", "int16", "uint16")
LIMITS = {f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (2, 4, 8, 16, 32)}
LIMITS |= {f"uint{bits}": (0, 2**bits - 1) for bits in (2, 4, 8, 16)}


@dataclass(frozen=True)
class Scaling:
    """A Scaling says that real = (stored - zero_point) * scale. Both arrays broadcast to the tensor."""

    dtype: np.dtype[Any]
    scale: Array
    zero_point: Array

    @property
    def limits(self) -> tuple[int, int]:
        return LIMITS[self.dtype.name]

    @property
    def qtype(self) -> QType | None:
        """Gives the graph's type for it, or None if no computed tensor can have it."""
        is_usable = self.scale.size == 1 and self.dtype.name in ACTIVATION_TYPES
        return QType(self.dtype, self.scale, self.zero_point) if is_usable else None

    def real(self, stored: Array) -> Array:
        return np.asarray((stored.astype(np.int64) - self.zero_point).astype(np.float32) * self.scale)


@dataclass
class Roundings:
    """Roundings quantizes and dequantizes one model's values, and records their scales."""

    grids: Grids = field(default_factory=Grids)
    # For each tensor of integers that the model rounded from floats: how, and the floats that it stands for.
    sources: dict[Value, tuple[Scaling, Value]] = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)  # the nodes whose integer results may be floats instead
    is_exact: bool = False  # the model has QONNX's operators, whose roundings are kept exactly

    def quantize(self, x: Value, scaling: Scaling) -> Value:
        if x.constant is not None:
            with np.errstate(over="ignore"):
                steps = np.nan_to_num(np.rint(x.constant / scaling.scale)).astype(np.float64) + scaling.zero_point
            return x.builder.constant(np.clip(steps, *scaling.limits).astype(scaling.dtype))
        if (qtype := scaling.qtype) is None:
            return _quantized_in_float(x, scaling)
        if qtype.dtype.itemsize == 1:
            signed = elementwise(ops.QuantizeParameters("", out_qs=[_signed(qtype)], ties_to_even=True), x)
            stored = _converted(signed, qtype)
        else:
            signed = _symmetric(x, qtype)
            # No node holds uint16, so that value is only a key, which every reader but ours refuses.
            stored = _quantized_in_float(x, scaling) if qtype.dtype == np.int16 else replace(signed, qtype=qtype)
        self.sources[stored] = scaling, _converted(signed, QType())
        return stored

    def dequantize(self, x: Value, scaling: Scaling) -> Value:
        if x.constant is not None:
            self.grids.note(x.constant, scaling.scale, scaling.zero_point)
            return x.builder.constant(scaling.real(x.constant))
        qtype = scaling.qtype
        if x in self.sources and self.sources[x][0].qtype == qtype:
            return self.sources[x][1]
        if qtype is None or qtype.dtype.itemsize > 1:
            real = elementwise(ops.CastParameters("", out_qs=[QType()]), x)
            steps = elementwise(ops.MatrixSubParameters(""), real, _floats(x, scaling.zero_point))
            return elementwise(ops.MatrixMulParameters(""), steps, _floats(x, scaling.scale))
        scaled = elementwise(ops.CastParameters("", out_qs=[qtype]), x)
        return _converted(_converted(scaled, _signed(qtype)), QType())


def _signed(qtype: QType) -> QType:
    return other_sign(qtype) if qtype.dtype == np.uint8 else qtype


def _converted(x: Value, qtype: QType) -> Value:
    return x if x.qtype == qtype else elementwise(ops.QuantizeParameters("", out_qs=[qtype]), x)


def _symmetric(x: Value, qtype: QType) -> Value:
    """Converts to int16, which has no zero point, so any other range takes steps twice as large, and a clamp."""
    if sum(qtype.limits) + 1 == 2 * qtype.tensor_zero_point:
        return _converted(x, QType(np.int16, qtype.scale))
    clamp = ops.ReluActivationParameters("", activation=ops.Activation(*qtype.dequantize(qtype.limits).tolist()))
    coarse = QType(np.int16, 2 * qtype.scale)
    return _converted(elementwise(clamp, _converted(_converted(x, coarse), QType())), coarse)


def _floats(like: Value, values: Array) -> Value:
    return like.builder.constant(values.astype(np.float32))


def _quantized_in_float(x: Value, scaling: Scaling) -> Value:
    steps = elementwise(
        ops.RoundOpParameters(""), elementwise(ops.MatrixDivParameters(""), x, _floats(x, scaling.scale))
    )
    shift = ops.MatrixAddParameters("", activation=ops.Activation(*scaling.limits))
    stored = elementwise(shift, steps, _floats(x, scaling.zero_point))
    return elementwise(ops.CastParameters("", out_qs=[QType(scaling.dtype)]), stored)
