"""The sequences that loops fill a row at a time.

To set a row, each step cuts the sequence around it and joins the parts again, or updates a slice of a copy. Here that
only edits a list of runs of rows, and the rows are copied once, when something else reads the sequence.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nntool.graph import Dim, QType
from nntool.importers.tflite import legacy
from nntool.importers.tflite.assembly import Assembly
from nntool.importers.tflite.call import Call
from nntool.importers.tflite.converters import CONVERTERS
from nntool.importers.tflite.reader import Operator
from nntool.importers.tflite.tensors import Operand, UnsupportedError


class Run(NamedTuple):
    tensor: Operand
    rows: range


@dataclass(frozen=True, kw_only=True)
class Sequence(Operand):
    """Runs of rows along axis 0, which no node holds yet. It may have none."""

    name: str
    runs: tuple[Run, ...]


def edit(operator: Operator, name: str, inputs: list[Operand], qtype: QType) -> Sequence | None:
    """An operator's output, if it only picks, joins or replaces rows."""
    if operator.opcode not in _EDITS or not inputs:
        return None
    if not inputs[0].dim.rank or inputs[0].qtype != qtype or legacy.is_uint8(qtype):
        return None
    if any(each.is_refused or each.is_shifted for each in inputs):
        return None
    runs = _EDITS[operator.opcode](operator, inputs)
    if runs is None:
        return None
    dim = Dim.unnamed([sum(len(run.rows) for run in runs), *inputs[0].dim.shape[1:]])
    return Sequence(dim, qtype, name=name, runs=tuple(runs))


def join(sequence: Sequence, assembly: Assembly) -> Operand:
    if not sequence.runs:
        raise UnsupportedError("an empty tensor is supported only as a part of a concatenation")

    def convert(opcode: str, name: str, inputs: list[Operand]) -> Operand:
        return CONVERTERS[opcode].expand(Call(name, [*inputs], [sequence.qtype], {}, assembly.add_operation))[0]

    parts = []
    for number, (tensor, rows) in enumerate(sequence.runs):
        if len(rows) < tensor.dim[0]:
            row_shape = tensor.dim.shape[1:]
            bounds = _integers([rows.start, *[0] * len(row_shape)]), _integers([len(rows), *row_shape])
            tensor = convert("SLICE", f"{sequence.name}_part_{number}", [tensor, *bounds])
        parts.append(tensor)
    whole = parts[0] if len(parts) == 1 else convert("CONCATENATION", sequence.name, parts)
    return replace(whole, origin=sequence.origin)


def _integers(values: list[int]) -> Operand:
    return Operand(Dim.unnamed([len(values)]), QType(np.int32), np.array(values, np.int32))


def _runs(operand: Operand) -> tuple[Run, ...]:
    return operand.runs if isinstance(operand, Sequence) else (Run(operand, range(operand.dim[0])),)


def _cut(whole: Operand, start: int, stop: int) -> list[Run]:
    runs = []
    for run in _runs(whole):
        if rows := run.rows[max(start, 0) : max(stop, 0)]:
            runs.append(run if rows == run.rows else Run(run.tensor, rows))
        start, stop = start - len(run.rows), stop - len(run.rows)
    return runs


def _indexes(operand: Operand, rank: int) -> list[int]:
    """One for each axis; none unless they are known."""
    value = operand.value
    return list(value.tolist()) if value is not None and value.dtype.kind == "i" and value.shape == (rank,) else []


def _have_like_rows(operands: list[Operand]) -> bool:
    return len({(each.qtype, each.dim.rank, *each.dim.shape[1:]) for each in operands}) == 1


def _sliced(_: Operator, inputs: list[Operand]) -> list[Run] | None:
    whole, *bounds = inputs
    count, *row_shape = whole.dim.shape
    lists = [_indexes(each, whole.dim.rank) for each in bounds]
    if len(lists) != 2 or not all(lists):
        return None
    (start, *other_starts), (size, *other_sizes) = lists
    stop = count if size == -1 else start + size
    keeps_rows = not any(other_starts) and all(a in (-1, b) for a, b in zip(other_sizes, row_shape, strict=True))
    return _cut(whole, start, stop) if keeps_rows and 0 <= start <= stop <= count else None


def _updated(_: Operator, inputs: list[Operand]) -> list[Run] | None:
    if len(inputs) != 3 or not _have_like_rows(inputs[:2]):
        return None
    whole, update, corner = inputs
    starts, spare = _indexes(corner, whole.dim.rank), whole.dim[0] - update.dim[0]
    if not starts or spare < 0:
        return None
    start = min(max(starts[0], 0), spare)  # LiteRT moves the update until it fits
    return [*_cut(whole, 0, start), *_runs(update), *_cut(whole, start + update.dim[0], whole.dim[0])]


def _concatenated(operator: Operator, inputs: list[Operand]) -> list[Run] | None:
    first = inputs[0]
    is_plain = operator.options.get("Axis", 0) in (0, -first.dim.rank)
    is_plain = is_plain and not operator.options.get("FusedActivationFunction")
    if not is_plain or not any(isinstance(each, Sequence) for each in inputs):
        return None
    return [run for each in inputs for run in _runs(each)] if _have_like_rows(inputs) else None


_EDITS = {"CONCATENATION": _concatenated, "DYNAMIC_UPDATE_SLICE": _updated, "SLICE": _sliced}
