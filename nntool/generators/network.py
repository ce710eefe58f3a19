"""Writes the C files of a planned network, gathers the kernels that they include, and estimates the code's size."""

import posixpath
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nntool.generators.c_syntax import c_float
from nntool.generators.flash import checksum, flash_contents
from nntool.generators.operators import HEADER, callers, require_other_names, user_sources
from nntool.generators.rendering import render
from nntool.generators.runtime import runtime_file
from nntool.generators.sharing import Script, write_steps
from nntool.generators.steps import StepCode, StepWriter
from nntool.generators.table_loops import TableLoopCode
from nntool.tiler.kernel import WORD, Buffer, round_up
from nntool.tiler.plan import Plan

C_TYPES = {"float32": "float", "bool": "uint8_t"} | {
    name: f"{name}_t" for name in ("int8", "uint8", "int16", "int32", "uint32", "int64", "uint64")
}
INTERFACE_SUFFIXES = (
    *("_network", "_init", "_init_in", "_init_at", "_write", "_read", "_feed", "_reset", "_run"),
    *("_constants", "_cached"),
)
_WORDS_PER_LINE = 10
_ESCAPES_PER_LINE = 256
_LARGE_CONSTANT_BYTES = 1 << 20

# Estimates of the code, which are generous for MobileNets.
_BYTES_PER_FUNCTION = 500
_KERNEL_AND_PORT_BYTES = 26_000


class _ConstantArray(NamedTuple):
    declaration: str
    offsets: Mapping[Buffer, int]
    is_in_ram: bool = False


def network_sources(plan: Plan, name: str) -> dict[str, str | bytes]:
    """Returns a network's files by their paths in a project. `name` is a C identifier."""
    context = steps_context(plan, name, plan.l2_left_for_code)
    headers = context["headers"]
    headers += ["swap.h"] if plan.state_inputs else []
    headers += ["flash_checksum.h"] if plan.flash_bytes else []
    headers += ["l3_copy.h"] if any(end.space.is_external for end in plan.inputs + plan.outputs) else []
    headers.sort()
    context["has_large_constants"] = is_large = plan.constant_bytes + plan.cached_bytes > _LARGE_CONSTANT_BYTES
    context["arrays"] = _constant_arrays(plan, name, "uint8_t" if is_large else "uint32_t")

    require_other_names(plan, (name + suffix for suffix in INTERFACE_SUFFIXES))
    context["operators"] = callers(plan, is_one_file=False)

    sources: dict[str, str | bytes] = {
        f"{name}.h": render("network.h.j2", identity=_identity(plan, name), **context),
        f"{name}.c": render("network.c.j2", flash_checksum=checksum(flash_contents(plan)), **context),
        f"{name}_constants.c": render("constants.c.j2", string_lines=_string_lines, **context),
    }
    if context["assembly"]:
        sources[context["assembly_file"]] = render("assembly.S.j2", **context)
    included = [*(f"kernels/{header}" for header in headers), *context["macro_files"]]
    included += [HEADER] if context["operators"] else []
    sources |= {f"operators/{file}": content for file, content in user_sources(plan).items()}
    return sources | {f"runtime/{path}": text for path, text in sorted(with_includes(included).items())}


def steps_context(plan: Plan, name: str, code_room: int) -> dict[str, Any]:
    """Returns what steps.c.j2 and assembly.S.j2 read, and the kernels' `headers`. `code_room` is in L2."""
    writer = StepWriter(name, plan.budget)
    steps, script = write_steps(plan, writer)
    macro_files = sorted({function.source for function in writer.assembly.values()})
    return {
        "name": name,
        "plan": plan,
        "steps": steps,
        "script": script,
        "headers": sorted(writer.headers),
        "assembly": dict(sorted(writer.assembly.items())),
        "macro_files": macro_files,
        "assembly_file": macro_files and f"{name}_{posixpath.dirname(macro_files[0])}.S",
        "used_spaces": {space for code in steps.values() for space in code.spaces},
        "is_external": plan.uses_external_memory,
        "is_short_of_room": bool(plan.target.code_in_l2) and _estimated_code_bytes(steps.values(), script) > code_room,
        "c_types": C_TYPES,
        "c_float": c_float,
        "word_lines": _word_lines,
    }


def _constant_arrays(plan: Plan, name: str, c_type: str) -> list[_ConstantArray]:
    if not plan.target.flash_cache:
        return [_ConstantArray(f"const {c_type} {name}_constants[]", plan.constants)]
    in_flash = [_ConstantArray(f"const {c_type} {name}_cached[]", plan.cached)] if plan.cached else []
    return [_ConstantArray(f"{c_type} {name}_constants[]", plan.constants, is_in_ram=True), *in_flash]


def _identity(plan: Plan, name: str) -> int:
    """Tells apart two networks whose names give the same macros."""
    ends = [(end.name, end.shape, end.dtype.name, end.scale) for end in plan.inputs + plan.outputs]
    identity = zlib.crc32(str((name, ends, [step.operator for step in plan.steps])).encode())
    for buffer in (*plan.constants, *plan.flash, *plan.cached):
        identity = zlib.crc32(buffer.data or b"", identity)
    return identity


def with_includes(paths: Iterable[str]) -> dict[str, str]:
    """Returns the texts of some files of the runtime and of all that they include, by path."""
    files, waiting = {}, list(paths)
    while waiting:
        if (path := waiting.pop()) not in files:
            files[path] = runtime_file(path)
            names = re.findall(r'^#include "(.+)"', files[path], re.MULTILINE)
            waiting += [posixpath.join(posixpath.dirname(path), name) for name in names]
    return files


def _word_lines(data: bytes) -> list[str]:
    words = np.frombuffer(data.ljust(round_up(len(data)), b"\0"), "<u4").astype(">u4").tobytes()
    size = _WORDS_PER_LINE * WORD
    return ["0x" + words[at : at + size].hex(",", WORD).replace(",", ", 0x") + "," for at in range(0, len(words), size)]


def _string_lines(data: bytes) -> list[str]:
    padded, size = data.ljust(round_up(len(data)), b"\0"), _ESCAPES_PER_LINE
    return ['"\\x' + padded[at : at + size].hex("x").replace("x", "\\x") + '"' for at in range(0, len(padded), size)]


def _estimated_code_bytes(steps: Iterable[StepCode | TableLoopCode], script: Script | None) -> int:
    functions = sum(map(_function_bytes, script.functions if script else steps))
    return _KERNEL_AND_PORT_BYTES + functions + WORD * sum(map(len, script.rows if script else ()))


def _function_bytes(code: StepCode | TableLoopCode) -> int:
    if isinstance(code, TableLoopCode):
        return _BYTES_PER_FUNCTION * len(code.calls) + code.row_bytes * len(code.rows)
    return _BYTES_PER_FUNCTION * (1 + len(code.parts))


def code_bytes(plan: Plan) -> int:
    """Returns the room in L2 to allow for a network's code, which is generous. The link has the last word."""
    steps, script = write_steps(plan, StepWriter("network", plan.budget))
    return _estimated_code_bytes(steps.values(), script)
