"""Lets a project's Makefile find the Python that has nntool, without a path of this machine in the project."""

import contextlib
import os
import shlex
import sys
import tempfile
from pathlib import Path


def cache_location() -> Path:
    """Makefile.j2 spells the same rule."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "nntool"


def install_launcher() -> None:
    """Leave a script in the cache that starts this Python. Without it, the Makefile uses python3."""
    with contextlib.suppress(OSError):
        cache = cache_location()
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            script = Path(staging, "python")
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'))
            script.chmod(0o755)
            script.replace(cache / "python")
