import itertools

import numpy as np
import pytest

from nntool.tiler.knapsack import Price, cheapest_within


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    prices = [[Price(*rng.integers(-20, 20, 2).tolist()) for _ in range(rng.integers(1, 4))] for _ in range(5)]
    totals = [tuple(np.sum(choice, axis=0)) for choice in itertools.product(*prices)]
    for limit in range(-100, 100, 7):
        chosen = cheapest_within({layer: dict(enumerate(forms)) for layer, forms in enumerate(prices)}, limit)
        size, cost = np.sum([prices[layer][form] for layer, form in chosen.items()], axis=0)
        within = max(limit, min(totals)[0])
        assert size <= within and cost == min(cost for size, cost in totals if size <= within)
