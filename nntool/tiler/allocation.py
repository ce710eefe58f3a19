"""Finds offsets for blocks of memory with known lifetimes. All ranges are half-open."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_RETRIES = 12
LONG_LIFETIME = 32  # work that is done for each time of a block's life is not done past this


@dataclass(frozen=True, eq=False)
class Block:
    """A Block is a whole number of words that must be kept during some tasks."""

    size: int
    lifetime: range


class Arena:
    """An Arena is a memory, and the blocks that are in it at each time."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.offsets: dict[Block, int] = {}
        self._live: defaultdict[int, list[Block]] = defaultdict(list)
        self._long_lived: list[Block] = []

    def add(self, block: Block, offset: int) -> None:
        self.offsets[block] = offset
        for blocks in self._lists_of(block):
            blocks.append(block)

    def remove(self, block: Block) -> None:
        del self.offsets[block]
        for blocks in self._lists_of(block):
            blocks.remove(block)

    def _lists_of(self, block: Block) -> list[list[Block]]:
        is_long = len(block.lifetime) > LONG_LIFETIME
        return [self._long_lived] if is_long else [self._live[time] for time in block.lifetime]

    def gaps(self, lifetime: range) -> list[range]:
        """Returns the addresses that are free for the whole of a lifetime, in rising order."""
        met = [b for b in self._long_lived if b.lifetime.start < lifetime.stop and lifetime.start < b.lifetime.stop]
        taken = {
            (self.offsets[block], block.size)
            for block in itertools.chain(met, *(self._live[time] for time in lifetime))
        }
        gaps, start = [], 0
        for offset, size in sorted(taken):
            gaps.append(range(start, offset))
            start = max(start, offset + size)
        return [gap for gap in (*gaps, range(start, self.capacity)) if gap]

    def nearest_to_an_end(self, block: Block) -> int | None:
        """Returns the free offset for a block that is nearest to either end, if there is one."""
        gaps = [gap for gap in self.gaps(block.lifetime) if len(gap) >= block.size]
        if not gaps:
            return None
        return gaps[0].start if gaps[0].start <= self.capacity - gaps[-1].stop else gaps[-1].stop - block.size

    def add_all(self, blocks: Sequence[Block], *, from_top: bool = False) -> bool:
        """Puts each block in the smallest gap that holds it, or puts none and returns False."""
        for index, block in enumerate(blocks):
            gap = min((gap for gap in self.gaps(block.lifetime) if len(gap) >= block.size), key=len, default=None)
            if gap is None:
                for added in blocks[:index]:
                    self.remove(added)
                return False
            self.add(block, gap.stop - block.size if from_top else gap.start)
        return True


def height(offsets: Mapping[Block, int]) -> int:
    """Returns the bytes that placed blocks take."""
    return max((offset + block.size for block, offset in offsets.items()), default=0)


def pack(blocks: Iterable[Block]) -> dict[Block, int]:
    """Places blocks within the most bytes that are live at once, or else as low as a bounded search can."""
    blocks = list(blocks)
    changes: Counter[int] = Counter()
    for block in blocks:
        changes[block.lifetime.start] += block.size
        changes[block.lifetime.stop] -= block.size
    bound = max(itertools.accumulate(changes[time] for time in sorted(changes)), default=0)

    by_size = sorted(blocks, key=lambda block: -block.size)
    by_birth = sorted(by_size, key=lambda block: block.lifetime.start)
    by_area = sorted(blocks, key=lambda block: -block.size * len(block.lifetime))
    best = _lowest_first(by_size)
    if height(best) > bound:
        best = _from_both_ends(by_birth, bound) or min(
            best, _lowest_first(by_area), _lowest_first(by_birth), key=height
        )
    # The block that ends highest chooses sooner next time.
    order, offsets = list(best), best
    for _ in range(_RETRIES):
        if height(best) <= bound:
            break
        order.insert(0, order.pop(order.index(max(offsets, key=lambda block: offsets[block] + block.size))))
        offsets = _lowest_first(order)
        best = min(best, offsets, key=height)
    return best


def _lowest_first(order: Sequence[Block]) -> dict[Block, int]:
    """Puts each block at the lowest free offset. NumPy keeps that quick where thousands are live at once."""
    facts = np.array([(block.lifetime.start, block.lifetime.stop, block.size) for block in order], np.int64)
    (starts, stops, sizes), offsets = facts.reshape(-1, 3).T, np.zeros(len(order), np.int64)
    for index, block in enumerate(order):
        (met,) = ((starts[:index] < block.lifetime.stop) & (stops[:index] > block.lifetime.start)).nonzero()
        met = met[offsets[met].argsort()]
        free = np.concatenate(([0], np.maximum.accumulate(offsets[met] + sizes[met])))
        (roomy,) = (offsets[met] - free[:-1] >= max(block.size, 1)).nonzero()
        offsets[index] = free[roomy[0] if len(roomy) else -1]
    return dict(zip(order, offsets.tolist(), strict=True))


def _from_both_ends(order: Sequence[Block], capacity: int) -> dict[Block, int] | None:
    """Puts each output at the end that its input is not at, which is what a chain of layers needs."""
    arena = Arena(capacity)
    for block in order:
        if (offset := arena.nearest_to_an_end(block)) is None:
            return None
        arena.add(block, offset)
    return arena.offsets
