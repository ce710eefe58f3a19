"""Generating an application's network."""

from argparse import Namespace

import cmd2

from nntool.shell.generation import add_generation_arguments, generate
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser


def _gen_parser() -> Parser:
    parser = command_parser(
        "Write NAMEKernels.c, its headers and its flash file, for an application under the GAP SDK.",
        "gen -M BUILD_MODEL --L1 48000 --L2 250000",
    )
    parser.add_argument("file", nargs="?", metavar="FILE", help="the same as -m")
    parser.add_argument(
        "-t", "--output_tensors", action="store_true", help="no effect: the flash file is always written"
    )
    add_generation_arguments(parser)
    return parser.complete_paths()


class GeneratingCommands(Commands):
    @cmd2.with_argparser(_gen_parser)
    def do_gen(self, args: Namespace) -> None:
        """Write the network's files for an application under the GAP SDK."""
        args.model_file = args.file or args.model_file
        generate(args, self.shell.graph, self.shell.poutput)
