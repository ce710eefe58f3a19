"""Takes a program through the planner's stages: ordering, aliasing, budgeting, placement and scheduling."""

import contextlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nntool.errors import BudgetError, NNToolError, ShortfallError
from nntool.graph import NNGraph, Parameters
from nntool.graph.ops import ConstantInputParameters
from nntool.identifiers import Identifiers
from nntool.options import Budget, Options
from nntool.targets.target import Target
from nntool.tiler.aliasing import remove_copies
from nntool.tiler.budgeting import place_within_budgets
from nntool.tiler.kernel import Buffer, ceil_div, round_up
from nntool.tiler.occupants import occupants
from nntool.tiler.ordering import order_branches
from nntool.tiler.placement import Placement, Placer
from nntool.tiler.plan import Plan, Space, Terminal
from nntool.tiler.program import Program
from nntool.tiler.steps import Steps
from nntool.tiler.table_loops import with_table_loops
from nntool.tiler.updating import update_in_place

MAX_ARENA_BYTES = 48 * 2**20  # the checker takes some twelve bytes for each of these
MAX_TILES = 200_000  # the checker acts out each
_GROWTH = 4  # from one budget that is tried to the next
_BYTES_WORTH_A_COPY = 4096

# A state's name is a member of the network's struct, and part of macros such as NAME_STATE_BYTES.
_HEADER_WORDS = ("l1", "l2", "l3", "flash", "private_l1", "private_l2", "private_l3", "private_flash")


class Planner:
    """A Planner orders, tiles and places one program. It prices the tilings once, for any L2 budget."""

    def __init__(self, name: str, program: Program, options: Options) -> None:
        self._name, self._budget = name, options.budget
        slack = _BYTES_WORTH_A_COPY if options.optimize == "speed" else 0
        self._program = remove_copies(order_branches(update_in_place(program)), slack)
        self._placer = Placer(self._budget)

    def plan(self, l2: int | None = None) -> Plan:
        """Returns a plan that is yet to be checked, or raises `BudgetError`. `l2` replaces that of the options."""
        budget = self._budget if l2 is None else replace(self._budget, l2=l2)
        placement = place_within_budgets(self._program, budget, self._placer)
        (linked, linked_bytes), (flash, flash_bytes) = _lay_out(placement.linked), _lay_out(placement.flash)
        _check_flash(self._name, linked_bytes, flash_bytes, budget.target)
        _check_tile_count(self._program, placement, budget)
        if placement.tensor_bytes > MAX_ARENA_BYTES:
            name = placement.peak.step if placement.peak else "the input"
            raise NNToolError(
                f"{name} needs {placement.tensor_bytes:,} bytes of tensors at once; "
                f"the limit is {MAX_ARENA_BYTES:,}: make the layer smaller"
            )
        homes = dict(placement.tensors)
        in_flash = Space.CACHED if budget.target.flash_cache else Space.FLASH
        for space, offsets in ((Space.CONSTANTS, linked), (in_flash, flash)):
            homes |= {buffer: (space, offset) for buffer, offset in offsets.items()}
        states = {buffer: offset for buffer, (_, offset) in placement.tensors.items() if buffer.initial is not None}
        plan = Plan(
            budget=budget,
            inputs=_terminals("input", placement.program.inputs, placement),
            outputs=_terminals("output", placement.program.outputs, placement),
            steps=Steps(placement, homes, budget).build(),
            constants=linked,
            states=states,
            l1_bytes=placement.l1_bytes,
            l2_bytes=placement.tensor_bytes + placement.staging_bytes,
            constant_bytes=linked_bytes,
            l3_bytes=placement.l3_bytes,
            uncounted_bytes=placement.staging_bytes + sum(round_up(buffer.size) for buffer in states),
            peak=placement.peak,
            occupants=tuple(occupants(placement, Space.of_slots(budget.target))),
        )
        if in_flash is Space.CACHED:
            return replace(plan, cached=flash, cached_bytes=flash_bytes)
        return with_table_loops(replace(plan, flash=flash, flash_bytes=flash_bytes))


def check_weights(graph: NNGraph, target: Target) -> None:
    """Refuses a model that is plainly too large for the flash, before the passes and the packing spend time on it."""
    _check_flash(graph.name, sum(node.value.nbytes for node in graph.nodes(ConstantInputParameters)), 0, target)


def _check_flash(name: str, linked_bytes: int, external_bytes: int, target: Target) -> None:
    size = external_bytes + (0 if target.runner.is_native else linked_bytes)
    if size > target.flash:
        raise NNToolError(
            f"{name} has {size} bytes of constants; the flash holds {target.flash}: "
            "give it fewer weights, and quantize any that are float"
        )


def _lay_out(constants: Sequence[Buffer]) -> tuple[dict[Buffer, int], int]:
    *offsets, end = itertools.accumulate((round_up(buffer.size) for buffer in constants), initial=0)
    return dict(zip(constants, offsets, strict=True)), end


def _terminals(kind: str, buffers: Mapping[Parameters, Buffer], placement: Placement) -> tuple[Terminal, ...]:
    terminals, program = [], placement.program
    numbered = (f"{side}_{n + 1}" for side in ("input", "output") for n in range(len(program.inputs | program.outputs)))
    names = Identifiers([*numbered, *_HEADER_WORDS], ignores_case=True)
    for number, (node, buffer) in enumerate(buffers.items(), 1):
        qtype, shape = node.out_qs[0], tuple(node.out_dims[0].shape)
        quantization = qtype.dtype, qtype.tensor_scale, qtype.tensor_zero_point
        name = f"{kind}_{number}" if buffer.initial is None else names.new(re.sub(r"[\W_]+", "_", node.name))
        whole, start = program.whole(buffer)
        space, offset = placement.tensors[program.storage(buffer)]
        told = {key: value for key, value in vars(node).items() if key in ("own_name", "sound", "warm_up")}
        terminals.append(Terminal(name, shape, *quantization, whole, start, offset + start, space, **told))
    return tuple(terminals)


def _check_tile_count(program: Program, placement: Placement, budget: Budget) -> None:
    tiles = _tiles(placement)
    if tiles.total() <= MAX_TILES:
        return
    ((name, most),) = tiles.most_common(1)
    cause = f"the model takes {tiles.total():,} tiles, {most:,} of them in {name}; the limit is {MAX_TILES:,}"
    if l1 := _roomier_l1(program, budget):
        advice = "a budget that works is {option}"
        raise ShortfallError(level="l1", needed=l1, budget=budget.l1, node=name, cause=cause, advice=advice)
    is_squeezed = budget.target.is_tiled and budget.l2 < budget.target.l2.budget(None)
    raise NNToolError(f"{cause}: {'give it a larger --l2' if is_squeezed else 'make the layer smaller'}")


def _roomier_l1(program: Program, budget: Budget) -> int | None:
    while budget.l1 < budget.most_l1:
        budget = replace(budget, l1=min(_GROWTH * max(budget.l1, 1), budget.most_l1))
        with contextlib.suppress(BudgetError):
            if _tiles(place_within_budgets(program, budget, Placer(budget))).total() <= MAX_TILES:
                return budget.l1
    return None


def _tiles(placement: Placement) -> Counter[str]:
    tiles: Counter[str] = Counter()
    for task, layout in zip(placement.program.tasks, placement.layouts, strict=True):
        counts = (ceil_div(axis.size, layout.tiling.tile[name]) for name, axis in task.kernel.axes.items())
        tiles[task.node.name] += math.prod(counts)
    return tiles
