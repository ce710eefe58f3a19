"""Finds the stage of row_stages.h that computes an int8 operator, and proves it equal on every pair of bytes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.fixed_point import bit_length, wrap_int32
from nntool.graph.ops import BinaryParameters, UnaryParameters, binary, reductions
from nntool.kernels.shared.microkernels import HIGH_SHIFTS
from nntool.quantization import tables

Kind = Literal["lookup", "add", "multiply", "add_by_row", "scale_by_row", "square_by_row", "sum", "top"]

_Y = np.arange(256).astype(np.int8).astype(np.int64)  # in the order of a table. Arrays of pairs are [x, y]
_X = _Y[:, np.newaxis]
_SLOPE_BITS = 23
_STEEPEST = 256  # every step of x then saturates the output
_NUDGES = (0, 1, -1, 2, -2)


@dataclass(frozen=True)
class Stage:
    """A Stage has the arithmetic of an nn_row_stage, and its table."""

    kind: Kind
    shift: int = 0
    factor: int = 0
    intercept: int = 0
    bend: int = 0
    x_zero: int = 0
    y_zero: int = 0
    table: bytes = b""


def stage_of_one(node: Parameters) -> Stage | None:
    """Returns the stage of an elementwise operator of one input, or of a reduction."""
    match node:
        case UnaryParameters():
            return Stage("lookup", table=tables.lookup_table(node).tobytes())
        case reductions.GlobalMaxPoolParameters():
            return Stage("top")
        case reductions.SummingParameters():
            multiplier, shift = node.multiplier()
            source, result = (qtype.tensor_zero_point for qtype in node.activation_qs())
            return Stage("sum", shift, multiplier, result, x_zero=int(wrap_int32(-node.count * source)))
    return None


def stage_of_two(node: BinaryParameters, x: int, *, by_row: bool) -> Stage | None:
    """Returns the stage whose x is the node's input of that index, or None if there is no exact one."""
    if node.output_range() != (-128, 127):
        return None
    match node:
        case binary.SumParameters():
            return _add(node, x, "add_by_row" if by_row else "add")
        case binary.MatrixMulParameters(op_name="mul") | binary.MatrixDivParameters() if by_row:
            return _scale(node, x)
        case binary.MatrixMulParameters(op_name="mul") if node.multiplier()[1] in HIGH_SHIFTS:
            multiplier, shift = node.multiplier()
            x_zero, y_zero = (node.in_qs[index].tensor_zero_point for index in (x, 1 - x))
            return Stage("multiply", -shift, multiplier, node.out_qs[0].tensor_zero_point, 0, x_zero, y_zero)
        case binary.SquaredDifferenceParameters() if by_row:
            return _square(node, x)
    return None


def _results(node: BinaryParameters, x: int) -> Array:
    return node.execute([_Y, _X] if x else [_X, _Y])[0].astype(np.int64)


def _saturated(sums: Array, shift: Array | int) -> Array:
    return np.asarray(np.clip(wrap_int32(sums) >> shift, -128, 127))


def _words(values: Array) -> bytes:
    return values.astype(np.int32).tobytes()


def _add(node: binary.SumParameters, x: int, kind: Kind) -> Stage | None:
    """Fits one slope, and for each y the least offset that lifts every sum to its result."""
    slopes = np.array([qtype.tensor_scale for qtype in node.in_qs]) / node.out_qs[0].tensor_scale
    shift = 31 - int(255 * slopes.sum() + 130).bit_length()
    expected = _results(node, x)
    for nudge in _NUDGES if shift > 0 else ():
        factor = round(slopes[x] * node.SECOND_SIGN**x * 2**shift) + nudge
        shortfall = (expected << shift) - _X * factor
        offsets = shortfall.max(axis=0, where=expected > -128, initial=(-128 << shift) - 128 * abs(factor))
        if np.array_equal(_saturated(_X * factor + offsets, shift), expected):
            return Stage(kind, shift, factor, table=_words(offsets))
    return None


def _scale(node: BinaryParameters, x: int) -> Stage | None:
    """Fits a slope for each y. LiteRT's first rounding lifts a positive product a little, and lowers a negative one."""
    x_zero, steps = node.in_qs[x].tensor_zero_point, _Y - node.in_qs[1 - x].tensor_zero_point
    divides, shift = isinstance(node, binary.MatrixDivParameters), node.multiplier()[1]
    factors = 1 / np.where(steps, steps, 2.0**-64) if divides else steps
    real = np.clip(node.rescale_factors() * factors, -_STEEPEST, _STEEPEST)
    bend = 0 if divides or shift >= 0 else 2**_SLOPE_BITS >> -shift
    dropped = np.maximum(bit_length(np.floor(255 * np.abs(real) + 130)) + _SLOPE_BITS - 31, 0)
    intercept = ((2 * node.out_qs[0].tensor_zero_point + 1 << _SLOPE_BITS) + bend) // 2
    expected, shifts = _results(node, x), _SLOPE_BITS - dropped
    slopes, wrong = np.zeros(256, np.int64), np.arange(256)
    for nudge in _NUDGES:
        slopes[wrong] = np.round(real[wrong] * 2.0 ** shifts[wrong]) + nudge
        products = (_X - x_zero) * slopes[wrong]
        sums = products - (products < 0) * (bend >> dropped[wrong] | 1) + (intercept >> dropped[wrong])
        wrong = wrong[np.any(_saturated(sums, shifts[wrong]) != expected[:, wrong], axis=0)]
        if not wrong.size:
            table = _words(slopes) + dropped.astype(np.int8).tobytes()
            return Stage("scale_by_row", _SLOPE_BITS, 0, intercept, bend, x_zero, table=table)
    return None


def _square(node: binary.SquaredDifferenceParameters, x: int) -> Stage | None:
    """Works where x has the larger scale, since its terms are then whole multiples."""
    terms, (multiplier, shift) = 2 * tables.input_terms(node).astype(np.int64), node.multiplier()
    if shift not in HIGH_SHIFTS:
        return None
    factor, offsets = int(terms[x, 1] - terms[x, 0]), terms[x, 0] - terms[1 - x]
    intercept = int(wrap_int32(1 + (2 * node.out_qs[0].tensor_zero_point + 1 << -shift)))
    highs = np.square(_X * factor + offsets) % 2**32 * multiplier >> 32
    if not np.array_equal(_saturated(highs + intercept, 1 - shift), _results(node, x)):
        return None
    return Stage("square_by_row", 1 - shift, multiplier, intercept, factor, table=_words(offsets))
