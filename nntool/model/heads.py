"""Finds a YOLO head among a model's outputs, and the units in which it counts.

Exporters differ in layout, in pixels or fractions of the image, and in probabilities or percent, and no file says
which. So the nodes after the last layers with weights are run on low, zero and high logits.
"""

from dataclasses import dataclass

import numpy as np

from nntool.errors import NNToolError
from nntool.graph import Array, NNGraph, Parameters, Tensor, ops
from nntool.graph.components import reached
from nntool.quantization.dequantize import float_twin, is_quantized

BOX_COLUMNS = 4
_SATURATING = 30.0  # a logit
_FULL_SCORES = (1.0, 100.0)
_SLACK = 0.02  # of the full score, for constants that were quantized
_COARSEST_STEP = 1 / 16  # of the full score
_LARGEST_FRACTION = 2.0  # a centre beyond it counts pixels
_PICKERS = (ops.ArgExtremeParameters, ops.TopKParameters, ops.NonMaxSuppressionParameters)
_LAYOUTS = "YOLOv5's head is 1 x N x (5+C), and YOLOv8's is 1 x (4+C) x N"


@dataclass(frozen=True)
class Head:
    """A Head is the tensor that has a box and its scores for each anchor."""

    output: ops.OutputParameters
    tensor: Tensor  # before any conversion to float
    axis: int  # along which an anchor's values lie
    has_objectness: bool
    classes: int
    full_score: float
    is_normalized: bool  # its boxes are fractions of the image


def find_head(G: NNGraph, has_objectness: bool, classes: int | None, full_score: float | None) -> Head:
    """Returns a graph's head, or says why it has none. A `full_score` that is given is not checked."""
    output = _head_output(G)
    dim, first_class = output.in_dims[0], BOX_COLUMNS + has_objectness
    found = f"{output.full_name} is {dim}"
    axes = sorted((axis for axis in (2, 1) if dim[axis] >= first_class + (classes or 1)), key=lambda axis: dim[axis])
    responses = _responses(G, output.name)
    is_checked = full_score is None
    if responses is not None and is_checked:
        end = classes and first_class + classes
        fulls = {axis: _full_score(np.moveaxis(responses, axis, 2)[..., BOX_COLUMNS:end]) for axis in axes}
        if axes and not any(fulls.values()):
            raise NNToolError(
                f"{found}, but not all that follows its boxes is a probability. {_LAYOUTS}, after the sigmoid. "
                "If masks or keypoints follow the classes, give their number, as in nc=80"
            )
        axes = [axis for axis in axes if fulls[axis]]
        full_score = fulls[axes[0]] if axes else None
    if not axes or (has_objectness and axes[0] == 1):
        advice = ": try yolov8, which YOLOv5u models need too" if axes else ""
        raise NNToolError(f"{found}, but {_LAYOUTS}{advice}")
    axis, full_score, is_normalized = axes[0], full_score or 1.0, False
    if responses is not None:
        centres = np.moveaxis(responses, axis, 2)[1, :, :2]
        if is_checked and not centres.any():
            raise NNToolError(f"the boxes of {output.full_name} lack their grid: export the model with its decoding")
        if not has_objectness and axis == 2 and 1 < len(np.unique(centres, axis=0)) <= len(centres) / 2:
            raise NNToolError(f"{found}, with several anchors in each cell, as YOLOv5 has: try yolov5")
        is_normalized = bool(0 < centres.max() <= _LARGEST_FRACTION)
    tensor = _before_conversion(G, G.in_edges(output)[0].tensor)
    return Head(output, tensor, axis, has_objectness, classes or dim[axis] - first_class, full_score, is_normalized)


def _head_output(G: NNGraph) -> ops.OutputParameters:
    outputs = G.output_nodes()
    heads = [node for node in outputs if node.in_dims[0].rank == 3 and node.in_dims[0][0] == 1]
    if len(heads) != 1:
        shapes = ", ".join(str(node.in_dims[0]) for node in outputs)
        raise NNToolError(f"{G.name} gives {shapes}, but one output must have all boxes of one image: {_LAYOUTS}")
    return heads[0]


def _responses(G: NNGraph, output_name: str) -> Array | None:
    """Returns the head for low, zero and high logits, or None if it is only passed through from an input."""
    G = float_twin(G)

    def sources(node: Parameters) -> list[Parameters]:
        return [] if _gives_logits(node) else [edge.from_node for edge in G.in_edges(node)]

    tail = reached([G[output_name]], sources)
    if not any(node.is_operator and not isinstance(node, ops.MoveParameters | ops.QuantizeParameters) for node in tail):
        return None
    if picker := next((node for node in G.nodes(_PICKERS) if node in tail), None):
        raise NNToolError(f"{G.name} picks its own classes or boxes, with {picker.name}: export its raw head")
    heads = []
    for logit in (-_SATURATING, 0, _SATURATING):
        values: dict[Parameters, list[Array]] = {}
        for node in filter(tail.__contains__, G):
            if _gives_logits(node):
                values[node] = [np.full(dim.shape, logit, np.float32) for dim in node.out_dims]
            else:
                with np.errstate(all="ignore"):
                    values[node] = node.execute([values[edge.from_node][edge.from_idx] for edge in G.in_edges(node)])
        heads += values[G[output_name]]
    return np.concatenate(heads)


def _gives_logits(node: Parameters) -> bool:
    return isinstance(node, ops.InputParameters | ops.OpaqueParameters) or node.compute_load() > 0


def _full_score(scores: Array) -> float | None:
    """Returns what the scores count up to, or None if they are no probabilities."""
    lowest, highest = scores.min(), scores.max(axis=0)
    fitting = (full for full in _FULL_SCORES if np.allclose(highest, full, rtol=_SLACK) and lowest >= -_SLACK * full)
    return next(fitting, None)


def _before_conversion(G: NNGraph, tensor: Tensor) -> Tensor:
    node = tensor[0]
    is_conversion = isinstance(node, ops.QuantizeParameters) and node.is_float and is_quantized(node.in_qs[0])
    return G.in_edges(node)[0].tensor if is_conversion else tensor


def require_fine_scores(G: NNGraph) -> None:
    """Refuses a detector whose scores share a scale that suits only the boxes."""
    for node in G.nodes(ops.YoloDetectorParameters):
        source, index = _before_conversion(G, G.in_edges(node)[1].tensor)
        if is_quantized(qtype := source.out_qs[index]) and qtype.tensor_scale > _COARSEST_STEP * node.full_score:
            raise NNToolError(
                f"the scores were lost when they were quantized with the boxes, in steps of {qtype.tensor_scale:.3g}: "
                "give the float model, with --calibrate"
            )
