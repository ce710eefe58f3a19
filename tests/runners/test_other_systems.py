"""The simulators and the host's projects, cross-built for macOS and Windows.

Nothing is linked for Windows, since zig would first spend minutes on its C library.
"""

import itertools
import platform
import re
import struct
import subprocess

import pytest

from nntool.generators.project import project_files
from nntool.generators.runtime import compiled_paths
from nntool.runners import machines
from nntool.runners.toolchain import build_program, zig_cc
from nntool.targets import NATIVE_TARGET, TARGETS
from tests.generators.networks import mixed_model, plan_of

SIMULATORS = {name: target.runner.simulator for name, target in TARGETS.items() if target.runner.simulator}
MACH_O_CPUS = {"aarch64-macos": 0x0100000C, "x86_64-macos": 0x01000007}
WINDOWS = ("-target", "x86_64-windows-gnu")
QUICKLY = ("-Werror", "-Xclang", "-disable-llvm-passes")  # -O0 would have zig build its sanitizer first
COFF_FOR_X86_64 = b"\x64\x86"


def assert_is_a_mac_program(path, system):
    assert struct.unpack_from("<II4xI", path.read_bytes()) == (0xFEEDFACF, MACH_O_CPUS[system], 2)


def assert_compiles_for_windows(sources, folder, *flags):
    for source in sources:
        subprocess.run([*zig_cc(), *flags, *WINDOWS, *QUICKLY, "-c", source, "-o", "one.obj"], cwd=folder, check=True)
        assert (folder / "one.obj").read_bytes().startswith(COFF_FOR_X86_64)


@pytest.mark.parametrize(("name", "system"), [*zip(SIMULATORS, itertools.cycle(MACH_O_CPUS))])
def test_a_simulator_builds_for_macos_and_compiles_for_windows(tmp_path, monkeypatch, name, system):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    program = machines.build_simulator(SIMULATORS[name], tmp_path, ["-target", system, *QUICKLY])
    assert_is_a_mac_program(program, system)
    # A file without a system's header, other than for memcpy, is the same C everywhere.
    sources = [path.name for path in tmp_path.glob("*.c") if re.search(r"<std(io|lib)\.h>", path.read_text())]
    assert "system.c" in sources
    assert_compiles_for_windows(sources, tmp_path, "-std=c11", "-Wall", "-Wextra", '-DSIMULATOR_NAME="sim"')


def test_a_host_project_builds_for_macos_and_compiles_for_windows(tmp_path):
    files = project_files(plan_of(mixed_model(), NATIVE_TARGET.name), "net")
    for system in MACH_O_CPUS:
        program = build_program(files, NATIVE_TARGET, tmp_path, flags=["-target", system, *QUICKLY])
        assert_is_a_mac_program(program, system)
    toolchain = NATIVE_TARGET.toolchain
    assert_compiles_for_windows(compiled_paths(files, NATIVE_TARGET), tmp_path, *toolchain.zig_flags, *toolchain.flags)


def test_an_arm_mac_rounds_a_product_before_it_adds(tmp_path):
    (tmp_path / "sum.c").write_text("float sum(float a, float b, float c) { return a * b + c; }")

    def assembly(*flags):
        command = [*zig_cc(), "-target", "aarch64-macos", "-O2", *flags, "-S", "sum.c", "-o", "sum.s"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / "sum.s").read_text()

    assert "fmadd" in assembly()
    assert "fmadd" not in assembly(*NATIVE_TARGET.toolchain.flags)
