"""Finds the C compiler, and builds projects with it."""

import os
from pathlib import Path

import ziglang


def zig_cc() -> list[str]:
    """The command of the C compiler that is installed with nntool."""
    return [str(Path(ziglang.__file__).with_name("zig")), "cc"]


def cache_directory() -> Path:
    """Where build results are kept between runs. It exists on return, and may be deleted at any time."""
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nntool"
    directory.mkdir(parents=True, exist_ok=True)
    return directory
