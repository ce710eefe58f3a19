"""The interactive shell, which also plays scripts."""

from argparse import Namespace
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

import cmd2

from nntool.api import NNGraph
from nntool.api._operator_help import tflite_help
from nntool.errors import NNToolError
from nntool.shell import arguments
from nntool.shell.guarding import GuardedShell
from nntool.shell.history import HistoryShell
from nntool.shell.messages import describe, warnings_located
from nntool.shell.parsing import Parser, command_parser
from nntool.shell.pyscripts import run_pyscript
from nntool.shell.retired import RETIRED
from nntool.shell.scripts import ScriptLine, read_script, strip_comment
from nntool.shell.sets import command_sets
from nntool.shell.settings import SettingShell, quoted_assignment
from nntool.shell.variables import expand_command

MAX_SCRIPT_DEPTH = 16

_CMD2_EXAMPLES = {"help": "help aquant", "history": "history -o steps.txt", "quit": "quit", "shell": "shell ls images"}


def _run_script_parser() -> Parser:
    parser = command_parser("Run a script, up to its first error.", "run_script prepare.txt")
    parser.add_argument("script", type=arguments.path, metavar="SCRIPT", help="a text file, one command a line")
    return parser.complete_paths()


def _run_pyscript_parser() -> Parser:
    parser = command_parser(
        'Run a Python file, in which G is the open model and app("COMMAND") runs a command.',
        "run_pyscript evaluate.py samples",
    )
    parser.add_argument("script", type=arguments.path, metavar="FILE.py", help="it runs with all your rights")
    parser.add_argument("arguments", nargs="...", metavar="ARGUMENTS", help="they follow the file in sys.argv")
    return parser.complete_paths()


class NNToolShell(SettingShell, GuardedShell, HistoryShell):
    DEFAULT_PROMPT = "nntool> "

    def __init__(self, history: Path | None = None) -> None:
        super().__init__(command_sets(), history)
        self.intro = "Type help for the commands, quit to leave."
        self.hidden_commands += ["alias", "edit", "macro", "shortcuts"]
        self.aliases["exit"] = "quit"
        for name, example in _CMD2_EXAMPLES.items():
            if parser := self.command_parsers.get(getattr(self, f"do_{name}")):
                parser.epilog = f"Example: {example}"
        self._script_depth = 0
        self._script_error: str | None = None

    @classmethod
    def get_graph_from_commands(cls, commands: Iterable[str]) -> NNGraph:
        """The model that these commands leave open. The first of them that fails raises `NNToolError`."""
        shell = cls()
        shell.play(ScriptLine(f"command {number}", command) for number, command in enumerate(commands, 1))
        return shell.graph

    def play(self, script: Iterable[ScriptLine]) -> bool:
        """Run a script and return whether it quit. The first error is raised with its file and line."""
        if self._script_depth == MAX_SCRIPT_DEPTH:
            raise NNToolError(f"scripts are nested {MAX_SCRIPT_DEPTH} deep: does one run itself?")
        self._script_depth += 1
        warned: set[str] = set()
        try:
            for line in script:
                with warnings_located(line.location, warned):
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
        line = strip_comment(line)
        try:
            line = quoted_assignment(line) or expand_command(line)
        except NNToolError as error:
            self.pexcept(error)
            return False
        return super().onecmd_plus_hooks(line, **options)

    def default(self, statement: cmd2.Statement) -> NoReturn:
        if advice := RETIRED.get(statement.command):
            raise NNToolError(f"{statement.command} is not supported: {advice}")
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
        # Most of NNTool's scripts set debug, and a refusal says all there is to know.
        if self.debug and not isinstance(exception, NNToolError | OSError):
            super().pexcept(exception, **options)
        self.perror(describe(exception))

    def help_tflite(self) -> None:
        self.poutput(tflite_help())

    @cmd2.with_argparser(_run_script_parser)
    def do_run_script(self, args: Namespace) -> bool:
        """Run a script, up to its first error."""
        return self.play(read_script(args.script))

    @cmd2.with_argparser(_run_pyscript_parser)
    def do_run_pyscript(self, args: Namespace) -> None:
        """Run a Python file on the open model."""
        run_pyscript(self, args.script, args.arguments, lambda command: self.play([ScriptLine("app", command)]))
