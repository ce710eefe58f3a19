"""Converts the operators that are worked out at import: constants and lists of tensors.

PyTorch writes such lists for `split`, `chunk` and `unbind`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.building import Value, moves
from nntool.graph.ops.layout import checked_axis
from nntool.importers.errors import EXCLUDED, UnsupportedError
from nntool.importers.onnx.call import NodeCall, Operand
from nntool.importers.onnx.converters.base import Results, converts, formulas
from nntool.importers.onnx.reader import MAX_OPERANDS
from nntool.importers.onnx.tensors import numpy_type


def filled(call: NodeCall, shape: Sequence[int], value: ArrayLike) -> Value:
    """Returns a constant of a shape that holds one value."""
    if min(shape, default=0) < 0:
        raise call.invalid(f"{list(shape)} is not a shape")
    call.builder.count_constant_work(math.prod(shape))
    return call.builder.constant(np.broadcast_to(value, shape))


formulas({"Shape": lambda x, *, start, end: x.builder.constant(np.array(x.shape[start:end], np.int64))})
formulas({"Size": lambda x: x.builder.constant(np.int64(x.size))})


@converts("Constant", attributes="value sparse_value value_float value_floats value_int value_ints")
def _constant(call: NodeCall) -> Value:
    if len(call.attributes) != 1:
        raise call.invalid(f"it has {len(call.attributes)} values")
    ((name, value),) = call.attributes.items()
    dtype = np.float32 if "float" in name else np.int64 if "int" in name else None
    return call.builder.constant(np.asarray(value, dtype))


@converts("ConstantOfShape", attributes="value")
def _constant_of_shape(call: NodeCall) -> Value:
    return filled(call, call.integers(0, "shape"), np.reshape(call.attribute("value", np.float32(0)), ()))


@converts("Range", note="Of constants")
def _range(call: NodeCall) -> Value:
    start, limit, delta = (call.number(index, role) for index, role in enumerate(("start", "limit", "step")))
    dtype = call.input(0).dtype
    is_int = dtype.kind == "i"
    count = max(-((start - limit) // delta) if is_int else math.ceil(dtype.type(limit - start) / dtype.type(delta)), 0)
    call.builder.count_constant_work(count)
    return call.builder.constant((start + np.arange(count) * delta).astype(dtype))


@converts("EyeLike", attributes="dtype k")
def _eye_like(call: NodeCall) -> Value:
    x, number = call.input(0), call.attribute("dtype")
    rows, columns = x.shape
    call.builder.count_constant_work(x.size)
    return call.builder.constant(np.eye(rows, columns, call.attribute("k"), numpy_type(number) if number else x.dtype))


@converts("NonZero", note="Of a constant, or in a model that has NonMaxSuppression")
def _non_zero(call: NodeCall) -> Value:
    if (array := call.input(0).constant) is None:
        raise UnsupportedError(EXCLUDED["NonZero"])
    call.builder.count_constant_work(array.size * array.ndim)
    return call.builder.constant(np.argwhere(array).T.astype(np.int64))


@converts("Identity")
def _identity(call: NodeCall) -> list[Operand]:
    return [call.inputs[0] if isinstance(call.inputs[0], tuple) else call.input(0)]


@converts("Dropout", attributes="ratio seed", note="Not in training")
def _dropout(call: NodeCall) -> Results:
    x = call.input(0)
    if call.has_input(2) and call.number(2, "training mode") and (not call.has_input(1) or call.number(1, "ratio")):
        raise UnsupportedError("training mode is not supported; call eval() before the export")
    return [x, filled(call, x.shape, True if call.opset > 9 else x.dtype.type(1))] if any(call.is_read[1:]) else x


def _position(call: NodeCall, index: int, last: int) -> int:
    count = len(call.sequence(0))
    position = int(call.number(index, "position")) if call.has_input(index) else last
    if not -count <= position <= last or last < 0:
        raise call.invalid(f"a sequence of {count} has no position {position}")
    return position + count if position < 0 else position


@converts("SequenceEmpty", "SequenceConstruct", attributes="dtype")
def _construct(call: NodeCall) -> list[Operand]:
    return [tuple(call.all_inputs())]


@converts("SequenceInsert")
def _insert(call: NodeCall) -> list[Operand]:
    items = call.sequence(0)
    position = _position(call, 2, len(items))
    return [(*items[:position], call.input(1), *items[position:])]


@converts("SequenceErase")
def _erase(call: NodeCall) -> list[Operand]:
    items = call.sequence(0)
    position = _position(call, 1, len(items) - 1)
    return [(*items[:position], *items[position + 1 :])]


@converts("SequenceAt")
def _at(call: NodeCall) -> Value:
    return call.sequence(0)[_position(call, 1, len(call.sequence(0)) - 1)]


@converts("SequenceLength")
def _length(call: NodeCall) -> Value:
    return call.builder.constant(len(call.sequence(0)))


@converts("ConcatFromSequence", attributes="axis new_axis")
def _concat(call: NodeCall) -> Value:
    axis, stacks = call.attribute("axis"), call.attribute("new_axis")
    return moves.concatenate([moves.expand_dims(item, [axis]) if stacks else item for item in call.sequence(0)], axis)


@converts("SplitToSequence", attributes="axis keepdims")
def _split(call: NodeCall) -> list[Operand]:
    x, sizes = call.input(0), call.integers(1, "split") if call.has_input(1) else [1]
    axis = checked_axis(call.attribute("axis"), x.rank)
    if not call.has_input(1) or not call.input(1).rank:
        starts = range(0, x.shape[axis], sizes[0])
        if len(starts) > MAX_OPERANDS:
            raise UnsupportedError(f"a sequence may have {MAX_OPERANDS:,} tensors (found {len(starts):,})")
        sizes = [min(sizes[0], x.shape[axis] - start) for start in starts]
    parts, keeps_axis = moves.split(x, sizes, axis), call.has_input(1) or call.attribute("keepdims")
    return [tuple(part if keeps_axis else moves.squeeze(part, [axis]) for part in parts)]
