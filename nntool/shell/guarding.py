"""What holds for every command: it overwrites no input, and one that fails changes no model and no file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import cmd2
from cmd2.constants import REDIRECTION_APPEND, REDIRECTION_OVERWRITE
from cmd2.string_utils import strip_quotes

from nntool.api._files import append_to_file, check_writable, write_files
from nntool.shell.holder import Commands, ModelHolder
from nntool.storage.inputs import command_inputs

_RUN_OTHER_COMMANDS = ("run_script", "history")  # each of which stands or fails by itself


class GuardedShell(ModelHolder):
    def __init__(self, command_sets: list[Commands], history: Path | None = None) -> None:
        super().__init__(command_sets, history)
        self.register_postparsing_hook(self._take_over_redirection)

    def onecmd(self, statement: cmd2.Statement | str, *, add_to_history: bool = True) -> bool:
        self.allow_redirection = True
        if not isinstance(statement, cmd2.Statement):
            statement = self.statement_parser.parse(statement)
        runs_others = statement.command in _RUN_OTHER_COMMANDS
        with (
            command_inputs(() if statement.command == "run_script" else self._model_files),
            nullcontext() if runs_others else self._unchanged_on_failure(),
            self._redirected(statement) if _goes_to_file(statement) else nullcontext(),
        ):
            return super().onecmd(statement, add_to_history=add_to_history)

    def _take_over_redirection(self, data: cmd2.plugin.PostparsingData) -> cmd2.plugin.PostparsingData:
        """cmd2 would empty the file before the command starts."""
        self.allow_redirection = not _goes_to_file(data.statement)
        return data

    @contextmanager
    def _redirected(self, statement: cmd2.Statement) -> Iterator[None]:
        path, before = Path(strip_quotes(statement.redirect_to)), self.stdout
        with command_inputs(self._model_files):
            check_writable([path], other_paths=[])
        # A real file, which `shell` can hand to its program.
        with tempfile.TemporaryFile("w+", buffering=1, encoding="utf-8", errors="backslashreplace") as printed:
            try:
                self.stdout = printed
                yield
            finally:
                self.stdout = before
            printed.seek(0)
            content = bytes(printed.buffer.read())
        if statement.redirector == REDIRECTION_APPEND:
            append_to_file(path, content)
        else:
            write_files({path: content})


def _goes_to_file(statement: cmd2.Statement) -> bool:
    return statement.redirector in (REDIRECTION_OVERWRITE, REDIRECTION_APPEND) and bool(statement.redirect_to)
