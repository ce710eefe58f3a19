"""Lets elementwise work ride on the kernel that makes its input: each tile is finished in place before it is stored."""

import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nntool.kernels.base import CCall, CKernel
from nntool.kernels.elementwise.kernel import KERNEL_AXES, Elementwise
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Buffer, Extent, Kernel, Operand, Sizes, Span, Tile, in_memory_order
from nntool.tiler.plan import Call, View
from nntool.tiler.program import Program, Task
from nntool.tiler.tiling import full_cycles, least_l1_bytes

_MEETING_CYCLES = 250  # for the barrier, the arguments, and code that the producer has pushed out of the cache
_SHARE_THAT_STAYS = 1 / 3  # of L1: a smaller tensor is mostly kept there, so a pass over it moves nothing
_MOST_EPILOGUES = 3  # their code shares the instruction cache with the producer's


@dataclass(frozen=True)
class Epilogue:
    """An Epilogue is an elementwise kernel, each of whose axes stands for some adjacent axes of a producer."""

    work: Elementwise
    axes: Mapping[str, tuple[str, ...]]  # the producer's, outermost first
    operands: Mapping[str, str]  # what the whole calls each of the work's

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        lengths = {name: math.prod(tile[axis] for axis in axes) for name, axes in self.axes.items()}
        apart = self.work.cycles(lengths, budget)
        if not self.work.is_straight:
            return _MEETING_CYCLES + apart
        # Parts of lines are adjacent in a slot, but not in a tensor that stays in L1, which is not yet known.
        joined = self.work.cycles({"plane": 1, "line": 1, "item": math.prod(lengths.values())}, budget)
        return _MEETING_CYCLES + np.where(lengths["item"] < self.work.axes["item"].size, (apart + joined) / 2, joined)

    def describe(self, call: Call, budget: Budget) -> CCall:
        lengths = {name: math.prod(call.spans[axis].length for axis in axes) for name, axes in self.axes.items()}
        strides = {
            operand.name: {
                e.axis: call.stride(self.operands[operand.name], self.axes[e.axis][-1]) for e in operand.extents
            }
            for operand in self.work.operands
        }
        for outer in ("line", "plane") if self.work.is_straight and self.axes["item"] else ():
            if not all(own[outer] == lengths["item"] * own["item"] for own in strides.values() if outer in own):
                break
            lengths |= {"item": lengths["item"] * lengths[outer], outer: 1}
        views = {}
        for name, own in strides.items():
            view = call.views[self.operands[name]]
            views[name] = View(view.space, view.offset, tuple(lengths[axis] for axis in own), tuple(own.values()))
        return self.work.describe(Call(self.work, {a: Span(0, n) for a, n in lengths.items()}, views, None), budget)


@dataclass(frozen=True, eq=False, kw_only=True)
class WithEpilogues(CKernel):
    """A WithEpilogues is a producer and the elementwise work on its output. The producer's operands come first."""

    producer: CKernel
    epilogues: tuple[Epilogue, ...]
    operators: tuple[str, ...] = ()

    @functools.cached_property
    def _placed(self) -> CKernel:
        """Returns the producer with the axes and the buffers that the planner has given to the whole."""
        return replace(self.producer, nests=self.nests, operands=self.operands[: len(self.producer.operands)])

    @property
    def operator(self) -> str:  # type: ignore[override]
        return "+".join(self.operators)

    @property
    def code_key(self) -> str:
        return self.producer.code_key

    @property
    def bottleneck(self) -> str:
        return self.producer.bottleneck

    @property
    def products_per_mac(self) -> float:  # type: ignore[override]
        return self.producer.products_per_mac

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return self._placed.scratch_bytes(tile, cores)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        return self._placed.cycles(tile, budget) + sum(each.cycles(tile, budget) for each in self.epilogues)

    def describe(self, call: Call, budget: Budget) -> CCall:
        views = {operand.name: call.views[operand.name] for operand in self.producer.operands}
        first = self._placed.describe(replace(call, kernel=self._placed, views=views), budget)
        return replace(first, sequels=(*first.sequels, *(each.describe(call, budget) for each in self.epilogues)))


def with_epilogues(program: Program, budget: Budget) -> Program:
    """Joins each elementwise task to the one that makes its last input, if it is the only reader and that is faster."""
    tasks = program.tasks
    users = Counter([*program.outputs.values(), *(buffer for task in tasks for buffer in task.tensors())])
    joined: list[Task] = []
    writers: dict[Buffer, int] = {}
    for task in tasks:
        at, work = len(joined), task.kernel
        if isinstance(work, Elementwise) and (made := [buffer for buffer in task.tensors() if buffer in writers]):
            between = max(made, key=writers.__getitem__)
            maker = joined[writers[between]]
            may_vanish = users[between] == 2 and between.size > budget.l1 * _SHARE_THAT_STAYS
            both = _joined(maker.kernel, work, between) if may_vanish and maker.guard == task.guard else None
            if both and _gains(both, maker.kernel, work, budget):
                operators = tuple(each.kernel.operator or each.node.op_name for each in (maker, task))
                at, task = writers[between], replace(maker, kernel=replace(both, operators=operators))
        joined[at : at + 1] = [task]
        writers |= {operand.buffer: at for operand in task.kernel.operands if operand.is_written}
    return replace(program, tasks=joined)


def _gains(both: WithEpilogues, producer: Kernel, work: Elementwise, budget: Budget) -> bool:
    # Alone, the work may overwrite another input and either branch may run first. Without L1, that counts more.
    reads_another = any(operand.buffer.data is None for operand in both.operands[len(producer.operands) :])
    if reads_another and (budget.optimize == "memory" or not budget.target.is_tiled):
        return False
    if least_l1_bytes(both, budget) > budget.l1 or least_l1_bytes(work, budget) > budget.l1:
        return False
    return full_cycles(both, budget) < full_cycles(producer, budget) + full_cycles(work, budget)


def _joined(maker: Kernel, work: Elementwise, between: Buffer) -> WithEpilogues | None:
    """Returns both as one kernel, if each tile of the maker's is complete and the work can replace it in place."""
    assert isinstance(maker, CKernel)
    producer, earlier = (maker.producer, maker.epilogues) if isinstance(maker, WithEpilogues) else (maker, ())
    made, *others = (operand for operand in maker.operands if operand.is_written)
    result = work.operand("output")
    in_place = [operand for operand in work.operands if operand.buffer is between]
    is_simple = not (others or producer.works_in_place or producer.calls_user_code or producer.suits_table_loop(1))
    if not is_simple or made.name != "output" or any(axis.reduces for axis in maker.axes.values()):
        return None
    if len(earlier) == _MOST_EPILOGUES or work.run.startswith("copy") or result.buffer.size != between.size:
        return None
    if not (_is_whole(made) and _is_whole(result)) or made.item != result.item or made.bypasses_l1:
        return None
    if any((each.extents, each.item, each.offset) != (result.extents, result.item, 0) for each in in_place):
        return None
    if any(operand.buffer.initial is not None for operand in (made, *work.operands)):
        return None

    walked = [extent for extent in made.extents if extent.size > 1]
    strides = {operand.name: _strides_along(walked, result, operand) for operand in work.operands}
    if not all(len(own) == len(walked) for own in strides.values()):
        return None
    groups = _groups(maker, walked, list(strides.values()))
    if len(groups) > len(KERNEL_AXES):
        return None
    axes = dict(zip(KERNEL_AXES, [()] * (len(KERNEL_AXES) - len(groups)) + groups, strict=True))
    sizes = {name: math.prod(maker.axes[axis].size for axis in group) for name, group in axes.items()}

    names, added, regrouped = {}, [], []
    for operand in work.operands:
        own = strides[operand.name]
        extents = (Extent(name, sizes[name], own[group[-1]]) for name, group in axes.items() if group)
        regrouped.append(replace(operand, extents=in_memory_order(extents)))
        is_tile = operand is result or operand.buffer is between
        names[operand.name] = "output" if is_tile else f"epilogue{len(earlier)}_{operand.name}"
        if not is_tile:
            extents = (replace(extent, stride=own[extent.axis]) for extent in walked)
            added.append(replace(operand, name=names[operand.name], extents=in_memory_order(extents)))
    on_tiles = replace(work, nests=(tuple(map(Axis, sizes, sizes.values())),), operands=tuple(regrouped))
    finished = replace(made, buffer=result.buffer, alignment=max(made.alignment, result.alignment))
    operands = (*(finished if operand is made else operand for operand in maker.operands), *added)
    epilogues = (*earlier, Epilogue(on_tiles, axes, names))
    return WithEpilogues(nests=maker.nests, operands=operands, producer=producer, epilogues=epilogues)


def _is_whole(operand: Operand) -> bool:
    """Tells whether it is all of its buffer in order, with one entry for each index."""
    size = operand.item
    for extent in reversed(operand.extents):
        if extent.size > 1 and extent != Extent(extent.axis, extent.size, size):
            return False
        size *= extent.size
    return size == operand.buffer.size


def _strides_along(walked: Sequence[Extent], result: Operand, operand: Operand) -> dict[str, int]:
    """Returns an operand's stride on each of the producer's axes that lies within one axis of the result."""
    strides = {extent.axis: extent.stride for extent in operand.extents}
    return {
        inner.axis: strides.get(outer.axis, 0) * (inner.stride // outer.stride)
        for inner in walked
        for outer in result.extents
        if inner.stride % outer.stride == 0 and outer.stride * outer.size % (inner.stride * inner.size) == 0
    }


def _groups(producer: Kernel, walked: Sequence[Extent], strides: Sequence[Mapping[str, int]]) -> list[tuple[str, ...]]:
    """Joins the axes that are one run in every tile: a nest splits an inner one only for one index of the outer."""
    places = {
        axis.name: (number, level) for number, nest in enumerate(producer.nests) for level, axis in enumerate(nest)
    }
    groups: list[tuple[str, ...]] = []
    for extent in walked:
        outer, (nest, level) = groups[-1][-1] if groups else None, places[extent.axis]
        follows = outer and places[outer][0] == nest and places[outer][1] < level and producer.axes[outer].granule == 1
        if outer and follows and all(own[outer] == own[extent.axis] * extent.size for own in strides):
            groups[-1] += (extent.axis,)
        else:
            groups.append((extent.axis,))
    return groups
