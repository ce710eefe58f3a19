"""Finds the files that users' names, folders and patterns stand for, and names them in messages."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array
from nntool.graph.ops import InputParameters
from nntool.storage.inputs import note_input
from nntool.storage.names import typed_path
from nntool.text import printable
from nntool.warning import warn

Source = Array | str | os.PathLike[str]
Sources = Source | Sequence[Source]  # one for each input, or one without a list
Warn = Callable[[str, str], None]  # takes the kind of a remark and its text
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".gif", ".tif", ".tiff", ".webp")
SOUND_SUFFIXES = (".wav", ".flac", ".pcm")
RAW_SUFFIXES = (".raw", ".dat", ".bin")
SUFFIXES = (*IMAGE_SUFFIXES, *SOUND_SUFFIXES, *RAW_SUFFIXES, ".npy", ".npz", ".csv")
# Beside samples of another kind, these hold something else, such as labels.
_LAST_CHOICES = (".bin", ".npz", ".csv")
_NAMES_SHOWN = 3


def source_list(sources: object) -> Sequence[Source]:
    """Returns the sources as a list, since a single one may be given without it."""
    if isinstance(sources, np.ndarray | str | os.PathLike):
        return [sources]
    if isinstance(sources, Mapping) or not isinstance(sources, Iterable):
        raise NNToolError(
            f"{type(sources).__name__} cannot hold samples: "
            "give an array or a file, or a list of them in the order of the inputs"
        )
    return list(sources)


def is_path(source: object) -> bool:
    """Tells a file's name from an array."""
    return isinstance(source, str | os.PathLike)


def label_of(source: Source) -> str:
    """Returns what messages call a source."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the array"


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Puts a file's name in front of whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise NNToolError(f"{printable(label)}: {error.strerror or error}") from None
    except NNToolError as error:
        raise NNToolError(f"{printable(label)}: {error}") from None


def file_suffix(path: Path) -> str:
    """Returns a file's suffix, and refuses a folder or an empty file."""
    if path.is_dir():
        raise NNToolError("it is a folder: name a file in it")
    note_input(path)
    if path.stat().st_size == 0:
        raise NNToolError("the file is empty")
    return path.suffix.lower()


def warn_once(remarks: set[str]) -> Warn:
    """Returns a function that gives each kind of warning once, and never the kinds that are in `remarks`."""

    def remark(kind: str, message: str) -> None:
        if kind not in remarks:
            remarks.add(kind)
            warn(message)

    return remark


def find_files(source: str | os.PathLike[str]) -> list[Path]:
    """Returns the sorted files of a name, a folder (at any depth) or a pattern. Strays are left out with a warning."""
    name = os.fspath(source)
    path = typed_path(name)
    if name and path.exists() and not path.is_dir():
        return [path]
    matches = [path] if name and path.is_dir() else _matches(str(path) if name else "")
    if not matches:
        raise NNToolError(f"{name}: {'no file matches' if re.search(r'[*?[]', name) else 'No such file or folder'}")
    unique = {file for match in matches for file in (_within(match) if match.is_dir() else [match])}
    found = sorted(unique, key=lambda file: file.parts)  # on Windows, paths themselves sort without case
    present = {file.suffix.lower() for file in found}.intersection(SUFFIXES)
    suffixes = present.difference(_LAST_CHOICES) or [suffix for suffix in _LAST_CHOICES if suffix in present][:1]
    files = [file for file in found if file.suffix.lower() in suffixes]
    if not files:
        raise NNToolError(f"{name}: there are no samples in it: their names must end in {', '.join(SUFFIXES)}")
    if strays := [file.name for file in found if file.suffix.lower() not in suffixes]:
        more = f" and {len(strays) - _NAMES_SHOWN:,} more" if len(strays) > _NAMES_SHOWN else ""
        names = ", ".join(strays[:_NAMES_SHOWN])
        warn(f"{name}: skipped what is no image, sound or array: {names}{more}")
    return files


def _matches(pattern: str) -> list[Path]:
    """Expands a pattern, such that *.jpg also finds the .JPG that cameras write."""
    any_case = re.sub(r"\.[A-Za-z]+$", lambda end: "".join(f"[{c.lower()}{c.upper()}]" for c in end[0]), pattern)
    wanted = any_case if re.search(r"[*?]", pattern) else pattern
    return [Path(name) for name in glob.glob(wanted, recursive=True)]  # noqa: PTH207, Path.glob takes no absolute pattern


def _within(folder: Path) -> list[Path]:
    """Returns the files below a folder that are not hidden."""
    return [
        path
        for path in folder.rglob("*")
        if not path.is_dir() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def in_input_order(sources: Sequence[Source], nodes: Sequence[InputParameters]) -> Sequence[Source]:
    """Puts files or folders in the inputs' order if each has one input's own name. Any others stay as given."""
    # A model's own order of inputs is often not its author's.
    names = [node.own_name for node in nodes if not node.is_state]
    stems = [Path(label_of(source)).stem for source in sources if is_path(source)]
    is_named = len(stems) == len(sources) == len(set(names)) and sorted(stems) == sorted(names)
    # Keras also calls inputs input_1 and input_2, perhaps the other way round, so those names decide nothing.
    if not is_named or set(stems) == {node.name for node in nodes if not node.is_state}:
        return sources
    return [sources[stems.index(name)] for name in names]
