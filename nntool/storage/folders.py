"""Locks folders, so that one process holds each at a time. The system frees a lock however its holder ends."""

import hashlib
import os
import shutil
import socket
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from nntool.storage.names import identity

# On a network file system a folder's lock is not seen by other machines, so each minds its own.
_SCRATCH_PREFIX = f".nntool-scratch-{zlib.crc32(os.fsencode(socket.gethostname())):08x}-"
# On Windows a file takes its permissions from the folder where it is made, and would stay private once moved.
_SCRATCH_MODE = 0o777 if sys.platform == "win32" else 0o700


@contextmanager
def locked(folder: Path, mode: int = 0o777) -> Iterator[None]:
    """Waits for a folder and holds it. The folder is created if it is missing, or if its last holder removed it."""
    while True:
        folder.mkdir(mode, parents=True, exist_ok=True)
        with ExitStack() as holding:
            if _lock(folder, holding, blocking=True):
                yield
                return


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yields an empty folder that is deleted afterwards. Those that killed processes left beside it are deleted too."""
    _remove_abandoned(parent)
    folder = parent / f"{_SCRATCH_PREFIX}{os.urandom(8).hex()}"
    try:
        with locked(folder, _SCRATCH_MODE):
            yield folder
    finally:
        _remove(folder)


def make_folder(folder: Path, undo: ExitStack) -> None:
    """Creates a folder and its missing parents, which `undo` removes again if they are empty."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        undo.callback(_remove_if_empty, missing)
        missing.mkdir(exist_ok=True)


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError), ExitStack() as holding:
            if folder.is_dir() and _lock(folder, holding, blocking=False):
                _remove(folder)


def _lock(folder: Path, holding: ExitStack, *, blocking: bool) -> bool:
    """Takes a folder's lock until `holding` ends. Returns false if another has it, or has removed the folder."""
    with suppress(FileNotFoundError, filelock.Timeout):
        if sys.platform == "win32":  # which locks only files, so one in the temporary folder stands for the folder
            name = f"nntool-{hashlib.sha256(os.fsencode(identity(folder))).hexdigest()[:32]}.lock"
            holding.enter_context(filelock.FileLock(Path(tempfile.gettempdir(), name)).acquire(blocking=blocking))
            return folder.exists()
        descriptor = os.open(folder, os.O_RDONLY)
        holding.callback(os.close, descriptor)
        is_held = filelock.lock_descriptor(descriptor, blocking=blocking)
        return is_held and os.path.samestat(os.fstat(descriptor), folder.stat())
    return False


def _remove(folder: Path) -> None:
    if sys.platform == "win32":  # which deletes no read-only file
        for path in folder.glob("*"):
            with suppress(OSError):
                path.chmod(stat.S_IWRITE)
    shutil.rmtree(folder, ignore_errors=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
