"""Charts each memory as address against time, which is counted in the plan's tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from nntool.options import Budget
from nntool.targets.target import ADDRESSABLE_BYTES
from nntool.tiler.plan import Occupant, Plan, Space

_SPACES = {"l1": Space.L1, "l2": Space.L2, "l3": Space.L3}
_FARTHEST_BUDGET = 3  # times what is used: a larger one would flatten the chart


@dataclass(frozen=True)
class Level:
    """A Level is one memory: its budget, and what occupies it when."""

    name: str
    used: int
    budget: int | None
    occupants: Sequence[Occupant]
    live: Sequence[int]  # bytes, by task

    @property
    def peak_task(self) -> int:
        return self.live.index(max(self.live))

    @property
    def topmost(self) -> tuple[Occupant, int]:
        """Returns the occupant that ends highest, and so sets the peak, with the fullest task of its life."""

        def rank(pair: tuple[Occupant, int]) -> tuple[bool, int, int]:
            occupant, task = pair
            comes_and_goes = len(occupant.tasks) < len(self.live)  # what is always there only adds to the peak
            return comes_and_goes, occupant.offset + occupant.size, self.live[task]

        pairs = ((occupant, task) for occupant in self.occupants for task in occupant.tasks if task < len(self.live))
        return max(pairs, key=rank)

    def held_during(self, task: int) -> list[tuple[tuple[str, str], int]]:
        """Returns the bytes by name and use, the most first."""
        sizes = Counter[tuple[str, str]]()
        for occupant in self.occupants:
            if task in occupant.tasks:
                sizes[occupant.name, occupant.use] += occupant.size
        return sizes.most_common()

    @property
    def is_over(self) -> bool:
        return self.budget is not None and self.used > self.budget

    @property
    def highest(self) -> int:
        """Returns the last address worth drawing."""
        return max(self.used, self.budget) if self.budget and self.budget <= _FARTHEST_BUDGET * self.used else self.used


def levels_of(plan: Plan, asked: Budget) -> list[Level]:
    """Returns a plan's memories with the budgets `asked` for, which a plan that explains a refusal exceeds."""
    tasks = max(plan.tasks, 1)
    occupants = list(plan.occupants)
    if linked := plan.memory["l2"] - plan.l2_bytes:
        occupants.append(Occupant("weights and tables", "constants", Space.L2, plan.l2_bytes, linked, range(tasks)))
    levels = []
    for name in _SPACES if plan.target.is_tiled else ("l2",):
        own = [occupant for occupant in occupants if occupant.space is _SPACES[name] and occupant.size]
        budget = getattr(asked, name)
        raised = getattr(plan.budget, name)  # to what the refusal names, of which a plan may leave a few bytes unused
        used = raised if raised > budget else plan.memory[name]
        levels.append(Level(name, used, None if budget == ADDRESSABLE_BYTES else budget, own, _live(own, tasks)))
    return levels


def _live(occupants: Sequence[Occupant], tasks: int) -> list[int]:
    changes = [0] * (tasks + 2)
    for occupant in occupants:
        changes[occupant.tasks.start] += occupant.size
        changes[occupant.tasks.stop] -= occupant.size
    return list(accumulate(changes[:tasks]))
