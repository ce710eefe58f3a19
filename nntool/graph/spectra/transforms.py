"""Judges by their values whether filters are the bins of one windowed DFT."""

from dataclasses import dataclass

import numpy as np

from nntool.graph import Array

LONGEST_TRANSFORM = 4096


@dataclass(frozen=True)
class Transform:
    """A Transform is a window, and the length of the DFT that follows it."""

    window: tuple[float, ...]
    length: int


def are_narrow(filters: Array) -> bool:
    """Tells whether some filters each pass few frequencies. This spares an ordinary network's layers any more work."""
    rows = filters[:: len(filters) // 8 + 1]
    energies = np.sort(np.abs(np.fft.fft(rows.reshape(len(rows), -1).astype(np.float64))) ** 2)
    return bool(energies[:, : energies.shape[1] // 2].sum() < 0.03 * energies.sum())


def as_transform(filters: Array, tolerance: float) -> tuple[Transform, Array, Array] | None:
    """Returns the transform of which each complex filter gives one bin, and each filter's bin and gain.

    A filter's phase and its sense of rotation do not matter, since they leave its magnitude as it is. `tolerance` is a
    share of its largest tap.
    """
    times, peaks = np.arange(filters.shape[1]), np.abs(filters).max(axis=1)
    turns = np.angle((filters[:, 1:] * filters[:, :-1].conj()).sum(axis=1)) / (2 * np.pi)  # for each sample
    lengths = np.arange(len(times), LONGEST_TRANSFORM + 1)
    for step in np.unique(np.abs(turns)):
        lengths = lengths[np.abs(step * lengths - np.rint(step * lengths)) < 0.02]
    if not peaks.any():
        return None
    # A window whose last taps are tiny fits too short a length, and a few bins fit many; the next ones tell.
    for length in lengths[:3].tolist():
        bins = np.rint(turns * length).astype(np.int64)
        envelopes = filters * np.exp(-2j * np.pi * np.arange(length) / length)[np.outer(bins, times) % length]
        strongest = envelopes[np.argmax(peaks >= peaks.max() * (1 - tolerance))]
        window = (strongest * np.exp(-1j * np.angle(strongest[np.abs(strongest).argmax()]))).real
        gains = envelopes @ window / (window @ window)
        if (np.abs(envelopes - np.outer(gains, window)).max(axis=1) <= tolerance * peaks).all():
            gains = np.where(np.abs(np.abs(gains) - 1) <= tolerance, 1, np.abs(gains))
            return Transform(tuple(window.astype(np.float32).tolist()), length), np.abs(bins), gains
    return None
