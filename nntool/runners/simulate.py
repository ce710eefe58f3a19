"""`python -m nntool.runners.simulate [--profile] ELF [FLASH]` runs a GAP8 program, as a project's `make run` does."""

import argparse
import os
import sys

from nntool.errors import NNToolError
from nntool.runners.gap8_simulator import simulator_command


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a program on the built-in GAP8 simulator.")
    parser.add_argument("elf")
    parser.add_argument("flash", nargs="?", default=os.devnull, help="a raw HyperFlash image")
    parser.add_argument("--profile", action="store_true", help="print instructions and lost cycles by symbol")
    arguments = parser.parse_args()
    flags = ["--profile"] if arguments.profile else []
    try:
        command = [*simulator_command(), *flags, arguments.elf, arguments.flash]
    except NNToolError as error:
        sys.exit(str(error))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
