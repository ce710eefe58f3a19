"""Declares the shell's commands, and holds the arguments and the printing of tables that several share."""

import functools
import re
from argparse import SUPPRESS, Action, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

import cmd2

from nntool.errors import NNToolError
from nntool.reports.table import Table
from nntool.shell import arguments, selectors
from nntool.shell.arguments import Argument, argument, file, several, switch
from nntool.shell.holder import ModelHolder
from nntool.storage.results import check_writable, write_files

Command = Callable[[Any, Namespace], bool | None]  # takes the shell; true makes it quit
MakeTable = Callable[[ModelHolder, Namespace], Table]

COMMANDS: dict[str, Callable[..., bool | None]] = {}  # by the name of cmd2's method, such as do_open
MODEL, ANALYSIS = "Model Commands", "Analysis Commands"
_NAMES_OF_NODES = {"NODES", "NODE", "NAMES", "INPUT", "STEP", "FROM", "TO", ("NODES", "KEY=VALUE")}


class Parser(cmd2.Cmd2ArgumentParser):
    """A Parser raises a wrong call like any other error, so that it stops a script, and completes nodes' names."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that the steps -3:-1 are no option

    def add_argument(self, *args: Any, **options: Any) -> Action:
        if options.get("metavar") in _NAMES_OF_NODES and not options.keys() & {"choices", "completer"}:
            options.setdefault("choices_provider", ModelHolder.node_choices)
        return super().add_argument(*args, **options)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_known_args(args and _with_joined_slices(list(args)), namespace)

    def error(self, message: str) -> NoReturn:
        raise NNToolError(f"{self.prog}: {message} (see `help {self.prog}`)")


def _with_joined_slices(words: list[str]) -> list[str]:
    """Rewrites NNTool's `--slices START END STEP ...` as one word."""
    if "--slices" not in words:
        return words
    start = words.index("--slices") + 1
    count = len(list(takewhile(re.compile(r"-?\d+").fullmatch, words[start:]))) // 3 * 3
    axes = [":".join(words[at : at + 3]) for at in range(start, start + count, 3)]
    return [*words[:start], ",".join(axes), *words[start + count :]] if axes else words


cmd2.set_default_argument_parser(Parser)  # for cmd2's own commands too


def command(
    example: str, *declared: Argument, category: str = MODEL, preserve_quotes: bool = False
) -> Callable[[Command], Command]:
    """Makes a function `do_NAME(shell, args)` a command with these arguments. Its docstring is the help."""

    def parser() -> Parser:
        several(*declared)(made := Parser(epilog=f"Example: {example}", allow_abbrev=False))
        for action in made._actions:
            if action.type is arguments.path:
                action.set_completer(ModelHolder.file_choices)  # type: ignore[attr-defined]  # cmd2 adds it
        return made

    def declare(function: Command) -> Command:
        method = cmd2.with_argparser(parser, preserve_quotes=preserve_quotes)(function)
        COMMANDS[function.__name__] = cmd2.with_category(category)(method)
        return function

    return declare


def _refuse_workbook(_: str) -> NoReturn:
    raise ArgumentTypeError("no workbook is written: use -c FILE.csv, which spreadsheets open")


SOME_NODES = argument("nodes", nargs="?", metavar="NODES", help=selectors.HELP)
STEP_FLAG = argument("-s", "--step", dest="nodes", metavar="NODES", help=selectors.HELP)
_FILES_HELP = "samples: files, folders or patterns"
FILES = file("files", nargs="+", metavar="FILES", help=_FILES_HELP)
OPTIONAL_FILES = file("files", nargs="*", metavar="FILES", help=_FILES_HELP)
# These are NNTool's: a table is always text, and as wide as it needs to be.
_OLD_TABLE_FLAGS = several(
    switch("-t", dest="as_text"),
    argument("-w", dest="table_width", type=int, help=SUPPRESS),
    argument("-x", dest="workbook", type=_refuse_workbook, help=SUPPRESS),
)


def check_result_file(path: Path | None, suffix: str, reads: Iterable[Path | None] = ()) -> None:
    """Refuses to replace a file of another kind, so that a forgotten name, as in `-c *.png`, costs no sample."""
    if path and path.suffix.lower() != suffix and path.is_file():
        raise NNToolError(f"{path} would be overwritten, and is no {suffix} file: choose another name")
    check_writable([path], other_paths=reads)


def table_command(example: str, *declared: Argument, category: str = ANALYSIS) -> Callable[[MakeTable], Command]:
    """Makes a command of a function that returns a table, which is printed and, with `-c`, saved."""

    def declare(make: MakeTable) -> Command:
        @functools.wraps(make)
        def run(shell: ModelHolder, args: Namespace) -> None:
            print_table(shell, args, lambda: make(shell, args))

        saving = file("-c", "--csv", metavar="FILE.csv", help="also save the table")
        return command(example, *declared, saving, _OLD_TABLE_FLAGS, category=category)(run)

    return declare


def print_table(shell: ModelHolder, args: Namespace, make: Callable[[], Table]) -> None:
    """Makes and prints a table, and saves it if the command says so."""
    check_result_file(args.csv, ".csv", [shell.model_path])
    table = make()
    shell.poutput(table.show())
    if args.csv:
        write_files({args.csv: table.to_csv().encode()})
