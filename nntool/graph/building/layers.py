"""Builds convolutions, pools and the constants of recurrent layers.

Images and sequences are channels-last, [batch, *sides, channels], and weights are [outputs, *taps, inputs / groups].
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nntool.graph import Array, DilationDim, DimError, PadDim, PoolFilterDim, StrideDim
from nntool.graph.building import Value, moves
from nntool.graph.building.arithmetic import elementwise, multiply
from nntool.graph.building.expansions import convolution_as_product
from nntool.graph.ops.binary import MatrixAddParameters
from nntool.graph.ops.filters import MAX_STRIDE, Conv2DParameters, TransposeConv2DParameters
from nntool.graph.ops.recurrent.cells import Gate
from nntool.graph.ops.window import MAX_WINDOW, MaxPoolParameters, PoolingParameters
from nntool.graph.parameters import check_size

Pairs = Sequence[tuple[int, int]]  # before and after


class Side(NamedTuple):
    """A Side says how a window slides along one axis, and how much padding lies before and after the input."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        """Returns how many inputs a window spans, with the gaps of its dilation."""
        return (self.taps - 1) * self.dilation + 1


def channels_last(x: Value) -> Value:
    """Moves the second axis to the end."""
    return moves.transpose(x, (0, *range(2, x.rank), 1))


def channels_first(x: Value) -> Value:
    """Moves the last axis to the second place."""
    return moves.transpose(x, (0, -1, *range(1, x.rank - 1)))


def window_sides(
    x: Value, taps: Sequence[int], strides: Sequence[int] = (), dilations: Sequence[int] = (), padding: Pairs = ()
) -> list[Side]:
    """Returns a checked `Side` for each side of `x`. Left empty, strides and dilations are 1, with no padding."""
    count = x.rank - 2
    columns = taps, strides or [1] * count, dilations or [1] * count, padding or [(0, 0)] * count
    for name, given in zip(("window", "strides", "dilations", "padding"), columns, strict=True):
        if len(given) != count or count < 1:
            raise DimError(f"an input with {x.rank} axes does not fit the {name} {list(given)}")
    sides = [Side(size, stride, gap, *pair) for size, stride, gap, pair in zip(*columns, strict=True)]
    if not all(1 <= step <= MAX_WINDOW for side in sides for step in (*side[:3], side.extent)):
        raise DimError(f"windows, strides and dilations must be 1 to {MAX_WINDOW}")
    return sides


def _window_attributes(sides: Sequence[Side]) -> dict[str, Any]:
    down, across = [Side(), *sides][-2:]
    return {
        "stride": StrideDim(down.stride, across.stride),
        "dilation": DilationDim(down.dilation, across.dilation),
        "padding": PadDim(down.before, down.after, across.before, across.after),
    }


def rows_and_columns(sizes: Sequence[int]) -> tuple[int, int]:
    """Returns the sizes of one or two sides as those of an image."""
    return (1, *sizes)[-2], sizes[-1]


def as_image(x: Value) -> Value:
    """Makes a sequence an image of one row. An image stays as it is."""
    return x if x.rank == 4 else moves.expand_dims(x, [1])


def shaped_like(x: Value, image: Value) -> Value:
    """Undoes `as_image` of `x`, for a result."""
    return image if x.rank == 4 else moves.squeeze(image, [1])


def convolution(
    x: Value, weights: Value, bias: Value | None, sides: Sequence[Side], groups: int = 1, own_share: float = 1.0
) -> Value:
    """Adds a convolution in 1D or 2D. Negative padding crops."""
    if groups == 1 and _is_product(x, weights, sides):
        return convolution_as_product(x, weights, bias)
    if bias and bias.constant is None:
        return _plus_bias(convolution(x, weights, None, sides, groups), _checked_bias(x, weights, bias, groups))
    bias = _checked_bias(x, weights, bias, groups)
    # Kernels assume that every window overlaps the input.
    if not all(0 <= size < side.extent for side in sides for size in (side.before, side.after)):
        x = _bordered(x, [(side.before, side.after) for side in sides])
        sides = [side._replace(before=0, after=0) for side in sides]
    node = Conv2DParameters("", groups=groups, own_share=own_share, **_window_attributes(sides))
    return shaped_like(x, x.builder.add(node, as_image(x), as_image(weights), bias)[0])


def transposed_convolution(
    x: Value, weights: Value, bias: Value | None, sides: Sequence[Side], groups: int = 1
) -> Value:
    """Adds a transposed convolution in 1D or 2D.

    Padding is cropped from all that the inputs reach, and negative padding adds outputs that hold the bias.
    """
    bias = _checked_bias(x, weights, bias, groups)
    if bias.constant is None:
        return _plus_bias(transposed_convolution(x, weights, None, sides, groups), bias)
    steps = [side.stride for side in sides]
    is_plain = groups == 1 and all(side.dilation == 1 for side in sides) and 1 < max(steps) <= MAX_STRIDE
    if not is_plain or not all(side.before >= 0 and side.after > -side.stride for side in sides):
        flipped = moves.index(weights, [slice(None), *[slice(None, None, -1)] * len(sides)])
        mirrored = [
            side._replace(stride=1, before=side.extent - 1 - side.before, after=side.extent - side.stride - side.after)
            for side in sides
        ]
        pairs = zip(x.shape[1:-1], sides, strict=True)
        outputs = math.prod((size - 1) * side.stride + side.extent - side.before - side.after for size, side in pairs)
        own_share = min(math.prod(x.shape[1:-1]) / max(outputs, 1), 1.0)  # the rest multiply zeros
        return convolution(_spread(x, steps), flipped, bias, mirrored, groups, own_share)
    zeros = [(0, 0)] * len(sides)
    if is_same := all(side.taps - side.before - side.after == side.stride for side in sides):
        # The node crops half of the excess, rounded down, from the start. Taps of zero make that the right amount.
        zeros = [(max(side.after - side.before - 1, 0), max(side.before - side.after, 0)) for side in sides]
        weights, cropped = moves.pad(weights, ((0, 0), *zeros, (0, 0))), [(0, 0)] * len(sides)
        sizes = [size * step for size, step in zip(x.shape[1:-1], steps, strict=True)]
    else:
        cropped = [(-side.before, -max(side.after, 0)) for side in sides]
        pairs = zip(x.shape[1:-1], sides, strict=True)
        sizes = [(size - 1) * side.stride + side.taps + max(-side.after, 0) for size, side in pairs]
    node = TransposeConv2DParameters(
        "", stride=StrideDim(*rows_and_columns(steps)), is_same=is_same, output_size=rows_and_columns(sizes)
    )
    node.added_taps = (sum(zeros[0]) if zeros[1:] else 0, sum(zeros[-1]))
    return _bordered(shaped_like(x, x.builder.add(node, as_image(x), as_image(weights), bias)[0]), cropped)


def _is_product(x: Value, weights: Value, sides: Sequence[Side]) -> bool:
    """Tells whether a convolution of one group is built as a matrix product.

    One window over the whole image is a dense layer. A pointwise one with constant weights has that kernel already.
    """
    if x.rank not in (3, 4) or not x.qtype.is_float or any(side.before or side.after for side in sides):
        return False
    is_whole = all(side.taps == side.extent == size for side, size in zip(sides, x.shape[1:-1], strict=True))
    return is_whole or (weights.constant is None and all(side == Side() for side in sides))


def _checked_bias(x: Value, weights: Value, bias: Value | None, groups: int) -> Value:
    if x.rank not in (3, 4):
        raise DimError(f"a convolution must be 1D or 2D, so its input must have 3 or 4 axes, not {x.rank}")
    if weights.rank != x.rank or groups < 1:
        raise DimError(f"weights with {weights.rank} axes in {groups} group(s) do not fit an input with {x.rank} axes")
    if bias and bias.size != weights.shape[0]:
        raise DimError(f"{weights.shape[0]} output channels have {bias.size} biases")
    return bias or x.builder.constant(np.zeros(weights.shape[0], np.float32))


def _plus_bias(x: Value, bias: Value) -> Value:
    """Adds a computed bias in a node of its own, where it can be quantized as any other tensor is."""
    return elementwise(MatrixAddParameters(""), x, moves.reshape(bias, [-1]))


def _spread(x: Value, steps: Sequence[int]) -> Value:
    """Puts `step - 1` zeros after each value along each side."""
    apart = moves.expand_dims(x, range(2, 2 * len(steps) + 1, 2))
    apart = moves.pad(apart, ((0, 0), *(pair for step in steps for pair in ((0, 0), (0, step - 1))), (0, 0)))
    sizes = [size * step for size, step in zip(x.shape[1:-1], steps, strict=True)]
    return moves.reshape(apart, (x.shape[0], *sizes, x.shape[-1]))


def _bordered(x: Value, padding: Pairs) -> Value:
    """Pads with zeros, or crops where the padding is negative."""
    x = moves.pad(x, ((0, 0), *((max(before, 0), max(after, 0)) for before, after in padding), (0, 0)))
    return moves.index(x, [slice(None), *(slice(max(-before, 0), min(after, 0) or None) for before, after in padding)])


def pool(kind: type[PoolingParameters], x: Value, sides: Sequence[Side]) -> Value:
    """Adds a pool over any number of sides. An average does not count the padding."""
    if len(sides) > 2:  # both kinds are separable
        (batch, depth, *rest), first = x.shape, sides[0]
        x = pool(kind, moves.reshape(x, (batch, depth, math.prod(rest))), [first])
        planes = pool(kind, moves.reshape(x, (-1, *rest)), sides[1:])
        return moves.reshape(planes, (batch, -1, *planes.shape[1:]))
    for size, side in zip(x.shape[1:-1], sides, strict=True):
        if not _always_overlaps(size, side):
            raise DimError(f"with padding {side.before} and {side.after}, a window would miss the input")
    sides = list(sides)
    for axis, side in enumerate(sides, 1):
        if side.dilation > 1:
            x, sides[axis - 1] = _dilated_pool(kind, x, axis, side), Side()
    if all(side == Side() for side in sides):
        return x
    node = kind("", filter=PoolFilterDim(*rows_and_columns([side.taps for side in sides])), **_window_attributes(sides))
    return shaped_like(x, x.builder.add(node, as_image(x))[0])


def _dilated_pool(kind: type[PoolingParameters], x: Value, axis: int, side: Side) -> Value:
    """Pools along one axis. The kernels take only adjacent taps, so each window is gathered first."""
    size = x.shape[axis]
    starts = np.arange(-side.before, size + side.after - side.extent + 1, side.stride)
    check_size([len(starts), side.taps])
    places = starts[:, None] + np.arange(0, side.extent, side.dilation)
    is_inside = (places >= 0) & (places < size)
    if kind is MaxPoolParameters:  # a tap may count twice
        places = np.where(is_inside, places, places.max(axis=1, where=is_inside, initial=0, keepdims=True))
    elif not is_inside.all():
        x = moves.pad(x, tuple((0, int(other == axis)) for other in range(x.rank)))
        places = np.where(is_inside, places, size)
    x = moves.take(x, x.builder.constant(places.ravel()), axis)
    x = pool(kind, x, [Side(side.taps, side.taps) if other == axis else Side() for other in range(1, x.rank - 1)])
    if kind is MaxPoolParameters or is_inside.all():
        return x
    factors = x.builder.constant((1 / is_inside.mean(axis=1)).astype(np.float32))
    return multiply(x, moves.expand_dims(factors, range(1, x.rank - axis)))


def _always_overlaps(size: int, side: Side) -> bool:
    if min(side.before, side.after) < 0 or max(side.before, side.after) >= side.extent:
        return False
    starts = np.arange(-side.before, size + side.after - side.extent + 1, side.stride)
    return bool(np.all(np.where(starts < 0, starts % side.dilation, starts) < size))


def gate_constants(
    gates: Sequence[Gate], of_input: Array, of_state: Array, input_bias: Array, state_bias: Array
) -> dict[str, Array]:
    """Returns a recurrent node's constants by input name, from arrays by gate. Matrices are [units, depth]."""
    constants: dict[str, Array] = {}
    for gate, first, second, bias, other in zip(gates, of_input, of_state, input_bias, state_bias, strict=True):
        constants |= {gate.of_input: first, gate.of_state: second}
        constants |= {gate.bias: bias, gate.state_bias: other} if gate.state_bias else {gate.bias: bias + other}
    return constants
