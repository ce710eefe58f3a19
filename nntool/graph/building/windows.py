"""What convolutions, pools and resizes share. Their values are channels-last: [batch, *sides, channels]."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from nntool.graph.building import moves
from nntool.graph.building.values import Value
from nntool.graph.dim import DilationDim, DimError, PadDim, StrideDim
from nntool.graph.ops.window import MAX_WINDOW

Pairs = Sequence[tuple[int, int]]  # before and after


class Side(NamedTuple):
    """How a window moves along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.taps - 1) * self.dilation + 1


def channels_last(x: Value) -> Value:
    return moves.transpose(x, (0, *range(2, x.rank), 1))


def channels_first(x: Value) -> Value:
    return moves.transpose(x, (0, -1, *range(1, x.rank - 1)))


def window_sides(
    x: Value, taps: Sequence[int], strides: Sequence[int] = (), dilations: Sequence[int] = (), padding: Pairs = ()
) -> list[Side]:
    """Left empty, strides and dilations are 1, and there is no padding."""
    count = x.rank - 2
    columns = taps, strides or [1] * count, dilations or [1] * count, padding or [(0, 0)] * count
    for name, given in zip(("window", "strides", "dilations", "padding"), columns, strict=True):
        if len(given) != count or count < 1:
            raise DimError(f"an input with {x.rank} axes does not fit the {name} {list(given)}")
    sides = [Side(size, stride, gap, *pair) for size, stride, gap, pair in zip(*columns, strict=True)]
    if not all(1 <= step <= MAX_WINDOW for side in sides for step in (*side[:3], side.extent)):
        raise DimError(f"windows, strides and dilations must be 1 to {MAX_WINDOW}")
    return sides


def window_attributes(sides: Sequence[Side]) -> dict[str, Any]:
    down, across = [Side(), *sides][-2:]
    return {
        "stride": StrideDim(down.stride, across.stride),
        "dilation": DilationDim(down.dilation, across.dilation),
        "padding": PadDim(down.before, down.after, across.before, across.after),
    }


def rows_and_columns(sizes: Sequence[int]) -> tuple[int, int]:
    return (1, *sizes)[-2], sizes[-1]


def as_image(x: Value) -> Value:
    """A sequence is an image of one row."""
    return x if x.rank == 4 else moves.expand_dims(x, [1])


def shaped_like(x: Value, image: Value) -> Value:
    """Undoes `as_image` of `x`, for a result."""
    return image if x.rank == 4 else moves.squeeze(image, [1])
