"""Holds the open model between commands. No command overwrites an input, and one that fails changes nothing."""

import tempfile
from collections import deque
from collections.abc import Iterator, Set
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

import cmd2
from cmd2.constants import REDIRECTION_APPEND, REDIRECTION_OVERWRITE
from cmd2.string_utils import strip_quotes

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.model.files import is_state_file
from nntool.model.recipe import Recipe
from nntool.quantization.origin import Value
from nntool.reports.dumps import Dump
from nntool.reports.steps import selector
from nntool.sdk.settings import checked_settings
from nntool.storage.inputs import command_inputs
from nntool.storage.results import append_to_file, check_writable, write_files
from nntool.text import printable, printable_lines

MAX_UNDO = 20
_RUN_OTHER_COMMANDS = ("run_script", "history")  # each of which stands or fails by itself


class _Moment(NamedTuple):
    """What was open and set before a command."""

    command: str
    graph: NNGraph | None
    recipe: Recipe | None
    typed_settings: dict[str, Value | None]
    model_path: Path | None
    model_files: Set[Path]


class ModelHolder(cmd2.Cmd):
    """A ModelHolder is a shell with one open model, its settings and its earlier recipes, but with no commands yet."""

    def __init__(self, history: Path | None = None) -> None:
        # With a terminator, cmd2 would silently drop what follows a semicolon.
        super().__init__(allow_cli_args=False, terminators=[], persistent_history_file=str(history or ""))
        self.model_path: Path | None = None
        self.dumps: dict[Path, Dump] = {}  # they outlive `open`, so that two models can be compared
        self._graph: NNGraph | None = None
        self._typed_settings: dict[str, Value | None] = {}
        self._past: deque[_Moment] = deque(maxlen=MAX_UNDO)
        self._model_files: Set[Path] = set()  # with its external data
        self.register_postparsing_hook(self._take_over_redirection)

    @property
    def has_model(self) -> bool:
        return self._graph is not None

    @property
    def graph(self) -> NNGraph:
        """Returns the open model, and refuses if there is none."""
        if self._graph is None:
            raise NNToolError("no model is open: use `open MODEL` first")
        return self._graph

    @property
    def settings(self) -> dict[str, Value]:
        """Returns the open model's settings, or those that the first one will get."""
        return checked_settings(self._typed_settings) if self._graph is None else self._graph.settings

    def change_setting(self, name: str, value: Value | None) -> None:
        """Changes a setting for the open model, and for those opened later."""
        if self._graph is not None:
            self._graph.settings = checked_settings({**self._graph.settings, name: value})
        self._typed_settings = {**self._typed_settings, name: value}

    def open_model(self, path: Path, **import_options: Any) -> None:
        """Opens a model. A state that replaces another comes back as it was saved, whatever was set for that one."""
        with command_inputs(inherit=False) as files:
            G = NNGraph.load_graph(path, **import_options)
        if self._graph is None or not is_state_file(path):
            G.settings = checked_settings(G.settings | self._typed_settings)
        self._hold(G, path, files)

    @contextmanager
    def one_change(self, command: str, *, can_be_undone: bool = True) -> Iterator[None]:
        """Makes whatever changes in here one step for `undo`, or takes it all back on a failure."""
        before, past = self._now(command), self._past.copy()
        try:
            yield
            if can_be_undone and self._now(command) != before:
                self._past = deque([*past, before], MAX_UNDO)
        except BaseException:
            self._return_to(before)
            self._past = past
            raise

    def undo(self) -> str:
        """Takes back the last change, and returns its command."""
        if not self._past:
            raise NNToolError(f"nothing to undo; the last {MAX_UNDO} changes are kept")
        self._return_to(moment := self._past.pop())
        return moment.command

    def onecmd(self, statement: cmd2.Statement | str, *, add_to_history: bool = True) -> bool:
        self.allow_redirection = True
        if not isinstance(statement, cmd2.Statement):
            statement = self.statement_parser.parse(statement)
        name = statement.command
        with (
            command_inputs(() if name == "run_script" else self._model_files),
            nullcontext()
            if name in _RUN_OTHER_COMMANDS
            else self.one_change(statement.raw, can_be_undone=name != "undo"),
            self._redirected(statement) if _goes_to_file(statement) else nullcontext(),
        ):
            return super().onecmd(statement, add_to_history=add_to_history)

    def node_choices(self) -> cmd2.Choices:
        """Offers the open model's nodes for completion."""
        nodes = self._graph or ()
        return cmd2.Choices([cmd2.CompletionItem(selector(self.graph, node), display=node.name) for node in nodes])

    def file_choices(self, text: str, line: str, start: int, end: int) -> cmd2.Completions:
        """Offers paths. cmd2 quotes only for a space, so one like `a|b`, a pipe, is offered only inside quotes."""
        found = self.path_complete(text, line, start, end)
        is_quoted = line[:start].endswith(("'", '"'))
        items = [item for item in found.items if item.text.isprintable()]
        return replace(found, items=[item for item in items if is_quoted or not {"|", ">"} & set(item.text)])

    def print_to(self, file: IO[str], *objects: Any, **options: Any) -> None:
        """Escapes what a terminal would act on. All that the shell prints comes through here."""
        shown = (printable_lines(part) if isinstance(part, str) else part for part in objects)
        super().print_to(file, *shown, **options)

    def _take_over_redirection(self, data: cmd2.plugin.PostparsingData) -> cmd2.plugin.PostparsingData:
        """Keeps a file from cmd2, which would empty it before the command starts."""
        self.allow_redirection = not _goes_to_file(data.statement)
        return data

    @contextmanager
    def _redirected(self, statement: cmd2.Statement) -> Iterator[None]:
        path, before = Path(strip_quotes(statement.redirect_to)), self.stdout
        with command_inputs(self._model_files):
            check_writable([path])
        # A real file, which `shell` can hand to its program.
        with tempfile.TemporaryFile("w+", 1, "utf-8", newline="\n", errors="backslashreplace") as printed:
            try:
                self.stdout = cast(TextIO, printed)
                yield
            finally:
                self.stdout = before
            printed.seek(0)
            content = bytes(printed.buffer.read())
        if statement.redirector == REDIRECTION_APPEND:
            append_to_file(path, content)
        else:
            write_files({path: content})

    def _now(self, command: str) -> _Moment:
        recipe = None if self._graph is None else self._graph.recipe
        return _Moment(command, self._graph, recipe, self._typed_settings, self.model_path, self._model_files)

    def _return_to(self, moment: _Moment) -> None:
        if moment.graph is not None and moment.recipe is not None:
            moment.graph.recipe = moment.recipe
        self._typed_settings = moment.typed_settings
        self._hold(moment.graph, moment.model_path, moment.model_files)

    def _hold(self, G: NNGraph | None, path: Path | None, files: Set[Path]) -> None:
        self._graph, self.model_path, self._model_files = G, path, files
        self.prompt = f"nntool {printable(path.stem)}> " if path else self.DEFAULT_PROMPT


def _goes_to_file(statement: cmd2.Statement) -> bool:
    return statement.redirector in (REDIRECTION_OVERWRITE, REDIRECTION_APPEND) and bool(statement.redirect_to)
