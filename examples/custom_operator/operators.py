"""Teaches nntool the operator MedianFilter: nntool run denoiser.tflite --operators operators.py ..."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nntool.api import OperatorInfo, register_operator

CORES, LARGEST_WINDOW = 8, 7 * 7


def median_filter(op: OperatorInfo, image: NDArray[Any]) -> NDArray[Any]:
    """Each channel's median over a square window, with the image's edges repeated."""
    size = op.attributes["size"]
    padded = np.pad(image, [(0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(1, 2))
    return np.sort(windows.reshape(*image.shape, -1))[..., size * size // 2]


register_operator(
    "MedianFilter",
    numpy=median_filter,
    c_function="median_filter",
    c_sources=Path(__file__).with_name("median_filter.c"),
    parallel=True,
    scratch_bytes=CORES * LARGEST_WINDOW,
)
