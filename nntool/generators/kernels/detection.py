"""The arguments of a detector's kernels."""

from dataclasses import replace

from nntool.generators.c_syntax import Field, Symbol
from nntool.generators.kernels.base import KernelCall, describes, length_fields
from nntool.generators.kernels.loops import top_byte
from nntool.graph.ops.detection import SCALE_KEYS, SSDDetectorParameters
from nntool.tiler.plan import Call
from nntool.tiler.primitives.detection import Detect, Rank


@describes
def _rank(primitive: Rank, call: Call) -> KernelCall:
    fields = {"scores": _scores(primitive.node, call), "output": call.views["output"], **length_fields(call, "anchor")}
    scores = primitive.node.in_qs[1]
    inner_loop = None if scores.is_float else top_byte(scores.dtype.name)
    return KernelCall("nn_rank", "nn_rank_args", ("detect_rank.h",), fields, inner_loop)


@describes
def _detect(primitive: Detect, call: Call) -> KernelCall:
    node, parameters = primitive.node, primitive.node.parameters
    assert call.scratch
    fields: dict[str, Field] = {
        "scores": _scores(node, call),
        "boxes": _boxes(node, call),
        **{name: view for name, view in call.views.items() if name.startswith(("best", "output"))},
        "scratch": call.scratch,
        "anchors": primitive.anchors,
        "blocks": primitive.blocks,
        "block_size": primitive.block_size,
        "is_regular": node.is_regular,
        "max_candidates": int(parameters["max_bb_before_nms"] or node.in_dims[1].size()),
        "max_detections": int(parameters["max_detections"]),
        "group_limit": node.group_limit,
        "rows_per_detection": node.rows_per_detection,
        "rows": int(node.out_dims[1].size()),
        "least_key": primitive.least_key,
        "iou_threshold": float(parameters["nms_iou_threshold"]),
    }
    return KernelCall("nn_detect", "nn_detect_args", ("detect.h",), fields)


def _scores(node: SSDDetectorParameters, call: Call) -> Field:
    view, dtype, columns = call.views["scores"], node.in_qs[1].dtype, node.in_dims[1][-1]
    return {
        "data": replace(view, offset=view.offset + (columns - node.classes) * dtype.itemsize),
        "table": call.views.get("table", Symbol("NULL")),
        "type": Symbol(f"NN_STORED_{dtype}"),
        "classes": node.classes,
        "stride": columns * dtype.itemsize,
    }


def _boxes(node: SSDDetectorParameters, call: Call) -> Field:
    offsets, _, anchors = node.in_qs
    return {
        **{name: view for name, view in call.views.items() if name.endswith(("offsets", "anchors", "_table"))},
        "offsets_stride": node.in_dims[0][-1] * offsets.dtype.itemsize,
        "anchor_type": Symbol(f"NN_STORED_{anchors.dtype}"),
        "anchor_zero_point": anchors.tensor_zero_point,
        "anchor_scale": anchors.tensor_scale,
        "factor": Symbol("nn_float_factor" if offsets.is_float else "nn_byte_factor"),
        **(dict(zip(SCALE_KEYS, node.box_scales.tolist(), strict=True)) if offsets.is_float else {}),
    }
