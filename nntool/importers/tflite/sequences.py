"""The sequences that loops fill a row at a time.

TFLite has no way to set a row, so each step cuts the sequence around it and joins the parts again. Here that only
edits a list of runs of rows, and the rows are copied once, when something else reads the sequence.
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
    """The output of a SLICE or a CONCATENATION, if it only picks or joins rows."""
    if not inputs or not inputs[0].dim.rank or inputs[0].qtype != qtype or legacy.is_uint8(qtype):
        return None
    if any(each.is_refused or each.is_shifted for each in inputs):
        return None
    runs = _sliced(inputs) if operator.opcode == "SLICE" else _concatenated(operator, inputs)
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


def _sliced(inputs: list[Operand]) -> list[Run] | None:
    whole, *bounds = inputs
    count, *row_shape = whole.dim.shape
    lists = [
        each.value.tolist()
        for each in bounds
        if each.value is not None and each.value.dtype.kind == "i" and each.value.shape == (whole.dim.rank,)
    ]
    if len(bounds) != 2 or len(lists) != 2:
        return None
    (start, *other_starts), (size, *other_sizes) = lists
    stop = count if size == -1 else start + size
    keeps_rows = not any(other_starts) and all(a in (-1, b) for a, b in zip(other_sizes, row_shape, strict=True))
    if not keeps_rows or not 0 <= start <= stop <= count:
        return None
    runs = []
    for run in _runs(whole):
        if rows := run.rows[max(start, 0) : max(stop, 0)]:
            runs.append(run if rows == run.rows else Run(run.tensor, rows))
        start, stop = start - len(run.rows), stop - len(run.rows)
    return runs


def _concatenated(operator: Operator, inputs: list[Operand]) -> list[Run] | None:
    first = inputs[0]
    is_plain = operator.options.get("Axis", 0) in (0, -first.dim.rank)
    is_plain = is_plain and not operator.options.get("FusedActivationFunction")
    if not is_plain or not any(isinstance(each, Sequence) for each in inputs):
        return None
    kinds = {(each.qtype, each.dim.rank, *each.dim.shape[1:]) for each in inputs}
    return [run for each in inputs for run in _runs(each)] if len(kinds) == 1 else None
