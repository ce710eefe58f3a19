"""The user's C files for registered operators, as a project carries them."""

import codecs
import re
from pathlib import Path

from nntool.errors import NNToolError
from nntool.generators.operators import HEADER, registered_calls
from nntool.storage.inputs import note_input
from nntool.tiler.plan import Plan

_LOCAL_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def user_sources(plan: Plan) -> dict[str, bytes]:
    """Each file's content by its name, as it is now."""
    found: dict[str, bytes] = {}
    for path in dict.fromkeys(path for call in registered_calls(plan) for path in call.registration.c_sources):
        if found.setdefault(file_name(path), content := _read(path)) != content:
            raise NNToolError(f"{path} and another operator's source have the same name: rename one")
    return found


def inlined_sources(plan: Plan) -> str:
    """The user's files as the end of a network's only file, with their own headers in their places."""
    waiting = {name: content.decode(errors="replace") for name, content in user_sources(plan).items()}
    known = {*waiting, HEADER}

    def once(name: str) -> str:
        text = waiting.pop(name, "").replace("\r\n", "\n").replace("#pragma once", "")
        return _LOCAL_INCLUDE.sub(lambda match: once(match[1]) if match[1] in known else match[0], text) + "\n"

    return "".join(f"\n/* {name} */\n{once(name)}" for name in list(waiting) if name.endswith(".c"))


def require_sources(plan: Plan) -> None:
    """For a program that nntool itself links."""
    calls = registered_calls(plan)
    carried = {call.registration.c_function for call in calls if call.registration.c_sources}
    for call in calls:
        if call.registration.c_function not in carried:
            raise NNToolError(
                f"{call.node.name}: {call.registration.c_function} is only declared, for an application to link: "
                f"register {call.node.operator!r} with c_sources to run it here"
            )


def file_name(path: Path) -> str:
    """One that a Makefile and a comment can hold."""
    return re.sub(r"^[.-]|[^A-Za-z0-9_.-]", "_", path.name)


def _read(path: Path) -> bytes:
    try:
        note_input(path)
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise NNToolError(f"{path}: {error.strerror}") from None
