"""Strided copies of short runs of bytes, as in a transpose. See runtime/kernels/shuffle.h."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.tiler.access import WORD, Axis, Operand, Primitive, Sizes, ceil_div

SHUFFLE_AXES = 4  # that the kernel walks
_LONG_RUN = 64  # bytes, from which the elementwise kernel's cost for each run no longer counts


@dataclass(frozen=True, eq=False, kw_only=True)
class Shuffle(Primitive):
    """The operands' `item` is the run. The kernel's inner loop follows whichever axis of the tile is longest."""

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        runs = ceil_div(math.prod(tile.values()), cores)
        loops = ceil_div(runs, functools.reduce(np.maximum, tile.values()))
        return 220 + loops * 45 + runs * (3 + 4 * ceil_div(self.operands[0].item, WORD))


def shuffle_if_faster(copy: Primitive) -> Primitive:
    """For an elementwise copy of bytes whose runs are short, a shuffle that does the same."""
    axes = [axis for axis in copy.axes.values() if axis.size > 1]
    if len(axes) < 2:
        return copy
    is_run = all(_stride(operand, axes[-1]) == 1 for operand in copy.operands)
    run = axes.pop().size if is_run else 1
    if run >= _LONG_RUN:
        return copy

    axes = [Axis(axis.name, axis.size, single=index < len(axes) - SHUFFLE_AXES) for index, axis in enumerate(axes)]
    names = [axis.name for axis in axes]
    output, source = (
        replace(operand, name=name, extents=tuple(each for each in operand.extents if each.axis in names), item=run)
        for name, operand in zip(("output", "input"), copy.operands, strict=True)
    )
    # The axes along which each side is densest split independently, so that both are transferred in long rows.
    cut = names.index(source.extents[-1].axis) + 1 if source.extents else 0
    nests = tuple(tuple(nest) for nest in (axes[:cut], axes[cut:]) if nest)
    return Shuffle(nests=nests, operands=(output, source))


def _stride(operand: Operand, axis: Axis) -> int:
    return next((extent.stride for extent in operand.extents if extent.axis == axis.name), 0)
