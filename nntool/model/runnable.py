"""Keeps what a run makes of a recipe, so that the next run with the same options neither plans nor compiles."""

import hashlib
import pickle
from collections import deque
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nntool.compiler import Network, plan_network
from nntool.generators.operators import user_sources
from nntool.graph import NNGraph
from nntool.graph.ops.opaque import REGISTRATIONS
from nntool.model.flash import fit_flash
from nntool.model.recipe import Recipe
from nntool.options import Options
from nntool.reports.float_warning import warn_of_float
from nntool.runners.running import Firmware
from nntool.tiler.planner import check_weights
from nntool.warning import warn

MOST_KEPT = 4  # for each recipe: enough to go back and forth among a few targets or budgets


class Compiled(NamedTuple):
    """Compiled has a graph as it was planned, its plan and firmware, and the user's C files that went into them."""

    graph: NNGraph
    network: Network
    firmware: Firmware
    c_sources: dict[str, bytes]


class Runnable:
    """A Runnable is a recipe's optimized `graph`, with its plan and firmware once a run has needed them.

    It must not refer to the recipe, which would then never be freed.
    """

    def __init__(self, recipe: Recipe, options: Options) -> None:
        recipe, self.flash_choice = fit_flash(recipe, options)
        check_weights(recipe.graph, options.machine)
        self.graph, self._options = recipe.optimized(), options
        self.inputs = recipe.in_own_layout().inputs(self.graph)
        self._compiled: Compiled | None = None

    def compiled(self) -> Compiled:
        """Returns the network and its firmware. They are made anew if a registered operator's C files have changed."""
        if (kept := self._compiled) and kept.c_sources == user_sources(kept.network.plan):
            warn_of_float(kept.graph, self._options.machine)
            return kept
        network = plan_network(G := self.graph.copy(), self._options)
        self._compiled = Compiled(G, network, Firmware(network.plan, network.name), user_sources(network.plan))
        return self._compiled


_kept: WeakKeyDictionary[Recipe, deque[tuple[object, Runnable]]] = WeakKeyDictionary()


def runnable(recipe: Recipe, options: Options, keep_state: bool) -> Runnable:
    """Returns the recipe ready to run, as an earlier run left it if nothing has changed. Warnings are repeated."""
    stepped = recipe.keeping_state() if keep_state else recipe
    # Holding a registration keeps its id from being used again.
    operators = [(name, id(registration), registration) for name, registration in REGISTRATIONS.items()]
    key = options, options.machine, stepped.stream_steps, operators, _fingerprint(recipe)
    kept = _kept.setdefault(recipe, deque(maxlen=MOST_KEPT))
    found = next((earlier for its_key, earlier in list(kept) if its_key == key), None)
    if found is None:
        kept.append((key, found := Runnable(stepped, options)))
    if found.flash_choice:
        warn(found.flash_choice.show())
    return found


def _fingerprint(recipe: Recipe) -> object:
    """Hashes a recipe's graphs, since they share arrays and types with the user, who can change those in place."""
    digest = hashlib.sha256()
    contents = recipe.graph, recipe.network, recipe.source, recipe.settings
    try:
        digest.update(pickle.dumps(contents, protocol=5, buffer_callback=lambda array: digest.update(array.raw())))
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()  # the user gave a node something that cannot be compared, so it counts as changed
    return digest.digest()
