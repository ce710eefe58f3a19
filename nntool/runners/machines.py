"""Finds the command that runs a built program: a built-in simulator, an emulator or the user's own."""

import hashlib
import os
import platform
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from nntool.errors import NNToolError
from nntool.options import Budget
from nntool.runners.toolchain import PROGRAM_SUFFIX, cache_directory, check, keep, link_with_zig, zig_cc
from nntool.storage.folders import scratch_folder
from nntool.text import command_words

_SHARED_SOURCES = Path(__file__).parents[1] / "targets" / "simulation"
_SIMULATOR_FLAGS = [
    *("-std=c11", "-O2", "-Wall", "-Wextra", "-s"),
    *("-fomit-frame-pointer", "-fno-stack-protector"),  # zig's defaults cost a fifth of the speed
    "-mcpu=baseline",  # machines with different processors may share a cache
]


def machine_command(budget: Budget, simulator: str | None, program: Path, flash: Path) -> list[str]:
    """Returns the command that runs `program`. Neither file need exist, so a refusal can come before the build."""
    if simulator is not None:
        return _users_command(simulator, {"{elf}": str(program), "{flash}": str(flash)})
    runner = budget.target.runner
    if runner.is_native:
        return [str(program)]
    if runner.simulator:
        return [*simulator_command(runner.simulator), str(program), str(flash)]
    emulator = runner.emulator.format(cores=budget.cores).split()
    if shutil.which(emulator[0]) is None:
        missing = f"{emulator[0]}, which is not installed (on Debian: {runner.emulator_package})"
        raise NNToolError(f"{budget.target.name} programs run on {missing}")
    escaped = str(flash).replace(",", ",,")  # as QEMU's options want it
    return [*emulator, str(program), *(word.format(flash=escaped) for word in runner.emulator_flash.split())]


def _users_command(simulator: str, paths: dict[str, str]) -> list[str]:
    try:
        words = command_words(simulator)
    except ValueError as error:
        raise NNToolError(f"--simulator {simulator!r}: {str(error).lower()}") from error
    if "{elf}" not in simulator:
        raise NNToolError(f"--simulator {simulator!r} does not name the firmware: write 'COMMAND {{elf}} {{flash}}'")
    words[0] = os.path.expanduser(words[0])  # noqa: PTH111 (Path would drop a leading ./)
    if words[0] != "{elf}" and shutil.which(words[0]) is None:
        raise NNToolError(f"--simulator: {words[0]} is not a program that can be run")
    return [re.sub(r"\{elf\}|\{flash\}", lambda found: paths[found[0]], word) for word in words]


def simulator_command(folders: tuple[Path, ...]) -> list[str]:
    """Returns the command that takes `[--profile | --trace FILE] ELF FLASH`. The first call on a machine builds it."""
    inputs = (platform.system(), platform.machine(), _simulator_flags(), _simulator_sources(folders))
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    program = cache_directory() / f"{_name(folders)}-{digest}{PROGRAM_SUFFIX}"
    if not program.exists():
        with scratch_folder(program.parent) as scratch:
            keep(build_simulator(folders, scratch), program)
    return [str(program)]


def build_simulator(folders: tuple[Path, ...], directory: Path, flags: Sequence[str] = ()) -> Path:
    """Builds a simulator in an empty directory, and returns the program. `flags` may name another system."""
    sources = _simulator_sources(folders)
    for file, text in sources.items():
        (directory / file).write_bytes(text)
    name = _name(folders)
    compiled = sorted(file for file in sources if file.endswith(".c"))
    command = [*zig_cc(), *_simulator_flags(), *flags, f'-DSIMULATOR_NAME="{name}"', *compiled]
    check(link_with_zig([*command, "-o", name + PROGRAM_SUFFIX], directory), "build the simulator")
    return directory / (name + PROGRAM_SUFFIX)


def _simulator_flags() -> list[str]:
    # Link-time optimization saves a tenth of the work, but zig's linker for macOS has none.
    return [*_SIMULATOR_FLAGS, *(["-flto"] if platform.system() == "Linux" else [])]


def _name(folders: tuple[Path, ...]) -> str:
    return f"{folders[-1].parent.name}sim"


@cache
def _simulator_sources(folders: tuple[Path, ...]) -> dict[str, bytes]:
    paths = (path for folder in (_SHARED_SOURCES, *folders) for path in sorted(folder.glob("*.[ch]")))
    return {path.name: path.read_bytes() for path in paths}
