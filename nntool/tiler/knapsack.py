"""Solves the multiple-choice knapsack problem: one form for each layer, at the least cost within a number of bytes."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

_Layer = TypeVar("_Layer")
_Form = TypeVar("_Form")
_MOST_TOTALS = 4096  # that are kept after each layer; up to here the result is exact


class Price(NamedTuple):
    """A Price is what one form of a layer takes, and what it loses: cycles, say, or accuracy."""

    bytes: int
    cost: float


def cheapest_within(prices: Mapping[_Layer, Mapping[_Form, Price]], limit: int) -> dict[_Layer, _Form]:
    """Returns the form of each layer. If nothing is within the limit, those are the smallest forms."""
    sizes, costs, trail = np.zeros(1, np.int64), np.zeros(1), []
    for forms in prices.values():
        sizes = np.add.outer(sizes, [price.bytes for price in forms.values()]).ravel()
        costs = np.add.outer(costs, [price.cost for price in forms.values()]).ravel()
        order = np.lexsort((costs, sizes))
        # A total is worth keeping if it costs less than every smaller one.
        kept = order[np.append(True, costs[order][1:] < np.minimum.accumulate(costs[order])[:-1])]
        kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), _MOST_TOTALS)).round().astype(int)]
        sizes, costs = sizes[kept], costs[kept]
        trail.append(kept)
    total, chosen = max(int(np.searchsorted(sizes, limit, side="right")) - 1, 0), {}
    for (layer, forms), kept in zip(reversed(list(prices.items())), reversed(trail), strict=True):
        total, form = divmod(int(kept[total]), len(forms))
        chosen[layer] = list(forms)[form]
    return {layer: chosen[layer] for layer in prices}
