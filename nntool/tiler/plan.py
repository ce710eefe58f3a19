"""Defines the tiler's result: plain data that says what runs when, and where every byte lies.

All cores walk through every step together. Core 0 alone starts transfers and waits for them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from nntool.graph.ops import Sound
from nntool.options import Budget
from nntool.targets.target import Dma, Target
from nntool.tiler.expr import Value, Variable, bounds, evaluate
from nntool.tiler.kernel import Buffer, Kernel, Span
from nntool.tiler.program import Flag

_BACKLOG_BYTES = 64 << 10


class Space(Enum):
    """A Space is a memory whose base address is given at run time."""

    L1 = "l1"
    L2 = "l2"
    CONSTANTS = "constants"  # those that are linked into the program
    L3 = "l3"  # external RAM
    FLASH = "flash"  # the constants that stay in external flash
    CACHED = "cached"  # the linked constants that stay in flash, on a target whose cores read that through a cache

    @property
    def is_external(self) -> bool:
        return self in (Space.L3, Space.FLASH, Space.CACHED)

    @property
    def is_constant(self) -> bool:
        return self in (Space.CONSTANTS, Space.FLASH, Space.CACHED)

    @classmethod
    def of_slots(cls, target: Target) -> Space:
        """Returns where kernels find the tiles that are transferred."""
        return cls.L1 if target.is_tiled else cls.L2


@dataclass(frozen=True)
class View:
    """A View is strided bytes in a space. The last dimension is a run of adjacent bytes."""

    space: Space
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]


@dataclass(frozen=True)
class Transfer:
    """A Transfer starts a copy of rows between L1 and L2, or between L2 and an external memory.

    It is complete after the next `Wait` of its kind, in this step or a later one.
    """

    source: View
    destination: View

    @property
    def is_external(self) -> bool:
        return self.source.space.is_external or self.destination.space.is_external

    @property
    def is_inward(self) -> bool:
        """Tells whether it moves bytes towards the cores."""
        return self.source.space.is_external or self.destination.space is Space.L1

    @property
    def near_and_far(self) -> tuple[View, View]:
        """Returns the dense end, which is the one nearer to the cores, and then the strided end."""
        return (self.destination, self.source) if self.is_inward else (self.source, self.destination)

    def may_load_short_rows(self, dma: Dma) -> bool:
        """Tells whether it may gather rows into L1 that are too short for the DMA."""
        (rows, row_bytes), stride = self.source.shape, self.source.strides[0]
        is_strided = bounds(rows)[1] > 1 and stride != row_bytes
        return self.destination.space is Space.L1 and is_strided and bounds(row_bytes)[0] < dma.least_row_bytes


@dataclass(frozen=True)
class Wait:
    """At a Wait, core 0 waits for every transfer started so far: those to and from L1, or the external ones."""

    is_external: bool = False
    drains_l2: bool = False  # also until L2 is free, lest each later miss in the instruction cache wait for its backlog


@dataclass(frozen=True)
class Barrier:
    """At a Barrier, all cores meet."""


@dataclass(frozen=True)
class Call:
    """In a Call, all cores share one tile of a kernel. It is complete after the next `Barrier`."""

    kernel: Kernel
    spans: Mapping[str, Span]  # by axis
    views: Mapping[str, View]  # by operand
    scratch: View | None
    is_new: Mapping[str, Value] = field(default_factory=dict)  # by operand: 0 if the step's last call had the same tile

    def lengths(self, *axes: str) -> dict[str, Value]:
        """Returns the tile's length on each axis, by the plural of the axis's name."""
        return {f"{axis}s": self.spans[axis].length for axis in axes}

    def stride(self, operand: str, axis: str) -> Value:
        """Returns the bytes by which an operand's tile moves for each index of an axis."""
        dimension = self.kernel.operand(operand).dimension(axis)
        return 0 if dimension is None else self.views[operand].strides[dimension]


@dataclass(frozen=True)
class Let:
    """A Let names a value for the actions that follow it in the same body."""

    variable: Variable
    value: Value


@dataclass(frozen=True)
class When:
    """A When runs its body if the condition is not 0."""

    condition: Value
    body: tuple[Action, ...]


@dataclass(frozen=True)
class Loop:
    """A Loop runs `body` with `variable` from its lowest value up to, and not including, `end`."""

    variable: Variable
    end: Value
    body: tuple[Action, ...]


@dataclass(frozen=True)
class Part:
    """A Part is one layer's share of a depth-first step. It reads no variable but `argument`."""

    name: str
    number: int  # within the step
    argument: Variable
    body: tuple[Action, ...]


@dataclass(frozen=True)
class Branch:
    """At a Branch, all cores read a flag that the network has computed, and run the body if it is met."""

    flag: Flag
    view: View  # of its byte
    body: tuple[Action, ...]


Action = Part | Transfer | Wait | Barrier | Call | Let | When | Loop | Branch


@dataclass(frozen=True)
class TiledTask:
    """A TiledTask says how one kernel of a step was tiled. Only reports read it."""

    node: str
    split: Mapping[str, tuple[int, int]]  # a tile's length and the whole's, for each axis on which they differ
    is_overlapped: bool  # whether transfers run during calls
    estimated_cycles: int
    flash_waits: int = 0  # those of the cycles in which a core without L1 waits for cached flash


@dataclass(frozen=True)
class Step:
    """A Step is a loop nest over kernels. `name` is its node's or, for several run depth-first, "first..last"."""

    name: str
    operator: str
    macs: int
    tiles: int
    estimated_cycles: int
    body: tuple[Action, ...]
    tasks: tuple[TiledTask, ...] = ()
    guard: tuple[Flag, ...] = ()  # that the branches in its body test


@dataclass(frozen=True)
class Pass:
    """A Pass is a `Wait` and a `Barrier`, then transfers, then perhaps a call. All their values are numbers."""

    first_of: int | None  # the step that starts here
    transfers: tuple[Transfer, ...]
    call: Call | None


@dataclass(frozen=True)
class TableLoop:
    """A TableLoop has the actions of some adjacent steps, unrolled so that one loop can run them from a table."""

    steps: range
    passes: tuple[Pass, ...]
    rows_offset: int  # in L1, of room for two rows of the table

    @property
    def is_long(self) -> bool:
        """Tells whether it moves enough for a backlog in L2 to cost more than waiting for L2 now and then."""
        shapes = (transfer.source.shape for row in self.passes for transfer in row.transfers)
        return sum(math.prod(bounds(size)[1] for size in shape) for shape in shapes) >= _BACKLOG_BYTES


@dataclass(frozen=True)
class Terminal:
    """A Terminal is an input or an output of the model, with its offset in L2 or L3."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float
    zero_point: int
    buffer: Buffer
    start: int  # within the buffer, which may hold more
    offset: int
    space: Space = Space.L2
    own_name: str = ""  # what the model's file calls it
    sound: Sound | None = None
    warm_up: int = 0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_state(self) -> bool:
        """Tells whether it is an input that a run updates in place."""
        return self.buffer.initial is not None


@dataclass(frozen=True)
class Peak:
    """The Peak is the step with the most bytes of tensors and scratch live outside L1. No placement takes fewer."""

    step: str
    bytes: int


@dataclass(frozen=True)
class Occupant:
    """An Occupant is bytes reserved during some tasks, which are counted through all steps. Only reports read it."""

    name: str  # of a tensor, or of the node that a buffer serves
    use: str
    space: Space
    offset: int
    size: int
    tasks: range  # outputs and state last one beyond the last task


@dataclass(frozen=True)
class Plan:
    """A Plan is a network's steps and the addresses of all its data, from which its C is written."""

    budget: Budget
    inputs: tuple[Terminal, ...]
    outputs: tuple[Terminal, ...]
    steps: tuple[Step, ...]
    constants: Mapping[Buffer, int]  # offsets, in rising order
    states: Mapping[Buffer, int]  # offsets in L2
    l1_bytes: int
    l2_bytes: int  # the arena: tensors, scratch where there is no L1, and staging
    constant_bytes: int
    flash: Mapping[Buffer, int] = field(default_factory=dict)  # offsets, in rising order
    flash_bytes: int = 0
    cached: Mapping[Buffer, int] = field(default_factory=dict)  # likewise
    cached_bytes: int = 0
    l3_bytes: int = 0
    uncounted_bytes: int = 0  # of the arena: state, and tiles on their way to or from external memory
    peak: Peak | None = None  # None if there are no steps
    table_loops: tuple[TableLoop, ...] = ()
    occupants: tuple[Occupant, ...] = ()

    @property
    def target(self) -> Target:
        return self.budget.target

    @property
    def uses_external_memory(self) -> bool:
        """Tells whether it may call the port's functions for external RAM and flash."""
        may_fetch = self.cached_bytes > 0 and self.target.flash_cache is not None and self.target.flash_cache.fetches
        return self.l3_bytes > 0 or self.flash_bytes > 0 or may_fetch

    @property
    def is_short_of_l2(self) -> bool:
        """Tells whether it gives up speed for L2, by keeping data outside it or by running tasks depth-first."""
        outside = self.l3_bytes + self.flash_bytes + self.cached_bytes
        return outside > 0 or any(len(step.tasks) > 1 for step in self.steps)

    @property
    def l2_left_for_code(self) -> int:
        """Returns what the network's data leave of L2. No stack lies there."""
        return self.target.l2.capacity - self.memory["l2"]

    @property
    def estimated_cycles(self) -> int:
        return sum(step.estimated_cycles for step in self.steps)

    @property
    def tasks(self) -> int:
        return sum(len(step.tasks) for step in self.steps)

    @property
    def has_separate_ends(self) -> bool:
        """Tells whether writing the inputs leaves every output as it is, but for those that are updated inputs."""
        updated = self.updated_inputs
        return not any(
            a.space is b.space and a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes
            for a in self.inputs
            for b in self.outputs
            if (a, b) not in updated
        )

    @property
    def updated_inputs(self) -> list[tuple[Terminal, Terminal]]:
        """Returns each input that a run leaves where it is as an output, with that output."""
        pairs = ((a, b) for a in self.inputs for b in self.outputs if not a.is_state)
        return [(a, b) for a, b in pairs if (a.buffer, a.start, a.nbytes) == (b.buffer, b.start, b.nbytes)]

    @property
    def state_inputs(self) -> tuple[Terminal, ...]:
        return tuple(terminal for terminal in self.inputs if terminal.is_state)

    @property
    def memory(self) -> dict[str, int]:
        """Returns the bytes that the network takes of each memory."""
        loaded = self.constant_bytes if self.target.constants_in_l2 else 0
        return {
            "l1": self.l1_bytes,
            "l2": self.l2_bytes + loaded,
            "l3": self.l3_bytes,
            "flash": self.constant_bytes + self.flash_bytes + self.cached_bytes,
            "activations": self.l2_bytes - self.uncounted_bytes + self.l3_bytes,
        }


def walk(
    body: Iterable[Action], outer: Mapping[str, int], is_met: Callable[[Flag], bool] = lambda flag: True
) -> Iterator[tuple[Action, Mapping[str, int]]]:
    """Yields each transfer, wait, barrier, branch and call in order, with its variables, which hold until the next."""
    variables = dict(outer)
    for action in body:
        match action:
            case Let(variable, value):
                variables[variable.name] = evaluate(value, variables)
            case Branch(flag, _, inner):
                yield action, variables
                yield from walk(inner if is_met(flag) else (), variables, is_met)
            case When(condition, inner):
                if evaluate(condition, variables):
                    yield from walk(inner, variables)
            case Part(_, _, argument, inner):
                yield from walk(inner, {argument.name: variables[argument.name]})
            case Loop(variable, end, inner):
                for index in range(variable.low, evaluate(end, variables)):
                    yield from walk(inner, {**variables, variable.name: index})
            case _:
                yield action, variables
