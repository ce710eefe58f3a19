"""Writes a plan's steps as C statements."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nntool.generators.c_syntax import Expressions
from nntool.kernels.base import CCall, CKernel, Microkernel, Symbol
from nntool.options import Budget
from nntool.tiler.expr import Variable, bounds
from nntool.tiler.plan import Action, Barrier, Branch, Call, Let, Loop, Part, Space, Step, Transfer, Wait, When

_BASE_TYPES = {"l1": "int8_t *", "l2": "int8_t *", "l3": "uint32_t ", "flash": "uint32_t "}
# From here on, a miss in the instruction cache would wait longer for the transfers than core 0 does for the cache.
_LONG_TRANSFER_BYTES = 4096
_SPACES = frozenset(space.value for space in Space)
_PARAMETERS = frozenset({"core", "at", "args", *_SPACES})


@dataclass(frozen=True)
class StepCode:
    """A StepCode is the body of a step's C function."""

    step: Step
    lines: list[str]
    spaces: set[str]  # the base addresses that it uses
    parts: list["PartCode"]


@dataclass(frozen=True)
class PartCode:
    """A PartCode is a function of its own, because one frame for all of a step's kernels would overrun a stack."""

    part: Part
    function: str
    parameters: list[str]
    lines: list[str]
    spaces: set[str]


class AssemblyFunction(NamedTuple):
    """An AssemblyFunction is one use of a microkernel's macro."""

    portable: str  # the C function that has the same type
    source: str  # of the macro
    definition: str  # the line that expands it


@dataclass(frozen=True)
class _Names:
    """A variable that hides another gets a new name, because in C it would be hidden in its own definition too."""

    names: Mapping[str, str]  # from the plan's to C's
    taken: frozenset[str]

    def new_name(self, variable: Variable) -> str:
        name = variable.name
        while name in self.taken:
            name += "_"
        return name

    def declaring(self, variable: Variable) -> "_Names":
        name = self.new_name(variable)
        return _Names({**self.names, variable.name: name}, self.taken | {name})


@dataclass(frozen=True)
class _CoveringCall:
    """This call hides transfers. Its arguments are set before those start, or their cold code would wait for them."""

    transfers: Sequence[Action]
    call: Call


class StepWriter:
    """A StepWriter writes steps as C, and collects the kernel headers and the assembly functions that they need."""

    def __init__(self, name: str, budget: Budget) -> None:
        self._name, self._budget = name, budget
        self._expressions = Expressions()
        self._parts: list[PartCode] = []
        self._steps_written = 0
        self.headers = {"common.h"}
        self.assembly: dict[str, AssemblyFunction] = {}  # by name

    def write(self, step: Step, expressions: Expressions | None = None) -> StepCode:
        self._expressions, self._parts = expressions or Expressions(), []
        self._steps_written += 1
        lines = self._body(step.body, _Names({}, _PARAMETERS), on_core_0=False)
        return StepCode(step, lines, self._expressions.used & _SPACES, self._parts)

    def _body(self, body: Sequence[Action], scope: _Names, *, on_core_0: bool) -> list[str]:
        scoped = []
        for action in body:
            scoped.append((action, scope))
            scope = scope.declaring(action.variable) if isinstance(action, Let) else scope
        # Written backwards, so that a `Let` knows whether anything after it uses its variable.
        groups = []
        for is_dma, run in itertools.groupby(reversed(_with_covered_calls(scoped)), lambda pair: _is_dma(pair[0])):
            inner = on_core_0 or is_dma
            lines = [line for text in reversed([self._action(*pair, inner) for pair in run]) for line in text]
            groups.append(_block("if (core == 0)", lines) if inner != on_core_0 else lines)
        return [line for group in reversed(groups) for line in group]

    def _action(self, action: Action | _CoveringCall, scope: _Names, on_core_0: bool) -> list[str]:
        self._expressions.names = scope.names
        value = self._expressions.value
        match action:
            case Let(variable, definition):
                name = scope.new_name(variable)
                if name not in self._expressions.used:
                    return []
                self._expressions.used.remove(name)
                return [f"const int {name} = {value(definition)};"]
            case When(condition, body):
                lines = self._nested(body, scope, scope, on_core_0)
                if condition == 1 and not any(isinstance(inner, Let) for inner in body):
                    return lines
                return lines and _block("" if condition == 1 else f"if ({value(condition)})", lines)
            case Branch(flag, view, body):
                test = f"{'' if flag.value else '!'}*({self._expressions.address(view)})"
                return _block(f"if ({test})", self._nested(body, scope, scope, on_core_0))
            case Loop(variable, end, body):
                name = scope.new_name(variable)
                lines = self._nested(body, scope.declaring(variable), scope, on_core_0)
                return lines and _block(f"for (int {name} = {variable.low}; {name} < {value(end)}; {name}++)", lines)
            case Part():
                return [self._part(action)]
            case Transfer():
                return [self._transfer(action)]
            case Wait(is_external=True):
                return ["nn_external_wait();"]
            case Wait(drains_l2=drains_l2):
                return ["nn_dma_wait();", *(["nn_drain_l2();"] if drains_l2 else [])]
            case Barrier():
                return ["nn_barrier();"] if self._budget.cores > 1 else []
            case Call():
                return self.call(self.describe(action))
            case _CoveringCall(transfers, call):
                c_call, starts = self.describe(call), self._body(transfers, scope, on_core_0=on_core_0)
                if "shared_cache" in self._budget.target.features and self._budget.cores > 1:
                    starts = [*self._letting_cache_fill(transfers), *starts]
                arguments = [f"const {c_call.argument_type} args = {{", *self._fields(c_call), "};"]
                lines = [*arguments, *starts, *self._prelude(c_call), f"{c_call.function}(&args, core);"]
                return [*_block("", lines), *self._sequels(c_call)]

    def _letting_cache_fill(self, transfers: Sequence[Action]) -> list[str]:
        if _loaded_bytes(transfers) >= _LONG_TRANSFER_BYTES:
            return ["if (core == 0) nn_let_cache_fill();"]
        long = (a for a in transfers if isinstance(a, When) and _loaded_bytes(a.body) >= _LONG_TRANSFER_BYTES)
        return [f"if (core == 0 && {self._expressions.value(a.condition)}) nn_let_cache_fill();" for a in long]

    def _nested(self, body: Sequence[Action], inner: _Names, outer: _Names, on_core_0: bool) -> list[str]:
        """The statements after a nested body may declare the same names as it does."""
        later, self._expressions.used = self._expressions.used, set()
        lines = self._body(body, inner, on_core_0=on_core_0)
        self._expressions.used = later | self._expressions.used & outer.taken
        self._expressions.names = outer.names
        return lines

    def _part(self, part: Part) -> str:
        """Its addresses are its own, also in a step that reads them from a table."""
        outer, self._expressions = self._expressions, Expressions()
        lines = self._body(part.body, _Names({}, _PARAMETERS).declaring(part.argument), on_core_0=False)
        used, self._expressions = self._expressions.used, outer
        bases = [name for name in _BASE_TYPES if name in used]
        outer.used.update(bases)
        parameters = [*(_BASE_TYPES[name] + name for name in bases), "int core"]
        arguments = [*bases, "core"]
        if part.argument.name in used:
            parameters.append(f"int {part.argument.name}")
            arguments.append(outer.value(part.argument))
        function = f"nn_part_{self._steps_written - 1}_{part.number}"
        self._parts.insert(0, PartCode(part, function, parameters, lines, used & _SPACES))
        return f"{function}({', '.join(arguments)});"

    def _transfer(self, transfer: Transfer) -> str:
        (near, far), dma = transfer.near_and_far, self._budget.target.dma
        sizes = [far.shape[1], far.shape[0], far.strides[0]]
        addresses = list(map(self._expressions.address, (near, far)))
        if far.space is Space.CACHED:
            function, addresses[1] = "nn_flash_read", f"(uint32_t)(uintptr_t)({addresses[1]})"
        elif transfer.is_external:
            function = f"nn_{far.space.value}_{'read' if transfer.is_inward else 'write'}"
        elif transfer.may_load_short_rows(dma):
            function, sizes = "nn_load_rows", [*sizes, dma.least_row_bytes]
            self.headers.add("rows.h")
        else:
            function = "nn_dma_load" if transfer.is_inward else "nn_dma_store"
        arguments = *addresses, *map(self._expressions.value, sizes)
        return f"{function}({', '.join(arguments)});"

    def describe(self, call: Call) -> CCall:
        """Returns the C function and the arguments for a call in the plan."""
        assert isinstance(call.kernel, CKernel)
        return call.kernel.describe(call, self._budget)

    def call(self, c_call: CCall) -> list[str]:
        """Returns the statement that calls a kernel."""
        opening = f"{c_call.function}(&({c_call.argument_type}){{"
        lines = [*self._prelude(c_call), opening, *self._fields(c_call), "}, core);"]
        return [*_block("", lines), *self._sequels(c_call)] if c_call.sequels else lines

    def _sequels(self, c_call: CCall) -> list[str]:
        """Each call has a block, so that their arguments share a place on the stack."""
        return [line for sequel in c_call.sequels for line in ("nn_meet();", *_block("", self.call(sequel)))]

    def _prelude(self, c_call: CCall) -> list[str]:
        return self.call(c_call.prelude) if c_call.prelude else []

    def _fields(self, c_call: CCall) -> list[str]:
        self.headers.update(c_call.headers)
        pointers = {name: Symbol(self._function(row, c_call.shape)) for name, row in c_call.microkernels.items()}
        return [f"    {line}" for line in self._expressions.initializer_lines({**c_call.fields, **pointers})]

    def _function(self, row: Microkernel, shape: Mapping[str, object]) -> str:
        """Returns a microkernel's name in C. Cores that lack its features get the portable one with its symbol."""
        symbol, suffix = row.symbol.format_map(shape), row.suffix.format_map(shape)
        if not row.source or not row.features <= self._budget.target.features:
            return f"nn_{symbol}"
        folder, _, file = row.source.partition("/")
        if not row.macro:
            self.headers.add(file)
            return f"nn_{symbol}{suffix}"
        function = f"{self._name}_{folder}_{symbol}{suffix}"
        macro, _, arguments = row.macro.format_map(shape).partition(" ")
        definition = f"{macro} {function}" + (arguments and f", {arguments}")
        self.assembly[function] = AssemblyFunction(f"nn_{symbol}", row.source, definition)
        return function


def _with_covered_calls(scoped: list[tuple[Action, _Names]]) -> list[tuple[Action | _CoveringCall, _Names]]:
    joined: list[tuple[Action | _CoveringCall, _Names]] = []
    transfers: list[Action] = []
    for action, scope in scoped:
        if isinstance(action, Call) and transfers:
            joined[-len(transfers) :] = [(_CoveringCall(transfers, action), scope)]
        else:
            joined.append((action, scope))
        transfers = [*transfers, action] if _is_dma(action) and not isinstance(action, Wait) else []
    return joined


def _loaded_bytes(actions: Sequence[Action]) -> int:
    """Returns the bytes of the loads into L1 that are not in a loop or under a condition."""
    loads = [action for action in actions if isinstance(action, Transfer) and action.destination.space is Space.L1]
    return sum(math.prod(bounds(size)[1] for size in load.source.shape) for load in loads)


def _is_dma(action: Action | _CoveringCall) -> bool:
    if isinstance(action, When | Loop):
        return all(isinstance(inner, Let) or _is_dma(inner) for inner in action.body)
    return isinstance(action, Transfer | Wait)


def _block(head: str, lines: list[str]) -> list[str]:
    if not lines:
        return []
    if len(lines) == 1 and not lines[0].startswith(("if", "for")):
        return [f"{head} {lines[0]}".lstrip()]
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), "}"]
