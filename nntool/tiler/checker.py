"""Checks a plan by acting it out, with no help from the code that made it.

Each byte of memory holds a label that names a byte of a buffer. Transfers copy labels; a call must find the labels of
its inputs, and writes those of its output. Two buffers that overlap, or a tile that is skipped, leave a wrong label.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from nntool.graph import Array
from nntool.tiler.expr import Value, evaluate
from nntool.tiler.kernel import WORD, Buffer, Operand
from nntool.tiler.plan import Action, Barrier, Branch, Call, Plan, Space, Terminal, Transfer, View, Wait, walk
from nntool.tiler.program import Flag

_UNDEFINED = 0


class PlanError(Exception):
    """A PlanError is a fault in the tiler, not in the user's model."""


class _Access(NamedTuple):
    labels: Array  # a view of the memory
    writes: bool


def check_plan(plan: Plan) -> None:
    """Raises `PlanError` for the first fault: bounds, alignment, a DMA limit, a race, or data that is not there."""
    if plan.l1_bytes > plan.budget.l1 or plan.memory["l2"] > plan.budget.l2 or plan.l3_bytes > plan.budget.l3:
        raise PlanError("the plan is over budget")
    for met in _ways_through(plan):
        machine = _Machine(plan)
        for step in plan.steps:
            try:
                machine.run(step.body, met.__contains__)
            except PlanError as fault:
                raise PlanError(f"{step.name}: {fault}") from None
        machine.finish()


def _ways_through(plan: Plan) -> Iterable[set[Flag]]:
    """Returns the flags that are met on each way that is checked.

    Each side of each branch is taken with all other flags true, and with all false. So any two branches meet in every
    combination of their sides, and the work does not double with each branch.
    """
    guards = list(dict.fromkeys(step.guard for step in plan.steps)) or [()]
    flags, ways = {flag for guard in guards for flag in guard}, {}
    for guard, usual in itertools.product(guards, (True, False)):
        values = {(flag.buffer, flag.offset): flag.value for flag in guard}
        met = {flag for flag in flags if flag.value == values.get((flag.buffer, flag.offset), usual)}
        ways[tuple(map(met.issuperset, guards))] = met
    return ways.values()


class _Machine:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        sizes = {Space.L1: plan.l1_bytes, Space.L2: plan.l2_bytes, Space.CONSTANTS: plan.constant_bytes}
        sizes |= {Space.L3: plan.l3_bytes, Space.FLASH: plan.flash_bytes, Space.CACHED: plan.cached_bytes}
        self._memory = {space: np.full(size, _UNDEFINED, np.uint32) for space, size in sizes.items()}
        self._first_labels: dict[Buffer, int] = {}
        self._next_label = _UNDEFINED + 1
        self._started: dict[bool, list[_Access]] = {False: [], True: []}  # by whether they are external
        self._waited: list[_Access] = []  # complete, as only core 0 knows
        self._calls: list[_Access] = []  # since the last barrier
        laid_out = {Space.CONSTANTS: plan.constants, Space.FLASH: plan.flash, Space.CACHED: plan.cached}
        for space, constants in laid_out.items():
            for buffer, offset in constants.items():
                found, expected = self._run_of(space, offset, buffer, 0, buffer.size)
                found[:] = expected
        for _, found, expected in self._kept(plan.inputs):
            found[:] = expected

    def run(self, body: Iterable[Action], is_met: Callable[[Flag], bool]) -> None:
        for action, variables in walk(body, {}, is_met):
            match action:
                case Wait(is_external):
                    self._waited, self._started[is_external] = self._waited + self._started[is_external], []
                case Barrier():
                    self._waited, self._calls = [], []
                case Transfer():
                    self._transfer(action, variables)
                case Call():
                    self._call(action, variables)
                case Branch(flag, view):
                    self._read_flag(flag, view)

    @property
    def _transfers(self) -> list[_Access]:
        return self._started[False] + self._started[True]

    def finish(self) -> None:
        if self._transfers:
            raise PlanError("a transfer is still pending at the end")
        for name, found, expected in self._kept(self._plan.outputs):
            if np.any(found != expected):
                raise PlanError(f"{name} is not complete at the end")

    def _kept(self, terminals: Iterable[Terminal]) -> Iterator[tuple[str, Array, Array]]:
        """Yields the name, the memory and the labels that belong there, for these terminals and for the state."""
        for end in terminals:
            yield end.name, *self._run_of(end.space, end.offset, end.buffer, end.start, end.nbytes)
        for buffer, offset in self._plan.states.items():
            yield buffer.name, *self._run_of(Space.L2, offset, buffer, 0, buffer.size)

    def _transfer(self, transfer: Transfer, variables: Mapping[str, int]) -> None:
        views = transfer.source, transfer.destination
        inner = Space.L2 if transfer.is_external else Space.L1
        if [view.space for view in views].count(inner) != 1:
            raise PlanError(f"a transfer does not have exactly one end in {inner.name}")
        for view in views:
            rows, row_bytes, stride = (evaluate(value, variables) for value in (*view.shape, view.strides[0]))
            dma = self._plan.target.dma
            is_too_long = rows * row_bytes > dma.most_bytes or (rows > 1 and max(stride, row_bytes) > dma.most_stride)
            if is_too_long and not transfer.is_external:
                raise PlanError(
                    f"a transfer of {rows} rows of {row_bytes} bytes, {stride} apart, is past the DMA's limits"
                )
            if view.space is inner and rows > 1 and stride != row_bytes:
                raise PlanError(f"a transfer's {inner.name} side is not dense")
        source = self._access(transfer.source, variables, writes=False)
        destination = self._access(transfer.destination, variables, writes=True)
        _require_no_race([source, destination], self._transfers + self._calls)
        if source.labels.shape != destination.labels.shape:
            raise PlanError("a transfer's two ends differ in shape")
        self._started[transfer.is_external] += [source, destination]
        destination.labels[...] = source.labels

    def _call(self, call: Call, variables: Mapping[str, int]) -> None:
        spans = {name: _numbers(span, variables) for name, span in call.spans.items()}
        axes = call.kernel.axes
        for name, (start, length) in spans.items():
            if start % axes[name].granule or not 0 <= start < start + length <= axes[name].size:
                raise PlanError(f"a tile of {length} from {start} does not fit the axis {name}")
        is_complete = all(sum(spans[name]) == axis.size for name, axis in axes.items() if axis.reduces)

        accesses: list[_Access] = []
        if call.scratch:
            accesses.append(self._access(call.scratch, variables, writes=True, alignment=WORD))
            accesses[0].labels[...] = _UNDEFINED
        for operand in sorted(call.kernel.operands, key=lambda operand: not operand.is_read):
            view = call.views[operand.name]
            may_be_in_l2 = not self._plan.target.is_tiled or operand.bypasses_l1
            if view.space in (Space.L3, Space.FLASH) or not (view.space is Space.L1 or may_be_in_l2):
                raise PlanError(f"the kernel's {operand.name} is not in L1")
            accesses.append(self._access(view, variables, writes=operand.is_written, alignment=operand.alignment))
            expected, found = self._tile_labels(operand, spans), accesses[-1].labels
            if found.shape != expected.shape or (operand.is_read and not np.array_equal(found, expected)):
                raise PlanError(f"the kernel's {operand.name} is not the tile of {operand.buffer.name} that it needs")
            if not operand.is_read:
                found[...] = expected if is_complete else _UNDEFINED
        for first, second in itertools.combinations(accesses, 2):
            if not (call.kernel.works_in_place and _are_same_bytes(first, second)):
                _require_no_race([first], [second])
        _require_no_race(accesses, self._transfers + self._waited + self._calls)
        self._calls += accesses

    def _read_flag(self, flag: Flag, view: View) -> None:
        access = self._access(view, {}, writes=False)
        if view.space.is_external or access.labels != self._labels(flag.buffer, flag.offset, []):
            raise PlanError(f"the flag {flag.buffer.name} is not where the cores read it")
        _require_no_race([access], self._transfers + self._waited + self._calls)
        self._calls.append(access)

    def _access(self, view: View, variables: Mapping[str, int], *, writes: bool, alignment: int = 1) -> _Access:
        offset = evaluate(view.offset, variables)
        shape, strides = _numbers(view.shape, variables), _numbers(view.strides, variables)
        if alignment > 1 and any(value % alignment for value in (offset, *strides[:-1])):
            raise PlanError(f"a view at {offset} is not aligned to {alignment} bytes")
        if writes and view.space.is_constant:
            raise PlanError("a constant is written")
        return _Access(self._strided(view.space, offset, shape, strides), writes)

    def _strided(self, space: Space, offset: int, shape: list[int], strides: list[int]) -> Array:
        memory = self._memory[space]
        if 0 in shape:
            return np.zeros(shape, memory.dtype)
        first = last = offset
        for length, stride in zip(shape, strides, strict=True):
            reach = (length - 1) * stride
            first, last = (first + reach, last) if reach < 0 else (first, last + reach)
        if min(first, *shape) < 0 or last >= memory.size:
            raise PlanError(f"bytes {first} to {last} are outside the {memory.size} of {space.name}")
        return np.ndarray(shape, memory.dtype, memory, offset * memory.itemsize, [s * memory.itemsize for s in strides])

    def _run_of(self, space: Space, offset: int, buffer: Buffer, start: int, size: int) -> tuple[Array, Array]:
        return self._strided(space, offset, [size], [1]), self._labels(buffer, start, [(size, 1)])

    def _tile_labels(self, operand: Operand, spans: Mapping[str, list[int]]) -> Array:
        offset, dimensions = operand.offset, []
        for extent in operand.extents:
            start, length = spans[extent.axis]
            tap, taps = spans[extent.taps] if extent.taps else (0, 1)
            lowest = start * extent.step + tap * extent.dilation - extent.pad
            highest = lowest + (length - 1) * extent.step + (taps - 1) * extent.dilation + extent.window - 1
            first, last = max(lowest, 0) // extent.per, highest // extent.per
            dimensions.append((max(min(last, extent.size - 1) - first + 1, 0), extent.stride))
            offset += first * extent.stride
        return self._labels(operand.buffer, offset, [*dimensions, (operand.item, 1)])

    def _labels(self, buffer: Buffer, offset: int, dimensions: list[tuple[int, int]]) -> Array:
        if buffer not in self._first_labels:
            self._first_labels[buffer] = self._next_label
            self._next_label += buffer.size
        labels = np.array(self._first_labels[buffer] + offset).astype(np.uint32)
        for length, stride in dimensions:
            labels = labels[..., np.newaxis]
            if length != 1:
                labels = labels + np.arange(length, dtype=np.uint32) * np.uint32(stride % 2**32)
        return labels


def _numbers(values: Iterable[Value], variables: Mapping[str, int]) -> list[int]:
    """Most are plain numbers, for which a call would take much of the checker's time."""
    return [value if isinstance(value, int) else evaluate(value, variables) for value in values]


def _are_same_bytes(first: _Access, second: _Access) -> bool:
    """Tells whether two views have the same bytes in the same order, which is how a kernel may work in place."""
    return first.labels.__array_interface__ == second.labels.__array_interface__


def _require_no_race(new: list[_Access], pending: list[_Access]) -> None:
    for first, second in itertools.product(new, pending):
        if (first.writes or second.writes) and np.shares_memory(first.labels, second.labels):
            raise PlanError("bytes are written while something else may be using them")
