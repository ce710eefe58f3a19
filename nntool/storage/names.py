"""Reads and compares paths as each system spells them."""

import os
import sys
import unicodedata
from pathlib import Path

SEPARATORS = ("/", os.sep)
IGNORES_CASE = sys.platform in ("win32", "darwin")  # as their disks do by default


def typed_path(text: str) -> Path:
    """Returns a path in which a leading `~/` is the home folder. Neither scripts nor cmd.exe expand it."""
    return Path(text).expanduser() if text[:1] == "~" and text[1:2] in SEPARATORS else Path(text)


def identity(path: Path) -> str:
    """Returns a text that is the same for all spellings of a path, whether or not the file exists."""
    whole = str(path.resolve())
    return unicodedata.normalize("NFD", whole).lower() if IGNORES_CASE else whole
