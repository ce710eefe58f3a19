"""Cuts a signal into frames with ordinary nodes."""

import math

import numpy as np

from nntool.graph import Array, DimError
from nntool.graph.building import Value, moves
from nntool.graph.parameters import check_size


def frame_blocks(samples: int, length: int, hop: int) -> tuple[int, Array]:
    """Returns the largest block of which every frame is made, and the numbers of the blocks in each frame."""
    if min(length, hop) < 1 or samples < length:
        raise DimError(f"{samples} samples do not make frames of {length} every {hop}")
    block, frames = math.gcd(samples, length, hop), (samples - length) // hop + 1
    check_size([frames, length])
    return block, ((np.arange(frames)[:, None] * hop + np.arange(0, length, block)) // block).astype(np.int32)


def framed(x: Value, length: int, hop: int) -> Value:
    """Turns [signals, samples, parts] into [signals, frames, length, parts]."""
    signals, samples, parts = x.shape
    block, numbers = frame_blocks(samples, length, hop)
    blocks = moves.take(moves.reshape(x, (signals, -1, block * parts)), x.builder.constant(numbers), 1)
    return moves.reshape(blocks, (signals, -1, length, parts))
