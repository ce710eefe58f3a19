"""Decides which tensors stay in L1, how each task is tiled around them, and where everything lies."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from nntool.options import Budget
from nntool.tiler.allocation import LONG_LIFETIME, Arena, Block, height, pack
from nntool.tiler.external import Division
from nntool.tiler.fetching import Copy, Fetch, Fetcher
from nntool.tiler.kernel import WORD, Buffer, Kernel, Operand, round_up
from nntool.tiler.plan import Peak, Space
from nntool.tiler.program import Program, Stripes, Task
from nntool.tiler.tiling import HIDDEN_SHARE, Neighbours, Tiling, Tilings

SCRATCH = "scratch"
_ATTEMPTS_IN_SPLIT_L1 = 20
_ATTEMPTS_TO_PREFETCH = 8
_LONG_LOAD_BYTES = 8000  # for which it pays to start a task sooner, or to cut the task before in two
_HIDDEN_COST = 1 / 8  # of external transfers behind the work: they still take power, and L2's time
_BUS_BOUND_SHARE = 0.8  # of its cycles, for which a task that waits for the flash keeps the bus busy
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
    copies: Mapping[str, Copy] = field(default_factory=dict)  # by operand; of a part only, where it is also staged
    fetches: Sequence[Fetch] = ()  # for later tasks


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
    def spills(self) -> bool:
        """Tells whether external RAM holds more than inputs and outputs."""
        in_l3 = {buffer for buffer, (space, _) in self.tensors.items() if space is Space.L3}
        return not in_l3 <= self.program.terminals()

    @property
    def cost(self) -> float:
        """Returns cycles, with a share of the hidden external transfers."""
        cycles = 0.0
        for index, layout in enumerate(self.layouts):
            tiling = layout.tiling
            cycles += (tiling.cycles + tiling.external_cycles * _HIDDEN_COST) * self.program.repeats(index)
            whole = (copy for name, copy in layout.copies.items() if name not in layout.staging)
            cycles += sum(copy.size for copy in whole) * _HIDDEN_COST
        return cycles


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
        return _TiledPlacer(program, tilings, self._budget, division).place(at_any_cost)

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
    alternate ends, which leaves room to load one task's first constants during the task before. Until L2 is laid out,
    a constant in flash is supposed to be there in time if it could fit.
    """

    def __init__(self, program: Program, tilings: list[Tilings], budget: Budget, division: Division) -> None:
        self._program, self._choices, self._division, self._budget = program, tilings, division, budget
        self._l1 = Arena(budget.l1 // WORD * WORD)
        self._residents: set[Buffer] = set()
        live = program.live_bytes(buffer for buffer in program.lifetimes if buffer not in division.external)
        self._l2_rooms = [max(division.arena_bytes - size, division.staging_bytes) for size in live]
        self._tilings = [self._must_fit(index) for index in range(len(tilings))]

    def place(self, at_any_cost: bool) -> Placement:
        program, division, external = self._program, self._division, self._division.external
        tensors, terminals = program.blocks(), program.terminals()
        for buffer, block in sorted(tensors.items(), key=lambda item: item[0] not in program.meant_for_l1):
            if buffer not in terminals and buffer.initial is None and len(block.lifetime) <= LONG_LIFETIME:
                self._offer_l1(buffer, block, at_any_cost or buffer in program.meant_for_l1)

        outside = {buffer: block for buffer, block in tensors.items() if buffer not in self._residents}
        in_l2 = pack(block for buffer, block in outside.items() if buffer not in external)
        known = {outside[buffer]: offset for buffer, offset in division.offsets.items() if buffer in outside}
        if known.keys() == in_l2.keys():
            in_l2 = min(in_l2, known, key=height)
        l2 = Arena(max(division.arena_bytes, height(in_l2) + division.staging_bytes))
        for block, offset in in_l2.items():
            l2.add(block, offset)
        fetcher = Fetcher(program, self._budget.target.bus, l2, l2.capacity - division.staging_bytes)
        settled = [self._settle(index, l2, fetcher) for index in range(len(self._tilings))]

        l1, sooner = self._pack_l1(settled)
        l3 = pack(block for buffer, block in outside.items() if buffer in external)
        spaces = (Space.L1, l1), (Space.L2, in_l2), (Space.L3, l3)
        homes = {
            b: (space, offsets[block]) for b, block in tensors.items() for space, offsets in spaces if block in offsets
        }
        layouts = []
        for index, (layout, in_l1) in enumerate(settled):
            slots = {name: tuple(l1[block] for block in blocks) for name, blocks in in_l1.items()}
            scratch = (Space.L1, slots.pop(SCRATCH)[0]) if SCRATCH in slots else None
            layout = replace(layout, prefetched=sooner.get(index, layout.prefetched))
            layouts.append(replace(layout, scratch=scratch, slots=slots, fetches=fetcher.fetches[index]))
        linked = [buffer for buffer in program.constants() if buffer not in external]
        return Placement(
            program,
            layouts,
            homes,
            _peak(program, outside, itertools.repeat(0)),
            tensor_bytes=height(in_l2),
            linked=linked,
            linked_in_l2=sum(map(program.size, linked)),
            flash=[buffer for buffer in program.constants() if buffer in external],
            l1_bytes=height(l1),
            l3_bytes=height(l3),
            staging_bytes=height(l2.offsets) - height(in_l2),
        )

    def _pack_l1(self, settled: Sequence[tuple[Layout, Blocks]]) -> tuple[dict[Block, int], dict[int, frozenset[str]]]:
        """Returns the offsets in L1, and by task the long loads that found no gap but fit once L1 is packed anew."""
        sooner, longer = {}, dict[Block, Block]()
        for index, (layout, in_l1) in enumerate(settled):
            if layout.lead > self._program.prefetch_lead(index) and not layout.prefetched:
                names, during = self._early_constants(index), range(index - layout.lead, index + 1)
                firsts = [in_l1[name][0] for name in names]
                if sum(block.size for block in firsts) <= min(_free_bytes(self._l1, time) for time in during[:-1]):
                    sooner[index] = frozenset(names)
                    longer |= {block: Block(block.size, during) for block in firsts}
        if longer and height(packed := pack(longer.get(b, b) for b in self._l1.offsets)) <= self._l1.capacity:
            return {block: packed[longer.get(block, block)] for block in self._l1.offsets}, sooner
        return min(pack(self._l1.offsets), self._l1.offsets, key=height), {}

    def _offer_l1(self, buffer: Buffer, block: Block, at_any_cost: bool) -> None:
        if (offset := self._l1.nearest_to_an_end(block)) is None:
            return
        self._l1.add(block, offset)
        self._residents.add(buffer)
        refits = {index: tiling for index in block.lifetime if (tiling := self._refit(index))}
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

    def _external(self, index: int) -> list[Operand]:
        return [o for o in self._moved(index) if self._program.storage(o.buffer) in self._division.external]

    def _must_fit(self, index: int) -> Tiling:
        tiling = self._hoped_for(index)
        assert tiling is not None, "an empty L1 and the staging hold the smallest tiling"
        return tiling

    def _refit(self, index: int) -> Tiling | None:
        """Returns a task's tiling beside the tensors that are now in L1, if it can run whatever L2 will offer."""
        tiling, moved, external = self._tilings[index], self._moved(index), self._external(index)
        if external and self._l2_rooms[index] > self._division.staging_bytes:
            least = self._choices[index].least_bytes([operand.name for operand in moved])
            if _largest_gap(self._l1, index) < least:
                return None
        return tiling if len(tiling.slots) == len(moved) and holds(self._l1, tiling, index) else self._hoped_for(index)

    def _hoped_for(self, index: int) -> Tiling | None:
        staged, room = self._external(index), self._l2_rooms[index]
        copied = sum(operand.buffer.size for operand in staged if operand.buffer.data is not None)
        if index and copied <= room - self._division.staging_bytes:
            staged, room = [operand for operand in staged if operand.buffer.data is None], room - copied
        return self._fit(index, staged, room)

    def _fit(self, index: int, staged: Sequence[Operand], staging_room: int) -> Tiling | None:
        names = [[operand.name for operand in operands] for operands in (self._moved(index), staged)]
        fastest = functools.partial(self._choices[index].fastest_first, names[0], names[1], staging_room)
        gaps = [len(gap) for gap in self._l1.gaps(range(index, index + 1))]
        # Buffers may not fit in several gaps although their sum does; in the largest gap alone they always do.
        tilings = itertools.chain(
            itertools.islice(fastest(sum(gaps)), _ATTEMPTS_IN_SPLIT_L1), fastest(max(gaps, default=0))
        )
        return next((tiling for tiling in tilings if holds(self._l1, tiling, index)), None)

    def _settle(self, index: int, l2: Arena, fetcher: Fetcher) -> tuple[Layout, Blocks]:
        """Gives a task its copies and its staging in L2 and its blocks in L1, after all earlier tasks have theirs."""
        program, lead = self._program, self._lead(index)
        copies, is_late = self._copies(index, fetcher)
        tiling, room = self._tilings[index], _largest_gap(l2, index)
        staged = [operand for operand in self._external(index) if operand.name not in copies]
        if (staged or tiling.staging) and self._l2_rooms[index] > self._division.staging_bytes:
            fitted = self._fit(index, staged, room)
            assert fitted is not None, "the tensors in L1 leave room for the smallest tiling"
            tiling = fitted

        early = self._early_constants(index)
        to_stage = frozenset(early).intersection(tiling.staging) if index not in program.group_of else frozenset()
        to_load = [name for name in early if name not in tiling.staging and not (is_late and name in copies)]
        slowest = max((o for o in staged if o.buffer.data is not None), key=lambda o: o.buffer.size, default=None)
        is_bus_bound = slowest is not None and tiling.external_cycles > _BUS_BOUND_SHARE * tiling.cycles
        waiting = tiling.cycles - (self._fit(index, [], 0) or tiling).cycles if is_bus_bound else 0
        tiling, in_l1, loaded = self._with_prefetch(index, tiling, to_load, lead, room)
        stages, fetched = add_buffers(l2, tiling.staging, index, frozenset() if waiting > 0 else to_stage, lead)
        if slowest and waiting > 0:
            if front := fetcher.front(index, slowest.buffer, 2 * tiling.staging[slowest.name][0]):
                copies[slowest.name] = front
                tiling = replace(tiling, cycles=tiling.cycles - waiting * front.size // round_up(slowest.buffer.size))
            else:
                for block in itertools.chain(*stages.values()):
                    l2.remove(block)
                stages, fetched = add_buffers(l2, tiling.staging, index, to_stage, lead)
        self._tilings[index] = tiling
        fetcher.offer(index, tiling)
        staging = {name: tuple(l2.offsets[block] for block in blocks) for name, blocks in stages.items()}
        return Layout(tiling, None, staging=staging, prefetched=loaded | fetched, lead=lead, copies=copies), in_l1

    def _copies(self, index: int, fetcher: Fetcher) -> tuple[dict[str, Copy], bool]:
        """Returns copies of all a task's constants in flash, or none, and whether they are too late to prefetch."""
        constants = [operand for operand in self._external(index) if operand.buffer.data is not None]
        if constants and self._l2_rooms[index] > self._division.staging_bytes:
            for lead in (self._program.prefetch_lead(index) + 1, 1):
                if copies := fetcher.whole(index, [operand.buffer for operand in constants], lead):
                    is_late = lead == 1 and not self._program.follows_in_group(index)
                    return {operand.name: copy for operand, copy in zip(constants, copies, strict=True)}, is_late
        return {}, False

    def _early_constants(self, index: int) -> list[str]:
        """Returns the constants that an earlier task may start on. In a group, every stripe must read the same."""
        program, stripes = self._program, self._program.tasks[index].stripes
        moved = self._moved(index) if program.may_prefetch(index) or program.follows_in_group(index) else []
        constants = (operand for operand in moved if operand.buffer.data is not None)
        return [operand.name for operand in constants if not stripes or operand.dimension(stripes.axis) is None]

    def _long_load_bytes(self, index: int) -> int:
        """Returns the size of a task's first loads, if misses in the instruction cache would wait long for them."""
        if not self._program.may_prefetch(index) or "shared_cache" not in self._budget.target.features:
            return 0
        size = sum(self._tilings[index].slots[name][0] for name in self._early_constants(index))
        return size if size >= _LONG_LOAD_BYTES else 0

    def _lead(self, index: int) -> int:
        """Returns how many tasks ahead a task's first loads start.

        A filter goes on missing in the instruction cache for several calls, and each miss waits for a long load. So
        that starts a task sooner, if the task there has no weights, and thus a short loop, and is long enough.
        """
        program, lead = self._program, self._program.prefetch_lead(index)
        if lead > 1 or not (size := self._long_load_bytes(index)) or not program.may_prefetch(index - 1):
            return lead
        carrier, between = program.tasks[index - 2 : index]
        has_short_loop = between.has_weights and not carrier.has_weights and not carrier.updates_l2
        is_one_long_call = self._tilings[index - 2].tiles == 1 and (
            self._tilings[index - 2].cycles >= size / self._budget.target.dma.bytes_per_cycle
        )
        return 2 if has_short_loop and is_one_long_call and not self._external(index) else 1

    def _coming_cycles(self, index: int, room: int) -> float:
        """Returns the time of a task's first loads, if that is long, they have room, and they meet cold code."""
        if index == len(self._tilings) or self._lead(index) > self._program.prefetch_lead(index):
            return 0
        size = self._long_load_bytes(index)
        return (size <= room) * size / self._budget.target.dma.bytes_per_cycle

    def _with_prefetch(
        self, index: int, tiling: Tiling, early: list[str], lead: int, staging_room: int
    ) -> tuple[Tiling, Blocks, frozenset[str]]:
        """Puts a task's buffers in L1, with another tiling if that is faster once its first constants come early."""
        before, room = self._tilings[index - lead], _free_bytes(self._l1, index)
        coming = self._coming_cycles(index + 1, room - sum(map(sum, buffer_sizes(tiling).values())))
        coming = coming if 2 * coming <= tiling.cycles else 0  # half the task must be long enough to hide it
        # In a table loop the code is warm, and the transfers follow each other whatever the tiles.
        if (early or coming) and not self._program.tasks[index].kernel.suits_table_loop(tiling.tiles):
            names = list(tiling.slots), list(tiling.staging)
            neighbours = Neighbours(early, before.cycles / before.tiles, coming)
            options = self._choices[index].fastest_first(*names, staging_room, room, neighbours)
            for option in itertools.islice(options, _ATTEMPTS_TO_PREFETCH):
                if option.cycles > tiling.cycles + coming:
                    break
                blocks = _blocks(buffer_sizes(option), index, frozenset(early), lead)
                if self._l1.add_all(_earliest_then_largest(blocks), from_top=index % 2 == 1):
                    return option, blocks, frozenset(early)
        blocks, loaded = add_buffers(self._l1, buffer_sizes(tiling), index, frozenset(early), lead, index % 2 == 1)
        loading = sum(tiling.slots[name][0] for name in loaded) / self._budget.target.dma.bytes_per_cycle
        hidden = round(HIDDEN_SHARE * min(loading, before.cycles / before.tiles))
        return replace(tiling, cycles=tiling.cycles - hidden), blocks, loaded


def _free_bytes(arena: Arena, index: int) -> int:
    return sum(map(len, arena.gaps(range(index, index + 1))))


def _largest_gap(arena: Arena, index: int) -> int:
    return max(map(len, arena.gaps(range(index, index + 1))), default=0)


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
    arena: Arena,
    sizes: Mapping[str, tuple[int, ...]],
    index: int,
    early: frozenset[str],
    lead: int = 1,
    from_top: bool = False,
) -> tuple[Blocks, frozenset[str]]:
    """Adds the blocks, with the first of each in `early` there `lead` tasks sooner if they all fit so."""
    for names in (early, frozenset[str]()):
        if arena.add_all(_earliest_then_largest(blocks := _blocks(sizes, index, names, lead)), from_top=from_top):
            return blocks, names
    raise AssertionError("the tiling was chosen to fit")
