"""Passes over detectors."""

from collections.abc import Callable

import numpy as np

from nntool.graph.nngraph import NNGraph, Tensor
from nntool.graph.ops import ReshapeParameters, UnaryParameters
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.graph.parameters import Parameters
from nntool.graph.passes.rewrite import Passes, rewrite
from nntool.graph.qtype import Array, QType, ascending_values


def fold_into_detectors(G: NNGraph) -> bool:
    """Let a detector read 8-bit tensors in place of their conversions, and of a rising function of its scores."""

    def fold(node: Parameters) -> bool:
        if not isinstance(node, SSDDetectorParameters):
            return False
        offsets = _fold(G, node, 0, node.in_qs[0].dequantize, _is_conversion)
        scores = _fold(G, node, 1, node.real_scores, _never_falls)
        if scores is not None:
            node.score_table = tuple(scores.tolist())
        return offsets is not None or scores is not None

    return rewrite(G, fold)


def _is_conversion(qtype: QType, table: Array) -> bool:
    return np.array_equal(table, qtype.dequantize(ascending_values(qtype)))


def _never_falls(_: QType, table: Array) -> bool:
    return bool(np.all(table[:-1] <= table[1:]))


def _fold(
    G: NNGraph, node: Parameters, index: int, real: Callable[[Array], Array], accepts: Callable[[QType, Array], bool]
) -> Array | None:
    """Connect an input to the earliest 8-bit tensor that decides it acceptably. Gives the real value of each byte."""
    edge = G.in_edges(node)[index]
    found: tuple[Tensor, Array] | None = None
    functions: list[Parameters] = []
    step = edge.from_node
    while isinstance(step, UnaryParameters | ReshapeParameters):
        before, qtype = G.in_edges(step)[0], step.in_qs[0]
        if isinstance(step, UnaryParameters):
            functions.insert(0, step)
            if qtype.dtype.name in ("int8", "uint8"):
                table = real(_through(functions, ascending_values(qtype)))
                found = (before.tensor, table) if accepts(qtype, table) else found
        elif step.in_qs != step.out_qs:
            break
        step = before.from_node
    if found is None:
        return None

    (source, output), table = found
    G.reconnect(edge, (source, output))
    if source.out_dims[output].shape != (shape := node.in_dims[index].shape):
        name = G.unique_name(f"{node.name}_{node.input_role(index)}")
        G.insert_node_before(ReshapeParameters(name, shape=tuple(shape)), node, index)
    return table


def _through(functions: list[Parameters], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for function in functions:
            (values,) = function.execute([values])
    return values


PASSES: Passes = {"fold_into_detectors": fold_into_detectors}
