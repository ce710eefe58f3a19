"""The parsers of the shell's commands."""

import re
from argparse import Action
from typing import Any, NoReturn

import cmd2

from nntool.errors import NNToolError
from nntool.shell import arguments
from nntool.shell.holder import ModelHolder

_NAMES_OF_NODES = {"NODES", "NODE", "NAMES", "INPUT", "STEP", "FROM", "TO", ("NODES", "KEY=VALUE")}


class Parser(cmd2.Cmd2ArgumentParser):
    """Raises a wrong call like any other error, so that it stops a script."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that the steps -3:-1 are no option

    def add_argument(self, *args: Any, **options: Any) -> Action:
        if options.get("metavar") in _NAMES_OF_NODES and not options.keys() & {"choices", "completer"}:
            options.setdefault("choices_provider", ModelHolder.node_choices)
        return super().add_argument(*args, **options)

    def error(self, message: str) -> NoReturn:
        raise NNToolError(f"{self.prog}: {message} (see `help {self.prog}`)")

    def complete_paths(self) -> "Parser":
        for action in self._actions:
            if action.type is arguments.path:
                action.set_completer(ModelHolder.file_choices)  # type: ignore[attr-defined]  # cmd2 adds it
        return self


cmd2.set_default_argument_parser(Parser)  # for cmd2's own commands too


def command_parser(description: str, example: str) -> Parser:
    return Parser(description=description, epilog=f"Example: {example}", allow_abbrev=False)
