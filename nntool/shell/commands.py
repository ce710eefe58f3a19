"""What `compile` and `run` do, on the command line and in the shell alike."""

import io
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nntool.api import NNGraph, RunResult
from nntool.api._files import check_writable, write_files
from nntool.errors import NNToolError
from nntool.shell.input_options import input_options


def compile_model(args: Namespace, write: Callable[[str], None], graph: NNGraph | None = None) -> None:
    """Compile `graph`, or without one the file that `args` names."""
    check_writable([args.report], other_paths=[args.model, args.directory])
    if args.report and args.report.suffix != ".json" and args.report.resolve().is_relative_to(args.directory.resolve()):
        raise NNToolError(
            f"{args.report} could be one of the project's files: give the report a name that ends in .json"
        )
    if graph is None:
        graph = NNGraph.load_graph(args.model)
    report = graph.compile(args.directory, target=args.target, **_target_options(args))
    if args.report:
        write_files({args.report: report.to_json().encode()})
    write(f"Wrote the {args.target} project to {args.directory}\n{report.summary()}\n\n{report.show_memory()}")


def run_model(args: Namespace, write: Callable[[str], None], graph: NNGraph | None = None) -> None:
    """Run `graph`, or without one the file that `args` names."""
    check_writable([args.output, args.report], other_paths=[args.model, *args.input])
    if graph is None:
        graph = NNGraph.load_graph(args.model)
    result = graph.run(
        args.input,
        on=args.on,
        keep_state=args.keep_state,
        simulator=args.simulator,
        **_target_options(args),
        **vars(input_options(args)),
    )
    files: dict[Path, bytes] = {}
    if args.output:
        files[args.output] = _archive(result)
    if args.report:
        files[args.report] = result.report.to_json().encode()
    write_files(files)
    if not args.output:
        write(result.show())


def _target_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("cores", "l1", "l2", "l3", "optimize")}


def _archive(result: RunResult) -> bytes:
    arrays: dict[str, Any] = {f"output_{number}": array for number, array in enumerate(result.outputs, 1)}
    arrays.update(result.states)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()
