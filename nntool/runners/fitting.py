"""Makes sure that a project's code fits in what its data leave of L2, by linking it where that is in doubt."""

import functools
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path

from nntool.errors import NNToolError
from nntool.generators.network import code_bytes
from nntool.generators.operators import HEADER, registered_calls
from nntool.generators.project import CODE_GROWTH_BYTES, project_files, too_large_format
from nntool.runners.toolchain import ProgramTooLargeError, build_program
from nntool.storage.folders import scratch_folder
from nntool.targets.target import Target
from nntool.tiler.plan import Plan

_SAFE_FACTOR = 4  # code that fits this many times by the estimate is not built to find out


def bytes_beside_data(plan: Plan) -> int:
    """Returns what a default budget must leave of L2: room for the network's code, and for a board's system."""
    estimate = _system_bytes(plan) + code_bytes(plan)
    linked = _linked_code_bytes(plan) if estimate <= plan.l2_left_for_code else None
    return estimate if linked is None else _system_bytes(plan) + linked


def require_room_for_code(plan: Plan) -> int | None:
    """Refuses a plan whose project would not link. Returns the code's bytes, if it took a link to find that out."""
    if not plan.target.code_in_l2:
        return None
    linked = _linked_code_bytes(plan)
    if (excess := (linked or code_bytes(plan)) - plan.l2_left_for_code) > 0:
        raise NNToolError(size_advice(plan, excess))
    return linked


def size_advice(plan: Plan, excess: int) -> str:
    """Says what to do about a program that is `excess` bytes too large. Makefile.j2 says the same."""
    budget = plan.memory["l2"] - excess - CODE_GROWTH_BYTES
    if budget <= 0:
        return "the code alone is larger than L2"
    return too_large_format(plan) % (excess, plan.budget.l2 - budget, budget)


def linked_bytes(files: Mapping[str, str | bytes], target: Target) -> int | None:
    """Returns the L2 that a project's program takes, or None if it needs functions that only the user has."""
    return _linked_bytes(tuple(files.items()), target)


@functools.lru_cache(maxsize=1)  # a plan is measured when it is chosen, and again when it is written
def _linked_bytes(items: tuple[tuple[str, str | bytes], ...], target: Target) -> int | None:
    assert target.code_in_l2
    files = dict(items)
    try:
        with scratch_folder(Path(tempfile.gettempdir())) as directory:
            return _end_address(build_program(files, target, directory).read_bytes()) - target.code_in_l2.address
    except ProgramTooLargeError as error:
        return target.l2.capacity + error.excess
    except NNToolError:
        if f"runtime/{HEADER}" in files:
            return None
        raise
    except OSError as error:
        raise NNToolError(f"cannot build the project to find its size: {error}") from error


def _system_bytes(plan: Plan) -> int:
    return plan.target.code_in_l2.system_bytes if plan.target.code_in_l2 else 0


def _linked_code_bytes(plan: Plan) -> int | None:
    if _SAFE_FACTOR * code_bytes(plan) + _system_bytes(plan) <= plan.l2_left_for_code and not registered_calls(plan):
        return None
    linked = linked_bytes(project_files(plan, "network"), plan.target)
    return None if linked is None else linked - plan.memory["l2"]


def _end_address(elf: bytes) -> int:
    table, entry_bytes, count = struct.unpack_from("<I10xHH", elf, 28)
    segments = (struct.unpack_from("<I4xI8xI", elf, table + number * entry_bytes) for number in range(count))
    return int(max(address + size for kind, address, size in segments if kind == 1))  # PT_LOAD
