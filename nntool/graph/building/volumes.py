"""Builds convolutions of one to three sides. One in 3D becomes a 2D one on a batch of stacked planes."""

from collections.abc import Sequence

import numpy as np

from nntool.graph import DimError
from nntool.graph.building import Value, layers, moves
from nntool.graph.building.layers import Side
from nntool.graph.parameters import check_size

_MOST_DEPTH_TAPS = 256  # each takes a copy


def convolution(x: Value, weights: Value, bias: Value | None, sides: Sequence[Side], groups: int = 1) -> Value:
    """Adds a convolution in 1D, 2D or 3D."""
    if len(sides) < 3:
        return layers.convolution(x, weights, bias, sides, groups)
    _check_volume(x, weights, sides, groups)
    (batch, size, height, width, channels), (depth, down, across) = x.shape, sides
    if down == across == Side():  # a plane is one row of an image
        rows, column = moves.reshape(x, (batch, size, -1, channels)), moves.squeeze(weights, [3])
        result = layers.convolution(rows, column, bias, [depth, Side()], groups)
        return moves.reshape(result, (batch, -1, height, width, weights.shape[0]))
    count = (size + depth.before + depth.after - depth.extent) // depth.stride + 1
    planes = _planes(x, range(-depth.before, depth.extent - depth.before, depth.dilation), count, depth.stride)
    if down.dilation == 1:  # the planes' rows take turns: long copies, and a depthwise layer stays one
        images = moves.reshape(moves.concatenate(planes, 2), (batch * count, -1, width, channels))
        filters = moves.reshape(moves.transpose(weights, (0, 2, 1, 3, 4)), (weights.shape[0], -1, *weights.shape[3:]))
        down = Side(*(value * depth.taps for value in down))._replace(dilation=1)
    else:
        images, filters = _in_channels(planes, weights, groups)
    result = layers.convolution(images, filters, bias, [down, across], groups)
    return moves.reshape(result, (batch, count, *result.shape[1:]))


def transposed_convolution(
    x: Value, weights: Value, bias: Value | None, sides: Sequence[Side], groups: int = 1
) -> Value:
    """Adds a transposed convolution in 1D, 2D or 3D. Output planes that lie a stride apart come from one 2D layer."""
    if len(sides) < 3:
        return layers.transposed_convolution(x, weights, bias, sides, groups)
    _check_volume(x, weights, sides, groups)
    (batch, size, *_), (depth, *plane) = x.shape, sides
    total = (size - 1) * depth.stride + depth.extent - depth.before - depth.after
    count, phases = -(-total // depth.stride), []
    for first in range(depth.before, depth.before + max(min(depth.stride, total), 1)):
        taps = [tap for tap in range(depth.taps) if (first - tap * depth.dilation) % depth.stride == 0]
        blank = x.builder.constant(np.zeros((weights.shape[0], 1, *weights.shape[2:]), np.float32))
        used = moves.take(weights, x.builder.constant(taps), 1) if taps else blank
        starts = [(first - tap * depth.dilation) // depth.stride for tap in taps] or [0]
        images, filters = _in_channels(_planes(x, starts, count), used, groups)
        phases.append(layers.transposed_convolution(images, filters, bias, plane, groups))
    result = moves.reshape(moves.concatenate(phases, 1), (batch, -1, *phases[0].shape[1:]))
    return moves.slice_axis(result, 1, slice(total))


def _check_volume(x: Value, weights: Value, sides: Sequence[Side], groups: int) -> None:
    if len(sides) > 3:
        raise DimError(f"a convolution must be 1D, 2D or 3D, not {len(sides)}D")
    if weights.shape[-1] * groups != x.shape[-1]:
        raise DimError(f"weights of shape {weights.dim} do not fit {x.shape[-1]} channels in {groups} group(s)")
    if max(sides[0].taps, sides[0].stride) > _MOST_DEPTH_TAPS:
        raise DimError(f"a window's taps and stride along the depth must be at most {_MOST_DEPTH_TAPS}")


def _planes(x: Value, starts: Sequence[int], count: int, step: int = 1) -> list[Value]:
    """Returns for each start a batch of `count` planes from each volume, `step` apart. Those outside it are zero."""
    check_size([x.shape[0], count, len(starts), *x.shape[2:]])
    span = (count - 1) * step + 1
    before, after = max(-min(starts), 0), max(max(starts) + span - x.shape[1], 0)
    padded = moves.pad(x.builder.in_order(x), ((0, 0), (before, after), (0, 0), (0, 0), (0, 0)))
    picked = (moves.slice_axis(padded, 1, slice(before + start, before + start + span, step)) for start in starts)
    return [moves.reshape(planes, (-1, *x.shape[2:])) for planes in picked]


def _in_channels(planes: Sequence[Value], weights: Value, groups: int) -> tuple[Value, Value]:
    """Returns images and 2D filters, in which each group's channels are those of one tap after another."""
    pixels = planes[0].shape[:3]
    images = moves.concatenate([moves.reshape(tap, (*pixels, groups, -1)) for tap in planes], 4)
    filters = moves.reshape(moves.transpose(weights, (0, 2, 3, 1, 4)), (weights.shape[0], *weights.shape[2:4], -1))
    return moves.reshape(images, (*pixels, -1)), filters
