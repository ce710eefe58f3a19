"""From a plan and samples to the outputs that its compiled code gives."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nntool.errors import NNToolError
from nntool.generators.operator_sources import require_sources
from nntool.generators.ports import too_large_format
from nntool.generators.project import EXAMPLE, project_files
from nntool.identifiers import c_identifier
from nntool.runners import firmware
from nntool.runners.firmware import RunResult
from nntool.runners.machines import execute, machine_command
from nntool.runners.toolchain import PROGRAM, ProgramTooLargeError, build_program
from nntool.storage.folders import scratch_folder
from nntool.tiler.expr import bounds
from nntool.tiler.plan import Action, Loop, Part, Plan, Transfer, When

# The time limit is far above what a slow simulator needs on a busy machine.
START_SECONDS = 30.0
OPERATIONS_PER_SECOND = 250_000
_OPERATIONS_PER_LINKED_BYTE = 50  # read from the flash image, or printed
_MOST_CYCLES_PER_BUS_ROW = 1000
_MOST_CYCLES_PER_BUS_BYTE = 10


def run_plan(
    plan: Plan,
    name: str,
    inputs: Sequence[NDArray[Any]],
    *,
    keep_state: bool = False,
    simulator: str | None = None,
    compiler: Sequence[str] | None = None,
) -> RunResult:
    """Build the test firmware and run it on `inputs`, which have the plan's types and a leading sample axis.

    `simulator` is a command with `{elf}` and `{flash}` in it. `compiler` is a GCC-like command to use in place of zig.
    """
    require_sources(plan)
    batches = _batches(plan, len(inputs[0]) if inputs else 1, keep_state)
    name = c_identifier(name)
    files = project_files(plan, name) | {EXAMPLE: firmware.firmware_source(plan, name)}
    results = []
    try:
        with scratch_folder(Path(tempfile.gettempdir())) as directory:
            flash = directory / "flash.bin"
            command = machine_command(plan.target, simulator, directory / PROGRAM, flash)
            build_program(files, plan.target.port, directory, compiler=compiler, flags=firmware.FLAGS)
            for batch in batches:
                flash.write_bytes(firmware.flash_image(plan, inputs, batch, keep_state))
                printed = execute(command, _time_limit(plan, len(batch)), flash if plan.target.port == "host" else None)
                results.append(firmware.parse_results(plan, len(batch), printed))
    except ProgramTooLargeError as error:
        if plan.target.port != "gap8":
            raise
        raise NNToolError(_size_advice(plan, error.excess)) from error
    except OSError as error:
        raise NNToolError(f"cannot build and run the firmware: {error}") from error
    outputs = [np.concatenate(parts) for parts in zip(*(result.outputs for result in results), strict=True)]
    return replace(results[0], outputs=outputs)


def _batches(plan: Plan, samples: int, keep_state: bool) -> list[range]:
    capacity = firmware.samples_per_image(plan)
    if samples == 0:
        raise NNToolError("the input holds no samples")
    if capacity == 0:
        raise NNToolError(f"one sample is larger than the flash that is free on {plan.target.port}'s test board")
    if keep_state and samples > capacity:
        raise NNToolError(
            f"--keep-state needs all {samples} samples in the flash at once, and {plan.target.port}'s holds {capacity}"
        )
    return [range(start, min(start + capacity, samples)) for start in range(0, samples, capacity)]


def _size_advice(plan: Plan, excess: int) -> str:
    """Makefile.j2 says the same."""
    budget = plan.memory["l2"] - excess
    if budget <= 0:
        return "the code alone is larger than L2"
    return too_large_format(plan) % (excess, plan.target.l2 - budget, budget)


def _time_limit(plan: Plan, samples: int) -> float:
    # A step without multiplications passes over the arenas at most a few times.
    arenas = plan.l2_bytes + plan.l3_bytes
    computing = sum((step.macs or arenas) + _bus_cycles(step.body) for step in plan.steps)
    linking = _OPERATIONS_PER_LINKED_BYTE * sum(terminal.nbytes for terminal in plan.inputs + plan.outputs)
    checking = _MOST_CYCLES_PER_BUS_BYTE * plan.flash_bytes
    return START_SECONDS + (checking + samples * (computing + arenas + linking + 10_000)) / OPERATIONS_PER_SECOND


def _bus_cycles(actions: Sequence[Action]) -> int:
    """An upper bound on what external transfers take."""
    cycles = 0
    for action in actions:
        match action:
            case Loop(variable, end, body):
                cycles += max(bounds(end)[1] - variable.low, 0) * _bus_cycles(body)
            case When(body=body) | Part(body=body):
                cycles += _bus_cycles(body)
            case Transfer(source, destination) if action.is_external:
                outer = source if source.space.is_external else destination
                rows, row_bytes = (bounds(size)[1] for size in outer.shape)
                cycles += rows * (_MOST_CYCLES_PER_BUS_ROW + row_bytes * _MOST_CYCLES_PER_BUS_BYTE)
    return cycles
