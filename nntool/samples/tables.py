"""Reads text files with rows and columns, as programs and spreadsheets write them."""

import csv
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.storage.inputs import note_input

MAX_TEXT_BYTES = 2**27
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_NO_ROW = re.compile(r"\s*($|#(?![A-Z/0]+[!?]|N/A))")  # empty or a comment, but not a spreadsheet's #DIV/0!
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # a thousand and more, or a fraction with a decimal comma


class Row(NamedTuple):
    """A Row is the cells of one line, with the line's number."""

    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    """Reads a UTF-8, UTF-16 or UTF-32 file that is within the limit for text."""
    note_input(path)
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise NNToolError(f"it has {size:,} bytes, and the limit for text is {MAX_TEXT_BYTES:,}: save it as a .npy")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise NNToolError('it is not UTF-8 text: save it so, in Excel as "CSV UTF-8"') from None


def read_json(path: Path) -> Any:
    """Reads a JSON file that is within the limit for text."""
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise NNToolError(f"it is not JSON ({error})") from None


def split_rows(text: str) -> list[Row]:
    """Splits at the first of tab, semicolon, comma and space that half the lines have. Empty rows are left out."""
    lines = {number: line for number, line in enumerate(text.splitlines(), 1) if not _NO_ROW.match(line)}
    delimiter = next((mark for mark in "\t;," if 2 * sum(mark in line for line in lines.values()) >= len(lines)), " ")
    rows = []
    for number, line in lines.items():
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise NNToolError(f"line {number}: {error}") from None
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(number, cells))
    return rows


def number_in(cell: str) -> float | None:
    """Returns the number that a cell spells, with a decimal point or comma, or None."""
    spelt = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return float(spelt) if _NUMBER.fullmatch(spelt) else None


def table_numbers(rows: list[Row]) -> Array:
    """Returns the rows of numbers, without the titles and column names above them or pandas' row numbers."""
    start = next((at for at, row in enumerate(rows) if not _is_heading(row)), None)
    if start is None:
        raise NNToolError("there are no numbers in it")
    if _is_numbered_heading(rows[start], rows[start + 1 :]):
        start += 1
    body, width = rows[start:], len(rows[start].cells)
    has_index = start > 0 and not rows[start - 1].cells[0] and len(rows[start - 1].cells) == width
    values = []
    for line, cells in body:
        if len(cells) != width:
            raise NNToolError(f"line {line} has {len(cells):,} values, but line {body[0].line} has {width:,}")
        numbers = [number_in(cell) for cell in cells[has_index:]]
        if None in numbers:
            raise NNToolError(f"line {line}: {cells[has_index + numbers.index(None)]!r} is not a number")
        values.append(numbers)
    check_commas(body)
    return np.array(values, np.float64)


def _is_heading(row: Row) -> bool:
    return all(number_in(cell) is None for cell in row.cells) or (len(row.cells) > 1 and _is_title(row.cells))


def _is_title(cells: list[str]) -> bool:
    """Tells whether words outnumber numbers, as in "Export 2024 of the rig", which is no damaged row of values."""
    return 2 * sum(bool(cell) and number_in(cell) is None for cell in cells) > len(cells)


def _is_numbered_heading(row: Row, below: list[Row]) -> bool:
    """Tells whether a row is pandas' heading: 0, 1, 2 and so on, with nothing above the row numbers."""
    names = row.cells[not row.cells[0] :]
    if not below or names != [str(number) for number in range(len(names))]:
        return False
    return not row.cells[0] or (len(names) > 1 and all("." in cell for cell in below[0].cells))


def check_commas(rows: list[Row]) -> None:
    """Refuses numbers whose marks may be decimal ones, or may group thousands."""
    with_comma = [(line, cell) for line, cells in rows for cell in cells if "," in cell]
    doubtful = with_comma if all(_GROUPED.fullmatch(cell) for _, cell in with_comma) else []
    if any(number_in(cell) is not None for _, cell in with_comma):  # beside decimal commas, points may group
        with_point = [(line, cell) for line, cells in rows for cell in cells if "." in cell]
        doubtful = doubtful or [(line, cell) for line, cell in with_point if _GROUPED.fullmatch(cell.replace(".", ","))]
    if doubtful:
        line, cell = doubtful[0]
        raise NNToolError(
            f"line {line}: {cell!r} may be {re.sub('[,.]', '', cell)} or {cell.replace(',', '.')}: "
            "save the numbers with a decimal point and no grouping"
        )
