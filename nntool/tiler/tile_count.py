"""The limit on a plan's tiles, and an L1 budget that keeps to it."""

import contextlib
import math
from collections import Counter
from dataclasses import replace

from nntool.errors import BudgetError, NNToolError
from nntool.tiler.access import ceil_div
from nntool.tiler.budgeting import place_within_budgets
from nntool.tiler.placement import Placement, Placer
from nntool.tiler.program import Program
from nntool.tiler.target import GAP8_L1_BYTES, GAP8_L2_BYTES, Target

MAX_TILES = 200_000  # the checker acts out each
_GROWTH = 4  # from one budget that is tried to the next


def check_tile_count(program: Program, placement: Placement, target: Target) -> None:
    tiles = _tiles(placement)
    if tiles.total() <= MAX_TILES:
        return
    ((name, most),) = tiles.most_common(1)
    cause = f"the model takes {tiles.total():,} tiles, {most:,} of them in {name}; the limit is {MAX_TILES:,}"
    if l1 := _roomier_l1(program, target):
        raise BudgetError(f"{cause}: a budget that works is --l1 {l1}", "l1", l1)
    is_squeezed = not target.is_flat and target.l2 < GAP8_L2_BYTES
    raise NNToolError(f"{cause}: {'give it a larger --l2' if is_squeezed else 'make the layer smaller'}")


def _roomier_l1(program: Program, target: Target) -> int | None:
    while not target.is_flat and target.l1 < GAP8_L1_BYTES:
        target = replace(target, l1=min(_GROWTH * max(target.l1, 1), GAP8_L1_BYTES))
        with contextlib.suppress(BudgetError):
            if _tiles(place_within_budgets(program, target, Placer(target))).total() <= MAX_TILES:
                return target.l1
    return None


def _tiles(placement: Placement) -> Counter[str]:
    tiles: Counter[str] = Counter()
    for task, layout in zip(placement.program.tasks, placement.layouts, strict=True):
        counts = (ceil_div(axis.size, layout.tiling.tile[name]) for name, axis in task.primitive.axes.items())
        tiles[task.node.name] += math.prod(counts)
    return tiles
