"""Converts the conversions, elementwise operators and reductions that need more than a row."""

import math
from dataclasses import replace

import numpy as np

from nntool.graph import Parameters, QType, ops
from nntool.graph.building import Value
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.ops.maths import AtanOpParameters
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.composition import composed
from nntool.importers.tflite.converters.base import Conversion, Uint8, converts, one_node
from nntool.importers.tflite.tensors import QUANTIZED_TYPES, Operand


def _conversion(node_class: type[Parameters], call: OperatorCall) -> list[Operand]:
    return call.add(node_class(call.name, out_qs=call.output_qtypes), [call.input(0)])


@converts("QUANTIZE", note="From float, or from one scale to another", uint8=Uint8.EITHER)
def _quantize(call: OperatorCall) -> list[Operand]:
    return _conversion(ops.QuantizeParameters, call)


@converts("DEQUANTIZE", note="A constant may be float16 or per-channel", uint8=Uint8.EITHER)
def _dequantize(call: OperatorCall) -> list[Operand]:
    """Weights need no node, so they may be float16 or have a scale for each channel."""
    qtype = call.input(0).qtype
    has_real_values = qtype.is_float or qtype.dtype.name in (*QUANTIZED_TYPES, "int32")  # no other has a scale
    if call.input(0).value is not None and has_real_values and call.output_qtype.dtype.name == "float32":
        return [call.input(0).dequantized()]
    return _quantize(call)


@converts("DENSIFY", note="Any sparse constant is made dense at import", uint8=Uint8.STORED)
def _densify(call: OperatorCall) -> list[Operand]:
    weights = call.constant(0, "input")
    if weights.qtype.dtype != call.output_qtype.dtype:
        raise call.invalid(f"its input is {weights.qtype.dtype}, but its output is {call.output_qtype.dtype}")
    return [replace(weights, qtype=call.output_qtype)]


@converts("CAST", uint8=Uint8.STORED)
def _cast(call: OperatorCall) -> list[Operand]:
    return _dequantize(call) if call.input(0).qtype.dtype.name == "float16" else _conversion(ops.CastParameters, call)


@converts("ATAN2", note="Float; a zero counts as positive")
def _atan2(call: OperatorCall) -> list[Operand]:
    if any(call.input(index).qtype.dtype != np.float32 for index in range(2)):
        raise UnsupportedError("its inputs must be float32")
    return composed(call, _angle, call.input(0), call.input(1))


def _angle(y: Value, x: Value) -> Value:
    """Finds the angle within an eighth of a turn, where the tangent is at most 1, and mirrors it into place."""
    height, width = (elementwise(ops.AbsOpParameters(""), side) for side in (y, x))
    short, long = (elementwise(kind(""), height, width) for kind in (ops.MinOpParameters, ops.MaxOpParameters))
    divisor = elementwise(ops.MaxOpParameters(""), long, float(np.finfo(np.float32).tiny))
    angle = elementwise(AtanOpParameters(""), elementwise(ops.MatrixDivParameters(""), short, divisor))
    mirrors: list[tuple[Value, Value | float, float]] = [(width, height, math.pi / 2), (x, 0, math.pi), (y, 0, 0)]
    for low, high, total in mirrors:
        is_past = elementwise(ops.ComparisonParameters("", relation="less", out_qs=[QType(np.bool_)]), low, high)
        mirrored = elementwise(ops.MatrixSubParameters(""), total, angle)
        angle = elementwise(ops.SelectParameters("", out_qs=[QType()]), is_past, mirrored, angle)
    return angle


@converts("SELECT")
def _select(call: OperatorCall) -> list[Operand]:
    """A condition of one axis chooses whole rows."""
    condition, *choices = (call.input(index) for index in range(3))
    if condition.dim.rank == 1 and choices[0].dim.rank > 1:
        shape = (*condition.dim.shape, *[1] * (choices[0].dim.rank - 1))
        (condition,) = call.add(ops.ReshapeParameters(f"{call.name}_condition", shape=shape), [condition])
    return call.add(ops.SelectParameters(call.name, out_qs=call.output_qtypes), [condition, *choices])


@one_node(
    "MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL", note="Any constant axes"
)
def _reduction(call: OperatorCall) -> Conversion:
    return {"axis": tuple(call.integers(1, "axes"))}, [call.input(0)]


@one_node("ARG_MAX", "ARG_MIN", note="Constant axis; the first of equals")
def _search(call: OperatorCall) -> Conversion:
    return {"axis": tuple(call.integers(1, "axis"))}, [call.input(0)]


@one_node("L2_NORMALIZATION", note="Over the last axis")
def _l2_normalization(call: OperatorCall) -> Conversion:
    if call.option("FusedActivationFunction"):
        raise UnsupportedError("a fused activation is not supported")
    return {"is_legacy": call.is_legacy}, [call.input(0)]
