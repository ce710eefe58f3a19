"""What the tests of settings and states share."""

from nntool.shell.interpreter import NNToolShell
from nntool.shell.scripts import ScriptLine


def shell_after(*commands):
    shell = NNToolShell()
    shell.play([ScriptLine(f"line {number}", command) for number, command in enumerate(commands, 1)])
    return shell
