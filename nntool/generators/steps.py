"""A plan's steps as C statements."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from nntool.generators.c_syntax import Expressions, Symbol
from nntool.generators.kernels.base import Assembly, kernel_call
from nntool.tiler import Target
from nntool.tiler.plan import Action, Barrier, Call, Let, Loop, Space, Step, Transfer, Wait, When


@dataclass(frozen=True)
class StepCode:
    step: Step
    lines: list[str]
    spaces: set[str]  # the base addresses that it uses


class StepWriter:
    """Also collects the kernel headers and the assembly functions that the steps need."""

    def __init__(self, name: str, target: Target) -> None:
        self._name, self._target = name, target
        self._expressions = Expressions()
        self.headers = {"common.h"}
        self.assembly: dict[str, tuple[str, Assembly]] = {}  # by symbol: the portable twin, and how to make it

    def write(self, step: Step, expressions: Expressions | None = None) -> StepCode:
        self._expressions = expressions or Expressions()
        lines = self._body(step.body, on_core_0=False)
        return StepCode(step, lines, self._expressions.used & {space.value for space in Space})

    def _body(self, body: Sequence[Action], *, on_core_0: bool) -> list[str]:
        # Written backwards, so that a `Let` knows whether anything after it uses its variable.
        groups = []
        for is_dma, actions in itertools.groupby(reversed(body), _is_dma):
            inner = on_core_0 or is_dma
            lines = [line for each in reversed([self._action(a, inner) for a in actions]) for line in each]
            groups.append(_block("if (core == 0)", lines) if inner != on_core_0 else lines)
        return [line for group in reversed(groups) for line in group]

    def _action(self, action: Action, on_core_0: bool) -> list[str]:
        value, address = self._expressions.value, self._expressions.address
        match action:
            case Let(variable, definition):
                if variable.name not in self._expressions.used:
                    return []
                self._expressions.used.remove(variable.name)
                return [f"const int {variable.name} = {value(definition)};"]
            case When(condition, body):
                lines = self._scope(body, on_core_0)
                return _block(f"if ({value(condition)})", lines)
            case Loop(variable, end, body):
                lines, name = self._scope(body, on_core_0), variable.name
                return _block(f"for (int {name} = {variable.low}; {name} < {value(end)}; {name}++)", lines)
            case Transfer(source, destination):
                is_load = destination.space is Space.L1
                near, far = (destination, source) if is_load else (source, destination)
                sizes = ", ".join(value(size) for size in (far.shape[1], far.shape[0], far.strides[0]))
                return [f"nn_dma_{'load' if is_load else 'store'}({address(near)}, {address(far)}, {sizes});"]
            case Wait():
                return ["nn_dma_wait();"]
            case Barrier():
                return ["nn_barrier();"] if self._target.cores > 1 else []
            case Call():
                return self._call(action)

    def _scope(self, body: Sequence[Action], on_core_0: bool) -> list[str]:
        """A nested body, whose own names hide those of the statements after it."""
        later, self._expressions.used = self._expressions.used, set()
        lines = self._body(body, on_core_0=on_core_0)
        self._expressions.used |= later
        return lines

    def _call(self, call: Call) -> list[str]:
        kernel = kernel_call(call)
        self.headers.update(kernel.headers)
        fields = dict(kernel.fields)
        if loop := kernel.inner_loop:
            function = f"nn_{loop.name}"
            if loop.twin and self._target.port == "gap8":
                function = f"{self._name}_xpulp_{loop.name}"
                self.assembly[function] = f"nn_{loop.name}", loop.twin
            fields[loop.field] = Symbol(function)
        lines = self._expressions.initializer_lines(fields)
        return [f"{kernel.function}(&({kernel.argument_type}){{", *(f"    {line}" for line in lines), "}, core);"]


def _is_dma(action: Action) -> bool:
    if isinstance(action, When | Loop):
        return all(isinstance(inner, Let) or _is_dma(inner) for inner in action.body)
    return isinstance(action, Transfer | Wait)


def _block(head: str, lines: list[str]) -> list[str]:
    if len(lines) == 1 and not lines[0].startswith(("if", "for")):
        return [f"{head} {lines[0]}"]
    return [f"{head} {{", *(f"    {line}" for line in lines), "}"]
