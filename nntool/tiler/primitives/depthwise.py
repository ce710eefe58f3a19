"""Int8 depthwise filters: 3x3 has runtime/kernels/depthwise3.h, and any other shape the convolution's kernel."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nntool.quantization.requantization import FORM_CYCLES, Requantization
from nntool.tiler.access import WORD, Axis, Primitive, Sizes, ceil_div
from nntool.tiler.primitives.convolution import Convolution, pack_blocks
from nntool.tiler.primitives.filtering import Filtering
from nntool.tiler.primitives.packing import BLOCK, blocks_of, int8_parts, join_records
from nntool.tiler.primitives.tensors import Tensors


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise3(Primitive):
    form: str
    stride: int
    parts: int  # 2 where a weight has nine bits

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        if self.stride == 1:
            strips, column = ceil_div(tile["row"], 2), 17 + 2 * FORM_CYCLES[self.form]
        else:
            strips, column = tile["row"], 14 + 3 * self.parts + FORM_CYCLES[self.form]
        strip = 1.05 * (45 + tile["column"] * column)
        return 150 + ceil_div(strips * tile["channel"], cores) * strip + ceil_div(strips, cores) * 130


def depthwise(filtering: Filtering, requantization: Requantization, tensors: Tensors) -> Primitive | None:
    """None for the one weight that is not the sum of two int8: 255 above its zero point."""
    node, window, channels = filtering.node, filtering.window, filtering.groups
    if (parts := int8_parts(filtering.true_weights()[..., 0])) is None:
        return None
    nests = window.nest(), (Axis("group", 1), Axis("channel", channels, BLOCK))
    operands = [
        window.input(tensors.input(node), channel=channels),
        window.output(tensors.output(node), channel=channels),
    ]
    padding = tensors.table(node, "padding", filtering.padding(channels).reshape(-1, WORD), ("channel", WORD))
    stride, part_count = window.down.stride, parts.shape[-1]
    if (stride, part_count) in ((1, 1), (2, 1), (2, 2)) and all(
        (s.taps, s.stride, s.dilation) == (3, stride, 1) and {s.pad, s.pad_after} <= {0, 1}
        for s in (window.down, window.across)
    ):
        columns = np.pad(parts.transpose(0, 3, 2, 1), [(0, 0), (0, 0), (0, 0), (0, 1)])
        records = join_records(1, requantization.bias.astype("<i4"), columns, requantization.constants)
        operands += [tensors.table(node, "weights", records, ("channel", 1)), padding]
        return Depthwise3(
            nests=nests, operands=tuple(operands), form=requantization.form, stride=stride, parts=part_count
        )

    taps = blocks_of(parts.reshape(1, channels, -1)).swapaxes(2, 3)
    operands.append(tensors.table(node, "weights", pack_blocks(taps, requantization, 1)[0], ("channel", BLOCK)))
    operands += [padding] if window.is_padded else []
    return Convolution(
        nests=nests,
        operands=tuple(operands),
        kind="depthwise" if part_count == 1 else "split_depthwise",
        window=window,
        depth=0,
        locate="taps",
        form=requantization.form,
    )
