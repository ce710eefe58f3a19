"""Prices each layer's constants, and chooses the layers that give up speed for a budget of flash."""

from collections import Counter
from collections.abc import Set

from nntool.graph import NNGraph
from nntool.kernels.lowering import lower
from nntool.options import Budget
from nntool.tiler.kernel import Buffer, round_up
from nntool.tiler.knapsack import Price, cheapest_within


def layer_prices(G: NNGraph, budget: Budget, *, are_compact: bool) -> dict[str, Price]:
    """Returns the bytes of constants and the cycles of every node. A shared constant counts for its first reader."""
    sizes, cycles, seen = Counter[str](), Counter[str](), set[Buffer]()
    for task in lower(G, budget, compact=all_layers(G) if are_compact else ()).tasks:
        sizes[task.node.name] += sum(round_up(buffer.size) for buffer in set(task.constants()) - seen)
        cycles[task.node.name] += round(task.kernel.untiled_cycles(budget))
        seen.update(task.constants())
    return {node.name: Price(sizes[node.name], cycles[node.name]) for node in G.steps()}


def all_layers(G: NNGraph) -> Set[str]:
    """Returns the names that make a whole graph compact."""
    return {node.name for node in G.nodes()}


def layers_to_compact(G: NNGraph, budget: Budget, flash: int) -> Set[str]:
    """Returns the layers that bring the constants within `flash` at the least cost in cycles, or as near as can be."""
    fast, compact = (layer_prices(G, budget, are_compact=are_compact) for are_compact in (False, True))
    chosen = cheapest_within({name: {False: fast[name], True: compact[name]} for name in fast}, flash)
    return {name for name, is_compact in chosen.items() if is_compact}
