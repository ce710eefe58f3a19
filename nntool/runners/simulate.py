"""Runs a program as a project's `make run` does: `python -m nntool.runners.simulate [--profile] ELF [FLASH]`."""

import argparse
import os
import subprocess
import sys

from nntool.errors import NNToolError
from nntool.runners.machines import simulator_command
from nntool.targets import DEFAULT_TARGET, TARGETS


def main() -> None:
    """Runs the simulator, and exits with its status."""
    sources = {name: target.runner.simulator for name, target in TARGETS.items() if target.runner.simulator}
    parser = argparse.ArgumentParser(description="Run a program on a built-in simulator.")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("elf", nargs="?")
    action.add_argument("--where", action="store_true", help="print the simulator's path, and run nothing")
    parser.add_argument("flash", nargs="?", default=os.devnull, help="a raw flash image")
    parser.add_argument("--profile", action="store_true", help="print instructions and lost cycles by symbol")
    parser.add_argument("--target", choices=sources, default=DEFAULT_TARGET.name)
    arguments = parser.parse_args()
    flags = ["--profile"] if arguments.profile else []
    try:
        command = [*simulator_command(sources[arguments.target]), *flags, arguments.elf, arguments.flash]
    except NNToolError as error:
        sys.exit(str(error))
    if arguments.where:
        sys.stdout.buffer.write(os.fsencode(command[0]) + b"\n")  # UTF-8 on Windows too
        return
    if os.name == "nt":  # its exec leaves the program running, and reports success at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
