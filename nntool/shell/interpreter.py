"""The interactive shell, which also plays scripts."""

from argparse import Namespace
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NoReturn

import cmd2

from nntool.api._operators import tflite_help
from nntool.errors import NNToolError
from nntool.shell import arguments
from nntool.shell.holder import ModelHolder
from nntool.shell.messages import describe
from nntool.shell.parsing import Parser, command_parser
from nntool.shell.scripts import ScriptLine, read_script, strip_comment
from nntool.shell.sets import command_sets

MAX_SCRIPT_DEPTH = 16


def _run_script_parser() -> Parser:
    parser = command_parser("Run a script, up to its first error.", "run_script prepare.txt")
    parser.add_argument("script", type=arguments.path, metavar="SCRIPT", help="a text file, one command a line")
    return parser.complete_paths()


class NNToolShell(ModelHolder):
    DEFAULT_PROMPT = "nntool> "

    def __init__(self) -> None:
        super().__init__(command_sets())
        self.intro = "Type help for the commands, quit to leave."
        self._script_depth = 0
        self._script_error: str | None = None

    def play(self, script: Iterable[ScriptLine]) -> bool:
        """Run a script and return whether it quit. The first error is raised with its file and line."""
        if self._script_depth == MAX_SCRIPT_DEPTH:
            raise NNToolError(f"scripts are nested {MAX_SCRIPT_DEPTH} deep: does one run itself?")
        self._script_depth += 1
        try:
            for line in script:
                stop = self.onecmd_plus_hooks(line.command, add_to_history=False, raise_keyboard_interrupt=True)
                error, self._script_error = self._script_error, None
                if error is not None:
                    raise NNToolError(f"{line.location}: {error}")
                if stop:
                    return True
        finally:
            self._script_depth -= 1
        return False

    def onecmd_plus_hooks(self, line: str, **options: bool) -> bool:
        return super().onecmd_plus_hooks(strip_comment(line), **options)

    def default(self, statement: cmd2.Statement) -> NoReturn:
        similar = get_close_matches(statement.command, self.get_visible_commands(), n=1)
        advice = f"did you mean {similar[0]}?" if similar else "`help` lists the commands"
        raise NNToolError(f"unknown command {statement.command!r}: {advice}")

    def perror(self, *objects: Any, **options: Any) -> None:
        """cmd2 reports every failure here and carries on; a script has to know."""
        is_failure = options.get("style", "error") is not None  # what is unstyled is a remark, such as a timing
        if self._script_depth and is_failure:
            self._script_error = " ".join(map(str, objects))
        else:
            super().perror(*objects, **options)

    def pexcept(self, exception: BaseException, **options: Any) -> None:
        if self.debug:
            super().pexcept(exception, **options)
        self.perror(describe(exception))

    def help_tflite(self) -> None:
        self.poutput(tflite_help())

    @cmd2.with_argparser(_run_script_parser)
    def do_run_script(self, args: Namespace) -> bool:
        """Run a script, up to its first error."""
        return self.play(read_script(args.script))
