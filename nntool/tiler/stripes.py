"""How a run of tasks can work depth-first: what each does in a stripe, and the line buffers between them.

Nothing here knows about images. A task walks its outermost axis, which reads and writes rising ranges of bytes. Each
task advances at the rate that its readers consume, and leads them by what their windows need. Nothing is done twice.
"""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from nntool.tiler.access import Axis, Buffer, Operand, Primitive, ceil_div
from nntool.tiler.program import Lines, Program, Stripes


class _Walk(NamedTuple):
    """Index `i` touches the bytes from `i * step + low` up to `i * step + high`."""

    step: int
    low: int
    high: int


class Link(NamedTuple):
    writer: int
    reader: int
    buffer: Buffer
    written: int  # bytes for each of the writer's indexes
    read: _Walk


@dataclass(frozen=True)
class Striping:
    count: int
    tasks: dict[int, Stripes]
    lines: dict[Buffer, Lines]


class Striper:
    """The tasks of a program that can stop and go on along one axis."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.axes = {i: axis for i, task in enumerate(program.tasks) if (axis := _striped_axis(task.primitive))}
        written = [
            (o.buffer, i) for i, task in enumerate(program.tasks) for o in task.primitive.operands if o.is_written
        ]
        self._last_writer, self._writer_counts = dict(written), Counter(buffer for buffer, _ in written)
        self._terminals = program.terminals()

    def links(self, reader: int, first: int) -> list[Link] | None:
        """What a task reads from those since `first`; None if it cannot take that in stripes."""
        links = []
        primitive = self._program.tasks[reader].primitive
        for operand in primitive.operands:
            writer = self._last_writer.get(operand.buffer, -1)
            if operand.is_written or writer < first:
                continue
            if writer >= reader or self._writer_counts[operand.buffer] > 1:
                return None
            source = self._program.tasks[writer].primitive
            written = _walk(source, source.operand("output"), self.axes[writer])
            read = _walk(primitive, operand, self.axes[reader])
            row = operand.buffer.size / self.axes[writer].size
            if read is None or written != (row, 0, row):
                return None
            links.append(Link(writer, reader, operand.buffer, int(row), read))
        return links

    def smallest_advances(self, tasks: range, links: list[Link]) -> dict[int, int] | None:
        """The fewest indexes a stripe that keep all tasks in step; None if the links do not fix them."""
        rates = {tasks[-1]: Fraction(1)}
        for _ in tasks:
            for link in reversed(links):
                ratio = Fraction(link.read.step, link.written)
                if link.reader in rates:
                    needed = rates[link.reader] * ratio
                    if rates.setdefault(link.writer, needed) != needed:
                        return None
                if link.writer in rates:
                    rates.setdefault(link.reader, rates[link.writer] / ratio)
            if len(rates) == len(tasks):
                scale = math.lcm(*(rate.denominator for rate in rates.values()))
                return {index: int(rate * scale) for index, rate in rates.items()}
        return None

    def striping(self, tasks: range, links: list[Link], advances: dict[int, int]) -> Striping:
        firsts, lines = {}, {}
        for index in reversed(tasks):
            advance, readers = advances[index], [link for link in links if link.writer == index]
            if not readers:
                firsts[index] = 0
                continue
            buffer, row = readers[0].buffer, readers[0].written
            highest = max((firsts[r.reader] + advances[r.reader] - 1) * r.read.step + r.read.high for r in readers)
            firsts[index] = ceil_div(highest, row) - advance
            lowest = min(firsts[index] * row, *(firsts[r.reader] * r.read.step + r.read.low for r in readers))
            size = (firsts[index] + advance) * row - lowest
            is_inner = self._program.lifetimes[buffer].stop <= tasks.stop and buffer not in self._terminals
            if is_inner and size < buffer.size:
                lines[buffer] = Lines(size, lowest, advance * row)

        # The first stripes only fill the line buffers.
        early = max(ceil_div(firsts[index], advances[index]) for index in tasks)
        stripes = {
            i: Stripes(self.axes[i].name, firsts[i] - early * advances[i], advances[i], advances[i]) for i in tasks
        }
        count = max(ceil_div(self.axes[index].size - each.first, each.advance) for index, each in stripes.items())
        lines = {
            buffer: Lines(each.size, each.first - early * each.advance, each.advance) for buffer, each in lines.items()
        }
        return Striping(count, stripes, lines)


def _striped_axis(primitive: Primitive) -> Axis | None:
    axis = next((axis for axis in primitive.nests[0] if axis.size > 1), None)
    written = [operand for operand in primitive.operands if operand.is_written]
    if axis is None or axis.reduces or axis.granule > 1 or [operand.name for operand in written] != ["output"]:
        return None
    keeps_state = any(operand.buffer.initial is not None for operand in primitive.operands)
    return None if keeps_state or written[0].dimension(axis.name) is None else axis


def _walk(primitive: Primitive, operand: Operand, axis: Axis) -> _Walk | None:
    dimension = operand.dimension(axis.name)
    if dimension is None or any(extent.stride < 0 for extent in operand.extents):
        return None
    extent = operand.extents[dimension]
    if extent.per > 1 or extent.step * extent.stride == 0:
        return None
    entry = operand.item + sum((each.size - 1) * each.stride for each in operand.extents if each is not extent)
    reach = extent.reach(1, primitive.axes[extent.taps].size if extent.taps else 1)
    low = operand.offset - extent.pad * extent.stride
    return _Walk(extent.step * extent.stride, low, low + (reach - 1) * extent.stride + entry)
