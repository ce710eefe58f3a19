"""Finds the steps that are worth running as a table loop: one small loop, with a row of a table for each pass.

A dense layer, or one time step of an LSTM, reads each weight once, so L2 sets its speed. Code that is not in the cache
waits behind the weights, and L2 then idles while that code runs. One small loop for all such steps stays in the cache.
It also serves the short elementwise steps between them, whose own code would take longer to fetch than they do to run.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from nntool.options import Budget
from nntool.targets.target import Dma
from nntool.tiler.expr import bounds, evaluate
from nntool.tiler.kernel import Span
from nntool.tiler.plan import (
    Action,
    Barrier,
    Call,
    Occupant,
    Pass,
    Plan,
    Space,
    Step,
    TableLoop,
    Transfer,
    View,
    Wait,
    walk,
)

ROW_BYTES = 256  # holds a pass with this many transfers, and every argument of its call
_MOST_TRANSFERS = 8
_MOST_L2_BYTES = 1 << 30  # that an nn_move can address
_MOVE_FIELD_END = 1 << 16  # of its other fields
_FEWEST_CALLS = 4  # for each kernel
_MOST_TILES = 32  # of one step. A row of the table is code too, and a long loop is warm for most of its passes
_PASS_CYCLES = 150
_COLD_CYCLES = 1200  # for the loop, and for each kernel, to settle in the cache


def with_table_loops(plan: Plan) -> Plan:
    """Returns the plan with table loops for the runs of steps that gain by them, if L1 has room for two rows."""
    l1_bytes = plan.l1_bytes + 2 * ROW_BYTES
    if l1_bytes > plan.budget.l1 or max(plan.l2_bytes, plan.constant_bytes) > _MOST_L2_BYTES:
        return plan
    unrolled = [_passes(step, index, plan.target.dma) for index, step in enumerate(plan.steps)]
    loops, steps = [], list(plan.steps)
    for _, run in itertools.groupby(range(len(unrolled)), lambda index: bool(unrolled[index])):
        indexes = list(run)
        passes = tuple(row for index in indexes for row in unrolled[index])
        kernels = [row.call.kernel.code_key for row in passes if row.call]
        if len(kernels) < _FEWEST_CALLS * max(len(set(kernels)), 1):
            continue
        loops.append(TableLoop(range(indexes[0], indexes[-1] + 1), passes, plan.l1_bytes))
        for index in indexes:
            cycles = sum(_cycles(row, plan.budget) for row in unrolled[index])
            cold = _COLD_CYCLES * (1 + len(set(kernels))) // len(indexes)
            steps[index] = replace(steps[index], estimated_cycles=cycles + cold)
    if not loops:
        return plan
    rows = Occupant("rows of a table loop", "scratch", Space.L1, plan.l1_bytes, 2 * ROW_BYTES, range(plan.tasks))
    occupants = (*plan.occupants, rows)
    return replace(plan, steps=tuple(steps), table_loops=tuple(loops), l1_bytes=l1_bytes, occupants=occupants)


def _cycles(row: Pass, budget: Budget) -> int:
    moved = sum(math.prod(evaluate(size, {}) for size in transfer.source.shape) for transfer in row.transfers)
    tile = {name: span.length for name, span in row.call.spans.items()} if row.call else {}
    computing = int(row.call.kernel.cycles(tile, budget)) if row.call else 0
    return max(moved // budget.target.dma.bytes_per_cycle, computing + _PASS_CYCLES)


def _passes(step: Step, index: int, dma: Dma) -> list[Pass]:
    """Returns a step's passes, or none if it cannot be part of a table loop."""
    if step.tiles > _MOST_TILES or len(step.tasks) > 1:
        return []
    passes: list[Pass] = []
    actions = _unrolled(step)
    for action in actions:
        is_open = bool(passes) and passes[-1].call is None
        match action:
            case Wait(is_external=False) if next(actions, None) == Barrier():
                passes.append(Pass(None if passes else index, (), None))
            case Transfer() if is_open and _fits_a_move(action, dma) and len(passes[-1].transfers) < _MOST_TRANSFERS:
                passes[-1] = replace(passes[-1], transfers=(*passes[-1].transfers, action))
            case Call(kernel) if is_open and kernel.suits_table_loop(step.tiles):
                if any(operand.bypasses_l1 and operand.buffer.data is not None for operand in kernel.operands):
                    return []
                passes[-1] = replace(passes[-1], call=action)
            case _:
                return []
    return passes


def _fits_a_move(transfer: Transfer, dma: Dma) -> bool:
    """Tells whether an nn_move, which is one command to the DMA, can hold a transfer."""
    near, far = transfer.near_and_far
    numbers = near.offset, *far.shape, far.strides[0]
    is_small = all(bounds(number)[1] < _MOVE_FIELD_END for number in numbers)
    return is_small and not transfer.is_external and not transfer.may_load_short_rows(dma)


def _unrolled(step: Step) -> Iterator[Action]:
    for action, variables in walk(step.body, {}):
        match action:
            case Transfer(source, destination):
                yield Transfer(_fixed(source, variables), _fixed(destination, variables))
            case Call(kernel, spans, views, scratch, is_new):
                spans = {name: Span(*(evaluate(value, variables) for value in span)) for name, span in spans.items()}
                views = {name: _fixed(view, variables) for name, view in views.items()}
                is_new = {name: evaluate(value, variables) for name, value in is_new.items()}
                yield Call(kernel, spans, views, scratch and _fixed(scratch, variables), is_new)
            case _:
                yield action


def _fixed(view: View, variables: Mapping[str, int]) -> View:
    shape, strides = (tuple(evaluate(value, variables) for value in values) for values in (view.shape, view.strides))
    return View(view.space, evaluate(view.offset, variables), shape, strides)
