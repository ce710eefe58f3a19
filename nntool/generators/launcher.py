"""Lets a project's Makefile find the Python that has nntool, without a path of this machine in the project."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

from nntool.storage.folders import scratch_folder


def cache_location() -> Path:
    """Makefile.j2 spells the same rule."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "nntool"


def install_launcher() -> None:
    """Leave a script in the cache that starts this Python. Without it, the Makefile uses python3."""
    script = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    with contextlib.suppress(OSError), scratch_folder(cache_location()) as scratch:
        (scratch / "python").write_bytes(script)
        (scratch / "python").chmod(0o755)
        (scratch / "python").replace(cache_location() / "python")
