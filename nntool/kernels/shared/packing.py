"""Packs weights in the order in which microkernels read them. Ragged ends are filled with zeros."""

import numpy as np

from nntool.graph import Array
from nntool.tiler.kernel import WORD, round_up


def _split(values: Array, axis: int, size: int) -> Array:
    shape = values.shape
    filled = np.zeros((*shape[:axis], round_up(shape[axis], size), *shape[axis + 1 :]), values.dtype)
    filled[(slice(None),) * axis + (slice(shape[axis]),)] = values
    return filled.reshape(*shape[:axis], -1, size, *shape[axis + 1 :])


def is_int8(values: Array) -> bool:
    """Tells whether every value fits in an int8."""
    return bool(values.min() >= -128 and values.max() <= 127)


def int8_parts(weights: Array) -> Array | None:
    """Adds an axis of one or two int8 that sum to each weight. Returns None if a weight is 255, which no two do."""
    first = weights.clip(-128, 127)
    parts = np.stack([first] if is_int8(weights) else [first, weights - first], axis=-1)
    return parts.astype(np.int8) if is_int8(parts) else None


def blocks_of(values: Array, channels: int) -> Array:
    """Reshapes [group, channel, ...] to [group, block, channel of the block, ...]."""
    return _split(values, 1, channels)


def interleave(weights: Array, channels: int) -> Array:
    """Reorders [group, channel, segment, byte] to [group, block, segment, word, channel of the block, byte]."""
    return blocks_of(_split(weights, 3, WORD), channels).transpose(0, 1, 3, 4, 2, 5)


def join_records(rank: int, *parts: Array) -> Array:
    """Returns, for each index of the first `rank` axes, the bytes of every part one after another."""
    shape = parts[0].shape[:rank]
    return np.concatenate([np.frombuffer(part.tobytes(), np.uint8).reshape(*shape, -1) for part in parts], axis=-1)


def split_doubles(scales: Array) -> Array:
    """Returns the two words of an nn_double for each scale, which must be below 2**20."""
    fraction, exponent = np.frexp(scales)
    mantissa, shift = (fraction * 2.0**53).astype(np.int64), 53 - 33 - exponent.astype(np.int64)
    return np.stack([mantissa & 0xFFFFFFFF, mantissa >> 32 | shift << 24], axis=1).astype("<u4")
