"""Script files as numbered commands."""

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

from nntool.errors import NNToolError
from nntool.storage.inputs import note_input

# A quoted string is matched first, so that a # inside it stays.
_QUOTED_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?<!\S)#.*""")


class ScriptLine(NamedTuple):
    location: str
    command: str


def strip_comment(line: str) -> str:
    return _QUOTED_OR_COMMENT.sub(r"\1", line).strip()


def read_script(path: Path | None) -> list[ScriptLine]:
    """Read the file, or without one standard input."""
    if path:
        note_input(path)
    name, data = (str(path), path.read_bytes()) if path else ("standard input", sys.stdin.buffer.read())
    try:
        # Bytes that are no UTF-8, as in an old editor's comment, pass through.
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise NNToolError(f"{name} is not a script: it is binary; save it as UTF-8 text")
    # Scripts that were joined have a byte order mark at each one's start.
    lines = (line.removeprefix("\ufeff") for line in re.split(r"\r\n?|\n", text))
    return [ScriptLine(f"{name}:{number}", line) for number, line in enumerate(lines, 1)]
