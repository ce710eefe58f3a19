"""The open model, and the base class of the commands that work on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cmd2

from nntool.api import NNGraph
from nntool.api._settings import Value, checked_settings
from nntool.api._state import is_state_file
from nntool.errors import NNToolError


class ModelHolder(cmd2.Cmd):
    """Holds one open model between commands."""

    def __init__(self, command_sets: "list[Commands]") -> None:
        # With a terminator, cmd2 would silently drop what follows a semicolon.
        super().__init__(allow_cli_args=False, terminators=[], command_sets=command_sets)
        self._graph: NNGraph | None = None
        self._typed_settings: dict[str, Value | None] = {}
        self.model_path: Path | None = None

    @property
    def graph(self) -> NNGraph:
        if self._graph is None:
            raise NNToolError("no model is open: use `open MODEL` first")
        return self._graph

    @property
    def settings(self) -> dict[str, Value]:
        return checked_settings(self._typed_settings) if self._graph is None else self._graph.settings

    def change_setting(self, name: str, value: Value | None) -> None:
        """Change it for the open model, and for those opened later."""
        if self._graph is not None:
            self._graph.settings = checked_settings({**self._graph.settings, name: value})
        self._typed_settings[name] = value

    def open_model(self, path: Path) -> None:
        """A state that replaces another model comes back as it was saved, whatever was set for that model."""
        G = NNGraph.load_graph(path)
        if self._graph is None or not is_state_file(path):
            G.settings = checked_settings(G.settings | self._typed_settings)
        self._graph, self.model_path = G, path
        self.prompt = f"nntool {path.stem}> "

    @contextmanager
    def changing(self) -> Iterator[NNGraph]:
        """A copy to change, which becomes the open model unless the command fails."""
        G = self.graph.copy()
        yield G
        self._graph = G


class Commands(cmd2.CommandSet[ModelHolder]):
    """Each subclass in `nntool.shell.sets` joins the shell."""

    DEFAULT_CATEGORY = "Model Commands"

    @property
    def shell(self) -> ModelHolder:
        return self._cmd
