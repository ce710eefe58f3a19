"""Follows the sequences that loops fill a row at a time.

To set a row, each step cuts the sequence around it and joins the parts again, or updates a slice of a copy. Here that
only edits a list of runs of rows, and the rows are copied once, when something else reads the sequence.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nntool.graph import Dim, QType
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.call import OperatorCall
from nntool.importers.tflite.converters import CONVERTERS
from nntool.importers.tflite.reader import Operator
from nntool.importers.tflite.tensors import Operand, TensorList, is_uint8


class Rows(NamedTuple):
    """Rows are a run of a tensor's indexes along axis 0."""

    tensor: Operand
    rows: range


@dataclass(frozen=True, kw_only=True)
class Sequence(Operand):
    """A Sequence is a list of runs of rows along axis 0, which no node holds yet. It may be empty."""

    name: str
    runs: tuple[Rows, ...]


@dataclass(frozen=True, kw_only=True)
class RealSequence(Operand):
    """A RealSequence is a quantized one, dequantized. A quantized body does that, and the next step undoes it."""

    name: str
    stored: Sequence


def edit(operator: Operator, name: str, inputs: list[Operand], qtype: QType) -> Operand | None:
    """Returns an operator's output without adding a node, if it only picks, joins or replaces rows."""
    match operator.opcode, inputs:
        case "DEQUANTIZE", [Sequence() as stored] if stored.qtype.dtype.name in ("int8", "int16") and qtype == QType():
            return RealSequence(stored.dim, qtype, name=name, stored=stored)
        case "QUANTIZE", [RealSequence(stored=stored)] if stored.qtype == qtype:
            return stored
    if operator.opcode not in _EDITS or not inputs or any(isinstance(operand, RealSequence) for operand in inputs):
        return None
    if not inputs[0].dim.rank or inputs[0].qtype != qtype or is_uint8(qtype):
        return None
    if any(operand.is_refused or operand.is_shifted for operand in inputs):
        return None
    runs = _EDITS[operator.opcode](operator, inputs)
    if runs is None or (runs and all(operand.value is not None for operand in inputs)):  # constants are simply folded
        return None
    dim = Dim.unnamed([sum(len(run.rows) for run in runs), *inputs[0].dim.shape[1:]])
    return Sequence(dim, qtype, name=name, runs=tuple(runs))


class Joiner:
    """A Joiner adds the nodes that a sequence stands for, once."""

    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._joined: dict[str, Operand] = {}

    def join(self, sequence: Operand) -> Operand:
        """Returns a sequence as one tensor. Any other operand stays as it is."""
        if isinstance(sequence, TensorList):
            raise UnsupportedError("a tensor list must be stacked before it is used as a tensor")
        if not isinstance(sequence, Sequence | RealSequence):
            return sequence
        if sequence.name not in self._joined:
            if isinstance(sequence, RealSequence):
                whole = self._convert("DEQUANTIZE", sequence.name, [self.join(sequence.stored)], sequence.qtype)
            else:
                whole = self._concatenate(sequence)
            self._joined[sequence.name] = replace(whole, origin=sequence.origin)
        return self._joined[sequence.name]

    def _concatenate(self, sequence: Sequence) -> Operand:
        if not sequence.runs:
            raise UnsupportedError("an empty tensor is supported only as a part of a concatenation")
        parts = []
        for number, (tensor, rows) in enumerate(sequence.runs):
            if len(rows) < tensor.dim[0]:
                row_shape = tensor.dim.shape[1:]
                bounds = _integers([rows.start, *[0] * len(row_shape)]), _integers([len(rows), *row_shape])
                tensor = self._convert("SLICE", f"{sequence.name}_part_{number}", [tensor, *bounds], sequence.qtype)
            parts.append(tensor)
        return parts[0] if len(parts) == 1 else self._convert("CONCATENATION", sequence.name, parts, sequence.qtype)

    def _convert(self, opcode: str, name: str, inputs: list[Operand], qtype: QType) -> Operand:
        return CONVERTERS[opcode].expand(OperatorCall(name, [*inputs], [qtype], {}, self._assembly.add_operation))[0]


def _integers(values: list[int]) -> Operand:
    return Operand.of(np.array(values, np.int32))


def _runs(operand: Operand) -> tuple[Rows, ...]:
    return operand.runs if isinstance(operand, Sequence) else (Rows(operand, range(operand.dim[0])),)


def _cut(whole: Operand, start: int, stop: int) -> list[Rows]:
    runs = []
    for run in _runs(whole):
        if rows := run.rows[max(start, 0) : max(stop, 0)]:
            runs.append(run if rows == run.rows else Rows(run.tensor, rows))
        start, stop = start - len(run.rows), stop - len(run.rows)
    return runs


def _indexes(operand: Operand, rank: int) -> list[int]:
    """Returns an index for each axis, or none unless they are known."""
    value = operand.value
    return list(value.tolist()) if value is not None and value.dtype.kind == "i" and value.shape == (rank,) else []


def _have_like_rows(operands: list[Operand]) -> bool:
    return len({(operand.qtype, operand.dim.rank, *operand.dim.shape[1:]) for operand in operands}) == 1


def _sliced(_: Operator, inputs: list[Operand]) -> list[Rows] | None:
    whole, *bounds = inputs
    count, *row_shape = whole.dim.shape
    lists = [_indexes(bound, whole.dim.rank) for bound in bounds]
    if len(lists) != 2 or not all(lists):
        return None
    (start, *other_starts), (size, *other_sizes) = lists
    stop = count if size == -1 else start + size
    keeps_rows = not any(other_starts) and all(a in (-1, b) for a, b in zip(other_sizes, row_shape, strict=True))
    return _cut(whole, start, stop) if keeps_rows and 0 <= start <= stop <= count else None


def _updated(_: Operator, inputs: list[Operand]) -> list[Rows] | None:
    if len(inputs) != 3 or not _have_like_rows(inputs[:2]):
        return None
    whole, update, corner = inputs
    starts, spare = _indexes(corner, whole.dim.rank), whole.dim[0] - update.dim[0]
    if not starts or spare < 0:
        return None
    start = min(max(starts[0], 0), spare)  # LiteRT moves the update until it fits
    return [*_cut(whole, 0, start), *_runs(update), *_cut(whole, start + update.dim[0], whole.dim[0])]


def _concatenated(operator: Operator, inputs: list[Operand]) -> list[Rows] | None:
    first = inputs[0]
    is_plain = operator.options.get("Axis", 0) in (0, -first.dim.rank)
    is_plain = is_plain and not operator.options.get("FusedActivationFunction")
    if not is_plain or not any(isinstance(operand, Sequence) for operand in inputs):
        return None
    return [run for operand in inputs for run in _runs(operand)] if _have_like_rows(inputs) else None


_EDITS = {"CONCATENATION": _concatenated, "DYNAMIC_UPDATE_SLICE": _updated, "SLICE": _sliced}
