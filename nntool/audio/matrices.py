"""Makes the windows, mel filters and cosine transforms of tf.signal, torchaudio and librosa."""

import math

import numpy as np

from nntool.graph import Array

WINDOWS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08), "rectangular": (1.0,)}

_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000, 15, math.log(6.4) / 27  # Slaney's scale is linear below its knee


def cosine_window(name: str, length: int, period: int) -> Array:
    """Returns one of the `WINDOWS`. It is symmetric if its period is one less than its length."""
    terms = np.array(WINDOWS[name])
    return np.asarray(np.cos(2 * np.pi / period * np.outer(np.arange(length), np.arange(terms.size))) @ terms)


def to_mel(hertz: Array, scale: str) -> Array:
    """Returns frequencies on the scale "htk" or "slaney"."""
    if scale == "htk":
        return np.asarray(1127 * np.log1p(hertz / 700))
    above = np.log(np.maximum(hertz, _KNEE_HZ) / _KNEE_HZ) / _LOG_STEP
    return np.asarray(np.minimum(hertz, _KNEE_HZ) * _KNEE_MEL / _KNEE_HZ + above)


def to_hertz(mel: Array, scale: str) -> Array:
    """Undoes `to_mel`."""
    if scale == "htk":
        return np.asarray(700 * np.expm1(mel / 1127))
    above = np.exp(np.maximum(mel - _KNEE_MEL, 0) * _LOG_STEP)
    return np.asarray(np.minimum(mel, _KNEE_MEL) * _KNEE_HZ / _KNEE_MEL * above)


def mel_filters(
    bins: Array, bands: int, low: float, high: float, *, scale: str, straight_in_mel: bool, has_equal_areas: bool
) -> Array:
    """Returns triangles as [bands, bins], for bins at the given frequencies. Their sides are straight in mel or Hz."""
    lowest, highest = to_mel(np.array([low, high]), scale)
    mels = np.linspace(lowest, highest, bands + 2)[:, None]
    hertz = to_hertz(mels, scale)
    edges, places = (mels, to_mel(bins, scale)) if straight_in_mel else (hertz, bins)
    widths = np.diff(edges, axis=0)
    heights = np.minimum((places - edges[:-2]) / widths[:-1], (edges[2:] - places) / widths[1:])
    heights[heights < 1e-9] = 0  # a bin on an edge is outside, however the edge was rounded
    return np.asarray(heights * 2 / (hertz[2:] - hertz[:-2]) if has_equal_areas else heights)


def cosine_transform(coefficients: int, bands: int, norm: str, lifter: float) -> Array:
    """Returns the first rows of a DCT-II. The norm "htk" is "ortho" but for its first row, which is √2 times larger."""
    orders = np.arange(coefficients)[:, None]
    rows = np.cos(np.pi / bands * orders * (np.arange(bands) + 0.5)) * (2 if norm == "none" else math.sqrt(2 / bands))
    if norm == "ortho":
        rows[0] /= math.sqrt(2)
    return np.asarray(rows * (1 + lifter / 2 * np.sin(np.pi * (orders + 1) / lifter)) if lifter else rows)
