"""From a plan and samples to the outputs that its compiled code gives."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nntool.errors import NNToolError
from nntool.generators.project import EXAMPLE, project_files
from nntool.generators.rendering import c_identifier
from nntool.runners import firmware
from nntool.runners.firmware import RunResult
from nntool.runners.machines import execute, machine_command
from nntool.runners.toolchain import PROGRAM, build_program
from nntool.tiler.plan import Plan

# The time limit is far above what a slow simulator needs on a busy machine.
START_SECONDS = 30.0
OPERATIONS_PER_SECOND = 250_000
_OPERATIONS_PER_PRINTED_BYTE = 50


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
    batches = _batches(plan, len(inputs[0]) if inputs else 1, keep_state)
    name = c_identifier(name)
    files = project_files(plan, name) | {EXAMPLE: firmware.firmware_source(plan, name)}
    results = []
    try:
        with tempfile.TemporaryDirectory(prefix="nntool-") as temporary:
            directory = Path(temporary)
            flash = directory / "flash.bin"
            command = machine_command(plan.target, simulator, directory / PROGRAM, flash)
            build_program(files, plan.target.port, directory, compiler=compiler, flags=firmware.FLAGS)
            for batch in batches:
                flash.write_bytes(firmware.flash_image(plan, inputs, batch, keep_state))
                printed = execute(command, _time_limit(plan, len(batch)), flash if plan.target.port == "host" else None)
                results.append(firmware.parse_results(plan, len(batch), printed))
    except OSError as error:
        raise NNToolError(f"cannot build and run the firmware: {error}") from error
    outputs = [np.concatenate(parts) for parts in zip(*(result.outputs for result in results), strict=True)]
    return replace(results[0], outputs=outputs)


def _batches(plan: Plan, samples: int, keep_state: bool) -> list[range]:
    capacity = firmware.samples_per_image(plan)
    if samples == 0:
        raise NNToolError("the input holds no samples")
    if capacity == 0:
        raise NNToolError(f"one sample is larger than the flash of {plan.target.port}'s test board")
    if keep_state and samples > capacity:
        raise NNToolError(
            f"--keep-state needs all {samples} samples in the flash at once, and {plan.target.port}'s holds {capacity}"
        )
    return [range(start, min(start + capacity, samples)) for start in range(0, samples, capacity)]


def _time_limit(plan: Plan, samples: int) -> float:
    # A step without multiplications passes over the arena at most a few times.
    computing = sum(step.macs or plan.l2_bytes for step in plan.steps)
    printing = _OPERATIONS_PER_PRINTED_BYTE * sum(output.nbytes for output in plan.outputs)
    return START_SECONDS + samples * (computing + plan.l2_bytes + printing + 10_000) / OPERATIONS_PER_SECOND
