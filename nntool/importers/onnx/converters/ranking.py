"""Converts the operators that rank values: top-k and non-maximum suppression."""

import math
from collections.abc import Sequence

import numpy as np

from nntool.graph.building import Value, moves
from nntool.graph.building.builder import inverse
from nntool.graph.ops import NonMaxSuppressionParameters, TopKParameters
from nntool.graph.ops.layout import checked_axis
from nntool.importers.onnx.call import NodeCall
from nntool.importers.onnx.converters import numeric as n
from nntool.importers.onnx.converters.base import converts


@converts("TopK", attributes="axis k largest sorted", note="Constant k. Always sorted")
def _top_k(call: NodeCall) -> list[Value]:
    x, k = call.input(0), call.number(1, "k") if call.has_input(1) else call.attribute("k")
    axis = checked_axis(call.attribute("axis"), x.rank)
    order = [*(other for other in x.order if other != axis), axis]
    node = TopKParameters("", k=int(k), seeks_max=bool(call.attribute("largest", 1)))
    values, indexes = (moves.transpose(y, inverse(order)) for y in call.builder.add(node, moves.transpose(x, order)))
    return [values, n.cast(indexes, np.int64)]


@converts(
    "NonMaxSuppression",
    attributes="center_point_box",
    note="Constant count and thresholds. The result is padded to its largest length",
)
def _suppression(call: NodeCall) -> Value:
    boxes, scores = call.input(0), filled(call, call.input(1), -math.inf)
    if scores.rank != 3:
        raise call.invalid(f"its scores should have 3 axes, not the shape {scores.dim}")
    limit = min(call.number(2, "largest count"), scores.shape[2]) if call.has_input(2) else 0
    if limit <= 0:
        return call.builder.constant(np.empty((0, 3), np.int64))
    node = NonMaxSuppressionParameters(
        "",
        max_per_class=limit,
        rows=call.attribute("most_rows") or limit * math.prod(scores.shape[:2]),
        iou_threshold=call.number(3, "overlap threshold") if call.has_input(3) else 0,
        score_threshold=call.number(4, "score threshold") if call.has_input(4) else -math.inf,
        is_centred=bool(call.choice("center_point_box", (0, 1))),
        convention="onnx",
    )
    places, _, count = call.builder.add(node, boxes, scores)
    return coordinates(listed(call, places, count), scores.shape)


def filled(call: NodeCall, x: Value, stored: float) -> Value:
    """Returns a tensor in which, if it is a list, the rows past its count have one value."""
    builder = call.builder
    if x.source not in builder.lists.rows:
        return x
    return builder.value(builder.lists.filled(builder.tensor(x), stored, call.name))


def listed(call: NodeCall, places: Value, count: Value) -> Value:
    """Returns the list of the first `count` places."""
    builder = call.builder
    builder.lists.add_count(tensor := builder.tensor(count), places.size)
    shapes = builder.lists.sizes[tensor].values[:, np.newaxis]
    return builder.value(builder.lists.cut(builder.tensor(places), tensor, shapes, call.name))


def coordinates(places: Value, shape: Sequence[int]) -> Value:
    """Returns a row of int64 coordinates for each place in a flattened tensor."""
    result = moves.expand_dims(places, [1])
    if len(shape) > 1:
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        steps, sizes = (places.builder.constant(np.array(x, np.int32)) for x in (strides, shape))
        result = n.modulo(n.divide(result, steps), sizes)
    return n.cast(result, np.int64)
