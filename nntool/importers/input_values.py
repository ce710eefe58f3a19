"""Finds the constants that take the place of the inputs that the user fixes."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nntool.errors import NNToolError
from nntool.graph import Array, Dim, QType
from nntool.graph.parameters import MAX_ELEMENTS
from nntool.text import shown

InputValues = Mapping[str, ArrayLike] | Sequence[str]  # by name, or as typed: "sr=16000"

_NEXT_ENTRY = re.compile(r"(=[^=]*?)[,;\s]+(?=[^=,;\s]+=)")  # as in a=1,b=2
_TRUTHS = {"true": 1, "false": 0}


def fixed_inputs(names: Sequence[str], wanted: InputValues) -> dict[int, Array]:
    """Returns the numbers that are given for inputs, by their positions among the model's `names`."""
    places = {f"input_{index + 1}": index for index in range(len(names))} | {n: i for i, n in enumerate(names)}
    fixed: dict[int, Array] = {}
    for name, given in wanted.items() if isinstance(wanted, Mapping) else _entries(wanted):
        if name not in places:
            fault = f"names {shown(name)!r}, which is not an input" if name else "needs a name, as in sr=16000"
            raise NNToolError(f"--input-value {fault}; the model has {', '.join(map(shown, names)) or 'none'}")
        numbers = _numbers(given)
        if not np.array_equal(fixed.setdefault(places[name], numbers), numbers):
            raise NNToolError(f"--input-value gives two values for {shown(name)}")
    if fixed and len(fixed) == len(names):
        raise NNToolError("--input-value would leave the model without an input")
    return fixed


def stored_value(numbers: Array, name: str, shape: Sequence[int], qtype: QType) -> Array:
    """Returns what an input holds. One number fills it, and those of a quantized input are real values."""
    size, name = math.prod(shape), shown(name)
    if size > MAX_ELEMENTS:
        raise NNToolError(f"--input-value would fill {name} past the limit of {MAX_ELEMENTS:,} elements")
    if numbers.size not in (1, size):
        raise NNToolError(f"--input-value gives {numbers.size} numbers for {name}, of shape {Dim.unnamed(shape)}")
    is_scaled = qtype != QType(qtype.dtype)
    with np.errstate(all="ignore"):
        stored = qtype.quantize(numbers) if is_scaled else numbers.astype(qtype.dtype)
        if is_scaled:
            fits = np.abs(qtype.dequantize(stored) - numbers) <= qtype.tensor_scale
        else:
            fits = np.isinf(stored) == np.isinf(numbers) if qtype.is_float else stored == numbers
    if not np.all(fits):
        raise NNToolError(f"--input-value gives {numbers[~fits][0]} for {name}, which its {qtype.dtype} cannot hold")
    return np.broadcast_to(stored, size).reshape(shape).copy()


def _entries(wanted: Sequence[str]) -> list[tuple[str, ArrayLike]]:
    texts = [wanted] if isinstance(wanted, str) else wanted
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise NNToolError("input_values must give a value for each name, such as {'sr': 16000}")
    parts = (part.rpartition("=") for text in texts for part in _NEXT_ENTRY.sub(r"\1\n", text).split("\n"))
    return [(name.strip(), value) for name, _, value in parts]


def _numbers(given: ArrayLike) -> Array:
    try:
        words = re.findall(r"[^\s,\[\]()]+", given.lower()) if isinstance(given, str) else None
        numbers = np.ravel(given if words is None else [*map(_number, words)])
    except ValueError:
        numbers = np.zeros(0)
    if not numbers.size or numbers.dtype.kind not in "biuf" or np.isnan(numbers).any():
        raise NNToolError(f"{shown(str(given))!r} is not a value: write numbers, true or false, as in sr=16000")
    return numbers


def _number(word: str) -> float:
    if word in _TRUTHS:
        return _TRUTHS[word]
    return int(word) if word.lstrip("+-").isdecimal() else float(word)  # a float would round a large int64
