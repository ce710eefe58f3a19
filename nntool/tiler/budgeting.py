"""Finds the way to run a program within its budgets: all in L2, depth-first, or with external memory."""

from collections.abc import Iterator

from nntool.errors import BudgetError
from nntool.tiler.depth_first import Grouping
from nntool.tiler.external import Divider
from nntool.tiler.in_place import work_in_place
from nntool.tiler.placement import Placement, Placer
from nntool.tiler.program import Program
from nntool.tiler.target import GAP8_L1_BYTES, GAP8_L2_CAPACITY, GAP8_L3_CAPACITY, LEAST_CODE_BYTES, Target
from nntool.tiler.tiling import least_bytes


def place_within_budgets(program: Program, target: Target) -> Placement:
    """Raises `BudgetError` with the smallest budget that works."""
    _require_l1(program, target)
    search = _Search(program, target)
    if target.optimize == "speed" and (plain := search.plain_if_it_fits()):
        return plain
    placements = list(search.candidates())
    within_l2 = [each for each in placements if each.l2_total <= target.l2]
    if not within_l2:
        raise search.l2_refusal(min(placements, key=lambda each: each.l2_total))
    within_l3 = [each for each in within_l2 if each.l3_bytes <= target.l3]
    if not within_l3:
        raise _l3_refusal(min(within_l2, key=lambda each: each.l3_bytes), target)
    if target.optimize == "memory":
        return min(within_l3, key=lambda each: (each.tensor_bytes + each.l3_bytes, each.cost))
    # L2 and L3 may each have their peak at another time. Splitting should not take more RAM than one memory would.
    unsplit = max(program.live_bytes())
    return min(
        within_l3, key=lambda each: (each.l3_bytes > 0 and each.tensor_bytes + each.l3_bytes > unsplit, each.cost)
    )


class _Search:
    def __init__(self, program: Program, target: Target) -> None:
        self._program, self._target = program, target
        self._placer = Placer(target)
        self._plain = work_in_place(program)
        self._linked = 0 if target.is_flat else sum(program.size(buffer) for buffer in program.constants())

    def plain_if_it_fits(self) -> Placement | None:
        if self._linked > self._target.l2:
            return None
        placement = self._placer.place(self._plain)
        return placement if placement.l2_total <= self._target.l2 else None

    def candidates(self) -> Iterator[Placement]:
        target = self._target
        divider = None if target.is_flat else Divider(self._plain, target)
        may_stream = divider is not None and divider.least_bytes <= target.l2
        if divider and may_stream and target.optimize == "speed" and not divider.spills():
            yield from self._streaming(self._plain)  # only constants do not fit, which depth-first cannot mend
            return

        scratch = [self._placer.flat_scratch(task) if target.is_flat else 0 for task in self._program.tasks]
        grouping = Grouping(self._program, scratch)
        leanest = work_in_place(grouping.within(0))
        if self._linked <= target.l2 or not may_stream:
            programs = [self._plain, leanest]
            if target.optimize == "speed":
                programs.append(work_in_place(grouping.within(target.l2 - self._linked)))
            for program in self._distinct(programs):
                yield self._placer.place(program)
                if not target.is_flat:
                    yield self._placer.place(program, at_any_cost=True)
        if divider and may_stream:
            programs = [self._plain, work_in_place(grouping.within(divider.tensor_room(), may_spill=True))]
            for program in self._distinct([*programs, leanest]):
                yield from self._streaming(program)

    def _distinct(self, programs: list[Program]) -> list[Program]:
        """A stripe has tiles no smaller than the whole's, but its moves of lines may need a few bytes of L1."""
        by_groups = {program.groups: program for program in programs}
        return [each for each in by_groups.values() if _l1_need(each, self._target)[0] <= self._target.l1]

    def _streaming(self, program: Program) -> Iterator[Placement]:
        divider = Divider(program, self._target)
        if divider.least_bytes <= self._target.l2:
            at_any_cost = self._target.optimize == "memory"
            yield (first := self._placer.place(program, divider.divide(), at_any_cost=at_any_cost))
            # Tensors that stayed in L1, and staging that was not needed, leave room for more constants.
            if first.flash and (spare := self._target.l2 - first.l2_total) > self._target.l2 // 16:
                yield self._placer.place(program, divider.divide(spare), at_any_cost=at_any_cost)

    def l2_refusal(self, smallest: Placement) -> BudgetError:
        target = self._target
        needed, name = smallest.l2_total, smallest.peak.step if smallest.peak else "the input"
        if not target.is_flat and (divider := Divider(self._plain, target)).least_bytes < needed:
            needed = divider.least_bytes
            name = name if divider.hardest_task is None else self._plain.tasks[divider.hardest_task].node.name
        advice = f"the smallest budget that works is --l2 {needed}"
        if target.port == "gap8" and needed > GAP8_L2_CAPACITY - LEAST_CODE_BYTES:
            advice = f"it needs {needed} there, which is more than GAP8 has beside the code; make the layer smaller"
        return BudgetError(f"{name} does not fit in {target.l2} bytes of L2: {advice}", "l2", needed)


def _l1_need(program: Program, target: Target) -> tuple[int, str]:
    needs = ((least_bytes(task.at_once, target.cores), task.node.name) for task in program.tasks if not target.is_flat)
    return max(needs, key=lambda need: need[0], default=(0, ""))


def _require_l1(program: Program, target: Target) -> None:
    needed, name = _l1_need(program, target)
    if needed > GAP8_L1_BYTES:
        advice = "make the layer smaller, or use rv32"
        raise BudgetError(
            f"{name} does not fit in L1: its smallest tile needs {needed} bytes, which is more than GAP8 has; {advice}",
            "l1",
            needed,
        )
    if needed > target.l1:
        raise BudgetError(
            f"{name} does not fit in {target.l1} bytes of L1: the smallest budget that works is --l1 {needed}",
            "l1",
            needed,
        )


def _l3_refusal(smallest: Placement, target: Target) -> BudgetError:
    needed, name = smallest.l3_bytes, smallest.peak.step if smallest.peak else "the input"
    advice = f"with this --l2, the smallest budget that works is --l3 {needed}"
    if needed > GAP8_L3_CAPACITY:
        advice = f"it needs {needed} there, which is more than the HyperRAM has; make the layer smaller"
    return BudgetError(f"{name} does not fit in {target.l3} bytes of L3: {advice}", "l3", needed)
