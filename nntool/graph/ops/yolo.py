"""Defines the last step of a YOLO model: it scores the rows of a head, and suppresses the boxes that overlap."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import type_names
from nntool.graph.ops.detection import DetectorParameters, suppress
from nntool.graph.parameters import Example, rule
from nntool.graph.qtype import FLOAT, Array

_KEYS = ("nms_score_threshold", "nms_iou_threshold", "max_detections")


class YoloDetectorParameters(DetectorParameters):
    """Gives what an SSD's detector gives, from a row of boxes and a row of scores for each anchor.

    A box is the first four values of its row: centre x and y, width and height. Both inputs may be the whole head.
    """

    op_name = "yolo_detector"
    input_count = 2
    example = Example(
        (1, 6, 4),
        (1, 6, 3),
        is_positive=True,
        parameters=dict(zip(_KEYS, (0.0, 1.0, 6), strict=True)),
        class_count=2,
        has_objectness=True,
        out_qs=[FLOAT] * 4,
    )
    INPUT_NAMES: ClassVar = ["boxes", "scores"]
    REQUIRED_KEYS: ClassVar = _KEYS
    DEFAULTS: ClassVar = {"agnostic_nms": False, "max_bb_before_nms": None}

    class_count: int
    has_objectness: bool = False  # a factor on all classes, in the column before theirs
    first_score: int = 0  # the column at which the scores start
    full_score: float = 1.0  # what the head gives for certainty; some count in percent
    image_size: tuple[float, float] | None = None  # height and width in the head's units; None leaves boxes in those

    @rule("each input must be float32, int8, uint8 or int16")
    def _check_types(self) -> str | None:
        is_valid = all(qtype.dtype.name in ("float32", "int8", "uint8", "int16") for qtype in self.in_qs)
        return None if is_valid else type_names(self.in_qs)

    @rule("the score threshold must be from 0 to 1")
    def _check_threshold(self) -> str | None:
        return None if 0 <= (threshold := self.parameters["nms_score_threshold"]) <= 1 else str(threshold)

    @rule("the full score and the image's sides must be from 2^-20 to 2^20")
    def _check_units(self) -> str | None:
        return next((str(unit) for unit in (self.full_score, *self.sides) if not 2**-20 <= unit <= 2**20), None)

    @property
    def classes(self) -> int:
        return self.class_count

    @property
    def first_class(self) -> int:
        return self.first_score + self.has_objectness

    @property
    def sides(self) -> tuple[float, float]:
        """Gives what the boxes' rows and columns are divided by."""
        return self.image_size or (1.0, 1.0)

    @property
    def has_relative_boxes(self) -> bool:
        return self.image_size is not None

    @property
    def least_score(self) -> Array:
        """Gives the least score that counts, which is the first above the threshold."""
        return np.asarray(np.nextafter(np.float32(self.parameters["nms_score_threshold"]), np.float32(np.inf)))

    @property
    def gate(self) -> Array:
        """Gives what the objectness, or else the best class, must exceed for an anchor to be scored at all."""
        return np.asarray(np.float32(self.parameters["nms_score_threshold"]) * np.float32(self.full_score))

    @property
    def score_divisor(self) -> Array:
        return np.array(self.full_score ** (1 + self.has_objectness), np.float32)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        boxes, scores = in_dims
        is_one_image = all(dim.rank == 3 and dim.shape[:2] == [1, boxes[1]] for dim in in_dims)
        if not is_one_image or boxes[-1] < 4:
            raise DimError(f"needs one image's 1xNx4 boxes and 1xNxC scores, not {boxes} and {scores}")
        if self.first_score < 0 or not 0 < self.classes <= scores[-1] - self.first_class:
            raise DimError(f"has {self.classes} classes from column {self.first_class} on, but its scores are {scores}")
        return self._output_dims()

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        reals = self.in_qs[0].dequantize(inputs[0]), self.real_scores(inputs[1])
        rows, columns = (np.fmax(real[0], -np.inf) for real in reals)  # NaN is never detected
        by_class = columns[:, self.first_class : self.first_class + self.classes]
        labels, best = by_class.argmax(axis=1), by_class.max(axis=1)
        gated = columns[:, self.first_score] if self.has_objectness else best
        with np.errstate(all="ignore"):
            scores = (best * gated if self.has_objectness else best) / self.score_divisor
            centres, halves = rows[:, [1, 0]], rows[:, [3, 2]] * np.float32(0.5)
            boxes = np.hstack([centres - halves, centres + halves])
            (passing,) = np.nonzero((gated > self.gate) & (scores >= self.least_score))
            order = passing[np.argsort(-scores[passing], kind="stable")][: self.parameters["max_bb_before_nms"]]
            groups = labels[order] * (not self.parameters["agnostic_nms"])
            threshold, limit = self.parameters["nms_iou_threshold"], self.group_limit
            kept = [anchor for _, anchor in suppress(boxes, zip(groups, order, strict=True), threshold, limit, limit)]
            found = boxes[kept] / np.array(self.sides * 2, np.float32), labels[kept], scores[kept]
        *tables, count = outputs = [np.zeros(dim.shape, np.float32) for dim in self.out_dims]
        for table, values in zip(tables, found, strict=True):
            table[0, : len(kept)] = values
        count[0] = len(kept)
        return outputs
