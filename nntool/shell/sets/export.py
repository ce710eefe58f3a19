"""Writing the open model as a .tflite file."""

from argparse import Namespace

import cmd2

from nntool.api._files import check_writable
from nntool.shell import arguments
from nntool.shell.holder import Commands
from nntool.shell.parsing import Parser, command_parser


def _export_parser() -> Parser:
    parser = command_parser("Write the open model as a file that LiteRT runs.", "export fashion_int8.tflite")
    parser.add_argument("file", type=arguments.path, metavar="FILE.tflite", help="any but the open model's own file")
    return parser.complete_paths()


class ExportCommands(Commands):
    @cmd2.with_argparser(_export_parser)
    def do_export(self, args: Namespace) -> None:
        """Write the open model as a .tflite file."""
        check_writable([args.file], other_paths=[self.shell.model_path])
        self.shell.graph.export(args.file)
        self.shell.poutput(f"Wrote {args.file}")
