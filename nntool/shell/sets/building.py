"""Declares the commands that compile and run the model, or write it for an application under the GAP SDK."""

import warnings
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np

from nntool.errors import NNToolError
from nntool.model.dumps import Dumper
from nntool.options import Options
from nntool.reports.table import Table
from nntool.samples.options import InputOptions
from nntool.sdk import projects
from nntool.shell import arguments, commands
from nntool.shell.arguments import READING, argument, file, input_options, several, switch
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import command
from nntool.shell.sets.dumps import find_dump
from nntool.storage.replacing import together
from nntool.storage.results import check_writable, write_files


def _model(text: str) -> Path:
    if text.endswith(".c"):
        raise NNToolError(f"{text}: AutoTiler models are not compiled; `gen` writes the kernels of the open model")
    return arguments.path(text)


def _declare_building(name: str) -> None:
    """Makes a command of the command line one of the shell too, where the open model is the default."""

    def build(shell: ModelHolder, args: Namespace) -> None:
        if conflict := arguments.conflict(args):
            raise NNToolError(conflict)
        if args.input_shapes and not args.model:
            raise NNToolError("the open model's shapes are fixed: give --input-shape to `open`, or name a model here")
        if args.input_values and not args.model:
            raise NNToolError("the open model's inputs are settled: give --input-value to `open`, or name a model here")
        if args.signature is not None and not args.model:
            raise NNToolError("the open model's signature is chosen: give --signature to `open`, or name a model here")
        G, args.words = None if args.model else shell.graph, args.cmd2_statement.argv
        args.model = args.model or shell.model_path  # so that no result overwrites it
        (commands.run_model if name == "run" else commands.compile_model)(args, shell.poutput, G)

    build.__doc__, example, own_arguments = arguments.BUILDING[name]
    build.__name__ = build.__qualname__ = f"do_{name}"
    command(f"{name} {example}", _MODEL, arguments.IMPORTING, own_arguments)(build)


_MODEL = argument(
    "model", type=_model, nargs="?", metavar="MODEL", completer=ModelHolder.file_choices, help="default: the open model"
)
_SAMPLE = several(
    several(
        file("--input_file", nargs="+", metavar="FILE", help="one sample: a file for each input"),
        file("--input_tensors", metavar="DUMP", help="the inputs of `dump -S NAME`, or of its file"),
        are_exclusive=True,
    ),
    READING,
    switch("--atproject", help="no effect: no project needs nntool to build"),
)

for _name in arguments.BUILDING:
    _declare_building(_name)


@command(
    "gen -M BUILD_MODEL --L1 48000 --L2 250000",
    argument("file", nargs="?", metavar="FILE", help="the same as -m"),
    switch("-t", "--output_tensors", help="no effect: the flash file is always written"),
    arguments.GENERATING,
)
def do_gen(shell: ModelHolder, args: Namespace) -> None:
    """Write NAMEKernels.c, its headers and its flash file, for an application under the GAP SDK."""
    args.model_file = args.file or args.model_file
    commands.generate_network(args, shell.poutput, shell.graph)


@command(
    "gen_project app --input_file 7.pgm --test_results",
    file("directory", metavar="DIR", help="the project's folder"),
    switch("--test_results", help="have it check its outputs; on noise if no input is given"),
    argument("--tolerance", type=float, default=0.0, metavar="REAL", help="how far an output may be off (default: 0)"),
    switch("-o", "--overwrite", help="no effect: only what you have not edited is replaced"),
    switch("--dump_tensors", help="no effect: it prints its outputs, and `dump` shows the layers"),
    _SAMPLE,
)
def do_gen_project(shell: ModelHolder, args: Namespace) -> None:
    """Write a GAP SDK application that runs the open model."""
    sample = _sample(shell, args) if args.test_results or args.input_file or args.input_tensors else None
    projects.write_application(shell.graph.recipe, args.directory, sample, args.test_results, args.tolerance)
    shell.poutput(f"Wrote {args.directory}. There, with the GAP SDK sourced: make all run platform=gvsoc")


@command(
    "performance -f csv --logfile cycles.csv",
    argument("-p", "--platform", default="gvsoc", help="only gvsoc, which stands for a simulator"),
    arguments.SIMULATOR,
    argument("-f", "--format", choices=("table", "json", "csv"), default="table", help="default: table"),
    file("-t", dest="dump", metavar="NAME", help="keep every layer's tensor for `tensors`"),
    file("--path", metavar="DIR", help="also write the result of gen_project there"),
    file("--logfile", metavar="FILE", help="also save what is printed"),
    argument("--pmsis_os", metavar="OS", help="no effect: the firmware is bare metal"),
    argument("-j", "--jobs", type=int, nargs="?", metavar="N", help="no effect"),
    switch("-s", "-e", dest="has_old_switch", help="no effect"),
    _SAMPLE,
)
def do_performance(shell: ModelHolder, args: Namespace) -> None:
    """Count each layer's cycles on the built-in simulator; on noise if no input is given. No SDK is needed."""
    projects.check_platform(args.platform)
    if args.has_old_switch:
        warnings.warn("-s and -e have no effect: the report has the cycles, and -t keeps the tensors", stacklevel=1)
    reads = [shell.model_path, args.input_tensors, *(args.input_file or ())]
    check_writable([args.logfile], other_paths=reads)
    recipe, sample = shell.graph.recipe, _sample(shell, args)
    result = projects.simulate(recipe, sample, args.simulator)
    if args.dump:
        dumper = Dumper(recipe.in_own_layout(), sample, InputOptions(), None, False)
        shell.dumps[args.dump], _ = dumper.compiled(Options(projects.CHIP), args.simulator)
    text = _formatted(result, args.format)
    with together():
        if args.path:
            projects.write_application(recipe, args.path, sample, True, 0.0)
        if args.logfile:
            write_files({args.logfile: f"{text}\n".encode(errors="backslashreplace")})
    shell.poutput(text)
    if args.format != "table":
        shell.perror(result.stdout.splitlines()[-1], style=None)


def _sample(shell: ModelHolder, args: Namespace) -> list[np.ndarray]:
    recipe = shell.graph.recipe
    if args.input_tensors is None:
        return projects.one_sample(recipe, args.input_file, input_options(args))
    dump, names = find_dump(shell, args.input_tensors), [node.name for node in recipe.graph.input_nodes()]
    if missing := [name for name in names if name not in dump]:
        raise NNToolError(f"{args.input_tensors} has no tensor of {missing[0]}: dump every node")
    return projects.one_sample(recipe.in_own_layout(), [dump[name].values for name in names], InputOptions())


def _formatted(result: projects.TargetResult, form: str) -> str:
    if form == "csv":
        return "\n".join(Table([asdict(layer) for layer in result.report.layers]).to_csv().splitlines())
    return result.report.to_json().rstrip() if form == "json" else result.stdout
