"""Assembles a whole C project: the network, its port, an example, and their builds for make and CMake."""

import math
from collections.abc import Iterable

from nntool.generators.flash import flash_contents
from nntool.generators.network import C_TYPES, network_sources
from nntool.generators.rendering import render
from nntool.generators.runtime import compiled_paths, port_files, runtime_files
from nntool.generators.time_limit import time_limit
from nntool.identifiers import c_identifier
from nntool.tiler.plan import Plan

EXAMPLE = "main.c"
_CMAKE_TEMPLATES = {"CMakeLists.txt": "CMakeLists.txt.j2", "library.cmake": "library.cmake.j2"}
_BUILDING_SECONDS = 30  # the first run on a machine builds the simulator
CODE_GROWTH_BYTES = 2048  # that advice allows for, since a smaller budget takes more code to fetch weights


def project_files(plan: Plan, name: str) -> dict[str, str | bytes]:
    """Returns the contents of every file, by relative path. `name` may be any text."""
    name = c_identifier(name)
    files = network_sources(plan, name)
    files[EXAMPLE] = render("main.c.j2", plan=plan, name=name, c_types=C_TYPES)
    files["README.md"] = render("README.md.j2", plan=plan, name=name)
    if plan.flash_bytes:
        files[f"{name}_flash.bin"] = flash_contents(plan)
    return with_builds(files, plan, name)


def with_builds(
    own: dict[str, str | bytes], plan: Plan, name: str, parts: Iterable[Plan] = ()
) -> dict[str, str | bytes]:
    """Adds the port and the build files to a project's `own` files. `plan` may be the sum of `parts`."""
    files = own | port_files(plan.target, is_external=plan.uses_external_memory)
    sources = compiled_paths(files, plan.target)
    context = {
        "plan": plan,
        "name": name,
        "sources": sources,
        "included": sorted(path for path in files.keys() - sources if not path.endswith((".md", ".bin"))),
        "too_large": too_large_format(plan),
        "code_growth": CODE_GROWTH_BYTES,
        "seconds": math.ceil(_BUILDING_SECONDS + math.fsum(time_limit(part) for part in parts or [plan])),
    }
    files |= {path: render(f"{path}.j2", **context) for path in ("Makefile", "run.cmake")}
    return dict(sorted(_with_other_builds(files, plan, name).items()))


def too_large_format(plan: Plan) -> str:
    """Returns a printf format for the excess of code in bytes, what to take off the L2 budget, and what that leaves."""
    return (
        f"the code is %d bytes larger than the {plan.l2_left_for_code} that the network leaves it of L2: "
        "lower --l2 by %d, to %d"
    )


def is_editable(path: str) -> bool:
    """Tells whether a file is a starting point, so that the user's version of it is kept."""
    return path in (EXAMPLE, "CMakeLists.txt") or path.startswith("example/")


def _with_other_builds(files: dict[str, str | bytes], plan: Plan, name: str) -> dict[str, str | bytes]:
    """Adds the files for CMake and the vendor's SDK, whose templates replace the general ones.

    Each template sees the library's sources so far, and the board's.
    """
    templates: dict[str, str] = {}
    if build := plan.target.vendor_build:
        files = files | runtime_files(*build.runtime)
        templates |= build.templates  # first, as they may add C
    for path, template in _CMAKE_TEMPLATES.items():
        templates.setdefault(path, template)
    for path, template in templates.items():
        compiled = sorted(source for source in files if source.endswith((".c", ".S")) and source != EXAMPLE)
        board = [source for source in compiled if source.startswith("runtime/boards/")]
        library = [source for source in compiled if source not in board]
        if text := render(template, plan=plan, name=name, sources=library, board_sources=board):
            files = files | {path: text}
    return files
