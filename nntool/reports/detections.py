"""Prints a detector's settings, and the boxes that it found."""

from collections.abc import Sequence
from typing import NamedTuple

from nntool.display import counted
from nntool.graph import Array, NNGraph, ops
from nntool.reports.outputs import MAX_SAMPLES


class DetectorOutputs(NamedTuple):
    """DetectorOutputs says which of a model's outputs are one detector's boxes, classes, scores and count."""

    node: ops.DetectorParameters
    places: list[int]


def detector_outputs(G: NNGraph) -> list[DetectorOutputs]:
    """Returns the detectors all of whose results are outputs."""
    places = {G.in_edges(node)[0].tensor: place for place, node in enumerate(G.output_nodes())}
    return [
        DetectorOutputs(node, [places[node, index] for index in range(len(node.out_dims))])
        for node in G.nodes(ops.DetectorParameters)
        if all((node, index) in places for index in range(len(node.out_dims)))
    ]


def detections_text(detector: DetectorOutputs, outputs: Sequence[Array]) -> str:
    """Returns a row for each detection. Each of the model's outputs has a leading sample axis."""
    boxes, classes, scores, counts = (outputs[place] for place in detector.places)
    lines = []
    for sample, count in enumerate(counts.ravel()[:MAX_SAMPLES].astype(int)):
        lines.append(f"sample {sample}, " * (len(counts) > 1) + counted(int(count), "detection"))
        if count:
            lines.append(f"  class  score{'top':>9}{'left':>9}{'bottom':>9}{'right':>9}")
        for row in detector.node.filled_rows(count):
            corners = "".join(f" {corner:8.3f}" for corner in boxes[sample, 0, row])
            lines.append(f"{classes[sample, 0, row]:7.0f}{scores[sample, 0, row]:7.3f}{corners}")
    return "\n".join(lines)


def detector_text(G: NNGraph) -> str:
    """Words how a YOLO head is read, and what comes of it."""
    node = G.nodes(ops.YoloDetectorParameters)[0]
    given, classes = node.parameters, f"{node.classes:,} class{'es' * (node.classes > 1)}"
    units = "fractions of the image" if node.has_relative_boxes else "the head's own units"
    return (
        f"{node.name} reads {node.in_dims[0][1]:,} anchors of {classes}, with scores up to {node.full_score:g}. "
        f"It keeps up to {given['max_detections']:,} boxes that score over {given['nms_score_threshold']:g} "
        f"and overlap by at most {given['nms_iou_threshold']:g}.\n"
        f"The outputs are boxes (top, left, bottom and right, in {units}), classes, scores (0 to 1) and their count."
    )
