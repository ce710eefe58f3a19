"""Defines the int8 depthwise convolution with computed weights, a Siamese tracker's correlation. See correlation.h."""

import math
from dataclasses import dataclass

from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.computed_filter import ComputedFilter, requantize_any_sum, shared_constants
from nntool.kernels.shared.microkernels import PORTABLE_FORMS, XPULP_FORMS
from nntool.kernels.shared.vectors import LANES, has_vectors, vectorized
from nntool.kernels.shared.windows import Window
from nntool.options import Budget
from nntool.quantization.requantization import Requantization
from nntool.tiler.kernel import Axis, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, round_up
from nntool.tiler.plan import Call

_BLOCK = 4  # columns
_MOST_PLANE_BYTES = 16 << 10  # of a tile
_XPULP_FORMS = {form: XPULP_FORMS[form] for form in PORTABLE_FORMS}

WIDEN = microkernels(  # a round is a value
    Microkernel("widen_line", 6), Microkernel("widen_line", 4, XPULP, "xpulp/correlation.inc", "nn_define_widen_line")
)
CORRELATE = microkernels(  # a round is two taps for four columns
    Microkernel("correlate_row_{form}", 34, forms=PORTABLE_FORMS),
    Microkernel(
        "correlate_row_{form}", 11, XPULP, "xpulp/correlation.inc", "nn_define_correlate_row {form}", forms=_XPULP_FORMS
    ),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correlation(CKernel):
    """A Correlation slides each channel's filter over its plane, both as int16 less their zero points."""

    window: Window
    zero_points: tuple[int, ...]
    requantization: Requantization
    takes_vectors: bool

    @property
    def _pairs(self) -> int:
        return int(ceil_div(self.window.across.window, 2))

    def _plane(self, rows: Sizes, columns: Sizes) -> tuple[Sizes, Sizes]:
        """Returns the height and the even width of the inputs that whole blocks of these outputs read."""
        last_start = ((columns + _BLOCK - 1) // _BLOCK * _BLOCK - 1) * self.window.across.stride
        return self.window.down.reach(rows), ((last_start + 1) // 2 + self._pairs) * 2

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        height, width = self._plane(tile["row"], tile["column"])
        return 2 * tile["group"] * (height * width + tile["channel"] * self.window.down.taps * 2 * self._pairs)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        (height, width), window = self._plane(tile["row"], tile["column"]), self.window
        filters, row, cores = tile["group"] * tile["channel"], fastest(CORRELATE, budget), budget.cores
        if self.takes_vectors:
            planes, outputs = 60, ceil_div(tile["column"], LANES // 2) * (40 + 9 * window.taps)
        else:
            planes = 70 + width * (1 + fastest(WIDEN, budget).cycles)
            block = (
                16 + window.down.taps * (6 + self._pairs * row.cycles) + _BLOCK * row.forms[self.requantization.form]
            )
            outputs = ceil_div(tile["column"], _BLOCK) * block
        staging = ceil_div(tile["group"] * height, cores) * planes
        staging += ceil_div(filters * window.down.taps, cores) * (25 + 12 * window.across.taps)
        return 400 + staging + ceil_div(filters * tile["row"], cores) * (90 + outputs)

    def describe(self, call: Call, budget: Budget) -> CCall:
        height, width = self._plane(call.spans["row"].length, call.spans["column"].length)
        fields: Fields = {
            **self.window.fields(call),
            **call.lengths("group", "channel"),
            "constants": shared_constants(self.requantization),
            "pairs": self._pairs,
            "width": width,
            "height": height,
            "bias": int(self.requantization.bias[0]),
            "input_zero": self.zero_points[0],
            "weight_zero": self.zero_points[1],
            "weights": call.views["weights"],
            "biases": call.views["biases"],
            "planes": call.scratch,
        }
        loops = {"widen": fastest(WIDEN, budget), "correlate": fastest(CORRELATE, budget)}
        shape = {"form": self.requantization.form}
        portable = CCall("nn_correlation", "nn_correlation_args", ("correlation.h",), fields, loops, shape)
        return vectorized(portable, "vector_correlation.h") if self.takes_vectors else portable


def correlation(layer: ComputedFilter) -> Kernel | None:
    """Returns the kernel for a filter, or None if it cannot take it."""
    node, window, tensors, budget = layer.node, layer.window, layer.tensors, layer.tensors.budget
    if layer.depth > 1 or layer.groups == 1 or not layer.is_int8_with_one_scale:
        return None
    forms = None if has_vectors(budget) else fastest(CORRELATE, budget).forms
    if (requantization := requantize_any_sum(node, window.taps, layer.largest_bias, forms)) is None:
        return None
    plane = 2 * window.down.reach(window.down.outputs) * round_up(window.across.reach(window.across.outputs))
    most = math.inf if budget.target.is_tiled else max(_MOST_PLANE_BYTES // plane, 1)
    outputs = {"group": layer.groups, "channel": layer.channels}
    return Correlation(
        nests=(
            window.nest(),
            (Axis("group", layer.groups, most=most), Axis("channel", layer.channels, layer.channels)),
        ),
        operands=(
            window.input(tensors.input(node), group=layer.groups),
            window.output(tensors.output(node), **outputs),
            Operand("weights", layer.weights, dense_extents(window.taps, **outputs), window.taps),
            layer.biases(),
        ),
        window=window,
        zero_points=tuple(qtype.tensor_zero_point for qtype in node.in_qs[:2]),
        requantization=requantization,
        takes_vectors=has_vectors(budget) and requantization.form == "high",
    )
