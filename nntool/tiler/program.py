"""Defines a program, the sequence of kernels over buffers that a graph is lowered to."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from nntool.graph import Parameters
from nntool.tiler.allocation import Block
from nntool.tiler.kernel import Buffer, Extent, Kernel, Operand, round_up

_LONGEST_LEAD = 4
_FEW_CONSTANT_BYTES = 64
_SHORT_STRIPE = 0.2
_Use = TypeVar("_Use", Operand, "Flag")


@dataclass(frozen=True)
class Stripes:
    """Stripes divide a task: stripe `n` is `length` indexes of `axis` from `first + n * advance`, where they exist."""

    axis: str
    first: int
    advance: int
    length: int
    reads_last_stripe: bool = False  # its input is a line buffer as the stripe before left it


@dataclass(frozen=True)
class Lines:
    """Lines are a line buffer. In stripe `n` it holds `size` bytes of its tensor, from `first + n * advance` on."""

    size: int
    first: int
    advance: int

    @property
    def keeps_lines(self) -> bool:
        """Tells whether a stripe leaves anything in it for the next."""
        return self.size > self.advance


@dataclass(frozen=True)
class Group:
    """A Group is tasks that run depth-first: all of them for one stripe, then all for the next."""

    tasks: range
    stripes: int


@dataclass(frozen=True)
class Flag:
    """A Flag is a bool in a buffer, and the value that it must have for a task to run."""

    buffer: Buffer
    offset: int
    value: bool


@dataclass(frozen=True)
class Task:
    """A Task is a kernel, and the node that it does the work of. In a branch, it runs only if its guard is met."""

    node: Parameters
    kernel: Kernel
    stripes: Stripes | None = None
    guard: tuple[Flag, ...] = ()  # outermost first: a flag has been written only if those before it are met

    @functools.cached_property
    def at_once(self) -> Kernel:
        """Returns as much of the kernel as runs without a break, which is what is tiled."""
        if (stripes := self.stripes) is None:
            return self.kernel
        first, *others = self.kernel.nests
        first = tuple(replace(a, size=min(a.size, stripes.length)) if a.name == stripes.axis else a for a in first)
        return replace(self.kernel, nests=(first, *others))

    @property
    def updates_l2(self) -> bool:
        return any(operand.bypasses_l1 and operand.is_updated for operand in self.kernel.operands)

    def tensors(self) -> list[Buffer]:
        """Returns the buffers that it reads or writes, its guard's too, constants aside."""
        return list(dict.fromkeys(use.buffer for use in self.kernel.operands + self.guard if use.buffer.data is None))

    def moved(self, place: Callable[[Buffer], tuple[Buffer, int]]) -> "Task":
        """Returns the same work, with each buffer's bytes in the buffer and at the offset that `place` gives."""

        def move(use: _Use) -> _Use:
            buffer, offset = place(use.buffer)
            return replace(use, buffer=buffer, offset=use.offset + offset)

        kernel = replace(self.kernel, operands=tuple(map(move, self.kernel.operands)))
        return replace(self, kernel=kernel, guard=tuple(map(move, self.guard)))

    @property
    def has_weights(self) -> bool:
        return sum(buffer.size for buffer in self.constants()) > _FEW_CONSTANT_BYTES

    def constants(self) -> list[Buffer]:
        return [operand.buffer for operand in self.kernel.operands if operand.buffer.data is not None]


@dataclass(frozen=True)
class Program:
    """A Program is the tasks in their order, and says which buffers share their bytes."""

    tasks: list[Task]
    inputs: dict[Parameters, Buffer]
    outputs: dict[Parameters, Buffer]
    copy: Kernel  # of adjacent bytes along its last axis: the pattern for the copies that the planner adds
    parts: dict[Buffer, tuple[Buffer, int]] = field(default_factory=dict)  # that lie in another, at an offset
    overwritten: dict[Buffer, Buffer] = field(default_factory=dict)  # by the buffer that takes its place
    updated: frozenset[Buffer] = frozenset()  # of which a slice is replaced in place
    groups: tuple[Group, ...] = ()
    lines: Mapping[Buffer, Lines] = field(default_factory=dict)
    meant_for_l1: frozenset[Buffer] = frozenset()  # line buffers for which no room is kept in L2
    may_feed_back: bool = False  # then inputs and outputs share no bytes, so they can be copied in any order

    def whole(self, buffer: Buffer) -> tuple[Buffer, int]:
        """Returns the buffer that this one is a part of, and its offset there. Tasks name only whole buffers."""
        return self.parts.get(buffer, (buffer, 0))

    def storage(self, buffer: Buffer) -> Buffer:
        """Returns the buffer that is given memory for this one: its whole, or what that overwrites."""
        whole = self.whole(buffer)[0]
        return self.overwritten.get(whole, whole)

    def size(self, buffer: Buffer) -> int:
        """Returns the memory that a storage buffer takes."""
        return int(round_up(self.lines[buffer].size if buffer in self.lines else buffer.size))

    def blocks(self, storage: Iterable[Buffer] | None = None) -> dict[Buffer, Block]:
        """Returns the size and the lifetime of these buffers, or of all that are given memory."""
        return {b: Block(self.size(b), self.lifetimes[b]) for b in (self.lifetimes if storage is None else storage)}

    def early_storage(self) -> list[Buffer]:
        """Returns the storage that is in use before the first task."""
        outputs = self.outputs.values() if self.may_feed_back else ()
        return [self.storage(buffer) for buffer in (*self.inputs.values(), *outputs)]

    def terminals(self) -> set[Buffer]:
        """Returns the storage of the inputs and the outputs."""
        return set(map(self.storage, (*self.inputs.values(), *self.outputs.values())))

    def constants(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for task in self.tasks for buffer in task.constants()))

    def copy_within(self, buffer: Buffer) -> Kernel:
        """Returns a kernel that copies a buffer's bytes to the same buffer."""
        *outer, inner = self.copy.axes.values()
        extents = (Extent(inner.name, buffer.size, 1),)
        operands = tuple(replace(operand, buffer=buffer, extents=extents) for operand in self.copy.operands)
        return replace(self.copy, nests=((*outer, replace(inner, size=buffer.size)),), operands=operands)

    @functools.cached_property
    def group_of(self) -> Mapping[int, Group]:
        return {index: group for group in self.groups for index in group.tasks}

    def may_prefetch(self, index: int) -> bool:
        """Tells whether the task before can start on this one's constants: they share a guard, and are in no group."""
        runs_together = index > 0 and self.tasks[index - 1].guard == self.tasks[index].guard
        return runs_together and index not in self.group_of and index - 1 not in self.group_of

    def follows_in_group(self, index: int) -> bool:
        """Tells whether a task runs depth-first, and is not the first of its group."""
        return index in self.group_of and index > self.group_of[index].tasks.start

    def prefetch_lead(self, index: int) -> int:
        """Returns how many tasks ahead this one's constants start.

        A task that updates L2 itself would wait for them, so they then start with the last task that has weights.
        """
        lead = 1
        while lead < _LONGEST_LEAD and index not in self.group_of and self.may_prefetch(index - lead):
            if self.tasks[index - lead].has_weights:
                break
            lead += 1
        return lead if any(task.updates_l2 for task in self.tasks[max(index - lead, 0) : index]) else 1

    def repeats(self, index: int) -> float:
        """Returns how often a task does a full stripe's work, with a little more for a short stripe at an end."""
        if (stripes := self.tasks[index].stripes) is None:
            return 1
        size = self.tasks[index].kernel.axes[stripes.axis].size
        return min(max(size / stripes.advance, 1) + _SHORT_STRIPE, self.group_of[index].stripes)

    @functools.cached_property
    def lifetimes(self) -> Mapping[Buffer, range]:
        """Returns the tasks during which each storage buffer must be kept, in order of first use.

        A group's tensors last through all its tasks, but for those of which a stripe keeps no lines for the next.
        """
        uses: dict[Buffer, list[int]] = {buffer: [0] for buffer in self.early_storage()}
        for index, task in enumerate(self.tasks):
            for buffer in task.tensors():
                is_passing = buffer in self.lines and not self.lines[buffer].keeps_lines
                during = self.group_of[index].tasks if index in self.group_of and not is_passing else [index]
                uses.setdefault(self.storage(buffer), []).extend((during[0], during[-1]))
        for buffer in self.outputs.values():
            uses[self.storage(buffer)].append(len(self.tasks))
        always = range(len(self.tasks) + 1)
        return {buffer: range(at[0], at[-1] + 1) if buffer.initial is None else always for buffer, at in uses.items()}

    def live_bytes(self, storage: Iterable[Buffer] | None = None) -> list[int]:
        """Returns the bytes that must be kept during each task, and at the end."""
        live = [0] * (len(self.tasks) + 2)
        for buffer in self.lifetimes if storage is None else storage:
            live[self.lifetimes[buffer].start] += self.size(buffer)
            live[self.lifetimes[buffer].stop] -= self.size(buffer)
        return list(itertools.accumulate(live[:-1]))
