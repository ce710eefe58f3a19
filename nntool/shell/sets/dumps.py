"""Declares the commands that keep the tensors of a run, and compare two runs."""

import zipfile
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from nntool.errors import NNToolError
from nntool.model.dumps import Dumper, dump_bytes, read_dump
from nntool.options import Options
from nntool.reports.dumps import Dump, Kept, comparison_table, dump_text, of_channel, of_nodes
from nntool.reports.table import Table
from nntool.shell import arguments, selectors
from nntool.shell.arguments import KEEP_STATE, READING, argument, file, input_options, option_keywords, several, switch
from nntool.shell.holder import ModelHolder
from nntool.shell.parsing import ANALYSIS, FILES, STEP_FLAG, check_result_file, command, print_table
from nntool.storage.results import write_files
from nntool.targets import DEFAULT_TARGET

_CHOICES = several(
    STEP_FLAG, argument("-c", "--channel", type=int, metavar="N", help="only this index of the last axis")
)


@command(
    f"dump photo.png --on {DEFAULT_TARGET.name} -S chip",
    FILES,
    switch("-q", "--quantize", help="run the quantized model, and give stored values"),
    switch("-d", "--dequantize", help="run the quantized model, and give real values"),
    switch("--quantize_and_dequantize", dest="dequantize"),
    argument("--on", choices=arguments.RUNNERS, help="where to run the model as it is compiled; implies -q"),
    _CHOICES,
    argument("-S", "--save", metavar="NAME", help="keep the tensors for `tensors`, and do not print them"),
    file("-P", "--output", metavar="FILE.npz", help="save the tensors, and do not print them"),
    KEEP_STATE,
    arguments.SIMULATOR,
    *(flag for name, flag in arguments.OPTION_FLAGS.items() if name not in ("keep_channels", "flash")),
    READING,
    category=ANALYSIS,
)
def do_dump(shell: ModelHolder, args: Namespace) -> None:
    """Run the open model, in float unless an option says otherwise, and print or keep each layer's tensor."""
    is_compiled = args.on not in (None, "python")
    if args.simulator is not None and args.on not in arguments.SIMULATED:
        raise NNToolError(f"--simulator runs firmware: add {arguments.either_target(arguments.SIMULATED)}")
    # NNTool's scripts call their dumps .npy. Under that name, an archive is an earlier dump and no sample.
    is_old_dump = args.output and args.output.is_file() and zipfile.is_zipfile(args.output)
    suffix = ".npy" if is_old_dump and args.output.suffix == ".npy" else ".npz"
    check_result_file(args.output, suffix, [shell.model_path, *args.files])
    dumper = Dumper(shell.graph.recipe, args.files, input_options(args), _names(shell, args), args.keep_state)
    if is_compiled:
        dump, builds = dumper.compiled(Options(args.on, **option_keywords(args)), args.simulator)
    else:
        dump = dumper.in_numpy() if args.on or args.quantize or args.dequantize else dumper.in_float()
    if args.dequantize:
        dump = {name: Kept(kept.real()) for name, kept in dump.items()}
    if args.channel is not None:
        dump = of_channel(dump, args.channel)
    if args.output:
        write_files({args.output: dump_bytes(dump)})
    if args.save:
        shell.dumps[Path(args.save)] = dump
    if places := " and ".join(str(place) for place in (args.save, args.output) if place):
        source = f" from {builds} build(s) for {args.on}" if is_compiled else ""
        shell.poutput(f"Kept {len(dump):,} tensor(s){source} as {places}.")
    else:
        shell.poutput(dump_text(dump))


@command(
    "tensors -t numpy chip",
    file("-t", "--tensors", nargs="+", metavar="DUMP", help="a name or a .npz file"),
    _CHOICES,
    file("--write_numpy", metavar="FILE.npz", help="save one dump"),
    switch("-Q", "-C", "-E"),  # NNTool's choice of one measure
    file("--csv", metavar="FILE.csv", help="also save the table"),
    category=ANALYSIS,
)
def do_tensors(shell: ModelHolder, args: Namespace) -> None:
    """List the dumps, print one, or compare two layer by layer."""
    sources = args.tensors or []
    if len(sources) > 2 or (args.write_numpy and len(sources) != 1) or (args.csv and len(sources) == 1):
        raise NNToolError("tensors takes -t DUMP [--write_numpy FILE], or -t DUMP DUMP [--csv FILE]")
    dumps = [_chosen(shell, source, args) for source in sources]
    if not dumps:
        print_table(shell, args, lambda: _listing(shell.dumps))
    elif len(dumps) == 2:
        titles = str(sources[0]), str(sources[1])
        print_table(shell, args, lambda: comparison_table(dumps[0], dumps[1], titles))
    elif args.write_numpy:
        check_result_file(args.write_numpy, ".npz", [shell.model_path, *sources])
        write_files({args.write_numpy: dump_bytes(dumps[0])})
    else:
        shell.poutput(dump_text(dumps[0]))


def find_dump(shell: ModelHolder, source: Path) -> Dump:
    """Returns the dump that the shell keeps under this name, or else the one in this file."""
    if source not in shell.dumps and not source.exists():
        known = ", ".join(map(str, shell.dumps)) or "none; `dump FILES -S NAME` keeps one"
        raise NNToolError(f"{source} is neither a file nor a dump (dumps: {known})")
    return shell.dumps[source] if source in shell.dumps else read_dump(source)


def _listing(dumps: Mapping[Path, Dump]) -> Table:
    if not dumps:
        return Table([], ["There are no dumps: `dump FILES -S NAME` keeps one."])
    return Table(
        [
            {"name": str(name), "tensors": len(dump), "samples": len(next(iter(dump.values())).values)}
            for name, dump in dumps.items()
        ]
    )


def _names(shell: ModelHolder, args: Namespace) -> set[str] | None:
    return {node.name for node in selectors.select_nodes(shell.graph, args.nodes)} if args.nodes else None


def _chosen(shell: ModelHolder, source: Path, args: Namespace) -> Dump:
    dump = find_dump(shell, source)
    if names := _names(shell, args):
        dump = of_nodes(dump, names)
        if not dump:
            raise NNToolError(f"{source} has no tensor of {args.nodes}")
    return dump if args.channel is None else of_channel(dump, args.channel)
