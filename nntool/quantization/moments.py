"""The mean and the correlations of the rows that a matrix of weights multiplies."""

import numpy as np

from nntool.graph import Array, Parameters
from nntool.graph.ops import Conv2DParameters, FcParameters

MAX_CORRELATED = 1280  # inputs to one output; the correlations take the square of this
ROWS_PER_SAMPLE = 256


class Moments:
    """Each group of a convolution has its own, along the first axis."""

    def __init__(self, groups: int, depth: int) -> None:
        self.count = 0
        self.sums = np.zeros((groups, depth))
        self.products = np.zeros((groups, depth, depth)) if depth <= MAX_CORRELATED else None

    def add(self, rows: Array) -> None:
        """`rows` is groups x rows x depth."""
        rows = np.where(np.isfinite(rows), rows, 0).astype(np.float64)
        self.count += rows.shape[1]
        self.sums += rows.sum(axis=1)
        if self.products is not None:
            self.products += rows.swapaxes(1, 2) @ rows


def filter_rows(node: Parameters, data: Array, random: np.random.Generator) -> Array | None:
    """Some of the rows that a convolution or a dense layer multiplies, as groups x rows x depth."""
    if isinstance(node, FcParameters):
        rows = data.reshape(-1, node.in_dims[1][1])
        return rows[np.newaxis, random.permutation(len(rows))[:ROWS_PER_SAMPLE]]
    if not isinstance(node, Conv2DParameters):
        return None
    windows = node.windows(data, 0)
    pixels = random.permutation(int(np.prod(windows.shape[:3])))[:ROWS_PER_SAMPLE]
    chosen = windows[np.unravel_index(pixels, windows.shape[:3])]
    grouped = chosen.reshape(len(pixels), node.groups, -1, *windows.shape[4:])
    return grouped.transpose(1, 0, 3, 4, 2).reshape(node.groups, len(pixels), -1)
