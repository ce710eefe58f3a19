"""A detector is a model's last step: box decoding and non-maximum suppression. This has its base, and an SSD's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import field
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, type_names
from nntool.graph.parameters import MAX_ELEMENTS, Example, rule
from nntool.graph.qtype import FLOAT, Array, QType

SCALE_KEYS = ("y_scale", "x_scale", "h_scale", "w_scale")  # in the order of a box's offsets
REQUIRED_KEYS = (*SCALE_KEYS, "nms_score_threshold", "nms_iou_threshold", "max_detections")
DEFAULTS = {
    "max_classes_per_detection": 1,
    "use_regular_nms": False,
    "detections_per_class": 100,
    "num_classes": None,  # all but the first, which is the background
    "max_bb_before_nms": None,  # no limit
}
_FLOAT32 = np.finfo(np.float32)


class DetectorParameters(OperatorParameters):
    """This is the base of a node that gives boxes, classes, scores and their count, all in float32.

    `score_table` replaces the scale of 8-bit scores: the real score of each stored value, lowest first.
    """

    is_quantizable = False  # the passes let it read 8-bit tensors in place of their conversions
    INPUT_NAMES: ClassVar[list[str]]
    REQUIRED_KEYS: ClassVar[tuple[str, ...]]
    DEFAULTS: ClassVar[dict[str, Any]]

    parameters: dict[str, Any]
    score_table: tuple[float, ...] | None = None
    out_qs: list[QType] = field(default_factory=lambda: [QType()] * 4)

    def __post_init__(self) -> None:
        self.parameters = self.DEFAULTS | self.parameters

    @rule("each input must be float32, int8 or uint8")
    def _check_types(self) -> str | None:
        is_valid = all(qtype.dtype.name in ("float32", "int8", "uint8") for qtype in self.in_qs)
        return None if is_valid else type_names(self.in_qs)

    @rule("the parameters must be those in docs/detectors.md")
    def _check_keys(self) -> str | None:
        odd = sorted(self.parameters.keys() ^ {*self.REQUIRED_KEYS, *self.DEFAULTS})
        return ", ".join(key if key in self.parameters else f"no {key}" for key in odd) or None

    @rule("the scales must be positive, the score threshold a number, and the IoU threshold above 0 and at most 1")
    def _check_reals(self) -> str | None:
        tiny, huge = float(_FLOAT32.tiny), float(_FLOAT32.max)
        ranges = {key: (tiny, huge) for key in SCALE_KEYS if key in self.parameters}
        return self._first_outside(
            Real, ranges | {"nms_score_threshold": (-huge, huge), "nms_iou_threshold": (tiny, 1)}
        )

    @rule("numbers of detections, classes and boxes must be whole, from 1 to 2^25")
    def _check_counts(self) -> str | None:
        keys: list[str] = [key for key in ("max_detections", "max_classes_per_detection") if key in self.parameters]
        keys += ["detections_per_class"] if self.is_regular else []
        keys += [key for key in ("num_classes", "max_bb_before_nms") if self.parameters.get(key) is not None]
        return self._first_outside(Integral, dict.fromkeys(keys, (1, MAX_ELEMENTS)))

    def _first_outside(self, kind: type, ranges: dict[str, tuple[float, float]]) -> str | None:
        for key, (low, high) in ranges.items():
            value = self.parameters[key]
            if not (isinstance(value, kind) and low <= self.parameters[key] <= high):
                return f"{key} {value!r}"
        return None

    def input_role(self, index: int) -> str:
        return self.INPUT_NAMES[index]

    def real_scores(self, stored: Array) -> Array:
        if self.score_table is None:
            return self.in_qs[1].dequantize(stored)
        return np.asarray(np.array(self.score_table, np.float32)[stored.astype(np.int16) - self.in_qs[1].limits[0]])

    def _output_dims(self) -> list[Dim]:
        rows = self.parameters["max_detections"] * self.parameters.get("max_classes_per_detection", 1)
        return [Dim.unnamed(shape) for shape in ([1, rows, 4], [1, rows], [1, rows], [1])]

    @property
    def classes(self) -> int:
        raise NotImplementedError

    @property
    def has_relative_boxes(self) -> bool:
        """Says whether the boxes are fractions of the image's sides."""
        return True

    @property
    def is_regular(self) -> bool:
        """Says whether an anchor is a candidate once for each class."""
        return bool(self.parameters.get("use_regular_nms"))

    @property
    def group_limit(self) -> int:
        """Gives the most survivors among boxes that can suppress one another."""
        return int(self.parameters["detections_per_class" if self.is_regular else "max_detections"])

    @property
    def rows_per_detection(self) -> int:
        return 1 if self.is_regular else int(self.parameters.get("max_classes_per_detection", 1))

    def filled_rows(self, count: int) -> Array:
        """Returns the rows of the outputs that so many detections fill. One fills no more than there are classes."""
        step = self.rows_per_detection
        return np.flatnonzero(np.arange(count * step) % step < self.classes)


class SSDDetectorParameters(DetectorParameters):
    """Decodes an SSD's boxes from their anchors, and suppresses them. See docs/detectors.md."""

    op_name = "ssd_detector"
    input_count = 3
    example = Example(
        (1, 6, 4),
        (1, 6, 3),
        constants=[(6, 4)],
        is_positive=True,
        parameters=dict.fromkeys(REQUIRED_KEYS, 1),
        out_qs=[FLOAT] * 4,
    )
    INPUT_NAMES: ClassVar = ["boxes_offsets", "scores", "anchors"]
    REQUIRED_KEYS: ClassVar = REQUIRED_KEYS
    DEFAULTS: ClassVar = DEFAULTS

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        offsets, scores, anchors = in_dims
        is_one_image = all(dim.rank > 1 and math.prod(dim.shape[:-1]) == dim[-2] == anchors[0] for dim in in_dims[::-1])
        if not is_one_image or offsets[-1] < 4 or anchors[-1] != 4:
            raise DimError(
                f"needs one image's 1xNx4 offsets, 1xNxC scores and Nx4 anchors, not {offsets}, {scores} and {anchors}"
            )
        classes = self._classes(scores[-1])
        if scores[-1] - classes not in (0, 1):
            raise DimError(f"has {classes} classes, but {scores[-1]} scores for each anchor")
        return self._output_dims()

    def _classes(self, columns: int) -> int:
        return int(self.parameters["num_classes"] or max(columns - 1, 1))

    @property
    def classes(self) -> int:
        """Gives the number of classes, which are the last of an anchor's scores."""
        return self._classes(self.in_dims[1][-1])

    @property
    def box_scales(self) -> Array:
        return np.array([self.parameters[key] for key in SCALE_KEYS], np.float32)

    def box_factors(self, stored: Array) -> Array:
        """Turns rows of four offsets into the centre's move and half of the sides, in anchor sides and float64."""
        factors = self.in_qs[0].dequantize(stored).astype(np.float64) / self.box_scales
        with np.errstate(over="ignore"):
            return np.hstack([factors[:, :2], 0.5 * np.exp(factors[:, 2:])])

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        offsets, stored_scores, anchors = (values.reshape(values.shape[-2:]) for values in inputs)
        scores = np.fmax(self.real_scores(stored_scores[:, -self.classes :]), -np.inf)  # NaN is never detected
        with np.errstate(all="ignore"):
            boxes = self._decode(offsets, self.in_qs[2].dequantize(anchors).astype(np.float64))
            survivors = self._survivors(boxes, scores)

        outputs = [np.zeros(dim.shape, np.float32) for dim in self.out_dims]
        (all_boxes,), (all_classes,), (all_scores,), count = outputs
        count[0], step = len(survivors), self.rows_per_detection
        for number, (group, anchor) in enumerate(survivors):
            labels = [group] if self.is_regular else best_classes(scores[anchor], min(step, self.classes))
            rows = slice(number * step, number * step + len(labels))
            all_boxes[rows], all_classes[rows], all_scores[rows] = boxes[anchor], labels, scores[anchor, labels]
        return outputs

    def _decode(self, offsets: Array, anchors: Array) -> Array:
        factors = self.box_factors(offsets[:, :4])
        centres = (factors[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        halves = (factors[:, 2:] * anchors[:, 2:]).astype(np.float32)
        return np.hstack([centres - halves, centres + halves])

    def _survivors(self, boxes: Array, scores: Array) -> list[tuple[int, int]]:
        ranked = (scores.T if self.is_regular else scores.max(axis=1)).ravel()
        (passing,) = np.nonzero(ranked >= np.float32(self.parameters["nms_score_threshold"]))
        order = passing[np.argsort(-ranked[passing], kind="stable")][: self.parameters["max_bb_before_nms"]]
        candidates = (divmod(int(index), len(boxes)) for index in order)
        threshold, limit = self.parameters["nms_iou_threshold"], self.parameters["max_detections"]
        return suppress(boxes, candidates, threshold, limit, self.group_limit)


def suppress(
    boxes: Array, candidates: Iterable[tuple[int, int]], threshold: float, limit: int, group_limit: int
) -> list[tuple[int, int]]:
    """Keeps the (group, box) pairs, best first, that overlap no earlier survivor of their group by over `threshold`."""
    survivors: list[tuple[int, int]] = []
    groups: dict[int, list[int]] = {}
    for group, box in candidates:
        rivals = groups.setdefault(group, [])
        if len(rivals) < group_limit and not np.any(_overlaps(boxes[rivals], boxes[box]) > np.float32(threshold)):
            rivals.append(box)
            survivors.append((group, box))
            if len(survivors) == limit:
                break
    return survivors


def _overlaps(boxes: Array, box: Array) -> Array:
    """Returns the intersection over union, in float32."""
    areas, area = (np.prod(corners[..., 2:] - corners[..., :2], axis=-1) for corners in (boxes, box))
    shared = np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)
    return np.where((areas > 0) & (area > 0), shared / (areas + area - shared), 0)


def best_classes(scores: Array, count: int) -> list[int]:
    """Returns the indexes of the `count` best scores, best first, with LiteRT's order among equal scores.

    LiteRT leaves ties to libstdc++'s `partial_sort`, so this is a heap sort that breaks them in the same way.
    """
    heap = list(range(count))  # the worst is at the root

    def place(index: int, start: int, size: int) -> None:
        hole = start
        while (child := 2 * hole + 1) < size:
            child += child + 1 < size and not scores[heap[child + 1]] > scores[heap[child]]
            heap[hole], hole = heap[child], child
        while hole > start and scores[heap[parent := (hole - 1) // 2]] > scores[index]:
            heap[hole], hole = heap[parent], parent
        heap[hole] = index

    for start in reversed(range(count // 2)):
        place(heap[start], start, count)
    for index in range(count, len(scores)):
        if scores[index] > scores[heap[0]]:
            place(index, 0, count)
    for size in reversed(range(1, count)):
        index, heap[size] = heap[size], heap[0]
        place(index, 0, size)
    return heap
