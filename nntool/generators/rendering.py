"""The sources of generated text: templates, the hand-written runtime, and names that are safe in C."""

import functools
import re
import unicodedata
import zlib
from pathlib import Path

import jinja2

_PACKAGE = Path(__file__).resolve().parent.parent
_LONGEST_NAME = 64  # leaves room for suffixes within any file system's limit

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline
    int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public
    register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast
    struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union
    unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# NAME.h would hide one of these from whoever puts the project on the include path.
_LIBRARY_HEADERS = """
    alloca assert complex ctype dirent dlfcn endian errno fcntl features fenv inttypes iso646 limits locale malloc
    math memory newlib pmsis poll sched semaphore setjmp signal stdalign stdarg stdatomic stdbit stdbool stdckdint
    stddef stdint stdio stdlib stdnoreturn string strings syscall termios tgmath threads time uchar unistd wchar
    wctype
"""
# The project's other files, and the C library's own NAME_init, NAME_read and NAME_write functions.
_TAKEN = "main makefile runtime aio eventfd cnd mtx sem"
_RESERVED_NAMES = frozenset(f"{_KEYWORDS} {_LIBRARY_HEADERS} {_TAKEN}".split())
_RESERVED_START = re.compile(r"\d|(nn|pthread|posix)(_|$)")


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE / "templates"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),  # a tenth of a small model's compile time
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template_name: str, /, **context: object) -> str:
    """Fill in a file of nntool/templates, such as "main.c.j2". Nothing is escaped."""
    return _environment().get_template(template_name).render(**context)


def runtime_file(relative_path: str) -> str:
    """The text of a file of nntool/runtime, such as "ports/host.c"."""
    return (_PACKAGE / "runtime" / relative_path).read_text(encoding="utf-8")


def runtime_paths(pattern: str) -> list[str]:
    """The relative paths of the runtime's files that match a glob pattern, sorted."""
    runtime = _PACKAGE / "runtime"
    return sorted(path.relative_to(runtime).as_posix() for path in runtime.glob(pattern))


def is_c_keyword(name: str) -> bool:
    return name in _KEYWORDS.split()


def c_identifier(text: str) -> str:
    """A name for any text that is safe as a C or C++ identifier, a symbol prefix and a file stem."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    # Letters of other scripts are spelt as code points, so that different names stay different.
    spelt = "".join(f"_u{ord(c):04x}_" if c.isalnum() and not c.isascii() else c for c in unaccented)
    name = "_".join(re.findall(r"[A-Za-z0-9]+", spelt)) or "model"
    if name.lower() in _RESERVED_NAMES or _RESERVED_START.match(name.lower()):
        name = f"model_{name}"
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 9].rstrip('_')}_{zlib.crc32(name.encode()):08x}"
    return name
