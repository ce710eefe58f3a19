"""Converts the operators that rank values: top-k and non-maximum suppression."""

import numpy as np

from nntool.graph.building import Value, moves
from nntool.graph.building.builder import inverse
from nntool.graph.ops import TopKParameters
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
