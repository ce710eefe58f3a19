"""Fetches constants from flash into the gaps of L2 while earlier tasks compute, and the external bus would idle."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nntool.targets.target import ExternalBus
from nntool.tiler.allocation import Arena, Block
from nntool.tiler.kernel import WORD, Buffer, round_up
from nntool.tiler.program import Program
from nntool.tiler.tiling import Tiling

_BUSY_SHARE = 0.9  # of a task's estimate. Cores that finish before the bus wait for it
_LONGEST_LEAD = 16  # tasks


class Copy(NamedTuple):
    """A Copy is the first `size` bytes of a constant in flash, which lie at `offset` in L2 when their task starts."""

    buffer: Buffer
    offset: int
    size: int
    tasks: range  # during which it has that place


class Fetch(NamedTuple):
    """A Fetch is the part of a copy that one task brings. It is complete when the next task starts."""

    copy: Copy
    start: int
    size: int


class Fetcher:
    """A Fetcher shares out the bus's idle time, and the L2 below `ceiling`. It meets the tasks in their order.

    Bytes come as late as they can, so that they take L2 for the shortest time.
    """

    def __init__(self, program: Program, bus: ExternalBus, l2: Arena, ceiling: int) -> None:
        self._program, self._bus, self._l2, self._ceiling = program, bus, l2, ceiling
        self._idle: dict[int, float] = {}  # cycles, by task. A group's are with its first task
        self._pieces: dict[int, int] = {}  # in which the task makes a fetch
        self.fetches: defaultdict[int, list[Fetch]] = defaultdict(list)

    def offer(self, index: int, tiling: Tiling) -> None:
        """Notes how long a task leaves the bus idle. One with staging waits for the bus in each pass."""
        if group := self._program.group_of.get(index):
            idle = -float("inf") if tiling.staging else tiling.cycles * self._program.repeats(index) / 2
            index = group.tasks.start
            self._idle[index], self._pieces[index] = self._idle.get(index, 0) + idle, 1
            return
        self._idle[index] = tiling.cycles * _BUSY_SHARE - tiling.external_pass_cycles * tiling.tiles
        self._pieces[index] = tiling.tiles if tiling.staging else 1

    def whole(self, index: int, buffers: Sequence[Buffer], lead: int) -> list[Copy] | None:
        """Copies all of these constants, the last byte `lead` tasks before their own, or else none of them."""
        size = sum(round_up(buffer.size) for buffer in buffers)
        shares, gap = self._shares(index, size, lead)
        return self._book(index, buffers, shares, gap) if sum(shares.values()) == size else None

    def front(self, index: int, buffer: Buffer, least: int) -> Copy | None:
        """Copies as much of a constant as time and room allow, if that is at least `least` bytes."""
        shares, gap = self._shares(index, round_up(buffer.size), 1)
        return self._book(index, [buffer], shares, gap)[0] if sum(shares.values()) >= least else None

    def _during(self, index: int) -> range:
        group = self._program.group_of.get(index)
        return group.tasks if group else range(index, index + 1)

    def _shares(self, index: int, size: int, lead: int) -> tuple[dict[int, int], range]:
        """Returns the bytes that each earlier task can bring, the latest first, and a gap for their sum."""
        during, shares, found = self._during(index), dict[int, int](), range(0)
        for earlier in range(during.start - lead, max(during.start - _LONGEST_LEAD, 0) - 1, -1):
            if (brought := sum(shares.values())) == size:
                break
            may_be_skipped = not set(self._program.tasks[earlier].guard) <= set(self._program.tasks[index].guard)
            if may_be_skipped or (most := self._bytes_in(earlier)) <= 0:
                continue
            free = self._l2.gaps(range(earlier, during.stop))
            gaps = [range(gap.start, min(gap.stop, self._ceiling)) for gap in free]
            total = min(brought + most, size, max(map(len, gaps), default=0))
            if total <= brought:
                break
            shares[earlier], found = total - brought, min((gap for gap in gaps if len(gap) >= total), key=len)
        return shares, found

    def _bytes_in(self, index: int) -> int:
        if (idle := self._idle.get(index, 0)) <= 0:
            return 0
        free = idle - self._pieces[index] * self._bus.row_cycles - self._bus.flash_start_cycles
        return int(free * self._bus.burst_bytes / self._bus.cycles(self._bus.burst_bytes)) // WORD * WORD

    def _book(self, index: int, buffers: Sequence[Buffer], shares: dict[int, int], gap: range) -> list[Copy]:
        total, tasks = sum(shares.values()), range(min(shares), self._during(index).stop)
        self._l2.add(Block(total, tasks), gap.start)
        copies, offset = [], gap.start
        for buffer in buffers:
            copies.append(Copy(buffer, offset, min(round_up(buffer.size), gap.start + total - offset), tasks))
            offset += copies[-1].size
        offset = gap.start
        for earlier, size in sorted(shares.items()):
            for copy in copies:
                start, stop = max(offset, copy.offset), min(offset + size, copy.offset + copy.size)
                if start < stop:
                    self.fetches[earlier].append(Fetch(copy, start - copy.offset, stop - start))
                    pieces = self._pieces[earlier]
                    self._idle[earlier] -= pieces * self._bus.cycles((stop - start) // pieces + 1)
            offset += size
        return copies
