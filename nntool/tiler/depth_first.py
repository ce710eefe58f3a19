"""Chooses the runs of tasks that work depth-first, so that their large tensors never exist whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from nntool.tiler.access import Buffer, round_up
from nntool.tiler.in_place import overwritable_input
from nntool.tiler.primitives.copies import copy
from nntool.tiler.program import Group, Lines, Program, Stripes, Task
from nntool.tiler.stripes import Link, Striper, Striping

_LONGEST_GROUP = 16
_MOST_STRIPES = 256  # thinner ones cost more in calls than they save
_EXCESS_BYTES_PER_CALL = 1500  # moving this much to and from L3 takes about as long as a call in a stripe


class _Option(NamedTuple):
    tasks: range
    bytes: int
    striping: Striping | None

    @property
    def calls(self) -> int:
        return self.striping.count * len(self.tasks) if self.striping else 0


class Grouping:
    """Every way to run each stretch of a program. `scratch` is what each task needs beside the tensors."""

    def __init__(self, program: Program, scratch: Sequence[int]) -> None:
        self._program, self._scratch = program, scratch
        self._striper = Striper(program)
        self._live = program.live_bytes()
        self._born = [0] * len(self._live)
        for buffer, lifetime in program.lifetimes.items():
            self._born[lifetime.start] += program.size(buffer)
        self._options = [list(self._options_from(first)) for first in range(len(program.tasks))]

    def least_peak(self) -> int:
        peaks = [0] * (len(self._options) + 1)
        for first in reversed(range(len(self._options))):
            peaks[first] = min(max(option.bytes, peaks[option.tasks.stop]) for option in self._options[first])
        return peaks[0]

    def within(self, room: int, *, may_spill: bool = False) -> Program:
        """The fewest extra calls that keep the peak within `room`, or as low as it can be.

        With `may_spill`, bytes beyond `room` go to L3, and groups are made only where they are cheaper than that.
        """
        room = room if may_spill else max(room, self.least_peak())

        def cost(option: _Option) -> float:
            excess = max(option.bytes - room, 0)
            return option.calls + (excess / _EXCESS_BYTES_PER_CALL if may_spill or not excess else float("inf"))

        costs, choices = [0.0] * (len(self._options) + 1), {}
        for first in reversed(range(len(self._options))):
            choices[first] = best = min(
                self._options[first], key=lambda option: cost(option) + costs[option.tasks.stop]
            )
            costs[first] = cost(best) + costs[best.tasks.stop]
        chosen, first = [], 0
        while first < len(self._options):
            chosen.append(choices[first])
            first = choices[first].tasks.stop
        return self._grouped(chosen)

    def _options_from(self, first: int) -> Iterator[_Option]:
        program, striper = self._program, self._striper
        reused = overwritable_input(program, first)
        saved = program.size(reused) if reused else 0
        yield _Option(range(first, first + 1), self._live[first] - saved + self._scratch[first], None)

        links: list[Link] = []
        for last in range(first, min(first + _LONGEST_GROUP, len(program.tasks))):
            if last not in striper.axes or (more := striper.links(last, first)) is None:
                return
            links += more
            tasks = range(first, last + 1)
            if links and (advances := striper.smallest_advances(tasks, links)):
                yield from self._stripe_heights(tasks, links, advances)

    def _stripe_heights(self, tasks: range, links: list[Link], smallest: dict[int, int]) -> Iterator[_Option]:
        whole = self._live[tasks.start] + sum(self._born[tasks.start + 1 : tasks.stop])
        whole += max(self._scratch[tasks.start : tasks.stop])
        most = max(self._striper.axes[index].size // advance for index, advance in smallest.items())
        factor = 1
        while 2 * factor <= most:
            if most <= _MOST_STRIPES * factor:
                striping = self._striper.striping(
                    tasks, links, {index: factor * each for index, each in smallest.items()}
                )
                saved = sum(self._program.size(buffer) - round_up(each.size) for buffer, each in striping.lines.items())
                if whole - saved >= max(self._live[tasks.start : tasks.stop]):
                    return
                yield _Option(tasks, whole - saved, striping)
            factor *= 2

    def _grouped(self, chosen: list[_Option]) -> Program:
        tasks: list[Task] = []
        groups: list[Group] = []
        lines: dict[Buffer, Lines] = {}
        for option in chosen:
            if option.striping is None:
                tasks.append(self._program.tasks[option.tasks.start])
                continue
            first = len(tasks)
            for index in option.tasks:
                task = self._program.tasks[index]
                if (output := task.primitive.operand("output").buffer) in option.striping.lines:
                    tasks += _keep_lines(task, output, option.striping.lines[output])
                tasks.append(replace(task, stripes=option.striping.tasks[index]))
            groups.append(Group(range(first, len(tasks)), option.striping.count))
            lines |= option.striping.lines
        return replace(self._program, tasks=tasks, groups=tuple(groups), lines=lines)


def _keep_lines(writer: Task, buffer: Buffer, lines: Lines) -> list[Task]:
    """Moves the lines that are still needed to the front of their buffer, in pieces that do not overlap.

    A ring would save these copies, but every kernel would have to wrap around.
    """
    move, kept = copy(buffer, [buffer.size], 1, buffer, [1]), lines.size - lines.advance
    pieces = ((lines.first + start, min(lines.advance, kept - start)) for start in range(0, kept, lines.advance))
    return [
        Task(writer.node, move, Stripes("item", first, lines.advance, length, reads_last_stripe=True))
        for first, length in pieces
    ]
