"""Starts a program so that it, and all that it starts, end with nntool, even when nntool is killed."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any


@contextmanager
def confined(command: list[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Yields a running program, whose processes are all killed when the block ends."""
    with ExitStack() as reaping, _started(command, reaping, streams) as process:
        yield process


def _start(command: list[str], reaping: ExitStack, **options: Any) -> subprocess.Popen[bytes]:
    process = subprocess.Popen(command, **options)
    reaping.callback(process.wait)
    reaping.callback(process.kill)  # it may have left its group
    return process


if sys.platform == "win32":
    import psutil
    import win32api
    import win32con
    import win32job

    @contextmanager
    def _started(command: list[str], reaping: ExitStack, streams: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
        """Starts a program in a job, which Windows kills when this process's handle to it closes."""
        job = win32job.CreateJobObject(None, "")
        try:
            limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
            limits["BasicLimitInformation"]["LimitFlags"] = (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION  # a crash opens no dialog
            )
            win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
            # It is suspended until it is in the job, so that it starts nothing outside.
            process = _start(command, reaping, creationflags=win32con.CREATE_SUSPENDED, **streams)
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, process.pid))
            psutil.Process(process.pid).resume()
            yield process
        finally:
            job.Close()

else:

    @contextmanager
    def _started(command: list[str], reaping: ExitStack, streams: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
        """Starts a program in a process group, whose leader kills it when the pipe from this process closes."""
        script = "trap '' TERM; read _; kill -s KILL 0"
        with subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, process_group=0) as leader:
            try:
                yield _start(command, reaping, process_group=leader.pid, **streams)
            finally:  # a child that the application forked meanwhile would hold the pipe open
                with suppress(ProcessLookupError, PermissionError):  # macOS, when only zombies are left
                    os.killpg(leader.pid, signal.SIGKILL)
