"""The sources of generated text: templates and the hand-written runtime."""

import functools
from pathlib import Path

import jinja2

from nntool.generators.escaping import CEscaping

_PACKAGE = Path(__file__).resolve().parent.parent


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE / "templates"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(pattern="nntool-%s"),  # a tenth of a small model's compile time
        extensions=[CEscaping],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template_name: str, /, **context: object) -> str:
    """Fill in a file of nntool/templates, such as "main.c.j2". Values in C's comments and strings are escaped."""
    return _environment().get_template(template_name).render(**context)


def runtime_file(relative_path: str) -> str:
    """The text of a file of nntool/runtime, such as "ports/host.c"."""
    return (_PACKAGE / "runtime" / relative_path).read_text(encoding="utf-8")


def runtime_paths(pattern: str) -> list[str]:
    """The relative paths of the runtime's files that match a glob pattern, sorted."""
    runtime = _PACKAGE / "runtime"
    return sorted(path.relative_to(runtime).as_posix() for path in runtime.glob(pattern))
