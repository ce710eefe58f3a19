"""Turns a network over a window of time into one that takes a few new steps a run, with its history as state."""

from collections.abc import Mapping

from nntool.graph import NNGraph
from nntool.graph.streaming.axes import find_axes
from nntool.graph.streaming.flow import StreamError
from nntool.graph.streaming.preparation import prepared
from nntool.graph.streaming.transform import Streamed, Transform

__all__ = ["StreamError", "Streamed", "stream"]


def stream(G: NNGraph, steps: int, axes: Mapping[str, int | None] | None = None) -> Streamed:
    """Returns a new graph whose inputs take `steps` new steps a run. From reset it gives what the whole window gives.

    `axes` has time axes by the inputs' names, or None for an input without one. The others are found from the layers.
    """
    if steps < 1:
        raise StreamError(f"{G.name}: a run must take at least 1 step, not {steps}")
    whole = prepared(G)
    return Transform(whole, find_axes(whole, axes or {})).streamed(steps)
