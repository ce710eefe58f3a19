"""Copies the examples, which the manual's commands name, to the user's folder."""

import os
from pathlib import Path

from nntool.storage.results import write_files

SUMMARY = "Copy the example models and scripts to examples/."
_PACKAGE = Path(__file__).parents[1]


def copy_examples(folder: Path) -> str:
    """Writes the examples that `folder` lacks, and says what it did. A file that is there stays as it is."""
    # setup.py puts them inside the package; a clone has them beside it.
    source = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent / "examples"
    names = [path.relative_to(source) for path in sorted(source.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    missing = {folder / name: (source / name).read_bytes() for name in names if not os.path.lexists(folder / name)}
    write_files(missing)
    return f"Wrote {len(missing)} files to {folder}, and kept {len(names) - len(missing)} that were there."
