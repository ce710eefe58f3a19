"""A detector: a pass over all scores, then suppression. See runtime/kernels/detect.h."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.ops.detection import SSDDetectorParameters
from nntool.tiler.access import WORD, Axis, Buffer, Operand, Primitive, Sizes, ceil_div, dense_extents
from nntool.tiler.primitives.registry import lowers
from nntool.tiler.primitives.tensors import Tensors

_BYTES = np.arange(256, dtype=np.uint8)
_MAX_BLOCKS = 256  # bounds the tournament's memory
_LEAST_BLOCK_SIZE = 8
_CANDIDATE_BYTES, _DETECTION_BYTES = 3 * WORD, 8 * WORD


@dataclass(frozen=True, eq=False, kw_only=True)
class Rank(Primitive):
    node: SSDDetectorParameters

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        return 100 + ceil_div(tile["anchor"], cores) * (
            45 + (15 if self.node.in_qs[1].is_float else 1) * self.node.classes
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Detect(Primitive):
    """It reads few of its inputs, so they stay where they are."""

    node: SSDDetectorParameters

    @property
    def anchors(self) -> int:
        return self.node.in_dims[2][-2]

    @property
    def block_size(self) -> int:
        return int(max(ceil_div(self.anchors, _MAX_BLOCKS), _LEAST_BLOCK_SIZE))

    @property
    def blocks(self) -> int:
        return int(ceil_div(self.anchors, self.block_size))

    @property
    def least_key(self) -> int:
        return int(_keys(np.array(self.node.parameters["nms_score_threshold"], np.float32)))

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        state = 3 * WORD + cores * (_DETECTION_BYTES + 2 * WORD)
        return state + 2 * self.blocks * _CANDIDATE_BYTES + self.node.parameters["max_detections"] * _DETECTION_BYTES

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        """If one candidate in three survives."""
        return 20 * self.anchors // cores + 3 * self.node.parameters["max_detections"] * (500 + 8000 // cores)


@lowers(SSDDetectorParameters)
def lower_detector(node: SSDDetectorParameters, tensors: Tensors) -> list[Primitive]:
    offsets_q, scores_q, _ = node.in_qs
    anchors, item = node.in_dims[2][-2], scores_q.dtype.itemsize
    scores, best = tensors.input(node, 1), Buffer(f"{node.name} best scores", WORD * anchors)
    row = scores.size // anchors
    tables = []
    if not scores_q.is_float:
        tables.append(tensors.table(node, "table", _keys(node.real_scores(_BYTES.view(scores_q.dtype)))))
    # Whole rows move faster than rows without their background, so the kernels skip it.
    ranked = (
        Operand("scores", scores, dense_extents(row, anchor=anchors), row, alignment=item),
        Operand("output", best, dense_extents(WORD, anchor=anchors), WORD, alignment=WORD),
    )
    rank = Rank(nests=((Axis("anchor", anchors),),), operands=(*ranked, *tables), node=node)

    if not offsets_q.is_float:
        factors = node.box_factors(_BYTES.view(offsets_q.dtype).repeat(4).reshape(-1, 4))
        tables += [tensors.table(node, f"{name}_table", each) for name, each in zip("yxhw", factors.T, strict=True)]
    inputs = [
        _whole(name, tensors.input(node, index), node.in_qs[index].dtype.itemsize)
        for index, name in enumerate(("offsets", "scores", "anchors"))
    ]
    direct = [replace(operand, is_direct=True) for operand in (*inputs, _whole("best", best), *tables)]
    names = ("output_boxes", "output_classes", "output_scores", "output_count")
    outputs = [_whole(name, tensors.output(node, index)) for index, name in enumerate(names)]
    return [rank, Detect(nests=((Axis("image", 1),),), operands=(*direct, *outputs), node=node)]


def _whole(name: str, buffer: Buffer, alignment: int = WORD) -> Operand:
    return Operand(name, buffer, item=buffer.size, alignment=alignment)


def _keys(scores: Array) -> Array:
    """As nn_key_of of runtime/kernels/detect_rank.h."""
    sizes = np.abs(scores).view(np.int32)
    return np.where(scores < 0, -sizes, sizes)
