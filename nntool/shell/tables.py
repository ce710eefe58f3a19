"""What the commands that print a table share."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from nntool.api._files import check_writable, write_files
from nntool.errors import NNToolError
from nntool.reports.table import Table
from nntool.shell import arguments
from nntool.shell.holder import ModelHolder


def add_table_arguments(parser: ArgumentParser, *, short_flag: bool = True) -> None:
    flags = ["-c", "--csv"] if short_flag else ["--csv"]
    parser.add_argument(*flags, type=arguments.path, metavar="FILE.csv", help="also save the table")
    if short_flag:  # NNTool's other options: a table is always text, and as wide as it needs to be
        parser.add_argument("-t", dest="as_text", action="store_true", help=SUPPRESS)
        parser.add_argument("-w", dest="table_width", type=int, help=SUPPRESS)
        parser.add_argument("-x", dest="workbook", type=_refuse_workbook, help=SUPPRESS)


def _refuse_workbook(_: str) -> NoReturn:
    raise ArgumentTypeError("no workbook is written: use -c FILE.csv, which spreadsheets open")


def check_result_file(path: Path | None, suffix: str, reads: Iterable[Path | None] = ()) -> None:
    """The suffix keeps a forgotten file name, as in `-c *.png`, from costing a sample."""
    if path and path.suffix.lower() != suffix and path.is_file():
        raise NNToolError(f"{path} would be overwritten, and is no {suffix} file: choose another name")
    check_writable([path], other_paths=reads)


def print_table(
    shell: ModelHolder, args: Namespace, make: Callable[[], Table], reads: Iterable[Path | None] = ()
) -> None:
    """The file is checked before the work."""
    check_result_file(args.csv, ".csv", [shell.model_path, *reads])
    table = make()
    shell.poutput(table.show())
    if args.csv:
        write_files({args.csv: table.to_csv().encode()})
