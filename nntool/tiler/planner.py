"""From an optimized graph to a checked plan."""

import re
from collections.abc import Mapping
from dataclasses import replace

from nntool.errors import BudgetError
from nntool.graph import NNGraph, Parameters
from nntool.tiler.access import Buffer, round_up
from nntool.tiler.aliasing import remove_copies
from nntool.tiler.checker import check_plan
from nntool.tiler.lowering import lower
from nntool.tiler.placement import Address, Placement, place
from nntool.tiler.plan import Action, Barrier, Plan, Space, Step, Terminal, Wait
from nntool.tiler.program import Program
from nntool.tiler.schedule import Schedule
from nntool.tiler.target import GAP8_L2_BYTES, GAP8_L2_CAPACITY, LEAST_CODE_BYTES, Target


def plan_graph(graph: NNGraph, target: Target) -> Plan:
    """Raises `NNToolError` for a node that has no kernel, and `BudgetError` for a budget that is too small."""
    program = remove_copies(lower(graph, target))
    constants, constant_bytes = _lay_out_constants(program)
    placement = place(program, target, target.l2 - constant_bytes)
    homes = {**placement.tensors, **{buffer: (Space.CONSTANTS, offset) for buffer, offset in constants.items()}}
    plan = Plan(
        target,
        _terminals("input", program.inputs, program, homes),
        _terminals("output", program.outputs, program, homes),
        _steps(program, placement, homes, target),
        constants,
        {buffer: offset for buffer, (_, offset) in placement.tensors.items() if buffer.initial is not None},
        placement.l1_bytes,
        placement.l2_bytes,
        constant_bytes,
    )
    _require_l2(plan, graph.name)
    check_plan(plan)
    return plan


def _lay_out_constants(program: Program) -> tuple[dict[Buffer, int], int]:
    offsets: dict[Buffer, int] = {}
    end = 0
    for task in program.tasks:
        for operand in task.primitive.operands:
            if operand.buffer.data is not None and operand.buffer not in offsets:
                offsets[operand.buffer] = end
                end += round_up(operand.buffer.size)
    return offsets, end


def _terminals(
    kind: str, buffers: Mapping[Parameters, Buffer], program: Program, homes: Mapping[Buffer, Address]
) -> tuple[Terminal, ...]:
    terminals = []
    for number, (node, buffer) in enumerate(buffers.items(), 1):
        qtype, shape = node.out_qs[0], tuple(node.out_dims[0].shape)
        quantization = qtype.dtype, qtype.tensor_scale, qtype.tensor_zero_point
        name = f"{kind}_{number}" if buffer.initial is None else re.sub(r"[^A-Za-z0-9]+", "_", node.name)
        whole, start = program.whole(buffer)
        terminals.append(Terminal(name, shape, *quantization, whole, start, homes[whole][1] + start))
    return tuple(terminals)


def _steps(program: Program, placement: Placement, homes: Mapping[Buffer, Address], target: Target) -> tuple[Step, ...]:
    meet: list[Action] = [Barrier()] if target.is_flat else [Wait(), Barrier()]
    layouts = placement.layouts
    schedules = [Schedule(task.primitive, layout, homes) for task, layout in zip(program.tasks, layouts, strict=True)]
    steps = []
    for index, (task, schedule) in enumerate(zip(program.tasks, schedules, strict=True)):
        is_last = index + 1 == len(schedules)
        body = schedule.actions([] if is_last else schedules[index + 1].prefetch(), meet)
        node, cycles = task.node, layouts[index].tiling.cycles
        steps.append(Step(node.name, node.op_name, node.compute_load(), schedule.tiles, cycles, tuple(body)))
    if steps:
        steps[-1] = replace(steps[-1], body=(*steps[-1].body, *meet))
    return tuple(steps)


def _require_l2(plan: Plan, name: str) -> None:
    needed, budget = plan.memory["l2"], plan.target.l2
    if needed <= budget:
        return
    parts = "" if plan.target.is_flat else f" ({plan.constant_bytes} of constants and {plan.l2_bytes} of tensors)"
    advice = f"the smallest budget that works is --l2 {needed}"
    if plan.target.port == "gap8" and needed > GAP8_L2_CAPACITY - LEAST_CODE_BYTES:
        advice = f"it needs {needed}, and GAP8 has about {GAP8_L2_BYTES} beside the code; make the model smaller"
    raise BudgetError(f"{name} does not fit in {budget} bytes of L2{parts}: {advice}", "l2", needed)
