"""Defines a detector's last step: a pass over all scores, then non-maximum suppression. See detect.h."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.detection import SCALE_KEYS, DetectorParameters, SSDDetectorParameters
from nntool.graph.ops.yolo import YoloDetectorParameters
from nntool.kernels.base import CCall, CKernel, Field, Fields, Symbol, fastest
from nntool.kernels.shared.microkernels import TOP_BYTE
from nntool.kernels.shared.vectors import has_vectors
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import (
    WORD,
    Axis,
    Buffer,
    Kernel,
    Operand,
    Sizes,
    Tile,
    ceil_div,
    dense_extents,
    dense_operand,
    whole_operand,
)
from nntool.tiler.plan import Call

_BYTES = np.arange(256, dtype=np.uint8)
_MAX_BLOCKS = 256  # bounds the tournament's memory
_LEAST_BLOCK_SIZE = 8
_CANDIDATE_BYTES, _DETECTION_BYTES = 3 * WORD, 8 * WORD


@dataclass(frozen=True, eq=False, kw_only=True)
class Rank(CKernel):
    """A Rank finds each anchor's best score."""

    node: SSDDetectorParameters

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        return _rank_cycles(self.node, tile, budget, self.node.classes)

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields = {"scores": _scores(self.node, call), "output": call.views["output"], **call.lengths("anchor")}
        scores = self.node.in_qs[1]
        loops = {"top": fastest(TOP_BYTE, budget)} if scores.dtype.itemsize == 1 else {}
        return CCall("nn_rank", "nn_rank_args", ("detect_rank.h",), fields, loops, {"type": scores.dtype.name})


@dataclass(frozen=True, eq=False, kw_only=True)
class Suppression(CKernel):
    """A Suppression decodes and suppresses boxes. It reads few of its inputs, so they stay where they are."""

    node: DetectorParameters

    @property
    def anchors(self) -> int:
        return self.node.in_dims[1][-2]

    @property
    def block_size(self) -> int:
        """Returns the anchors in one block of the tournament."""
        return int(max(ceil_div(self.anchors, _MAX_BLOCKS), _LEAST_BLOCK_SIZE))

    @property
    def blocks(self) -> int:
        return int(ceil_div(self.anchors, self.block_size))

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        state = 3 * WORD + cores * (_DETECTION_BYTES + 2 * WORD)
        return state + 2 * self.blocks * _CANDIDATE_BYTES + self.node.parameters["max_detections"] * _DETECTION_BYTES

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        """Supposes that one candidate in three survives."""
        candidates = 3 * self.node.parameters["max_detections"]
        return 20 * self.anchors // budget.cores + candidates * (1100 + 800 // budget.cores)

    def suppression_fields(self, call: Call, least_score: Array) -> Fields:
        """Returns the fields of nn_detect_args that do not depend on how boxes and scores are stored."""
        node, parameters = self.node, self.node.parameters
        return {
            **{name: view for name, view in call.views.items() if name.startswith(("best", "output"))},
            "scratch": call.scratch,
            "anchors": self.anchors,
            "blocks": self.blocks,
            "block_size": self.block_size,
            "is_regular": node.is_regular,
            "max_candidates": int(parameters["max_bb_before_nms"] or node.in_dims[1].size()),
            "max_detections": int(parameters["max_detections"]),
            "group_limit": node.group_limit,
            "rows_per_detection": node.rows_per_detection,
            "rows": int(node.out_dims[1].size()),
            "least_key": int(_keys(least_score)),
            "iou_threshold": float(parameters["nms_iou_threshold"]),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Detect(Suppression):
    """A Detect decodes and suppresses an SSD's boxes."""

    node: SSDDetectorParameters

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        shared = self.suppression_fields(call, np.array(node.parameters["nms_score_threshold"], np.float32))
        fields = {"scores": _scores(node, call), "boxes": _boxes(node, call), **shared}
        return CCall("nn_detect", "nn_detect_args", ("detect.h",), fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class YoloRank(CKernel):
    """A YoloRank scores each anchor of a YOLO head."""

    node: YoloDetectorParameters

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        """Supposes that few anchors pass the gate."""
        return _rank_cycles(self.node, tile, budget, 0 if self.node.has_objectness else self.node.classes)

    def describe(self, call: Call, budget: Budget) -> CCall:
        node, scores = self.node, self.node.in_qs[1]
        fields = {
            "scores": _columns(node, call, 1, node.first_class, node.classes),
            "output": call.views["output"],
            **call.lengths("anchor"),
            "has_objectness": node.has_objectness,
            "gate_key": int(_keys(node.gate)),
            "divisor": float(node.score_divisor),
        }
        loops = {"top": fastest(TOP_BYTE, budget)} if scores.dtype.itemsize == 1 else {}
        return CCall(
            "nn_yolo_rank", "nn_yolo_rank_args", ("detect_yolo.h",), fields, loops, {"type": scores.dtype.name}
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class YoloDetect(Suppression):
    """A YoloDetect decodes and suppresses a YOLO head's boxes."""

    node: YoloDetectorParameters

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        scores = _columns(node, call, 1, node.first_class, node.classes)
        fields: Fields = {
            "detect": {"scores": scores, **self.suppression_fields(call, node.least_score)},
            "boxes": _columns(node, call, 0, 0, 4),
            "is_agnostic": bool(node.parameters["agnostic_nms"]),
            **dict(zip(("height", "width"), map(float, node.sides), strict=True)),
        }
        return CCall("nn_detect_yolo", "nn_yolo_args", ("detect_yolo.h",), fields)


@lowers(SSDDetectorParameters)
def lower_detector(node: SSDDetectorParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a detector to a `Rank` and a `Detect`, with tables that stand for quantized scores and offsets."""
    offsets_q, factors = node.in_qs[0], {}
    if not offsets_q.is_float:
        columns = node.box_factors(_BYTES.view(offsets_q.dtype).repeat(4).reshape(-1, 4)).T
        factors = {f"{name}_table": column for name, column in zip("yxhw", columns, strict=True)}
    return _kernels(node, tensors, Rank, Detect, factors)


@lowers(YoloDetectorParameters)
def lower_yolo_detector(node: YoloDetectorParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a detector to a `YoloRank` and a `YoloDetect`, with a table for each input of bytes."""
    boxes_q = node.in_qs[0]
    tables = (
        {"boxes_keys": _keys(boxes_q.dequantize(_BYTES.view(boxes_q.dtype)))} if boxes_q.dtype.itemsize == 1 else {}
    )
    return _kernels(node, tensors, YoloRank, YoloDetect, tables)


def _kernels(
    node: DetectorParameters,
    tensors: Tensors,
    rank: Callable[..., Kernel],
    detect: Callable[..., Kernel],
    values: dict[str, Array],
) -> list[Kernel]:
    """Returns the pass over the scores and the suppression, with their operands. `values` are the boxes' tables."""
    anchors, item = node.in_dims[1][-2], node.in_qs[1].dtype.itemsize
    scores, best = tensors.input(node, 1), Buffer(f"{node.name} best scores", WORD * anchors)
    row = scores.size // anchors
    if item == 1:
        values = {"scores_keys": _keys(node.real_scores(_BYTES.view(node.in_qs[1].dtype))), **values}
    tables = [tensors.table(node, name, table) for name, table in values.items()]
    # Whole rows move faster than rows without their background, so the kernels skip it.
    ranked = (
        Operand("scores", scores, dense_extents(row, anchor=anchors), row, alignment=item),
        dense_operand("output", best, WORD, anchor=anchors),
        *(table for table in tables if table.name == "scores_keys"),
    )
    inputs = [
        whole_operand(name, tensors.input(node, index), node.in_qs[index].dtype.itemsize)
        for index, name in enumerate(node.INPUT_NAMES)
    ]
    in_l2 = [replace(operand, bypasses_l1=True) for operand in (*inputs, whole_operand("best", best), *tables)]
    names = ("output_boxes", "output_classes", "output_scores", "output_count")
    outputs = [whole_operand(name, tensors.output(node, index)) for index, name in enumerate(names)]
    return [
        rank(nests=((Axis("anchor", anchors),),), operands=ranked, node=node),
        detect(nests=((Axis("image", 1),),), operands=(*in_l2, *outputs), node=node),
    ]


def _rank_cycles(node: DetectorParameters, tile: Tile, budget: Budget, classes: int) -> Sizes:
    per_class = 15 if node.in_qs[1].dtype.itemsize > 1 else fastest(TOP_BYTE, budget).cycles
    per_anchor = 28 if has_vectors(budget) or not classes else 45
    return 100 + ceil_div(tile["anchor"], budget.cores) * (per_anchor + per_class * classes)


def _keys(scores: Array) -> Array:
    """Returns integers in the order of the scores, as nn_key_of in detect_rank.h does."""
    sizes = np.abs(scores).view(np.int32)
    return np.where(scores < 0, -sizes, sizes)


def _scores(node: SSDDetectorParameters, call: Call) -> Field:
    return _columns(node, call, 1, node.in_dims[1][-1] - node.classes, node.classes)


def _columns(node: DetectorParameters, call: Call, index: int, first: int, count: int) -> Field:
    """Returns the nn_scores that reads some columns of an input."""
    name, qtype = node.INPUT_NAMES[index], node.in_qs[index]
    dtype = qtype.dtype
    return {
        "data": replace(call.views[name], offset=call.views[name].offset + first * dtype.itemsize),
        "table": call.views.get(f"{name}_keys"),
        "type": Symbol(f"NN_STORED_{dtype}"),
        "classes": count,
        "stride": node.in_dims[index][-1] * dtype.itemsize,
        **({"zero_point": qtype.tensor_zero_point, "scale": qtype.tensor_scale} if dtype == np.int16 else {}),
    }


def _boxes(node: SSDDetectorParameters, call: Call) -> Field:
    offsets, _, anchors = node.in_qs
    return {
        **{name: view for name, view in call.views.items() if name.endswith(("anchors", "_table"))},
        "offsets": call.views["boxes_offsets"],
        "offsets_stride": node.in_dims[0][-1] * offsets.dtype.itemsize,
        "anchor_type": Symbol(f"NN_STORED_{anchors.dtype}"),
        "anchor_zero_point": anchors.tensor_zero_point,
        "anchor_scale": anchors.tensor_scale,
        "factor": Symbol("nn_float_factor" if offsets.is_float else "nn_byte_factor"),
        **(dict(zip(SCALE_KEYS, node.box_scales.tolist(), strict=True)) if offsets.is_float else {}),
    }
