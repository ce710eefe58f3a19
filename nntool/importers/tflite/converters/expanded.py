"""Converts the operators that have no node of their own, and become several others."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nntool.graph import QType, ops
from nntool.graph.building import Value, moves
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.building.neighbours import local_response_norm, running_totals
from nntool.graph.ops.layout import checked_axis
from nntool.graph.parameters import check_size
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.composition import composed
from nntool.importers.tflite.converters.base import Uint8, converts, one_integer
from nntool.importers.tflite.converters.filters import pool_conversion
from nntool.importers.tflite.tensors import Operand

_SUM_FRACTION_BITS = 19  # that TFLite Micro gives a sum of int8 values


def _typed_input(call: OperatorCall, *names: str) -> Operand:
    """Returns the first input, which must have one of these types, as the output must too."""
    found = [qtype.dtype.name for qtype in (call.input(0).qtype, call.output_qtype)]
    if call.is_legacy or found not in ([name, name] for name in names):
        shown = "uint8" if call.is_legacy else " and ".join(found)
        raise UnsupportedError(f"input and output must both be {' or '.join(names)} (found {shown})")
    return call.input(0)


def _add(first: Value, second: Value | float) -> Value:
    return elementwise(ops.MatrixAddParameters(""), first, second)


def _summed(call: OperatorCall, total: Callable[..., Value], *terms: Operand) -> list[Operand]:
    """Adds a `total` of the terms. In int8, which LiteRT lacks, it is an int32 sum that is rounded once."""

    def quantized_total(*values: Value) -> Value:
        wide = QType(np.int32, terms[0].qtype.tensor_scale / 2**_SUM_FRACTION_BITS)
        sums = total(*(elementwise(ops.QuantizeParameters("", out_qs=[wide]), x) for x in values))
        return elementwise(ops.QuantizeParameters("", out_qs=call.output_qtypes), sums)

    return composed(call, quantized_total if terms[0].qtype.dtype == np.int8 else total, *terms)


@converts("ADD_N", note="int8 with one scale for all inputs is rounded once")
def _add_n(call: OperatorCall) -> list[Operand]:
    total, last = call.input(0), max(len(call.inputs) - 1, 1)
    if total.qtype.dtype == np.int8 and not call.is_legacy and all(x.qtype == total.qtype for x in call.all_inputs()):
        return _summed(call, lambda *terms: functools.reduce(_add, terms), *call.all_inputs())
    for index in range(1, last + 1):
        name = call.name if index == last else f"{call.name}_sum_{index}"
        (total,) = call.add(ops.MatrixAddParameters(name, out_qs=call.output_qtypes), [total, call.input(index)])
    return [total]


@converts("CUMSUM", note="Constant axis; as shifts by 1, 2, 4 and so on")
def _cumulative_sum(call: OperatorCall) -> list[Operand]:
    def totals(x: Value) -> Value:
        axis, exclusive, reverse = one_integer(call, 1, "axis"), call.option("Exclusive"), call.option("Reverse")
        return running_totals(x, checked_axis(axis, x.rank), _add, 0, exclusive=exclusive, reverse=reverse)

    return _summed(call, totals, _typed_input(call, "float32", "int8", "int32", "int64"))


@converts("L2_POOL_2D", note="float32; padding is not counted")
def _l2_pool(call: OperatorCall) -> list[Operand]:
    x, (window, _) = _typed_input(call, "float32"), pool_conversion(call)
    clamp = window.pop("activation")
    squares = call.add(ops.MatrixMulParameters(f"{call.name}_squares"), [x, x])
    means = call.add(ops.AveragePoolParameters(f"{call.name}_means", **window), squares)
    roots = call.add(ops.SqrtOpParameters(call.name), means)
    is_clamped = clamp.high < np.inf  # no root is negative
    return call.add(ops.ReluActivationParameters(f"{call.name}_relu", activation=clamp), roots) if is_clamped else roots


@converts("LOCAL_RESPONSE_NORMALIZATION", note="float32; over the last axis")
def _local_response_norm(call: OperatorCall) -> list[Operand]:
    x, radius = _typed_input(call, "float32"), call.option("Radius")
    if radius < 0 or not x.dim.rank:
        raise call.invalid(f"a radius of {radius} does not fit an input of shape {x.dim}")
    # As in TensorFlow and LiteRT's default kernel. Its reference kernel stops one channel short of the radius.
    reach = min(radius, x.dim.shape[-1]), min(radius, x.dim.shape[-1])
    alpha, beta, bias = (sum(reach) + 1) * call.option("Alpha"), call.option("Beta"), call.option("Bias")
    return composed(call, lambda x: local_response_norm(x, reach, alpha=alpha, beta=beta, bias=bias), x)


@converts("ONE_HOT", note="Constant depth; an index outside it sets nothing", uint8=Uint8.STORED)
def _one_hot(call: OperatorCall) -> list[Operand]:
    def rows(indices: Value, on: Value, off: Value) -> Value:
        axis, depth = checked_axis(call.option("Axis"), indices.rank + 1), one_integer(call, 1, "depth")
        check_size([*indices.shape, depth])
        classes = np.arange(depth, dtype=indices.dtype).reshape(depth, *[1] * (indices.rank - axis))
        equal = ops.ComparisonParameters("", relation="equal", out_qs=[QType(bool)])
        is_on = elementwise(equal, moves.expand_dims(indices, [axis]), indices.builder.constant(classes))
        choices = (moves.reshape(choice, []) for choice in (on, off))
        return elementwise(ops.SelectParameters("", out_qs=call.output_qtypes), is_on, *choices)

    indices, choices = call.input(0), [call.input(2), call.input(3)]
    if indices.qtype.dtype.name not in ("int32", "int64"):
        raise UnsupportedError(f"the indices must be int32 or int64 (found {indices.qtype.dtype})")
    if any(choice.qtype.dtype != call.output_qtype.dtype for choice in choices):
        raise call.invalid("the values for on and off should have the output's type")
    # LiteRT copies the stored values, whatever their scales.
    stored = (x if x.value is None else replace(x, qtype=call.output_qtype) for x in choices)
    return composed(call, rows, indices, *stored)
