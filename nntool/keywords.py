"""Refuses a misspelt keyword or choice, and says what may have been meant."""

import functools
import inspect
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import ParamSpec, TypeVar, get_args

from nntool.errors import NNToolError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def did_you_mean(typed: object, known: Collection[str]) -> str:
    """Returns the end of a refusal that offers the nearest known word, or nothing if none is near."""
    words = {word.lower(): word for word in known}
    return "".join(f"; did you mean {words[word]}?" for word in get_close_matches(str(typed).lower(), words, n=1))


def check_choice(what: str, given: object, choices: Collection[str]) -> None:
    """Refuses a value that is not among the choices."""
    if given not in tuple(choices):
        raise NNToolError(f"unknown {what} {given!r}: choose from {', '.join(choices)}{did_you_mean(given, choices)}")


def keyword_names(function: Callable[..., object]) -> list[str]:
    """Returns the names that a function takes, with the keys of the TypedDict in its `**keywords: Unpack[...]`."""
    *named, keywords = inspect.signature(function).parameters.values()
    (declared,) = get_args(keywords.annotation)
    return [
        *(parameter.name for parameter in named if parameter.name not in ("self", "cls")),
        *declared.__annotations__,
    ]


def checks_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Makes a function with `**keywords: Unpack[...]` refuse the names that a type checker would."""
    known = keyword_names(function)

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        for name in keywords:
            check_choice("option", name, known)
        return function(*arguments, **keywords)

    return checked
