"""Gives warnings that name the user's line, and none of nntool's."""

import inspect
import warnings


def warn(message: str) -> None:
    """Warns at the line that called nntool. So a notebook warns in each cell that gives cause, and not only once."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame:
        if str(frame.f_globals.get("__name__")).startswith("nntool."):
            outermost = level
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=outermost + 1)
