"""Defines the interactive shell, which also plays scripts."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from types import MethodType
from typing import Any, NoReturn

import cmd2

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.model.operators import tflite_help
from nntool.shell.history import HistoryShell
from nntool.shell.holder import ModelHolder
from nntool.shell.messages import describe, warnings_located
from nntool.shell.parsing import COMMANDS
from nntool.shell.scripts import ScriptLine, expand_command, strip_comment
from nntool.shell.sets.settings import quoted_assignment  # importing `sets` also fills COMMANDS

MAX_SCRIPT_DEPTH = 16

_CMD2_EXAMPLES = {"help": "help aquant", "history": "history -o steps.txt", "quit": "quit", "shell": "shell ls images"}

# NNTool's commands that nntool does not have, and what to use instead.
RETIRED = {
    "compress": "weights are not clustered; `qtune --step NODES weight_bits=N` shows what fewer bits cost",
    "weight_equalization": "`aquant` equalizes channels by itself",
    "balance_filters": "`aquant` equalizes channels by itself",
    "bcorr": "`aquant` corrects biases by itself",
    "rounding": "quantized arithmetic always rounds as LiteRT does; leave the line out",
    "force_relu": "a ReLU6 always keeps its upper bound; leave the line out",
    "qtunesave": "`save_state` keeps the tuning with the graph",
    "savegraph": "`save_state` saves the whole graph",
    "loadgraph": "`open` takes a file of `save_state`",
    "graph": "one model is open at a time; `open` replaces it, and `undo` brings it back",
    "run_at": "there is no AutoTiler program; `gen` writes the C, and `run` builds and runs a model",
}


class NNToolShell(ModelHolder, HistoryShell):
    """An NNToolShell has every command in `nntool.shell.sets`, and stops a script at its first error."""

    DEFAULT_PROMPT = "nntool> "

    def __init__(self, history: Path | None = None) -> None:
        super().__init__(history)
        for name, function in COMMANDS.items():
            setattr(self, name, MethodType(function, self))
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
        """Returns the model that these commands leave open. The first that fails raises `NNToolError`."""
        shell = cls()
        shell.play(ScriptLine(f"command {number}", command) for number, command in enumerate(commands, 1))
        return shell.graph

    def play(self, script: Iterable[ScriptLine]) -> bool:
        """Runs a script and returns whether it quit. The first error is raised with its file and line."""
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
        """Keeps a failure for the running script: cmd2 reports every one here, and carries on."""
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
        """Answers `help tflite`."""
        self.poutput(tflite_help())
