"""Strided copies whose runs of bytes are short, as in a transpose. See runtime/kernels/shuffle.h."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.elementwise import KERNEL_AXES, Elementwise

SHUFFLE_AXES = 4  # that the kernel walks
_LONG_RUN = 64  # bytes, from which the elementwise kernel's cost for each run no longer counts


@dataclass(frozen=True, eq=False, kw_only=True)
class Shuffle(Primitive):
    """The operands' `item` is the run. The kernel's inner loop follows whichever axis of the tile is longest."""

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        runs = ceil_div(math.prod(tile.values()), cores)
        loops = ceil_div(runs, functools.reduce(np.maximum, tile.values()))
        return 220 + loops * 45 + runs * (8 + 6 * ceil_div(self.operands[0].item, WORD))


def tuned(copy: Elementwise) -> Primitive:
    """The same strided copy, in the form that suits the length of its runs."""
    axes = [axis for axis in copy.axes.values() if axis.size > 1]
    if len(axes) < 2:
        return copy
    if any(_stride(operand, axes[-1]) != operand.item for operand in copy.operands):
        return _longest_axis_inside(copy)
    run = axes.pop().size * copy.operands[0].item
    if run >= _LONG_RUN:
        return copy
    axes = [Axis(axis.name, axis.size, single=index < len(axes) - SHUFFLE_AXES) for index, axis in enumerate(axes)]
    names = [axis.name for axis in axes]
    output, source = (
        replace(operand, name=name, extents=tuple(each for each in operand.extents if each.axis in names), item=run)
        for name, operand in zip(("output", "input"), copy.operands, strict=True)
    )
    return Shuffle(nests=_nests(axes, source), operands=(output, source))


def _longest_axis_inside(copy: Elementwise) -> Elementwise:
    """The kernel pays for each run along its last axis, and any axis may take that place."""
    inner, longest = KERNEL_AXES[-1], max(reversed(KERNEL_AXES), key=lambda name: copy.axes[name].size)
    names = {name: name for name in copy.axes} | {inner: longest, longest: inner}
    axes = [replace(axis, name=names[axis.name]) for axis in copy.axes.values()]
    output, source = (
        replace(operand, extents=tuple(replace(each, axis=names[each.axis]) for each in operand.extents))
        for operand in copy.operands
    )
    return replace(copy, nests=_nests(axes, source), operands=(output, source))


def _nests(axes: list[Axis], source: Operand) -> tuple[tuple[Axis, ...], ...]:
    """The axes along which each side is densest split independently, so that both are transferred in long rows."""
    cut = [axis.name for axis in axes].index(source.extents[-1].axis) + 1 if source.extents else 0
    return tuple(tuple(nest) for nest in (axes[:cut], axes[cut:]) if nest)


def _stride(operand: Operand, axis: Axis) -> int:
    return next((extent.stride for extent in operand.extents if extent.axis == axis.name), 0)
