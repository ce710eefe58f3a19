"""Runs a program, and stops it if it hangs, if it prints without end, or if nntool is killed."""

import contextlib
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from nntool.errors import NNToolError
from nntool.runners.confinement import confined
from nntool.runners.firmware import LINES_SHOWN, other_output

MAX_OTHER_OUTPUT_BYTES = 64 * 2**20
_QUOTED_BYTES = 2**16
_SECONDS_BETWEEN_LOOKS = 0.05
_WINDOWS_FAULTS = range(0xC000_0000, 0xD000_0000)  # the exit statuses of a crash


def execute(
    command: list[str],
    seconds: float,
    standard_input: Path | None = None,
    *,
    silent_seconds: float = math.inf,
    result_bytes: int = 0,
) -> str:
    """Runs a command and returns what it printed, standard error last. No process that it started outlives it."""
    with (
        (standard_input or Path(os.devnull)).open("rb") as source,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        with contextlib.ExitStack() as running:
            try:
                process = running.enter_context(confined(command, stdin=source, stdout=output, stderr=errors))
            except OSError as error:
                raise NNToolError(f"cannot start {command[0]}: {error.strerror}") from error
            fault = _watch(process, lambda: _size(output) + _size(errors) - result_bytes, seconds, silent_seconds)
        if fault is None:
            return f"{_text(output)}\n{_text(errors)}"
        # A program's last words are at the end of its output, a sanitizer's finding at the start of its report.
        lines = other_output(_text(output, max(_size(output) - _QUOTED_BYTES, 0)))[-LINES_SHOWN:]
        lines += other_output(_text(errors, 0, _QUOTED_BYTES))[:LINES_SHOWN]
        raise NNToolError("\n  ".join([f"the firmware {fault}", *lines]))


def _watch(
    process: subprocess.Popen[bytes], excess_bytes: Callable[[], int], seconds: float, silent_seconds: float
) -> str | None:
    """Waits for the end or for a limit, and says what went wrong. Time under Ctrl-Z is not counted."""
    elapsed, last_heard, excess = 0.0, 0.0, excess_bytes()
    while True:
        start = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return _describe(process.wait(_SECONDS_BETWEEN_LOOKS))
        elapsed += min(time.monotonic() - start, 1.0)
        if excess != (excess := excess_bytes()):
            last_heard = elapsed
        if excess > MAX_OTHER_OUTPUT_BYTES:
            return f"printed more than {MAX_OTHER_OUTPUT_BYTES >> 20} MB beside its results, and was stopped"
        if elapsed > min(seconds, last_heard + silent_seconds):
            return f"hung, and was stopped after {math.floor(elapsed)} s"


def _describe(status: int) -> str | None:
    if status < 0:
        return f"crashed: {signal.strsignal(-status)}"
    if status in _WINDOWS_FAULTS:
        return f"crashed: exception {status:#x}"
    return f"failed with exit status {status}" if status else None


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes], start: int = 0, most: int = -1) -> str:
    file.seek(start)
    return file.read(most).decode(errors="replace").replace("\r\n", "\n")
