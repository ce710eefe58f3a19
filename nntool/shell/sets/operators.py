"""Operators that nntool does not know."""

from argparse import Namespace

import cmd2

from nntool.api._registering import run_operator_file
from nntool.shell import arguments
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser


def _register_parser() -> Parser:
    parser = command_parser("Run a Python file that registers your own operators.", "register my_operators.py")
    parser.add_argument("file", type=arguments.path, metavar="FILE.py", help="it calls nntool.api.register_operator")
    return parser.complete_paths()


class OperatorCommands(Commands):
    @cmd2.with_argparser(_register_parser)
    def do_register(self, args: Namespace) -> None:
        """Register your own operators."""
        self.shell.poutput(f"Registered {', '.join(map(repr, run_operator_file(args.file)))}")
