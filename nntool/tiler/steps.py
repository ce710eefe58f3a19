"""Turns a placement into the plan's steps: one for each task, or for each group of tasks that run depth-first."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from nntool.options import Budget
from nntool.tiler.expr import Value, Variable, bounds, combine, maximum, minimum
from nntool.tiler.kernel import Buffer, Span
from nntool.tiler.placement import Address, Placement
from nntool.tiler.plan import Action, Barrier, Branch, Let, Loop, Part, Space, Step, TiledTask, Transfer, View, Wait
from nntool.tiler.program import Group, Task
from nntool.tiler.schedule import Home, Schedule, when

_WARM_STEPS = 6  # for which a kernel stays in the instruction cache, roughly


class Steps:
    """Steps builds a plan's steps. `homes` has the address of each storage buffer and each constant."""

    def __init__(self, placement: Placement, homes: Mapping[Buffer, Address], budget: Budget) -> None:
        self._program, self._layouts, self._homes = placement.program, placement.layouts, homes
        self._target = budget.target
        self._prefetched: defaultdict[int, list[int]] = defaultdict(list)  # the tasks whose constants each one starts
        for index, layout in enumerate(self._layouts):
            if layout.prefetched:
                self._prefetched[index - layout.lead].append(index)
        # A node's work counts once, however many tasks it has.
        last_tasks = {task.node: index for index, task in enumerate(self._program.tasks)}
        self._macs = Counter({index: node.compute_load() for node, index in last_tasks.items()})

    def build(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        is_fetching = False
        for index in range(len(self._program.tasks)):
            if (group := self._program.group_of.get(index)) is None:
                step = self._task_step(index)
            elif index == group.tasks.start:
                step = self._group_step(group)
            else:
                continue
            step = self._guarded(step, self._program.tasks[index])
            steps.append(replace(step, body=(Wait(is_external=True), *step.body)) if is_fetching else step)
            is_fetching = bool(self._layouts[index].fetches)
        if steps:
            steps[-1] = replace(steps[-1], body=(*steps[-1].body, *self._meet(-1)))
        return tuple(steps)

    def _guarded(self, step: Step, task: Task) -> Step:
        """Puts a step under its guard. The cores meet first, since the step before may still be writing a flag."""
        body = step.body
        for flag in reversed(task.guard):
            space, offset = self._homes[self._program.storage(flag.buffer)]
            body = (Branch(flag, View(space, offset + flag.offset, (1,), (1,)), body),)
        meet: list[Action] = [Wait(), Barrier()] if self._target.is_tiled else [Barrier()]
        return replace(step, body=(*meet, *body), guard=task.guard) if task.guard else step

    def _meet(self, index: int) -> list[Action]:
        if self._target.is_tiled:
            drains_l2 = self._layouts[index].tiling.is_l2_bound and "shared_cache" in self._target.features
            return [Wait(drains_l2=drains_l2), Barrier()]
        return [Wait(is_external=True), Barrier()] if self._layouts[index].slots else [Barrier()]

    def _task_step(self, index: int) -> Step:
        node, schedule = self._program.tasks[index].node, self._schedule(index)
        body = schedule.actions(self._prefetch(index), self._meet(index), self._fetches(index))
        cycles, tasks = self._cycles(index), (self._tiled(index),)
        operator = self._program.tasks[index].kernel.operator or node.op_name
        return Step(node.name, operator, self._macs[index], schedule.most_tiles, cycles, tuple(body), tasks)

    def _prefetch(self, index: int) -> list[Action]:
        """Long loads start last, since the cold code that starts another would wait for them."""
        starts = (action for later in self._prefetched[index] for action in self._schedule(later).prefetch())
        return sorted(starts, key=_loaded_bytes)

    def _fetches(self, index: int) -> list[Transfer]:
        """Returns the transfers that bring later tasks' constants to L2 during this one."""
        transfers = []
        for copy, start, size in self._layouts[index].fetches:
            ends = self._homes[copy.buffer], (Space.L2, copy.offset)
            transfers.append(Transfer(*(View(space, base + start, (1, size), (size, 1)) for space, base in ends)))
        return transfers

    def _tiled(self, index: int) -> TiledTask:
        task, tiling = self._program.tasks[index], self._layouts[index].tiling
        lengths = {name: (tiling.tile[name], axis.size) for name, axis in task.kernel.axes.items()}
        split = {name: (tile, whole) for name, (tile, whole) in lengths.items() if tile < whole}
        cycles, waits = (round(count * self._program.repeats(index)) for count in (tiling.cycles, tiling.flash_waits))
        return TiledTask(task.node.name, split, tiling.overlapped, cycles, waits)

    def _cycles(self, index: int) -> int:
        """A tiling is priced alone. In its place, its kernel may be in the cache already."""
        tasks = self._program.tasks[max(index - _WARM_STEPS, 0) : index + 1]
        *recent, kernel = (task.kernel.code_key for task in tasks)
        return self._layouts[index].tiling.cycles - self._target.overheads.cold_kernel * (kernel in recent)

    def _group_step(self, group: Group) -> Step:
        stripe = Variable(0, group.stripes - 1, "stripe")
        body = [action for index in group.tasks for action in self._stripe_of(index, stripe)]
        nodes = list(dict.fromkeys(self._program.tasks[index].node for index in group.tasks))
        macs = sum(self._macs[index] for index in group.tasks)
        tasks = tuple(map(self._tiled, group.tasks))
        cycles = sum(task.estimated_cycles for task in tasks)
        fetches = self._fetches(group.tasks.start)
        start = [*self._meet(group.tasks.start), *fetches] if fetches else []
        actions = *start, Loop(stripe, group.stripes, tuple(body))
        return Step(f"{nodes[0].name}..{nodes[-1].name}", "depth_first", macs, group.stripes, cycles, actions, tasks)

    def _stripe_of(self, index: int, stripe: Variable) -> list[Action]:
        task = self._program.tasks[index]
        assert task.stripes is not None
        axis, longest = task.stripes.axis, task.at_once.axes[task.stripes.axis].size
        size, origin = task.kernel.axes[axis].size, stripe * task.stripes.advance + task.stripes.first
        end = origin + task.stripes.length
        has_work = combine("&&", combine(">=", end, 1), combine("<", origin, size))
        begin, count = Variable(0, size - 1, "begin"), Variable(1, longest, "count")
        lets: list[Action] = [Let(begin, maximum(origin, 0)), Let(count, minimum(end, size) - begin)]
        schedule = self._schedule(index, stripe, {axis: Span(begin, count if longest > 1 else 1)})
        name = f"the lines kept of {task.node.name}" if task.stripes.reads_last_stripe else task.node.name
        number = index - self._program.group_of[index].tasks.start
        prefetch, meet = self._prefetch(index), self._meet(index)
        part = Part(name, number, stripe, (*lets, *schedule.actions(prefetch, meet)))
        is_idle = combine(">=", maximum(0 - end, origin - size), 0)
        return [*when(has_work, [part]), *when(is_idle, prefetch and [*meet, *prefetch])]

    def _schedule(self, index: int, stripe: Value = 0, part: Mapping[str, Span] | None = None) -> Schedule:
        task = self._program.tasks[index]
        homes = {
            operand.name: self._home(task, operand.buffer, operand.is_read, stripe) for operand in task.kernel.operands
        }
        layout = self._layouts[index]
        homes |= {name: (Space.L2, copy.offset) for name, copy in layout.copies.items() if name not in layout.staging}
        return Schedule(task.kernel, layout, homes, part or {}, self._target)

    def _home(self, task: Task, buffer: Buffer, is_read: bool, stripe: Value) -> Home:
        """Returns where the buffer's first byte would be, which for a line buffer is mostly before its memory."""
        space, offset = self._homes[self._program.storage(buffer)]
        if (lines := self._program.lines.get(buffer)) is None:
            return space, offset
        is_behind = is_read and task.stripes is not None and task.stripes.reads_last_stripe
        return space, offset - lines.first + is_behind * lines.advance - stripe * lines.advance


def _loaded_bytes(action: Action) -> int:
    if not isinstance(action, Transfer) or action.is_external:
        return 0
    return math.prod(bounds(size)[1] for size in action.source.shape)
