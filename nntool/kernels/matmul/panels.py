"""Describes the product of two int8 matrices that are first laid out as panels. See matmul.h."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nntool.graph.ops.filters import ProductParameters, Rounding
from nntool.kernels.base import XPULP, CCall, Field, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.computed_filter import requantize_any_sum, shared_constants
from nntool.kernels.shared.microkernels import HIGH_SHIFTS, PORTABLE_FORMS
from nntool.kernels.shared.vectors import LANES, has_vectors, strips, vectorized
from nntool.options import Budget
from nntool.quantization.requantization import Requantization
from nntool.tiler.expr import Value
from nntool.tiler.kernel import WORD, Sizes, ceil_div, round_up
from nntool.tiler.plan import Call, View

BLOCK = 4  # lines
_DEEPEST_PANEL = 2048  # sums then stay within 2^29
# The cycles for an output.
_PORTABLE_FORMS = PORTABLE_FORMS | {"high_once": 13}
_XPULP_FORMS = {"centered": 4, "centered_bent": 6, "line": 5, "high": 12, "high_once": 10, "full": 22}

FILL = microkernels(  # a round is four bytes
    Microkernel("fill_line", 20), Microkernel("fill_line", 8, XPULP, "xpulp/matmul.inc", "nn_define_fill_line")
)
MULTIPLY = microkernels(  # a round is four indexes of the depth
    Microkernel("panel_product_{form}", 182, forms=_PORTABLE_FORMS),
    Microkernel(
        "panel_product_{form}", 26, XPULP, "xpulp/matmul.inc", "nn_define_panel_product {form}", forms=_XPULP_FORMS
    ),
)


class Lines(NamedTuple):
    """Lines are the rows of a tile's first matrix, or the columns of its second."""

    data: View | None
    lines: Value
    line_stride: Value
    depth_stride: Value


@dataclass(frozen=True)
class Panels:
    """Panels has what stays the same for all the tiles of one product."""

    depth: int
    zero_points: tuple[int, ...]
    requantization: Requantization
    widens: bool  # whether the panels are int16, for vectors
    rounds_once: bool

    @classmethod
    def of(cls, node: ProductParameters, depth: int, budget: Budget, largest_bias: int = 0) -> "Panels | None":
        """Returns the panels for an int8 node with one scale, or None if they cannot give its results."""
        if depth > _DEEPEST_PANEL:
            return None
        may_widen = has_vectors(budget) and int(node.multipliers()[1][0]) in HIGH_SHIFTS
        scaling = requantize_any_sum(node, depth, largest_bias, None) if may_widen else None
        scaling = scaling if scaling and scaling.form == "high" else None
        found = scaling or requantize_any_sum(node, depth, largest_bias, fastest(MULTIPLY, budget).forms)
        zero_points = tuple(qtype.tensor_zero_point for qtype in node.in_qs[:2])
        return cls(depth, zero_points, found, bool(scaling), node.rounding is Rounding.DOUBLE) if found else None

    def scratch_bytes(self, rows: Sizes, columns: Sizes) -> Sizes:
        lines = round_up(rows, BLOCK) + round_up(columns, BLOCK)
        return lines * np.maximum(round_up(self.depth) + WORD, 2 * self.depth * self.widens)

    def cycles(self, rows: Sizes, columns: Sizes, budget: Budget) -> Sizes:
        cores, words = budget.cores, ceil_div(self.depth, WORD)
        down, across = ceil_div(rows, BLOCK), ceil_div(columns, BLOCK)
        if self.widens:
            fills = (strips(rows) + strips(columns)) * ceil_div(self.depth, cores)
            blocks = ceil_div(down * ceil_div(columns, LANES // 2), cores)
            return 250 + 9 * fills + blocks * (90 + 12 * self.depth)
        row, lines = fastest(MULTIPLY, budget), ceil_div(BLOCK * down, cores) + ceil_div(BLOCK * across, cores)
        block = 56 + BLOCK**2 * row.forms[self.requantization.form] + row.cycles * words
        fills = lines * (45 + fastest(FILL, budget).cycles * words)
        return 300 + fills + ceil_div(down * across, cores) * block + 80 * ceil_div(down, cores)

    def describe(self, call: Call, budget: Budget, first: Lines, second: Lines) -> CCall:
        """Returns the call for a tile, whose panels lie at the start of its scratch."""

        def factor(lines: Lines, index: int, bias: int) -> Field:
            zero_points = {"zero_point": self.zero_points[index], "factor": -self.zero_points[1 - index]}
            return {**lines._asdict(), **zero_points, "bias": bias}

        bias = int(self.requantization.bias[0]) + self.depth * self.zero_points[0] * self.zero_points[1]
        fields: Fields = {
            "constants": shared_constants(self.requantization),
            "depth": self.depth,
            "first": factor(first, 0, bias),
            "second": factor(second, 1, 0),
            "output": call.views["output"],
            "output_stride": call.stride("output", "column"),
            "panels": call.scratch,
        }
        fields |= {"biases": call.views["biases"]} if "biases" in call.views else {}
        fields |= {"rounds_once": 1} if self.widens and self.rounds_once else {}
        # Without vectors, the portable loop stands in.
        form = "high_once" if self.widens and self.rounds_once else self.requantization.form
        loops = {"fill": fastest(FILL, budget), "multiply": fastest(MULTIPLY, budget)}
        portable = CCall("nn_matmul", "nn_matmul_args", ("matmul.h",), fields, loops, {"form": form})
        return vectorized(portable, "vector_matmul.h") if self.widens else portable
