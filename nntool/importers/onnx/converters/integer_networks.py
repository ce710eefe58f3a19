"""Converts the operators of QONNX, Deeploy and QuantLab to plain arithmetic, which `graph/integers` reads exactly."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nntool.graph import ops
from nntool.graph.building import Value, moves
from nntool.graph.building.arithmetic import elementwise
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts

_QONNX_DOMAINS = "qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"
_floor, _ceil = n.function(ops.FloorOpParameters, np.floor), n.function(ops.CeilOpParameters, np.ceil)
_round, _sign, _abs = n.function(ops.RoundOpParameters, np.rint), n.sign, n.absolute
_ROUNDINGS: Mapping[str, Callable[[Value], Value]] = {
    "ROUND": _round,
    "HALF_EVEN": _round,
    "FLOOR": _floor,
    "CEIL": _ceil,
    "UP": lambda x: n.multiply(_sign(x), _ceil(_abs(x))),
    "DOWN": lambda x: n.multiply(_sign(x), _floor(_abs(x))),
    "HALF_UP": lambda x: n.multiply(_sign(x), _floor(n.add(_abs(x), 0.5))),
    "HALF_DOWN": lambda x: n.multiply(_sign(x), _ceil(n.subtract(_abs(x), 0.5))),
}


def _qonnx(*op_types: str) -> list[str]:
    return [f"{domain}.{op_type}" for op_type in op_types for domain in _QONNX_DOMAINS]


def _deeploy(op_type: str) -> list[str]:
    return [op_type, f"PACTOps.{op_type}", f"ai.onnx.contrib.{op_type}"]


def _floats(call: NodeCall, index: int) -> Value:
    return n.cast(call.input(index), np.dtype(np.float32))


def _shifted(x: Value, shift: Callable[[Value, Value], Value], zero_point: Value) -> Value:
    return x if zero_point.constant is not None and not zero_point.constant.any() else shift(x, zero_point)


def _rounded(call: NodeCall, x: Value, default: str) -> Value:
    if (mode := str(call.attribute("rounding_mode", default)).upper()) not in _ROUNDINGS:
        raise UnsupportedError(f"rounding_mode={mode!r} is not supported")
    return _ROUNDINGS[mode](x)


def _bits(call: NodeCall, index: int) -> int:
    if (bits := call.number(index, "bit width")) not in range(1, 65):
        raise UnsupportedError(f"a width of {bits:g} bits is not supported")
    return int(bits)


def _clipped(call: NodeCall, steps: Value, bits: int, narrow: int) -> Value:
    if call.attribute("signed", 1):
        return n.clip(steps, -(2 ** (bits - 1)) + narrow, 2 ** (bits - 1) - 1)
    return n.clip(steps, 0, 2**bits - 1 - narrow)


def _signs(x: Value) -> Value:
    """Gives 1 from zero up and -1 below it, in arithmetic that lies on a line."""
    return n.add(n.multiply(n.clip(_floor(x), -1, 0), 2), 1)


def _real(call: NodeCall, steps: Value, scale: Value) -> Value:
    """Scales steps. A constant's are noted, so that a layer finds its weights' whole numbers again."""
    call.roundings.is_exact = True
    if steps.constant is not None and scale.constant is not None and np.abs(steps.constant).max(initial=0) <= 128:
        call.roundings.grids.note(steps.constant.astype(np.int16), scale.constant, np.zeros((), int))
    return n.multiply(steps, scale)


@converts(*_qonnx("Quant", "IntQuant"), attributes="narrow signed rounding_mode", note="Exact")
def _quant(call: NodeCall) -> Value:
    scale, zero_point, bits = _floats(call, 1), _floats(call, 2), _bits(call, 3)
    steps = _shifted(n.divide(call.input(0), scale), n.add, zero_point)
    if bits == 1 and call.attribute("signed", 1):
        steps = _signs(steps)
    else:
        steps = _clipped(call, _rounded(call, steps, "ROUND"), bits, bool(call.attribute("narrow", 1)))
    return _real(call, _shifted(steps, n.subtract, zero_point), scale)


@converts(*_qonnx("BipolarQuant"), note="Exact")
def _bipolar_quant(call: NodeCall) -> Value:
    return _real(call, _signs(call.input(0)), _floats(call, 1))


@converts(*_qonnx("Trunc"), attributes="narrow signed rounding_mode", note="Both versions")
def _trunc(call: NodeCall) -> Value:
    scale, zero_point = _floats(call, 1), _floats(call, 2)
    steps = _round(_shifted(n.divide(call.input(0), scale), n.add, zero_point))
    if not call.has_input(5):
        steps = _rounded(call, n.divide(steps, 2.0 ** (_bits(call, 3) - _bits(call, 4))), "FLOOR")
        return _real(call, _shifted(steps, n.subtract, zero_point), scale)
    ratio = np.exp2(np.rint(np.log2(call.array(4, "output scale") / call.array(1, "scale"))))
    divisor = call.builder.constant(ratio.astype(np.float32))
    steps = _rounded(call, n.divide(steps, divisor), "FLOOR")
    steps = _clipped(call, steps, _bits(call, 5), bool(call.attribute("narrow", 0)))
    return _real(call, _shifted(steps, n.subtract, n.divide(zero_point, divisor)), _floats(call, 4))


def _whole(call: NodeCall, *names: str, default: int | None = None) -> int:
    """Returns an attribute by any of its names. Deeploy's are numbers, or tensors of one."""
    value: Any = next((call.attributes[name] for name in names if name in call.attributes), default)
    values = np.ravel(value)
    if values.size != 1 or values.dtype.kind not in "iuf" or not abs(values[0]) < 2**32 or values[0] % 1:
        raise call.invalid(f"the attribute {names[0]} should be one whole number")
    return int(values[0])


def _long(x: Value) -> Value:
    return n.cast(x, np.dtype(np.int64))


def _floor_divided(x: Value, divisor: int) -> Value:
    return elementwise(ops.FloorDivParameters(""), x, divisor)


def _levels(x: Value, count: int, is_signed: int) -> Value:
    """Clips long integers to so many levels, and gives floats."""
    low = -(count // 2) if is_signed else 0
    return n.clip(n.cast(x, np.dtype(np.float32)), low, low + count - 1)


def _by_channel(numbers: Value, x: Value) -> Value:
    """Deeploy takes a number for each channel in any shape, even one that does not broadcast to the tensor's."""
    sizes = zip(reversed(numbers.shape), reversed(x.shape), strict=False)
    if math.prod(numbers.shape[: -x.rank]) == 1 and all(own in (1, size) for own, size in sizes):
        return moves.reshape(numbers, numbers.shape[-x.rank :])
    return moves.reshape(numbers, (x.shape[1], *[1] * (x.rank - 2)))


@converts(*_deeploy("RequantShift"), attributes="div n_levels n_levels_out signed", note="Deeploy's; exact")
def _requant_shift(call: NodeCall) -> Value:
    """Its products pass 2^24, so they are long integers even where the network stays in float."""
    if (divisor := _whole(call, "div")).bit_count() != 1 or divisor < 0:
        raise UnsupportedError(f"div={divisor} is no power of two")
    x = _long(call.input(0))
    factors, offsets = (_by_channel(_long(call.input(index)), x) for index in (1, 2))
    steps = _floor_divided(n.add(n.multiply(x, factors), n.add(offsets, divisor // 2)), divisor)
    return n.cast(_levels(steps, _whole(call, "n_levels", "n_levels_out"), _whole(call, "signed")), call.input(0).dtype)


@converts(*_deeploy("iHardswish"), attributes="one_over_six six three", note="Deeploy's")
def _integer_hardswish(call: NodeCall) -> Value:
    x = _long(call.input(0))
    gate = n.clip(n.add(x, _whole(call, "three")), 0, _whole(call, "six"))
    return n.cast(n.multiply(x, n.multiply(gate, _whole(call, "one_over_six"))), call.input(0).dtype)


_SUM_PARTS = [
    f"{part}_{name}" for part in ("in1", "in2", "out") for name in ["add", "mul", "n_levels", "rq", "shift", "signed"]
]


@converts("QuantLab.Add", attributes=" ".join(_SUM_PARTS), note="An Add with QuantLab's in1_mul and the like; exact")
def _requantized_add(call: NodeCall) -> Value:
    def requantized(x: Value, part: str) -> Value:
        if not _whole(call, f"{part}_rq", default=0):
            return x
        factor, offset, shift, count = (_whole(call, f"{part}_{name}") for name in ("mul", "add", "shift", "n_levels"))
        if shift not in range(63):
            raise call.invalid(f"{part}_shift should be 0 to 62")
        steps = _floor_divided(n.add(n.multiply(_long(x), factor), offset), 2**shift)
        return _levels(steps, count, _whole(call, f"{part}_signed", default=0))

    return requantized(n.add(requantized(call.input(0), "in1"), requantized(call.input(1), "in2")), "out")
