"""A step's actions in the order in which they happen."""

from collections.abc import Iterable, Iterator, Mapping

from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Action, Let, Loop, Part, When


def walk(body: Iterable[Action], outer: Mapping[str, int]) -> Iterator[tuple[Action, Mapping[str, int]]]:
    """Each transfer, wait, barrier and call, with its variables, which hold until the next one is taken."""
    variables = dict(outer)
    for action in body:
        match action:
            case Let(variable, value):
                variables[variable.name] = evaluate(value, variables)
            case When(condition, inner):
                if evaluate(condition, variables):
                    yield from walk(inner, variables)
            case Part(_, _, argument, inner):
                yield from walk(inner, {argument.name: variables[argument.name]})
            case Loop(variable, end, inner):
                for index in range(variable.low, evaluate(end, variables)):
                    yield from walk(inner, {**variables, variable.name: index})
            case _:
                yield action, variables
