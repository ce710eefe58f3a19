"""Appends a detector to the raw head of a YOLO model, as the SPEC of `--detect` describes it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nntool.audio.fields import Fields, one_of
from nntool.errors import NNToolError
from nntool.graph import NNGraph, Tensor, ops
from nntool.graph.columns import split_columns, with_axis_last
from nntool.graph.history import append
from nntool.graph.parameters import MAX_ELEMENTS
from nntool.graph.passes.rewrite import remove_unread
from nntool.model.changes import restructure
from nntool.model.heads import BOX_COLUMNS, Head, find_head, require_fine_scores
from nntool.model.quantizing import requantized
from nntool.model.recipe import Recipe
from nntool.quantization.origin import Origin, tensor_key
from nntool.samples.pixels import picture_shape
from nntool.samples.sources import naming

# Each field, with what Ultralytics' other tools and an SSD's parameters call it.
_NAMES = {
    "conf": ("conf_thres", "nms_score_threshold"),
    "iou": ("iou_thres", "nms_iou_threshold"),
    "max_det": ("max_detections",),
    "max_nms": ("max_bb_before_nms",),
    "agnostic_nms": ("agnostic",),
    "nc": ("num_classes",),
    "full_score": (),
}
_IOU_THRESHOLDS = {"yolov5": 0.45, "yolov8": 0.7}
_SCORE_THRESHOLD = 0.25
_MAX_DETECTIONS = 100  # each takes 56 bytes of L1, which is too much for Ultralytics' 300 and 1,000
_OUTPUT_NAMES = ("boxes", "classes", "scores", "count")


def add_detector(recipe: Recipe, spec: str, keywords: Mapping[str, object]) -> Recipe:
    """Replaces the head among the outputs with detections. If it has been, this sets the thresholds and counts anew."""
    if not isinstance(spec, str):
        raise NNToolError(f"a detector is named by a text, such as 'yolov8,conf=0.4', not {spec!r}")
    spec += "".join(f",{name}={value}" for name, value in keywords.items() if value is not None)
    with naming(f"--detect {spec}"):
        family, *items = spec.lower().replace(":", ",").strip(", ").split(",")
        family, fields = one_of(family.strip(), _IOU_THRESHOLDS, "a kind of head"), Fields(items, _NAMES)
        parameters, has_objectness = _parameters(fields, family), family == "yolov5"
        if recipe.source.nodes(ops.DetectorParameters):
            return restructure(recipe, lambda G: _reset(G, has_objectness, parameters, fields))
        classes = fields.whole("nc", None, 1, MAX_ELEMENTS) if "nc" in fields else None
        full_score = fields.number("full_score", None, 2**-20, 2**20) if "full_score" in fields else None
        G = recipe.source.copy()
        head = find_head(G, has_objectness, classes, full_score)
        _append_detector(G, head, parameters, may_split=not recipe.is_quantized)
        interface = replace(recipe.interface, orders=_of_inputs(G, recipe.interface.orders))
        if recipe.origin:
            recipe = requantized(replace(recipe, origin=_with_graph(recipe.origin, G), interface=interface))
        else:
            recipe = replace(recipe, network=G, interface=interface)
        require_fine_scores(recipe.network)
    return replace(recipe, observations=None)


def _reset(G: NNGraph, has_objectness: bool, parameters: dict[str, Any], fields: Fields) -> None:
    for node in G.nodes(ops.DetectorParameters):
        if not isinstance(node, ops.YoloDetectorParameters):
            raise NNToolError(f"{G.name} already ends in an SSD's detector, whose thresholds ssd_setter changes")
        if node.has_objectness != has_objectness or fields.unasked():
            raise NNToolError(f"the head of {G.name} has been decoded: to read it otherwise, open the model again")
        node.parameters = parameters
    G.add_dimensions()


def _parameters(fields: Fields, family: str) -> dict[str, Any]:
    return {
        "nms_score_threshold": fields.number("conf", _SCORE_THRESHOLD, 0, 1),
        "nms_iou_threshold": fields.number("iou", _IOU_THRESHOLDS[family], 0.001, 1),
        "max_detections": fields.whole("max_det", _MAX_DETECTIONS, 1, MAX_ELEMENTS // BOX_COLUMNS),
        "max_bb_before_nms": fields.whole("max_nms", None, 1, MAX_ELEMENTS) if "max_nms" in fields else None,
        "agnostic_nms": fields.flag("agnostic_nms", False),
    }


def _append_detector(G: NNGraph, head: Head, parameters: dict[str, Any], *, may_split: bool) -> None:
    """Before quantization, boxes and scores are taken from before they are joined, so each gets a scale of its own."""
    before = set(G.nodes())
    source = G.in_edges(head.output)[0].from_node
    parts = split_columns(G, head.tensor, head.axis, BOX_COLUMNS) if may_split else None
    inputs = [with_axis_last(G, part, head.axis) for part in parts or [head.tensor]]
    node = ops.YoloDetectorParameters(
        "detector",
        parameters=parameters,
        class_count=head.classes,
        has_objectness=head.has_objectness,
        first_score=0 if parts else BOX_COLUMNS,
        full_score=head.full_score,
        image_size=(1.0, 1.0) if head.is_normalized else _image_size(G),
    )
    append(G, node, inputs[0], inputs[-1])
    G.remove(head.output)
    remove_unread(G, [source, *(added for added in G.nodes() if added not in before and added is not node)])
    _put_first(G, [(node, index) for index in range(len(_OUTPUT_NAMES))])
    G.add_dimensions()


def _image_size(G: NNGraph) -> tuple[float, float] | None:
    shapes = (node.dims.shape for node in G.input_nodes() if not node.is_state)
    pictures = [picture for shape in shapes if (len(shape) == 4 or shape[0] > 1) and (picture := picture_shape(shape))]
    return (float(pictures[0].height), float(pictures[0].width)) if pictures else None


def _put_first(G: NNGraph, tensors: list[Tensor]) -> None:
    """Makes the tensors the first outputs, and numbers the model's others after them."""
    others = [(node.own_name, G.in_edges(node)[0].tensor) for node in G.output_nodes()]
    for node in G.output_nodes():
        G.remove(node)
    for number, (own_name, tensor) in enumerate([*zip(_OUTPUT_NAMES, tensors, strict=True), *others], 1):
        output = G.add_output(G.unique_name(f"output_{number}"))
        output.own_name = own_name
        G.connect(tensor, output)


def _of_inputs(G: NNGraph, orders: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    return {node.name: orders[node.name] for node in G.input_nodes() if node.name in orders}


def _with_graph(origin: Origin, G: NNGraph) -> Origin:
    """Lets a new move take the type of what it reads, and drops the options of nodes that are gone."""
    moves = {tensor_key(node.name): (0.0, 0.0) for node in G.nodes(ops.MoveParameters)}
    ranges = origin.calibration.ranges | {"minmax": moves | origin.calibration.ranges["minmax"]}
    options = {name: own for name, own in origin.node_options.items() if name in G}
    return replace(origin, graph=G, calibration=replace(origin.calibration, ranges=ranges), node_options=options)
