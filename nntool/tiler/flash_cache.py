"""Places constants on a target without L1, whose flash is slow and lies behind a cache.

A constant lives in L2, is read in place through the cache, or is fetched ahead into a gap among the tensors.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from nntool.graph import Array
from nntool.options import Budget
from nntool.tiler.allocation import Arena, Block, height, pack
from nntool.tiler.external import least_worth_keeping
from nntool.tiler.kernel import Buffer, Kernel, Operand, Sizes
from nntool.tiler.placement import SCRATCH, Blocks, Layout, Placement, add_buffers, buffer_sizes, holds
from nntool.tiler.plan import Space
from nntool.tiler.program import Stripes, Task
from nntool.tiler.tiling import Buffering, Tiling, Tilings, fewest_cycles_first, tile_lengths

_EXTRA_STAGING = (0, 8 << 10, 32 << 10, 96 << 10)  # the bytes that are tried, beyond the gaps among the tensors
_USES_OF_A_READ = 4  # a kernel holds a constant in a register for about as many outputs


class _FlashTilings(Tilings):
    """Prices tiles that keep constants in the cache, or that hide their fetches."""

    def __init__(self, task: Task, budget: Budget) -> None:
        super().__init__(task.at_once, budget, is_striped=task.stripes is not None)
        assert budget.target.flash_cache
        self._cache = budget.target.flash_cache
        constants = (operand for operand in self._kernel.operands if operand.buffer.data is not None)
        # Kernels take a tile of a constant to have no gaps, as it has none in L1.
        is_dense = np.all([self._is_dense(operand) for operand in constants], axis=0)
        self._work = np.where(is_dense | (self._tiles == self._tiles.min()), self._work, np.inf)

    def reading(self, in_flash: Sequence[Operand], room: int) -> Iterator[Tiling]:
        """Yields the tilings that fit, fastest first. They read these operands in place, or fetch all that they can."""
        names = [operand.name for operand in in_flash if not operand.bypasses_l1]
        ways: list[tuple[tuple[str, ...], Buffering]] = [((), Buffering.DOUBLE)]
        if names and self._cache.fetches:
            ways += [(tuple(names), Buffering.DOUBLE), (tuple(names), Buffering.SINGLE)]
        variants = [(fetched, order, buffering) for fetched, buffering in ways for order in self._orders]
        if (key := tuple(names)) not in self._prices:
            self._prices[key] = np.stack([self._price_reading(names, *variant) for variant in variants], axis=1)
        sizes, cycles = self._prices[key]
        for variant, choice in fewest_cycles_first(cycles, sizes <= room):
            fetched, order, buffering = variants[variant]
            tiling = self._tiling(choice, order, fetched, (), buffering, cycles[variant, choice])
            yield replace(tiling, flash_waits=tiling.cycles - round(self._work[choice]))

    def _price_reading(
        self, names: list[str], fetched: tuple[str, ...], order: tuple[str, ...], buffering: Buffering
    ) -> Array:
        """Returns a row for the bytes of L2 that the task takes, and one for its cycles."""
        overlapped = buffering is Buffering.DOUBLE
        waiting = self._fetch_cycles(fetched, order, overlapped) if fetched else self._miss_cycles(names, order)
        sizes = self._scratch + self._slot_bytes(fetched, order, buffering)
        return np.stack(np.broadcast_arrays(sizes, self._work + waiting))

    def _fetch_cycles(self, names: Sequence[str], order: tuple[str, ...], overlapped: bool) -> Sizes:
        first = sum(self._fetching[name] for name in names)
        later = sum(self._fetching[name] * (self._visits[order][name] - 1) for name in names)
        starting = sum(self._bus.row_cycles * self._visits[order][name] for name in names)
        return first + starting + np.maximum(later - overlapped * self._compute * (1 - 1 / self._tiles), 0)

    def _miss_cycles(self, names: Sequence[str], order: tuple[str, ...]) -> Sizes:
        """A tile that the cache keeps is read from flash once; a larger one, for each pass of the kernel over it."""
        room = self._cache.capacity // 2  # the code takes the rest
        is_kept, missed = sum(self._bytes[name] for name in names) <= room, 0
        is_all_kept = sum(self._bytes[name][0] * self._visits[order][name][0] for name in names) <= room
        for operand in map(self._kernel.operand, names):
            uses = math.prod(length for axis, length in self._tile.items() if operand.dimension(axis) is None)
            passes = np.where(is_kept, 1, np.maximum(uses / _USES_OF_A_READ, 1))
            sizes = self._bytes[operand.name]
            missed += sizes[0] if is_all_kept else sizes * self._visits[order][operand.name] * passes
        return missed * self._cache.byte_cycles

    def _is_dense(self, operand: Operand) -> Array:
        is_dense, is_cut = np.ones(self._tiles.shape, bool), np.zeros(self._tiles.shape, bool)
        for extent, length in zip(operand.extents[::-1], tile_lengths(operand, self._tile)[::-1], strict=True):
            is_dense &= ~is_cut | (length == 1)
            is_cut |= length < extent.size
        return is_dense


class FlashPlacer:
    """A FlashPlacer moves constants out of L2 until a placement fits, and tiles the tasks that read them."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._tilings: dict[tuple[Kernel, Stripes | None], _FlashTilings] = {}

    def placements(self, resident: Placement) -> Iterator[Placement]:
        """Yields variants of a placement that has every constant in L2. The first keeps no room for fetches."""
        budget, program = self._budget, resident.program
        assert budget.target.flash_cache
        spare = max(budget.l2 - resident.tensor_bytes, 0) if budget.optimize == "speed" else 0
        for extra in _EXTRA_STAGING if budget.target.flash_cache.fetches else (0,):
            if extra <= spare:
                none_kept = self._place(resident, set(program.constants()), extra)
                in_flash = least_worth_keeping(_delays(resident, none_kept), spare - extra)
                yield none_kept if len(in_flash) == len(none_kept.flash) else self._place(resident, in_flash, extra)

    def _place(self, resident: Placement, in_flash: Set[Buffer], extra: int) -> Placement:
        program, arena = resident.program, Arena(resident.tensor_bytes + extra)
        tensors = program.blocks()
        for buffer, block in tensors.items():
            arena.add(block, resident.tensors[buffer][1])
        settled: list[tuple[Tiling, Blocks, frozenset[str]]] = []
        for index, task in enumerate(program.tasks):
            tiling = self._fit(task, index, in_flash, arena) or resident.layouts[index].tiling
            wanted_early = frozenset(tiling.slots if program.may_prefetch(index) else ())
            blocks, early = add_buffers(arena, buffer_sizes(tiling), index, wanted_early, from_top=index % 2 == 1)
            if early:
                tiling = self._started_early(tiling, settled[-1][0], program.tasks[index - 1])
            settled.append((tiling, blocks, early))

        offsets = min(pack(arena.offsets), arena.offsets, key=height)
        linked = [buffer for buffer in program.constants() if buffer not in in_flash]
        tensor_bytes = min(resident.tensor_bytes, height(offsets))
        return replace(
            resident,
            layouts=[_layout(*each, offsets) for each in settled],
            tensors={buffer: (Space.L2, offsets[block]) for buffer, block in tensors.items()},
            tensor_bytes=tensor_bytes,
            staging_bytes=height(offsets) - tensor_bytes,
            linked=linked,
            linked_in_l2=sum(map(program.size, linked)),
            flash=[buffer for buffer in program.constants() if buffer in in_flash],
        )

    def _fit(self, task: Task, index: int, in_flash: Set[Buffer], arena: Arena) -> Tiling | None:
        """Returns None for a task that reads nothing from flash."""
        if not (operands := [operand for operand in task.kernel.operands if operand.buffer in in_flash]):
            return None
        if (key := (task.kernel, task.stripes)) not in self._tilings:
            self._tilings[key] = _FlashTilings(task, self._budget)
        room = max(map(len, arena.gaps(range(index, index + 1))), default=0)
        return next(tiling for tiling in self._tilings[key].reading(operands, room) if holds(arena, tiling, index))

    def _started_early(self, tiling: Tiling, before: Tiling, task_before: Task) -> Tiling:
        """Takes off the cycles of the first fetch that pass during the last call of the task before."""
        fetching = self._budget.target.bus.byte_cycles * sum(sizes[0] for sizes in tiling.slots.values())
        hidden = min(fetching, float(task_before.kernel.cycles(before.tile, self._budget)))
        return replace(tiling, cycles=tiling.cycles - round(hidden), flash_waits=tiling.flash_waits - round(hidden))


def _layout(tiling: Tiling, blocks: Blocks, prefetched: frozenset[str], offsets: dict[Block, int]) -> Layout:
    slots = {name: tuple(offsets[block] for block in each) for name, each in blocks.items()}
    scratch = (Space.L2, slots.pop(SCRATCH)[0]) if SCRATCH in slots else None
    return Layout(tiling, scratch, slots, prefetched=prefetched)


def _delays(resident: Placement, in_flash: Placement) -> dict[Buffer, float]:
    """Shares the cycles that each task loses to the flash among its constants, by their sizes."""
    delays, program = defaultdict[Buffer, float](float), resident.program
    for index, task, fast, slow in zip(itertools.count(), program.tasks, resident.layouts, in_flash.layouts):
        lost = (slow.tiling.cycles - fast.tiling.cycles) * program.repeats(index)
        constants = task.constants()
        total = max(sum(buffer.size for buffer in constants), 1)
        for buffer in constants:
            delays[buffer] += lost * buffer.size / total
    return delays
