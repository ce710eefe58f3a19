"""How a command names nodes."""

import re
from difflib import get_close_matches

from nntool.api import NNGraph
from nntool.api.types import Parameters
from nntool.errors import NNToolError
from nntool.reports.steps import selector

HELP = "a name, a step (negative from the end), PREFIX*, the steps FIRST:END, or several with commas"


def select_nodes(G: NNGraph, text: str) -> list[Parameters]:
    """Each node once, in the order of naming."""
    nodes, missing = match_nodes(G, text)
    if missing:
        raise NNToolError(no_match(G, missing[0]))
    return nodes


def chosen_nodes(G: NNGraph, text: str | None) -> list[Parameters] | None:
    """None, which stands for all, if the command names none."""
    return select_nodes(G, text) if text else None


def match_nodes(G: NNGraph, text: str) -> tuple[list[Parameters], list[str]]:
    """The nodes, and the parts of the text that name none."""
    found = {part: _select(G, part) for part in ([text] if text in G else map(str.strip, text.split(",")))}
    nodes = dict.fromkeys(node for each in found.values() for node in each)
    return list(nodes), [part for part, each in found.items() if not each]


def no_match(G: NNGraph, text: str) -> str:
    name, names = text.removesuffix("_fusion"), [node.name for node in G]
    place = re.search(r"_\d+_\d+$", name)  # an operator's subgraph and index
    similar = get_close_matches(name, [each for each in names if not place or each.endswith(place[0])], n=1)
    return f"no node matches {text!r}: " + (
        f"did you mean {selector(G, G[similar[0]])}?" if similar else "`show` lists them"
    )


def _select(G: NNGraph, text: str) -> list[Parameters]:
    if text in G:
        return [G[text]]
    if text.endswith("*"):
        return _starting_with(G, text[:-1])
    first, colon, end = text.partition(":")
    steps = G._numbered()
    try:
        return steps[int(first or 0) : int(end) if end else None] if colon else [steps[int(text)]]
    except (ValueError, IndexError):
        return []


def _starting_with(G: NNGraph, prefix: str) -> list[Parameters]:
    heirs = {G[name] for name in G.merged if name in G and f"{name}_fusion".startswith(prefix)}
    return [node for node in G.steps() if node in heirs or f"{node.name}_fusion".startswith(prefix)]
