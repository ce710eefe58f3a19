"""Writes a project to disk, all or nothing, and loses nothing of the user's.

A manifest in the directory holds the digest of each file as it was written. Only a file that still matches is
replaced or deleted.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping, Set
from pathlib import Path

from nntool.errors import NNToolError
from nntool.generators.launcher import install_launcher
from nntool.generators.project import EXAMPLE

MANIFEST = ".nntool-files"  # in the format of sha256sum
_MANIFEST_LINE = re.compile(r"^([0-9a-f]{64})  (\w[\w.-]*(?:/\w[\w.-]*)*)$", re.MULTILINE)  # never leaves the project


def write_project(
    files: Mapping[str, str | bytes], directory: str | os.PathLike[str], editable: Set[str] = frozenset({EXAMPLE})
) -> list[str]:
    """Create or update a project. Returns the `editable` paths at which the user's own version was kept."""
    root = Path(directory)
    if root.exists() and not root.is_dir():
        raise NNToolError(f"{root} is a file: choose a directory for the project")
    try:
        with contextlib.ExitStack() as undo:
            _make_directory(root, undo)
            lock = os.open(root, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                kept = _update(root, {path: as_bytes(content) for path, content in files.items()}, editable)
            finally:
                os.close(lock)
            undo.pop_all()
    except OSError as error:
        raise NNToolError(f"cannot write the project to {root}: {error.strerror}") from error
    install_launcher()
    return kept


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _update(root: Path, wanted: dict[str, bytes], editable: Set[str]) -> list[str]:
    manifest = root / MANIFEST
    lines = _MANIFEST_LINE.findall(manifest.read_text("ascii", "replace")) if manifest.exists() else []
    recorded = {path: digest for digest, path in lines}
    digests = {path: _digest(path, content) for path, content in wanted.items()}
    found = {path: _digest_on_disk(root / path) for path in {*wanted, *recorded} if os.path.lexists(root / path)}
    unedited = {path for path in found if found[path] == recorded.get(path)}
    changed = {path for path in wanted if found.get(path) != digests[path]}
    users = (changed & found.keys()) - unedited
    if in_the_way := sorted(users - editable):
        raise NNToolError(
            f"{root}: the project would overwrite {', '.join(in_the_way)}, which you wrote or edited; "
            "move what you want to keep and delete the rest, or choose another directory"
        )
    # A file that was there before nntool stays the user's, even while it has the same text.
    ours = sorted(path for path in wanted if path in recorded or path not in found)
    contents = {path: wanted[path] for path in sorted(changed - users)}
    contents[MANIFEST] = "".join(f"{digests[path]}  {path}\n" for path in ours).encode()
    _swap_in(root, contents, sorted(unedited - wanted.keys()))
    return sorted(users)


def _swap_in(root: Path, contents: dict[str, bytes], outdated: list[str]) -> None:
    """Write everything aside first, so that the change itself is only renames, which are undone on failure."""
    with tempfile.TemporaryDirectory(dir=root, prefix=".nntool-") as staging, contextlib.ExitStack() as undo:
        staged = {path: Path(staging, f"new-{index}") for index, path in enumerate(contents)}
        for path, content in contents.items():
            staged[path].write_bytes(content)
        for index, path in enumerate([*outdated, *contents]):
            if (root / path).exists():
                _move(root / path, Path(staging, f"old-{index}"), undo)
            if path in staged:
                _make_directory((root / path).parent, undo)
                _move(staged[path], root / path, undo)
        undo.pop_all()
    for path in outdated:
        for parent in Path(path).parents[:-1]:
            _remove_if_empty(root / parent)


def _move(source: Path, destination: Path, undo: contextlib.ExitStack) -> None:
    # Registered first, since Ctrl-C may come between any two lines.
    undo.callback(lambda: source.exists() or destination.replace(source))
    source.replace(destination)


def _make_directory(directory: Path, undo: contextlib.ExitStack) -> None:
    for missing in reversed([path for path in (directory, *directory.parents) if not path.exists()]):
        undo.callback(_remove_if_empty, missing)
        missing.mkdir(exist_ok=True)


def _remove_if_empty(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()


def _digest(name: str, content: bytes) -> str:
    """In a text, line ends that version control has converted are no edit."""
    is_binary = name.endswith((".bin", ".dat"))
    return hashlib.sha256(content if is_binary else content.replace(b"\r\n", b"\n")).hexdigest()


def _digest_on_disk(path: Path) -> str:
    return _digest(path.name, path.read_bytes()) if path.is_file() else "not a file"
