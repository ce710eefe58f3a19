"""Prices the ways to tile a kernel, by the L1 that each needs and its cycles, and picks the cheapest kernel."""

import enum
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntool.graph import Array
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Buffer, Kernel, Operand, Sizes, Tile, ceil_div, round_up

_MOST_CHOICES = 4000  # tile shapes that are priced for one kernel
_COLD_LOADS = 4  # a step's first loads, during which its code is still being fetched
HIDDEN_SHARE = 0.6  # of a load during an earlier call, whose next miss in the instruction cache waits for the rest
_TIE = 0.02  # estimates this close tell nothing apart, so the kernel with less arithmetic stays

_Names = Sequence[str]  # of operands
_Order = tuple[str, ...]  # of axes, outermost first


class Buffering(enum.Enum):
    """A Buffering says which of the operands that change from tile to tile have a second slot."""

    DOUBLE = enum.auto()
    SINGLE = enum.auto()
    MIXED = enum.auto()  # all but the inputs that serve several tiles in a row, for which the cores seldom wait


@dataclass(frozen=True)
class Tiling:
    """A Tiling is tiles of `tile` indexes on each axis, walked in `order`, outermost first."""

    tile: Mapping[str, int]
    order: tuple[str, ...]
    tiles: int
    slots: Mapping[str, tuple[int, ...]]  # the buffers of each operand that is transferred: one size, or two
    staging: Mapping[str, tuple[int, ...]]  # likewise in L2, for those in external memory
    scratch_bytes: int
    overlapped: bool  # whether transfers run during calls
    is_l2_bound: bool  # whether many of them take longer than their calls
    cycles: int
    external_cycles: int  # for which the external bus is busy, mostly during `cycles`
    external_pass_cycles: int  # likewise, in a pass that moves a tile of every external operand
    flash_waits: int = 0  # those of `cycles` in which a core without L1 waits for cached flash


class Neighbours(NamedTuple):
    """Neighbours are the loads that a task shares with the tasks before and after it."""

    early: _Names = ()  # its operands whose first tiles are loaded during an earlier call
    cover: float = 0  # the cycles of that call
    coming: float = 0  # the cycles of the next task's first loads, which only a call with warm code can hide


_ALONE = Neighbours()


class Tilings:
    """Tilings are all of a kernel's tilings that are worth considering. Arrays have an entry for each tile shape."""

    def __init__(self, kernel: Kernel, budget: Budget, *, is_striped: bool = False) -> None:
        self._kernel, self._cores, target = kernel, budget.cores, budget.target
        self._dma, self._bus, self._overheads = target.dma, target.bus, target.overheads
        axes = kernel.axes
        choices = _thinned([np.array(list(_nest_tiles(nest))) for nest in kernel.nests])
        picks = np.indices([len(choice) for choice in choices]).reshape(len(choices), -1)
        columns = np.concatenate([choice[pick] for choice, pick in zip(choices, picks, strict=True)], axis=1).T
        self._tile: dict[str, Array] = dict(zip(axes, columns, strict=True))
        self._counts = {name: ceil_div(axis.size, self._tile[name]) for name, axis in axes.items()}
        self._tiles: Array = np.prod(list(self._counts.values()), axis=0)
        self._scratch = np.broadcast_to(round_up(kernel.scratch_bytes(self._tile, self._cores)), self._tiles.shape)
        self._compute = self._compute_cycles(budget)
        cold = self._overheads.cold_step + self._overheads.cold_kernel
        self._work = self._compute + cold + self._overheads.tile * self._tiles  # all but the transfers
        # For a tile of each operand: its size, and the cycles of the DMA, of core 0's copying and of the external bus.
        self._bytes, self._moving, self._copying, self._fetching = {}, {}, {}, {}
        for operand in kernel.operands:
            name = operand.name
            self._bytes[name] = np.broadcast_to(_tile_bytes(operand, self._tile), self._tiles.shape)
            self._moving[name], self._copying[name], self._fetching[name] = self._transfer_cycles(operand)
        last = tuple(nest for nest in kernel.nests if nest[0].reduces)
        self._orders = [
            tuple(axis.name for nest in (*nests, *last) for axis in nest)
            for nests in itertools.permutations(nest for nest in kernel.nests if nest not in last)
            if not is_striped or nests[0] == kernel.nests[0]
        ]
        self._visits = {
            order: {operand.name: self._visit_counts(operand, order) for operand in kernel.operands}
            for order in self._orders
        }
        self._hiding = self._compute * (1 - 2 / self._tiles).clip(0)  # the calls that transfers can hide behind
        self._has_reuse = len(kernel.nests) - len(last) > 1 and not kernel.suits_table_loop(tiles=2)
        self._slots: dict[object, Array] = {}
        self._prices: dict[object, Array] = {}  # by the operands that move; placement asks again and again

    def least_bytes(self, moved: _Names) -> int:
        """Returns the L1 of the smallest tiles, which need no more than the least staging."""
        total, sizes = self._smallest
        return total - sum(size for name, size in sizes.items() if name not in moved)

    @functools.cached_property
    def _smallest(self) -> tuple[int, dict[str, int]]:
        return _smallest_tiles(self._kernel, self._cores)

    def whole(self) -> Tiling:
        """Returns the largest tiles, with every operand used where it lies."""
        return self._tiling(0, self._orders[0], (), (), Buffering.SINGLE, self._work[0])

    def fastest_first(
        self, moved: _Names, staged: _Names, staging_room: int, room: int, neighbours: Neighbours = _ALONE
    ) -> Iterator[Tiling]:
        """Yields the tilings that fit when the operands in `moved` are transferred, and those `staged` are external."""
        ways = list(Buffering) if self._has_reuse else [Buffering.DOUBLE, Buffering.SINGLE]
        variants = [(order, buffering) for buffering in ways for order in self._orders]
        key = tuple(moved), tuple(staged)
        if key not in self._prices:
            prices = self._prices[key] = np.empty((3, len(variants), len(self._tiles)))
            for row, way in enumerate(variants):
                prices[0, row], prices[1, row], prices[2, row] = self._price(moved, staged, *way)
        l1, staging, cycles = self._prices[key]
        early, cover, coming = neighbours
        if early:
            cycles = cycles - HIDDEN_SHARE * np.minimum(sum(self._moving[name] for name in early), cover)
        ranks = cycles + HIDDEN_SHARE * coming * (self._tiles == 1) if coming else cycles
        for variant, choice in fewest_cycles_first(ranks, (l1 <= room) & (staging <= staging_room)):
            order, buffering = variants[variant]
            yield self._tiling(choice, order, moved, staged, buffering, cycles[variant, choice])

    def _price(self, moved: _Names, staged: _Names, order: _Order, buffering: Buffering) -> tuple[Sizes, Sizes, Sizes]:
        """Returns the L1, the staging and the cycles."""
        l1, staging = self._slot_bytes(moved, order, buffering), self._slot_bytes(staged, order, Buffering.DOUBLE)
        return self._scratch + l1, staging, self._cycles(moved, staged, order, buffering)

    def _slot_counts(self, name: str, order: _Order, buffering: Buffering) -> Array:
        if (key := (name, order, buffering)) not in self._slots:
            visits = self._visits[order][name]
            may_be_held = buffering is Buffering.MIXED and not self._kernel.operand(name).is_written
            is_held = (buffering is Buffering.SINGLE) | (may_be_held & (visits < self._tiles))
            self._slots[key] = 1 + (~is_held & (visits > 1))
        return self._slots[key]

    def _slot_bytes(self, names: _Names, order: _Order, buffering: Buffering) -> Sizes:
        return sum(self._bytes[name] * self._slot_counts(name, order, buffering) for name in names)

    def _tiling(
        self, choice: int, order: _Order, moved: _Names, staged: _Names, buffering: Buffering, cycles: float
    ) -> Tiling:
        def slots(names: _Names, way: Buffering) -> dict[str, tuple[int, ...]]:
            counts = {name: int(self._slot_counts(name, order, way)[choice]) for name in names}
            return {name: (int(self._bytes[name][choice]),) * count for name, count in counts.items()}

        visits, tiles = self._visits[order], int(self._tiles[choice])
        booked = sum(self._bytes[name][choice] * visits[name][choice] for name in moved) / self._dma.bytes_per_cycle
        return Tiling(
            tile={name: int(sizes[choice]) for name, sizes in self._tile.items()},
            order=order,
            tiles=tiles,
            slots=slots(moved, buffering),
            staging=slots(staged, Buffering.DOUBLE),
            scratch_bytes=int(self._scratch[choice]),
            overlapped=buffering is not Buffering.SINGLE,
            is_l2_bound=bool(tiles > _COLD_LOADS and booked > self._work[choice] + tiles * self._overheads.tile),
            cycles=round(cycles),
            external_cycles=round(sum(self._fetching[name][choice] * visits[name][choice] for name in staged)),
            external_pass_cycles=round(sum(self._fetching[name][choice] for name in staged)),
        )

    def _cycles(self, moved: _Names, staged: _Names, order: _Order, buffering: Buffering) -> Sizes:
        visits = self._visits[order]
        moving = {name: self._moving[name] for name in moved}
        moving |= {name: self._dma.start_cycles + self._bytes[name] / self._dma.bytes_per_cycle for name in staged}
        transfers = sum(moving[name] * visits[name] for name in moved)
        cycles = self._work + sum(self._copying[name] * visits[name] for name in moved if name not in staged)
        if buffering is Buffering.SINGLE:
            cycles = cycles + transfers + self._overheads.tile * (self._tiles - 1) / 2
        else:
            exposed = sum(moving[name] * self._exposed_visits(name, order, buffering) for name in moved)
            cycles = cycles + exposed + np.maximum(transfers - exposed - self._hiding, 0)
        if not staged:
            return cycles
        # An external transfer has one pass to finish in, and the first and the last have none.
        ends = sum(self._fetching[name] for name in staged)
        passes = np.maximum.reduce([visits[name] for name in staged])
        between = sum(self._fetching[name] * (visits[name] - 1) for name in staged)
        return cycles + ends + np.maximum(between - cycles * (passes - 1) / self._tiles, 0)

    def _exposed_visits(self, name: str, order: _Order, buffering: Buffering) -> Sizes:
        """Returns how many of an operand's transfers hide behind nothing, as its first load or its last store does.

        Nor do the next few loads: some of the step's code is still cold then, and is fetched through the same port.
        """
        if self._kernel.operand(name).is_written:
            return 1
        visits = self._visits[order][name]
        cold = np.minimum(visits, _COLD_LOADS)
        if buffering is Buffering.DOUBLE:
            return cold
        return np.where(self._slot_counts(name, order, buffering) > 1, cold, visits + (visits - 1) / 4)  # and a barrier

    def _compute_cycles(self, budget: Budget) -> Array:
        """Sums the cycles of all tiles. In each nest at most one axis is split unevenly, and its last tile is short."""
        kinds = []
        for nest in self._kernel.nests:
            whole = {axis.name: self._tile[axis.name] for axis in nest}
            short = {axis.name: (axis.size - 1) % whole[axis.name] + 1 for axis in nest}
            count = math.prod(self._counts[axis.name] for axis in nest)
            full = math.prod(axis.size // whole[axis.name] for axis in nest)
            kinds.append([(whole, full), (short, count - full)])
        total = np.zeros(self._tiles.shape)
        for kind in itertools.product(*kinds):
            tile = {name: size for sizes, _ in kind for name, size in sizes.items()}
            total += math.prod(count for _, count in kind) * self._kernel.cycles(tile, budget)
        return total * (1 + self._overheads.stalls)

    def _transfer_cycles(self, operand: Operand) -> tuple[Array, Array, Array]:
        """Returns the cycles for a tile of average size: of the DMA, of core 0's own copying, and of the external bus.

        Short rows are slow, and the last tile of an axis may have shorter ones. A third dimension takes a transfer for
        each index.
        """
        run, rows, starts = (np.full(self._tiles.shape, value) for value in (operand.item, 1, 1))
        fill, last_run, last_share = np.ones(self._tiles.shape), run, np.ones(self._tiles.shape)
        for extent, length in zip(operand.extents[::-1], tile_lengths(operand, self._tile)[::-1], strict=True):
            extends_run = (rows * starts == 1) & (run == abs(extent.stride))
            extends_rows = ~extends_run & (starts == 1) & (abs(extent.stride) <= self._dma.most_stride) & (rows == 1)
            run, rows = np.where(extends_run, run * length, run), np.where(extends_rows, length, rows)
            starts = np.where(extends_run | extends_rows, starts, starts * length)
            size = self._kernel.axes[extent.axis].size
            count, tile = self._counts[extent.axis], self._tile[extent.axis]
            fill *= size / (count * tile)
            last_run = np.where(extends_run, run * ((size - 1) % tile + 1) // tile, last_run)
            last_share = np.where(extends_run, 1 / count, last_share)
        row_cycles = np.maximum(run / self._dma.bytes_per_cycle, 2 if operand.is_written else 1)
        from_l2 = starts * (self._dma.start_cycles + fill * rows * row_cycles)
        shortest = self._dma.least_row_bytes
        copied_share = np.where(run < shortest, 1, last_share * (last_run < shortest))
        words = 1 + ceil_div(np.where(run < shortest, run, last_run), 4)
        copying = (operand.is_read & (rows > 1)) * copied_share * starts * rows * words * self._dma.copied_word_cycles
        return from_l2, copying, fill * starts * rows * self._bus.cycles(run)

    def _visit_counts(self, operand: Operand, order: _Order) -> Array:
        """Returns how often the operand's tile changes: an axis that it does not follow repeats all those inside it."""
        visits = walked = np.ones_like(self._tiles)
        for axis in order:
            walked = walked * self._counts[axis]
            if operand.dimension(axis) is not None:
                visits = np.where(self._counts[axis] > 1, walked, visits)
        return visits


def fewest_cycles_first(cycles: Array, fits: Array) -> Iterator[tuple[int, int]]:
    """Yields the row and the column of each finite price that fits. It does not sort, as callers take only a few."""
    left = np.where(fits, cycles, np.inf)
    while np.isfinite(left.min()):
        row, column = divmod(int(left.argmin()), left.shape[1])
        yield row, column
        left[row, column] = np.inf


def cheapest(candidates: Sequence[Kernel], budget: Budget) -> Kernel | None:
    """Returns the candidate whose best tiling in the budget's L1 takes the fewest cycles, transfers included.

    If none fits, it returns the one that needs the least L1, for the planner to refuse with that budget; or None, if
    even that is more than the target has.
    """
    needs = {kernel: least_l1_bytes(kernel, budget) for kernel in candidates}
    fitting = [kernel for kernel in candidates if needs[kernel] <= budget.l1]
    if len(fitting) < 2:
        possible = (kernel for kernel in candidates if needs[kernel] <= budget.most_l1)
        return min(possible, key=needs.__getitem__, default=None)
    best, to_beat = None, math.inf
    for kernel in sorted(fitting, key=lambda kernel: kernel.untiled_cycles(budget)):
        if kernel.untiled_cycles(budget) < to_beat and (cycles := full_cycles(kernel, budget)) < to_beat:
            best, to_beat = kernel, cycles * (1 - _TIE)
    return best


def full_cycles(kernel: Kernel, budget: Budget) -> float:
    """Estimates a kernel's best tiling. Tensors may yet stay in L1, so their transfers count half."""
    tilings, overheads = Tilings(kernel, budget), budget.target.overheads
    if not budget.target.is_tiled:
        return tilings.whole().cycles
    moved = [operand.name for operand in kernel.operands if not operand.bypasses_l1]
    constants = [name for name in moved if kernel.operand(name).buffer.data is not None]
    cycles = sum(next(tilings.fastest_first(names, (), 0, budget.l1)).cycles for names in (moved, constants)) / 2
    stays_in_cache = kernel.suits_table_loop(tiles=1)
    return cycles - stays_in_cache * (overheads.cold_step + overheads.cold_kernel)


def least_l1_bytes(kernel: Kernel, budget: Budget) -> int:
    """Returns the smallest L1 in which a kernel runs, which is 0 on a target without one."""
    return _smallest_tiles(kernel, budget.cores)[0] if budget.target.is_tiled else 0


def least_staging_bytes(kernel: Kernel, cores: int, is_external: Callable[[Buffer], bool]) -> int:
    """Returns the staging in L2 that goes with the smallest L1."""
    sizes = _smallest_tiles(kernel, cores)[1]
    return 2 * sum(sizes.get(operand.name, 0) for operand in kernel.operands if is_external(operand.buffer))


def _smallest_tiles(kernel: Kernel, cores: int) -> tuple[int, dict[str, int]]:
    """Returns the least L1, and each operand's part of it, with each reduction split or whole."""
    options = []
    for splits in (True, False):
        tile = {
            name: min(axis.granule, axis.size) if splits or not axis.reduces else axis.size
            for name, axis in kernel.axes.items()
        }
        moved = (operand for operand in kernel.operands if not operand.bypasses_l1)
        sizes = {operand.name: int(_tile_bytes(operand, tile)) for operand in moved}
        options.append((sum(sizes.values()) + int(round_up(kernel.scratch_bytes(tile, cores))), sizes))
    return min(options, key=lambda option: option[0])


def _tile_bytes(operand: Operand, tile: Tile) -> Sizes:
    return round_up(operand.item * math.prod(tile_lengths(operand, tile)))


def tile_lengths(operand: Operand, tile: Tile) -> list[Sizes]:
    """Returns the most entries that a tile touches of each of an operand's extents."""
    return [np.minimum(extent.reach(*(tile[axis] for axis in extent.axes)), extent.size) for extent in operand.extents]


def _thinned(choices: list[Array]) -> list[Array]:
    """Drops every other choice of the longest list until their product is small. The first and last stay."""
    while math.prod(map(len, choices)) > _MOST_CHOICES:
        longest = max(choices, key=len)
        choices = [np.concatenate([tiles[:-1:2], tiles[-1:]]) if tiles is longest else tiles for tiles in choices]
    return choices


def _nest_tiles(nest: tuple[Axis, ...]) -> Iterator[tuple[int, ...]]:
    """Yields a nest's tiles, largest first. An axis is split only once those before it are down to their smallest."""
    for level, axis in enumerate(nest):
        outer = tuple(min(other.granule, other.size) for other in nest[:level])
        inner = tuple(1 if other.single else other.size for other in nest[level + 1 :])
        for length in _axis_lengths(axis)[1 if level else 0 :]:
            if all(size <= each.most for size, each in zip((*outer, length, *inner), nest, strict=True)):
                yield *outer, length, *inner


def _axis_lengths(axis: Axis) -> list[int]:
    """Returns even divisions, and those rounded up to what shares out well among cores and register blocks."""
    if axis.single:
        return [1]
    counts = {*range(1, 13), *(int(1.3**power) for power in range(int(math.log(axis.size, 1.3)) + 1)), axis.size}
    multiples = {axis.granule, math.lcm(axis.granule, 2), math.lcm(axis.granule, 32)}
    lengths = {round_up(ceil_div(axis.size, count), multiple) for count in counts for multiple in multiples}
    return sorted({min(length, axis.size) for length in lengths}, reverse=True)
