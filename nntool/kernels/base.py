"""Defines what a kernel's folder defines: a subclass of `CKernel`, and the table of its microkernels."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from nntool.options import Budget
from nntool.tiler.expr import Value, combine
from nntool.tiler.kernel import Kernel
from nntool.tiler.plan import Call, View

XPULP = frozenset({"xpulpv2"})
VECTORS = frozenset({"zve32x"})


@dataclass(frozen=True)
class Microkernel:
    """A Microkernel is one implementation of a kernel's inner loop, and a row in the table of them.

    Rows with the same `symbol` read the same bytes and give the same results. The portable one, which has no `source`,
    is the C function nn_`symbol`. The texts may have placeholders, which a call fills in from its `shape`.
    """

    symbol: str
    cycles: float  # for one round, as its table defines that; in a portable row, RV32IM instructions
    features: frozenset[str] = frozenset()  # that the target's cores must have
    source: str = ""  # the path under a project's runtime/ of a header, or of a file with an assembler macro
    macro: str = ""  # defines the function; its name goes before the other arguments. Empty for a function in C
    suffix: str = ""  # follows `symbol` in the function's name
    pixels: int = field(default=1, kw_only=True)  # the block of outputs that it holds in registers
    channels: int = field(default=1, kw_only=True)
    forms: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # of requantization: cycles for an output


Row = TypeVar("Row", bound=Microkernel)


def microkernels(*rows: Row) -> tuple[Row, ...]:
    """Returns a table of microkernels, once it has checked that a portable row reads the packing of each."""
    portable = {(row.symbol, row.channels) for row in rows if not row.source and not row.features}
    if lacking := [row.symbol for row in rows if (row.symbol, row.channels) not in portable]:
        raise TypeError(f"the microkernel {lacking[0]} has no portable row with the same block of channels")
    return rows


def is_scalar(budget: Budget) -> bool:
    """Tells whether the target's plans are for cores that take one product in an instruction."""
    return budget.target.tuned_for.isdisjoint(XPULP | VECTORS)


def fastest(rows: Iterable[Row], budget: Budget) -> Row:
    """Returns the row with the fewest cycles among those that the target's plans may use."""
    usable = (row for row in rows if row.features <= budget.target.tuned_for)
    return min(usable, key=lambda row: (row.cycles, -len(row.features)))


def fastest_by_symbol(rows: Sequence[Row], budget: Budget) -> list[Row]:
    """Returns the fastest row of each symbol. Those may differ in packing, so each makes a candidate of its own."""
    symbols = dict.fromkeys(row.symbol for row in rows)
    return [fastest((row for row in rows if row.symbol == symbol), budget) for symbol in symbols]


@dataclass(frozen=True)
class Symbol:
    """A Symbol is a name in C, which is written as it is."""

    name: str


Field = Value | float | View | Symbol | Mapping[str, "Field"] | None  # None is NULL
Fields = dict[str, Field]


@dataclass(frozen=True)
class CCall:
    """A CCall is the C that computes a tile: `function` takes a struct of `argument_type`, with these `fields`."""

    function: str
    argument_type: str
    headers: tuple[str, ...]
    fields: Mapping[str, Field]
    microkernels: Mapping[str, Microkernel] = field(default_factory=dict)  # by the field that points at each
    shape: Mapping[str, object] = field(default_factory=dict)
    prelude: "CCall | None" = None  # runs first, as when it unpacks the weights
    sequels: tuple["CCall", ...] = ()  # run afterwards, each once the cores have met


@dataclass(frozen=True, eq=False, kw_only=True)
class CKernel(Kernel):
    """A CKernel is a kernel as the planner sees it, together with the C function that does its work."""

    @abc.abstractmethod
    def describe(self, call: Call, budget: Budget) -> CCall:
        """Returns the function that computes one tile, and its arguments."""


def reduction_fields(call: Call) -> Fields:
    """Returns the arguments of a kernel that carries its sums from one tile of the axis "depth" to the next."""
    starts: Value = 1
    ends: Value = 1
    for name, axis in call.kernel.axes.items():
        if axis.reduces:
            start, length = call.spans[name]
            starts = combine("&&", starts, combine("==", start, 0))
            ends = combine("&&", ends, combine("==", start + length, axis.size))
    return {"depth": call.spans["depth"].length, "starts": starts, "ends": ends, "carried": call.scratch}
