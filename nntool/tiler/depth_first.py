"""Chooses the runs of tasks that work depth-first, in stripes, so that their large tensors never exist whole.

Nothing here knows about images. A task walks its outermost axis, which reads and writes rising ranges of bytes. Each
task advances at the rate that its readers consume, and leads them by what their windows need. Nothing is done twice.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from nntool.options import Budget
from nntool.tiler.aliasing import overwritable_input
from nntool.tiler.kernel import Axis, Buffer, Extent, Kernel, Operand, ceil_div, round_up
from nntool.tiler.program import Group, Lines, Program, Stripes, Task

_LONGEST_GROUP = 16
_MOST_STRIPES = 256  # thinner ones cost more in calls than they save
_CALL_CYCLES = 1300  # that a layer takes to start again in a stripe
# What the cores lose, beyond what the transfers hide, for each byte of a tensor:
_L3_BYTE_CYCLES = 1  # that goes to L3 and back
_L2_BYTE_CYCLES = 0.27  # that goes to L2 and back
_L2_LINE_CYCLES, _L1_LINE_CYCLES = 0.6, 0.15  # that is moved to the front of its line buffer
_USABLE_L1_SHARE = 0.96  # for a group's tensors and one layer's constants; the rest is for tiles and scratch


class _Walk(NamedTuple):
    """A _Walk says which bytes of an operand each index of the striped axis touches."""

    extent: Extent
    offset: int
    window: int  # places
    entry: int  # bytes

    @property
    def entries(self) -> Fraction:
        """Returns how far an index moves it on, which is less than one entry where a resize enlarges."""
        return Fraction(self.extent.step, self.extent.per)

    def start(self, index: int, place: int = 0) -> int:
        extent = self.extent
        return self.offset + (index * extent.step - extent.pad + place) // extent.per * extent.stride

    def stop(self, index: int) -> int:
        return self.start(index, self.window - 1) + self.entry


class _Link(NamedTuple):
    writer: int
    reader: int
    buffer: Buffer
    written: int  # bytes for each of the writer's indexes
    read: _Walk


@dataclass(frozen=True)
class _Striping:
    count: int
    tasks: dict[int, Stripes]
    lines: dict[Buffer, Lines]


class _Striper:
    """A _Striper works out the stripes and line buffers for tasks that can stop and go on along one axis."""

    def __init__(self, program: Program) -> None:
        self._program = program
        # Stripes would mix the reads of a tensor's old values with its update.
        kernels = {i: task.kernel for i, task in enumerate(program.tasks) if program.updated.isdisjoint(task.tensors())}
        self.axes = {index: axis for index, kernel in kernels.items() if (axis := _striped_axis(kernel))}
        written = [(o.buffer, i) for i, task in enumerate(program.tasks) for o in task.kernel.operands if o.is_written]
        self._last_writer, self._writer_counts = dict(written), Counter(buffer for buffer, _ in written)
        self._terminals = program.terminals()

    def links(self, reader: int, first: int) -> list[_Link] | None:
        """Returns what a task reads from those since `first`, or None if it cannot take that in stripes."""
        links = []
        kernel = self._program.tasks[reader].kernel
        for operand in kernel.operands:
            writer = self._last_writer.get(operand.buffer, -1)
            if operand.is_written or writer < first:
                continue
            if writer >= reader or self._writer_counts[operand.buffer] > 1:
                return None
            source = self._program.tasks[writer].kernel
            written = _walk(source, source.operand("output"), self.axes[writer])
            read = _walk(kernel, operand, self.axes[reader])
            row = operand.buffer.size / self.axes[writer].size
            if read is None or written is None or written.extent.per > 1:
                return None
            if (written.start(0), written.stop(0), written.start(1)) != (0, row, row):
                return None
            links.append(_Link(writer, reader, operand.buffer, int(row), read))
        return links

    def smallest_advances(self, tasks: range, links: list[_Link]) -> dict[int, int] | None:
        """Returns the fewest indexes a stripe that keep all tasks in step, or None if the links do not fix them."""
        rates = {tasks[-1]: Fraction(1)}
        for _ in tasks:
            for link in reversed(links):
                ratio = link.read.entries * link.read.extent.stride / link.written
                if link.reader in rates:
                    needed = rates[link.reader] * ratio
                    if rates.setdefault(link.writer, needed) != needed:
                        return None
                if link.writer in rates:
                    rates.setdefault(link.reader, rates[link.writer] / ratio)
            if len(rates) == len(tasks):
                entries = (rates[link.reader] * link.read.entries for link in links)
                scale = math.lcm(*(rate.denominator for rate in (*rates.values(), *entries)))
                return {index: int(rate * scale) for index, rate in rates.items()}
        return None

    def striping(self, tasks: range, links: list[_Link], advances: dict[int, int]) -> _Striping:
        """Returns where each task starts, and the line buffers that this takes."""
        firsts, lines = {}, {}
        for index in reversed(tasks):
            advance, readers = advances[index], [link for link in links if link.writer == index]
            if not readers:
                firsts[index] = 0
                continue
            buffer, row = readers[0].buffer, readers[0].written
            highest = max(link.read.stop(firsts[link.reader] + advances[link.reader] - 1) for link in readers)
            firsts[index] = ceil_div(highest, row) - advance
            lowest = min(firsts[index] * row, *(link.read.start(firsts[link.reader]) for link in readers))
            size = (firsts[index] + advance) * row - lowest
            is_inner = self._program.lifetimes[buffer].stop <= tasks.stop and buffer not in self._terminals
            if is_inner and size < buffer.size:
                lines[buffer] = Lines(size, lowest, advance * row)

        # The first stripes only fill the line buffers.
        early = max(ceil_div(firsts[index], advances[index]) for index in tasks)
        stripes = {
            i: Stripes(self.axes[i].name, firsts[i] - early * advances[i], advances[i], advances[i]) for i in tasks
        }
        count = max(ceil_div(self.axes[index].size - stripe.first, stripe.advance) for index, stripe in stripes.items())
        lines = {buffer: replace(held, first=held.first - early * held.advance) for buffer, held in lines.items()}
        return _Striping(count, stripes, lines)


def _striped_axis(kernel: Kernel) -> Axis | None:
    axis = next((axis for axis in kernel.nests[0] if axis.size > 1), None)
    written = [operand for operand in kernel.operands if operand.is_written]
    if axis is None or axis.reduces or axis.granule > 1 or [operand.name for operand in written] != ["output"]:
        return None
    keeps_state = any(operand.buffer.initial is not None for operand in kernel.operands)
    return None if keeps_state or written[0].dimension(axis.name) is None else axis


def _walk(kernel: Kernel, operand: Operand, axis: Axis) -> _Walk | None:
    dimension = operand.dimension(axis.name)
    if dimension is None or any(extent.stride < 0 for extent in operand.extents):
        return None
    extent = operand.extents[dimension]
    if extent.step * extent.stride == 0:
        return None
    entry = operand.item + sum((other.size - 1) * other.stride for other in operand.extents if other is not extent)
    taps = kernel.axes[extent.taps].size if extent.taps else 1
    return _Walk(extent, operand.offset, (taps - 1) * extent.dilation + extent.window, entry)


class _Option(NamedTuple):
    tasks: range
    bytes: int
    striping: _Striping | None

    @property
    def calls(self) -> int:
        return self.striping.count * len(self.tasks) if self.striping else 0


class Grouping:
    """A Grouping knows every way to run each stretch of a program. `scratch` is what each task needs in L2."""

    def __init__(self, program: Program, scratch: Sequence[int], budget: Budget) -> None:
        self._program, self._scratch, self._budget = program, scratch, budget
        self._stripe_cycles: dict[tuple[int, int], float] = {}
        self._striper = _Striper(program)
        self._live = program.live_bytes()
        self._born = [0] * len(self._live)
        for buffer, lifetime in program.lifetimes.items():
            self._born[lifetime.start] += program.size(buffer)
        self._options = [list(self._options_from(first)) for first in range(len(program.tasks))]

    def least_peak(self) -> int:
        """Returns the fewest live bytes that any choice of groups reaches."""
        peaks = [0] * (len(self._options) + 1)
        for first in reversed(range(len(self._options))):
            peaks[first] = min(max(option.bytes, peaks[option.tasks.stop]) for option in self._options[first])
        return peaks[0]

    def within(self, room: int, *, may_spill: bool = False, counts_on_l1: bool = False) -> Program:
        """Returns the program that loses the fewest cycles in keeping its peak within `room`, or as low as it can be.

        With `may_spill`, bytes beyond `room` go to L3, and groups are made only where they are cheaper than that.
        With `counts_on_l1`, the line buffers of a group that should fit in L1 take no room.
        """
        room = room if may_spill else max(room, self.least_peak())

        is_priced = self._budget.target.is_tiled

        def near(option: _Option) -> list[Buffer]:
            """Returns the line buffers that bring a group within the room by staying in L1."""
            lines = self._lines_in_l1(option) if counts_on_l1 and option.bytes > room else {}
            return list(lines) if option.bytes - sum(held.size for held in lines.values()) <= room else []

        def cost(option: _Option) -> float:
            if is_priced and option.striping and max(self._live[option.tasks.start : option.tasks.stop]) <= room:
                return math.inf
            excess = 0 if near(option) else max(option.bytes - room, 0)
            if excess and not may_spill:
                return math.inf
            spilled = excess and excess + room // 3  # a tensor goes whole
            return spilled * _L3_BYTE_CYCLES + (self._lost_cycles(option) if is_priced else option.calls * _CALL_CYCLES)

        costs, choices = [0.0] * (len(self._options) + 1), {}
        for first in reversed(range(len(self._options))):
            totals = ((cost(option) + costs[option.tasks.stop], option) for option in self._options[first])
            costs[first], choices[first] = min(totals, key=lambda total: total[0])
        chosen, first = [], 0
        while first < len(self._options):
            chosen.append(choices[first])
            first = choices[first].tasks.stop
        return replace(self._grouped(chosen), meant_for_l1=frozenset(b for option in chosen for b in near(option)))

    def _lost_cycles(self, option: _Option) -> float:
        """Estimates what a group takes beyond its layers on their own, whose large tensors would be in L2."""
        if (striping := option.striping) is None:
            return 0
        cycles = sum(self._cycles_in_stripes(index, stripes) for index, stripes in striping.tasks.items())
        kept = sum(lines.size - lines.advance for lines in striping.lines.values()) * striping.count
        if not self._lines_in_l1(option):
            return cycles + kept * _L2_LINE_CYCLES
        return cycles + kept * _L1_LINE_CYCLES - sum(buffer.size for buffer in striping.lines) * _L2_BYTE_CYCLES

    def _lines_in_l1(self, option: _Option) -> dict[Buffer, Lines]:
        """Returns a group's line buffers if L1 should hold them all, beside each layer's constants."""
        lines = option.striping.lines if option.striping else {}
        room = self._budget.l1 * _USABLE_L1_SHARE - sum(held.size for held in lines.values() if held.keeps_lines)
        if room <= 0:
            return {}
        passing = {buffer: held.size for buffer, held in lines.items() if not held.keeps_lines}
        buffers = ([operand.buffer for operand in self._program.tasks[i].kernel.operands] for i in option.tasks)
        tiled = self._budget.l1 // 2  # larger constants come in tiles
        needs = (sum(passing.get(b, 0) if b.data is None else min(b.size, tiled) for b in used) for used in buffers)
        return lines if all(need <= room for need in needs) else {}

    def _cycles_in_stripes(self, index: int, stripes: Stripes) -> float:
        """Returns what stripes add to a task: each is a call, shares out less work, and loads the constants again."""
        if (key := (index, stripes.advance)) not in self._stripe_cycles:
            task, budget = self._program.tasks[index], self._budget
            count = task.kernel.axes[stripes.axis].size / stripes.advance
            loading = sum(buffer.size for buffer in task.constants()) / budget.target.dma.bytes_per_cycle / 2
            work = replace(task, stripes=stripes).at_once.untiled_cycles(budget) * max(count, 1)
            added = max(work - task.kernel.untiled_cycles(budget), 0)
            self._stripe_cycles[key] = added + math.ceil(count) * (_CALL_CYCLES + loading)
        return self._stripe_cycles[key]

    def _options_from(self, first: int) -> Iterator[_Option]:
        program, striper = self._program, self._striper
        reused = overwritable_input(program, first)
        saved = program.size(reused) if reused else 0
        yield _Option(range(first, first + 1), self._live[first] - saved + self._scratch[first], None)

        links: list[_Link] = []
        for last in range(first, min(first + _LONGEST_GROUP, len(program.tasks))):
            is_same_branch = program.tasks[last].guard == program.tasks[first].guard
            if not is_same_branch or last not in striper.axes or (more := striper.links(last, first)) is None:
                return
            links += more
            tasks = range(first, last + 1)
            if links and (advances := striper.smallest_advances(tasks, links)):
                yield from self._stripe_heights(tasks, links, advances)

    def _stripe_heights(self, tasks: range, links: list[_Link], smallest: dict[int, int]) -> Iterator[_Option]:
        whole = self._live[tasks.start] + sum(self._born[tasks.start + 1 : tasks.stop])
        whole += max(self._scratch[tasks.start : tasks.stop])
        most = max(self._striper.axes[index].size // advance for index, advance in smallest.items())
        for factor in _heights(most // 2, is_fine=self._budget.target.is_tiled):
            if most <= _MOST_STRIPES * factor:
                advances = {index: factor * advance for index, advance in smallest.items()}
                striping = self._striper.striping(tasks, links, advances)
                held = striping.lines.items()
                saved = sum(self._program.size(buffer) - round_up(lines.size) for buffer, lines in held)
                if whole - saved >= max(self._live[tasks.start : tasks.stop]):
                    return
                yield _Option(tasks, whole - saved, striping)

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
                if (output := task.kernel.operand("output").buffer) in option.striping.lines:
                    tasks += _keep_lines(task, self._program.copy_within(output), option.striping.lines[output])
                tasks.append(replace(task, stripes=option.striping.tasks[index]))
            groups.append(Group(range(first, len(tasks)), option.striping.count))
            lines |= option.striping.lines
        return replace(self._program, tasks=tasks, groups=tuple(groups), lines=lines)


def _heights(most: int, *, is_fine: bool) -> list[int]:
    """Returns the powers of two up to `most`, and with `is_fine` one height between each two."""
    heights = (base << shift for shift in range(most.bit_length()) for base in ((1, 3) if is_fine else (1,)))
    return sorted(height for height in heights if height <= most)


def _keep_lines(writer: Task, move: Kernel, lines: Lines) -> list[Task]:
    """Moves the lines that are still needed to the front of their buffer, in pieces that do not overlap.

    A ring would save these copies, but every kernel would have to wrap around.
    """
    axis, kept = move.nests[0][-1].name, lines.size - lines.advance
    pieces = ((lines.first + start, min(lines.advance, kept - start)) for start in range(0, kept, lines.advance))
    return [
        replace(writer, kernel=move, stripes=Stripes(axis, first, lines.advance, length, reads_last_stripe=True))
        for first, length in pieces
    ]
