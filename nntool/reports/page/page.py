"""Gathers all that the page shows, and links its views to each other."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from nntool.errors import BudgetError, ShortfallError
from nntool.graph import NNGraph, Parameters
from nntool.options import Budget
from nntool.quantization.layer_errors import LayerError
from nntool.reports.drawing import MAX_BOXES
from nntool.reports.page.causes import causes_on
from nntool.reports.page.costs import Alternative, Costs, costs_of
from nntool.reports.page.features import Features
from nntool.reports.page.memory import Level, levels_of
from nntool.reports.page.strips import Strip, strips_of
from nntool.reports.page.traffic import EXTERNAL_ROUTES, L1_ROUTES, Traffic, traffic_of
from nntool.reports.quantization import Advice
from nntool.reports.remedies import Request
from nntool.reports.report import Report
from nntool.reports.steps import listed_nodes
from nntool.reports.table import Table
from nntool.tiler.plan import Plan, Step

_MOST_DECIBELS = 80  # of the chart. A float layer has far more, and would flatten the rest
_WORTH_SAYING = 1.05  # times as long as with the defaults


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """An Accuracy holds the measured `errors`, and the `table` of `qerror` with a row for each."""

    errors: Sequence[LayerError]
    table: Table
    advice: Sequence[Advice]
    request: Request
    outputs: Sequence[LayerError]
    samples: int
    are_calibration_samples: bool

    @property
    def worst(self) -> list[LayerError]:
        return [advice.error for advice in self.advice]

    @property
    def remarks(self) -> Sequence[str]:
        return self.table.notes

    @property
    def highest(self) -> float:
        values = [value for error in self.errors for value in (error.qsnr, error.isolated_qsnr) if math.isfinite(value)]
        return min(max([*values, 10]), _MOST_DECIBELS)


@dataclass(frozen=True, kw_only=True)
class Page:
    """A Page is what the templates read: a request, its result, and the views that follow from them."""

    graph: NNGraph  # optimized
    report: Report
    plan: Plan | None  # after a refusal, the smallest that works
    budget: Budget | None  # what was asked for; None for a run in NumPy
    float_nodes: Collection[str]
    is_quantized: bool
    accuracy: Accuracy | None = None
    accuracy_failure: str | None = None
    features: Sequence[Features] = ()
    refusal: BudgetError | None = None
    simulator: str | None = None
    alternatives: Sequence[Alternative] = ()

    @cached_property
    def traffic(self) -> list[Traffic]:
        return [traffic_of(step) for step in self.plan.steps] if self.plan else []

    @cached_property
    def routes(self) -> list[str]:
        """Returns the routes on which anything moves."""
        return [route for route in (*L1_ROUTES, *EXTERNAL_ROUTES) if any(step.moved[route] for step in self.traffic)]

    @cached_property
    def costs(self) -> Costs:
        return costs_of(self.report, self.plan, self.traffic, self.float_nodes, self.alternatives)

    @cached_property
    def causes(self) -> dict[str, tuple[str, str]]:
        return causes_on(self.budget.target) if self.budget else {}

    @property
    def savings(self) -> list[tuple[Alternative, float]]:
        """Returns the alternatives that are faster, each with how many times as long the page's own plan takes."""
        own = self.plan.estimated_cycles if self.plan else 0
        ratios = ((other, own / max(other.plan.estimated_cycles, 1)) for other in self.alternatives)
        return sorted(((other, ratio) for other, ratio in ratios if ratio >= _WORTH_SAYING), key=lambda pair: -pair[1])

    @cached_property
    def levels(self) -> list[Level]:
        return levels_of(self.plan, self.budget) if self.plan and self.budget else []

    @cached_property
    def strips(self) -> list[Strip]:
        """Returns the graph's picture, which is empty for a graph that is too large to draw."""
        nodes = listed_nodes(self.graph, None)
        return strips_of(self.graph, nodes) if 0 < len(nodes) <= MAX_BOXES else []

    @cached_property
    def node_costs(self) -> dict[str, float]:
        return {node: cost.cost * share for cost in self.costs.layers for node, share in cost.node_shares.items()}

    @cached_property
    def depth_first_nodes(self) -> set[str]:
        return {task.node for step, _ in self.timeline if step.tasks[1:] for task in step.tasks}

    @cached_property
    def timeline(self) -> list[tuple[Step, int]]:
        """Returns each step, with the number of its first task."""
        steps = self.plan.steps if self.plan else ()
        return list(zip(steps, accumulate((len(step.tasks) for step in steps), initial=0), strict=False))

    @cached_property
    def task_nodes(self) -> list[str]:
        return [task.node for step, _ in self.timeline for task in step.tasks]

    @cached_property
    def fullest_node(self) -> tuple[Parameters, int]:
        """Returns the node during which the most bytes are live, by the graph alone, for when there is no plan."""
        return max(zip(self.graph.steps(), self.graph.live_bytes(), strict=True), key=lambda pair: pair[1])

    @property
    def shares_products(self) -> bool:
        return any(kernel.products_per_mac < 1 for step in self.traffic for kernel, _ in step.calls)

    def task_to_blame(self, level: Level) -> int:
        """Returns the task that a refusal names, or else the fullest: layers fill whatever room there is."""
        refusal = self.refusal
        name = refusal.node if isinstance(refusal, ShortfallError) and refusal.level == level.name else None
        named = [task for task, node in enumerate(self.task_nodes) if node == name]
        return max(named, key=level.live.__getitem__, default=level.peak_task)

    def key(self, name: str) -> str:
        """Returns the id of a layer or node in all views, which is never a name of the user's. It may be empty."""
        return self._keys.get(name) or self._keys.get(self.graph.merged.get(name, ""), "")

    @cached_property
    def _keys(self) -> dict[str, str]:
        keys = {node.name: f"node-{node.step_idx}" for node in self.graph}
        for number, cost in enumerate(self.costs.layers):
            keys |= dict.fromkeys([*cost.node_shares, cost.layer.name], f"layer-{number}")
            if len(cost.node_shares) > 1:
                keys |= {node: f"layer-{number}-{place}" for place, node in enumerate(cost.node_shares)}
        return keys
