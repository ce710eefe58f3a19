"""The open model, and the base class of the commands that work on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cmd2

from nntool.api import NNGraph
from nntool.errors import NNToolError


class ModelHolder(cmd2.Cmd):
    """Holds one open model between commands."""

    def __init__(self, command_sets: "list[Commands]") -> None:
        # With a terminator, cmd2 would silently drop what follows a semicolon.
        super().__init__(allow_cli_args=False, terminators=[], command_sets=command_sets)
        self._graph: NNGraph | None = None
        self.model_path: Path | None = None

    @property
    def graph(self) -> NNGraph:
        if self._graph is None:
            raise NNToolError("no model is open: use `open MODEL` first")
        return self._graph

    def open_model(self, path: Path) -> None:
        self._graph, self.model_path = NNGraph.load_graph(path), path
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
