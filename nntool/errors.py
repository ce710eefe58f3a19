"""Defines the errors that users see as a message, without a traceback."""

from collections.abc import Sequence
from dataclasses import dataclass

from nntool.text import printable_lines

_CAUSES_LISTED = 40


class NNToolError(Exception):
    """An NNToolError is a refusal. Its text names the file or node, the cause and what to change."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


def listing(heading: str, causes: Sequence[str], advice: str) -> NNToolError:
    """Returns a refusal with a line for each cause, or all in one line if there is only one."""
    if len(causes) == 1:
        return NNToolError(f"{heading}: {causes[0]}. {advice}")
    rest = [f"and {len(causes) - _CAUSES_LISTED:,} more"] if len(causes) > _CAUSES_LISTED else []
    lines = (f"  {cause}" for cause in (*causes[:_CAUSES_LISTED], *rest))
    return NNToolError("\n".join([f"{heading}:", *lines, advice]))


class BudgetError(NNToolError):
    """A memory budget is too small; `needed` is the smallest that works or, past the limit on tiles, one that does."""

    def __init__(self, message: str, level: str, needed: int) -> None:
        super().__init__(message)
        self.level = level
        self.needed = needed


@dataclass(eq=False, kw_only=True)
class ShortfallError(BudgetError):
    """The planner refuses a budget with these fields, so that each front end can word them with its own flags."""

    level: str
    needed: int
    budget: int
    node: str
    cause: str = ""  # in place of "NODE does not fit in ..."
    remark: str = ""
    cost: str = ""  # of the smallest budget, in time
    advice: str = "the smallest budget that works is {option}"  # may also have the flags {l2} and {l3}

    def __str__(self) -> str:
        return self.worded(f"--{self.level} {self.needed}", l2="--l2", l3="--l3")

    def worded(self, option: str, **flags: str) -> str:
        """Returns the message, in which `option` is what to type."""
        cause = self.cause or f"{self.node} does not fit in {self.budget} bytes of {self.level.upper()}"
        return printable_lines(f"{cause}: {self.remark}{self.cost}{self.advice.format(option=option, **flags)}")
