"""Finds the way to run a program within its budgets: all in L2, depth-first, or with external memory."""

import functools
from collections.abc import Hashable, Iterator

from nntool.errors import BudgetError, ShortfallError
from nntool.options import Budget
from nntool.targets import TARGETS
from nntool.targets.target import ADDRESSABLE_BYTES
from nntool.tiler.aliasing import work_in_place
from nntool.tiler.depth_first import Grouping
from nntool.tiler.external import Divider
from nntool.tiler.flash_cache import FlashPlacer
from nntool.tiler.placement import Placement, Placer
from nntool.tiler.program import Program
from nntool.tiler.tiling import least_l1_bytes

_WORTH_EXTERNAL_RAM = 0.03  # the share of the cycles that a plan must save to need it
_SMALL_LINKED_SHARE = 1 / 8  # of the spare L2: for small constants, which cost more to fetch than to keep


def place_within_budgets(program: Program, budget: Budget, placer: Placer) -> Placement:
    """Returns the best placement that fits, or raises `BudgetError` with the smallest budget that works."""
    _require_l1(program, budget)
    search = _Search(program, budget, placer)
    if budget.optimize == "speed" and (plain := search.plain_if_it_fits()):
        return plain
    placements = list(search.candidates())
    if budget.target.is_tiled and not any(_fits(option, budget) for option in placements):
        placements += search.without_l3()
    fitting = [option for option in placements if _fits(option, budget)]
    if not fitting:
        raise search.refusal(placements)
    if budget.optimize == "memory" and budget.target.flash_cache:
        return min(fitting, key=lambda option: (option.l2_total, option.cost))
    if budget.optimize == "memory":
        return min(fitting, key=lambda option: (option.tensor_bytes + option.l3_bytes, option.cost))
    # L2 and L3 may each have their peak at another time. Splitting should not take more RAM than one memory would.
    unsplit = max(program.live_bytes())

    def takes_more(placement: Placement) -> bool:
        return placement.l3_bytes > 0 and placement.tensor_bytes + placement.l3_bytes > unsplit

    def rank(placement: Placement) -> tuple[bool, float]:
        return takes_more(placement), placement.cost * (1 + _WORTH_EXTERNAL_RAM * (placement.l3_bytes > 0))

    best = min(fitting, key=rank)
    for most_tensor_bytes in (unsplit - best.l3_bytes, 0):  # fewer tensors in L2, and then none
        if takes_more(best):
            retries = search.with_external_memory(best.program, most_tensor_bytes=most_tensor_bytes)
            best = min([best, *(option for option in retries if _fits(option, budget))], key=rank)
    return best


def _fits(placement: Placement, budget: Budget) -> bool:
    return placement.l2_total <= budget.l2 and placement.l3_bytes <= budget.l3


def _variant(program: Program) -> Hashable:
    return program.groups, program.meant_for_l1


class _Search:
    """Places variants of a program: the plain one has no depth-first groups, and the leanest has the lowest peak."""

    def __init__(self, program: Program, budget: Budget, placer: Placer) -> None:
        self._program, self._budget, self._placer = program, budget, placer
        self._dividers: dict[tuple[Hashable, int], Divider] = {}
        self._plain = work_in_place(program)
        self._linked = sum(map(program.size, program.constants())) if budget.target.constants_in_l2 else 0

    @functools.cached_property
    def _grouping(self) -> Grouping:
        scratch = [self._placer.scratch_in_l2(task) for task in self._program.tasks]
        return Grouping(self._program, scratch, self._budget)

    @functools.cached_property
    def _leanest(self) -> Program:
        return work_in_place(self._grouping.within(0))

    @functools.cached_property
    def _plain_placement(self) -> Placement:
        return self._placer.place(self._plain)

    def _divider(self, program: Program, most_tensor_bytes: int = ADDRESSABLE_BYTES) -> Divider:
        """Returns the divider of a variant, which differs from the others only in its groups."""
        key = _variant(program), most_tensor_bytes
        if key not in self._dividers:
            self._dividers[key] = Divider(program, self._budget, most_tensor_bytes)
        return self._dividers[key]

    def plain_if_it_fits(self) -> Placement | None:
        if self._linked > self._budget.l2:
            return None
        return self._plain_placement if self._plain_placement.l2_total <= self._budget.l2 else None

    def candidates(self) -> Iterator[Placement]:
        """Yields the placements worth comparing, whether or not they fit."""
        budget = self._budget
        divider = self._divider(self._plain) if budget.target.is_tiled else None
        may_go_external = divider is not None and divider.least_bytes <= budget.l2
        if divider and may_go_external and budget.optimize == "speed" and not divider.spills():
            # Only constants do not fit, which depth-first cannot mend.
            yield from self.with_external_memory(self._plain)
            return

        grouping, leanest = self._grouping, self._leanest
        if self._linked <= budget.l2 or not may_go_external or not budget.l3:
            programs = [self._plain, leanest]
            if budget.optimize == "speed":
                programs.append(work_in_place(grouping.within(budget.l2 - self._linked)))
            if budget.target.flash_cache:
                programs.append(work_in_place(grouping.within(budget.l2)))
            beside_flash = FlashPlacer(budget)
            for program in self._distinct(programs):
                yield (resident := self._placer.place(program) if program.groups else self._plain_placement)
                if budget.target.is_tiled:
                    yield self._placer.place(program, at_any_cost=True)
                elif budget.target.flash_cache:
                    yield from beside_flash.placements(resident)
        if divider and may_go_external:
            room = divider.tensor_room()
            grouped = [
                work_in_place(grouping.within(room, may_spill=True, counts_on_l1=budget.optimize == "speed")),
                work_in_place(grouping.within(room)),
            ]
            if room < 2 * budget.l1:  # then much of what lies beyond it may stay in L1
                grouped += [work_in_place(grouping.within(room + budget.l1 // share)) for share in (1, 2)]
            placements = self.with_external_memory(*self._distinct(grouped))
            # Neither extreme is likely to beat a plan that moves no tensor but its terminals through L3.
            if budget.optimize == "memory" or not any(_fits(p, budget) and not p.spills for p in placements):
                tried = list(map(_variant, grouped))
                extremes = [self._plain, work_in_place(grouping.within(room, may_spill=True)), leanest]
                extremes = [program for program in extremes if _variant(program) not in tried]
                placements += self.with_external_memory(*self._distinct(extremes))
            yield from placements

    def _distinct(self, programs: list[Program]) -> list[Program]:
        """Drops the variants that repeat, and those whose moves of lines need a few more bytes of L1 than there are."""
        by_groups = {_variant(program): program for program in programs}
        return [option for option in by_groups.values() if _l1_need(option, self._budget)[0] <= self._budget.l1]

    def with_external_memory(self, *programs: Program, most_tensor_bytes: int = ADDRESSABLE_BYTES) -> list[Placement]:
        """Returns placements that leave constants in flash, and tensors in external RAM, as L2 requires."""
        place = functools.partial(self._placer.place, at_any_cost=self._budget.optimize == "memory")
        dividers = {index: self._divider(program, most_tensor_bytes) for index, program in enumerate(programs)}
        divisions = {
            index: divider.divide(linked_share=_SMALL_LINKED_SHARE)
            for index, divider in dividers.items()
            if divider.least_bytes <= self._budget.l2
        }
        firsts = {index: place(programs[index], division) for index, division in divisions.items()}
        placements = list(firsts.values())
        for index, first in firsts.items():
            # Linked constants never need the bus, which may be too slow to bring them all in time.
            if first.cost <= min(other.cost for other in firsts.values()) * (1 + _WORTH_EXTERNAL_RAM):
                division = dividers[index].divide(first.tensor_bytes)
                if division.external != divisions[index].external:
                    placements.append(place(programs[index], division))
        return placements

    def without_l3(self) -> Iterator[Placement]:
        """Yields the least L2 that does without external RAM, and then uses of what is left over."""
        for program in self._distinct([self._plain, self._leanest]):
            divider = self._divider(program)
            yield (least := self._placer.place(program, divider.without_l3(), at_any_cost=True))
            spare = self._budget.l2 - least.l2_total
            for share in (spare, spare // 2) if spare > 0 else ():
                yield self._placer.place(program, divider.without_l3(share), at_any_cost=True)

    def refusal(self, placements: list[Placement]) -> BudgetError:
        budget = self._budget
        if budget.l3 and (within_l2 := [option for option in placements if option.l2_total <= budget.l2]):
            return _l3_refusal(min(within_l2, key=lambda option: option.l3_bytes), budget)
        within_l3 = (option for option in placements if option.l3_bytes <= budget.l3)
        smallest = min(within_l3, key=lambda option: option.l2_total)
        needed, name = smallest.l2_total, smallest.peak.step if smallest.peak else "the input"
        if budget.l3 and budget.target.is_tiled and (divider := self._divider(self._plain)).least_bytes < needed:
            needed = divider.least_bytes
            name = name if divider.hardest_task is None else self._plain.tasks[divider.hardest_task].node.name
        error, target = ShortfallError(level="l2", needed=needed, budget=budget.l2, node=name), budget.target
        if target.code_in_l2 and needed > target.l2.capacity - target.code_in_l2.least_bytes:
            remedy = "make the layer smaller" if budget.l3 or not target.l3.capacity else "allow some {l3}"
            error.advice = f"it needs {needed} there, which is more than {target.title} has beside the code; {remedy}"
        elif needed > target.l2.usable:
            remedy = "make the layer's input or its channels smaller, and quantize any float tensors"
            error.advice = f"it needs {needed} there, and {target.title} has {target.l2.usable} for a network; {remedy}"
        if calls := [task for task in self._program.tasks if task.kernel.calls_user_code]:
            sizes = ((sum(operand.item for operand in task.kernel.operands), task.node.name) for task in calls)
            size, caller = max(sizes)
            error.remark = f"the registered function of {caller} needs its whole tensors there, {size} bytes; "
        return error


def _l1_need(program: Program, budget: Budget) -> tuple[int, str]:
    needs = ((least_l1_bytes(task.at_once, budget), task.node.name) for task in program.tasks)
    return max(needs, key=lambda need: need[0], default=(0, ""))


def _require_l1(program: Program, budget: Budget) -> None:
    needed, name = _l1_need(program, budget)
    if needed > budget.l1:
        error = ShortfallError(level="l1", needed=needed, budget=budget.l1, node=name)
        if needed > budget.target.l1.usable:
            untiled = " or ".join(target.name for target in TARGETS.values() if not target.is_tiled)
            error.cause = f"{name} does not fit in L1"
            error.advice = (
                f"its smallest tile needs {needed} bytes, which is more than {budget.target.title} has; "
                f"make the layer smaller, or use {untiled}"
            )
        raise error


def _l3_refusal(smallest: Placement, budget: Budget) -> BudgetError:
    needed, name = smallest.l3_bytes, smallest.peak.step if smallest.peak else "the input"
    advice = "with this {l2}, the smallest budget that works is {option}"
    if needed > budget.target.l3.usable:
        advice = f"it needs {needed} there, which is more than the external RAM has; make the layer smaller"
    return ShortfallError(level="l3", needed=needed, budget=budget.l3, node=name, advice=advice)
