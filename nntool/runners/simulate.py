"""`python -m nntool.runners.simulate ELF [FLASH]` runs a GAP8 program. A project's `make run` calls it."""

import argparse
import os
import sys

from nntool.errors import NNToolError
from nntool.runners.gap8_simulator import simulator_command


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a program on the built-in GAP8 simulator.")
    parser.add_argument("elf")
    parser.add_argument("flash", nargs="?", default=os.devnull, help="a raw HyperFlash image")
    arguments = parser.parse_args()
    try:
        command = [*simulator_command(), arguments.elf, arguments.flash]
    except NNToolError as error:
        sys.exit(str(error))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
