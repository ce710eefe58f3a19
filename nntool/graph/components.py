"""Finds what is joined to what. networkx could, but importing it takes a sixth of a small model's compile time."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def components(joined: Iterable[Iterable[Item]]) -> list[set[Item]]:
    """Merges the sets that share an item, and returns them in the order in which their first items came."""
    set_of: dict[Item, set[Item]] = {}
    for items in joined:
        sets = [set_of.setdefault(item, {item}) for item in items]
        largest = max(sets, key=len, default=set())
        for other in (other for other in sets if other is not largest):
            largest |= other
            set_of |= dict.fromkeys(other, largest)
    return list({id(each): each for each in set_of.values()}.values())


def reached(starts: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """Returns these items, and all that their neighbours lead to."""
    waiting = list(found := set(starts))
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found
