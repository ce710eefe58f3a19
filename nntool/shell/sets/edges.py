"""Changing where a graph begins and ends, and how its inputs and outputs are laid out."""

from argparse import Namespace

import cmd2

from nntool.api import NNGraph
from nntool.api._summaries import edges_text
from nntool.api.types import Parameters
from nntool.errors import NNToolError
from nntool.shell import selectors
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser


def _freeze_parser() -> Parser:
    parser = command_parser(
        "Make inputs or outputs keep the model's order of axes in adjust. A second call undoes it.",
        "freeze input_1 output_1",
    )
    parser.add_argument("nodes", nargs="+", metavar="NODES", help=selectors.HELP)
    parser.add_argument("--transpose", metavar="A,B,C", help="put the model's axes, without the batch, in this order")
    return parser


def _remove_parser() -> Parser:
    parser = command_parser(
        "Remove a node and all after it, or the nodes from one to another. Cut tensors become inputs and outputs.",
        "remove SOFTMAX_0_5",
    )
    parser.add_argument("first", metavar="FROM", help="a node's name or step")
    parser.add_argument("last", nargs="?", metavar="TO", help="the last node to remove")
    parser.add_argument("-u", "--up", action="store_true", help="remove all before the node instead")
    parser.add_argument("--leave", action="store_true", help="keep the named nodes themselves")
    parser.add_argument("--no_check", action="store_true", help="accepted; shapes are checked even so")
    return parser


def _extract_parser() -> Parser:
    parser = command_parser("Keep only one step of the open model, as a model of its own.", "extract CONV_2D_0_3")
    parser.add_argument("node", metavar="STEP", help="a node's name or step")
    return parser


class EdgeCommands(Commands):
    @cmd2.with_argparser(_freeze_parser)
    def do_freeze(self, args: Namespace) -> None:
        """Keep the layout of inputs or outputs."""
        try:
            order = [int(axis) for axis in args.transpose.split(",")] if args.transpose else None
        except ValueError:
            raise NNToolError(f"--transpose takes axes with commas, such as 2,0,1, not {args.transpose!r}") from None
        with self.shell.changing() as G:
            for name in [node.name for node in selectors.select_nodes(G, ",".join(args.nodes))]:
                self.shell.poutput(f"{name} is {'frozen' if G._freeze(name, order) else 'no longer frozen'}.")

    @cmd2.with_argparser(_remove_parser)
    def do_remove(self, args: Namespace) -> None:
        """Cut the open model, or drop a run of its nodes."""
        with self.shell.changing() as G:
            G.remove_nodes(_one_node(G, args.first), args.last and _one_node(G, args.last), args.up, args.leave)
        self.shell.poutput(edges_text(G))

    @cmd2.with_argparser(_extract_parser)
    def do_extract(self, args: Namespace) -> None:
        """Keep only one step of the open model."""
        with self.shell.changing() as G:
            G._extract(_one_node(G, args.node))
        self.shell.poutput(edges_text(G))


def _one_node(G: NNGraph, text: str) -> Parameters:
    if len(nodes := selectors.select_nodes(G, text)) > 1:
        raise NNToolError(f"{text} is {len(nodes)} nodes: name one")
    return nodes[0]
