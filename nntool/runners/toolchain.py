"""Finds the C compiler, and builds projects with it."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ziglang

from nntool.errors import NNToolError
from nntool.generators.runtime import compiled_paths, runtime_file, runtime_paths
from nntool.generators.writing import as_bytes, cache_location
from nntool.storage.folders import scratch_folder
from nntool.targets.target import Target

PROGRAM = "program.elf"  # Windows, too, starts a program of any suffix by its path
PROGRAM_SUFFIX = ".exe" if os.name == "nt" else ""
_LINES_SHOWN = 8


class ProgramTooLargeError(NNToolError):
    """The linker found a program too large for its memory, by `excess` bytes."""

    def __init__(self, target: str, excess: int) -> None:
        super().__init__(f"the program's code and data are {excess} bytes too large for {target}'s memory")
        self.excess = excess


def zig_cc() -> list[str]:
    """Returns the command of the C compiler that is installed with nntool."""
    return [str(Path(ziglang.__file__).with_name(f"zig{PROGRAM_SUFFIX}")), "cc"]


def cache_directory() -> Path:
    """Creates and returns the folder that keeps build results between runs. It may be deleted at any time."""
    directory = cache_location()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NNToolError(
            f"cannot create {directory}: {error.strerror}; set XDG_CACHE_HOME to another place"
        ) from error
    return directory


def build_program(
    files: Mapping[str, str | bytes],
    target: Target,
    directory: Path,
    *,
    compiler: Sequence[str] | None = None,
    flags: Sequence[str] = (),
) -> Path:
    """Writes `files` into an empty directory, and compiles and links them there. Returns the program.

    `compiler` is a GCC-like command, with any flags of its own, to use in place of zig.
    """
    for path, content in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(as_bytes(content))
    toolchain = target.toolchain
    if compiler is None:
        command = [*zig_cc(), *toolchain.zig_flags, *toolchain.flags, *flags]
    else:
        command = [_locate(compiler[0]), *toolchain.gcc_flags, *toolchain.flags, *compiler[1:], *flags]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(functools.partial(_compile, command, target, directory), compiled_paths(files, target)))

    program = directory / PROGRAM
    link = [
        *command,
        *objects,
        "-o",
        PROGRAM,
        *(toolchain.zig_link_flags if compiler is None else toolchain.gcc_link_flags),
    ]
    linked = link_with_zig(link, directory) if compiler is None else _call(link, directory)
    if excess := re.findall(r"overflowed by (\d+) bytes", linked.stdout):
        raise ProgramTooLargeError(target.name, max(map(int, excess)))
    check(linked, "link the program")
    return program


def link_with_zig(command: list[str], directory: Path) -> subprocess.CompletedProcess[str]:
    """Runs a command that links, with zig's arithmetic library only if the program needs it.

    zig takes ten seconds to build that library the first time, and most programs do without.
    """
    linked = _call([*command, "-rtlib=none"], directory)
    return _call(command, directory) if "undefined symbol: __" in linked.stdout else linked


def keep(fresh: Path, cached: Path) -> None:
    """Moves a file into the cache in one step, so that a parallel run never sees half of it."""
    try:
        fresh.replace(cached)
    except PermissionError:
        if not cached.exists():  # otherwise a parallel run was first, and Windows replaces no file that is in use
            raise


def _locate(compiler: str) -> str:
    path = shutil.which(compiler)
    if path is None:
        raise NNToolError(f"the compiler {compiler} is not installed")
    return str(Path(path).absolute())


def _compile(command: list[str], target: Target, directory: Path, source: str) -> str:
    """Returns the object's path. The runtime is the same for every network, so its objects are cached."""
    if not source.startswith("runtime/"):
        check(_call([*command, "-c", source, "-o", f"{source}.o"], directory), f"compile {source}")
        return f"{source}.o"
    installed = Path(command[0]).stat()
    texts = ((directory / source).read_bytes(), _runtime_digest(), target.renamed_runtime)
    inputs = (command, installed.st_size, installed.st_mtime_ns, texts)
    cached = cache_directory() / f"{Path(source).name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}.o"
    if not cached.exists():
        with scratch_folder(cached.parent) as scratch:
            fresh = scratch / cached.name
            check(_call([*command, "-c", source, "-o", str(fresh)], directory), f"compile {source}")
            keep(fresh, cached)
    return str(cached)


@functools.cache
def _runtime_digest() -> str:
    """Hashes whatever a file of the runtime could include."""
    included = [runtime_file(path) for pattern in ("*.h", "*.inc") for path in runtime_paths(pattern)]
    return hashlib.sha256(repr(included).encode()).hexdigest()


def _call(command: list[str], directory: Path) -> subprocess.CompletedProcess[str]:
    # Without a local cache, zig keeps a copy of every network in the user's.
    environment = os.environ | {"ZIG_LOCAL_CACHE_DIR": str(directory.absolute() / "zig-cache"), "LC_ALL": "C"}
    return subprocess.run(
        command,
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


def check(result: subprocess.CompletedProcess[str], action: str) -> None:
    """Refuses a compiler's failure, and quotes its errors."""
    if result.returncode != 0:
        lines = result.stdout.splitlines()
        errors = [line for line in lines if re.search(r"error|undefined", line, re.IGNORECASE)] or lines
        raise NNToolError(
            "\n  ".join(
                [f"{Path(result.args[0]).name.removesuffix(PROGRAM_SUFFIX)} cannot {action}:", *errors[:_LINES_SHOWN]]
            )
        )
