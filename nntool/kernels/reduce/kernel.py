"""Defines reductions over any axes. See reduce.h."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph.fixed_point import wrap_int32
from nntool.graph.ops import AveragePoolParameters, reductions
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels, reduction_fields
from nntool.kernels.elementwise.kernel import Strided
from nntool.kernels.shared.microkernels import HIGH_SHIFTS, SUM_BYTES, SUM_LANES, TOP_BYTE, Scaling
from nntool.kernels.shared.vectors import has_vectors, strips, vectorized
from nntool.kernels.shuffle.kernel import strided_copy
from nntool.kernels.tensors import Tensors, Unsupported, lowers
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
    in_memory_order,
    merge_axes,
    row_major,
)
from nntool.tiler.plan import Call

_FEW_VALUES = 8  # which a loop in place folds sooner than a call does
_FEW_ITEMS = 4  # as in vector_reduce.h
_SHORTEST_PART = 64  # of the depth, that repays a core for joining it to the others
LARGEST = microkernels(  # a round is one of adjacent values
    Microkernel("largest_half", 7),
    Microkernel("largest_half", 1, XPULP, "xpulp/reduce.inc", "nn_define_largest_half"),
)
MEAN_LANES = microkernels(  # a round is a pixel
    Microkernel("mean_lanes", 11, channels=4),
    Microkernel("mean_lanes", 6, XPULP, "xpulp/reduce.inc", "nn_define_mean_lanes", channels=4),
)
# The field and the table of the microkernel that folds values which lie side by side, as a clip's samples do.
_OF_ADJACENT = {
    ("max", "int16"): ("largest", LARGEST),
    ("max", "int8"): ("top", TOP_BYTE),
    ("sum", "int8"): ("sum_bytes", SUM_BYTES),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduce(CKernel):
    """A Reduce folds the axis "depth" into one value for each line and item."""

    kind: str
    type: str
    start: float
    constants: Mapping[str, float]
    parts: int = 1  # in which the cores divide the depth, where the outputs are too few to share

    @property
    def seeks_index(self) -> bool:
        return "index_bytes" in self.constants

    @property
    def sums_lanes(self) -> bool:
        """Tells whether it sums int8 items that lie side by side, a word at a time."""
        extents = self.operand("input").extents
        is_adjacent = any(extent.axis == "item" and extent.stride == 1 and extent.size >= WORD for extent in extents)
        return (self.kind, self.type) == ("sum", "int8") and is_adjacent

    def _divides_items(self, budget: Budget) -> bool:
        """Tells whether the cores can divide each line in whole blocks, whose sums one high product rescales."""
        items = self.axes["item"].size
        keeps_cores_busy = self.parts == 1 and (self.axes["line"].size == 1 or items >= WORD * budget.cores)
        is_short = self.constants.get("shift") in HIGH_SHIFTS and 255 * self.axes["depth"].size < 2**29
        return self.sums_lanes and is_short and items % WORD == 0 and keeps_cores_busy

    def _adjacent_loops(self, budget: Budget) -> dict[str, Microkernel]:
        source, found = self.operand("input"), _OF_ADJACENT.get((self.kind, self.type))
        is_adjacent = any(extent.axis == "depth" and extent.stride == source.item for extent in source.extents)
        is_long = self.axes["depth"].size >= _FEW_VALUES
        return {found[0]: fastest(found[1], budget)} if found and is_adjacent and is_long else {}

    def _uses_vectors(self, budget: Budget) -> bool:
        return has_vectors(budget) and self.kind in ("sum", "max", "min") and self.type in ("int8", "int16")

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        carries = (tile["depth"] < self.axes["depth"].size) | (self.parts > 1)
        return carries * self.parts * (WORD << self.seeks_index) * tile["line"] * tile["item"]

    def shared_among(self, budget: Budget) -> "Reduce":
        """Returns the same work with the depth in as many parts as keep all cores busy."""
        if not self.sums_lanes or self._uses_vectors(budget):
            return self
        blocks = self.axes["line"].size * ceil_div(self.axes["item"].size, WORD)
        parts = budget.cores // math.gcd(blocks, budget.cores) if blocks < 2 * budget.cores else 1
        return replace(self, parts=max(min(parts, self.axes["depth"].size // _SHORTEST_PART), 1))

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        if self._uses_vectors(budget):
            lines, items, depth = tile["line"], tile["item"], tile["depth"]
            line = np.where(
                items < _FEW_ITEMS, items * (50 + 10 * strips(depth)), 30 + strips(items) * (25 + 6 * depth)
            )
            return 30 + lines * line // np.minimum(budget.cores, lines * strips(items))
        if self.sums_lanes:
            row = fastest(SUM_LANES, budget)
            blocks = self.parts * tile["line"] * ceil_div(tile["item"], row.channels)
            ends = 130 + 200 * tile["depth"] // self.axes["depth"].size  # only the last tile rescales its sums
            general = ceil_div(blocks, budget.cores) * (row.cycles * ceil_div(tile["depth"], self.parts) + ends)
            is_whole = self._divides_items(budget) & (tile["depth"] == self.axes["depth"].size)
            whole = 30 + ceil_div(tile["item"], WORD * budget.cores) * (row.cycles * tile["depth"] + 80)
            return 100 + np.where(is_whole, tile["line"] * whole, general)
        per_value: float = 70 if self.type == "float32" or self.kind == "prod" else 7
        for row in self._adjacent_loops(budget).values():
            per_value = row.cycles
        return 100 + ceil_div(tile["line"] * tile["item"], budget.cores) * (per_value * tile["depth"] + 60)

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {
            **call.views,
            **call.lengths("line", "item"),
            **{f"{name}_{axis}_stride": call.stride(name, axis) for name in call.views for axis in ("line", "item")},
            "depth_stride": call.stride("input", "depth"),
            **reduction_fields(call),
            **self.constants,
            **({"first_index": call.spans["depth"].start} if self.seeks_index else {}),
            "start": {"real": float(self.start)} if self.type == "float32" else {"whole": self.start},
        }
        function, loops = f"nn_reduce_{self.kind}_{self.type}", self._adjacent_loops(budget)
        if self._uses_vectors(budget) and call.scratch is None:  # it carries nothing from tile to tile
            return vectorized(CCall(function, "nn_reduce_args", (), fields), "vector_reduce.h")
        if self._divides_items(budget) and call.scratch is None:
            multiplier, shift, zero = (int(self.constants[key]) for key in ("multiplier", "shift", "output_zero_point"))
            fields["scaling"] = Scaling(multiplier, 1 - shift, zero, -128, 127)._asdict()
            function, loops = "nn_reduce_whole_lanes", {"mean": fastest(MEAN_LANES, budget)}
        elif self.sums_lanes:
            function, loops = "nn_reduce_lanes", {"sum": fastest(SUM_LANES, budget)}
            fields["parts"] = self.parts
        return CCall(function, "nn_reduce_args", ("reduce.h",), fields, loops, {"type": "int8"})


@lowers(reductions.ReductionParameters)
def lower_reduction(node: reductions.ReductionParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a reduction, after a copy that brings its axes together if they are apart."""
    dtype = node.in_qs[0].dtype
    if dtype == np.int64 or (dtype == np.int32 and isinstance(node, reductions.SummingParameters) and node.divisor > 1):
        raise Unsupported(f"there is no kernel for {node.op_name} in {dtype}")
    shape, source, item = node.in_dims[0].shape, tensors.input(node), dtype.itemsize
    kept, reduced = node.input_axes()
    if not isinstance(node, reductions.GlobalProdPoolParameters):
        reduced.sort()
    strides, kernels = row_major(shape, item), []
    if len(merge_axes([(shape[axis], strides[axis]) for axis in reduced])) > 1:
        # The kernel reduces one run of axes. The axes after it stay, so that the copy moves whole rows.
        last = max(axis for axis in reduced if shape[axis] > 1)
        order = [*sorted(axis for axis in kept if axis < last), *reduced, *sorted(axis for axis in kept if axis > last)]
        moved = row_major([shape[axis] for axis in order], item)
        strides = [moved[order.index(axis)] for axis in range(len(shape))]
        gathered = Buffer(f"{node.name} input", source.size)
        kernels.append(strided_copy(shape, item, Strided(gathered, strides), Strided(source, row_major(shape, item))))
        source = gathered

    ((count, depth_stride),) = merge_axes([(shape[axis], strides[axis]) for axis in reduced]) or [(1, item)]
    output_item = node.out_qs[0].dtype.itemsize
    output_strides = dict(zip(kept, row_major([shape[axis] for axis in kept], output_item), strict=True))
    runs = merge_axes([(shape[axis], strides[axis], output_strides[axis]) for axis in sorted(kept)])
    runs = [(1, 0, 0)] * (2 - len(runs)) + runs
    named = dict(zip([*(f"outer{index}" for index in range(len(runs) - 2)), "line", "item"], runs, strict=True))
    reads = [Extent(name, size, stride) for name, (size, stride, _) in named.items()]
    reads.append(Extent("depth", count, depth_stride))
    writes = [Extent(name, size, stride) for name, (size, _, stride) in named.items()]
    operands = (
        Operand("input", source, in_memory_order(reads), item, alignment=min(item, WORD)),
        Operand("output", tensors.output(node), in_memory_order(writes), output_item, alignment=min(output_item, WORD)),
    )
    granules = {"item": WORD} if item == 1 and runs[-1][1] == 1 else {}  # a block of lanes
    outputs = tuple(
        Axis(name, run[0], granules.get(name, 1), single=name.startswith("outer")) for name, run in named.items()
    )
    kind, start, constants = _arithmetic(node)
    reduction = Reduce(
        nests=(outputs, (Axis("depth", count, reduces=True),)),
        operands=operands,
        kind=kind,
        type="int8" if dtype == np.bool_ else dtype.name,
        start=start,
        constants=constants,
    )
    return [*kernels, reduction.shared_among(tensors.budget)]


def image_average(node: AveragePoolParameters, tensors: Tensors) -> Kernel:
    """Returns an int8 average pool whose one window is the whole image, of four channels or more."""
    images, rows, columns, channels = node.in_dims[0].shape
    operands = (
        dense_operand("input", tensors.input(node), 1, line=images, depth=rows * columns, item=channels),
        dense_operand("output", tensors.output(node), 1, line=images, item=channels),
    )
    nests = (Axis("line", images), Axis("item", channels)), (Axis("depth", rows * columns, reduces=True),)
    start, constants = node.offset * rows * columns, {"taps": rows * columns, "output_zero_point": -node.offset}
    average = Reduce(nests=nests, operands=operands, kind="sum", type="int8", start=start, constants=constants)
    return average.shared_among(tensors.budget)


def _arithmetic(node: reductions.ReductionParameters) -> tuple[str, float, dict[str, float]]:
    """Returns the kernel's kind, the value that each result starts from, and its other arguments."""
    source, result = node.in_qs[0], node.out_qs[0]
    if isinstance(node, reductions.ArgExtremeParameters):
        start = _worst(node, node.seeks_max)
        return node.op_name, start, {"index_bytes": result.dtype.itemsize}
    if isinstance(node, reductions.GlobalExtremeParameters):
        return node.pool_type, node.float_start() if node.is_float else _worst(node, node.pool_type == "max"), {}

    assert isinstance(node, reductions.SummingParameters | reductions.GlobalProdPoolParameters)
    constants: dict[str, float] = {}
    if node.is_quantized:
        multiplier, shift = node.multiplier()
        constants = {"multiplier": multiplier, "shift": shift, "output_zero_point": result.tensor_zero_point}
    if isinstance(node, reductions.GlobalProdPoolParameters):
        return "prod", 1, {**constants, "input_zero_point": source.tensor_zero_point}
    if node.is_float:
        return "sum", 0, {"divisor": float(node.divisor)}
    return "sum", int(wrap_int32(-node.count * source.tensor_zero_point * node.is_quantized)), constants


def _worst(node: reductions.ReductionParameters, seeks_max: bool) -> float:
    low, high = (-math.inf, math.inf) if node.in_qs[0].is_float else (-(2**31), 2**31 - 1)
    return low if seeks_max else high
