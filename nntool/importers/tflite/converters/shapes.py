"""Defines the operators that follow from shapes and constants alone, so they are worked out at import."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nntool.graph import Array, Dim
from nntool.graph.ops import TileParameters
from nntool.graph.parameters import MAX_RANK
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters.base import Uint8, add_if_needed, checked, converts, known, one_integer
from nntool.importers.tflite.tensors import Operand

MAX_RANGE = 2**16
Fold = Callable[[OperatorCall], Array]


def _folds(opcode: str, note: str) -> Callable[[Fold], object]:
    """Registers a function that returns the operator's one output."""

    def expand(fold: Fold, call: OperatorCall) -> list[Operand]:
        return [known(fold(call), qtype) for qtype in call.output_qtypes[:1]]

    return lambda fold: converts(opcode, note=note, uint8=Uint8.EITHER)(partial(expand, fold))


@_folds("SHAPE", note="Shapes are fixed")
def _shape(call: OperatorCall) -> Array:
    return np.array(call.input(0).dim.shape, np.int64)


@_folds("RANK", note="Shapes are fixed")
def _rank(call: OperatorCall) -> Array:
    return np.array(call.input(0).dim.rank)


@_folds("BROADCAST_ARGS", note="Constant shapes")
def _broadcast_args(call: OperatorCall) -> Array:
    dims = [Dim.unnamed(call.integers(index, "shape")) for index in range(2)]
    return np.array(checked(call, lambda: Dim.broadcast(dims)).shape, np.int64)


@_folds("RANGE", note=f"Constant bounds and step; at most {MAX_RANGE:,} values")
def _range(call: OperatorCall) -> Array:
    bounds = [call.array(index, role) for index, role in enumerate(("start", "limit", "step"))]
    if any(
        bound.size != 1 or bound.dtype != call.output_qtype.dtype or bound.dtype.kind not in "if" for bound in bounds
    ):
        raise call.invalid("start, limit and step should each be one number of the output's type")
    start, limit, step = (bound.flat[0] for bound in bounds)
    with np.errstate(all="ignore"):
        steps = (limit - start) / step if call.output_qtype.is_float else np.float64(int(limit) - int(start)) / step
    if not 0 <= steps < math.inf:
        raise call.invalid(f"steps of {step} do not lead from {start} to {limit}")
    if steps > MAX_RANGE:
        raise UnsupportedError(f"a range must have at most {MAX_RANGE:,} values")
    # LiteRT adds the step up, which in float differs from multiplying it.
    return np.cumsum([start, *[step] * math.ceil(steps)], dtype=start.dtype)[:-1]


@_folds("UNSORTED_SEGMENT_PROD", note="Of a shape's sizes")
def _segment_products(call: OperatorCall) -> Array:
    """The converter merges axes of free sizes so, as in an attention layer's last product."""
    if call.array(0, "data").dtype != np.int32 or call.input(0).dim.rank != 1:
        raise UnsupportedError("only the sizes of a shape may be multiplied")
    sizes, segments = call.integers(0, "data"), call.integers(1, "segments")
    count = one_integer(call, 2, "number of segments")
    if len(sizes) != len(segments) or not max(segments, default=-1) < count <= MAX_RANK:
        raise call.invalid(f"the segments {segments} do not put {len(sizes)} sizes into {count} groups")
    return np.array([np.prod(sizes, where=np.equal(segments, segment), dtype=np.int32) for segment in range(count)])


def _repeated(call: OperatorCall, value: Operand, shape: list[int]) -> list[Operand]:
    if value.dim.rank:
        raise call.invalid(f"the value should be one number, not of shape {value.dim}")
    return add_if_needed(call, TileParameters(call.name, out_qs=call.output_qtypes, multiples=tuple(shape)), [value])


@converts("FILL", note="Constant shape")
def _fill(call: OperatorCall) -> list[Operand]:
    return _repeated(call, call.input(1), call.integers(0, "shape"))


@converts("ZEROS_LIKE", note="Becomes a constant")
def _zeros_like(call: OperatorCall) -> list[Operand]:
    zero = known(np.array(call.output_qtype.zero_point[0]), call.output_qtype)
    return _repeated(call, zero, call.input(0).dim.shape)
