"""Result files, which appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from nntool.errors import NNToolError


def check_writable(paths: Iterable[Path | None], *, other_paths: Iterable[Path | None]) -> None:
    """Refuse, before the work, a result file that cannot be written or that the command also uses otherwise."""
    taken = {path.resolve() for path in other_paths if path}
    for path in filter(None, paths):
        if _is_stream(path):
            continue
        if path.resolve() in taken:
            raise NNToolError(f"{path} is named twice and would be overwritten: choose another file")
        taken.add(path.resolve())
        if path.is_dir():
            raise NNToolError(f"{path} is a folder: name a file")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir():
            raise NNToolError(f"cannot write {path}: {folder} is not a folder")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise NNToolError(f"cannot write {path}: permission denied")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until all have been written."""
    staged = {}
    try:
        with ExitStack() as cleanup:
            for path, data in contents.items():
                if _is_stream(path):
                    path.write_bytes(data)
                    continue
                folder = path.resolve().parent
                folder.mkdir(parents=True, exist_ok=True)
                staged[path] = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=folder)), "file")
                staged[path].write_bytes(data)
            for path, temporary in staged.items():
                temporary.replace(path.resolve())
    except OSError as error:
        raise NNToolError(f"cannot write {path}: {error.strerror}") from error


def _is_stream(path: Path) -> bool:
    """Whether this is something like /dev/stdout, which must be written to and never replaced."""
    return path.is_char_device() or path.is_fifo()
