"""How much of GAP8's L2 a network's code will take, before it is compiled. The link has the last word."""

from collections.abc import Sequence
from dataclasses import replace

from nntool.errors import BudgetError
from nntool.generators.ports import code_reserve
from nntool.generators.sharing import Script, shared_script
from nntool.generators.steps import StepCode, StepWriter
from nntool.graph import NNGraph
from nntool.tiler import Plan, Target, plan_graph
from nntool.tiler.access import WORD
from nntool.tiler.target import GAP8_L2_CAPACITY

# Generous, for MobileNets.
_BYTES_PER_FUNCTION = 500
_KERNEL_AND_PORT_BYTES = 26_000
_ATTEMPTS = 3  # a smaller budget may take a little more code


def estimated_code_bytes(steps: Sequence[StepCode], script: Script | None) -> int:
    functions = sum(1 + len(code.parts) for code in (script.functions if script else steps))
    return (
        _KERNEL_AND_PORT_BYTES + _BYTES_PER_FUNCTION * functions + WORD * sum(map(len, script.rows if script else ()))
    )


def plan_leaving_room_for_code(graph: NNGraph, target: Target) -> Plan:
    """As `plan_graph`, but a network of many steps gets less of L2 for its data than the target allows."""
    plan = plan_graph(graph, target)
    for _ in range(_ATTEMPTS if target.port == "gap8" else 0):
        writer = StepWriter(graph.name, target)
        script = shared_script(plan.steps, writer)
        code = estimated_code_bytes([] if script else [writer.write(step) for step in plan.steps], script)
        if code <= code_reserve(plan):
            break
        try:
            plan = plan_graph(graph, replace(target, l2=max(GAP8_L2_CAPACITY - code - code // 16, 0)))
        except BudgetError:
            break
    return plan
