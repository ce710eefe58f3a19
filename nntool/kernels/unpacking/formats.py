"""Finds the words of a kernel's records that hold only small weights, and packs them. See unpack.h.

It goes by the values alone, so it serves any order in which a kernel keeps its weights, biases and factors.
"""

from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.tiler.kernel import WORD

WIDTHS = (2, 4)  # in bits
_LANES = 4  # words of a record that lie so far apart share a step, as those of a channel do in a block of four
_LONGEST_RUN = 0xFFFF
_FIRST_WEIGHTS = 256  # a look at so many rules out nearly every layer of 8 bits


@dataclass(frozen=True)
class Format:
    """A Format stores each weight in a field of so many bits, as its index among `values`, which rise."""

    bits: int
    values: tuple[int, ...]
    steps: tuple[int, ...] = ()  # if each channel's weights are a range times one of these

    @property
    def fields(self) -> int:
        """Returns how many weights a byte holds."""
        return 8 // self.bits

    @property
    def is_range(self) -> bool:
        """Tells whether the values follow each other, so that unpacking needs no table."""
        return self.values[-1] - self.values[0] < len(self.values)

    def pack(self, weights: Array) -> Array:
        """Packs [..., field, byte] into [..., byte]."""
        shifts = self.bits * np.arange(self.fields)[:, np.newaxis]
        return np.asarray((np.searchsorted(self.values, weights) << shifts).sum(axis=-2).astype(np.uint8))


def format_of(*weights: Array) -> Format | None:
    """Returns the narrowest format that holds these weights, and the zeros that fill up blocks if it can.

    It has a table for a few values that lie apart, as those of a 4-bit network that was stretched to int8 do.
    """
    if any(len(np.unique(each.ravel()[:_FIRST_WEIGHTS])) > 2 ** WIDTHS[-1] for each in weights):
        return None
    values = np.unique(np.concatenate([np.unique(each) for each in weights])).tolist()
    for bits in WIDTHS if -128 <= values[0] <= values[-1] < 128 else ():
        if values[-1] - values[0] < 2**bits:
            low = min(values[0], max(values[-1] + 1 - 2**bits, 0))
            return Format(bits, tuple(range(low, low + 2**bits)))
        if len(values) <= 2**bits:
            return Format(bits, tuple(sorted({*values, 0}) if len(values) < 2**bits else values))
    return None


def filter_format(weights: Array) -> Format | None:
    """Returns the format for [channel, ...], whose channels may also be multiples of a step of their own."""
    if found := format_of(weights):
        return found
    rows = weights.reshape(len(weights), -1)
    steps = np.maximum(np.gcd.reduce(rows, axis=1), 1)
    found = format_of(rows // steps[:, np.newaxis]) if steps.max() > 1 else None
    return replace(found, steps=tuple(np.unique(steps).tolist())) if found and found.is_range else None


def pack_records(records: Array, form: Format) -> tuple[Array, list[int]]:
    """Packs int8 [record, byte] into the same, and returns the stored words of each run."""
    words = records.reshape(len(records), -1, WORD)
    steps = _steps(words, form) if form.steps else np.ones((1, _LANES), np.int16)
    small, rests = np.divmod(words, steps[:, np.arange(words.shape[1]) % _LANES, np.newaxis])
    fits = (np.isin(small, form.values) & (rests == 0)).all(axis=(0, 2))
    stretches = np.flatnonzero(np.diff(fits, prepend=False, append=False)).reshape(-1, 2)
    parts, runs, done = [], [], 0
    for start, end in stretches.tolist():
        if count := (end - start) // form.fields:
            end = start + count * form.fields
            packed = form.pack(small[:, start:end].reshape(len(words), count, form.fields, WORD))
            parts += [words[:, done:start].view(np.uint8), packed]
            runs += [*_run(start - done), *_run(count)]
            done = end
    parts += [words[:, done:].view(np.uint8), *([steps.astype(np.uint8)[:, np.newaxis]] if form.steps else [])]
    stored = np.concatenate(parts, axis=1).reshape(len(words), -1)
    return stored, [*runs, *_run(words.shape[1] - done)]


def _steps(words: Array, form: Format) -> Array:
    """Returns, for each record and lane, the step with which most of its words fit."""
    counts = []
    for step in form.steps:
        fits = np.asarray(np.isin(words, step * np.array(form.values)).all(axis=2))
        counts.append([fits[:, lane::_LANES].sum(axis=1) for lane in range(_LANES)])
    return np.asarray(np.array(form.steps, np.int16)[np.argmax(counts, axis=0)].T)


def _run(words: int) -> list[int]:
    """A run that is too long for its count goes on after an empty one of the other kind."""
    repeats, rest = divmod(words, _LONGEST_RUN)
    return [*[_LONGEST_RUN, 0] * repeats, rest]
