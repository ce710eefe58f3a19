"""Defines the int8 filter for 1x1 windows, and for small windows that it copies to patches. See pointwise.h."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import wrap_int32
from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, Symbol, fastest, microkernels
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.microkernels import XPULP_WORD_FORMS
from nntool.kernels.shared.packing import blocks_of, interleave, is_int8, join_records
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.quantization.requantization import outputs_of
from nntool.tiler.kernel import WORD, Axis, Sizes, Tile, ceil_div
from nntool.tiler.plan import Call

_CHANNELS = 4  # tiles and the cores' shares start at multiples of this
_SCRATCH_BYTES = 900  # for each core, unless a single block needs more
_LONGEST_RUN = 64  # of a row of taps, whose copy is unrolled
_LONGEST_GATHERED_DEPTH = 7
_MOST_PAIR_WORDS = {"centered": 4, "line": 4, "centered_bent": 2}  # that the registers hold
_MOST_TABLED_CHANNELS = 16
_LEAST_LONE_WORDS = 256  # of weights, for a last pixel to repay code of its own
_LONG_SUM = 128  # products for each output
_ALL_BLOCKS = 2**24


def _rows(symbol: str, cycles: int, macro: str, suffix: str, pixels: int, channels: int) -> tuple[Microkernel, ...]:
    assembly = XPULP, "xpulp/pointwise.inc", macro, suffix
    return microkernels(
        Microkernel(symbol, 10 * cycles, pixels=pixels, channels=channels, forms=XPULP_WORD_FORMS),
        Microkernel(symbol, cycles, *assembly, pixels=pixels, channels=channels, forms=XPULP_WORD_FORMS),
    )


# A round is a word of each pixel of a block.
_VARIANT, _SUFFIX = "{kind}, {form}, {spare}", "_{kind}_{spare}"
BY_BLOCKS = _rows("points_by_blocks_{form}", 24, f"nn_define_points_by_blocks {_VARIANT}", _SUFFIX, 4, 4)
_COMPACT = XPULP | {"core_caches"}
BY_BLOCKS += (replace(BY_BLOCKS[1], features=_COMPACT, macro=f"{BY_BLOCKS[1].macro}, 1"),)
BY_PAIRS = _rows(
    "points_by_pairs_{form}", 3, f"nn_define_points_by_pairs {_VARIANT}, {{words}}", _SUFFIX + "_{words}", 1, 2
)
LONE = _rows("points_lone_{form}", 9, "nn_define_points_lone {kind}, {form}", "_{kind}", 1, 4)
BY_TABLE = _rows("points_by_table", 4, "nn_define_points_by_table {spare}", "_{spare}", 1, 4)
COPY_ROWS = microkernels(  # a round is a word, or a byte of the last few
    Microkernel("copy_rows", 12),
    Microkernel("copy_rows", 2.6, XPULP, "xpulp/copy_rows.inc", "nn_define_copy_rows {run}", "_{run}"),
)
COPY_BYTES = microkernels(  # a round is a byte
    Microkernel("copy_single_bytes", 7),
    Microkernel("copy_single_bytes", 3, XPULP, "xpulp/copy_rows.inc", "nn_define_copy_rows 1"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pointwise(CKernel):
    """A Pointwise multiplies evenly spaced runs of bytes by weights: pixels, or patches that hold windows."""

    multiply: Microkernel
    window: Window
    depth: int  # input channels
    gathers: bool
    form: str  # empty for a table
    weight_zero: int
    input_zero: int

    @property
    def words(self) -> int:
        """Returns the words that each output pixel reads."""
        return int(ceil_div(self.window.taps * self.depth, WORD))

    @property
    def most_blocks(self) -> int:
        """Returns how many blocks of pixels the microkernel gets at once. Patches come in equal parts of a row."""
        if not self.gathers:
            return _ALL_BLOCKS
        room = max(_SCRATCH_BYTES // (self.multiply.pixels * self.words * WORD), 1)
        in_row = ceil_div(self.window.across.outputs, self.multiply.pixels)
        return int(ceil_div(in_row, ceil_div(in_row, room)) if in_row > room else room // in_row * in_row)

    @property
    def has_lone_pixel(self) -> bool:
        """Tells whether the blocks leave one pixel, as those of every odd square do, and it gets a loop of its own."""
        leaves_one = self.multiply.pixels > 1 and self.window.across.outputs % self.multiply.pixels == 1
        is_one_row = self.window.down.outputs == 1 and not self.gathers
        return leaves_one and is_one_row and self.words * self.axes["channel"].size >= _LEAST_LONE_WORDS

    @property
    def _core_scratch_bytes(self) -> int:
        # A word more lets the cores start in different banks of L1.
        return (self.most_blocks * self.multiply.pixels * self.words | 1) * WORD if self.gathers else 0

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        return cores * self._core_scratch_bytes

    @property
    def bottleneck(self) -> str:
        return "short_sums" if self.window.taps * self.depth < _LONG_SUM else "kernel"

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        row, is_offset = self.multiply, self.weight_zero != 0
        is_one_row = self.gathers & (tile["column"] == self.window.across.outputs)
        rows = np.where(is_one_row, 1, tile["row"])
        pixels = tile["row"] * tile["column"] // rows
        is_lone = self.has_lone_pixel & (pixels % row.pixels == 1)
        pixels = pixels - is_lone
        pixel_blocks = rows * np.where(pixels < row.pixels, pixels, ceil_div(pixels, row.pixels))
        parts, own_blocks = ceil_div(tile["channel"], row.channels), ceil_div(pixel_blocks, budget.cores)
        calls = np.maximum(ceil_div(own_blocks, self.most_blocks), ceil_div(rows, budget.cores))
        misaligned = 0.0 if self.gathers or self.depth % WORD == 0 else 0.5 * row.pixels
        products = self.words * (row.cycles + misaligned)
        if row.pixels > 1:
            block = products + 16 * row.forms[self.form] + 52 + 8 * is_offset
            if row.features == _COMPACT:  # the loop fits in a core's own cache, or else misses in every round
                block += 22 if self.form.startswith("centered") and self.axes["channel"].size % _CHANNELS == 0 else 75
            work = ceil_div(pixel_blocks * parts, budget.cores) * block
            work = work + own_blocks * (16 + is_offset * (8 * self.words + 10))
            lone = self.words * fastest(LONE, budget).cycles * 1.2 + 4 * (row.forms[self.form] + 14)
            work = work + is_lone * (ceil_div(parts, budget.cores) * lone + 80)
            calls = calls + (parts > 1) * (pixel_blocks % budget.cores > 0)
        elif self.form:
            pair = products + 2 * row.forms[self.form] + 4 + is_offset * (self.words + 2 * (self.words > 2))
            work = parts * (own_blocks * pair + calls * 30) + 200  # few layers share this code, so it is often cold
        else:
            work = parts * (own_blocks * (row.cycles + 2) + calls * 15)
        if self.gathers:
            work = work + own_blocks * row.pixels * self._gathering_cycles(budget) + calls * 150
        return 200 + 1.025 * work + calls * 130

    def _gathering_cycles(self, budget: Budget) -> float:
        """Estimates a patch. A window that crosses the left or right edge is copied alone, and ends a batch."""
        down, across = self.window.down, self.window.across
        run = across.taps * self.depth
        inside = down.taps * (run // WORD + run % WORD) * fastest(COPY_ROWS, budget).cycles
        alone = 110 + 5 * self.words + run * (5 + down.taps * fastest(COPY_BYTES, budget).cycles)
        crossing = ceil_div(across.pad, across.stride) + ceil_div(across.pad_after, across.stride)
        at_edges = min(crossing / across.outputs, 1)
        return float((1 - at_edges) * inside + at_edges * alone + (90 + 5 * down.taps) / across.outputs)

    def describe(self, call: Call, budget: Budget) -> CCall:
        row, run = self.multiply, self.window.across.taps * self.depth
        records = call.views[self.operands[-1].name]
        fields: Fields = {
            **self.window.fields(call),
            **call.lengths("channel"),
            "depth": self.window.taps * self.depth,
            "input_step": self.words * WORD if self.gathers else self.window.across.stride * self.depth,
            "weights": records,
            "weight_zero": self.weight_zero,
            "block_bytes": records.shape[-1],
            "block_shift": row.pixels.bit_length() - 1,
            "most_blocks": self.most_blocks,
        }
        loops, headers = {"multiply": row}, ["pointwise_multiply.h"]
        if self.has_lone_pixel:
            loops["multiply_lone"] = fastest(LONE, budget)
        if self.gathers:
            fields |= {"gather": Symbol("nn_gather_patches"), "run": run, "input_zero": self.input_zero}
            fields |= {"scratch": call.scratch, "scratch_bytes": self._core_scratch_bytes}
            loops |= {"copy_rows": fastest(COPY_ROWS, budget), "copy_bytes": fastest(COPY_BYTES, budget)}
            headers.append("pointwise_patches.h")
        shape = {
            "kind": "offset_conv" if self.weight_zero else "conv",
            "form": self.form,
            "spare": self.axes["channel"].size % row.channels,
            "words": self.words,
            "run": run,
        }
        return CCall("nn_pointwise", "nn_pointwise_args", tuple(headers), fields, loops, shape)


@offers
def pointwise_filters(layer: Filter, tensors: Tensors) -> Iterator[Pointwise]:
    """Yields a candidate for each microkernel that can do an int8 filter, and for each way to its inputs."""
    node, window, budget = layer.node, layer.window, tensors.budget
    if not (layer.is_int8 and layer.groups == 1 and budget.target.tuned_for >= XPULP):
        return
    ways = [False] if window.taps == 1 and not window.is_padded else []
    is_dense = all(side.dilation == side.spacing == 1 for side in (window.down, window.across))
    if is_dense and not window.is_pointwise and window.across.taps * layer.depth <= _LONGEST_RUN:
        ways += [True] if window.taps == 1 or layer.depth <= _LONGEST_GATHERED_DEPTH else []
    if not ways or window.down.outputs * window.across.outputs == 1:
        return
    weight_zero = 0 if is_int8(layer.true_weights()) else node.weight_zero_point
    for rows in (BY_BLOCKS, BY_PAIRS, BY_TABLE):
        row = fastest(rows, budget)
        if (packed := _tables(layer, tensors) if rows is BY_TABLE else _blocks(layer, row, weight_zero)) is None:
            continue
        form, records = packed
        operands = (
            window.input(tensors.input(node), layer.depth),
            window.output(tensors.output(node), channel=layer.channels),
            tensors.table(node, "table" if rows is BY_TABLE else "weights", records, ("channel", row.channels)),
        )
        for gathers in ways:
            yield Pointwise(
                nests=(window.nest(), (Axis("channel", layer.channels, _CHANNELS),)),
                operands=operands,
                multiply=row,
                window=window,
                depth=layer.depth,
                gathers=gathers,
                form=form,
                weight_zero=weight_zero,
                input_zero=node.in_qs[0].tensor_zero_point,
            )


def _blocks(layer: Filter, row: Microkernel, weight_zero: int) -> tuple[str, Array] | None:
    """Returns the form, and each block's biases, weights and requantizations; or None if the row cannot hold them."""
    words = ceil_div(layer.window.taps * layer.depth, WORD)
    if (requantization := layer.requantization(row)) is None:
        return None
    if row.pixels == 1 and words > _MOST_PAIR_WORDS.get(requantization.form, 0):
        return None
    weights = interleave(layer.true_weights().reshape(1, layer.channels, 1, -1), row.channels) + weight_zero
    bias = blocks_of(requantization.bias.astype("<i4")[np.newaxis], row.channels)
    constants = blocks_of(requantization.constants[np.newaxis], row.channels)
    return requantization.form, join_records(2, bias, weights.astype(np.int8), constants)[0]


def _tables(layer: Filter, tensors: Tensors) -> tuple[str, Array] | None:
    """Returns each block's outputs for the 256 inputs, if an output depends on one byte and the channels are few."""
    if layer.window.taps * layer.depth > 1 or layer.channels > _MOST_TABLED_CHANNELS or not tensors.may_grow_weights:
        return None
    inputs = np.arange(256).astype(np.int8).astype(np.int64)[:, np.newaxis]
    sums = wrap_int32(inputs * layer.true_weights().ravel() + layer.folded_bias())
    return "", blocks_of(outputs_of(layer.node, sums).astype(np.int8), _CHANNELS).swapaxes(0, 1)
