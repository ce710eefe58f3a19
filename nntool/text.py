"""Makes any text fit to be shown. Terminals, tables and pictures all go through here."""

import re
import shlex
import sys
import unicodedata
import zlib


def printable(text: object) -> str:
    r"""Returns one line in which controls, bidi marks and undecodable bytes are spelt as `\n` or `\u202e`."""
    whole = str(text)
    return (
        whole
        if whole.isprintable()
        else "".join(letter if letter.isprintable() else _spelt(letter) for letter in whole)
    )


def printable_lines(text: str) -> str:
    """Returns `printable` text, in which line ends and tabs stay."""
    return re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text)


def abridged(text: str) -> str:
    """Shortens a name from a model to fit a message. Long ones that start alike stay different."""
    return text if len(text) <= 200 else f"{text[:188]}...{zlib.crc32(text.encode()):08x}"


def shown(text: object) -> str:
    """Returns a name from a model, fit for one line of a message."""
    return abridged(printable(text))


def display_width(text: str) -> int:
    """Returns how many columns a text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))


def is_plain_word(text: str) -> bool:
    """Tells whether nntool's shell and the system's both take a text, unquoted, as one argument that is no option."""
    return bool(re.fullmatch(r"[\w/.][\w/.:+@-]*", text))


def shell_word(text: str) -> str:
    """Quotes one argument for the system's shell. On Windows, cmd.exe and PowerShell share only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w\\/.:+=-]+", text):
        return text
    # Backslashes are special only before a quote.
    return '"' + re.sub(r'(\\*)("|$)', lambda end: 2 * end[1] + 2 * end[2], text) + '"'


def command_words(command: str) -> list[str]:
    """Splits a command at spaces outside quotes. On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)


def _spelt(letter: str) -> str:
    is_undecoded_byte = "\udc80" <= letter <= "\udcff"  # how Python holds a file name that is not UTF-8
    return f"\\x{ord(letter) & 0xFF:02x}" if is_undecoded_byte else letter.encode("unicode_escape").decode()
