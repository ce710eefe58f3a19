"""Keeping the tensors of a run, and comparing two runs."""

import zipfile
from argparse import SUPPRESS, Namespace
from pathlib import Path

import cmd2

from nntool.api._dump_files import dump_bytes, read_dump
from nntool.api._dumps import Dumper
from nntool.api._files import write_files
from nntool.errors import NNToolError
from nntool.reports.dumps import Dump, Kept, comparison_table, dump_text, of_channel, of_nodes
from nntool.reports.table import Table
from nntool.shell import arguments, selectors
from nntool.shell.holder import Commands
from nntool.shell.input_options import add_input_arguments, input_options
from nntool.shell.parsing import Parser, command_parser
from nntool.shell.tables import add_table_arguments, check_result_file, print_table


def _add_choices(parser: Parser) -> None:
    parser.add_argument("-s", "--step", dest="nodes", metavar="NODES", help=selectors.HELP)
    parser.add_argument("-c", "--channel", type=int, metavar="N", help="only this index of the last axis")


def _dump_parser() -> Parser:
    parser = command_parser(
        "Run the open model, in float unless an option says otherwise, and print or keep each layer's tensor.",
        "dump photo.png --on gap8 -S chip",
    )
    add = parser.add_argument
    add("files", type=arguments.path, nargs="+", metavar="FILES", help=arguments.FILES_HELP)
    add("-q", "--quantize", action="store_true", help="run the quantized model, and give stored values")
    add("-d", "--dequantize", action="store_true", help="run the quantized model, and give real values")
    add("--quantize_and_dequantize", dest="dequantize", action="store_true", help=SUPPRESS)
    add("--on", choices=arguments.RUNNERS, help="where to run the model as it is compiled; implies -q")
    _add_choices(parser)
    add("-S", "--save", metavar="NAME", help="keep the tensors for `tensors`, and do not print them")
    add("-P", "--output", type=arguments.path, metavar="FILE.npz", help="save the tensors, and do not print them")
    add("--keep-state", action="store_true", help=arguments.KEEP_STATE_HELP)
    arguments.add_simulator_argument(parser)
    arguments.add_target_options(parser)
    add_input_arguments(parser)
    return parser.complete_paths()


def _tensors_parser() -> Parser:
    parser = command_parser("List the dumps, print one, or compare two layer by layer.", "tensors -t numpy chip")
    parser.add_argument("-t", "--tensors", type=arguments.path, nargs="+", metavar="DUMP", help="a name or a .npz file")
    _add_choices(parser)
    parser.add_argument("--write_numpy", type=arguments.path, metavar="FILE.npz", help="save one dump")
    parser.add_argument("-Q", "-C", "-E", action="store_true", help=SUPPRESS)  # NNTool's choice of one measure
    add_table_arguments(parser, short_flag=False)
    return parser.complete_paths()


class DumpCommands(Commands):
    DEFAULT_CATEGORY = "Analysis Commands"

    def __init__(self) -> None:
        super().__init__()
        self._dumps: dict[Path, Dump] = {}  # they outlive `open`, so that two models can be compared

    @cmd2.with_argparser(_dump_parser)
    def do_dump(self, args: Namespace) -> None:
        """Print or keep each layer's tensor."""
        is_compiled = args.on not in (None, "python")
        if args.simulator is not None and args.on not in ("gap8", "rv32"):
            raise NNToolError("--simulator runs firmware: add --on gap8 or --on rv32")
        # NNTool's scripts call their dumps .npy. Under that name, an archive is an earlier dump and no sample.
        is_old_dump = args.output and args.output.is_file() and zipfile.is_zipfile(args.output)
        suffix = ".npy" if is_old_dump and args.output.suffix == ".npy" else ".npz"
        check_result_file(args.output, suffix, [self.shell.model_path, *args.files])
        dumper = Dumper(self.shell.graph, args.files, input_options(args), self._names(args), args.keep_state)
        if is_compiled:
            dump, builds = dumper.compiled(args.on, args.simulator, **arguments.target_options(args))
        else:
            dump = dumper.in_numpy() if args.on or args.quantize or args.dequantize else dumper.in_float()
        if args.dequantize:
            dump = {name: Kept(each.real()) for name, each in dump.items()}
        if args.channel is not None:
            dump = of_channel(dump, args.channel)
        if args.output:
            write_files({args.output: dump_bytes(dump)})
        if args.save:
            self._dumps[Path(args.save)] = dump
        if places := " and ".join(str(each) for each in (args.save, args.output) if each):
            source = f" from {builds} build(s) for {args.on}" if is_compiled else ""
            self.shell.poutput(f"Kept {len(dump):,} tensor(s){source} as {places}.")
        else:
            self.shell.poutput(dump_text(dump))

    @cmd2.with_argparser(_tensors_parser)
    def do_tensors(self, args: Namespace) -> None:
        """List the dumps, print one, or compare two."""
        sources = args.tensors or []
        if len(sources) > 2 or (args.write_numpy and len(sources) != 1) or (args.csv and len(sources) == 1):
            raise NNToolError("tensors takes -t DUMP [--write_numpy FILE], or -t DUMP DUMP [--csv FILE]")
        dumps = [self._chosen(source, args) for source in sources]
        if not dumps:
            print_table(self.shell, args, self._listing)
        elif len(dumps) == 2:
            titles = str(sources[0]), str(sources[1])
            print_table(self.shell, args, lambda: comparison_table(dumps[0], dumps[1], titles), sources)
        elif args.write_numpy:
            check_result_file(args.write_numpy, ".npz", [self.shell.model_path, *sources])
            write_files({args.write_numpy: dump_bytes(dumps[0])})
        else:
            self.shell.poutput(dump_text(dumps[0]))

    def _listing(self) -> Table:
        if not self._dumps:
            return Table([], ["There are no dumps: `dump FILES -S NAME` keeps one."])
        return Table(
            [
                {"name": str(name), "tensors": len(dump), "samples": len(next(iter(dump.values())).values)}
                for name, dump in self._dumps.items()
            ]
        )

    def _names(self, args: Namespace) -> set[str] | None:
        return {node.name for node in selectors.select_nodes(self.shell.graph, args.nodes)} if args.nodes else None

    def keep(self, name: Path, dump: Dump) -> None:
        self._dumps[name] = dump

    def find(self, source: Path) -> Dump:
        if source not in self._dumps and not source.exists():
            known = ", ".join(map(str, self._dumps)) or "none; `dump FILES -S NAME` keeps one"
            raise NNToolError(f"{source} is neither a file nor a dump (dumps: {known})")
        return self._dumps[source] if source in self._dumps else read_dump(source)

    def _chosen(self, source: Path, args: Namespace) -> Dump:
        dump = self.find(source)
        if names := self._names(args):
            dump = of_nodes(dump, names)
            if not dump:
                raise NNToolError(f"{source} has no tensor of {args.nodes}")
        return dump if args.channel is None else of_channel(dump, args.channel)
