"""How a command names nodes."""

from nntool.api import NNGraph
from nntool.api.types import Parameters
from nntool.errors import NNToolError

HELP = "a name, a step (negative from the end), PREFIX*, the steps FIRST:END, or several with commas"


def select_nodes(G: NNGraph, text: str) -> list[Parameters]:
    """Each node once, in the order of naming."""
    nodes: dict[Parameters, None] = {}
    for part in map(str.strip, text.split(",")):
        if not (found := _select(G, part)):
            raise NNToolError(f"no node matches {part!r}: `show` lists the names and steps")
        nodes.update(dict.fromkeys(found))
    return list(nodes)


def _select(G: NNGraph, text: str) -> list[Parameters]:
    if text in G:
        return [G[text]]
    if text.endswith("*"):
        return [node for node in G.steps() if node.name.startswith(text[:-1])]
    first, colon, end = text.partition(":")
    try:
        return G.steps()[int(first or 0) : int(end) if end else None] if colon else [G[int(text)]]
    except (ValueError, IndexError):
        return []
