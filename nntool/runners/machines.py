"""The command that runs a built program on its port's machine, or on the user's simulator."""

import os
import re
import shlex
import shutil
from pathlib import Path

from nntool.errors import NNToolError
from nntool.generators.ports import RV32_FLASH_ADDRESS, qemu_command
from nntool.runners.gap8_simulator import simulator_command
from nntool.tiler.target import Target


def machine_command(target: Target, simulator: str | None, program: Path, flash: Path) -> list[str]:
    """The command that runs `program`. Neither file need exist yet, so a refusal can come before the build."""
    if simulator is not None:
        return _users_command(simulator, {"{elf}": str(program), "{flash}": str(flash)})
    if target.port == "host":
        return [str(program)]
    if target.port == "gap8":
        return [*simulator_command(), str(program), str(flash)]
    qemu = qemu_command(target.cores)
    if shutil.which(qemu[0]) is None:
        raise NNToolError(f"rv32 programs run on {qemu[0]}, which is not installed (on Debian: qemu-system-misc)")
    loader = f"loader,force-raw=on,addr={RV32_FLASH_ADDRESS:#x},file={str(flash).replace(',', ',,')}"
    return [*qemu, str(program), "-device", loader]


def _users_command(simulator: str, paths: dict[str, str]) -> list[str]:
    try:
        words = shlex.split(simulator)
    except ValueError as error:
        raise NNToolError(f"--simulator {simulator!r}: {str(error).lower()}") from error
    if "{elf}" not in simulator:
        raise NNToolError(f"--simulator {simulator!r} does not name the firmware: write 'COMMAND {{elf}} {{flash}}'")
    words[0] = os.path.expanduser(words[0])  # noqa: PTH111 (Path would drop a leading ./)
    if words[0] != "{elf}" and shutil.which(words[0]) is None:
        raise NNToolError(f"--simulator: {words[0]} is not a program that can be run")
    return [re.sub(r"\{elf\}|\{flash\}", lambda found: paths[found[0]], word) for word in words]
