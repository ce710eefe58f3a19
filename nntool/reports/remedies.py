"""Words a remedy for a loss of accuracy as whole commands, for the place from which the report was asked for."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nntool.text import is_plain_word, shell_word

SHELL = "In nntool's shell"
PYTHON = "In Python"
_FLAGS = {"shift": "--bit_shift", "pixel_range": "--pixel-range", "sample_rate": "--sample-rate"}
_BEYOND_QUOTES = re.compile(r"""\$\(\w+\)|\{\w+\}|".*'|'.*\"""")  # nntool's shell has no way to escape these


@dataclass(frozen=True)
class Remedy:
    """A Remedy gives some nodes an option or, without any nodes, calibrates on the samples that were measured."""

    text: str
    selectors: Mapping[str, str] = field(default_factory=dict)  # what to type for each node, by its name
    key: str = ""
    value: int | str = ""


@dataclass(frozen=True)
class Request:
    """A Request is what the user asked for: the words of a `compile` or `run`, if it was one, and its samples."""

    words: Sequence[str] = ()  # which start with "nntool" on the system's command line
    files: Sequence[str] = ()  # none if the samples are not files
    reading: Mapping[str, object] = field(default_factory=dict)  # the input options, as Python's keywords
    keep_state: bool = False

    def commands(self, remedy: Remedy) -> dict[str, str]:
        """Returns the commands that apply a remedy, by where they are typed."""
        nodes, option = ",".join(remedy.selectors.values()), f"{remedy.key}={remedy.value}"
        files = [f"./{file}" if file.startswith("-") else file for file in self.files]
        if self.words:
            added = ["--qtune", nodes, option] if nodes else ["--calibrate", *files]
            end = self.words.index("--") if "--" in self.words else len(self.words)
            words = [*self.words[:end], *added, *self.words[end:]]
            found = {"On the command line": _system_line(words)} if words[0] == "nntool" else _in_shell(words)
        elif nodes:
            by_node = {name: {remedy.key: remedy.value} for name in remedy.selectors}
            found = _in_shell(["qtune", "--step", nodes, option]) | {PYTHON: f"G.quantize(node_options={by_node})"}
        else:
            found = self._calibrations(files)
        return {place: line for place, line in found.items() if line and line.isprintable()}

    def _calibrations(self, files: Sequence[str]) -> dict[str, str]:
        keywords = {**self.reading, "keep_state": self.keep_state}
        given = {name: value for name, value in keywords.items() if value is not None and value is not False}
        if not files or any(map(callable, given.values())):
            return {}
        flags = [word for name, value in given.items() for word in _flag(name, value)]
        more = "".join(f", {name}={value!r}" for name, value in given.items())
        python = f"G.quantize(G.collect_statistics({list(files)}{more}))"
        return _in_shell(["aquant", *files, *flags]) | {PYTHON: python}


def _flag(name: str, value: object) -> list[str]:
    flag = "--keep-state" if name == "keep_state" else _FLAGS.get(name, f"--{name}")
    if isinstance(value, list | tuple):
        return [flag, *map(str, value)]
    return [flag] if value is True else [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]


def _is_bare(word: str) -> bool:
    return is_plain_word(re.sub("[=,]", "_", word).lstrip("-"))


def _in_shell(words: Sequence[str]) -> dict[str, str]:
    if any(map(_BEYOND_QUOTES.search, words)):
        return {}
    quoted = (word if _is_bare(word) else f"'{word}'" if '"' in word else f'"{word}"' for word in words)
    return {SHELL: " ".join(quoted)}


def _system_line(words: Sequence[str]) -> str:
    """Windows' shells expand some marks even in quotes, and words that have one get no line there."""
    is_unsafe = sys.platform == "win32" and re.search('["%$`!]', "".join(words))
    return "" if is_unsafe else " ".join(map(shell_word, words))
