"""The import that NNTool's users write for `NNToolShell.get_graph_from_commands`."""

from nntool.shell.interpreter import NNToolShell

__all__ = ["NNToolShell"]
