"""Int8 filters whose every output reads one input channel, a plane at a time. See runtime/kernels/planar.h."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nntool.quantization.requantization import FORM_CYCLES, Requantization
from nntool.tiler.access import WORD, Axis, Primitive, Sizes, ceil_div, round_up
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import BLOCK, int8_parts, join_records
from nntool.tiler.primitives.tensors import Tensors
from nntool.tiler.primitives.windows import Slide, Window

_TAP_REGISTERS = 8
_WIDEST_WINDOW = 32
_MOST_UNROLLED_LOADS = 40  # which keeps the loop well within the instruction cache
_LARGEST_MULTIPLIER = 64  # a tile holds all the outputs of an input channel
_PLANE_BYTES = 640  # for each core, unless a single block needs more


@dataclass(frozen=True, eq=False, kw_only=True)
class Planar(Primitive):
    window: Window
    form: str
    multiplier: int
    parts: int  # 2 where a weight has nine bits
    zero_point: int
    is_transposed: bool  # the plane's rows are the image's columns
    block_rows: int
    band_rows: int

    @property
    def slides(self) -> tuple[Slide, Slide]:
        """Down and across the plane."""
        return _oriented(self.window.down, self.window.across, self.is_transposed)

    @property
    def words(self) -> int:
        """Of one row of taps."""
        return int(ceil_div(self.slides[1].window, WORD))

    @property
    def loads(self) -> int:
        """Of inputs, for one column of a block."""
        return int(self.words * self.slides[0].reach(self.block_rows))

    def plane_bytes(self, rows: Sizes, columns: Sizes) -> Sizes:
        down, across = self.slides
        return down.reach(round_up(rows, self.block_rows)) * round_up(across.reach(columns)) + WORD

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        rows, columns = _oriented(tile["row"], tile["column"], self.is_transposed)
        return cores * self.plane_bytes(np.minimum(rows, self.band_rows), columns)

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        down, across = self.slides
        rows, columns = _oriented(tile["row"], tile["column"], self.is_transposed)
        bands, taps = ceil_div(rows, self.band_rows), self.words * down.taps * self.parts
        misaligned = 1 - np.gcd(across.stride, WORD) / WORD
        column = self.loads * (1 + misaligned) + self.words + taps * (self.words > 1) + 2
        column += self.block_rows * (taps + FORM_CYCLES[self.form] + 2)
        filtering = 40 + ceil_div(rows, self.block_rows) / bands * (15 + columns * column)
        pairs = ceil_div(np.minimum(down.reach(ceil_div(rows, bands)), down.size), 2)
        copying = 24 + pairs * (5 + 4 * np.minimum(across.reach(columns), across.size))
        channels = ceil_div(bands * tile["group"] * self.multiplier, cores)
        padding = self.window.is_padded * self.plane_bytes(ceil_div(rows, bands), columns)
        work = channels * filtering + ceil_div(channels, self.multiplier) * copying
        return 350 + 1.08 * work + ceil_div(bands, cores) * (200 + padding)


def planar_choices(filtering: Filtering, requantization: Requantization, tensors: Tensors) -> Iterator[Planar]:
    """Each orientation and height of block that the kernel can take."""
    node, window, groups, multiplier = filtering.node, filtering.window, filtering.groups, filtering.channels
    parts = int8_parts(filtering.true_weights()[..., 0])
    if parts is None or multiplier > _LARGEST_MULTIPLIER:
        return
    for is_transposed in (False, True):
        down, across = _oriented(window.down, window.across, is_transposed)
        if down.taps * parts.shape[-1] > _TAP_REGISTERS or max(across.window, across.stride) > _WIDEST_WINDOW:
            continue
        taps = np.zeros((len(parts), down.taps, round_up(across.window), parts.shape[-1]), np.int8)
        taps[:, :, : across.window : across.dilation] = parts.swapaxes(1, 2) if is_transposed else parts
        taps = taps.reshape(len(parts), down.taps, -1, WORD, parts.shape[-1]).transpose(0, 2, 1, 4, 3)
        records = join_records(1, requantization.bias.astype("<i4"), requantization.constants, taps)
        single_rows = Planar(
            nests=(window.nest(), (Axis("group", groups, WORD),)),
            operands=(
                window.input(tensors.input(node), group=groups),
                window.output(tensors.output(node), multiplier, group=groups),
                tensors.table(node, "weights", records.reshape(groups, -1), ("group", 1)),
            ),
            window=window,
            form=requantization.form,
            multiplier=multiplier,
            parts=parts.shape[-1],
            zero_point=node.in_qs[0].tensor_zero_point,
            is_transposed=is_transposed,
            block_rows=1,
            band_rows=1,
        )
        for block_rows in range(min(BLOCK, down.outputs), 0, -1):
            if (choice := replace(single_rows, block_rows=block_rows)).loads <= _MOST_UNROLLED_LOADS:
                yield replace(choice, band_rows=_band_rows(choice))


def _band_rows(planar: Planar) -> int:
    """Whole blocks that fit in a plane, and divide the image evenly."""
    down, across = planar.slides
    heights = np.arange(planar.block_rows, down.outputs + planar.block_rows, planar.block_rows)
    most = heights[planar.plane_bytes(heights, across.outputs) <= _PLANE_BYTES].max(initial=planar.block_rows)
    return int(round_up(ceil_div(down.outputs, ceil_div(down.outputs, most)), planar.block_rows))


def _oriented(down: Sizes, across: Sizes, is_transposed: bool) -> tuple[Sizes, Sizes]:
    return (across, down) if is_transposed else (down, across)
