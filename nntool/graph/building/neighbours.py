"""Builds the operators that combine each value with its neighbours along one axis, for both importers."""

from collections.abc import Callable

import numpy as np

from nntool.graph.building import moves
from nntool.graph.building.arithmetic import elementwise, multiply
from nntool.graph.building.builder import Value
from nntool.graph.building.layers import pool, window_sides
from nntool.graph.ops import AveragePoolParameters, MatrixAddParameters, MatrixMulParameters, PowOpParameters


def running_totals(
    x: Value, axis: int, combine: Callable[[Value, Value], Value], neutral: int, *, exclusive: bool, reverse: bool
) -> Value:
    """Combines each value with all before it, by shifts of 1, 2, 4 and so on. `neutral` is the total of nothing."""

    def shifted(value: Value, steps: int) -> Value:
        kept = moves.slice_axis(value, axis, slice(steps, None) if reverse else slice(-steps))
        if not kept.size:
            return x.builder.constant(np.broadcast_to(x.dtype.type(neutral), x.shape), x.qtype)
        border = (0, steps) if reverse else (steps, 0)
        padding = tuple(border if other == axis else (0, 0) for other in range(x.rank))
        return moves.pad(kept, padding, value=neutral or None)

    total = shifted(x, 1) if exclusive else x
    for doublings in range(max(x.shape[axis] - 1, 0).bit_length()):
        total = combine(total, shifted(total, 2**doublings))
    return total


def local_response_norm(x: Value, reach: tuple[int, int], *, alpha: float, beta: float, bias: float) -> Value:
    """Returns x / (bias + alpha * a mean square) ** beta, over so many channels before and after each value."""
    size = sum(reach) + 1
    squares = moves.reshape(multiply(x, x), [1, -1, x.shape[-1], 1])
    squares = moves.pad(squares, ((0, 0), (0, 0), reach, (0, 0)))
    means = moves.reshape(pool(AveragePoolParameters, squares, window_sides(squares, [1, size])), x.shape)
    base = elementwise(MatrixAddParameters(""), elementwise(MatrixMulParameters(""), means, alpha), bias)
    return multiply(x, elementwise(PowOpParameters(""), base, -beta))
