"""Builds small GAP8 programs on the bare-metal port, and runs them."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import nntool
from nntool.runners.gap8_simulator import simulator_command
from nntool.runners.toolchain import zig_cc

RUNTIME = Path(nntool.__file__).parent / "runtime"
PROGRAMS = Path(__file__).parent / "programs"
GCC = "riscv64-unknown-elf-gcc"
COMPILER_COMMANDS = {
    "zig": [*zig_cc(), "-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c+zicsr", "-fno-sanitize=all"],
    "gcc": [GCC, "-march=rv32imc_zicsr", "-mabi=ilp32", "-Wl,--no-warn-rwx-segments"],
}
COMPILERS = ["zig", pytest.param("gcc", marks=pytest.mark.skipif(not shutil.which(GCC), reason=f"needs {GCC}"))]
OTHER_SIMULATOR = os.environ.get("NNTOOL_TEST_SIMULATOR")


@dataclass
class Firmware:
    elf: Path
    flash: Path

    def run(self):
        return _run([*simulator_command(), self.elf, self.flash])

    def run_everywhere(self):
        """The built-in simulator's result, then that of the one in NNTOOL_TEST_SIMULATOR, if any."""
        results = [self.run()]
        if OTHER_SIMULATOR:
            results.append(_run([part.format(elf=self.elf, flash=self.flash) for part in shlex.split(OTHER_SIMULATOR)]))
        return results


def _run(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def build(directory, *sources, compiler="zig", flash=b""):
    firmware = Firmware(directory / "program.elf", directory / "flash.bin")
    firmware.flash.write_bytes(flash)
    options = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-ffreestanding", "-nostdlib"]
    paths = ["-I", RUNTIME, "-I", PROGRAMS, "-T", RUNTIME / "boards/gap8.ld", "-o", firmware.elf]
    result = _run([*COMPILER_COMMANDS[compiler], *options, *paths, *sources, *sorted(RUNTIME.glob("*/gap8.[cS]"))])
    assert result.returncode == 0, result.stderr
    return firmware


def write_assembly(directory, text):
    path = directory / "code.S"
    path.write_text(f'#include "xpulp/nn_xpulp.inc"\n#include "ports/gap8.h"\n.text\n{text}\n')
    return path


def figures(result):
    """The `name value` lines that a program printed."""
    assert result.returncode == 0, result.stdout + result.stderr
    return {name: int(value) for name, value in (line.rsplit(" ", 1) for line in result.stdout.splitlines())}
