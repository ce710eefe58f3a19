"""Makes names in C from any text, and hands out distinct ones."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Container, Iterable

LONGEST_NAME = 64  # leaves room for suffixes within any file system's limit
LONGEST_WORD = 200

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
_TAKEN = "main makefile runtime aio eventfd fanotify inotify obstack cnd mtx sem"
# On Windows these are devices, whatever suffix follows.
_DEVICES = " ".join(["aux con nul prn", *(f"com{digit} lpt{digit}" for digit in range(1, 10))])
_RESERVED_PREFIXES = frozenset(f"{_KEYWORDS} {_LIBRARY_HEADERS} {_TAKEN} {_DEVICES}".split())
_RESERVED_START = re.compile(r"\d|(nn|pthread|posix)(_|$)")

# What compilers predefine or call, and what generated code calls.
_LIBRARY_WORDS = """
    main linux unix i386 errno assert offsetof NULL EOF FILE stdin stdout stderr abort exit malloc calloc free
    memcpy memmove memset memcmp printf puts putchar
"""
_RESERVED_WORDS = frozenset(f"{_KEYWORDS} {_LIBRARY_WORDS}".split())
_RESERVED_FORMS = re.compile(r"(nn|NN|nntool|U?INT\w*)_\w*|_[A-Z_]\w*|(u?int\w*|size|ssize|ptrdiff)_t")


def is_identifier(text: str) -> bool:
    """Tells whether a text has the form of a name in C."""
    return bool(re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII))


def is_reserved(name: str) -> bool:
    """Tells whether C, C++, their libraries or nntool's runtime have a meaning for a name."""
    return name in _RESERVED_WORDS or bool(_RESERVED_FORMS.fullmatch(name))


def c_identifier(text: str) -> str:
    """Returns a name for any text that is safe as a C or C++ identifier, a symbol prefix and a file stem."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    # Letters of other scripts are spelt as code points, so that different names stay different.
    spelt = "".join(f"_u{ord(c):04x}_" if c.isalnum() and not c.isascii() else c for c in unaccented)
    name = "_".join(re.findall(r"[A-Za-z0-9]+", spelt)) or "model"
    if name.lower() in _RESERVED_PREFIXES or _RESERVED_START.match(name.lower()):
        name = f"model_{name}"
    return _shortened(name, LONGEST_NAME)


def c_word(text: str) -> str:
    """Spells a node's name as NNTool does, with an underscore for each character that C does not take."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def first_free(name: str, taken: Container[str]) -> str:
    """Returns `name`, with a number added if it is taken."""
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate not in taken)


class Identifiers:
    """Hands out names for one scope of C, each once. With `ignores_case` they also differ as macros, in capitals."""

    def __init__(self, taken: Iterable[str] = (), *, ignores_case: bool = False) -> None:
        self._key = str.upper if ignores_case else str
        self._taken = set(map(self._key, taken))

    def __contains__(self, name: object) -> bool:
        return self._key(str(name)) in self._taken

    def new(self, wanted: str) -> str:
        """Takes and returns a name, which is `wanted` itself if that is usable and free."""
        word = _shortened(c_word(wanted), LONGEST_WORD)
        name = first_free(word if is_identifier(word) and not is_reserved(word) else f"n_{word}", self)
        self._taken.add(self._key(name))
        return name


def _shortened(name: str, longest: int) -> str:
    return name if len(name) <= longest else f"{name[: longest - 9].rstrip('_')}_{zlib.crc32(name.encode()):08x}"
