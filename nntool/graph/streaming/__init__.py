"""Turns a network over a window of time into one that takes a few new steps a run, with its history as state."""

from collections.abc import Mapping

from nntool.graph import NNGraph, ops
from nntool.graph.passes import PASSES
from nntool.graph.streaming.axes import find_axes
from nntool.graph.streaming.flow import StreamError
from nntool.graph.streaming.transform import Streamed, Transform

__all__ = ["StreamError", "Streamed", "stream"]

# These bring dilations and padding into their layers, and leave less to follow time through.
_PASSES = (
    "remove_dead_nodes",
    "defer_broadcasts",
    "fold_constants",
    "fuse_dilation",
    "merge_transposes",
    "fold_reduction_transposes",
    "fuse_pad",
)


def stream(G: NNGraph, steps: int, axes: Mapping[str, int | None] | None = None) -> Streamed:
    """Returns a new graph whose inputs take `steps` new steps a run. From reset it gives what the whole window gives.

    `axes` has time axes by the inputs' names, or None for an input without one. The others are found from the layers.
    """
    if steps < 1:
        raise StreamError(f"{G.name}: a run must take at least 1 step, not {steps}")
    whole = G.copy()
    for name in _PASSES:
        PASSES[name](whole)
    _make_stateless(whole)
    return Transform(whole, find_axes(whole, axes or {})).streamed(steps)


def _make_stateless(G: NNGraph) -> None:
    """Lets each recurrent layer start afresh, as it does on a window after a reset. Refuses any other state."""
    for node in G.steps():
        for place in node.state_updates():
            state = G.in_edges(node)[place].from_node
            is_sequence = isinstance(node, ops.RecurrentParameters) and node.n_cells > 1
            if not (is_sequence and isinstance(state, ops.ConstantInputParameters) and G.reader_count(state) == 1):
                raise StreamError(f"{node.name}: keeps state from run to run, so the network is streamed already")
            state.is_mutated = False
        if isinstance(node, ops.RecurrentParameters):
            node.restarts = True
