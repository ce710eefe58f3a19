"""Finds the true class of each sample, wherever users keep it."""

import json
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.samples.arrays import map_array
from nntool.samples.sources import SUFFIXES, naming
from nntool.samples.tables import Row, number_in, read_text, split_rows, table_numbers

Labels = int | str | os.PathLike[str] | Sequence[int] | Array | Mapping[str, int | str] | None
Place = tuple[str, Path | None]  # a sample's name, and its file

FOLDERS = "folders"
_OTHER_WAYS = "--dataset_dir, --label_json, --labels or --class_number give labels in other ways"


def read_labels(labels: Labels, places: Sequence[Place], classes: int | None, names: Sequence[str]) -> Array:
    """Returns one class for each sample. `classes` is how many the model tells apart, if that is known."""
    if classes is not None and names and len(names) != classes:
        raise NNToolError(f"there are {len(names):,} class names, but the model has {classes:,} classes")
    found, source = _find(labels, places, classes, names)
    numbers = []
    for (sample, _), label in zip(places, found, strict=True):
        number = _class_number(label, names)
        if number is None:
            wanted = "one of the class names" if names else "a class number; --class_names lists the names in order"
            raise NNToolError(f"{sample}: its label {label!r}, from {source}, is not {wanted}")
        if not 0 <= number < (classes or 2**31):
            known = f"the model's classes are 0 to {classes - 1}" if classes else "no class has that number"
            hint = f"; {_OTHER_WAYS}" if labels is None else ""
            raise NNToolError(f"{sample}: its label is {number}, from {source}, but {known}{hint}")
        numbers.append(number)
    return np.array(numbers, np.int64)


def read_class_names(path: Path) -> list[str]:
    """Reads a text file with a class's name on each line."""
    with naming(str(path)):
        return _lines(read_text(path))


def _find(
    labels: Labels, places: Sequence[Place], classes: int | None, names: Sequence[str]
) -> tuple[Sequence[object], str]:
    if labels is None:
        return [_last_digits(place) for place in places], "the last digits of its name"
    if isinstance(labels, str) and labels == FOLDERS:
        return _folder_labels(places, classes, names), "its folder"
    if isinstance(labels, Integral):
        return [labels] * len(places), "the class number"
    if not isinstance(labels, str | os.PathLike):
        return _from_values(labels, places), "the labels"
    path = Path(labels)
    with naming(str(path)):
        return _from_values(_read_file(path, places, names), places), str(path)


def _class_number(label: object, names: Sequence[str]) -> int | None:
    if isinstance(label, str):
        match _spelt_as(label, names):
            case [number]:
                return number
            case [first, second, *_]:
                raise NNToolError(
                    f"the label {label!r} is the name of both class {first} and class {second}: "
                    "make the class names differ, or give class numbers as labels"
                )
        label = number_in(label.strip())
    return int(label) if isinstance(label, Integral) or (isinstance(label, float) and label.is_integer()) else None


def _spelt_as(label: str, names: Sequence[str]) -> list[int]:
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


def _read_file(path: Path, places: Sequence[Place], names: Sequence[str]) -> object:
    if path.suffix.lower() == ".npy":
        return map_array(path)
    if path.suffix.lower() != ".json":
        return _from_text(read_text(path), places, names)
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise NNToolError(f"it is not JSON ({error})") from None


def _from_text(text: str, places: Sequence[Place], names: Sequence[str]) -> object:
    """Reads a table of files and labels, rows of numbers, or a label on each line."""
    rows = split_rows(text)
    known = {key for place in places for key in _keys(place)}
    for row in rows:
        for column, cell in enumerate(row.cells):
            # A number beside other numbers is a value, even if a file is called 1.png.
            is_name = number_in(cell) is None or any(_is_label_heading(title) for title in rows[0].cells)
            if len(row.cells) > 1 and is_name and _as_key(cell) in known and not _spelt_as(cell, names):
                return _by_file(rows, row, column)
    if rows and all(number_in(cell) is not None for cell in rows[-1].cells) and not _spelt_as(rows[-1].cells[0], names):
        numbers = table_numbers(rows)
        return numbers[0] if len(numbers) == 1 and numbers.size == len(places) else numbers
    lines = _lines(text)
    has_heading = len(lines) == len(places) + 1 and not _spelt_as(lines[0], names) and number_in(lines[0]) is None
    if len(lines) > 1 and len(rows[-1].cells) > 1 and Path(rows[-1].cells[0]).suffix.lower() in SUFFIXES:
        raise NNToolError(f"none of its files, such as {rows[-1].cells[0]!r}, is one of the samples")
    return lines[has_heading:]


def _by_file(rows: list[Row], example: Row, file_column: int) -> dict[str, str]:
    """Returns the labels by file. They are in the only other column, or in the one whose heading says so."""
    width = len(example.cells)
    columns = [column for column in range(width) if column != file_column]
    if len(columns) > 1:
        headings = [row.cells for row in rows if row.line < example.line and len(row.cells) == width]
        columns = [column for column in columns if any(_is_label_heading(cells[column]) for cells in headings)]
    if len(columns) != 1:
        raise NNToolError(f"line {example.line} has {width} columns: put the heading 'label' above the right one")
    labels: dict[str, str] = {}
    for line, cells in (row for row in rows if len(row.cells) > max(file_column, *columns)):
        file, label = _as_key(cells[file_column]), cells[columns[0]]
        if labels.setdefault(file, label) != label:
            raise NNToolError(f"line {line} gives {file} the label {label!r}, but an earlier one {labels[file]!r}")
    return labels


def _is_label_heading(cell: str) -> bool:
    return cell.casefold() in ("label", "labels", "class", "target", "category")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _as_key(name: object) -> str:
    """Spells a path in one way, whichever system wrote it. macOS may keep an accent apart from its letter."""
    return unicodedata.normalize("NFC", str(name)).replace("\\", "/").removeprefix("./")


def _from_values(values: object, places: Sequence[Place]) -> Sequence[object]:
    if isinstance(values, Mapping):
        by_path = {_as_key(key): label for key, label in values.items()}
        return [_look_up(by_path, place) for place in places]
    if isinstance(values, np.ndarray) and values.ndim:
        values = _flat_labels(values)
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise NNToolError('labels must be a list, or by file name as in {"cat.png": 3}')
    if len(values) != len(places):
        raise NNToolError(f"there are {len(values):,} labels for {len(places):,} samples")
    return values


def _flat_labels(values: Array) -> list[object]:
    if values.size == len(values):
        return list(values.ravel().tolist())
    if values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        return list(values.argmax(axis=1).tolist())
    raise NNToolError(f"labels of shape {values.shape} are neither one number for each sample nor one-hot rows")


def _look_up(labels: Mapping[str, object], place: Place) -> object:
    """Finds a label by the longest end of the file's path that is a key, or else by its name without the suffix."""
    for key in map(_as_key, _keys(place)):
        if key in labels:
            return labels[key]
    raise NNToolError(
        f"there is no label for {place[0]}: add one for {json.dumps(Path(place[0]).name, ensure_ascii=False)}"
    )


def _keys(place: Place) -> list[str]:
    sample, path = place
    parts = Path(sample).absolute().parts
    ends = (Path(*parts[start:]).as_posix() for start in range(len(parts)))
    return [Path(sample).as_posix(), *ends, path.stem if path else sample]
