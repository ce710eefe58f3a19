"""Decides which tensors stay in L1, how each task is tiled around them, and where everything lies."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from nntool.options import Budget
from nntool.tiler.allocation import LONG_LIFETIME, Arena, Block, height, pack
from nntool.tiler.external import Division
from nntool.tiler.kernel import WORD, Buffer, Kernel, Operand
from nntool.tiler.plan import Occupant, Peak, Space
from nntool.tiler.program import Program, Stripes, Task
from nntool.tiler.tiling import Tiling, Tilings

SCRATCH = "scratch"
_ATTEMPTS_IN_SPLIT_L1 = 20
_HIDDEN_TRANSFER_COST = 1 / 4  # they still take power, and L2's time
_ALL_IN_L2 = Division(frozenset(), 0, {})

Address = tuple[Space, int]
Blocks = Mapping[str, tuple[Block, ...]]


@dataclass(frozen=True)
class Layout:
    """A Layout is one task's tiling, and the addresses of its buffers."""

    tiling: Tiling
    scratch: Address | None
    slots: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by operand: offsets in L1, or else in L2
    staging: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # L2 offsets, for external operands
    prefetched: frozenset[str] = frozenset()  # operands whose first transfer starts during an earlier task
    lead: int = 1  # how many tasks earlier that is


@dataclass(frozen=True)
class Placement:
    """A Placement gives every tensor of a program its address, and every task its layout."""

    program: Program
    layouts: list[Layout]
    tensors: Mapping[Buffer, Address]  # by storage
    peak: Peak | None
    tensor_bytes: int  # in L2
    linked: Sequence[Buffer]
    linked_in_l2: int = 0  # bytes
    flash: Sequence[Buffer] = ()
    l1_bytes: int = 0
    l3_bytes: int = 0
    staging_bytes: int = 0

    @property
    def l2_total(self) -> int:
        return self.tensor_bytes + self.staging_bytes + self.linked_in_l2

    @property
    def cost(self) -> float:
        """Returns cycles, with a share of the hidden external transfers."""
        tilings = ((layout.tiling, self.program.repeats(index)) for index, layout in enumerate(self.layouts))
        return sum(
            (tiling.cycles + tiling.external_cycles * _HIDDEN_TRANSFER_COST) * repeats for tiling, repeats in tilings
        )


class Placer:
    """A Placer places variants of one program, and prices each task's tilings only once for all of them."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._tilings: dict[tuple[Kernel, Stripes | None], Tilings] = {}

    def place(self, program: Program, division: Division = _ALL_IN_L2, *, at_any_cost: bool = False) -> Placement:
        """Places a program. With `at_any_cost`, every tensor that fits stays in L1, even where that is slower."""
        tilings = [self._tilings_of(task) for task in program.tasks]
        if not self._budget.target.is_tiled:
            return _place_without_l1(program, [choices.whole() for choices in tilings], self._budget)
        return _TiledPlacer(program, tilings, self._budget.l1, division).place(at_any_cost)

    def scratch_in_l2(self, task: Task) -> int:
        """Returns the scratch that a task has among the tensors, as it does on a target without L1."""
        return 0 if self._budget.target.is_tiled else self._tilings_of(task).whole().scratch_bytes

    def _tilings_of(self, task: Task) -> Tilings:
        key = task.kernel, task.stripes
        if key not in self._tilings:
            self._tilings[key] = Tilings(task.at_once, self._budget, is_striped=task.stripes is not None)
        return self._tilings[key]


def _peak(program: Program, storage: Iterable[Buffer], scratch: Iterable[int]) -> Peak | None:
    live = program.live_bytes(buffer for buffer in storage if buffer.initial is None)
    peaks = (
        Peak(task.node.name, size + extra) for task, size, extra in zip(program.tasks, live, scratch, strict=False)
    )
    return max(peaks, key=lambda peak: peak.bytes, default=None)


def _place_without_l1(program: Program, tilings: list[Tiling], budget: Budget) -> Placement:
    tensors = program.blocks()
    scratch = [Block(tiling.scratch_bytes, range(index, index + 1)) for index, tiling in enumerate(tilings)]
    offsets = pack([*tensors.values(), *(block for block in scratch if block.size)])
    addresses = ((Space.L2, offsets[block]) if block.size else None for block in scratch)
    layouts = list(map(Layout, tilings, addresses))
    homes = {buffer: (Space.L2, offsets[block]) for buffer, block in tensors.items()}
    peak = _peak(program, tensors, (tiling.scratch_bytes for tiling in tilings))
    linked_in_l2 = sum(map(program.size, program.constants())) if budget.target.constants_in_l2 else 0
    return Placement(program, layouts, homes, peak, height(offsets), program.constants(), linked_in_l2)


class _TiledPlacer:
    """Tensors are offered L1 in order of birth, and each keeps it if the tasks that it affects get faster.

    They go to whichever end of L1 is nearer, so that the tiles have one gap in the middle. Tasks take that gap from
    alternate ends, which leaves room to load one task's first constants during the task before. Staging is alike.
    """

    def __init__(self, program: Program, tilings: list[Tilings], l1: int, division: Division) -> None:
        self._program, self._choices, self._division = program, tilings, division
        self._l1, self._staging = Arena(l1 // WORD * WORD), Arena(division.staging_bytes)
        self._residents: set[Buffer] = set()
        self._tilings = [self._must_fit(index) for index in range(len(tilings))]

    def place(self, at_any_cost: bool) -> Placement:
        program, external = self._program, self._division.external
        tensors, terminals = program.blocks(), program.terminals()
        for buffer, block in tensors.items():
            if buffer not in terminals and buffer.initial is None and len(block.lifetime) <= LONG_LIFETIME:
                self._offer_l1(buffer, block, at_any_cost)
        settled = [self._settle(index) for index in range(len(self._tilings))]

        outside = {buffer: block for buffer, block in tensors.items() if buffer not in self._residents}
        l1, staging = (min(pack(arena.offsets), arena.offsets, key=height) for arena in (self._l1, self._staging))
        l2 = pack(block for buffer, block in outside.items() if buffer not in external)
        if known := {outside[buffer]: offset for buffer, offset in self._division.offsets.items() if buffer in outside}:
            l2 = min(l2, known, key=height)
        l3 = pack(block for buffer, block in outside.items() if buffer in external)
        spaces = (Space.L1, l1), (Space.L2, l2), (Space.L3, l3)
        homes = {
            b: (space, offsets[block]) for b, block in tensors.items() for space, offsets in spaces if block in offsets
        }

        layouts, staging_base = [], height(l2)
        for index, (tiling, (in_l1, staged, prefetched)) in enumerate(zip(self._tilings, settled, strict=True)):
            slots = {name: tuple(l1[block] for block in blocks) for name, blocks in in_l1.items()}
            stages = {name: tuple(staging_base + staging[block] for block in blocks) for name, blocks in staged.items()}
            scratch = (Space.L1, slots.pop(SCRATCH)[0]) if SCRATCH in slots else None
            layouts.append(Layout(tiling, scratch, slots, stages, prefetched, program.prefetch_lead(index)))
        linked = [buffer for buffer in program.constants() if buffer not in external]
        return Placement(
            program,
            layouts,
            homes,
            _peak(program, outside, itertools.repeat(0)),
            tensor_bytes=staging_base,
            linked=linked,
            linked_in_l2=sum(map(program.size, linked)),
            flash=[buffer for buffer in program.constants() if buffer in external],
            l1_bytes=height(l1),
            l3_bytes=height(l3),
            staging_bytes=height(staging),
        )

    def _offer_l1(self, buffer: Buffer, block: Block, at_any_cost: bool) -> None:
        if (offset := self._l1.nearest_to_an_end(block)) is None:
            return
        self._l1.add(block, offset)
        self._residents.add(buffer)
        refits = {index: tiling for index in block.lifetime if (tiling := self._fit(index, self._tilings[index]))}
        gain = sum((self._tilings[i].cycles - tiling.cycles) * self._program.repeats(i) for i, tiling in refits.items())
        if len(refits) == len(block.lifetime) and (at_any_cost or gain >= 0):
            for index, tiling in refits.items():
                self._tilings[index] = tiling
        else:
            self._l1.remove(block)
            self._residents.remove(buffer)

    def _moved(self, index: int) -> list[Operand]:
        operands = (operand for operand in self._program.tasks[index].kernel.operands if not operand.bypasses_l1)
        return [operand for operand in operands if self._program.storage(operand.buffer) not in self._residents]

    def _must_fit(self, index: int) -> Tiling:
        tiling = self._fit(index, None)
        assert tiling is not None, "an empty L1 and the staging hold the smallest tiling"
        return tiling

    def _fit(self, index: int, current: Tiling | None) -> Tiling | None:
        moved = self._moved(index)
        if current and len(current.slots) == len(moved) and holds(self._l1, current, index):
            return current
        names = [operand.name for operand in moved]
        staged = [operand.name for operand in moved if self._program.storage(operand.buffer) in self._division.external]
        fastest = functools.partial(self._choices[index].fastest_first, names, staged, self._staging.capacity)
        gaps = [len(gap) for gap in self._l1.gaps(range(index, index + 1))]
        # Buffers may not fit in several gaps although their sum does; in the largest gap alone they always do.
        tilings = itertools.chain(
            itertools.islice(fastest(sum(gaps)), _ATTEMPTS_IN_SPLIT_L1), fastest(max(gaps, default=0))
        )
        return next((tiling for tiling in tilings if holds(self._l1, tiling, index)), None)

    def _settle(self, index: int) -> tuple[Blocks, Blocks, frozenset[str]]:
        """Returns a task's blocks in L1 and in the staging, and the constants that an earlier task can start on."""
        tiling = self._tilings[index]
        early = self._moved(index) if self._program.may_prefetch(index) else []
        constants = frozenset(operand.name for operand in early if operand.buffer.data is not None)
        lead, external = self._program.prefetch_lead(index), constants.intersection(tiling.staging)
        in_l1, loaded = add_buffers(self._l1, buffer_sizes(tiling), index, constants - external, lead)
        staged, fetched = add_buffers(self._staging, tiling.staging, index, external, lead)
        return in_l1, staged, loaded | fetched


def holds(arena: Arena, tiling: Tiling, index: int) -> bool:
    """Tells whether an arena has room for a tiling's buffers during a task."""
    blocks = _earliest_then_largest(_blocks(buffer_sizes(tiling), index))
    if not arena.add_all(blocks):
        return False
    for block in blocks:
        arena.remove(block)
    return True


def buffer_sizes(tiling: Tiling) -> Mapping[str, tuple[int, ...]]:
    """Returns the sizes of the buffers that a call uses: each operand's slots, and the scratch."""
    return {**tiling.slots, **({SCRATCH: (tiling.scratch_bytes,)} if tiling.scratch_bytes else {})}


def _blocks(
    sizes: Mapping[str, tuple[int, ...]], index: int, early: frozenset[str] = frozenset(), lead: int = 1
) -> Blocks:
    return {
        name: tuple(
            Block(size, range(index - lead * (name in early and slot == 0), index + 1))
            for slot, size in enumerate(slots)
        )
        for name, slots in sizes.items()
    }


def _earliest_then_largest(blocks: Blocks) -> list[Block]:
    return sorted(itertools.chain(*blocks.values()), key=lambda block: (block.lifetime.start, -block.size))


def add_buffers(
    arena: Arena, sizes: Mapping[str, tuple[int, ...]], index: int, early: frozenset[str], lead: int = 1
) -> tuple[Blocks, frozenset[str]]:
    """Adds the blocks, with the first of each in `early` there `lead` tasks sooner if they all fit so."""
    for names in (early, frozenset[str]()):
        if arena.add_all(_earliest_then_largest(blocks := _blocks(sizes, index, names, lead)), from_top=index % 2 == 1):
            return blocks, names
    raise AssertionError("the tiling was chosen to fit")


def occupants(placement: Placement, near: Space) -> Iterator[Occupant]:
    """Yields a placement as people see it: what lies at which address, during which tasks. Slots are `near`."""
    program = placement.program
    for buffer, (space, offset) in placement.tensors.items():
        use = "state" if buffer.initial is not None else "lines" if buffer in program.lines else "tensor"
        yield Occupant(buffer.name, use, space, offset, program.size(buffer), program.lifetimes[buffer])
    for index, (task, layout) in enumerate(zip(program.tasks, placement.layouts, strict=True)):
        name, tiling = task.node.name, layout.tiling
        if layout.scratch:
            yield Occupant(name, "scratch", *layout.scratch, tiling.scratch_bytes, range(index, index + 1))
        for operand in task.kernel.operands:
            tile = "tile" if operand.buffer.data is None else "weights"
            # A prefetch fills the first buffer on the operand's way in.
            entry = Space.L2 if operand.name in layout.staging else near
            for space, use, offsets, sizes in (
                (near, tile, layout.slots, tiling.slots),
                (Space.L2, "staging", layout.staging, tiling.staging),
            ):
                for slot, offset in enumerate(offsets.get(operand.name, ())):
                    is_early = slot == 0 and space is entry and operand.name in layout.prefetched
                    size = sizes[operand.name][slot]
                    yield Occupant(name, use, space, offset, size, range(index - is_early * layout.lead, index + 1))
