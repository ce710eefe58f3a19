"""The stages of TFLite Micro's audio front ends, in its integer arithmetic.

Each takes and returns int64 arrays, and works along the last axis. Values wrap where TFLite Micro's do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.qtype import Array

GAIN_TABLE_LENGTH = 125
_WORD = 2**32 - 1
_LN_2 = 45426  # in Q16
_LOG_SEGMENTS = 128


def outside(values: Sequence[float], low: int, high: int) -> str | None:
    """Returns the first value that is not a whole number within the bounds, as a rule names its offender."""
    return next((str(value) for value in values if not low <= value <= high or value % 1), None)


def bit_length(values: Array) -> Array:
    """Returns the number of bits up to the highest one that is set, in values below 2^53."""
    return np.asarray(np.frexp(values)[1], np.int64)


def _wrap_int16(values: Array) -> Array:
    return values.astype(np.int16).astype(np.int64)


def _shifted_products(shift: int, *pairs: tuple[Array, Array | int]) -> Array:
    """Returns the low word of a shifted 64-bit sum of products of unsigned words."""
    products = [(a & _WORD).astype(np.uint64) * np.asarray(b & _WORD, np.uint64) for a, b in pairs]
    return np.asarray(np.sum(products, axis=0, dtype=np.uint64) >> np.uint64(shift)).astype(np.int64) & _WORD


def windowed(samples: Array, weights: Array, shift: int) -> Array:
    """Returns the samples times the weights, rounded down and saturated to 16 bits."""
    return np.asarray(np.clip(samples * weights >> shift, -32768, 32767))


def _restarting_peak(frame: Array) -> int:
    peak = 0
    for value in frame.tolist():
        if value > peak or -value > peak:
            peak = value if value > peak or value == -32768 else -value
    return peak


def auto_scaled(frames: Array, *, peak_restarts: bool = True) -> tuple[Array, Array]:
    """Returns frames shifted left until their peaks fill 16 bits, and each one's shift.

    The magnitude of -32768 does not fit. The microfrontend overlooks that sample. The Signal operator takes it for a
    peak of -32768, and so `peak_restarts` its search there.
    """
    is_lowest = frames == -32768
    peaks = np.asarray(np.where(is_lowest, 0, np.abs(frames)).max(axis=-1))
    if peak_restarts:
        for index in map(tuple, np.argwhere(is_lowest.any(axis=-1))):
            peaks[index] = _restarting_peak(frames[index])
    shifts = np.where(peaks > 0, 15 - bit_length(peaks), 0)
    return _wrap_int16(frames << shifts[..., None]), shifts


def energies(bins: Array) -> Array:
    """Returns the squared magnitudes of [..., bins, 2]."""
    return np.asarray((bins * bins).sum(axis=-1))


def _rounded_root(value: int) -> int:
    root = math.isqrt(value)
    return min(root + (value - root * root > root), _WORD if value > _WORD else 0xFFFF)


def square_roots(sums: Array) -> Array:
    """Returns the nearest roots of values of up to 64 bits, held within 16 bits for those of up to 32."""
    return np.array([_rounded_root(value) for value in sums.ravel().tolist()], np.int64).reshape(sums.shape)


@dataclass(frozen=True)
class NoiseReduction:
    """A NoiseReduction subtracts a running mean from each channel. Its factors have `bits` fractional bits.

    The pairs are for even and odd channels. The mean is kept with `smoothing_bits` more bits than the signal has.
    """

    smoothing: tuple[int, int] = (409, 983)
    one_minus_smoothing: tuple[int, int] = (15975, 15401)
    min_signal_remaining: int = 819
    smoothing_bits: int = 10
    bits: int = 14
    clamping: bool = False  # the mean falls at once to a weaker signal

    def step(self, signal: Array, noise: Array) -> tuple[Array, Array]:
        """Returns one frame without its noise, and the next estimate of the noise."""
        new, old = (np.resize(pair, signal.shape[-1]) for pair in (self.smoothing, self.one_minus_smoothing))
        scaled = signal << self.smoothing_bits & _WORD
        noise = _shifted_products(self.bits, (scaled, new), (noise, old))
        clamped, floor = np.minimum(noise, scaled), _shifted_products(self.bits, (signal, self.min_signal_remaining))
        return np.maximum((scaled - clamped) >> self.smoothing_bits, floor), clamped if self.clamping else noise


@dataclass(frozen=True)
class GainControl:
    """A GainControl is per-channel amplitude normalization (PCAN): it weakens a channel by its noise.

    `table` has the gains for 0 and 1, then four entries for each octave, of which three describe a parabola.
    """

    table: tuple[int, ...]
    snr_shift: int

    def of(self, signal: Array, noise: Array) -> Array:
        """Returns the normalized signal."""
        table, octave = np.array(self.table), np.maximum(bit_length(noise), 2)
        start, slope, bend = (table[4 * octave - 6 + index] for index in range(3))
        fraction = (noise << 11 >> octave) & 1023
        rise = wrap_int32(((bend * fraction >> 5) + (slope << 5)) * fraction + 16384) >> 15
        gain = np.where(noise < 2, table[noise & 1], _wrap_int16(start + rise))
        snr = _shifted_products(self.snr_shift, (signal, gain))
        return np.where(snr < 8192, snr * snr >> 20, (snr >> 6) - 64)


def log_corrections() -> Array:
    """Returns how far log2(1 + x) lies above x, in Q16, at the ends of equal segments from 0 to 1."""
    ends = np.arange(_LOG_SEGMENTS + 1) / _LOG_SEGMENTS
    return np.asarray(np.rint(65536 * (np.log2(1 + ends) - ends)), np.int64)


def logarithms(signal: Array, scale: int, correction_bits: int) -> Array:
    """Returns scale * ln(signal * 2^correction_bits), within int16, and zero for zero."""
    values, corrections = np.maximum(signal << correction_bits & _WORD, 1), log_corrections()
    whole = bit_length(values) - 1
    fraction = (values << 16 >> whole) & 0xFFFF
    before, after = corrections[fraction >> 9], corrections[(fraction >> 9) + 1]
    binary = (whole << 16) + fraction + before + ((after - before) * (fraction & 511) >> 16)
    natural = (_LN_2 * binary + 32768) >> 16
    return np.asarray(np.minimum((scale * natural + 32768 & _WORD) >> 16, 32767))
