"""Offsets for blocks of memory with known lifetimes. All ranges are half-open."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nntool.tiler.access import round_up


@dataclass(frozen=True, eq=False)
class Block:
    """`size` is a whole number of words."""

    size: int
    lifetime: range


class Arena:
    """A memory, and the blocks that are in it at each time."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.offsets: dict[Block, int] = {}
        self._live: defaultdict[int, list[Block]] = defaultdict(list)

    def add(self, block: Block, offset: int) -> None:
        self.offsets[block] = offset
        for time in block.lifetime:
            self._live[time].append(block)

    def remove(self, block: Block) -> None:
        del self.offsets[block]
        for time in block.lifetime:
            self._live[time].remove(block)

    def gaps(self, lifetime: range) -> list[range]:
        """The addresses that are free for the whole of a lifetime, in rising order."""
        taken = {(self.offsets[block], block.size) for time in lifetime for block in self._live[time]}
        gaps, start = [], 0
        for offset, size in sorted(taken):
            gaps.append(range(start, offset))
            start = max(start, offset + size)
        return [gap for gap in (*gaps, range(start, self.capacity)) if gap]

    def add_all(self, blocks: Sequence[Block], *, from_top: bool = False) -> bool:
        """Put each block in the smallest gap that holds it, or put none."""
        for index, block in enumerate(blocks):
            gap = min((gap for gap in self.gaps(block.lifetime) if len(gap) >= block.size), key=len, default=None)
            if gap is None:
                for added in blocks[:index]:
                    self.remove(added)
                return False
            self.add(block, gap.stop - block.size if from_top else gap.start)
        return True


def height(offsets: Mapping[Block, int]) -> int:
    return max((offset + block.size for block, offset in offsets.items()), default=0)


def block_of(size: int, lifetime: range) -> Block:
    return Block(int(round_up(size)), lifetime)


def pack(blocks: Iterable[Block]) -> dict[Block, int]:
    """The lowest of a few greedy placements."""
    blocks = list(blocks)
    orders: list[Callable[[Block], int]] = [
        lambda block: -block.size,
        lambda block: -block.size * len(block.lifetime),
        lambda block: block.lifetime.start,
    ]
    placements = []
    for order in orders:
        arena = Arena(sum(block.size for block in blocks))
        for block in sorted(blocks, key=order):
            arena.add(block, next(gap.start for gap in arena.gaps(block.lifetime) if len(gap) >= block.size))
        placements.append(arena.offsets)
    return min(placements, key=height)
