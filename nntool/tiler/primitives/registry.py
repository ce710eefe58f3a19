"""Which function lowers which kind of node."""

from collections.abc import Callable
from typing import Any, TypeVar

from nntool.graph import Parameters
from nntool.tiler.access import Primitive
from nntool.tiler.primitives.tensors import Tensors

Lowering = TypeVar("Lowering", bound=Callable[[Any, Tensors], list[Primitive]])

LOWERINGS: dict[type[Parameters], Callable[[Any, Tensors], list[Primitive]]] = {}


def lowers(*node_classes: type[Parameters]) -> Callable[[Lowering], Lowering]:
    """Mark the function that gives the primitives of these nodes, and of subclasses that have none of their own."""

    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(node_classes, lowering))
        return lowering

    return register
