"""Finds the conditions under which each node has to run.

A graph holds both sides of a branch, and a merge chooses between their results. A node runs only if something that runs
needs it, so the guards follow from the edges alone, and no pass has to keep them up to date.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nntool.graph.ops.branches import GateParameters, MergeParameters
from nntool.graph.parameters import Parameters


class Condition(NamedTuple):
    """A Condition is met if a tensor of one bool has this value."""

    tensor: tuple[Parameters, int]
    value: bool


Guard = tuple[Condition, ...]  # outermost first: a condition is computed only if those before it are met
_Inputs = Callable[[Parameters], Sequence[tuple[Parameters, int]]]


def find_guards(steps: Sequence[Parameters], inputs_of: _Inputs) -> Mapping[Parameters, Guard]:
    """Returns the guard of each operator that does not always run. `steps` has every writer before its readers."""
    guards: dict[Parameters, Guard] = {}

    def need(node: Parameters, guard: Guard) -> None:
        guards[node] = tuple(condition for condition in guards.get(node, guard) if condition in guard)

    def gated(node: Parameters) -> Guard:
        """Returns the conditions of a gate, after those of the gates that lead to it."""
        if not isinstance(node, GateParameters):
            return ()
        condition, (source, _) = inputs_of(node)
        return (*gated(source), Condition(condition, node.opens_on))

    for node in reversed(steps):
        inputs = inputs_of(node)
        if node.has_effect or node.state_updates() or node not in guards:
            gates = (gated(source) for source, _ in inputs if node.is_operator)  # an output is always written
            need(node, max(gates, key=len, default=()))
        for index, (source, _) in enumerate(inputs):
            guard = guards[node]
            if isinstance(node, MergeParameters) and index:
                guard = tuple(dict.fromkeys((*guard, Condition(inputs[0], index == 1))))
            elif isinstance(node, GateParameters) and not index:
                guard = gated(node)[:-1]
            need(source, guard)
    return {node: guard for node, guard in guards.items() if guard and node.is_operator}
