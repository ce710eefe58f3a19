"""Defines the kernel that makes each output from one element of each input. See elementwise.h."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nntool.kernels.base import VECTORS, XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.microkernels import Scaling
from nntool.kernels.shared.vectors import LANES, has_vectors, vector_row
from nntool.options import Budget
from nntool.tiler.kernel import (
    WORD,
    Axis,
    Buffer,
    Extent,
    Operand,
    SizeAndStrides,
    Sizes,
    Tile,
    ceil_div,
    in_memory_order,
    merge_axes,
    round_up,
)
from nntool.tiler.plan import Call

KERNEL_AXES = ("plane", "line", "item")

# A run is the function nn_RUN, which handles the elements along the last axis. Its family is its name's first word.
_HEADERS = {  # by a run's family; the others take two one-byte inputs
    "copy": "elementwise.h",
    "flip": "elementwise.h",
    "lookup": "elementwise.h",
    "rgb565": "colours.h",
    "rgb888": "colours.h",
    "peak": "peak.h",
    "cast": "elementwise_cast.h",
    "convert": "elementwise_conversion.h",
    "float32": "elementwise_float.h",
    "int16": "elementwise_int16.h",
    "int32": "elementwise_integer.h",
    "int64": "elementwise_integer.h",
}
_FAMILY_CYCLES = {"lookup": 4, "rgb565": 20, "rgb888": 20, "float32": 150, "int16": 80}
_OTHER_CYCLES = 45

_XPULP = XPULP, "xpulp/elementwise.inc"
_LINES = XPULP, "xpulp/lines.inc"
_WITH_ONE_SECOND = "multiply_sloped", "prelu_sloped", "lookup_own"  # go along an axis on which it repeats
RUNS = microkernels(  # a round is an element. A run that is not listed is portable, and takes its family's cycles
    Microkernel("copy", 3),
    Microkernel("copy", 1, *_XPULP, "nn_define_copy"),
    Microkernel("copy_2", 8),
    Microkernel("copy_2", 3, *_XPULP, "nn_define_copy_wide p_lhu, p_sh"),
    Microkernel("copy_4", 12),
    Microkernel("copy_4", 3, *_XPULP, "nn_define_copy_wide p_lw, p_sw"),
    Microkernel("flip", 5),
    Microkernel("flip", 1, *_XPULP, "nn_define_flip"),
    Microkernel("lookup_1", 8),
    Microkernel("lookup_1", 3.5, *_XPULP, "nn_define_lookup shared"),
    Microkernel("lookup_own", 8),
    Microkernel("lookup_own", 3.5, *_XPULP, "nn_define_lookup own"),
    Microkernel("add_linear", 15),
    Microkernel("add_linear", 7, *_LINES, "nn_define_add_linear {range}", "_{range}"),
    Microkernel("multiply_sloped", 15),
    Microkernel("multiply_sloped", 7.5, *_LINES, "nn_define_multiply_sloped {range}", "_{range}"),
    Microkernel("prelu_sloped", 17),
    Microkernel("prelu_sloped", 8.5, *_LINES, "nn_define_prelu_sloped {range}", "_{range}"),
    Microkernel("add_high", 28),
    Microkernel("add_high", 21, *_XPULP, "nn_define_product_high terms"),
    Microkernel("smaller", 14),
    Microkernel("smaller", 3, *_XPULP, "nn_define_extreme min"),
    Microkernel("larger", 14),
    Microkernel("larger", 3, *_XPULP, "nn_define_extreme max"),
    Microkernel("multiply_high", 26),
    Microkernel("multiply_high", 19, *_XPULP, "nn_define_product_high multiply"),
    Microkernel("squared_difference_high", 30),
    Microkernel("squared_difference_high", 22, *_XPULP, "nn_define_product_high squared_difference"),
    Microkernel("peak_normalization", 30),
    Microkernel("peak_normalization", 19, XPULP, "xpulp/peak.inc", "nn_define_peak_normalization"),
    Microkernel("float32_to_byte", 60),
    Microkernel("float32_to_byte_guessed", 30),
    Microkernel("float32_to_byte_guessed", 18, XPULP, "xpulp/quantize.inc", "nn_define_guessed_steps"),
    Microkernel("int16_add", 120),
    Microkernel("int16_add_shifted", 55),
)
_STRIP_CYCLES = {  # for `LANES` elements of the runs that vectors have too, by header
    "vector_elementwise.h": {
        **{"copy": 3, "copy_2": 7, "copy_4": 14, "flip": 3, "lookup_1": 3, "lookup_2": 8, "lookup_4": 16},
        **{"add": 36, "add_high": 36, "add_linear": 26, "squared_difference": 37, "squared_difference_high": 37},
        **{"multiply": 34, "multiply_high": 34, "prelu": 38, "smaller": 19, "larger": 19},
    },
    "vector_elementwise_int16.h": {
        **{"int16_add": 70, "int16_add_shifted": 70, "int16_mul": 38},
        **{"int16_slopes": 54, "int16_slopes_to_byte": 56, "int16_curve": 22},
        **{"int16_sigmoid": 68, "int16_tanh": 68},
    },
    "vector_quantize.h": {"float32_to_byte": 62},
}
VECTOR_RUNS = {
    run: vector_row(run, cycles / LANES, header)
    for header, runs in _STRIP_CYCLES.items()
    for run, cycles in runs.items()
}


def _family(run: str) -> str:
    return run.partition("_")[0]


def run_row(run: str, budget: Budget) -> Microkernel:
    """Returns the fastest implementation of a run for the target."""
    if has_vectors(budget) and run in VECTOR_RUNS:
        return VECTOR_RUNS[run]
    rows = [row for row in RUNS if row.symbol == run]
    return fastest(rows or [Microkernel(run, _FAMILY_CYCLES.get(_family(run), _OTHER_CYCLES))], budget)


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(CKernel):
    """An Elementwise walks three strided axes, and calls its `run` for the elements along the last."""

    run: str
    scaling: Scaling | None = None
    zero_points: tuple[int, ...] = ()

    works_in_place = True

    @property
    def code_key(self) -> str:
        return self.run

    @functools.cached_property
    def is_straight(self) -> bool:
        """Tells whether it computes on whole tensors of one shape, whose lines follow each other."""
        strides = {
            tuple((extent.axis, extent.stride // operand.item) for extent in operand.extents)
            for operand in self.operands
            if operand.name != "table"
        }
        return len(strides) == 1 and _family(self.run) != "copy"

    def _walk(self, budget: Budget) -> list[str]:
        """Returns the axes in the order of the kernel's loops. Vectors take the longest if the last fills no strip."""
        sizes = {name: self.axes[name].size for name in KERNEL_AXES}
        if self.run in _WITH_ONE_SECOND:
            return sorted(KERNEL_AXES, key=lambda name: sizes[name] * (self.operand("second").dimension(name) is None))
        if run_row(self.run, budget).features != VECTORS or sizes["item"] >= LANES or self.is_straight:
            return list(KERNEL_AXES)
        return sorted(KERNEL_AXES, key=sizes.__getitem__)

    def adjacent_bytes_copied(self) -> int:
        *outer, inner = self.axes.values()
        if self.run != "copy" or any(axis.size > 1 for axis in outer) or any(side.item > 1 for side in self.operands):
            return 0
        strides = [[extent.stride for extent in operand.extents] for operand in self.operands]
        return inner.size if inner.size == 1 or strides == [[1], [1]] else 0

    def suits_table_loop(self, tiles: int) -> bool:
        return tiles == 1  # its own code would take longer to fetch than it does to run

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        planes, lines, items = (tile[axis] for axis in self._walk(budget))
        runs, row = planes * lines, run_row(self.run, budget)
        start, length = (0, round_up(items, LANES)) if row.features == VECTORS else (100, items)
        return start + ceil_div(runs * length, budget.cores) * row.cycles + ceil_div(runs, budget.cores) * 50

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {}
        loops = dict(zip(KERNEL_AXES, self._walk(budget), strict=True))
        for name, view in call.views.items():
            strides = {f"{loop}_stride": call.stride(name, axis) for loop, axis in loops.items()}
            fields[name] = view if name == "table" else {"data": view, **strides}
        if self.scaling:
            fields["scaling"] = self.scaling._asdict()
        fields |= zip(("first_zero_point", "second_zero_point"), self.zero_points, strict=False)
        fields |= {f"{loop}s": call.spans[axis].length for loop, axis in loops.items()}
        if self.run == "select":
            fields["bytes"] = self.operand("output").item
            return CCall("nn_select", "nn_select_args", ("select.h",), fields)
        header, row = _HEADERS.get(_family(self.run), "elementwise_int8.h"), run_row(self.run, budget)
        is_whole = self.scaling is not None and (self.scaling.low, self.scaling.high) == (-128, 127)
        shape = {"range": "whole" if is_whole else "part"} if "{range}" in row.suffix else {}
        return CCall("nn_elementwise", "nn_elementwise_args", (header,), fields, {"run": row}, shape)


class Strided(NamedTuple):
    """A Strided says where a buffer holds each element of a shape."""

    buffer: Buffer
    strides: Sequence[int]
    offset: int = 0
    item: int = 1


def elementwise(run: str, shape: Sequence[int], *places: Strided, table: Operand | None = None) -> Elementwise:
    """Returns a `run` over the `places` of the output and the inputs. Axes that are contiguous in all become one."""
    merged = merge_axes(zip(shape, *(place.strides for place in places), strict=True))
    alignments = [min(place.item, WORD) for place in places]
    if run == "copy":
        run, merged, places = _widened(merged, places)
    merged = [(1,) + (0,) * len(places)] * (len(KERNEL_AXES) - len(merged)) + merged
    names = [*(f"outer{index}" for index in range(len(merged) - len(KERNEL_AXES))), *KERNEL_AXES]
    named = dict(zip(names, merged, strict=True))

    operands = []
    for index, (role, place) in enumerate(zip(("output", "first", "second", "third"), places, strict=False)):
        extents = in_memory_order(Extent(name, size, strides[index]) for name, (size, *strides) in named.items())
        operands.append(Operand(role, place.buffer, extents, place.item, place.offset, alignments[index]))
    nest = tuple(Axis(name, size, single=name not in KERNEL_AXES) for name, (size, *_) in named.items())
    # Tiles of a few channels make long runs across the pixels.
    nests = (nest[:-1], nest[-1:]) if run in _WITH_ONE_SECOND and merged[-2][0] > 1 else (nest,)
    return Elementwise(nests=nests, operands=(*operands, *([table] if table else [])), run=run)


def _widened(
    merged: list[SizeAndStrides], places: Sequence[Strided]
) -> tuple[str, list[SizeAndStrides], tuple[Strided, ...]]:
    """Takes a copy's runs of two or four bytes as one element each, which spares it a call for each."""
    if len(merged) < 2 or merged[-1] not in ((2, 1, 1), (4, 1, 1)):
        return "copy", merged, tuple(places)
    size = merged[-1][0]
    return f"copy_{size}", merged[:-1], tuple(place._replace(item=size) for place in places)
