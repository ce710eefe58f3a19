"""Environment variables in commands."""

import os
import re
import warnings

from cmd2.string_utils import is_quoted, quote, strip_quotes

from nntool.errors import NNToolError

# `--simulator` has placeholders of its own.
_VARIABLE = re.compile(r"\$\(([A-Za-z_]\w*)\)|\$?\{(?!elf\}|flash\})([A-Za-z_]\w*)\}")
_WORD = re.compile(r""""[^"]*"|'[^']*'|\S+""")


def expand(text: str) -> str:
    """`$(NAME)`, `${NAME}` and `{NAME}` become the variable's value, or nothing."""
    return _VARIABLE.sub(lambda match: os.environ.get(match[1] or match[2], ""), text)


def expand_command(line: str) -> str:
    """A value gives as many arguments as it has words, or one inside quotes. It never redirects or pipes."""
    return _WORD.sub(lambda word: _expand_word(word[0]), line)


def _expand_word(word: str) -> str:
    if not (variables := list(_VARIABLE.finditer(word))):
        return word
    for variable in variables:
        if (name := variable[1] or variable[2]) not in os.environ:
            if expand(strip_quotes(word)).startswith("/") and strip_quotes(word).startswith(variable[0]):
                raise NNToolError(f"{name} is not set, so {word} would lie in the root folder: export {name}")
            warnings.warn(f"{name} is not set, so {variable[0]} expands to nothing", stacklevel=1)
    if is_quoted(word):
        return quote(expand(strip_quotes(word)))
    parts = _WORD.findall(expand(word))
    return " ".join(quote(part) if {">", "|"} & set(part) and not is_quoted(part) else part for part in parts)
