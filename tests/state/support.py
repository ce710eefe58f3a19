"""What the tests of settings and states share."""

from nntool.shell.interpreter import NNToolShell
from nntool.shell.scripts import ScriptLine

NNTOOLS_STATE = b'{"history": ["open net.tflite -q", "adjust", "fusions --scale8"], "stats": null}'


def shell_after(*commands):
    shell = NNToolShell()
    shell.play([ScriptLine(f"line {number}", command) for number, command in enumerate(commands, 1)])
    return shell


def project_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
