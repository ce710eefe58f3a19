"""Finds the shapes of a model's inputs: what the file declares, completed by what the user gives."""

import operator
import re
from collections.abc import Collection, Mapping, Sequence

from nntool.errors import NNToolError
from nntool.graph.building.builder import Shape
from nntool.text import is_plain_word, shell_word, shown

InputShapes = Mapping[str, str | int | Sequence[int]] | Sequence[str]  # by name, or as typed: "NAME=1x3x96x96"

# A size or a symbol for each axis, "" if it has no name; None if even the rank is open.
DeclaredShape = list[int | str] | None

_SIZES = re.compile(r"[\[(]?\s*(\d{1,18}(?:(?:\s*[xX\u00d7,*]\s*|\s+)\d{1,18})*)\s*,?\s*[\])]?", re.ASCII)
_NEXT_ENTRY = re.compile(r"([=:][\d\s,xX*\[\]()]*[\d\])])[,; ]+(?=[^\d\s,;][^=:]*[=:])")  # as in a=1x3,b=1x4
_LENGTH = re.compile("seq|time|len|frame|step|sample|token|point|height|width|^[tlhw]$", re.IGNORECASE)


def bind_inputs(
    declared: Mapping[str, DeclaredShape],
    wanted: InputShapes,
    time_major: Collection[str] = (),
    defaults: Mapping[tuple[str, int], int] | None = None,
) -> tuple[dict[str, Shape], dict[str, int]]:
    """Returns each input's shape, and each symbol's size.

    `time_major` names the inputs whose first axis a recurrent layer walks along. `defaults` has the sizes that the file
    suggests for open axes, by input and axis.
    """
    given: dict[str, Shape] = {}
    symbols: dict[str, int] = {}
    known = {size for shape in declared.values() for size in shape or () if size and isinstance(size, str)}
    for name, shape in _entries(wanted):
        if name in known and name not in declared and len(shape) == 1:
            symbols[name] = shape[0]
        elif given.setdefault(name := _input_named(name, declared), shape) != shape:
            raise NNToolError(f"--input-shape gives two shapes for {shown(name)}")
    stated = dict(symbols)
    for name, shape in given.items():
        own = declared[name] if declared[name] is not None else [""] * len(shape)
        pairs = list(zip(own or (), shape, strict=False))
        if len(own or ()) != len(shape):
            raise NNToolError(
                f"--input-shape gives {_text(shape)} for {shown(name)}, which the model fixes as {_text(own)}: "
                f"give a size for each of its {len(own or ())} axes, the batch too"
            )
        if clashes := [old for old, new in pairs if stated.get(str(old), new) != new]:
            raise NNToolError(f"--input-shape gives two sizes for {shown(clashes[0])}")
        if any(isinstance(old, int) and old not in (0, new) for old, new in pairs):
            raise NNToolError(
                f"--input-shape gives {_text(shape)} for {shown(name)}, which the model fixes as {_text(own)}: "
                "export it with that shape, or with dynamic axes"
            )
        symbols = {old: new for old, new in pairs if old and isinstance(old, str)} | symbols
    batches = {name: _batch_axis(shape or [], int(name in time_major)) for name, shape in declared.items()}
    symbols = {str(shape[axis]): 1 for name, shape in declared.items() if shape for axis in batches[name]} | symbols
    symbols.pop("", None)
    bound: dict[str, DeclaredShape] = {}
    for name, own in declared.items():
        sizes = [
            (defaults or {}).get((name, axis)) or symbols.get(str(size), 1 if axis in batches[name] else size)
            for axis, size in enumerate(own or ())
        ]
        bound[name] = list(given[name]) if name in given else own and sizes
    if unbound := {name: own for name, own in bound.items() if own is None or str in map(type, own)}:
        settings = (f"{_typed_name(name, declared)}={_text(own)}" for name, own in unbound.items())
        flags = " ".join(f"--input-shape {shell_word(setting)}" for setting in settings)
        raise NNToolError(f"the model leaves sizes of its inputs open: give them as numbers in {flags}")
    return {name: tuple(map(int, shape or ())) for name, shape in bound.items()}, symbols


def _typed_name(name: str, declared: Mapping[str, DeclaredShape]) -> str:
    """Returns the model's name for an input, or nntool's if that is awkward to type."""
    numbered = f"input_{list(declared).index(name) + 1}"
    return shown(name) if (shown(name) == name and is_plain_word(name)) or numbered in declared else numbered


def _batch_axis(shape: Sequence[int | str], usual: int) -> list[int]:
    """Returns the axes named as a batch, or else the `usual` one if it is open, not last, and not named as a length."""
    named = [axis for axis, size in enumerate(shape) if "batch" in str(size).lower()]
    is_usual = len(shape) > usual + 1 and isinstance(size := shape[usual], str) and not _LENGTH.search(size)
    return named or [usual] * is_usual


def _entries(wanted: InputShapes) -> list[tuple[str, Shape]]:
    if isinstance(wanted, Mapping):
        return [(name, _shape(shape)) for name, shape in wanted.items()]
    texts = [wanted] if isinstance(wanted, str) else wanted
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise NNToolError("input_shapes must give a shape for each name, such as {'image': (1, 3, 96, 96)}")
    texts = [part for text in texts for part in _NEXT_ENTRY.sub(r"\1\n", text).split("\n")]
    # A name may hold either mark, and a shape holds neither.
    cuts = [max(text.rfind("="), text.rfind(":")) for text in texts]
    return [(text[: max(cut, 0)].strip(), _shape(text[cut + 1 :])) for text, cut in zip(texts, cuts, strict=True)]


def _shape(given: str | int | Sequence[int]) -> Shape:
    try:
        if isinstance(given, str):
            match = _SIZES.fullmatch(given.strip())
            shape = tuple(map(int, re.findall(r"\d+", match[1]))) if match else (0,)
        else:
            shape = (given,) if isinstance(given, int) else tuple(map(operator.index, given))
    except TypeError:
        shape = (0,)
    if min(shape, default=1) < 1:
        raise NNToolError(f"{shown(given)!r} is not a shape: write sizes above 0, as in --input-shape NAME=1x3x96x96")
    return shape


def _input_named(name: str, declared: Mapping[str, DeclaredShape]) -> str:
    """Finds an input by the model's name, by nntool's, or by none if only one input can be meant."""
    is_open = [own for own, shape in declared.items() if shape is None or str in map(type, shape)] or list(declared)
    names = {f"input_{number}": own for number, own in enumerate(declared, 1)} | {own: own for own in declared}
    if name in names or (not name and len(is_open) == 1):
        return names.get(name, is_open[0])
    fault = f"names {shown(name)!r}, which is not an input" if name else "needs a name, as in NAME=1x3x96x96"
    listed = ", ".join(f"{shown(own)} ({_text(shape)})" for own, shape in declared.items())
    raise NNToolError(f"--input-shape {fault}; the model has {listed or 'none'}")


def _text(shape: Sequence[int | str] | None) -> str:
    return "SHAPE" if shape is None else shown("x".join(str(size or "?") for size in shape) or "a scalar")
