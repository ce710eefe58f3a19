"""Defines int8 filters whose every output reads one input channel, a plane at a time. See planar.h."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import wrap_int32
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.computed_filter import ComputedFilter
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.microkernels import XPULP_CHANNEL_FORMS
from nntool.kernels.shared.packing import int8_parts, join_records
from nntool.kernels.shared.windows import Window, WindowAxis, oriented, transposed
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Operand, Sizes, Tile, ceil_div, round_up
from nntool.tiler.plan import Call

_TAP_REGISTERS = 8
_ROWS_BESIDE_CONSTANTS = 7  # the sums of a taller band take the registers of the requantization
_WIDEST_WINDOW = 32
_MOST_UNROLLED = 220  # loads and dot products, which keeps the loop well within the instruction cache
LARGEST_MULTIPLIER = 64  # a tile holds all the outputs of an input channel
_PLANE_BYTES = 800  # for each core, unless a band of four rows needs more

_XPULP = XPULP, "xpulp/planar.inc", "nn_define_planar {form}, {arguments}", "_{suffix}"
FILTER = microkernels(  # a round is a word of taps for one output
    Microkernel("planar_{form}", 40, pixels=12, forms=XPULP_CHANNEL_FORMS),
    Microkernel("planar_{form}", 1, *_XPULP, pixels=12, forms=XPULP_CHANNEL_FORMS),
)


@dataclass(frozen=True)
class PlaneWindow:
    """A PlaneWindow is a filter's window as it moves down and across a plane."""

    down: WindowAxis
    across: WindowAxis
    parts: int  # 2 where a weight has nine bits
    is_transposed: bool  # the plane's rows are the image's columns

    @property
    def has_lone_column(self) -> bool:
        """Tells whether the last column of taps is read downwards, since it would have a word to itself."""
        is_plain = self.parts == self.down.dilation == 1 and self.down.stride <= 2
        return is_plain and self.down.taps > WORD and self.across.window > WORD and self.across.window % WORD == 1

    @property
    def words(self) -> int:
        """Returns the words in one row of taps, without a lone column."""
        return int(ceil_div(self.across.window, WORD)) - self.has_lone_column

    @property
    def dots(self) -> int:
        """Returns the dot products for an output."""
        return self.words * self.down.taps * self.parts + 2 * self.has_lone_column

    def plane_bytes(self, rows: int, columns: Sizes) -> Sizes:
        """Returns the size of the plane for so many outputs."""
        return self.down.reach(rows) * round_up(self.across.reach(columns)) + WORD

    def pack(self, weights: Array) -> Array:
        """Returns each channel's taps in the order of planar.h, from [channel, row, column, part] of the image."""
        weights = weights.swapaxes(1, 2) if self.is_transposed else weights
        count, rows, window = len(weights), self.down.taps, self.across.window
        taps = np.zeros((count, rows, round_up(window), self.parts), np.int8)
        taps[:, :, : window : self.across.dilation] = weights
        words = taps.reshape(count, rows, -1, WORD, self.parts).transpose(0, 2, 1, 4, 3)[:, : self.words]
        if not self.has_lone_column:
            return words
        return join_records(1, words, np.insert(weights[:, :, -1, 0], [WORD] * (2 * WORD - rows), 0, axis=1))

    def band_heights(self, most: int) -> set[int]:
        """Returns heights that divide the image evenly: the tallest that pays, and lower ones for less scratch."""
        fitting = [
            rows
            for rows in range(1, most + 1)
            if self.down.reach(rows) * self.words + rows * self.dots <= _MOST_UNROLLED
            and (rows <= WORD or self.plane_bytes(rows, self.across.outputs) <= _PLANE_BYTES)
        ]
        limits = {1, *fitting[1:2], *fitting[3:4], *fitting[-1:]} if fitting else set()
        return {ceil_div(self.down.outputs, ceil_div(self.down.outputs, rows)) for rows in limits}


@dataclass(frozen=True, eq=False, kw_only=True)
class Planar(CKernel):
    """A Planar copies a band of one channel's rows into a padded plane, where a word is four taps."""

    bottleneck = "depthwise"

    filter: Microkernel
    window: Window
    on_plane: PlaneWindow
    form: str
    multiplier: int
    zero_point: int
    band_rows: int

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        _, columns = oriented(tile["row"], tile["column"], self.on_plane.is_transposed)
        return cores * self.on_plane.plane_bytes(self.band_rows, columns)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        down, across = self.on_plane.down, self.on_plane.across
        rows, columns = oriented(tile["row"], tile["column"], self.on_plane.is_transposed)
        bands = ceil_div(rows, self.band_rows)
        inputs = np.minimum(down.reach(ceil_div(rows, bands)), down.size - (bands > 1) * down.pad)
        copying = 20 + ceil_div(np.maximum(inputs, 0), 2) * (5 + 4 * np.minimum(across.reach(columns), across.size))
        channels = ceil_div(bands * tile["group"] * self.multiplier, budget.cores)
        padding = self.window.is_padded * self.on_plane.plane_bytes(self.band_rows, columns)
        work = channels * (25 + columns * self._column_cycles()) + ceil_div(channels, self.multiplier) * copying
        return 350 + 1.08 * work + ceil_div(bands, budget.cores) * (200 + padding)

    def _column_cycles(self) -> float:
        window, rows = self.on_plane, self.band_rows
        misaligned = 1 - np.gcd(window.across.stride, WORD) / WORD
        loads = window.down.reach(rows) * (window.words * (1 + misaligned) + 2 * window.has_lone_column)
        is_tall, passes = rows > _ROWS_BESIDE_CONSTANTS, window.words + window.has_lone_column
        constants = 6 * is_tall + window.dots * (is_tall or passes > 1)
        outputs = rows * (window.dots * self.filter.cycles + self.filter.forms[self.form] + 1)
        return float(1 + 5 * (rows > 1) + 2 * passes + loads + constants + outputs)

    def describe(self, call: Call, budget: Budget) -> CCall:
        geometry, window = self.window.fields(call), self.on_plane
        fields: Fields = {
            **(transposed(geometry) if window.is_transposed else geometry),
            **call.lengths("group"),
            "multiplier": self.multiplier,
            "band_rows": self.band_rows,
            "parts": window.parts,
            "has_lone_column": int(window.has_lone_column),
            "weights": call.views["weights"],
            "channel_bytes": self.operand("weights").item // self.multiplier,
            "zero_point": self.zero_point,
            "scratch": call.scratch,
        }
        taps = window.down.taps, window.words, int(window.has_lone_column), window.parts
        sizes = self.band_rows, *taps, window.down.stride, window.across.stride, window.down.dilation
        shape = {"form": self.form, "arguments": ", ".join(map(str, sizes)), "suffix": "_".join(map(str, sizes))}
        return CCall("nn_planar", "nn_planar_args", ("planar.h",), fields, {"filter": self.filter}, shape)


@offers
def planar_filters(layer: Filter, tensors: Tensors) -> Iterator[Planar]:
    """Yields a candidate for each orientation and height of band that the kernel can take."""
    row = fastest(FILTER, tensors.budget)
    # A plane pays only where a word of taps is one instruction, so the portable row just checks others' plans.
    if not (row.features and layer.is_int8 and layer.depth == 1) or layer.channels > LARGEST_MULTIPLIER:
        return
    layer = _without_idle_taps(layer)
    parts, requantization = int8_parts(layer.true_weights()[..., 0]), layer.requantization(row)
    if parts is None or requantization is None:
        return
    for on_plane in plane_windows(layer.window, parts.shape[-1]):
        records = join_records(1, on_plane.pack(parts), requantization.bias.astype("<i4"), requantization.constants)
        weights = tensors.table(layer.node, "weights", records.reshape(layer.groups, -1), ("group", 1))
        yield from planar_bands(layer, tensors, on_plane, requantization.form, weights)


def plane_windows(window: Window, parts: int) -> Iterator[PlaneWindow]:
    """Yields the orientations of a window that the kernel can take."""
    # Tiles and stripes cut the rows first. That cuts no transposed band short, so it goes first and wins a tie.
    for is_transposed in (True, False):
        down, across = oriented(window.down, window.across, is_transposed)
        if down.taps * parts <= _TAP_REGISTERS and max(across.window, across.stride) <= _WIDEST_WINDOW:
            yield PlaneWindow(down, across, parts, is_transposed)


def planar_bands(
    layer: Filter | ComputedFilter, tensors: Tensors, on_plane: PlaneWindow, form: str, weights: Operand
) -> Iterator[Planar]:
    """Yields a candidate for each height of band."""
    node, window, row = layer.node, layer.window, fastest(FILTER, tensors.budget)
    operands = (
        window.input(tensors.input(node), group=layer.groups),
        window.output(tensors.output(node), layer.channels, group=layer.groups),
        weights,
    )
    for band_rows in sorted(on_plane.band_heights(row.pixels), reverse=True):
        yield Planar(
            nests=(window.nest(), (Axis("group", layer.groups, WORD),)),
            operands=operands,
            filter=row,
            window=window,
            on_plane=on_plane,
            form=form,
            multiplier=layer.channels,
            zero_point=node.in_qs[0].tensor_zero_point,
            band_rows=band_rows,
        )


def _without_idle_taps(layer: Filter) -> Filter:
    """Returns the same filter without the taps that only ever meet padding, as a large window's do on a small image."""
    sides = layer.window.down, layer.window.across
    (down, rows), (across, columns) = (_taps_inside(side) for side in sides)
    if (down, across) == sides:
        return layer
    weights, bias = layer.weights[:, rows, columns], layer.plain_bias()
    if layer.node.zero_point_folded:
        bias = wrap_int32(bias - layer.node.zero_point_share(weights))
    return Filter(layer.node, replace(layer.window, down=down, across=across), weights, bias, layer.groups)


def _taps_inside(side: WindowAxis) -> tuple[WindowAxis, slice]:
    """Returns the movement of the taps that may reach the input, and which they are."""
    first = max(side.pad - (side.outputs - 1) * side.stride, 0) // side.dilation
    end = min(ceil_div(side.size + side.pad, side.dilation), side.taps)
    if first >= end:
        return side, slice(None)
    return replace(side, taps=end - first, pad=side.pad - first * side.dilation), slice(first, end)
