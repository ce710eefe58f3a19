"""Methods that change a graph completely or not at all."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

from nntool.api._core import Core
from nntool.graph import Dim

Graph = TypeVar("Graph", bound=Core)
Arguments = ParamSpec("Arguments")


def all_or_nothing(
    method: Callable[Concatenate[Graph, Arguments], None],
) -> Callable[Concatenate[Graph, Arguments], None]:
    """After a failure or Ctrl-C the graph has the nodes that it had, and not copies: the caller may hold some."""

    @functools.wraps(method)
    def guarded(G: Graph, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        before = list(_attributes(G))
        try:
            method(G, *arguments, **keywords)
        except BaseException:
            for owner, attributes in before:
                owner.__dict__ = attributes
            raise

    return guarded


def _attributes(G: Core) -> Iterator[tuple[object, dict[str, Any]]]:
    for graph in (G, G._origin.graph) if G._origin else (G,):
        yield graph, _copied(graph) | {"_graph": graph._graph.copy()}
        yield from ((node, _copied(node)) for node in graph.nodes())


def _copied(owner: object) -> dict[str, Any]:
    return {
        name: copy.copy(each) if isinstance(each, list | dict | Dim) else each for name, each in vars(owner).items()
    }
