"""Converts the StableHLO operators that the converter leaves in a file where it finds no builtin for them."""

import math

import numpy as np

from nntool.graph import Array, ops
from nntool.graph.building import Value, layers, moves
from nntool.graph.building.arithmetic import elementwise
from nntool.graph.parameters import MAX_RANK, check_size
from nntool.importers.errors import UnsupportedError
from nntool.importers.tflite.call import FlowCall, OperatorCall
from nntool.importers.tflite.composition import composed
from nntool.importers.tflite.converters.base import Flow, Uint8, converts
from nntool.importers.tflite.tensors import Operand


@converts("STABLEHLO_COMPOSITE", note="Runs the decomposition in the file", uint8=Uint8.STORED, kind=Flow)
def _composite(call: FlowCall) -> list[Operand]:
    return call.importer.run_subgraph(call, call.option("DecompositionSubgraphIndex"), call.all_inputs())


def _listed(call: OperatorCall, name: str) -> list[int]:
    """Returns an option that is a list, cut short just past a pair for each axis."""
    return [*map(int, call.option(f"{name}AsNumpy")[: 2 * MAX_RANK + 1])] if call.option(f"{name}Length") else []


def _for_each_axis(call: OperatorCall, name: str, default: int, each: int = 1) -> list[int]:
    count = each * call.input(0).dim.rank
    if len(numbers := _listed(call, name) or [default] * count) != count:
        raise call.invalid(f"its option {name} should have {count} numbers")
    return numbers


def _scalar(call: OperatorCall, index: int, role: str) -> Array:
    if (value := call.array(index, role)).size != 1 or call.input(index).qtype != call.input(0).qtype:
        raise call.invalid(f"the {role} should be one number of the input's type")
    return value.reshape(())


def _reducer(call: FlowCall) -> str:
    """Returns the one operator that the body applies to its two arguments; nothing if it does anything else."""
    body = call.importer.called_subgraph(call, call.option("BodySubgraphIndex"), 2)
    match body.operators:
        case [only] if sorted(only.inputs) == sorted(body.inputs) and only.outputs == body.outputs:
            return "" if only.options.get("FusedActivationFunction") else only.opcode.removeprefix("STABLEHLO_")
    return ""


@converts("STABLEHLO_REDUCE_WINDOW", note="A float sum or maximum, on any axes", uint8=Uint8.STORED, kind=Flow)
def _reduce_window(call: FlowCall) -> list[Operand]:
    data = call.importer.plain(call.input(0))
    if len(call.inputs) != 2 or data.qtype.dtype != np.float32:
        raise UnsupportedError("it must reduce one float32 tensor")
    start, reducer = _scalar(call, 1, "initial value"), _reducer(call)
    is_sum = reducer == "ADD" and start == 0
    if not is_sum and not (reducer == "MAXIMUM" and start <= np.finfo(np.float32).min):
        raise UnsupportedError("it must be a sum from 0, or a maximum from minus infinity")
    padding = _for_each_axis(call, "Padding", 0, each=2)
    if min(padding, default=0) < 0 or set(_for_each_axis(call, "BaseDilations", 1)) - {1}:
        raise UnsupportedError("negative padding and a dilated input are not supported")
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    steps = [_for_each_axis(call, f"Window{name}", 1) for name in ("Dimensions", "Strides", "Dilations")]

    def build(x: Value) -> Value:
        if not is_sum:
            return _pooled(ops.MaxPoolParameters, x, steps, pairs)
        mean = _pooled(ops.AveragePoolParameters, moves.pad(x, tuple(pairs)), steps, [])
        return elementwise(ops.MatrixMulParameters(""), mean, math.prod(steps[0]))

    return composed(call, build, data)


def _pooled(kind: type[ops.PoolingParameters], x: Value, steps: list[list[int]], pairs: list[tuple[int, int]]) -> Value:
    """Pools with the axes before the window's as the batch, and those after them as channels."""
    taps, strides, dilations = steps
    sides = layers.window_sides(moves.expand_dims(x, (0, -1)), taps, strides, dilations, pairs)
    if not (axes := [axis for axis, side in enumerate(sides) if side != layers.Side()]):
        return x
    first, end = axes[0], axes[-1] + 1
    before, after = x.shape[:first], x.shape[end:]
    image = moves.reshape(x, (math.prod(before), *x.shape[first:end], math.prod(after)))
    result = layers.pool(kind, image, sides[first:end])
    return moves.reshape(result, (*before, *result.shape[1:-1], *after))


@converts("STABLEHLO_PAD", note="Constant value; any padding before, between and after", uint8=Uint8.EITHER)
def _pad(call: OperatorCall) -> list[Operand]:
    value = _scalar(call, 1, "pad value").item()
    lows, highs, gaps = (
        _for_each_axis(call, name, 0) for name in ("EdgePaddingLow", "EdgePaddingHigh", "InteriorPadding")
    )

    def build(x: Value) -> Value:
        sizes = zip(x.shape, lows, highs, gaps, strict=True)
        shape = [low + size + (size - 1) * gap + high for size, low, high, gap in sizes]
        check_size(shape)
        for axis, gap in enumerate(gaps):
            before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
            if gap:
                rows = moves.reshape(x, (math.prod(before) * size, 1, math.prod(after)))
                x = moves.reshape(moves.pad(rows, ((0, 0), (0, gap), (0, 0)), value=value), (*before, -1, *after))
        edges = tuple((max(low, 0), max(high - gap, 0)) for low, high, gap in zip(lows, highs, gaps, strict=True))
        kept = [slice(max(-low, 0), max(-low, 0) + size) for low, size in zip(lows, shape, strict=True)]
        return moves.index(moves.pad(x, edges, value=value), kept)

    return composed(call, build, call.input(0))


@converts("STABLEHLO_SCATTER", note="Overwrites at constant indices", uint8=Uint8.STORED, kind=Flow)
def _scatter(call: FlowCall) -> list[Operand]:
    """Each output is gathered from the input's and the updates' values, laid end to end."""
    body = call.importer.called_subgraph(call, call.option("UpdateComputationSubgraphIndex"), 2)
    if len(call.inputs) != 3 or body.operators or body.outputs != body.inputs[1:]:
        raise UnsupportedError("it must overwrite the values of one tensor")
    whole, updates = (call.importer.plain(call.input(index)) for index in (0, 2))
    if whole.qtype != updates.qtype:
        raise UnsupportedError("the updates must have the input's type and scale")
    indices, size = call.array(1, "indices"), whole.dim.size()
    call.importer.assembly.totals.fold(call.name, size + updates.dim.size())
    try:
        places = _scattered_places(call, indices, whole.dim.shape, updates.dim.shape).ravel()
    except (IndexError, OverflowError, TypeError, ValueError):
        raise call.invalid("its options do not fit the shapes of its inputs") from None
    sources = np.arange(size + 1, dtype=np.int32)
    sources[places] = size + np.arange(places.size)

    def build(*parts: Value) -> Value:
        values = moves.concatenate([moves.reshape(part, (-1,)) for part in parts], 0)
        return moves.reshape(moves.take(values, values.builder.constant(sources[:size]), 0), whole.dim.shape)

    return composed(call, build, whole, updates)


def _scattered_places(call: OperatorCall, indices: Array, shape: list[int], update_shape: list[int]) -> Array:
    """Returns where each update lies in the flattened output: just past its end, if it lies outside."""
    window_axes, inserted, indexed = (
        _listed(call, name) for name in ("UpdateWindowDims", "InsertedWindowDims", "ScatterDimsToOperandDims")
    )
    vector_axis = call.option("IndexVectorDim")
    starts = np.moveaxis(indices[..., np.newaxis] if vector_axis == indices.ndim else indices, vector_axis, 0)
    grid = np.indices(update_shape, sparse=True)
    batch = tuple(positions for axis, positions in enumerate(grid) if axis not in window_axes)
    coordinates = [np.zeros([1] * len(update_shape), np.int64) for _ in shape]
    spanned = (axis for axis in range(len(shape)) if axis not in inserted)
    for axis, window_axis in zip(spanned, window_axes, strict=True):
        coordinates[axis] = grid[window_axis]
    for axis, start in zip(indexed, starts, strict=True):
        coordinates[axis] = coordinates[axis] + start[batch]
    places, is_outside = np.zeros(update_shape, np.int64), np.zeros(update_shape, bool)
    for positions, size in zip(coordinates, shape, strict=True):
        np.add(places * size, positions, out=places)
        is_outside |= (positions < 0) | (positions >= size)
    return np.where(is_outside, math.prod(shape), places)
