"""Defines maximum and average over a window. See pool.h."""

from dataclasses import dataclass

import numpy as np

from nntool.graph.ops import AveragePoolParameters, PoolingParameters
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.reduce.kernel import image_average
from nntool.kernels.shared.vectors import has_vectors, strips, vectorized
from nntool.kernels.shared.windows import Window, WindowAxis
from nntool.kernels.tensors import Tensors, lowers
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Kernel, Sizes, Tile, ceil_div
from nntool.tiler.plan import Call
from nntool.tiler.tiling import cheapest

_CHANNELS = 4  # that the kernel takes together
_FEW_CHANNELS = 16  # as in vector_pool.h
_MOST_TAPS_OF_A_RECIPROCAL = 128  # as in xpulp/pool.inc

_XPULP = XPULP, "xpulp/pool.inc"
MAXIMA = microkernels(  # a round is a tap of four channels
    Microkernel("window_maxima", 11),
    Microkernel("window_maxima", 2.3, *_XPULP, "nn_define_window_maxima"),
)
AVERAGES = microkernels(
    Microkernel("window_averages", 12),
    Microkernel("window_averages", 6, *_XPULP, "nn_define_window_averages {division}", "_{division}"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(CKernel):
    """A Pool takes the maximum or the average of each window, without the taps that lie in the padding."""

    node: PoolingParameters
    window: Window

    @property
    def _rows(self) -> tuple[Microkernel, ...]:
        return AVERAGES if isinstance(self.node, AveragePoolParameters) else MAXIMA

    @property
    def _has_reciprocal(self) -> bool:
        return self.window.taps <= _MOST_TAPS_OF_A_RECIPROCAL

    def _uses_vectors(self, budget: Budget) -> bool:
        return has_vectors(budget) and not self.node.is_float

    def _vector_cycles(self, tile: Tile, is_average: bool) -> Sizes:
        across, channels = self.window.across, tile["channel"]
        edges = np.minimum(
            ceil_div(across.pad, across.stride) + ceil_div(across.pad_after, across.stride), tile["column"]
        )
        middle = tile["column"] - edges
        is_narrow = channels < np.minimum(middle, _FEW_CHANNELS)
        row_strips = edges * strips(channels) + np.where(
            is_narrow, channels * strips(middle), middle * strips(channels)
        )
        strip = (26 if is_average else 14) + 5 * (self.window.down.taps + self.window.taps)
        return tile["row"] * (90 * (edges + 1) + row_strips * strip)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        pixels, taps, rows = tile["row"] * tile["column"], self.window.taps, self.window.down.taps
        is_average = isinstance(self.node, AveragePoolParameters)
        if self._uses_vectors(budget):
            return 100 + self._vector_cycles(tile, is_average) // np.minimum(pixels, budget.cores)
        if self.node.out_qs[0].dtype != np.int8:
            block: Sizes = (14 * taps + 130 if is_average else 20 * taps + 45) + 8 * rows
            block *= 10 if self.node.is_float else 1
        elif not fastest(MAXIMA, budget).features:
            block = fastest(self._rows, budget).cycles * taps + 8 * rows + (100 if is_average else 20)
        elif is_average:
            block = fastest(AVERAGES, budget).cycles * taps + 3 * rows + (25 if self._has_reciprocal else 150)
        else:
            block = (fastest(MAXIMA, budget).cycles * taps + 2 * rows + 8) * np.where(tile["channel"] > _CHANNELS, 1, 2)
        blocks = pixels * ceil_div(tile["channel"], _CHANNELS)
        across = self.window.across
        runs = tile["row"] * (1 + ceil_div(across.pad, across.stride) + ceil_div(across.pad_after, across.stride))
        return 200 + ceil_div(blocks, budget.cores) * block + ceil_div(np.minimum(runs, pixels), budget.cores) * 150

    def describe(self, call: Call, budget: Budget) -> CCall:
        node, dtype = self.node, self.node.out_qs[0].dtype
        fields: Fields = {**self.window.fields(call), **call.lengths("channel")}
        fields["real" if node.is_float else "stored"] = dict(zip(("low", "high"), node.output_range(), strict=True))
        if isinstance(node, AveragePoolParameters):
            fields["offset"] = node.offset
        loops = {"windows": fastest(self._rows, budget)} if dtype == np.int8 else {}
        shape = {"division": "reciprocal" if self._has_reciprocal else "quotient"}
        portable = CCall(f"nn_{node.op_name}_{dtype}", "nn_pool_args", ("pool.h",), fields, loops, shape)
        return vectorized(portable, "vector_pool.h") if self._uses_vectors(budget) else portable


@lowers(PoolingParameters)
def lower_pool(node: PoolingParameters, tensors: Tensors) -> list[Kernel]:
    """Lowers a maximum or an average pool of any type."""
    window, channels, dtype = Window.of(node), node.in_dims[0][3], node.out_qs[0].dtype
    if has_vectors(tensors.budget) and window.across == WindowAxis(1, 1):
        window = Window(window.batch, window.across, window.down)  # the same bytes as one row, which vectors run along
    operands = (
        window.input(tensors.input(node), dtype.itemsize, channel=channels),
        window.output(tensors.output(node), dtype.itemsize, channel=channels),
    )
    nests = window.nest(), (Axis("channel", channels),)
    pool = Pool(nests=nests, operands=operands, node=node, window=window)
    may_reduce = dtype == np.int8 and channels >= _CHANNELS and window.taps > 1 and tensors.budget.target.is_tiled
    if may_reduce and isinstance(node, AveragePoolParameters) and node.is_mean_of_image:
        # A window must fit in L1 whole, but a reduction takes the pixels tile by tile.
        return [cheapest([pool, image_average(node, tensors)], tensors.budget) or pool]
    return [pool]
