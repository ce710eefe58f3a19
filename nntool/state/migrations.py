"""How a state of an earlier version becomes one of today's. See docs/state.md."""

from collections.abc import Callable
from typing import Any

# The first changes a parsed file from version 1 to 2, in place; the next from 2 to 3. None is ever removed.
MIGRATIONS: list[Callable[[dict[str, Any]], None]] = []


def current_version() -> int:
    return len(MIGRATIONS) + 1
