"""The true class of each sample, from wherever users keep it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np

from nntool.api._reading.arrays import map_array
from nntool.api._reading.sources import naming
from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.storage.inputs import note_input

Labels = int | str | os.PathLike[str] | Sequence[int] | Array | Mapping[str, int | str] | None
Place = tuple[str, Path | None]  # a sample's name, and its file

FOLDERS = "folders"
_OTHER_WAYS = "--dataset_dir, --label_json, --labels or --class_number give labels in other ways"


def read_labels(labels: Labels, places: Sequence[Place], classes: int | None, names: Sequence[str]) -> Array:
    """One class for each sample. `classes` is how many the model tells apart, if that is known."""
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
    with naming(str(path)):
        return [line.strip() for line in _read_text(path).rstrip().splitlines()]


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
        return _from_values(_read_file(path), places), str(path)


def _class_number(label: object, names: Sequence[str]) -> int | None:
    if isinstance(label, str):
        spelt = [name.replace("_", " ").casefold() for name in (*names, label.strip())]
        if spelt[-1] in spelt[:-1]:
            return spelt.index(spelt[-1])
        return int(label) if re.fullmatch(r"\s*-?[0-9]{1,18}\s*", label) else None
    return int(label) if isinstance(label, Integral) or (isinstance(label, float) and label.is_integer()) else None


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


def _read_file(path: Path) -> object:
    if path.suffix.lower() == ".npy":
        return map_array(path)
    if path.suffix.lower() != ".json":
        return _read_text(path).rstrip().splitlines()
    try:
        return json.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        raise NNToolError(f"it is not JSON ({error})") from None


def _read_text(path: Path) -> str:
    note_input(path)
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise NNToolError("it is not UTF-8 text") from None


def _from_values(values: object, places: Sequence[Place]) -> Sequence[object]:
    if isinstance(values, Mapping):
        by_path = {str(key).replace("\\", "/").removeprefix("./"): label for key, label in values.items()}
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
    """By the longest end of the file's path that is a key, or else by its name without the suffix."""
    sample, path = place
    parts = Path(sample).absolute().parts
    keys = [Path(sample).as_posix(), *(Path(*parts[start:]).as_posix() for start in range(len(parts)))]
    for key in (*keys, path.stem if path else sample):
        if key in labels:
            return labels[key]
    raise NNToolError(f"there is no label for {sample}: add the key {json.dumps(parts[-1], ensure_ascii=False)}")
