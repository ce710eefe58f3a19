"""What each step of a plan moves and computes, counted by walking through its loops."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nntool.tiler.access import Primitive
from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Action, Call, Let, Loop, Part, Space, Step, Transfer, When

L1_ROUTES = ("into_l1", "out_of_l1")
EXTERNAL_ROUTES = ("from_l3", "to_l3", "from_flash")
_ROUTES_FROM = {Space.L1: "out_of_l1", Space.L3: "from_l3", Space.FLASH: "from_flash"}


@dataclass
class Traffic:
    """A transfer counts in the step that starts it."""

    moved: Counter[str] = field(default_factory=Counter)  # bytes, by route
    transfers: int = 0
    external_rows: int = 0  # each is a request on the bus
    calls: Counter[tuple[Primitive, tuple[int, ...]]] = field(default_factory=Counter)  # by the lengths of the axes

    @property
    def total_bytes(self) -> int:
        return self.moved.total()

    def bytes_on(self, routes: Iterable[str]) -> int:
        return sum(self.moved[route] for route in routes)

    def _walk(self, body: Iterable[Action], outer: Mapping[str, int]) -> None:
        variables = dict(outer)
        for action in body:
            match action:
                case Let(variable, value):
                    variables[variable.name] = evaluate(value, variables)
                case When(condition, inner) if evaluate(condition, variables):
                    self._walk(inner, variables)
                case Part(body=inner):
                    self._walk(inner, variables)
                case Loop(variable, end, inner):
                    for index in range(variable.low, evaluate(end, variables)):
                        self._walk(inner, {**variables, variable.name: index})
                case Transfer(source, destination):
                    rows, row_bytes = (evaluate(size, variables) for size in source.shape)
                    from_l2 = "into_l1" if destination.space is Space.L1 else "to_l3"
                    self.moved[_ROUTES_FROM.get(source.space, from_l2)] += rows * row_bytes
                    self.transfers += 1
                    self.external_rows += rows * action.is_external
                case Call(primitive, spans):
                    lengths = tuple(evaluate(spans[axis].length, variables) for axis in primitive.axes)
                    self.calls[primitive, lengths] += 1


def traffic_of(step: Step) -> Traffic:
    traffic = Traffic()
    traffic._walk(step.body, {})
    return traffic
