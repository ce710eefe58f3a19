"""Defines non-maximum suppression of boxes that the model has already decoded."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, types_rule
from nntool.graph.parameters import Example, rule
from nntool.graph.qtype import Array, QType


class NonMaxSuppressionParameters(OperatorParameters):
    """Picks boxes best first, and drops those that overlap one that it has picked.

    Boxes are `[..., N, 4]`. Scores are `[..., N]`, or `[..., classes, N]`, and each row of them is treated on its own.
    The outputs are the survivors' places in the flattened scores, their scores, and their count. The first two have
    `rows` entries, with zeros after the last survivor.
    """

    op_name = "non_max_suppression"
    input_count = 2
    example = Example((12, 4), (12,), max_per_class=5, rows=5, iou_threshold=0.1)

    max_per_class: int
    rows: int
    iou_threshold: float
    score_threshold: float = -math.inf  # which a score must exceed
    soft_sigma: float = 0  # if positive, a smaller overlap multiplies a score by exp(-iou^2 / (2 sigma))
    is_centred: bool = False  # a box is its centre and its sides, and not two opposite corners
    # LiteRT also drops a box whose overlap equals the threshold, and takes equal scores as its heap gives them.
    # onnxruntime takes the earlier first.
    convention: Literal["tflite", "onnx"] = "tflite"

    _check_types = types_rule("float32")

    @rule("the overlap threshold must lie between 0 and 1, and sigma must not be negative")
    def _check_thresholds(self) -> str | None:
        fits = 0 <= self.iou_threshold <= 1 and self.soft_sigma >= 0 and not math.isnan(self.score_threshold)
        return None if fits else f"{self.iou_threshold:g} and {self.soft_sigma:g}"

    @property
    def is_quantizable(self) -> bool:
        return False

    @property
    def largest_overlap(self) -> float:
        """Gives the largest intersection over union with which a box may survive."""
        threshold = np.float32(self.iou_threshold)
        return float(np.nextafter(threshold, np.float32(-1)) if self.convention == "tflite" else threshold)

    @property
    def requeues(self) -> bool:
        """Says whether a box that was not dropped waits again. So in LiteRT, one without area survives repeatedly."""
        return self.convention == "tflite" or self.soft_sigma > 0

    @property
    def decay(self) -> float:
        """Gives the factor of the squared overlap in soft suppression's exponent, or 0."""
        return float(np.float32(-0.5) / np.float32(self.soft_sigma)) if self.soft_sigma else 0.0

    def activation_qs(self) -> list[QType]:
        return self.in_qs

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        boxes, scores = (dim.shape for dim in in_dims)
        if len(boxes) < 2 or boxes[-1] != 4 or boxes[:-1] not in (scores, scores[:-2] + scores[-1:]):
            raise DimError(f"boxes of shape {in_dims[0]} do not fit scores of shape {in_dims[1]}")
        self.out_qs = [QType(np.int32), QType(), QType(np.int32)]
        return [Dim.unnamed([self.rows]), Dim.unnamed([self.rows]), Dim.unnamed([])]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        count = inputs[1].shape[-1]
        images, score_rows = inputs[0].reshape(-1, count, 4), inputs[1].reshape(-1, count)
        survivors = (
            (number * count + index, score)
            for number, row in enumerate(score_rows)
            for index, score in self._survivors(images[number * len(images) // len(score_rows)], row)
        )
        places, scores, found = np.zeros(self.rows, np.int32), np.zeros(self.rows, np.float32), 0
        with np.errstate(all="ignore"):
            for found, survivor in enumerate(itertools.islice(survivors, self.rows), 1):
                places[found - 1], scores[found - 1] = survivor
        return [places, scores, np.array(found, np.int32)]

    def _survivors(self, boxes: Array, scores: Array) -> Iterator[tuple[int, float]]:
        first, second, threshold = boxes[:, :2], boxes[:, 2:], np.float32(self.score_threshold)
        if self.is_centred:
            low, high = first - second / 2, first + second / 2
        else:
            low, high = np.minimum(first, second), np.maximum(first, second)
        queue, kept = _Queue(self.convention == "onnx"), list[int]()
        for index in np.flatnonzero(scores > threshold).tolist():
            queue.push(_Candidate(float(scores[index]), index, 0))
        limit = min(self.max_per_class, len(queue.heap))
        while queue.heap and len(kept) < limit:
            score, index, compared = queue.pop()
            overlaps = _overlaps(low, high, index, kept[compared:][::-1])
            if (overlaps > self.largest_overlap).any():
                continue
            factors = np.exp(self.decay * overlaps * overlaps) if self.soft_sigma else ()
            decayed = np.cumprod(np.array([score, *factors], np.float32))
            if decayed.min() > threshold:
                if self.requeues:
                    queue.push(_Candidate(float(decayed[-1]), index, len(kept)))
                if decayed[-1] == score:
                    kept.append(index)
                    yield index, score


def _overlaps(low: Array, high: Array, index: int, others: list[int]) -> Array:
    """Returns one box's intersection over union with some others, in float32."""
    sides = np.minimum(high[index], high[others]) - np.maximum(low[index], low[others])
    area, areas, shared = (np.prod(x, -1) for x in (high[index] - low[index], high[others] - low[others], sides))
    return np.where((sides > 0).all(-1) & (area > 0) & (areas > 0), shared / (area + areas - shared), np.float32(0))


class _Candidate(NamedTuple):
    score: float
    box: int
    compared: int  # survivors that have already lowered its score


class _Queue:
    """A _Queue is a binary heap whose entries move as in GNU's `std::priority_queue`, which decides LiteRT's ties."""

    def __init__(self, prefers_earlier: bool) -> None:
        self.heap: list[_Candidate] = []
        self._prefers_earlier = prefers_earlier

    def push(self, entry: _Candidate) -> None:
        self.heap.append(entry)
        self._raise(len(self.heap) - 1, entry)

    def pop(self) -> _Candidate:
        heap, hole = self.heap, 0
        best, last = heap[0], heap.pop()
        while (child := 2 * hole + 1) < len(heap):
            child += child + 1 < len(heap) and not self._outranks(heap[child], heap[child + 1])
            heap[hole], hole = heap[child], child
        if heap:
            self._raise(hole, last)
        return best

    def _raise(self, hole: int, entry: _Candidate) -> None:
        while hole and self._outranks(entry, self.heap[parent := (hole - 1) // 2]):
            self.heap[hole], hole = self.heap[parent], parent
        self.heap[hole] = entry

    def _outranks(self, a: _Candidate, b: _Candidate) -> bool:
        return a.score > b.score or (self._prefers_earlier and a.score == b.score and a.box < b.box)
