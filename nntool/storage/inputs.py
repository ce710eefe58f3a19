"""The files that the running command reads, which none of its results may replace."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from nntool.errors import NNToolError

_inputs: ContextVar[set[Path]] = ContextVar("inputs")


@contextmanager
def command_inputs(known: Iterable[Path] = (), *, inherit: bool = True) -> Iterator[set[Path]]:
    """The span of one command. It inherits the inputs of the command that runs it, such as a script's file."""
    inputs = {*(_inputs.get(()) if inherit else ()), *known}
    token = _inputs.set(inputs)
    try:
        yield inputs
    finally:
        _inputs.reset(token)


def note_input(path: Path) -> None:
    _inputs.get(set()).add(path)


def forget_input(path: Path) -> None:
    """For a file that the command is meant to update."""
    _inputs.get(set()).difference_update(_inputs_at(path))


def refuse_input(path: Path) -> None:
    if _inputs_at(path):
        raise NNToolError(f"{path} is an input and would be overwritten: choose another file")


def _inputs_at(path: Path) -> list[Path]:
    """Not by name: there are links, and file systems that ignore case."""
    return [each for each in _inputs.get(()) if each.exists() and each.samefile(path)] if path.exists() else []
