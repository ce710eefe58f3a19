"""Reads the options that `qtune` and `--qtune` give to nodes."""

import warnings

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.model.quantizing import float_graph
from nntool.sdk import dsp
from nntool.shell import selectors

Step = tuple[str, dict[str, object]]  # a selector, and options for its nodes


def parse_step(flag: str, nodes: str, *pairs: str) -> Step:
    """Returns the selector and the options that follow a flag."""
    if not pairs or not all("=" in pair for pair in pairs):
        raise NNToolError(f"{flag} {nodes} must be followed by options as KEY=VALUE, such as bits=16")
    return nodes, {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def tuned_options(
    G: NNGraph, steps: list[Step], graph_options: dict[str, object]
) -> tuple[dict[str, object], dict[str, dict[str, object]]]:
    """Returns the options for the graph and for nodes. Of several nodes, those that take none are passed over."""
    by_node: dict[str, dict[str, object]] = {}
    if not steps:
        return graph_options, by_node
    tunable = G.recipe.source if G.recipe.origin else float_graph(G.recipe)
    for selector, options in steps:
        if selector == "*":
            graph_options = graph_options | options
            continue
        if selector in dsp.NODE_NAMES and G.recipe.microphones:
            warnings.warn(f"{selector} takes no options: an audio front end chooses its own types", stacklevel=1)
            continue
        names = [node.name for node in selectors.select_nodes(G, selector)]
        for name in [name for name in names if name in tunable] or names:
            by_node.setdefault(name, {}).update(options)
    return graph_options, by_node
