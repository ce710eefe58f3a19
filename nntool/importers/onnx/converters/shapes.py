"""Converts the operators that move values: they reshape, cut, join, repeat, and read or write at indexes."""

import math

import numpy as np

from nntool.graph import Array
from nntool.graph.building import Value, expansions, moves
from nntool.graph.building.arithmetic import reduce
from nntool.graph.building.layers import channels_first
from nntool.graph.ops.layout import checked_axis
from nntool.graph.ops.reductions import GlobalMaxPoolParameters, GlobalSumPoolParameters
from nntool.importers.errors import check_scatter_work
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts, formulas
from nntool.importers.onnx.converters.constants import filled

_LARGEST_INTEGERS = (2**31 - 1, 2**63 - 1)

formulas({"Transpose": lambda x, *, perm: moves.transpose(x, perm)})
formulas({"Concat": lambda *parts, axis: moves.concatenate(parts, axis)})


@converts("Reshape", attributes="allowzero")
def _reshape(call: NodeCall) -> Value:
    x, sizes, keeps_zeros = call.input(0), call.integers(1, "shape"), call.attribute("allowzero")
    return moves.reshape(x, [size if size or keeps_zeros else x.shape[axis] for axis, size in enumerate(sizes)])


@converts("Flatten", attributes="axis")
def _flatten(call: NodeCall) -> Value:
    x, axis = call.input(0), call.attribute("axis")
    axis = axis if axis == x.rank else checked_axis(axis, x.rank)
    return moves.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze", attributes="axes")
def _squeeze(call: NodeCall) -> Value:
    return moves.squeeze(call.input(0), call.listed("axes", 1) or None)  # to onnxruntime, an empty list is no list


@converts("Unsqueeze", attributes="axes")
def _unsqueeze(call: NodeCall) -> Value:
    return moves.expand_dims(call.input(0), call.listed("axes", 1) or [])


@converts("Split", attributes="axis split num_outputs")
def _split(call: NodeCall) -> list[Value]:
    x, count = call.input(0), len(call.is_read)
    axis = checked_axis(call.attribute("axis"), x.rank)
    size, part = x.shape[axis], -(-x.shape[axis] // count)
    sizes = call.listed("split", 1) or [max(min(part, size - index * part), 0) for index in range(count)]
    if not len(sizes) == call.attribute("num_outputs", count) == count:
        raise call.invalid(f"it has {count} outputs, which is not the number of parts")
    return moves.split(x, sizes, axis)


@converts("Slice", attributes="starts ends axes")
def _slice(call: NodeCall) -> Value:
    x, starts, ends = call.input(0), call.listed("starts", 1) or [], call.listed("ends", 2) or []
    axes = moves.checked_axes(call.listed("axes", 3) or range(len(starts)), x.rank)
    slices, steps = [slice(None)] * x.rank, call.listed("steps", 4) or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise call.invalid("its starts, ends, axes and steps differ in number")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # To onnxruntime the largest integer is the far end, whichever way the slice goes.
        stop = None if end in _LARGEST_INTEGERS else end
        # Going backwards from before the first element, Python takes nothing and ONNX takes that element.
        slices[axis] = slice(max(start, -x.shape[axis]), stop, step)
    return moves.index(x, slices)


@converts("Pad", attributes="mode pads value", note="A negative size crops")
def _pad(call: NodeCall) -> Value:
    x, sizes, listed = call.input(0), call.listed("pads", 1) or [], call.listed("axes", 3)
    axes = moves.checked_axes(range(x.rank) if listed is None else listed, x.rank)
    if len(sizes) != 2 * len(axes):
        raise call.invalid(f"it has {len(sizes)} sizes for {len(axes)} axes")
    given = {axis: (sizes[place], sizes[place + len(axes)]) for place, axis in enumerate(axes)}
    pairs = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    mode = call.choice("mode", ("constant", "reflect", "edge", "wrap"))
    has_value = mode == "constant" and call.has_input(2) and call.input(2).size
    value = call.number(2, "value") if has_value else call.attribute("value", 0)
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    x = moves.index(x, [slice(max(-before, 0), min(after, 0) or None) for before, after in pairs])
    if not x.size and mode == "constant":
        return filled(call, shape, x.dtype.type(value))
    return moves.pad(x, tuple((max(before, 0), max(after, 0)) for before, after in pairs), mode, value or None)


@converts("Expand")
def _expand(call: NodeCall) -> Value:
    x = call.input(0)
    return expansions.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(call.integers(1, "shape"))))


@converts("Tile")
def _tile(call: NodeCall) -> Value:
    return expansions.tile(call.input(0), call.integers(1, "repeats"))


def _image(call: NodeCall) -> tuple[int, ...]:
    """Returns the input's four sizes, and the block's side."""
    if call.input(0).rank != 4 or call.attribute("blocksize") < 1:
        raise call.invalid("it needs four axes and a positive block size")
    return *call.input(0).shape, call.attribute("blocksize")


@converts("DepthToSpace", attributes="blocksize mode")
def _depth_to_space(call: NodeCall) -> Value:
    batch, channels, height, width, side = _image(call)
    depth, is_dcr = channels // side**2, call.choice("mode", ("DCR", "CRD"), "DCR") == "DCR"
    parts = (side, side, depth) if is_dcr else (depth, side, side)
    blocks = moves.reshape(call.input(0), [batch, *parts, height, width])
    # To channels-last, in which the next layer will want it stored.
    moved = moves.transpose(blocks, (0, 4, 1, 5, 2, 3) if is_dcr else (0, 4, 2, 5, 3, 1))
    return channels_first(moves.reshape(moved, [batch, height * side, width * side, depth]))


@converts("SpaceToDepth", attributes="blocksize mode")
def _space_to_depth(call: NodeCall) -> Value:
    batch, channels, height, width, side = _image(call)
    is_dcr = call.choice("mode", ("DCR", "CRD"), "DCR") == "DCR"
    blocks = moves.reshape(call.input(0), [batch, channels, height // side, side, width // side, side])
    moved = moves.transpose(blocks, (0, 2, 4, 3, 5, 1) if is_dcr else (0, 2, 4, 1, 3, 5))
    return channels_first(moves.reshape(moved, [batch, height // side, width // side, channels * side**2]))


def _from_start(call: NodeCall, indices: Value, sizes: Array | int) -> Value:
    """Counts indexes from the start, where ONNX's may count from the end. It uses int32: chips lack wider division."""
    if indices.dtype.kind != "i":
        raise call.invalid(f"its indexes are {indices.dtype}")
    if indices.constant is not None and np.any((indices.constant < -sizes) | (indices.constant >= sizes)):
        raise call.invalid("an index lies outside its axis")
    return n.modulo(n.cast(indices, np.int32), call.builder.constant(np.asarray(sizes, np.int32)))


def _numbered(call: NodeCall, x: Value) -> Array:
    """Returns each element's place in the flattened tensor."""
    call.builder.count_constant_work(x.size)
    return np.arange(x.size, dtype=np.int32).reshape(x.shape)


def _element_places(call: NodeCall) -> Value:
    """Returns places in the flattened data, for indexes along one axis that stand where the elements do."""
    x, indices = call.input(0), call.input(1)
    axis = checked_axis(call.attribute("axis"), x.rank)
    if indices.rank != x.rank:
        raise call.invalid("its data and indexes differ in rank")
    starts = _numbered(call, x)[*(slice(1 if other == axis else size) for other, size in enumerate(indices.shape))]
    offsets = n.scaled(_from_start(call, indices, x.shape[axis]), math.prod(x.shape[axis + 1 :]))
    return n.add(offsets, call.builder.constant(starts))


def _row_places(call: NodeCall, batch_axes: int) -> tuple[Value, int]:
    """Returns the rows that lists of coordinates name, and how many of the data's axes count rows."""
    x, indices = call.input(0), call.input(1)
    end = batch_axes + indices.shape[-1]
    if not 0 <= batch_axes < end <= x.rank:
        raise call.invalid(f"coordinates of {indices.shape[-1]} axes do not fit its data")
    strides = np.array([math.prod(x.shape[axis + 1 : end]) for axis in range(batch_axes, end)], np.int32)
    terms = n.multiply(_from_start(call, indices, np.array(x.shape[batch_axes:end])), call.builder.constant(strides))
    rows = reduce(GlobalSumPoolParameters, terms, [-1])
    if batch_axes:
        starts = np.arange(0, math.prod(x.shape[:end]), math.prod(x.shape[batch_axes:end]), dtype=np.int32)
        starts = starts.reshape(*x.shape[:batch_axes], *[1] * (rows.rank - batch_axes))
        rows = n.add(rows, call.builder.constant(starts))
    return rows, end


@converts("Gather", attributes="axis")
def _gather(call: NodeCall) -> Value:
    x, indices = call.all_inputs()
    axis = checked_axis(call.attribute("axis"), x.rank)
    return moves.take(x, indices if indices.constant is not None else _from_start(call, indices, x.shape[axis]), axis)


@converts("GatherElements", attributes="axis")
def _gather_elements(call: NodeCall) -> Value:
    return moves.take(moves.reshape(call.input(0), [-1]), _element_places(call), 0)


@converts("GatherND", attributes="batch_dims")
def _gather_nd(call: NodeCall) -> Value:
    rows, end = _row_places(call, call.attribute("batch_dims", 0))
    return moves.take(moves.reshape(call.input(0), [-1, *call.input(0).shape[end:]]), rows, 0)


@converts("ScatterND", "ScatterElements", "Scatter", attributes="axis", note="Slow with computed indexes")
def _scatter(call: NodeCall) -> Value:
    x, updates = call.input(0), call.input(2)
    if not call.input(1).size:
        return x
    places, end = _row_places(call, 0) if call.op_type == "ScatterND" else (_element_places(call), x.rank)
    count, row = math.prod(x.shape[:end]), x.shape[end:]
    if places.constant is not None and (box := _box(np.ravel(places.constant), x.shape[:end])):
        return moves.update_slice(x, moves.reshape(updates, [*box[1], *row]), [*box[0], *[0] * len(row)])
    both = moves.concatenate([moves.reshape(x, [count, *row]), moves.reshape(updates, [places.size, *row])], 0)
    call.builder.count_constant_work(count)
    return moves.reshape(moves.take(both, _sources(places, count), 0), x.shape)


def _sources(places: Value, count: int) -> Value:
    """Returns each row's own number, or `count` plus that of the last update that names it."""
    builder, rows, updates = places.builder, np.arange(count, dtype=np.int32), count + np.arange(places.size)
    if places.constant is not None:
        rows[np.ravel(places.constant)] = updates
        return builder.constant(rows)
    check_scatter_work(count * places.size)
    column = builder.constant(rows[:, np.newaxis])
    is_named = n.equal(column, moves.reshape(places, [1, -1]))
    return reduce(GlobalMaxPoolParameters, n.where(is_named, builder.constant(updates.astype(np.int32)), column), [1])


def _box(places: Array, shape: tuple[int, ...]) -> tuple[list[int], list[int]] | None:
    """Returns the start and the sizes of the slice that some places in a flattened tensor fill in order, if they do."""
    coordinates = np.array(np.unravel_index(places, shape))
    start, sizes = coordinates[:, 0], coordinates[:, -1] - coordinates[:, 0] + 1
    if sizes.min() < 1 or sizes.prod() != len(places):
        return None
    is_box = np.array_equal(coordinates - start[:, np.newaxis], np.indices(sizes.tolist()).reshape(len(sizes), -1))
    return (start.tolist(), sizes.tolist()) if is_box else None


@converts("Trilu", attributes="upper")
def _trilu(call: NodeCall) -> Value:
    x, diagonal = call.input(0), call.number(1, "diagonal") if call.has_input(1) else 0
    rows, columns = x.shape[-2:]
    call.builder.count_constant_work(rows * columns)
    above = np.arange(columns) - np.arange(rows)[:, None]
    return n.where(call.builder.constant(above >= diagonal if call.attribute("upper") else above <= diagonal), x, 0)


@converts("OneHot", attributes="axis")
def _one_hot(call: NodeCall) -> Value:
    indices, depth, values = n.cast(call.input(0), np.int64), int(call.number(1, "depth")), call.input(2)
    axis = checked_axis(call.attribute("axis"), indices.rank + 1)
    call.builder.count_constant_work(max(depth, 0))
    classes = call.builder.constant(np.arange(depth).reshape(depth, *[1] * (indices.rank - axis)))
    if call.opset >= 11:
        indices = n.where(n.less(indices, 0), n.add(indices, depth), indices)
    is_on = n.equal(moves.expand_dims(indices, [axis]), classes)
    return n.where(is_on, moves.index(values, [1]), moves.index(values, [0]))
