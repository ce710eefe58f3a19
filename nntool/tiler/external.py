"""Divides a short L2: which tensors go to external RAM, which constants stay in flash, and the room to stage them."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from nntool.options import Budget
from nntool.targets.target import ADDRESSABLE_BYTES
from nntool.tiler.allocation import height, pack
from nntool.tiler.kernel import WORD, Buffer, round_up
from nntool.tiler.program import Program
from nntool.tiler.tiling import least_staging_bytes

_EXPOSED_SHARE = 0.1  # of a transfer that the work could hide: its first tile, and the smaller tiles that it forces
_FEW_BYTES = 4096  # of the smallest constants, which are linked whatever the share


@dataclass(frozen=True)
class Division:
    """A Division names the buffers that lie in external memory, and the L2 that they pass through."""

    external: frozenset[Buffer]
    staging_bytes: int  # that every task has, above the tensors
    offsets: Mapping[Buffer, int]  # a placement in L2 of the other tensors that is known to fit
    arena_bytes: int = 0  # for tensors, staging and copies of constants together, if that is more


def least_worth_keeping(delays: Mapping[Buffer, float], room: int) -> set[Buffer]:
    """Fills `room` with the constants that save the most cycles for each byte, and returns the others."""
    in_flash = set()
    for buffer in sorted(delays, key=lambda buffer: -delays[buffer] / max(buffer.size, 1)):
        if round_up(buffer.size) <= room:
            room -= round_up(buffer.size)
        else:
            in_flash.add(buffer)
    return in_flash


class Divider:
    """A Divider shares L2 out among a program's tensors, its constants and the staging."""

    def __init__(self, program: Program, budget: Budget, most_tensor_bytes: int = ADDRESSABLE_BYTES) -> None:
        self._program, self._budget = program, budget
        self._tensors = [buffer for buffer in program.lifetimes if buffer not in program.meant_for_l1]
        operands = [operand for task in program.tasks for operand in task.kernel.operands]
        self._pinned = {
            program.storage(operand.buffer) for operand in operands if operand.bypasses_l1 or operand.is_updated
        }
        self._pinned |= {program.storage(flag.buffer) for task in program.tasks for flag in task.guard}
        self._pinned |= {*program.lines, *(buffer for buffer in program.lifetimes if buffer.initial is not None)}
        self._pinned_constants = sum(round_up(buffer.size) for buffer in self._pinned if buffer.data is not None)
        needs = self._staging_needs(lambda buffer: program.storage(buffer) not in self._pinned)
        self._least_staging = max(needs, default=0)
        self._pinned_tensors = [buffer for buffer in self._tensors if buffer in self._pinned]
        pinned_bytes = self._packed(self._pinned_tensors)[1]
        self._most_tensor_bytes = max(most_tensor_bytes, pinned_bytes)
        self.least_bytes = self._pinned_constants + self._least_staging + pinned_bytes
        live = program.live_bytes(self._pinned_tensors)
        self.hardest_task = max(range(len(needs)), key=lambda index: needs[index] + live[index], default=None)

    def staging_bytes(self) -> int:
        """Returns what is kept for staging when the tensors are at their peak: a quarter of L1, if L2 can spare it."""
        spare = self._budget.l2 - self.least_bytes
        return max(self._least_staging, min(self._budget.l1 // 4, self._least_staging + spare // 3) // WORD * WORD)

    def tensor_room(self) -> int:
        """Returns the L2 that tensors may take. Most tasks find more staging in the gaps among them."""
        return min(int(self._budget.l2 - self._pinned_constants - self.staging_bytes()), self._most_tensor_bytes)

    def spills(self) -> bool:
        """Tells whether some tensor must go to external RAM."""
        return len(self._kept[0]) < len(self._tensors)

    def divide(self, tensor_bytes: int | None = None, linked_share: float = 1) -> Division:
        """Gives L2 to tensors first, as each of their bytes saves a write and a read, and then to the staging.

        Constants are linked into a share of the rest. What they leave can hold others for a while.
        """
        offsets, used = self._kept
        free = self._budget.l2 - self._pinned_constants
        spare = max(free - (used if tensor_bytes is None else tensor_bytes) - self.staging_bytes(), 0)
        in_flash = least_worth_keeping(self._flash_delays, max(int(spare * linked_share), min(spare, _FEW_BYTES)))
        linked = sum(round_up(buffer.size) for buffer in self._flash_delays if buffer not in in_flash)
        external = frozenset(in_flash | set(self._tensors).difference(offsets))
        return Division(external, self._least_staging, offsets, (free - linked) // WORD * WORD)

    def without_l3(self, spare: int = 0) -> Division:
        """Makes only constants external. `spare` is the L2 beyond the least that this takes."""
        staging = min(spare // 2, self._budget.l1) // WORD * WORD
        needs = self._staging_needs(lambda buffer: buffer.data is not None)
        return Division(
            frozenset(least_worth_keeping(self._flash_delays, spare - staging)), max(needs, default=0) + staging, {}
        )

    @functools.cached_property
    def _kept(self) -> tuple[dict[Buffer, int], int]:
        """Returns the offsets of the tensors that stay in L2, and the bytes that they take."""
        kept = self._tensors
        while True:
            live = self._program.live_bytes(kept)
            if max(live) <= self.tensor_room() and (packed := self._packed(kept))[1] <= self.tensor_room():
                return packed
            spilled = set(self._to_spill(kept, live))
            kept = [buffer for buffer in kept if buffer not in spilled]

    def _to_spill(self, kept: list[Buffer], live: list[int]) -> list[Buffer]:
        """Picks, at each time that is over the room, what frees the excess for the least traffic; terminals last.

        If there is no such time, then it is the packing that failed, and the fullest time has to give.
        """
        program, terminals = self._program, self._program.terminals()
        live, spilled = list(live), []
        room = min(self.tensor_room(), max(live) - 1)
        movable = sorted((b for b in kept if b not in self._pinned), key=lambda b: -program.lifetimes[b].start)
        alive: list[Buffer] = []
        for time in range(len(live)):
            while movable and program.lifetimes[movable[-1]].start <= time:
                alive.append(movable.pop())
            alive = [buffer for buffer in alive if time in program.lifetimes[buffer]] if live[time] > room else alive
            while alive and (excess := live[time] - room) > 0:
                buffer = min(alive, key=lambda b: (b in terminals, self._traffic[b] / min(program.size(b) + 1, excess)))
                alive.remove(buffer)
                spilled.append(buffer)
                for during in program.lifetimes[buffer]:
                    live[during] -= program.size(buffer)
        # One that had to go may have made room for earlier ones.
        for buffer in reversed(spilled[:-1]):
            if all(live[time] + program.size(buffer) <= room for time in program.lifetimes[buffer]):
                spilled.remove(buffer)
                for time in program.lifetimes[buffer]:
                    live[time] += program.size(buffer)
        return spilled or [max((buffer for buffer in kept if buffer not in self._pinned), key=program.size)]

    @functools.cached_property
    def _traffic(self) -> Mapping[Buffer, int]:
        """Returns the bytes that tasks would move to and from each tensor in external RAM, if each is touched whole."""
        traffic: Counter[Buffer] = Counter()
        for task in self._program.tasks:
            for operand in task.kernel.operands:
                traffic[self._program.storage(operand.buffer)] += operand.buffer.size
        return traffic

    @functools.cached_property
    def _flash_delays(self) -> Mapping[Buffer, float]:
        """Returns what each constant costs if it stays in flash, whose bus moves it behind the work."""
        bus = self._budget.target.bus
        delays: defaultdict[Buffer, float] = defaultdict(float)
        for index, task in enumerate(self._program.tasks):
            work = task.kernel.untiled_cycles(self._budget)
            for buffer in task.constants():
                if buffer not in self._pinned:
                    moving = bus.cycles(buffer.size)
                    starting = bus.flash_start_cycles * self._program.repeats(index)
                    delays[buffer] += starting + _EXPOSED_SHARE * moving + max(moving - work, 0)
        return delays

    def _staging_needs(self, is_external: Callable[[Buffer], bool]) -> list[int]:
        return [least_staging_bytes(task.at_once, self._budget.cores, is_external) for task in self._program.tasks]

    def _packed(self, tensors: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
        blocks = self._program.blocks(tensors)
        offsets = pack(blocks.values())
        return {buffer: offsets[block] for buffer, block in blocks.items()}, height(offsets)
