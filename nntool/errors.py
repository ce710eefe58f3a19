"""The errors that are shown to users as a message, without a traceback."""

from nntool.text import printable_lines


class NNToolError(Exception):
    """A refusal. Its text names the file or node, the cause and what to change."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class BudgetError(NNToolError):
    """A memory budget is too small; `needed` is the smallest that works."""

    def __init__(self, message: str, level: str, needed: int) -> None:
        super().__init__(message)
        self.level = level
        self.needed = needed
