"""Shows a progress bar during long work."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from html import escape
from typing import TypeVar

from nntool.text import printable

Item = TypeVar("Item")

QUIET_SECONDS = 0.5
_NOTEBOOK_SECONDS = 0.2  # between updates, since Jupyter limits the rate of messages


def progress(iterable: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields the same items. Once they have taken a while, a terminal or a notebook shows how many are done."""
    items, start = iter(iterable), time.monotonic()
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    for done, item in enumerate(items, 1):
        yield item
        if done != total and time.monotonic() - start > QUIET_SECONDS:
            if _is_in_notebook():
                yield from _with_notebook_bar(items, description, done, total)
            elif sys.stderr.isatty():
                yield from _with_bar(items, description, done, total)


def _is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _with_notebook_bar(items: Iterator[Item], description: str, done: int, total: int | None) -> Iterator[Item]:
    """Shows HTML's own bar, since rich's needs ipywidgets. It is gone when the work ends."""

    def bar() -> dict[str, str]:
        text = f"{printable(description)} {done:,}" + (f"/{total:,}" if total else "")
        share = f' value="{done}" max="{total}"' if total else ""
        return {"text/html": f"<progress{share}></progress> {escape(text)}", "text/plain": text}

    handle, updated = sys.modules["IPython.display"].display(bar(), raw=True, display_id=True), time.monotonic()
    try:
        for item in items:
            yield item
            done += 1
            if time.monotonic() - updated > _NOTEBOOK_SECONDS:
                handle.update(bar(), raw=True)
                updated = time.monotonic()
    finally:
        handle.update({"text/plain": ""}, raw=True)


def _with_bar(items: Iterator[Item], description: str, done: int, total: int | None) -> Iterator[Item]:
    from rich import progress as bars
    from rich.console import Console

    title = bars.TextColumn("{task.description}", markup=False)
    columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
