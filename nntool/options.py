"""Declares the options of a compilation once, for the command line, Python's keywords, the manual and the planner."""

from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from numbers import Integral, Real
from typing import Literal, TypedDict, get_args

from nntool.errors import NNToolError
from nntool.keywords import check_choice, did_you_mean
from nntool.targets import DEFAULT_TARGET, TARGETS
from nntool.targets.target import Target

Goal = Literal["speed", "memory"]
GOALS = get_args(Goal)
LEVELS = ("l1", "l2", "l3")
_SLOWEST_MHZ, _FASTEST_MHZ = 0.01, 10_000
_CORE_COUNTS = range(1, max(target.most_cores for target in TARGETS.values()) + 1)
_DEFAULT_CORES = ", ".join(f"{target.cores} on {name}" for name, target in TARGETS.items() if target.cores > 1)


@dataclass(frozen=True)
class Budget:
    """A Budget is what a plan may use of a target: the options, with the target's defaults filled in."""

    target: Target
    cores: int
    l1: int
    l2: int
    l3: int
    optimize: str
    clock: float  # in MHz
    flash: int | None = None  # for the constants

    def milliseconds(self, cycles: int) -> float:
        return cycles / self.clock / 1000

    @property
    def most_l1(self) -> int:
        """Returns the L1 that a layer may ask for: the target's default, unless the budget is larger."""
        return max(self.l1, self.target.l1.budget(None))


@dataclass(frozen=True)
class Options:
    """Options are what the user asked of a compilation. A number that was not given is None.

    The metadata of a field are argparse's keywords for its flag. What the target does not have is refused here.
    """

    target: str | Target = DEFAULT_TARGET.name
    _: KW_ONLY
    l1: int | None = field(default=None, metadata={"metavar": "BYTES", "help": "budget for tiles and scratch in L1"})
    l2: int | None = field(default=None, metadata={"metavar": "BYTES", "help": "budget for the model's data in L2"})
    l3: int | None = field(default=None, metadata={"metavar": "BYTES", "help": "budget for external RAM"})
    flash: int | None = field(
        default=None,
        metadata={"metavar": "BYTES", "help": "budget for the constants; with --calibrate, weights may get fewer bits"},
    )
    cores: int | None = field(
        default=None,
        metadata={
            "metavar": "N",
            "choices": _CORE_COUNTS,
            "help": f"the cores that share the work (default: {_DEFAULT_CORES}, otherwise 1)",
        },
    )
    clock: float | None = field(
        default=None, metadata={"metavar": "MHZ", "help": "the clock by which reports turn cycles into time"}
    )
    optimize: str = field(default="speed", metadata={"choices": GOALS, "help": "what to save first (default: speed)"})
    keep_channels: bool = field(
        default=False, metadata={"action": "store_true", "help": "compute constant and unread channels too"}
    )

    def __post_init__(self) -> None:
        if not isinstance(self.target, Target):
            check_choice("target", self.target, TARGETS)
        if self.optimize not in GOALS:
            advice = f"choose from {', '.join(GOALS)}{did_you_mean(self.optimize, GOALS)}"
            raise NNToolError(f"cannot optimize for {self.optimize!r}: {advice}")
        if self.clock is not None and not (isinstance(self.clock, Real) and _SLOWEST_MHZ <= self.clock <= _FASTEST_MHZ):
            raise NNToolError(f"--clock {self.clock!r}: give it in MHz, from {_SLOWEST_MHZ} to {_FASTEST_MHZ}")
        for name in ("cores", *LEVELS, "flash"):
            if (number := getattr(self, name)) is not None:
                _check_number(self.machine, name, number)

    @property
    def machine(self) -> Target:
        """Returns the record of the target."""
        return self.target if isinstance(self.target, Target) else TARGETS[self.target]

    @cached_property
    def budget(self) -> Budget:
        """Returns what a plan may use."""
        machine = self.machine
        l1, l2, l3 = machine.l1.budget(self.l1), machine.l2.budget(self.l2), machine.l3.budget(self.l3)
        cores, clock = int(self.cores or machine.cores), float(self.clock or machine.clock)
        return Budget(machine, cores, l1, l2, l3, self.optimize, clock, self.flash)


OPTION_NAMES = tuple(option.name for option in fields(Options))


class PlanKeywords(TypedDict, total=False):
    """PlanKeywords are the fields of `Options` for a type checker, but for the target and the budget of flash."""

    l1: int | None
    l2: int | None
    l3: int | None
    cores: int | None
    clock: float | None
    optimize: Goal
    keep_channels: bool


class BudgetKeywords(PlanKeywords, total=False):
    """BudgetKeywords are the compiler's options where the target is known. Budgets are in bytes, the clock in MHz."""

    flash: int | None


class CompileKeywords(BudgetKeywords, total=False):
    """CompileKeywords are all the compiler's options. Targets are found at run time, so their names are any text."""

    target: str


def _check_number(target: Target, name: str, number: int) -> None:
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise NNToolError(f"--{name} {number!r}: give a whole number")
    if name == "cores" and not 1 <= number <= target.most_cores:
        raise NNToolError(f"--cores {number}: {target.name} runs on 1 to {target.most_cores} cores")
    if number < 0:
        raise NNToolError(f"--{name} {number}: a budget cannot be negative")
    # Other budgets are only bounds, but these two suggest that the user has another chip in mind.
    if name == "l1" and target.l1.reserve and number > target.l1.capacity:
        has = f"{target.title} has {target.l1.capacity} bytes of L1"
        raise NNToolError(f"--l1 {number}: {has}, of which the stacks leave {target.l1.usable}")
    if name == "l2" and target.code_in_l2 and number > target.l2.capacity:
        raise NNToolError(
            f"--l2 {number}: {target.title} has {target.l2.capacity} bytes of L2, which also hold the code"
        )
