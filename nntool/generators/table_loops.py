"""Writes a table loop as its rows, and a call for each kind of row. See kernels/shared/table_loop.h."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from nntool.generators.c_syntax import Expressions
from nntool.generators.steps import StepWriter
from nntool.kernels.base import CCall, Field, Symbol
from nntool.tiler.expr import Value
from nntool.tiler.kernel import WORD
from nntool.tiler.plan import Pass, Space, TableLoop, Transfer, View
from nntool.tiler.table_loops import ROW_BYTES

_PASS_BYTES, _MOVE_BYTES = 8, 12  # of nn_pass and nn_move

_Numbers = tuple[Value, ...]


@dataclass(frozen=True)
class TableLoopCode:
    """A TableLoopCode is the C of a table loop's rows and calls."""

    loop: TableLoop
    calls: list[list[str]]  # by kind
    rows: list[str]
    most_moves: int
    most_numbers: int
    spaces = frozenset({"l1", "l2"})

    @property
    def row_bytes(self) -> int:
        return _PASS_BYTES + _MOVE_BYTES * self.most_moves + WORD * self.most_numbers


def write_table_loop(loop: TableLoop, writer: StepWriter) -> TableLoopCode:
    """Writes a table loop. Calls are of one kind if only their numbers differ, and the rows have those that do."""
    writer.headers.add("table_loop.h")
    kinds: dict[str, dict[int, CCall]] = {}
    for index, row in enumerate(loop.passes):
        if row.call:
            c_call = writer.describe(row.call)
            blank = _filled_call(c_call, itertools.repeat("0"))
            kinds.setdefault(repr(blank), {})[index] = c_call

    calls: list[list[str]] = []
    arguments: dict[int, tuple[int, _Numbers]] = {}
    for kind, c_calls in enumerate(kinds.values(), 1):
        columns = list(zip(*map(_call_numbers, c_calls.values()), strict=True))
        tabled = list(dict.fromkeys(column for column in columns if len(set(column)) > 1))
        texts = (f"at[{tabled.index(c)}]" if c in tabled else Expressions().value(c[0]) for c in columns)
        first = next(iter(c_calls.values()))
        calls.append(writer.call(_filled_call(first, texts)))
        arguments |= {index: (kind, tuple(column[n] for column in tabled)) for n, index in enumerate(c_calls)}

    rows = [_row(row, *arguments.get(index, (0, ()))) for index, row in enumerate(loop.passes)]
    most_moves = max(len(row.transfers) for row in loop.passes)
    most_numbers = max(len(numbers) for _, numbers in arguments.values())
    code = TableLoopCode(loop, calls, rows, max(most_moves, 1), max(most_numbers, 1))
    assert code.row_bytes <= ROW_BYTES
    return code


def _call_numbers(c_call: CCall) -> list[Value]:
    return [*_numbers(c_call.fields), *(_call_numbers(c_call.prelude) if c_call.prelude else ())]


def _filled_call(c_call: CCall, texts: Iterator[str]) -> CCall:
    fields = _filled(c_call.fields, texts)
    return replace(c_call, fields=fields, prelude=c_call.prelude and _filled_call(c_call.prelude, texts))


def _numbers(fields: Mapping[str, Field]) -> Iterator[Value]:
    for field in fields.values():
        if isinstance(field, Mapping):
            yield from _numbers(field)
        elif isinstance(field, int | View):
            yield field.offset if isinstance(field, View) else field


def _filled(fields: Mapping[str, Field], texts: Iterator[str]) -> dict[str, Field]:
    """Returns the fields with a text in place of each of `_numbers`."""
    filled = dict(fields)
    for name, field in fields.items():
        if isinstance(field, Mapping):
            filled[name] = _filled(field, texts)
        elif isinstance(field, int | View):
            filled[name] = Symbol(f"{field.space.value} + {next(texts)}" if isinstance(field, View) else next(texts))
    return filled


def _row(row: Pass, kind: int, numbers: _Numbers) -> str:
    step = -1 if row.first_of is None else row.first_of
    moves = ", ".join(map(_move, row.transfers)) or "{0}"
    at = ", ".join(Expressions().value(number) for number in numbers) or "0"
    return f"{{{{{step}, {len(row.transfers)}, {kind}}}, {{{moves}}}, {{{at}}}}}"


def _move(transfer: Transfer) -> str:
    (near, far), is_load = transfer.near_and_far, transfer.is_inward
    direction = "NN_FROM_CONSTANTS" if far.space is Space.CONSTANTS else "NN_FROM_L2" if is_load else "NN_TO_L2"
    rows, row_bytes = far.shape
    return f"{{{near.offset}, {row_bytes}, {rows}, {0 if rows == 1 else far.strides[0]}, {far.offset}, {direction}}}"
