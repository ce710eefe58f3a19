"""Lists the operators that nntool knows, and registers the user's own functions for others."""

import contextlib
import os
import runpy
import textwrap
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from nntool.errors import NNToolError
from nntool.generators.operators import file_name
from nntool.graph.ops.opaque import REGISTRATIONS, OperatorInfo, Registration
from nntool.identifiers import is_identifier, is_reserved
from nntool.storage.inputs import note_input
from nntool.targets import DEFAULT_TARGET

_Path = str | os.PathLike[str]
_LINE_WIDTH = 120


def register_operator(
    name: str,
    *,
    numpy: Callable[..., ArrayLike | Sequence[ArrayLike]] | None = None,
    c_function: str | None = None,
    c_sources: _Path | Sequence[_Path] = (),
    parallel: bool = False,
    scratch_bytes: int = 0,
    takes_integers: bool = False,
    output_shapes: Callable[[OperatorInfo], Sequence[Sequence[int]]] | None = None,
) -> None:
    """Computes the opaque nodes of this operator, in every graph, with your functions. It replaces earlier ones.

    `numpy(op, *inputs)` gets an `OperatorInfo` and returns an array for each output. `c_function` names a
    `void f(const nn_call *)` in `c_sources`; without those the application links it. With `parallel` every core calls
    it. With `takes_integers` the quantizer gives it integers. `output_shapes(op)` overrules the shapes that a model
    declares, when that is opened.
    """
    if not isinstance(name, str):
        raise NNToolError(f"an operator's name is text, as `show` prints it, not a {type(name).__name__}")
    paths = [c_sources] if isinstance(c_sources, str | os.PathLike) else c_sources
    registration = Registration(
        numpy=numpy,
        c_function=c_function,
        c_sources=tuple(Path(path).expanduser().absolute() for path in paths),
        parallel=bool(parallel),
        scratch_bytes=scratch_bytes,
        takes_integers=bool(takes_integers),
        output_shapes=output_shapes,
    )
    if fault := _fault(registration):
        raise NNToolError(f"cannot register {name!r}: {fault}")
    REGISTRATIONS[name] = registration


def unregister_operator(name: str) -> None:
    """Forgets an operator's functions, if it has any."""
    REGISTRATIONS.pop(name, None)


def run_operator_file(path: Path) -> list[str]:
    """Runs a Python file in its own folder, and returns the operators that it registered."""
    if not path.is_file():
        raise NNToolError(f"{path}: no such file; give a Python file that calls nntool.api.register_operator")
    before, script = dict(REGISTRATIONS), path.absolute()
    note_input(script)
    try:
        with contextlib.chdir(script.parent):
            runpy.run_path(str(script))
    except (Exception, SystemExit) as error:
        REGISTRATIONS.clear()
        REGISTRATIONS.update(before)
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
        cause = error if isinstance(error, NNToolError) else f"{type(error).__name__}: {error}"
        raise NNToolError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error
    if not (names := [name for name, found in REGISTRATIONS.items() if found is not before.get(name)]):
        raise NNToolError(f"{path} registers no operator: call nntool.api.register_operator at its top level")
    return names


def _fault(given: Registration) -> str:
    function = given.c_function
    if not (given.numpy or function or given.output_shapes):
        return "give numpy, c_function or output_shapes"
    if not all(hook is None or callable(hook) for hook in (given.numpy, given.output_shapes)):
        return "numpy and output_shapes must be functions"
    if function is None and given.c_sources:
        return "c_sources needs c_function, the name of the function to call"
    if function is not None and not (
        isinstance(function, str) and is_identifier(function) and not is_reserved(function)
    ):
        return f"c_function {function!r} must be a name in C, not its library's, that does not start with nn_"
    if type(given.scratch_bytes) is not int or not 0 <= given.scratch_bytes <= DEFAULT_TARGET.l1.usable:
        return f"scratch_bytes must be a whole number from 0 to {DEFAULT_TARGET.l1.usable}"
    for path in given.c_sources:
        if path.suffix not in (".c", ".h"):
            return f"{path.name[:80]!r} is not the path of a .c or .h file"
        if not path.is_file():
            return f"there is no file {path}"
        if path.suffix == ".h" and file_name(path) != path.name:
            return f"the name of the header {path.name!r} may have only letters, digits, dots, dashes and underscores"
    if given.c_sources and all(path.suffix == ".h" for path in given.c_sources):
        return "c_sources has only headers: add the .c file"
    return ""


def tflite_help() -> str:
    """Returns the text of `help tflite`."""
    from nntool.importers.tflite.converters import CONVERTERS

    indent = max(map(len, CONVERTERS)) + 2
    rows = [
        textwrap.fill(f"{opcode:{indent}}{converter.note}", _LINE_WIDTH, subsequent_indent=" " * indent)
        for opcode, converter in CONVERTERS.items()
    ]
    return "\n".join(
        [f"These {len(rows)} TFLite operators are supported; docs/operators.md has their types and rules.", "", *rows]
    )
