"""Users' Python files, run on the open model."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from nntool.errors import NNToolError
from nntool.shell.holder import ModelHolder
from nntool.storage.inputs import note_input

# Up to SDK 4.13, NNTool's packages had no common parent.
_OLD_PACKAGES = {"nntool", "execution", "interpreter", "quantization", "graph", "stats", "utils", "importer"}


def run_pyscript(shell: ModelHolder, path: Path, arguments: Sequence[str], play: Callable[[str], object]) -> None:
    """What the file does to `G` stays, unless it fails."""

    def app(command: str) -> None:
        play(command)
        names["G"] = shell.graph if shell.has_model else None

    note_input(path)
    source = path.read_bytes()
    with shell.one_change(), _as_program(path, arguments), redirect_stdout(shell.stdout):
        names: dict[str, Any] = {"__name__": "__main__", "__file__": str(path), "app": app}
        names["G"] = shell.graph if shell.has_model else None
        try:
            exec(compile(source, path, "exec"), names)
        except SystemExit as leaving:
            if leaving.code:
                raise NNToolError(f"{_place(path, leaving)}: exit({leaving.code!r})") from None
        except Exception as error:
            if shell.debug:
                traceback.print_exception(error)
            raise NNToolError(f"{_place(path, error)}: {_cause(error)}") from None


@contextmanager
def _as_program(path: Path, arguments: Sequence[str]) -> Iterator[None]:
    before = sys.argv, sys.path
    sys.argv, sys.path = [str(path), *arguments], [str(path.absolute().parent), *sys.path]
    try:
        yield
    finally:
        sys.argv, sys.path = before


def _place(path: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return f"{path}:{lines[-1]}" if lines else str(path)


def _cause(error: Exception) -> str:
    if isinstance(error, ImportError) and (error.name or "").partition(".")[0] in _OLD_PACKAGES:
        return f"{error}. NNTool's inner modules are gone: use nntool.api and the methods of G, such as G.execute"
    return str(error) if isinstance(error, NNToolError) else f"{type(error).__name__}: {error}"
