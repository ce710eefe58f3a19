"""Opening a model, looking at it and changing its structure."""

import warnings
from argparse import Namespace

import cmd2

from nntool.api import NNGraph
from nntool.api._node_options import kept_options, node_options, option_name
from nntool.api.types import SSDDetectorParameters
from nntool.errors import NNToolError
from nntool.reports.steps import steps_table
from nntool.shell import arguments, selectors
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser
from nntool.shell.tables import add_table_arguments, print_table

_DETECTOR_SETTINGS = {"max_bb_before_nms": int, "nms_score_threshold": float, "nms_iou_threshold": float}


def _open_parser() -> Parser:
    parser = command_parser("Open a model, in place of the one that is open.", 'open "my models/fashion.tflite"')
    parser.add_argument("model", type=arguments.path, metavar="MODEL", help="a .tflite file or a state")
    parser.add_argument("-q", "--load_quantization", action="store_true", help=arguments.QUANTIZATION_HELP)
    return parser.complete_paths()


def _show_parser() -> Parser:
    parser = command_parser("List the steps of the open model.", "show -s")
    parser.add_argument("nodes", nargs="?", metavar="NODES", help=selectors.HELP)
    parser.add_argument("-s", "--show_constants", action="store_true", help="list weights and other constants too")
    add_table_arguments(parser)
    return parser.complete_paths()


def _adjust_parser() -> Parser:
    return command_parser(
        "Check the open model. Its tensors are channels-last, as the kernels need, so none moves.", "adjust"
    )


def _fusions_parser() -> Parser:
    parser = command_parser(
        "Simplify the open model, keeping its results. compile and run do this on a copy.", "fusions --scale8"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--scale8", "--scaled_match_group", action="store_true", help="run every pass (the default)")
    which.add_argument("-a", "--apply", nargs="+", choices=NNGraph.fusion_names(), metavar="PASS", help="run these")
    which.add_argument("-l", "--list", action="store_true", help="list the passes")
    return parser


def _nodeoption_parser() -> Parser:
    parser = command_parser(
        "List the options of nodes, or set or clear one.", "nodeoption UNIDIR* RNN_STATES_AS_INPUTS 1"
    )
    parser.add_argument("nodes", nargs="?", default="*", metavar="NODES", help=selectors.HELP)
    parser.add_argument("option", nargs="?", metavar="OPTION", help="RNN_STATES_AS_INPUTS or LSTM_OUTPUT_C_STATE")
    parser.add_argument("value", nargs="?", metavar="VALUE", help="1 or 0 (default: 0)")
    return parser


def _ssd_setter_parser() -> Parser:
    parser = command_parser("Change a setting of the open model's detector.", "ssd_setter nms_score_threshold 0.4")
    parser.add_argument("setting", choices=_DETECTOR_SETTINGS)
    parser.add_argument("value", metavar="VALUE", help="a number of boxes, or a threshold as a real number")
    return parser


class ModelCommands(Commands):
    @cmd2.with_argparser(_open_parser)
    def do_open(self, args: Namespace) -> None:
        """Open a model."""
        self.shell.open_model(args.model)

    @cmd2.with_argparser(_show_parser)
    def do_show(self, args: Namespace) -> None:
        """List the steps of the open model."""
        G = self.shell.graph
        nodes = selectors.select_nodes(G, args.nodes) if args.nodes else None
        print_table(self.shell, args, lambda: steps_table(G, nodes, show_constants=args.show_constants))

    @cmd2.with_argparser(_adjust_parser)
    def do_adjust(self, _: Namespace) -> None:
        """Check that tensors are in the kernels' order."""
        self.shell.graph.adjust_order()
        self.shell.poutput("The tensors are already in the kernels' order, channels last: nothing changed.")

    @cmd2.with_argparser(_fusions_parser)
    def do_fusions(self, args: Namespace) -> None:
        """Simplify the open model, keeping its results."""
        if args.list:
            self.shell.poutput("\n".join(NNGraph.fusion_names()))
            return
        with self.shell.changing() as G:
            G.fusions(*args.apply or ())
            self.shell.poutput(f"{len(self.shell.graph)} steps before, {len(G)} after.")

    @cmd2.with_argparser(_nodeoption_parser)
    def do_nodeoption(self, args: Namespace) -> None:
        """List, set or clear the options of nodes."""
        options = {
            node.name: node_options(self.shell.graph, node)
            for node in selectors.select_nodes(self.shell.graph, args.nodes)
        }
        if args.option is None:
            lines = [f"{node} {name} {each.is_on:d}" for node, own in options.items() for name, each in own.items()]
            self.shell.poutput("\n".join(lines) or "These nodes have no options.")
        elif owners := [
            node
            for node, own in options.items()
            if option_name(args.option) in own | kept_options(self.shell.graph[node])
        ]:
            for node in owners:
                self.shell.graph.set_node_option(node, args.option, args.value)
        else:
            warnings.warn(f"{args.nodes} has no option {args.option}, so nothing changed", stacklevel=1)

    @cmd2.with_argparser(_ssd_setter_parser)
    def do_ssd_setter(self, args: Namespace) -> None:
        """Change a setting of the open model's detector."""
        if not self.shell.graph.nodes(SSDDetectorParameters):
            raise NNToolError(f"{self.shell.graph.name} has no detector (TFLite_Detection_PostProcess)")
        kind = _DETECTOR_SETTINGS[args.setting]
        try:
            value = kind(args.value)
        except ValueError:
            wanted = "a whole number, such as 300" if kind is int else "a number, such as 0.5"
            raise NNToolError(f"{args.setting} takes {wanted}, not {args.value!r}") from None
        with self.shell.changing() as changed, changed._editing() as G:
            for node in G.nodes(SSDDetectorParameters):
                node.parameters[args.setting] = value
            G.add_dimensions()
