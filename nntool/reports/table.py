"""Formats tables as plain text and as CSV."""

import csv
import io
import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from nntool.display import Block, Column
from nntool.text import display_width, printable, printable_lines

Cell = str | int | float | None
Row = dict[str, Cell]

_FORMULA_STARTS = ("=", "+", "-", "@")


class Figure(float):
    """A Figure is a number with its own format in text. CSV has all its digits."""

    spec: str

    def __new__(cls, value: float, spec: str = ".4g") -> Self:
        figure = super().__new__(cls, value)
        figure.spec = spec
        return figure


@dataclass(frozen=True)
class Table:
    """A Table has rows of cells by heading, and `notes` that only its text shows."""

    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def show(self) -> str:
        """Returns the table as aligned text."""
        return "\n\n".join(filter(None, (format_table(self.rows), "\n".join(map(printable_lines, self.notes)))))

    def blocks(self) -> list[Block]:
        """Returns the table and its notes, for a notebook."""
        return [_columns(self.rows), "\n".join(self.notes)]

    def to_csv(self) -> str:
        """Returns the rows as CSV."""
        text = io.StringIO()
        headings = {heading: _csv_cell(heading) for row in self.rows for heading in row}
        writer = csv.DictWriter(text, headings)
        writer.writerow(headings)
        writer.writerows({heading: _csv_cell(cell) for heading, cell in row.items()} for row in self.rows)
        return text.getvalue()


def _csv_cell(cell: Cell) -> Cell:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if cell is None or (not isinstance(cell, str) and math.isfinite(cell)):
        return cell
    text = printable(cell)
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(_FORMULA_STARTS) else text


def format_table(rows: Sequence[Mapping[str, Cell]]) -> str:
    """Aligns rows of cells under their headings. Numbers go to the right."""
    aligned = []
    for column in _columns(rows):
        texts = [column.heading, *column.texts]
        width, align = max(map(display_width, texts)), str.rjust if column.is_numeric else str.ljust
        aligned.append([align(text, width + len(text) - display_width(text)) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*aligned, strict=True))


def _columns(rows: Sequence[Mapping[str, Cell]]) -> list[Column]:
    """Returns the cells as text, and leaves out a column that is empty."""
    headings = dict.fromkeys(heading for row in rows for heading in row)
    by_heading = {heading: [row.get(heading) for row in rows] for heading in headings}
    return [
        Column(_text(heading), list(map(_text, cells)), not any(isinstance(cell, str) for cell in cells))
        for heading, cells in by_heading.items()
        if any(cell is not None for cell in cells)
    ]


def _text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return printable(cell or "")
    if isinstance(cell, Figure):
        return format(cell, cell.spec)
    return f"{cell:,.2f}" if isinstance(cell, float) else f"{cell:,}"
