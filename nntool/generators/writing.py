"""Writes a project to disk, all or nothing, and loses nothing of the user's.

A manifest in the directory holds the digest of each file as it was written. Only a file that still matches is
replaced or deleted.
"""

import contextlib
import hashlib
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from nntool.errors import NNToolError
from nntool.generators.project import is_editable
from nntool.storage import names
from nntool.storage.folders import scratch_folder
from nntool.storage.replacing import Change, Update, apply
from nntool.warning import warn

MANIFEST = ".nntool-files"  # in the format of sha256sum
_MANIFEST_LINE = re.compile(r"^([0-9a-f]{64})  (\w[\w.-]*(?:/\w[\w.-]*)*)$", re.MULTILINE)  # never leaves the project
_NAMES_SHOWN = 8


def write_project(
    files: Mapping[str, str | bytes], directory: str | os.PathLike[str], editable: Set[str] | None = None
) -> None:
    """Creates or updates a project. At the `editable` paths, the user's own version is kept with a warning.

    By default, those are the example and its build files.
    """
    editable = set(filter(is_editable, files)) if editable is None else editable
    write_listed(files, Path(directory, MANIFEST), editable)
    install_launcher()


def write_listed(files: Mapping[str, str | bytes], manifest: Path, editable: Set[str] = frozenset()) -> None:
    """Writes files in the manifest's folder, in place of those that it lists."""
    root = manifest.parent
    if root.exists() and not root.is_dir():
        raise NNToolError(f"{root} is a file: choose a directory")
    spellings: dict[str, str] = {}
    for path in files if names.IGNORES_CASE else ():
        if (other := spellings.setdefault(path.lower(), path)) != path:
            raise NNToolError(f"{other} and {path} would be one file, since this system ignores case: rename one")
    wanted = {path: as_bytes(content) for path, content in files.items()}
    apply(Update(root, lambda: _changes(manifest, wanted, editable)))


def as_bytes(content: str | bytes) -> bytes:
    """Encodes a text, and leaves bytes as they are."""
    return content.encode() if isinstance(content, str) else content


def _changes(manifest: Path, wanted: dict[str, bytes], editable: Set[str]) -> list[Change]:
    root = manifest.parent
    lines = _MANIFEST_LINE.findall(manifest.read_text("ascii", "replace")) if manifest.exists() else []
    recorded = {(path, digest) for digest, path in lines}
    listed = {path for path, _ in recorded}
    digests = {path: _digest(path, content) for path, content in wanted.items()}
    found = {path: _digest_on_disk(root / path) for path in {*wanted, *listed} if os.path.lexists(root / path)}
    unedited = {path for path, _ in recorded & found.items()}
    for path in _respelt(root, unedited - wanted.keys(), found.keys() - listed):
        del found[path]
    changed = {path for path in wanted if found.get(path) != digests[path]}
    users = (changed & found.keys()) - unedited
    if in_the_way := sorted(users - editable):
        raise NNToolError(_refusal(manifest, in_the_way, has_list=bool(listed)))
    for path in sorted(users):
        warn(f"kept your own {root / path}; delete it to get a new one")
    # A file that was there before nntool stays the user's, even while it has the same text.
    ours = {(path, digests[path]) for path in wanted if path in listed or path not in found}
    outdated = [path for path in listed - wanted.keys() if path in unedited or path not in found]
    return [
        Change(manifest, _listing(recorded | ours)),  # so that, if this run is killed, the next knows both versions
        *(Change(root / path, None) for path in sorted(outdated) if not _is_linked(root, path)),
        *(Change(root / path, wanted[path]) for path in sorted(changed - users)),
        Change(manifest, _listing(ours)),
    ]


def _respelt(root: Path, outdated: Set[str], unlisted: Set[str]) -> list[str]:
    """Finds the unlisted files that are only outdated ones in another case, on a disk that ignores it."""
    old = {path.lower(): root / path for path in outdated}
    return [path for path in unlisted if path.lower() in old and old[path.lower()].samefile(root / path)]


def _refusal(manifest: Path, paths: list[str], *, has_list: bool) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    cause = "which you wrote or edited" if has_list else f"and no {manifest.name} there says that nntool wrote it"
    return (
        f"{manifest.parent}: this would overwrite {', '.join(paths[:_NAMES_SHOWN])}{more}, {cause}; "
        "move what you want to keep and delete the rest, or choose another directory"
    )


def _listing(entries: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{digest}  {path}\n" for path, digest in sorted(entries)).encode()


def _is_linked(root: Path, path: str) -> bool:
    return (root / path).resolve() != root.resolve() / path


def _digest(name: str, content: bytes) -> str:
    """Hashes a file. In a text, line ends that version control has converted are no edit."""
    is_binary = name.endswith((".bin", ".dat", ".tensor"))
    return hashlib.sha256(content if is_binary else content.replace(b"\r\n", b"\n")).hexdigest()


def _digest_on_disk(path: Path) -> str:
    return _digest(path.name, path.read_bytes()) if path.is_file() else "not a file"


def cache_location() -> Path:
    """Returns the folder for build results. Makefile.j2 spells the same rule."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "nntool"


def install_launcher() -> None:
    """Leaves a script in the cache that starts this Python, so that no project needs a path of this machine.

    Without it, the Makefile uses python3.
    """
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(Path(sys.executable).as_posix())} "$@"\n')
    with contextlib.suppress(OSError), scratch_folder(cache_location()) as scratch:
        (scratch / "python").write_bytes(script)
        (scratch / "python").chmod(0o755)
        (scratch / "python").replace(cache_location() / "python")
