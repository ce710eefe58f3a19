"""Finds the true class or target of each sample, wherever users keep it."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.samples.arrays import map_array
from nntool.samples.batches import Tensor
from nntool.samples.sources import SUFFIXES, naming
from nntool.samples.tables import Row, check_commas, number_in, read_json, read_text, split_rows, table_numbers

Labels = int | str | os.PathLike[str] | Sequence[Any] | Tensor | Mapping[str, Any] | None
Place = tuple[str, Path | None]  # a sample's name, and its file

FOLDERS = "folders"
_OTHER_WAYS = "--dataset_dir, --label_json, --labels or --class_number give labels in other ways"


class FoundLabels(NamedTuple):
    """FoundLabels are each sample's label as it was given: a number, a text, or a row of them."""

    values: Sequence[Any]
    source: str  # for messages
    is_default: bool = False


def find_labels(
    labels: Labels, places: Sequence[Place], classes: int | None, names: Sequence[str], size: int
) -> FoundLabels:
    """Returns a label for each sample. The model gives `size` values, and would tell so many `classes` apart."""
    check_name_count(names, classes)
    if labels is None:
        return FoundLabels([_last_digits(place) for place in places], "the last digits of its name", is_default=True)
    if isinstance(labels, str) and labels == FOLDERS:
        return FoundLabels(_folder_labels(places, classes, names), "its folder")
    if isinstance(labels, Integral) or (isinstance(labels, np.ndarray) and not labels.ndim):
        return FoundLabels([labels] * len(places), "the class number")
    if not isinstance(labels, str | os.PathLike):
        return FoundLabels(_from_values(labels, places, size), "the labels")
    path = Path(labels)
    with naming(str(path)):
        return FoundLabels(_from_values(_read_file(path, places, names, size), places, size), str(path))


def are_classes(found: FoundLabels, size: int, is_probability: bool) -> bool:
    """Tells classes from a regressor's targets, for a model that gives a row of `size` values."""
    rows = [[_number(cell) for cell in _cells(label)] for label in found.values]
    if size > 1:
        is_single = len(rows[0]) == 1 and (rows[0][0] is None or rows[0][0].is_integer())
        return is_single or all(_hot_place(row) is not None for row in rows)
    if all(_hot_place(row) is not None for row in rows) or all(row[:1] == [None] for row in rows):
        return True
    numbers = [number for row in rows for number in row]
    return all(x in (0, 1) or (is_probability and x is not None and x.is_integer()) for x in numbers)


def as_targets(found: FoundLabels, places: Sequence[Place], shape: Sequence[int]) -> Array:
    """Returns a row of numbers for each sample, whose target has the output's `shape` or is flat."""
    targets, sides = np.empty((len(places), size := math.prod(shape))), tuple(side for side in shape if side > 1)
    for row, (sample, _), label in zip(targets, places, found.values, strict=True):
        given = label.squeeze().shape if isinstance(label, np.ndarray) else ()
        if given != sides and sorted(given) == sorted(sides):
            raise NNToolError(
                f"{sample}: its target, from {found.source}, has the shape {given}, but the model gives {sides}: "
                "put its axes in the output's order"
            )
        if len(cells := _cells(label)) != size:
            hint = "put the heading 'target' above the right columns, and write decimal points"
            raise NNToolError(
                f"{sample}: its target, from {found.source}, has {len(cells):,} value(s), but the model gives {size:,}"
                + (f": {hint}" if len(cells) > size and Path(found.source).suffix.lower() in (".csv", ".txt") else "")
            )
        row[:] = np.array([_number(cell) for cell in cells], np.float64)
        if (odd := np.flatnonzero(~np.isfinite(row))).size:
            raise NNToolError(f"{sample}: its target {cells[odd[0]]!r}, from {found.source}, is not a finite number")
    return targets


def as_classes(found: FoundLabels, places: Sequence[Place], classes: int | None, names: Sequence[str]) -> Array:
    """Returns one class for each sample. `classes` is how many the model tells apart, if that is known."""
    check_name_count(names, classes)
    numbers, source = [], found.source
    for (sample, _), given in zip(places, found.values, strict=True):
        cells = _cells(given)
        if (label := cells[0] if len(cells) == 1 else _hot_place(list(map(_number, cells)))) is None:
            raise NNToolError(f"{sample}: its label, from {source}, is neither one number nor a one-hot row")
        number = _class_number(label, names)
        if number is None:
            wanted = "one of the class names" if names else "a class number; --class_names lists the names in order"
            raise NNToolError(f"{sample}: its label {label!r}, from {source}, is not {wanted}")
        if not 0 <= number < (classes or 2**31):
            known = f"the model's classes are 0 to {classes - 1}" if classes else "no class has that number"
            hint = f"; {_OTHER_WAYS}" if found.is_default else ""
            raise NNToolError(f"{sample}: its label is {number}, from {source}, but {known}{hint}")
        numbers.append(number)
    return np.array(numbers, np.int64)


def read_class_names(path: Path) -> list[str]:
    """Reads a text file with a class's name on each line."""
    with naming(str(path)):
        return _lines(read_text(path))


def check_name_count(names: Sequence[str], classes: int | None) -> None:
    """Refuses class names that are more or fewer than the model's classes."""
    if classes is not None and names and len(names) != classes:
        raise NNToolError(f"there are {len(names):,} class names, but the model has {classes:,} classes")


def _cells(label: Any) -> list[Any]:
    """Returns a label's numbers or texts as a flat list. TensorFlow's texts are bytes."""
    if isinstance(label, np.ndarray | np.generic):
        label = label.ravel().tolist()
    if isinstance(label, list | tuple):
        return [cell for part in label for cell in _cells(part)]
    return [label.decode(errors="replace") if isinstance(label, bytes) else label]


def _number(cell: object) -> float | None:
    return number_in(cell.strip()) if isinstance(cell, str) else float(cell) if isinstance(cell, Real) else None


def _hot_place(row: list[float | None]) -> int | None:
    return row.index(1) if len(row) > 1 and row.count(1) == 1 and row.count(0) == len(row) - 1 else None


def _class_number(label: object, names: Sequence[str]) -> int | None:
    if isinstance(label, str):
        match spelt_as(label, names):
            case [number]:
                return number
            case [first, second, *_]:
                raise NNToolError(
                    f"the label {label!r} is the name of both class {first} and class {second}: "
                    "make the class names differ, or give class numbers as labels"
                )
        label = number_in(label.strip())
    return int(label) if isinstance(label, Integral) or (isinstance(label, float) and label.is_integer()) else None


def spelt_as(label: str, names: Sequence[str]) -> list[int]:
    """Finds the classes of exactly that name, or else of that name in another case or with spaces for underscores."""
    exact = [number for number, name in enumerate(names) if name == label.strip()]
    loose = label.strip().replace("_", " ").casefold()
    return exact or [number for number, name in enumerate(names) if name.replace("_", " ").casefold() == loose]


def _last_digits(place: Place) -> str:
    sample, path = place
    if path is None or sample != str(path):
        raise NNToolError(f"{sample} has no file of its own to take a label from; {_OTHER_WAYS}")
    if not (digits := re.findall(r"[0-9]+", path.stem)):
        raise NNToolError(f"{sample} has no label: its name has no digits, as in cat_3.png; {_OTHER_WAYS}")
    return str(digits[-1])


def _folder_labels(places: Sequence[Place], classes: int | None, names: Sequence[str]) -> Sequence[object]:
    folders = [path.absolute().parent.name for _, path in places if path]
    if len(folders) < len(places):
        raise NNToolError("an array lies in no folder: give a list of labels")
    known = sorted(set(folders))
    if names or all(folder.isdecimal() for folder in known):
        return folders
    if classes not in (None, len(known)):
        raise NNToolError(
            f"the samples lie in {len(known):,} folder(s), such as {known[0]!r}, but the model has {classes:,} "
            "classes: name each folder by its class number, or list the names in order with --class_names"
        )
    numbers = {folder: number for number, folder in enumerate(known)}
    return [numbers[folder] for folder in folders]


def _read_file(path: Path, places: Sequence[Place], names: Sequence[str], size: int) -> object:
    if path.suffix.lower() == ".npy":
        return map_array(path)
    return read_json(path) if path.suffix.lower() == ".json" else _from_text(read_text(path), places, names, size)


def _from_text(text: str, places: Sequence[Place], names: Sequence[str], size: int) -> object:
    """Reads a table of files and labels, rows of numbers, or a label on each line."""
    rows = split_rows(text)
    known = {key for place in places for key in path_keys(place)}
    for row in rows:
        for column, cell in enumerate(row.cells):
            # A number beside other numbers is a value, even if a file is called 1.png.
            is_name = number_in(cell) is None or bool(_label_columns(rows[0].cells, size))
            if len(row.cells) > 1 and is_name and as_key(cell) in known and not spelt_as(cell, names):
                return _by_file(rows, row, column, size)
    if (headed := _headed_columns(rows, names, size)) is not None:
        return headed
    if rows and all(number_in(cell) is not None for cell in rows[-1].cells) and not spelt_as(rows[-1].cells[0], names):
        numbers = table_numbers(rows)
        return numbers[0] if len(numbers) == 1 and numbers.size == len(places) else numbers
    lines = _lines(text)
    has_heading = len(lines) == len(places) + 1 and not spelt_as(lines[0], names) and number_in(lines[0]) is None
    if len(lines) > 1 and len(rows[-1].cells) > 1 and Path(rows[-1].cells[0]).suffix.lower() in SUFFIXES:
        raise NNToolError(f"none of its files, such as {rows[-1].cells[0]!r}, is one of the samples")
    return lines[has_heading:]


def _headed_columns(rows: list[Row], names: Sequence[str], size: int) -> list[list[str]] | None:
    """Returns the columns that a heading marks as labels, in a table that has others too."""
    for at, (first, heading) in enumerate(rows):
        columns = _label_columns(heading, size)
        if 0 < len(columns) < len(heading) and len(rows[-1].cells) > 1 and not spelt_as(" ".join(heading), names):
            if all(_hot_place(list(map(_number, row.cells))) is not None for row in rows[at + 1 :]):
                return None  # the headings are the names of classes
            if odd := [row for row in rows[at:] if not columns[-1] < len(row.cells) <= len(heading)]:
                raise NNToolError(
                    f"line {odd[0].line} has {len(odd[0].cells):,} values, but line {first} has {len(heading):,}"
                )
            if any(Path(cell).suffix.lower() in SUFFIXES for cell in rows[-1].cells):
                return None  # they are by file, and not in order
            body = [Row(line, [cells[column] for column in columns]) for line, cells in rows[at + 1 :]]
            check_commas(body)
            return [row.cells for row in body]
    return None


def _by_file(rows: list[Row], example: Row, file_column: int, size: int) -> dict[str, list[str]]:
    """Returns the labels by file. They are in the columns whose heading says so, or else in all the others."""
    width = len(example.cells)
    headings = [row.cells for row in rows if row.line < example.line and len(row.cells) == width]
    blank = {column for column in range(width) for cells in headings if not cells[column]}
    others = [column for column in range(width) if column != file_column and column not in blank]
    others = others or [column for column in range(width) if column != file_column]
    columns = [
        column for column in others if any(column in _label_columns(cells, size) for cells in headings)
    ] or others
    if len(columns) not in (1, size):
        raise NNToolError(f"line {example.line} has {width} columns: put the heading 'label' above the right one")
    labels: dict[str, list[str]] = {}
    body = [row for row in rows if len(row.cells) > max(file_column, *columns)]
    check_commas([Row(line, [cells[column] for column in columns]) for line, cells in body if line >= example.line])
    for line, cells in body:
        file, label = as_key(cells[file_column]), [cells[column] for column in columns]
        if len(cells) > width and line > example.line:
            raise NNToolError(f"line {line} has {len(cells):,} values, but line {example.line} has {width:,}")
        if labels.setdefault(file, label) != label:
            ours, earlier = (", ".join(row) for row in (label, labels[file]))
            raise NNToolError(f"line {line} gives {file} the label {ours!r}, but an earlier one {earlier!r}")
    return labels


def _label_columns(heading: list[str], size: int) -> list[int]:
    """Finds the columns with a target for each of `size` values, such as target_x and target_y, or else the labels."""
    patterns = r"labels?|class|category|targets?", r"target([ _.-].*|\d+)"
    labels, targets = ([at for at, cell in enumerate(heading) if re.fullmatch(p, cell.casefold())] for p in patterns)
    return targets if len(targets) == size > 1 else labels or targets


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def as_key(name: object) -> str:
    """Spells a path in one way, whichever system wrote it. macOS may keep an accent apart from its letter."""
    return unicodedata.normalize("NFC", str(name)).replace("\\", "/").removeprefix("./")


def _from_values(values: object, places: Sequence[Place], size: int) -> Sequence[object]:
    if isinstance(values, Mapping):
        by_path = {as_key(key): label for key, label in values.items()}
        return [_look_up(by_path, place) for place in places]
    if isinstance(values, np.ndarray) and values.ndim:
        values = [values] if len(places) == 1 and values.size == size else list(values)
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise NNToolError('labels must be a list, or by file name as in {"cat.png": 3}')
    if len(values) != len(places):
        raise NNToolError(f"there are {len(values):,} labels for {len(places):,} samples")
    return values


def _look_up(labels: Mapping[str, object], place: Place) -> object:
    """Finds a label by the longest end of the file's path that is a key, or else by its name without the suffix."""
    for key in path_keys(place):
        if key in labels:
            return labels[key]
    raise NNToolError(
        f"there is no label for {place[0]}: add one for {json.dumps(Path(place[0]).name, ensure_ascii=False)}"
    )


def path_keys(place: Place) -> list[str]:
    """Returns what a table may call a sample: the ends of its path, longest first, and its name without the suffix."""
    sample, path = place
    parts = Path(sample).absolute().parts
    ends = (Path(*parts[start:]).as_posix() for start in range(len(parts)))
    return list(map(as_key, [Path(sample).as_posix(), *ends, path.stem if path else sample]))
