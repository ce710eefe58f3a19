"""Builds a plan into a program and runs it."""

from nntool.runners.firmware import RunResult
from nntool.runners.running import run_plan

__all__ = ["RunResult", "run_plan"]
