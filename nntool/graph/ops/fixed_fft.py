"""The Fourier transform of real values in 16 or 32 bits, rounded as KISS FFT does in TFLite Micro.

Each pass divides by its radix, so both directions divide by the length, which is a power of two.
Arrays are int64, and a complex one has a last axis of 2.
"""

import numpy as np

from nntool.graph.qtype import Array

_CONJUGATE = 1, -1


def twiddles(turns: Array, bits: int = 16) -> Array:
    """Returns the cosine and sine of so many turns backwards, as fractions, along a new last axis."""
    phases, one = -2 * np.pi * turns, 2 ** (bits - 1) - 1
    return np.asarray(np.floor(0.5 + one * np.stack([np.cos(phases), np.sin(phases)], axis=-1)), np.int64)


def _wrapped(values: Array, bits: int) -> Array:
    return values.astype(f"int{bits}").astype(np.int64)


def _rounded(products: Array, bits: int) -> Array:
    return _wrapped((products + (1 << bits - 2)) >> bits - 1, bits)


def _divided(values: Array, divisor: int, bits: int) -> Array:
    return _rounded(_wrapped(values, bits) * ((2 ** (bits - 1) - 1) // divisor), bits)


def _rotated(values: Array, turns: Array, bits: int) -> Array:
    (real, imaginary), (cosine, sine) = np.moveaxis(values, -1, 0), np.moveaxis(twiddles(turns, bits), -1, 0)
    return _rounded(np.stack([real * cosine - imaginary * sine, real * sine + imaginary * cosine], axis=-1), bits)


def _complex_fft(points: Array, direction: int, bits: int) -> Array:
    """Transforms [..., length, 2] by decimation in time, in radix 4 as far as that goes."""
    length = points.shape[-2]
    if length == 1:
        return points
    radix = min(length, 4)
    parts = _complex_fft(points.reshape(*points.shape[:-2], -1, radix, 2).swapaxes(-2, -3), direction, bits)
    turns = direction * np.outer(range(radix), range(length // radix)) / length
    parts = _rotated(_divided(parts, radix, bits), turns, bits)
    if radix == 2:
        a, b = np.moveaxis(parts, -3, 0)
        return _wrapped(np.concatenate([a + b, a - b], axis=-2), bits)
    a, b, c, d = np.moveaxis(parts, -3, 0)
    turned = direction * (b - d)[..., ::-1] * _CONJUGATE
    return _wrapped(np.concatenate([a + c + b + d, a - c + turned, a + c - b - d, a - c - turned], axis=-2), bits)


def _mirrored(points: Array, half: int, direction: int, bits: int) -> Array:
    """Combines each point with its mirror image, which links a real transform to a complex one of half the length."""
    steps, result = np.arange(1, half // 2 + 1), np.zeros((*points.shape[:-2], half + 1, 2), np.int64)
    low, high = _divided(points[..., steps, :], 2, bits), _divided(points[..., half - steps, :] * _CONJUGATE, 2, bits)
    even, odd = low + high, _rotated(low - high, direction * (steps / (2 * half) + 0.25), bits)
    result[..., steps, :] = even + odd
    result[..., half - steps, :] = (even - odd) * _CONJUGATE
    return _wrapped(result, 32)


def real_fft(frames: Array, length: int, bits: int = 16) -> Array:
    """Returns the transform of frames that are filled up with zeros to `length`, as [..., bins, 2]."""
    half, padding = length // 2, [(0, 0)] * (frames.ndim - 1) + [(0, length - frames.shape[-1])]
    points = _complex_fft(np.pad(frames, padding).reshape(*frames.shape[:-1], half, 2), 1, bits)
    bins = _mirrored(points, half, 1, bits) >> 1
    bins[..., [0, half], 0] = _divided(points[..., 0, :], 2, bits) @ [[1, 1], [1, -1]]
    return bins


def inverse_real_fft(bins: Array, bits: int = 16) -> Array:
    """Returns the frames that have [..., bins, 2] for their transform."""
    half = bins.shape[-2] - 1
    points = _mirrored(bins, half, -1, bits)[..., :half, :]
    points[..., 0, :] = _divided(bins[..., [0, half], 0] @ [[1, 1], [1, -1]], 2, bits)
    return _complex_fft(points, -1, bits).reshape(*bins.shape[:-2], -1)
