"""Builds the GAP8 simulator, whose C source the package carries."""

import hashlib
import platform
import subprocess
from functools import cache
from pathlib import Path

from nntool.errors import NNToolError
from nntool.runners.toolchain import cache_directory, zig_cc
from nntool.storage.folders import scratch_folder

_SOURCES = Path(__file__).with_name("simulator")
_OPTIONS = [
    *("-std=c11", "-O2", "-flto", "-Wall", "-Wextra", "-s"),
    *("-fomit-frame-pointer", "-fno-stack-protector"),  # zig's defaults cost a fifth of the speed
    "-mcpu=baseline",  # machines with different processors may share a cache
    "-rtlib=none",  # not needed, and zig takes ten seconds to build it
]


def simulator_command() -> list[str]:
    """The command that takes `ELF FLASH`. The first call on a machine builds it."""
    program = cache_directory() / f"gap8sim-{_fingerprint()}"
    if not program.exists():
        _build(program)
    return [str(program)]


@cache
def _fingerprint() -> str:
    sources = [path.read_text() for path in sorted(_SOURCES.glob("*.[ch]"))]
    return hashlib.sha256(repr((platform.system(), platform.machine(), _OPTIONS, sources)).encode()).hexdigest()[:16]


def _build(program: Path) -> None:
    with scratch_folder(program.parent) as scratch:
        built = scratch / program.name
        command = [*zig_cc(), *_OPTIONS, *map(str, sorted(_SOURCES.glob("*.c"))), "-o", str(built)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise NNToolError(f"cannot build the GAP8 simulator:\n{result.stderr.strip()}")
        built.replace(program)  # atomic, so that a parallel run never sees half a program
