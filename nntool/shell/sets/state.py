"""Saving the open model."""

import os
from argparse import Namespace

import cmd2

from nntool.shell import arguments
from nntool.shell.holder import Commands, ModelHolder
from nntool.shell.parsing import Parser, command_parser


def _file_or_folder(text: str) -> str:
    """A final slash, which a `Path` drops, names a folder that is not there yet."""
    return f"{arguments.path(text)}{os.sep if text.endswith(os.sep) else ''}"


def _save_state_parser() -> Parser:
    parser = command_parser(
        "Save the open model, its quantization and the settings in one file, which open, compile and run take.",
        "save_state build/tuned.json",
    )
    parser.add_argument(
        "destination",
        type=_file_or_folder,
        nargs="?",
        metavar="PATH",
        completer=ModelHolder.file_choices,
        help="a .json file or a folder (default: the graph's name, beside the model)",
    )
    return parser


class StateCommands(Commands):
    @cmd2.with_argparser(_save_state_parser)
    def do_save_state(self, args: Namespace) -> None:
        """Save the open model, its quantization and the settings."""
        self.shell.poutput(f"Saved the state to {self.shell.graph.write_graph_state(args.destination)}")
