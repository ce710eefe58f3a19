"""The parsers of the shell's commands."""

from typing import NoReturn

import cmd2

from nntool.errors import NNToolError
from nntool.shell import arguments


class Parser(cmd2.Cmd2ArgumentParser):
    """Raises a wrong call like any other error, so that it stops a script."""

    def error(self, message: str) -> NoReturn:
        raise NNToolError(f"{self.prog}: {message} (see `help {self.prog}`)")

    def complete_paths(self) -> "Parser":
        for action in self._actions:
            if action.type is arguments.path:
                action.set_completer(cmd2.Cmd.path_complete)  # type: ignore[attr-defined]  # cmd2 adds it
        return self


cmd2.set_default_argument_parser(Parser)  # for cmd2's own commands too


def command_parser(description: str, example: str) -> Parser:
    return Parser(description=description, epilog=f"Example: {example}", allow_abbrev=False)
