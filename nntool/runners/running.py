"""Builds a plan with the test firmware, and runs it on samples."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nntool.errors import NNToolError
from nntool.generators.operators import require_sources
from nntool.generators.project import EXAMPLE, project_files
from nntool.generators.time_limit import time_limit
from nntool.identifiers import c_identifier
from nntool.runners import firmware
from nntool.runners.execution import execute
from nntool.runners.firmware import FirmwareRun
from nntool.runners.fitting import size_advice
from nntool.runners.machines import machine_command
from nntool.runners.timeline import timeline
from nntool.runners.toolchain import PROGRAM, ProgramTooLargeError, build_program
from nntool.storage.folders import scratch_folder
from nntool.tiler.plan import Plan


class Firmware:
    """A Firmware is a plan with the test program around it. Its first run builds it, and it then stays in memory.

    `compiler` is a GCC-like command to use in place of zig.
    """

    def __init__(self, plan: Plan, name: str, compiler: Sequence[str] | None = None) -> None:
        self._plan, self._name, self._compiler = plan, c_identifier(name), compiler
        self._program = b""

    def run(
        self,
        inputs: Sequence[NDArray[Any]],
        *,
        keep_state: bool = False,
        simulator: str | None = None,
        trace: bool = False,
    ) -> FirmwareRun:
        """Runs it on `inputs`, which have the plan's types and a leading sample axis.

        `simulator` is a command with `{elf}` and `{flash}` in it. `trace` asks the built-in simulator for the first
        sample's timeline.
        """
        require_sources(plan := self._plan)
        batches = _batches(plan, len(inputs[0]) if inputs else 1, keep_state)
        results = []
        try:
            with scratch_folder(Path(tempfile.gettempdir())) as directory:
                flash, record = directory / "flash.bin", directory / "trace.txt"
                command = machine_command(plan.budget, simulator, directory / PROGRAM, flash)
                self._place_program(directory)
                for batch in batches:
                    flash.write_bytes(firmware.flash_image(plan, inputs, batch, keep_state))
                    is_traced = trace and batch.start == 0
                    printed = execute(
                        [command[0], "--trace", str(record), *command[1:]] if is_traced else command,
                        time_limit(plan, len(batch)),
                        flash if plan.target.runner.is_native else None,
                        # Each sample prints its outputs, but the user's simulator may hold them back.
                        silent_seconds=time_limit(plan) if simulator is None else math.inf,
                        result_bytes=firmware.printed_bytes(plan, len(batch)),
                    )
                    results.append(firmware.parse_results(plan, len(batch), printed))
                if trace:
                    results[0] = replace(results[0], timeline=timeline(plan, record.read_text("utf-8").splitlines()))
        except ProgramTooLargeError as error:
            if not plan.target.code_in_l2:
                raise
            raise NNToolError(size_advice(plan, error.excess)) from error
        except OSError as error:
            raise NNToolError(f"cannot build and run the firmware: {error}") from error
        outputs = [np.concatenate(parts) for parts in zip(*(result.outputs for result in results), strict=True)]
        return replace(results[0], outputs=outputs)

    def _place_program(self, directory: Path) -> None:
        plan, name, program = self._plan, self._name, directory / PROGRAM
        if self._program:
            program.write_bytes(self._program)
            program.chmod(0o700)
        else:
            files = project_files(plan, name) | {EXAMPLE: firmware.firmware_source(plan, name)}
            build_program(files, plan.target, directory, compiler=self._compiler, flags=firmware.FLAGS)
            self._program = program.read_bytes()


def run_plan(
    plan: Plan,
    name: str,
    inputs: Sequence[NDArray[Any]],
    *,
    keep_state: bool = False,
    simulator: str | None = None,
    trace: bool = False,
    compiler: Sequence[str] | None = None,
) -> FirmwareRun:
    """Builds a plan's `Firmware` and runs it once."""
    return Firmware(plan, name, compiler).run(inputs, keep_state=keep_state, simulator=simulator, trace=trace)


def _batches(plan: Plan, samples: int, keep_state: bool) -> list[range]:
    capacity = firmware.samples_per_image(plan)
    if samples == 0:
        raise NNToolError("the input holds no samples")
    if capacity == 0:
        raise NNToolError(f"one sample is larger than the flash that is free on {plan.target.name}'s test board")
    if keep_state and samples > capacity:
        raise NNToolError(
            f"--keep-state needs all {samples} samples in the flash at once, and {plan.target.name}'s holds {capacity}"
        )
    return [range(start, min(start + capacity, samples)) for start in range(0, samples, capacity)]
