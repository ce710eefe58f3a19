"""Replaces files, all of them or none.

Everything is first written to a scratch folder, with a copy of what it replaces. The change itself is then only
renames, which are undone if one fails. A process that is killed among them leaves each file whole, old or new.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nntool.errors import NNToolError
from nntool.storage.folders import locked, make_folder, scratch_folder
from nntool.storage.inputs import refuse_input
from nntool.storage.names import identity
from nntool.storage.signals import stops_delayed

_IN_USE = (5, 32)  # Windows replaces no open file: ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION


class Change(NamedTuple):
    """A Change is the new content of one file."""

    path: Path
    content: bytes | None  # None deletes the file, and the folders that it leaves empty
    mode: int = 0o666  # of a new file, before the umask


class Update(NamedTuple):
    """An Update decides the changes in or below a folder while no other nntool writes there. They are made in order."""

    folder: Path
    decide: Callable[[], Sequence[Change]]


class _Staged(NamedTuple):
    path: Path
    new: Path | None
    old: Path | None


_postponed: ContextVar[list[Update] | None] = ContextVar("postponed", default=None)


@contextmanager
def together() -> Iterator[None]:
    """Postpones what is written in the block, so that it reaches the disk at the end as one change."""
    updates: list[Update] = []
    outer = _postponed.get()
    try:
        _postponed.set(updates)
        yield
        _postponed.set(outer)
    except BaseException:  # Ctrl-C at the start of a `finally` would postpone every later write for ever
        _postponed.set(outer)
        raise
    apply(*updates)


def apply(*updates: Update) -> None:
    """Makes the changes of all the updates, or none of them. Inside `together`, it only notes them."""
    if (postponed := _postponed.get()) is not None:
        postponed.extend(updates)
        return
    with ExitStack() as locks, ExitStack() as new_folders:
        folders = {identity(update.folder): update.folder.resolve() for update in updates}
        for _, folder in sorted(folders.items()):  # each once and in one order, against deadlock
            with _naming(folder):
                make_folder(folder, new_folders)
                locks.enter_context(locked(folder))
        changes = []
        for update in updates:
            with _naming(update.folder):
                changes += [(update.folder.resolve(), change) for change in update.decide()]
        with stops_delayed():
            _make(changes)
            new_folders.pop_all()
            locks.close()


def _make(changes: Sequence[tuple[Path, Change]]) -> None:
    with ExitStack() as scratches, ExitStack() as undo:
        scratch_in = cache(lambda folder: scratches.enter_context(scratch_folder(folder)))
        staged = []
        for number, (folder, change) in enumerate(changes):
            refuse_input(change.path)
            with _naming(change.path):
                path = _destination(change.path)
                scratch = scratch_in(folder if path.is_relative_to(folder) else path.parent)
                staged.append(_stage(change._replace(path=path), scratch / str(number)))
        for swap in staged:
            with _naming(swap.path):
                _swap_in(swap, undo)
        undo.pop_all()


def _destination(path: Path) -> Path:
    """Follows links, which stay and may lead to another file system. Any other file gets the case that is asked for."""
    return path.resolve() if path.is_symlink() else path.parent.resolve() / path.name


def _stage(change: Change, stem: Path) -> _Staged:
    old = Path(shutil.copy2(change.path, stem.with_suffix(".old"))) if change.path.exists() else None
    if change.content is None:
        return _Staged(change.path, None, old)
    new = stem.with_suffix(".new")
    new.touch(change.mode)
    new.write_bytes(change.content)
    if old:
        shutil.copymode(old, new)
    return _Staged(change.path, new, old)


def _swap_in(staged: _Staged, undo: ExitStack) -> None:
    path, new, _ = staged
    if new:
        make_folder(path.parent, undo)
    undo.callback(_take_back, staged)
    if new:
        new.replace(path)
    else:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(next(parent for parent in path.parents if parent.exists()))


def _take_back(staged: _Staged) -> None:
    """Undoes one swap. A file that could not be replaced cannot be put back either, and need not be."""
    with suppress(OSError):
        if staged.old:
            staged.path.parent.mkdir(parents=True, exist_ok=True)
            staged.old.replace(staged.path)
        else:
            staged.path.unlink()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        may_be_open = getattr(error, "winerror", None) in _IN_USE and path.is_file()
        advice = "; close it, if another program has it open" if may_be_open else ""
        raise NNToolError(f"cannot write {path}: {error.strerror or error}{advice}") from error
