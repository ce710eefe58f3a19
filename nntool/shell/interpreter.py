"""The interactive shell, which also plays scripts."""

import warnings
from argparse import Namespace
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NoReturn

import cmd2

from nntool.api import NNGraph
from nntool.api._node_options import node_options, option_name
from nntool.api._operators import tflite_help
from nntool.api.types import SSDDetectorParameters
from nntool.errors import NNToolError
from nntool.shell import arguments, commands, selectors
from nntool.shell.messages import describe
from nntool.shell.scripts import ScriptLine, read_script, strip_comment

MAX_SCRIPT_DEPTH = 16

_DETECTOR_SETTINGS = {"max_bb_before_nms": int, "nms_score_threshold": float, "nms_iou_threshold": float}


class _Parser(cmd2.Cmd2ArgumentParser):
    """Raises a wrong call like any other error, so that it stops a script."""

    def error(self, message: str) -> NoReturn:
        raise NNToolError(f"{self.prog}: {message} (see `help {self.prog}`)")

    def complete_paths(self) -> "_Parser":
        for action in self._actions:
            if action.type is arguments.path:
                action.set_completer(cmd2.Cmd.path_complete)  # type: ignore[attr-defined]  # cmd2 adds it
        return self


cmd2.set_default_argument_parser(_Parser)  # for cmd2's own commands too


def _parser(description: str, example: str) -> _Parser:
    return _Parser(description=description, epilog=f"Example: {example}", allow_abbrev=False)


def _open_parser() -> _Parser:
    parser = _parser("Open a model, in place of the one that is open.", 'open "my models/fashion.tflite"')
    parser.add_argument("model", type=arguments.path, metavar="MODEL", help="a .tflite file")
    parser.add_argument("-q", "--load_quantization", action="store_true", help=arguments.QUANTIZATION_HELP)
    return parser.complete_paths()


def _show_parser() -> _Parser:
    parser = _parser("List the steps of the open model.", "show -s")
    parser.add_argument("-s", "--show_constants", action="store_true", help="list weights and other constants too")
    return parser


def _adjust_parser() -> _Parser:
    return _parser("Check the open model. Its tensors are channels-last, as the kernels need, so none moves.", "adjust")


def _fusions_parser() -> _Parser:
    parser = _parser(
        "Simplify the open model, keeping its results. compile and run do this on a copy.", "fusions --scale8"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--scale8", "--scaled_match_group", action="store_true", help="run every pass (the default)")
    which.add_argument("-a", "--apply", nargs="+", choices=NNGraph.fusion_names(), metavar="PASS", help="run these")
    which.add_argument("-l", "--list", action="store_true", help="list the passes")
    return parser


def _nodeoption_parser() -> _Parser:
    parser = _parser("List the options of nodes, or set or clear one.", "nodeoption UNIDIR* RNN_STATES_AS_INPUTS 1")
    parser.add_argument("nodes", nargs="?", default="*", metavar="NODES", help=selectors.HELP)
    parser.add_argument("option", nargs="?", metavar="OPTION", help="RNN_STATES_AS_INPUTS or LSTM_OUTPUT_C_STATE")
    parser.add_argument("value", nargs="?", metavar="VALUE", help="1 or 0 (default: 0)")
    return parser


def _ssd_setter_parser() -> _Parser:
    parser = _parser("Change a setting of the open model's detector.", "ssd_setter nms_score_threshold 0.4")
    parser.add_argument("setting", choices=_DETECTOR_SETTINGS)
    parser.add_argument("value", metavar="VALUE", help="a number of boxes, or a threshold as a real number")
    return parser


def _add_optional_model(parser: _Parser) -> None:
    parser.add_argument("model", type=arguments.path, nargs="?", metavar="MODEL", help="default: the open model")


def _compile_parser() -> _Parser:
    parser = _parser(arguments.COMPILE_SUMMARY, "compile -o build/model --l1 48000")
    _add_optional_model(parser)
    arguments.add_compile_arguments(parser)
    return parser.complete_paths()


def _run_parser() -> _Parser:
    parser = _parser(arguments.RUN_SUMMARY, "run --input photo.png --on gap8")
    _add_optional_model(parser)
    arguments.add_run_arguments(parser)
    return parser.complete_paths()


def _run_script_parser() -> _Parser:
    parser = _parser("Run a script, up to its first error.", "run_script prepare.txt")
    parser.add_argument("script", type=arguments.path, metavar="SCRIPT", help="a text file, one command a line")
    return parser.complete_paths()


class NNToolShell(cmd2.Cmd):
    """Holds one open model between commands."""

    DEFAULT_CATEGORY = "Model Commands"
    DEFAULT_PROMPT = "nntool> "

    def __init__(self) -> None:
        # With a terminator, cmd2 would silently drop what follows a semicolon.
        super().__init__(allow_cli_args=False, terminators=[])
        self.intro = "Type help for the commands, quit to leave."
        self._graph: NNGraph | None = None
        self._model_path: Path | None = None
        self._script_depth = 0
        self._script_error: str | None = None

    @property
    def graph(self) -> NNGraph:
        if self._graph is None:
            raise NNToolError("no model is open: use `open MODEL` first")
        return self._graph

    def open_model(self, path: Path) -> None:
        self._graph, self._model_path = NNGraph.load_graph(path), path
        self.prompt = f"nntool {path.stem}> "

    def play(self, script: Iterable[ScriptLine]) -> bool:
        """Run a script and return whether it quit. The first error is raised with its file and line."""
        if self._script_depth == MAX_SCRIPT_DEPTH:
            raise NNToolError(f"scripts are nested {MAX_SCRIPT_DEPTH} deep: does one run itself?")
        self._script_depth += 1
        try:
            for line in script:
                stop = self.onecmd_plus_hooks(line.command, add_to_history=False, raise_keyboard_interrupt=True)
                error, self._script_error = self._script_error, None
                if error is not None:
                    raise NNToolError(f"{line.location}: {error}")
                if stop:
                    return True
        finally:
            self._script_depth -= 1
        return False

    def onecmd_plus_hooks(self, line: str, **options: bool) -> bool:
        return super().onecmd_plus_hooks(strip_comment(line), **options)

    def default(self, statement: cmd2.Statement) -> NoReturn:
        similar = get_close_matches(statement.command, self.get_visible_commands(), n=1)
        advice = f"did you mean {similar[0]}?" if similar else "`help` lists the commands"
        raise NNToolError(f"unknown command {statement.command!r}: {advice}")

    def perror(self, *objects: Any, **options: Any) -> None:
        """cmd2 reports every failure here and carries on; a script has to know."""
        is_failure = options.get("style", "error") is not None  # what is unstyled is a remark, such as a timing
        if self._script_depth and is_failure:
            self._script_error = " ".join(map(str, objects))
        else:
            super().perror(*objects, **options)

    def pexcept(self, exception: BaseException, **options: Any) -> None:
        if self.debug:
            super().pexcept(exception, **options)
        self.perror(describe(exception))

    @cmd2.with_argparser(_open_parser)
    def do_open(self, args: Namespace) -> None:
        """Open a model."""
        self.open_model(args.model)

    @cmd2.with_argparser(_show_parser)
    def do_show(self, args: Namespace) -> None:
        """List the steps of the open model."""
        self.poutput(self.graph.show(show_constants=args.show_constants))

    @cmd2.with_argparser(_adjust_parser)
    def do_adjust(self, _: Namespace) -> None:
        """Check that tensors are in the kernels' order."""
        self.graph.adjust_order()
        self.poutput("The tensors are already in the kernels' order, channels last: nothing changed.")

    @cmd2.with_argparser(_fusions_parser)
    def do_fusions(self, args: Namespace) -> None:
        """Simplify the open model, keeping its results."""
        if args.list:
            self.poutput("\n".join(NNGraph.fusion_names()))
            return
        fused = self.graph.copy()
        fused.fusions(*args.apply or ())
        self.poutput(f"{len(self.graph.steps())} steps before, {len(fused.steps())} after.")
        self._graph = fused

    @cmd2.with_argparser(_nodeoption_parser)
    def do_nodeoption(self, args: Namespace) -> None:
        """List, set or clear the options of nodes."""
        options = {node.name: node_options(self.graph, node) for node in selectors.select_nodes(self.graph, args.nodes)}
        if args.option is None:
            lines = [f"{node} {name} {each.is_on:d}" for node, own in options.items() for name, each in own.items()]
            self.poutput("\n".join(lines) or "These nodes have no options.")
        elif owners := [node for node, own in options.items() if option_name(args.option) in own]:
            for node in owners:
                self.graph.set_node_option(node, args.option, args.value)
        else:
            warnings.warn(f"{args.nodes} has no option {args.option}, so nothing changed", stacklevel=1)

    @cmd2.with_argparser(_ssd_setter_parser)
    def do_ssd_setter(self, args: Namespace) -> None:
        """Change a setting of the open model's detector."""
        changed, kind = self.graph.copy(), _DETECTOR_SETTINGS[args.setting]
        if not (detectors := changed.nodes(SSDDetectorParameters)):
            raise NNToolError(f"{changed.name} has no detector (TFLite_Detection_PostProcess)")
        try:
            value = kind(args.value)
        except ValueError:
            wanted = "a whole number, such as 300" if kind is int else "a number, such as 0.5"
            raise NNToolError(f"{args.setting} takes {wanted}, not {args.value!r}") from None
        for node in detectors:
            node.parameters[args.setting] = value
        changed.add_dimensions()
        self._graph = changed

    def help_tflite(self) -> None:
        self.poutput(tflite_help())

    @cmd2.with_argparser(_compile_parser)
    def do_compile(self, args: Namespace) -> None:
        """Write a model as a C project."""
        commands.compile_model(args, self.poutput, self._graph_for(args))

    @cmd2.with_argparser(_run_parser)
    def do_run(self, args: Namespace) -> None:
        """Run a model on input files."""
        if conflict := arguments.run_argument_conflict(args):
            raise NNToolError(conflict)
        commands.run_model(args, self.poutput, self._graph_for(args))

    @cmd2.with_category(cmd2.Cmd.DEFAULT_CATEGORY)
    @cmd2.with_argparser(_run_script_parser)
    def do_run_script(self, args: Namespace) -> bool:
        """Run a script, up to its first error."""
        return self.play(read_script(args.script))

    def _graph_for(self, args: Namespace) -> NNGraph | None:
        """The open model, unless the command names its own."""
        if args.model:
            return None
        args.model = self._model_path  # so that no result overwrites it
        return self.graph
