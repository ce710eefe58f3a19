"""The stages of TFLite Micro's audio front ends, in its integer arithmetic.

Each takes and returns int64 arrays, and works along the last axis. Values wrap where TFLite Micro's do.
"""

import math
from dataclasses import dataclass

import numpy as np

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.qtype import Array

GAIN_TABLE_LENGTH = 125
_ONE = 32767  # in the transform's Q15
_WORD = 2**32 - 1
_LN_2 = 45426  # in Q16
_LOG_SEGMENTS = 128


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


def twiddles(turns: Array) -> Array:
    """Returns the cosine and sine of so many turns backwards, in Q15, along a new last axis."""
    phases = -2 * np.pi * turns
    return np.asarray(np.floor(0.5 + _ONE * np.stack([np.cos(phases), np.sin(phases)], axis=-1)), np.int64)


def _divided(values: Array, divisor: int) -> Array:
    return np.asarray((values * (_ONE // divisor) + 16384) >> 15)


def _rotated(values: Array, turns: Array) -> Array:
    (real, imaginary), (cosine, sine) = np.moveaxis(values, -1, 0), np.moveaxis(twiddles(turns), -1, 0)
    products = np.stack([real * cosine - imaginary * sine, real * sine + imaginary * cosine], axis=-1)
    return _wrap_int16((products + 16384) >> 15)


def _complex_fft(points: Array) -> Array:
    """Transforms [..., length, 2] by decimation in time, in radix 4 as far as that goes."""
    length = points.shape[-2]
    if length == 1:
        return points
    radix = min(length, 4)
    parts = _complex_fft(points.reshape(*points.shape[:-2], -1, radix, 2).swapaxes(-2, -3))
    parts = _rotated(_divided(parts, radix), np.outer(range(radix), range(length // radix)) / length)
    if radix == 2:
        a, b = np.moveaxis(parts, -3, 0)
        return _wrap_int16(np.concatenate([a + b, a - b], axis=-2))
    a, b, c, d = np.moveaxis(parts, -3, 0)
    turned = (b - d)[..., ::-1] * [1, -1]
    return _wrap_int16(np.concatenate([a + c + b + d, a - c + turned, a + c - b - d, a - c - turned], axis=-2))


def real_fft(frames: Array, length: int) -> Array:
    """Returns the transform over `length`, a power of two, as [..., bins, 2], rounded as 16-bit KISS FFT does."""
    half, padding = length // 2, [(0, 0)] * (frames.ndim - 1) + [(0, length - frames.shape[-1])]
    points = _complex_fft(np.pad(frames, padding).reshape(*frames.shape[:-1], half, 2))
    steps = np.arange(1, half // 2 + 1)
    low, high = _divided(points[..., steps, :], 2), _divided(_wrap_int16(points[..., half - steps, :] * [1, -1]), 2)
    even, odd = low + high, _rotated(low - high, steps / length + 0.25)
    bins = np.zeros((*frames.shape[:-1], half + 1, 2), np.int64)
    bins[..., steps, :] = (even + odd) >> 1
    bins[..., half - steps, :] = (even - odd) * [1, -1] >> 1
    bins[..., [0, half], 0] = _divided(points[..., 0, :], 2) @ [[1, 1], [1, -1]]
    return bins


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
