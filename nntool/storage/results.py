"""Writes a command's result files, which appear whole or not at all."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from nntool.errors import NNToolError
from nntool.storage.inputs import refuse_input
from nntool.storage.names import identity
from nntool.storage.replacing import Change, Update, apply, together


def check_writable(paths: Iterable[Path | None], other_paths: Iterable[Path | None] = ()) -> None:
    """Refuses, before the work, a result file that cannot be written or that the command also uses otherwise."""
    taken = {identity(path) for path in other_paths if path}
    for path in filter(None, paths):
        if _is_stream(path):
            continue
        if identity(path) in taken:
            raise NNToolError(f"{path} is named twice and would be overwritten: choose another file")
        refuse_input(path)
        taken.add(identity(path))
        if path.is_dir():
            raise NNToolError(f"{path} is a folder: name a file")
        folder = next((parent for parent in path.resolve().parents if parent.exists()), Path(path.anchor))
        if not folder.is_dir():
            raise NNToolError(f"cannot write {path}: {folder} is not a folder")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise NNToolError(f"cannot write {path}: permission denied")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Writes files, and replaces none until all have been written."""
    with together():
        for path, data in contents.items():
            if _is_stream(path):
                _send(path, data)
            else:
                _replace(path, data.__bytes__)


def append_to_file(path: Path, data: bytes) -> None:
    """Adds to the end of a file, which has either its old contents or all the new ones."""
    if _is_stream(path):
        _send(path, data)
    else:
        _replace(path, lambda: (path.read_bytes() if path.exists() else b"") + data)


def _replace(path: Path, content: Callable[[], bytes]) -> None:
    apply(Update(path.resolve().parent, lambda: [Change(path, content())]))


def _send(stream: Path, data: bytes) -> None:
    try:
        with stream.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise NNToolError(f"cannot write {stream}: {error.strerror}") from error


def _is_stream(path: Path) -> bool:
    """Tells whether a path is like /dev/stdout or NUL, which is written to and never replaced, wherever it leads."""
    return path.is_char_device() or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")
