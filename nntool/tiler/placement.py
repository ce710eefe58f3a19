"""Decides which tensors stay in L1, how each task is tiled around them, and where everything lies."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from nntool.errors import BudgetError
from nntool.tiler.access import WORD, Buffer, Operand
from nntool.tiler.allocation import Arena, Block, block_of, height, pack
from nntool.tiler.plan import Space
from nntool.tiler.program import Program
from nntool.tiler.target import GAP8_L1_BYTES, Target
from nntool.tiler.tiling import Tiling, Tilings, least_bytes

_SCRATCH = "scratch"
_ATTEMPTS_IN_SPLIT_L1 = 20

Address = tuple[Space, int]


@dataclass(frozen=True)
class Layout:
    """One task's tiling and its buffers."""

    tiling: Tiling
    slots: Mapping[str, tuple[int, ...]]  # L1 offsets, by operand
    scratch: Address | None
    prefetched: frozenset[str] = frozenset()  # operands whose first tile is loaded during the task before


@dataclass(frozen=True)
class Placement:
    layouts: list[Layout]
    tensors: Mapping[Buffer, Address]
    l1_bytes: int
    l2_bytes: int


def place(program: Program, target: Target, room: int) -> Placement:
    """The fastest placement with at most `room` bytes of tensors in L2; failing that, or if asked for, the smallest."""
    tilings = [Tilings(task.primitive, target.cores) for task in program.tasks]
    if target.is_flat:
        return _place_flat(program, tilings)
    fastest = _TwoLevels(program, tilings, target).place(at_any_cost=False)
    if target.optimize == "speed" and fastest.l2_bytes <= room:
        return fastest
    return min(fastest, _TwoLevels(program, tilings, target).place(at_any_cost=True), key=lambda each: each.l2_bytes)


def _place_flat(program: Program, tilings: list[Tilings]) -> Placement:
    tensors = {buffer: block_of(buffer.size, lifetime) for buffer, lifetime in program.lifetimes().items()}
    wholes = [choices.whole() for choices in tilings]
    scratch = {
        i: block_of(tiling.scratch_bytes, range(i, i + 1)) for i, tiling in enumerate(wholes) if tiling.scratch_bytes
    }
    offsets = pack([*tensors.values(), *scratch.values()])
    layouts = [
        Layout(tiling, {}, (Space.L2, offsets[scratch[i]]) if i in scratch else None) for i, tiling in enumerate(wholes)
    ]
    return Placement(
        layouts, {buffer: (Space.L2, offsets[block]) for buffer, block in tensors.items()}, 0, height(offsets)
    )


@dataclass(frozen=True)
class _Fit:
    """A tiling that fits around the tensors that stay in L1, with a block for each slot and for the scratch."""

    tiling: Tiling
    blocks: Mapping[str, tuple[Block, ...]]
    prefetched: frozenset[str]

    def earliest_then_largest(self) -> list[Block]:
        return sorted(itertools.chain(*self.blocks.values()), key=lambda block: (block.lifetime.start, -block.size))


class _TwoLevels:
    """Tensors are offered L1 in order of birth, and each keeps it if the tasks that it affects get faster.

    They go to whichever end of L1 is nearer, so that the tiles have one gap in the middle. Tasks take that gap from
    alternate ends, which leaves room to load one task's first constants during the task before.
    """

    def __init__(self, program: Program, tilings: list[Tilings], target: Target) -> None:
        l1 = target.l1
        self._program, self._tilings = program, tilings
        self._arena = Arena(l1 // WORD * WORD)
        self._residents: dict[Buffer, Block] = {}
        needs = [least_bytes(task.primitive, target.cores) for task in program.tasks]
        if (needed := max(needs, default=0)) > l1:
            name = program.tasks[needs.index(needed)].node.name
            raise BudgetError(f"{name} does not fit in {_advice(l1, needed)}", "l1", needed)

    def place(self, *, at_any_cost: bool) -> Placement:
        """With `at_any_cost`, every tensor that fits stays in L1."""
        tensors = {buffer: block_of(buffer.size, lifetime) for buffer, lifetime in self._program.lifetimes().items()}
        terminals = self._program.terminals()
        fits = [self._must_fit(index) for index in range(len(self._tilings))]
        for buffer, block in tensors.items():
            if buffer not in terminals and buffer.initial is None:
                self._offer_l1(buffer, block, fits, at_any_cost)
        fits = [self._settle(index, fit) for index, fit in enumerate(fits)]

        l1 = min(pack(self._arena.offsets), self._arena.offsets, key=height)
        l2 = pack(block for buffer, block in tensors.items() if buffer not in self._residents)
        homes = {b: (Space.L1, l1[block]) if block in l1 else (Space.L2, l2[block]) for b, block in tensors.items()}
        layouts = []
        for fit in fits:
            slots = {name: tuple(l1[block] for block in blocks) for name, blocks in fit.blocks.items()}
            scratch = (Space.L1, slots.pop(_SCRATCH)[0]) if _SCRATCH in slots else None
            layouts.append(Layout(fit.tiling, slots, scratch, fit.prefetched))
        return Placement(layouts, homes, height(l1), height(l2))

    def _offer_l1(self, buffer: Buffer, block: Block, fits: list[_Fit], at_any_cost: bool) -> None:
        gaps = [gap for gap in self._arena.gaps(block.lifetime) if len(gap) >= block.size]
        if not gaps:
            return
        is_bottom_nearer = gaps[0].start <= self._arena.capacity - gaps[-1].stop
        self._arena.add(block, gaps[0].start if is_bottom_nearer else gaps[-1].stop - block.size)
        self._residents[buffer] = block
        refits = {index: fit for index in block.lifetime if (fit := self._fit(index, fits[index]))}
        gain = sum(fits[index].tiling.cycles - fit.tiling.cycles for index, fit in refits.items())
        if len(refits) == len(block.lifetime) and (at_any_cost or gain >= 0):
            for index, fit in refits.items():
                fits[index] = fit
        else:
            self._arena.remove(self._residents.pop(buffer))

    def _moved(self, index: int) -> list[Operand]:
        operands = self._program.tasks[index].primitive.operands
        return [operand for operand in operands if not operand.is_direct and operand.buffer not in self._residents]

    def _must_fit(self, index: int) -> _Fit:
        fit = self._fit(index, None)
        assert fit is not None, "an empty L1 holds the smallest tiling"
        return fit

    def _fit(self, index: int, current: _Fit | None) -> _Fit | None:
        moved = self._moved(index)
        if current and len(current.tiling.slots) == len(moved) and self._holds(current):
            return current
        gaps = [len(gap) for gap in self._arena.gaps(range(index, index + 1))]
        # Buffers may not fit in several gaps although their sum does; in the largest gap alone they always do.
        fastest = functools.partial(self._tilings[index].fastest_first, moved)
        tilings = itertools.chain(
            itertools.islice(fastest(sum(gaps)), _ATTEMPTS_IN_SPLIT_L1), fastest(max(gaps, default=0))
        )
        return next((fit for tiling in tilings if self._holds(fit := _with_blocks(tiling, index))), None)

    def _holds(self, fit: _Fit) -> bool:
        blocks = fit.earliest_then_largest()
        if not self._arena.add_all(blocks):
            return False
        for block in blocks:
            self._arena.remove(block)
        return True

    def _settle(self, index: int, fit: _Fit) -> _Fit:
        constants = frozenset(operand.name for operand in self._moved(index) if operand.buffer.data is not None)
        options = [_with_blocks(fit.tiling, index, constants), fit] if index else [fit]
        return next(
            each for each in options if self._arena.add_all(each.earliest_then_largest(), from_top=index % 2 == 1)
        )


def _with_blocks(tiling: Tiling, index: int, prefetched: frozenset[str] = frozenset()) -> _Fit:
    sizes = {**tiling.slots, **({_SCRATCH: (tiling.scratch_bytes,)} if tiling.scratch_bytes else {})}
    blocks = {
        name: tuple(
            block_of(size, range(index - (name in prefetched and slot == 0), index + 1))
            for slot, size in enumerate(slots)
        )
        for name, slots in sizes.items()
    }
    return _Fit(tiling, blocks, prefetched)


def _advice(l1: int, needed: int) -> str:
    if needed <= GAP8_L1_BYTES:
        return f"{l1} bytes of L1: the smallest budget that works is --l1 {needed}"
    return (
        f"L1: its smallest tile needs {needed} bytes, which is more than GAP8 has; make the layer smaller, or use rv32"
    )
