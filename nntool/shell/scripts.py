"""Reads script files as numbered commands, and expands the environment variables in a command."""

import json
import os
import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

from cmd2.string_utils import is_quoted, quote, strip_quotes

from nntool.errors import NNToolError
from nntool.storage.inputs import note_input
from nntool.storage.names import SEPARATORS

# A quoted string is matched first, so that a # inside it stays.
_QUOTED_OR_COMMENT = re.compile(r"""("[^"]*"|'[^']*')|(?<!\S)#.*""")
# `--simulator` has placeholders of its own.
_VARIABLE = re.compile(r"\$\(([A-Za-z_]\w*)\)|\$?\{(?!elf\}|flash\})([A-Za-z_]\w*)\}")
_WORD = re.compile(r""""[^"]*"|'[^']*'|\S+""")


class ScriptLine(NamedTuple):
    """A ScriptLine is a command, with the file and line that messages give for it."""

    location: str
    command: str


def strip_comment(line: str) -> str:
    """Returns a line without its comment and outer spaces."""
    return _QUOTED_OR_COMMENT.sub(r"\1", line).strip()


def read_script(path: Path | None) -> list[ScriptLine]:
    """Reads a script's file, or without one the standard input."""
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


def expand(text: str) -> str:
    """Replaces `$(NAME)`, `${NAME}` and `{NAME}` with the variable's value, or with nothing."""
    return _VARIABLE.sub(lambda match: os.environ.get(match[1] or match[2], ""), text)


def expand_command(line: str) -> str:
    """Expands variables. A value gives an argument for each word, or one in quotes, and never redirects or pipes."""
    return _WORD.sub(lambda word: _expand_word(word[0]), line)


def _expand_word(word: str) -> str:
    if not (variables := list(_VARIABLE.finditer(word))):
        return word
    for variable in variables:
        if (name := variable[1] or variable[2]) not in os.environ:
            if expand(strip_quotes(word)).startswith(SEPARATORS) and strip_quotes(word).startswith(variable[0]):
                raise NNToolError(f"{name} is not set, so {word} would lie in the root folder: export {name}")
            warnings.warn(f"{name} is not set, so {variable[0]} expands to nothing", stacklevel=1)
    if is_quoted(word):
        return quote(expand(strip_quotes(word)))
    parts = _WORD.findall(expand(word))
    return " ".join(quote(part) if {">", "|"} & set(part) and not is_quoted(part) else part for part in parts)
