"""For tools that call setup.py. The package is described in pyproject.toml."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 (the GAP SDK's Python is 3.8)
    sys.exit(
        f"nntool needs Python 3.11 or later, and this is {sys.version.split()[0]}. Leave this Python as it is:\n"
        "docs/migrating.md shows how to install nntool with one of its own."
    )

from setuptools import setup

setup()
