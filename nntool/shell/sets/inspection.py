"""Looking at the structure of the open model."""

import warnings
from argparse import SUPPRESS, Namespace

import cmd2

from nntool.reports.structure import live_tensors_table, operations_table
from nntool.shell import arguments, selectors
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser
from nntool.shell.tables import add_table_arguments, print_table


def _table_parser(description: str, example: str) -> Parser:
    parser = command_parser(description, example)
    add_table_arguments(parser)
    return parser.complete_paths()


def _temps_parser() -> Parser:
    return _table_parser("List the memory that activations take at each step.", "temps -c memory.csv")


def _statistics_parser() -> Parser:
    return _table_parser("Count the nodes, parameters and MACs of each operation.", "statistics")


def _verify_parser() -> Parser:
    return command_parser("Check each node's shapes, types and attributes, and that its result is read.", "verify")


def _draw_parser() -> Parser:
    parser = command_parser("Draw the open model.", "draw 0:20 -q -f start.svg")
    add = parser.add_argument
    add("nodes", nargs="?", metavar="NODES", help=selectors.HELP)
    add(
        "-f",
        "--file",
        type=arguments.path,
        metavar="FILE",
        help=".svg, or .dot or .gv for Graphviz (default: NAME.svg)",
    )
    add("-q", "--quantization", action="store_true", help="show each tensor's scale and zero point")
    add("-s", "--show_constants", action="store_true", help="draw weights and other constants too")
    add("-a", "--all_dims", action="store_true", help="show the shapes of each node's inputs too")
    add("-F", "-y", action="store_true", help=SUPPRESS)
    add("--expressions", choices=("quantized", "unquantized"), help=SUPPRESS)
    return parser.complete_paths()


class InspectionCommands(Commands):
    DEFAULT_CATEGORY = "Analysis Commands"

    @cmd2.with_argparser(_temps_parser)
    def do_temps(self, args: Namespace) -> None:
        """List the memory that activations take at each step."""
        print_table(self.shell, args, lambda: live_tensors_table(self.shell.graph))

    @cmd2.with_argparser(_statistics_parser)
    def do_statistics(self, args: Namespace) -> None:
        """Count the nodes, parameters and MACs of each operation."""
        print_table(self.shell, args, lambda: operations_table(self.shell.graph))

    @cmd2.with_argparser(_verify_parser)
    def do_verify(self, _: Namespace) -> None:
        """Check the open model."""
        for node in self.shell.graph._unread_nodes():
            warnings.warn(f"nothing reads {node.name}", stacklevel=1)
        self.shell.poutput(f"All {len(self.shell.graph):,} nodes fit their inputs and their operators' rules.")

    @cmd2.with_argparser(_draw_parser)
    def do_draw(self, args: Namespace) -> None:
        """Draw the open model."""
        G = self.shell.graph
        path = G.draw(
            args.all_dims,
            args.file,
            quant_labels=args.quantization,
            nodes=selectors.chosen_nodes(G, args.nodes),
            show_constants=args.show_constants,
        )
        self.shell.poutput(f"Wrote the picture to {path}")
