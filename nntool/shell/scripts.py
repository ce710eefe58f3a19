"""Script files as numbered commands."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from nntool.errors import NNToolError

# A quoted string is matched first, so that a # inside it stays.
_QUOTED_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?<!\S)#.*""")


class ScriptLine(NamedTuple):
    location: str
    command: str


def strip_comment(line: str) -> str:
    return _QUOTED_OR_COMMENT.sub(r"\1", line).strip()


def read_script(path: Path | None) -> list[ScriptLine]:
    """Read the file, or without one standard input."""
    name, data = (str(path), path.read_bytes()) if path else ("standard input", sys.stdin.buffer.read())
    if b"\0" in data:
        raise NNToolError(f"{name} is not a script: it is binary or UTF-16; save it as UTF-8 text")
    lines = (line.decode("utf-8-sig", "surrogateescape") for line in data.splitlines())
    return [ScriptLine(f"{name}:{number}", line) for number, line in enumerate(lines, 1)]
