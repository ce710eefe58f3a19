"""Works out what each layer costs, the least that the machine would allow, and what keeps it from that."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from nntool.options import Budget
from nntool.reports.figures import estimate_of
from nntool.reports.page.traffic import EXTERNAL_ROUTES, L1_ROUTES, Traffic
from nntool.reports.report import Layer, Report
from nntool.tiler.kernel import ceil_div
from nntool.tiler.plan import Plan, Step

_EXPLAINS = 0.5  # the share of a layer's cycles that a cause must account for
_WITH_MORE_MEMORY = 2 / 3  # a budget is to blame if the default would leave less of a layer's cycles than this

# The unit of cost is the first of these figures that a report has.
_UNITS = {
    "cycles": "cycles",
    "instructions": "instructions",
    "estimated_instructions": "estimated instructions",
    "estimated_cycles": "estimated cycles",
    "macs": "MACs",
}


@dataclass(frozen=True)
class Alternative:
    """An Alternative is the plan that the model gets without some of the user's `options`."""

    options: Mapping[str, object]
    plan: Plan

    @property
    def flags(self) -> str:
        return " ".join(f"--{name} {value}" for name, value in self.options.items())

    @property
    def estimate(self) -> str:
        return "{:,} {}".format(*estimate_of(self.plan))


@dataclass(frozen=True)
class LayerCost:
    """A LayerCost is one layer's cost, its lower limits and the cause of the difference."""

    layer: Layer
    cost: int
    node_shares: Mapping[str, float]  # a depth-first step has several nodes, which divide it by their estimates
    limits: Mapping[str, int] = field(default_factory=dict)  # by "compute", "l2" and "external"
    cause: str | None = None

    @property
    def limit(self) -> int:
        return max(self.limits.values(), default=0)

    @property
    def tightest(self) -> str:
        return max(self.limits, key=self.limits.__getitem__)


@dataclass(frozen=True)
class Costs:
    """Costs has the cost of every layer, in the most exact unit that the report has."""

    unit: str
    total: int
    layers: list[LayerCost]

    @property
    def limit(self) -> int:
        return sum(layer.limit for layer in self.layers)

    def by_cause(self) -> list[tuple[str, int, list[LayerCost]]]:
        """Returns each cause with its cost and layers, the dearest first. Without cycles, operators stand in."""
        groups = defaultdict(list)
        for layer in sorted(self.layers, key=lambda layer: -layer.cost):
            groups[layer.cause or layer.layer.operator].append(layer)
        rows = [(cause, sum(layer.cost for layer in layers), layers) for cause, layers in groups.items()]
        return sorted(rows, key=lambda row: -row[1])


def costs_of(
    report: Report,
    plan: Plan | None,
    traffic: Sequence[Traffic],
    float_nodes: Collection[str],
    alternatives: Sequence[Alternative] = (),
) -> Costs:
    """Returns the costs of the layers. `traffic` is by step."""
    figure = next((name for name in _UNITS if any(getattr(layer, name) for layer in report.layers)), "macs")
    work = defaultdict(list)
    for step, moves in zip(plan.steps if plan else (), traffic, strict=True):
        work[step.name].append((step, moves))
    own_estimates = _node_estimates(plan.steps if plan else ())
    roomier = [(other.options, _node_estimates(other.plan.steps)) for other in alternatives]
    layers = []
    for layer in report.layers:
        cost, shares = getattr(layer, figure), _node_shares(layer, [step for step, _ in work[layer.name]])
        limits, cause, own = {}, None, [moves for _, moves in work[layer.name]]
        if layer.in_branch and figure in ("cycles", "instructions"):  # the run may have skipped it
            limits, cause = dict.fromkeys(("compute", "l2", "external"), 0), "branch"
        elif plan and figure.endswith("instructions"):
            limits = {"compute": _compute_limit(layer, own, plan.budget)}
        elif plan and figure != "macs":
            limits = _cycle_limits(layer, own, plan.budget)
            is_float = any(node in float_nodes for node in shares)
            cause = _cause(cost, limits, own, plan.budget, is_float)
            cause = _tight_budget(shares, own_estimates, roomier) or cause
        layers.append(LayerCost(layer, cost, shares, limits, cause))
    return Costs(_UNITS[figure], report.cycles or report.instructions or sum(entry.cost for entry in layers), layers)


def _node_estimates(steps: Sequence[Step]) -> Counter[str]:
    estimates = Counter[str]()
    for task in (task for step in steps for task in step.tasks):
        estimates[task.node] += max(task.estimated_cycles, 1)
    return estimates


def _tight_budget(
    nodes: Collection[str], own: Counter[str], roomier: Sequence[tuple[Mapping[str, object], Counter[str]]]
) -> str | None:
    """Returns the flag of the memory whose default budget would save the most of a layer's time, if that is much."""
    budgets = ((f"--{name}", other) for options, other in roomier for name in ("l1", "l2") if [*options] == [name])
    # A node that the other plan fuses with its neighbour has no estimate there.
    times = {flag: sum(other.get(node, own[node]) for node in nodes) for flag, other in budgets}
    best = min(times, key=times.__getitem__, default=None)
    return best if best and times[best] < _WITH_MORE_MEMORY * sum(own[node] for node in nodes) else None


def _node_shares(layer: Layer, steps: Sequence[Step]) -> dict[str, float]:
    estimates = _node_estimates(steps)
    return {node: cycles / estimates.total() for node, cycles in estimates.items()} or {layer.name: 1}


def _compute_limit(layer: Layer, traffic: Sequence[Traffic], budget: Budget) -> int:
    share = min((kernel.products_per_mac for step in traffic for kernel, _ in step.calls), default=1)
    return math.ceil(layer.macs * share / (budget.target.peak_macs * budget.cores))


def _cycle_limits(layer: Layer, traffic: Sequence[Traffic], budget: Budget) -> dict[str, int]:
    target = budget.target
    return {
        "compute": _compute_limit(layer, traffic, budget),
        "l2": ceil_div(sum(step.bytes_on(L1_ROUTES) for step in traffic), target.dma.bytes_per_cycle),
        "external": sum(
            math.ceil(target.bus.byte_cycles * step.bytes_on(EXTERNAL_ROUTES))
            + target.bus.least_row_cycles * step.external_rows
            for step in traffic
        ),
    }


def _kernel_cycles(traffic: Sequence[Traffic], budget: Budget) -> Counter[str]:
    """Sums the tiler's estimates by kind of kernel, with warm caches and no transfers."""
    cycles = Counter[str]()
    for (kernel, lengths), count in (call for step in traffic for call in step.calls.items()):
        tile = dict(zip(kernel.axes, lengths, strict=True))
        cycles[kernel.bottleneck] += count * int(kernel.cycles(tile, budget))
    return cycles


def _cause(cost: int, limits: Mapping[str, int], traffic: Sequence[Traffic], budget: Budget, is_float: bool) -> str:
    kernels = _kernel_cycles(traffic, budget)
    candidates = {"kernel": kernels.total(), "l2": limits["l2"], "external": limits["external"]}
    if any(step.reads_flash_in_place for step in traffic):  # the cache's misses have no limit of their own
        candidates["external"] = max(limits["external"], cost - kernels.total())
    largest = max(candidates, key=candidates.__getitem__)
    if candidates[largest] <= _EXPLAINS * cost and not is_float:
        return "overhead"
    if largest != "kernel":
        return largest
    if is_float:
        return "float"
    if limits["compute"] >= _EXPLAINS * cost:
        return "compute"
    bottleneck = kernels.most_common(1)[0][0]
    return bottleneck if limits["compute"] or bottleneck == "spectrum" else "no_macs"
