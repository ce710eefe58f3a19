"""Takes a graph to a plan and a project. Every command that compiles comes through here."""

import contextlib
import os
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nntool.errors import BudgetError, NNToolError, ShortfallError
from nntool.generators.project import project_files
from nntool.generators.writing import write_project
from nntool.graph import NNGraph
from nntool.graph.checks import check_operator_count, require_finite_weights, require_known
from nntool.graph.passes import optimize
from nntool.graph.passes.channels import remove_channels
from nntool.kernels.compaction import all_layers, layers_to_compact
from nntool.kernels.epilogues import with_epilogues
from nntool.kernels.lowering import could_feed_back, lower
from nntool.options import Options
from nntool.reports.figures import estimate_of, plan_report
from nntool.reports.float_warning import warn_of_float
from nntool.reports.report import Report
from nntool.runners import FirmwareRun
from nntool.runners.fitting import bytes_beside_data, require_room_for_code
from nntool.tiler.checker import check_plan
from nntool.tiler.plan import Plan
from nntool.tiler.planner import Planner


@dataclass(frozen=True)
class Network:
    """A Network is a planned graph. It has the model's MACs by node, and the sum of those in removed channels."""

    name: str
    plan: Plan
    model_macs: Mapping[str, int]
    skipped_macs: int

    def report(self, run: FirmwareRun | None = None) -> Report:
        """Returns the plan's figures, with the counts of a run if there was one."""
        return plan_report(self.plan, run, self.model_macs, self.skipped_macs)

    def write(self, directory: str | os.PathLike[str]) -> Report:
        """Writes the C project, unless it would not link, and returns its figures."""
        linked = require_room_for_code(self.plan)
        write_project(project_files(self.plan, self.name), directory)
        return replace(self.report(), code_bytes=linked)


def optimize_graph(G: NNGraph) -> None:
    """Refuses a graph that cannot run, and applies the passes that keep its results the same."""
    require_known(G)
    require_finite_weights(G)
    check_operator_count(G)
    optimize(G)


def plan_network(G: NNGraph, options: Options, *, copies_arguments: bool = False) -> Network:
    """Removes the unused channels of an optimized graph, and plans it."""
    model_macs, all_macs = {node.name: node.model_load() for node in G}, G.total_ops
    if not options.keep_channels:
        remove_channels(G)
    try:
        plan = plan_graph(G, options, copies_arguments=copies_arguments)
    except ShortfallError as refusal:
        refusal.cost = _cost_of_smallest(refusal, G, options, copies_arguments)
        raise
    warn_of_float(G, options.machine)
    return Network(G.name, plan, model_macs, all_macs - G.total_ops)


def trial_plan(G: NNGraph, options: Options, *, copies_arguments: bool = False) -> Plan | None:
    """Returns a plan that only serves for its estimates, and so is not checked; or None if it is refused."""
    try:
        return _unchecked_plan(G, options, copies_arguments)
    except NNToolError:
        return None


def _cost_of_smallest(refusal: ShortfallError, G: NNGraph, options: Options, copies_arguments: bool) -> str:
    """Plans with the budget that a refusal advises and with the default, and words the difference."""

    def estimate(budget: int | None) -> tuple[int, str] | None:
        change: dict[str, Any] = {refusal.level: budget}
        plan = trial_plan(G, replace(options, **change), copies_arguments=copies_arguments)
        return estimate_of(plan) if plan else None

    has_cost = "{option}" in refusal.advice and not options.machine.runner.is_native
    if not has_cost or not (smallest := estimate(refusal.needed)) or not smallest[0]:
        return ""
    (count, unit), usual = smallest, estimate(None)
    against = f", {count / usual[0]:.1f} times the default's" if usual and count >= 1.05 * usual[0] else ""
    return f"at an estimated {count:,} {unit}{against}, "


def plan_graph(G: NNGraph, options: Options, *, copies_arguments: bool = False) -> Plan:
    """Plans a graph as it is, or raises `NNToolError` for a node without a kernel and `BudgetError` for a small budget.

    Outputs that could be fed back are kept apart from the inputs where that takes no external RAM. There is no need
    with `copies_arguments`, since the caller then never sees the arena.
    """
    check_plan(plan := _unchecked_plan(G, options, copies_arguments))
    return plan


def _unchecked_plan(G: NNGraph, options: Options, copies_arguments: bool) -> Plan:
    plan = _plan(G, options, copies_arguments, compact=())
    if options.flash is not None and plan.memory["flash"] > options.flash:
        plan = _plan_within(options.flash, plan, G, options, copies_arguments)
    return plan


def _plan_within(flash: int, fastest: Plan, G: NNGraph, options: Options, copies_arguments: bool) -> Plan:
    """Gives up larger constants that buy speed. Layers that share constants may save them only all together."""
    least = fastest.memory["flash"]
    for compact in (layers_to_compact(G, options.budget, flash), all_layers(G)):
        plan = _plan(G, options, copies_arguments, compact)
        if plan.memory["flash"] <= flash:
            return plan
        least = min(least, plan.memory["flash"])
    raise flash_refusal(G.name, flash, least, "unless --calibrate gives its weights fewer bits, ")


def flash_refusal(name: str, flash: int, least: int, remark: str) -> ShortfallError:
    """Returns the refusal of a budget for the constants."""
    cause = f"the constants of {name} do not fit in {flash} bytes of flash"
    return ShortfallError(level="flash", needed=least, budget=flash, node=name, cause=cause, remark=remark)


def _plan(G: NNGraph, options: Options, copies_arguments: bool, compact: Container[str]) -> Plan:
    plan = None
    if not copies_arguments and options.optimize == "speed" and could_feed_back(G):
        with contextlib.suppress(BudgetError):
            plan = _fastest_plan(G, options, compact, may_feed_back=True)
    if plan is None or plan.l3_bytes:
        plan = _fastest_plan(G, options, compact, may_feed_back=False)
    return plan


def _fastest_plan(G: NNGraph, options: Options, compact: Container[str], *, may_feed_back: bool) -> Plan:
    def planner(*, may_grow_weights: bool) -> Planner:
        program = lower(
            G, options.budget, may_feed_back=may_feed_back, may_grow_weights=may_grow_weights, compact=compact
        )
        return Planner(G.name, with_epilogues(program, options.budget), options)

    # With L1, the choice of each kernel has counted the transfers of its weights already.
    if options.machine.is_tiled or options.optimize == "memory":
        return _fitted(planner(may_grow_weights=True), options)
    plans = []
    with contextlib.suppress(NNToolError):
        plans.append(planner(may_grow_weights=True).plan())
    if not plans or plans[0].is_short_of_l2:
        plans.append(_fitted(planner(may_grow_weights=False), options))
    return min(plans, key=lambda plan: plan.estimated_cycles)


def _fitted(planner: Planner, options: Options) -> Plan:
    """Plans within the budgets. Where the user gave none for L2, the default gives way to the code or the tensors."""
    machine = options.machine
    try:
        plan = planner.plan()
    except ShortfallError as error:
        # Beside cached flash, the default budget only says how much RAM the weights are worth.
        if options.l2 is not None or not machine.flash_cache:
            raise
        if error.needed > machine.l2.usable:
            raise replace(error, budget=machine.l2.usable) from None
        plan = planner.plan(error.needed)
    return _leaving_room_for_code(planner, plan) if options.l2 is None and machine.code_in_l2 else plan


def _leaving_room_for_code(planner: Planner, plan: Plan) -> Plan:
    """Gives the data less of L2 until the code fits too, or until they have the least that they can do with."""
    least = 0
    while (code := bytes_beside_data(plan)) > plan.l2_left_for_code:
        l2 = max(plan.target.l2.capacity - code - code // 32, least)  # a smaller budget takes a little more code
        if l2 >= plan.memory["l2"]:
            break
        try:
            plan = planner.plan(l2)
        except BudgetError as error:
            if error.level != "l2" or error.needed <= l2:
                break
            least = error.needed
    return plan
