"""Adds the examples to the package, which is described in pyproject.toml."""

import shutil
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (the GAP SDK's Python is 3.8)
    sys.exit(
        f"nntool needs Python 3.11 or later, and this is {sys.version.split()[0]}. Leave this Python as it is:\n"
        "docs/migrating.md shows how to install nntool with one of its own."
    )

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithExamples(build_py):
    """Also copies examples/ into the package, for `nntool examples`."""

    def run(self):
        super().run()
        made_by_use = shutil.ignore_patterns(".*", "__pycache__", "build")
        shutil.copytree("examples", Path(self.build_lib, "nntool", "examples"), ignore=made_by_use, dirs_exist_ok=True)


setup(cmdclass={"build_py": BuildWithExamples})
