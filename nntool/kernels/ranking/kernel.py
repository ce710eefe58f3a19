"""Defines the kernels that rank values with a heap: top-k and non-maximum suppression. See top_k.h and suppress.h."""

from dataclasses import dataclass, replace

import numpy as np

from nntool.graph.ops import NonMaxSuppressionParameters, TopKParameters
from nntool.kernels.base import CCall, CKernel, Fields, Symbol, reduction_fields
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import (
    WORD,
    Axis,
    Buffer,
    Extent,
    Kernel,
    Operand,
    Sizes,
    Tile,
    ceil_div,
    dense_operand,
    whole_operand,
)
from nntool.tiler.plan import Call

_ENTRY_BYTES, _BOX_BYTES, _CONTENDER_BYTES = 2 * WORD, 5 * WORD, 10 * WORD
_HEAP_BYTES_IN_A_TILE = 4096  # unless the heaps of one line for each core take more
_VALUES_FOR_A_PART = 32  # for each entry of its heap, that repay joining it to the others
_SMALL_BYTES = 256  # which any L1 has room for


@dataclass(frozen=True, eq=False, kw_only=True)
class TopK(CKernel):
    """A TopK keeps the best values of each line, while the axis "depth" passes through L1."""

    node: TopKParameters
    parts: int
    works_in_l2: bool

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return 0 if self.works_in_l2 else tile["line"] * self.parts * self.node.k * _ENTRY_BYTES

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        """Supposes that the values come in random order."""
        k, depth = self.node.k, self.axes["depth"].size
        replacements = k * (2 + np.log(depth / k))
        heap = replacements * (40 + 18 * np.log2(k)) * (3 if self.works_in_l2 else 1) / depth
        scan = (16 if self.node.is_float else 8) / self.parts
        return 500 * self.parts + ceil_div(tile["line"] * self.parts, budget.cores) * tile["depth"] * (scan + heap)

    def describe(self, call: Call, budget: Budget) -> CCall:
        qtype, reduction = self.node.in_qs[0], reduction_fields(call)
        fields: Fields = {
            **{name: view for name, view in call.views.items() if name != "output_work"},
            "work": call.views.get("output_work", call.scratch),
            "input_stride": call.stride("input", "line"),
            "values_stride": call.stride("output_values", "line"),
            "indexes_stride": call.stride("output_indexes", "line"),
            **call.lengths("line"),
            **{name: reduction[name] for name in ("depth", "starts", "ends")},
            "first": call.spans["depth"].start,
            "k": self.node.k,
            "parts": self.parts,
            "bytes": qtype.dtype.itemsize,
            "is_float": qtype.is_float,
            "flip": -self.node.seeks_max,
            "scan": Symbol(f"nn_top_k_scan_{qtype.dtype}"),
        }
        return CCall("nn_top_k", "nn_top_k_args", ("top_k.h",), fields)


@lowers(TopKParameters)
def lower_top_k(node: TopKParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a top-k. A heap that would crowd L1 stays in L2, with the outputs."""
    depth, item, budget = node.in_dims[0][-1], node.in_qs[0].dtype.itemsize, tensors.budget
    lines, heap = node.in_dims[0].size() // depth, node.k * _ENTRY_BYTES
    parts = max(min(budget.cores // lines, depth // (_VALUES_FOR_A_PART * node.k)), 1)
    parts = parts if _suits_l1((parts + 2) * heap, budget) else 1
    works_in_l2 = not _suits_l1(3 * heap, budget)
    outputs = [
        Operand(name, tensors.output(node, index), (Extent("line", lines, row),), row, alignment=row // node.k)
        for index, (name, row) in enumerate((("output_values", node.k * item), ("output_indexes", node.k * WORD)))
    ]
    most = max(budget.cores, _HEAP_BYTES_IN_A_TILE // heap)
    if works_in_l2:
        outputs = _in_l2(*outputs, whole_operand("output_work", Buffer(f"{node.name} heaps", min(lines, most) * heap)))
    source = dense_operand("input", tensors.input(node), item, line=lines, depth=depth)
    nests = (Axis("line", lines, most=most),), (Axis("depth", depth, reduces=True),)
    return [TopK(nests=nests, operands=(*outputs, source), node=node, parts=parts, works_in_l2=works_in_l2)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Suppress(CKernel):
    """A Suppress picks boxes. It reads few of them, and each score once, so they stay where they are."""

    node: NonMaxSuppressionParameters
    scratch: int

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return self.scratch

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        """Supposes that one candidate in three survives."""
        scores, rows = self.node.in_dims[1].size(), self.node.rows
        cores = 1 if self.node.requeues else budget.cores
        return 80 * scores + min(3 * rows, scores) * (600 + (500 + 32 * rows) // cores)

    def describe(self, call: Call, budget: Budget) -> CCall:
        node, (boxes, scores) = self.node, self.node.in_dims
        size = int(np.abs(np.float32(node.score_threshold)).view(np.int32))
        fields: Fields = {
            **{name: view for name, view in call.views.items() if name != "output_work"},
            "work": call.views.get("output_work", call.scratch),
            "count": scores[-1],
            "lines": scores.size() // scores[-1],
            "classes": 4 * scores.size() // boxes.size(),
            "max_per_class": _most_survivors(node),
            "rows": node.rows,
            "is_centred": node.is_centred,
            "by_index": node.convention == "onnx",
            "requeues": node.requeues,
            "is_soft": node.soft_sigma > 0,
            "threshold_key": -size if node.score_threshold < 0 else size,
            "largest_overlap": node.largest_overlap,
            "decay": node.decay,
        }
        return CCall("nn_suppress", "nn_suppress_args", ("suppress.h",), fields)


@lowers(NonMaxSuppressionParameters)
def lower_suppression(node: NonMaxSuppressionParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a suppression. A heap that would crowd L1 stays in L2, with the outputs."""
    state = 5 * WORD + tensors.budget.cores * _CONTENDER_BYTES
    heap = node.in_dims[1][-1] * (_ENTRY_BYTES + WORD * node.requeues)
    work = state + heap + _most_survivors(node) * _BOX_BYTES
    names = ("output_places", "output_scores", "output_count")
    outputs = [whole_operand(name, tensors.output(node, index)) for index, name in enumerate(names)]
    inputs = _in_l2(whole_operand("boxes", tensors.input(node)), whole_operand("scores", tensors.input(node, 1)))
    if not _suits_l1(work + 2 * WORD * node.rows, tensors.budget):
        outputs, work = _in_l2(*outputs, whole_operand("output_work", Buffer(f"{node.name} heap", work))), 0
    return [Suppress(nests=((Axis("image", 1),),), operands=(*outputs, *inputs), node=node, scratch=work)]


def _most_survivors(node: NonMaxSuppressionParameters) -> int:
    return max(min(node.max_per_class, node.rows, node.in_dims[1][-1]), 0)


def _suits_l1(size: int, budget: Budget) -> bool:
    return not budget.target.is_tiled or size <= max(budget.l1 // 2, _SMALL_BYTES)


def _in_l2(*operands: Operand) -> list[Operand]:
    return [replace(operand, bypasses_l1=True) for operand in operands]
