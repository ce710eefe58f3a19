"""Runs the `nntool` command."""

import errno
import gc
import io
import os
import signal
import sys
from argparse import SUPPRESS, Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NoReturn, TextIO

from nntool.shell import arguments, examples
from nntool.shell.arguments import BUILDING, argument, file, several, switch
from nntool.shell.messages import describe, warnings_to
from nntool.storage.inputs import command_inputs
from nntool.storage.signals import stops_handled
from nntool.text import printable_lines

REFUSED = 1
_SIGNALLED = 128  # plus the signal, as in a shell
HISTORY_FILE = ".nntool_history"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at the default of 700, imports keep the collector busy

USAGE = """\
nntool compile MODEL -o DIR [OPTIONS]
       nntool run MODEL --input FILE... [OPTIONS]
       nntool partition MODEL [-o DIR] [OPTIONS]
       nntool examples
       nntool [MODEL] [-s SCRIPT] [-q]
       nntool -g STATE [-M DIR] [--L1 BYTES] [--L2 BYTES] [--L3 BYTES] [OPTIONS]"""

DESCRIPTION = f"""\
Compiles neural networks to multicore C for RISC-V microcontrollers.

commands (each has its own --help):
  compile    {BUILDING["compile"].summary}
  run        {BUILDING["run"].summary}
  partition  {BUILDING["partition"].summary}
  examples   {examples.SUMMARY}

Without a command, nntool starts its shell, or runs the script on standard input."""


def _print(text: str, stream: TextIO | None = None) -> None:
    print(printable_lines(text), file=stream)


class _Parser(ArgumentParser):
    def __init__(self, prog: str, description: str, example: str, usage: str | None = None) -> None:
        epilog = f"example:\n  {example}"
        super().__init__(prog, usage, description, epilog, [], RawDescriptionHelpFormatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        super().error(printable_lines(message))


class _PrintVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"nntool {version('nntool')}")
        parser.exit()


class _PrintMakefile(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        print((Path(__file__).parents[1] / "model_rules.mk").as_posix())
        parser.exit()


def _build(name: str, argv: Sequence[str]) -> int:
    summary, example, add_arguments = BUILDING[name]
    parser = _Parser(f"nntool {name}", summary, f"nntool {name} model.tflite {example}")
    several(file("model", metavar="MODEL", help=arguments.MODEL_HELP), arguments.IMPORTING, add_arguments)(parser)
    args = parser.parse_args(argv, Namespace(words=["nntool", name, *argv]))
    if conflict := arguments.conflict(args):
        parser.error(conflict)

    from nntool.shell.commands import compile_model, run_model

    (run_model if name == "run" else compile_model)(args, _print)
    return 0


def _examples(name: str, argv: Sequence[str]) -> int:
    _Parser(f"nntool {name}", examples.SUMMARY, f"nntool {name}").parse_args(argv)
    _print(examples.copy_examples(Path("examples")))
    return 0


_COMMANDS = dict.fromkeys(BUILDING, _build) | {"examples": _examples}
_SHELL_ARGUMENTS = several(
    file("model", nargs="?", metavar="MODEL", help=arguments.MODEL_HELP),
    file("-s", "--script_file", metavar="SCRIPT", help="run this script and exit"),
    arguments.OPENING,
    switch("--raw-pixels", help="start with `set raw_pixels true`, for NNTool's scripts"),
    arguments.OPERATORS,
    argument("-v", "--version", action=_PrintVersion, nargs=0, default=SUPPRESS, help="print the version"),
    argument("--makefile", action=_PrintMakefile, nargs=0, default=SUPPRESS, help="print the path of model_rules.mk"),
    switch("-g", "--generate", help="write an application's network and exit"),
    arguments.GENERATING,
)


def _parse_shell_arguments(argv: Sequence[str]) -> Namespace:
    parser = _Parser("nntool", DESCRIPTION, "nntool run model.tflite --input photo.png", USAGE)
    _SHELL_ARGUMENTS(parser)
    if argv and argv[0].isidentifier() and not Path(argv[0]).exists():
        _answer_unknown_word(parser, argv)
    args = parser.parse_args(argv)
    if args.generate and (args.script_file or not args.model):
        parser.error("-g takes a state or a model, and no script: end the script with save_state, or use gen in it")
    return args


def _answer_unknown_word(parser: ArgumentParser, argv: Sequence[str]) -> None:
    """Answers a first argument that is no file and looks like none, and so was meant as a command."""
    if argv[0] == "help":
        if argv[1:] and argv[1] in _COMMANDS:
            _COMMANDS[argv[1]](argv[1], ["--help"])
        parser.parse_args(["--help"])
    similar = get_close_matches(argv[0], _COMMANDS, n=1)
    advice = f"did you mean {similar[0]}?" if similar else "the shell's commands go in the shell, or in a script"
    parser.error(f"{argv[0]!r} is neither a command nor a file: {advice}")


def _shell(argv: Sequence[str]) -> int:
    args = _parse_shell_arguments(argv)
    arguments.check_open_arguments(args)
    for script in args.operators or ():
        from nntool.model.operators import run_operator_file

        run_operator_file(script)
    if args.generate:
        from nntool.api import NNGraph
        from nntool.shell.commands import generate_network

        G = NNGraph.load_graph(args.model, **arguments.import_options(args))
        generate_network(args, _print, G)
        return 0

    from nntool.shell.interpreter import NNToolShell
    from nntool.shell.scripts import read_script

    is_interactive = args.script_file is None and sys.stdin.isatty()
    shell = NNToolShell(Path.home() / HISTORY_FILE if is_interactive else None)
    if args.raw_pixels:
        with shell.one_change("--raw-pixels"):
            shell.change_setting("raw_pixels", True)
    if args.model:
        with shell.one_change("open"):
            shell.open_model(args.model, **arguments.import_options(args))
    if is_interactive:
        return shell.cmdloop()
    shell.play(read_script(args.script_file))
    return 0


def _stop(number: int) -> None:
    """Makes `kill` and a closed terminal clean up as Ctrl-C does."""
    raise KeyboardInterrupt(number)


def _is_broken_pipe(error: Exception) -> bool:
    """Tells whether nobody reads the output any more. Windows says only EINVAL, so the output is tried again."""
    if isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename:
        try:
            print(flush=True)
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns 0 on success and 1 for a refused model or input. A wrong call exits with 2."""
    argv = sys.argv[1:] if argv is None else argv
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a pipe or file in a code page. Elsewhere too the locale may lack a name's letters.
            is_utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if is_utf8 else None, errors="backslashreplace")
    try:
        with (
            stops_handled(_stop),
            command_inputs(),
            warnings_to(lambda text: _print(f"nntool: {text}", sys.stderr)),
        ):
            status = _COMMANDS[argv[0]](argv[0], argv[1:]) if argv and argv[0] in _COMMANDS else _shell(argv)
        sys.stdout.flush()
    except KeyboardInterrupt as stop:
        return _SIGNALLED + int(stop.args[0] if stop.args else signal.SIGINT)
    except Exception as error:
        if _is_broken_pipe(error):  # the reader has left, as `head` does. Python flushes once more at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
        _print(f"nntool: {describe(error)}", sys.stderr)
        return REFUSED
    return status
