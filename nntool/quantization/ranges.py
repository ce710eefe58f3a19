"""From a tensor's distribution to the range that its integers cover, and from a range to a type."""

import numpy as np

from nntool.graph import Array, QType
from nntool.quantization.histogram import Histogram
from nntool.quantization.origin import Range

CLIP_TYPES = ("minmax", "percentile", "mse", "std3", "std5")
PERCENTILE = 99.99
HEADROOM_16 = 2  # 16 bits have one to spare for values beyond those of the samples
_SHRINKS = np.geomspace(1, 1 / 16, 65)


def clipped_ranges(histogram: Histogram, gains: Array) -> dict[str, Range]:
    """The range by each `clip_type`."""
    low, high = float((histogram.low * gains).min()), float((histogram.high * gains).max())
    values, counts = histogram.points(gains)
    ranges = dict.fromkeys(CLIP_TYPES, (low, high))
    if not len(values):
        return ranges
    order = np.argsort(values)
    values, shares = values[order], counts[order] / counts.sum()
    tail = 1 - PERCENTILE / 100
    first, last = values[np.searchsorted(np.cumsum(shares), [tail, 1 - tail])]
    mean = shares @ values
    deviation = np.sqrt(shares @ (values - mean) ** 2)
    found = {f"std{count}": (mean - count * deviation, mean + count * deviation) for count in (3, 5)}
    found |= {"percentile": (first, last), "mse": _least_squares(values, shares, low, high)}
    return ranges | {
        name: (float(np.clip(start, low, 0)), float(np.clip(end, 0, high))) for name, (start, end) in found.items()
    }


def _least_squares(values: Array, shares: Array, low: float, high: float) -> Range:
    """The range with the least sum of what it cuts off and what it rounds away."""
    lows, highs = low * _SHRINKS, high * _SHRINKS
    below = np.square(np.maximum(lows[:, None] - values, 0)) @ shares
    above = np.square(np.maximum(values - highs[:, None], 0)) @ shares
    errors = below[:, None] + above + np.square((highs - lows[:, None]) / 255) / 12
    first, last = np.unravel_index(errors.argmin(), errors.shape)
    return float(lows[first]), float(highs[last])


def input_range(samples: Array, extremes: Range) -> Range:
    """Pixels lie on a grid. A range that is a little wider may suit it better, as when they are -1 to 1."""
    low, high = extremes

    def error(candidate: Range) -> float:
        qtype = activation_type(candidate, 8)
        return float(np.square(qtype.dequantize(qtype.quantize(samples)) - samples, dtype=np.float64).sum())

    return min(((low * stretch, high * stretch) for stretch in (1, 256 / 255, 257 / 255)), key=error)


def activation_type(limits: Range, bits: int, *, is_symmetric: bool = False) -> QType:
    low, high = min(limits[0], 0), max(limits[1], 0)
    if high - low < 1e-30:
        low, high = -1, 1
    if bits == 16 or is_symmetric:
        return QType(f"int{bits}", max(-low, high) / (2 ** (bits - 1) - 1))
    scale = (high - low) / 255
    return QType(np.int8, scale, round(-128 - low / scale))
