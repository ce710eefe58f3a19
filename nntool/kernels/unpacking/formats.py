"""Finds the words of a kernel's records that hold only small weights, and packs them. See unpack.h.

It goes by the values alone, so it serves any order in which a kernel keeps its weights, biases and factors.
"""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array
from nntool.tiler.kernel import WORD

WIDTHS = (2, 4)  # in bits
_LONGEST_RUN = 0xFFFF


@dataclass(frozen=True)
class Format:
    """A Format stores each weight, less `low`, in a field of so many bits."""

    bits: int
    low: int

    @property
    def fields(self) -> int:
        """Returns how many weights a byte holds."""
        return 8 // self.bits

    def holds(self, least: Array, most: Array) -> Array:
        return np.asarray((least >= self.low) & (most < self.low + 2**self.bits))

    def pack(self, weights: Array) -> Array:
        """Packs [..., field, byte] into [..., byte]."""
        shifts = self.bits * np.arange(self.fields)[:, np.newaxis]
        return np.asarray(((weights.astype(np.int16) - self.low) << shifts).sum(axis=-2).astype(np.uint8))


def format_of(*weights: Array) -> Format | None:
    """Returns the narrowest format that holds these weights, and the zeros that fill up blocks if it can."""
    least, most = min(int(each.min()) for each in weights), max(int(each.max()) for each in weights)
    for bits in WIDTHS:
        if most - least < 2**bits:
            return Format(bits, min(least, max(most + 1 - 2**bits, 0)))
    return None


def pack_records(records: Array, form: Format) -> tuple[Array, list[int]]:
    """Packs int8 [record, byte] into the same, and returns the stored words of each run."""
    words = records.reshape(len(records), -1, WORD)
    fits = form.holds(words.min(axis=(0, 2)), words.max(axis=(0, 2)))
    stretches = np.flatnonzero(np.diff(fits, prepend=False, append=False)).reshape(-1, 2)
    parts, runs, done = [], [], 0
    for start, end in stretches.tolist():
        if count := (end - start) // form.fields:
            end = start + count * form.fields
            packed = form.pack(words[:, start:end].reshape(len(words), count, form.fields, WORD))
            parts += [words[:, done:start].view(np.uint8), packed]
            runs += [*_run(start - done), *_run(count)]
            done = end
    stored = np.concatenate([*parts, words[:, done:].view(np.uint8)], axis=1).reshape(len(words), -1)
    return stored, [*runs, *_run(words.shape[1] - done)]


def _run(words: int) -> list[int]:
    """A run that is too long for its count goes on after an empty one of the other kind."""
    repeats, rest = divmod(words, _LONGEST_RUN)
    return [*[_LONGEST_RUN, 0] * repeats, rest]
