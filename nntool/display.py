"""Gives what the API returns a one-line repr, and HTML by which it shows itself in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from nntool.errors import NNToolError
from nntool.text import abridged, printable_lines, shown

MOST_ROWS = 400  # of a table or a text, since a notebook saves them all
_MOST_LISTED = 3

# All styles are inline, and none sets a colour, so the notebook's theme holds. The classes keep MathJax off names.
_FRAME = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
_TEXT = '<pre style="font-family:monospace;white-space:pre-wrap;word-break:break-word;margin:0.5em 0">{}</pre>'
_TABLE = (
    '<div style="max-height:36em;overflow:auto"><table style="margin:0.5em 0">'
    "<thead>{}</thead><tbody>{}</tbody></table></div>"
)


class Column(NamedTuple):
    """A Column has a table's cells under one heading, as printable text."""

    heading: str
    texts: Sequence[str]
    is_numeric: bool = False


Block = str | Sequence[Column]  # lines of text, or a table


class Displayed:
    """Displayed is the base of what shows itself. A dataclass must keep its repr, with `repr=False`."""

    def _headline(self) -> str:
        """Returns the main facts in one short line. Debuggers call it, so it changes nothing and never fails."""
        raise NotImplementedError

    def _blocks(self) -> Iterable[Block]:
        """Returns the tables and texts that follow the headline in a notebook."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._headline()}>"

    def _repr_html_(self) -> str:
        try:
            blocks = list(self._blocks())
        except NNToolError as error:  # such as for a graph in the middle of an edit
            blocks = [str(error)]
        title = f"<div><b>{escape(type(self).__name__)}</b> {escape(self._headline())}</div>"
        return _FRAME.format(title + "".join(map(_html, filter(None, blocks))))


def counted(count: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 layer" or "1,200 layers"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(texts: Iterable[str]) -> str:
    """Returns the first few texts with commas, and the number of the rest."""
    texts = list(texts)
    more = [f"{len(texts) - _MOST_LISTED:,} more"] * (len(texts) > _MOST_LISTED)
    return ", ".join([*map(shown, texts[:_MOST_LISTED]), *more]) or "nothing"


def _html(block: Block) -> str:
    if isinstance(block, str):
        return _TEXT.format(escape("\n".join(_ends(printable_lines(block).split("\n"), "... {:,} more lines ..."))))

    def row(tag: str, texts: Iterable[str]) -> str:
        sides = ("right" if column.is_numeric else "left" for column in block)
        cells = zip(sides, map(escape, map(abridged, texts)), strict=True)
        return f"<tr>{''.join(_cell(tag, side, text) for side, text in cells)}</tr>"

    rows = [row("td", texts) for texts in zip(*(column.texts for column in block), strict=True)]
    gap = f'<tr><td colspan="{len(block)}" style="text-align:center">... {{:,}} more rows ...</td></tr>'
    return _TABLE.format(row("th", (column.heading for column in block)), "".join(_ends(rows, gap)))


def _cell(tag: str, side: str, text: str) -> str:
    return f'<{tag} style="text-align:{side}">{text}</{tag}>'


def _ends(lines: list[str], gap: str) -> list[str]:
    """Leaves out the middle of a long list, since the outputs and totals come last."""
    half, excess = MOST_ROWS // 2, len(lines) - MOST_ROWS
    return [*lines[:half], gap.format(excess), *lines[-half:]] if excess > 0 else lines
