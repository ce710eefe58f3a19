"""Converts convolutions and pools."""

import math
from collections.abc import Sequence

from nntool.graph.building import Value, layers, moves, volumes
from nntool.graph.ops.window import AveragePoolParameters, MaxPoolParameters, same_padding
from nntool.importers.errors import UnsupportedError
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts

_WINDOW = "auto_pad dilations kernel_shape pads strides"
_SAME = ("SAME_UPPER", "SAME_LOWER")


def _image(call: NodeCall, index: int = 0) -> Value:
    """Returns an input channels-last, which also is the order of a convolution's weights."""
    x = call.input(index)
    if x.rank < 3:
        raise call.invalid(f"input {index} needs channels and at least one side, but has only {x.rank} axes")
    return layers.channels_last(x)


def _auto_pad(call: NodeCall) -> str:
    return call.choice("auto_pad", ("", "NOTSET", "VALID", *_SAME)) or "NOTSET"


def _sides(call: NodeCall, x: Value, taps: Sequence[int]) -> list[layers.Side]:
    """Returns a window's sides, with the padding that `pads` gives."""
    pads = call.attribute("pads", []) if _auto_pad(call) == "NOTSET" else []
    if len(pads) not in (0, 2 * len(taps)) or min(pads, default=0) < 0:
        raise call.invalid(f"the pads {list(pads)} do not fit a window with {len(taps)} side(s)")
    padding = list(zip(pads[: len(taps)], pads[len(taps) :], strict=True))
    return layers.window_sides(x, taps, call.attribute("strides", []), call.attribute("dilations", []), padding)


def _shared_out(call: NodeCall, side: layers.Side, total: int) -> layers.Side:
    before = total // 2 if _auto_pad(call) == "SAME_UPPER" else total - total // 2
    return side._replace(before=before, after=total - before)


def _sliding_sides(call: NodeCall, x: Value, taps: Sequence[int]) -> list[layers.Side]:
    sides = _sides(call, x, taps)
    if _auto_pad(call) not in _SAME:
        return sides
    pairs = zip(x.shape[1:-1], sides, strict=True)
    return [_shared_out(call, side, sum(same_padding(size, side.extent, side.stride))) for size, side in pairs]


def _taps(call: NodeCall, weights: Value) -> list[int]:
    if len(taps := list(weights.shape[1:-1])) > 3:
        raise UnsupportedError(f"only 1D to 3D are supported, not {len(taps)}D")
    if (stated := list(call.attribute("kernel_shape", taps))) != taps:
        raise call.invalid(f"kernel_shape {stated} is not that of the weights, {taps}")
    return taps


def _check_same_start(call: NodeCall, x: Value, sides: Sequence[layers.Side]) -> None:
    """Refuses SAME windows that leave so much unread that onnxruntime starts them later than TensorFlow does."""
    unread = max((size - 1) % side.stride + 1 - side.extent for size, side in zip(x.shape[1:-1], sides, strict=True))
    if unread >= {"SAME_UPPER": 3, "SAME_LOWER": 4}.get(_auto_pad(call), math.inf):
        raise UnsupportedError("auto_pad is ambiguous with a stride so much larger than the window: export with pads")


@converts("Conv", attributes=f"{_WINDOW} group", note="1D to 3D")
def _conv(call: NodeCall) -> Value:
    x, weights, bias, groups = _image(call), _image(call, 1), call.optional(2), call.attribute("group", 1)
    sides = _sliding_sides(call, x, _taps(call, weights))
    _check_same_start(call, x, sides)
    return layers.channels_first(volumes.convolution(x, weights, bias, sides, groups))


@converts("ConvTranspose", attributes=f"{_WINDOW} group output_padding output_shape", note="1D to 3D")
def _conv_transpose(call: NodeCall) -> Value:
    x, stored, groups = _image(call), _image(call, 1), call.attribute("group", 1)
    taps = _taps(call, stored)
    if groups < 1 or stored.shape[0] % groups:
        raise call.invalid(f"{stored.shape[0]} input channels do not make {groups} groups")
    if groups > 1:  # [group, inputs, taps, outputs] to [group, outputs, taps, inputs]
        grouped = moves.reshape(stored, [groups, stored.shape[0] // groups, -1, stored.shape[-1]])
        weights = moves.reshape(moves.transpose(grouped, (0, 3, 2, 1)), [groups * stored.shape[-1], *taps, -1])
    else:
        weights = moves.transpose(stored, (-1, *range(1, stored.rank - 1), 0))
    extras, wanted = call.attribute("output_padding", [0] * len(taps)), call.attribute("output_shape", [])[-len(taps) :]
    if len(extras) != len(taps) or len(wanted) not in (0, len(taps)):
        raise call.invalid(f"output_padding and output_shape must have {len(taps)} value(s)")
    sides = []
    for axis, (size, side) in enumerate(zip(x.shape[1:-1], _sides(call, x, taps), strict=True)):
        if wanted or _auto_pad(call) in _SAME:
            excess = (size - 1) * side.stride + side.extent + extras[axis]
            excess -= wanted[axis] if wanted else size * side.stride
            side = _shared_out(call, side, excess) if excess > 0 else side._replace(before=0, after=excess)
        sides.append(side._replace(after=side.after - extras[axis]))
    return layers.channels_first(volumes.transposed_convolution(x, weights, call.optional(2), sides, groups))


def _pool_sides(call: NodeCall, x: Value) -> tuple[list[layers.Side], list[layers.Side]]:
    """Returns the sides with the stated padding, and with what `ceil_mode` adds for a last window."""
    stated = _sliding_sides(call, x, call.attribute("kernel_shape"))
    if not call.attribute("ceil_mode", 0):
        return stated, stated
    sides = []
    for size, side in zip(x.shape[1:-1], stated, strict=True):
        last_start = size + side.before + side.after - side.extent
        extra = -last_start % side.stride
        sides.append(side._replace(after=side.after + extra) if last_start + extra < size + side.before else side)
    return stated, sides


@converts("MaxPool", attributes=f"{_WINDOW} ceil_mode storage_order", note="1D to 3D; no indices")
def _max_pool(call: NodeCall) -> Value:
    x = _image(call)
    _, sides = _pool_sides(call, x)
    return layers.channels_first(layers.pool(MaxPoolParameters, x, sides))


def _average(x: Value, stated: Sequence[layers.Side], sides: Sequence[layers.Side]) -> Value:
    """Adds an average pool in which the `stated` padding counts, and the rest does not."""
    x = moves.pad(x, ((0, 0), *((side.before, side.after) for side in stated), (0, 0)))
    pairs = zip(sides, stated, strict=True)
    rest = [side._replace(before=side.before - done.before, after=side.after - done.after) for side, done in pairs]
    return layers.channels_first(layers.pool(AveragePoolParameters, x, rest))


@converts("AveragePool", attributes=f"{_WINDOW} ceil_mode count_include_pad", note="1D to 3D")
def _average_pool(call: NodeCall) -> Value:
    x = _image(call)
    stated, sides = _pool_sides(call, x)
    overhangs = any(side != own and side.dilation > 1 for side, own in zip(sides, stated, strict=True))
    if overhangs and call.attribute("count_include_pad", 0):
        # ONNX's own tests and ONNX Runtime divide such a window by different counts.
        raise UnsupportedError("count_include_pad is ambiguous where ceil_mode adds a dilated window")
    return _average(x, stated if call.attribute("count_include_pad", 0) else [layers.Side()] * len(sides), sides)


@converts("LpPool", attributes=f"{_WINDOW} ceil_mode p", note="1D to 3D")
def _lp_pool(call: NodeCall) -> Value:
    x = _image(call)
    _, sides = _pool_sides(call, x)
    count = float(math.prod(side.taps for side in sides))
    return n.lp_norm(x, call.attribute("p"), lambda powers: n.multiply(_average(powers, sides, sides), count))
