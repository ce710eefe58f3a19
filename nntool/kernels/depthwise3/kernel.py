"""Defines the int8 depthwise filter of 3x3. See depthwise3.h."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.microkernels import PORTABLE_FORMS, XPULP_CHANNEL_FORMS
from nntool.kernels.shared.packing import int8_parts, join_records
from nntool.kernels.shared.windows import image_fields, oriented, pad_fields, transposed
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Sizes, Tile, ceil_div
from nntool.tiler.plan import Call

STRIP = {  # by its rows. A round is a column of outputs with stride 1, without requantization
    rows: microkernels(
        Microkernel(f"strip{rows}_{{form}}", 150 * rows, pixels=rows, forms=XPULP_CHANNEL_FORMS),
        Microkernel(
            f"strip{rows}_{{form}}",
            cycles,
            XPULP,
            "xpulp/depthwise3.inc",
            f"nn_define_depthwise3 {{form}}, {rows}, {{arguments}}",
            "_{suffix}",
            pixels=rows,
            forms=XPULP_CHANNEL_FORMS,
        ),
    )
    for rows, cycles in {1: 9, 2: 14, 3: 20}.items()
}
_CROWDED_CACHE_LOSS = 0.1
_LOWER_STRIPS = {1: "one_row", 2: "two_rows"}
SCALAR_FILTER = {  # by stride. A round is an output, without requantization
    stride: Microkernel("depthwise3_rows_by{stride}_{form}", cycles, forms=PORTABLE_FORMS)
    for stride, cycles in {1: 24, 2: 32}.items()
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Depthwise3(CKernel):
    """A Depthwise3 filters one channel at a time along a strip of up to three output rows."""

    bottleneck = "depthwise"

    form: str
    stride: int
    zero_point: int
    wide_share: float  # of the channels: those with a weight of nine bits, which is stored as the sum of two parts
    height: int  # of a strip
    is_transposed: bool = False  # the strips run down the image

    @property
    def parts(self) -> int:
        return 2 if self.wide_share else 1

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        rows, columns = oriented(tile["row"], tile["column"], self.is_transposed)
        strips, spare = divmod(rows, self.height)
        whole = ceil_div(strips * tile["channel"], budget.cores) * self._strip_cycles(self.height, columns, budget)
        lower = sum((spare == height) * self._strip_cycles(height, columns, budget) for height in range(1, self.height))
        work = whole + ceil_div(tile["channel"], budget.cores) * lower
        calls = ceil_div(strips, budget.cores) + (spare > 0) * 2  # another function is also more code to fetch
        return 200 + work * (1 + self._crowds_cache(tile, budget) * _CROWDED_CACHE_LOSS) + 150 * calls

    def _crowds_cache(self, tile: Tile, budget: Budget) -> Sizes:
        """Tells whether a loop over tiles runs strips of two heights. Its refills then wait for the transfers."""
        down, _ = oriented("row", "column", self.is_transposed)
        is_tiled = sum(operand.buffer.size for operand in self.operands) > budget.l1
        return is_tiled & ((tile[down] % self.height > 0) | (self.axes[down].size % self.height > 0))

    def _strip_cycles(self, height: int, columns: Sizes, budget: Budget) -> Sizes:
        row, second_column = fastest(STRIP[height], budget), (self.stride - 1) * (2 + 4 * height)
        column = row.cycles + second_column + height * (row.forms[self.form] + 3 * self.wide_share)
        return 1.03 * (12 + 9 * self.parts + columns * column)

    def fields(self, call: Call) -> Fields:
        """Returns the arguments, but for the microkernels."""
        geometry: Fields = {**image_fields(call), **pad_fields(call)}
        return {
            **(transposed(geometry) if self.is_transposed else geometry),
            **call.lengths("channel"),
            "weights": call.views["weights"],
            "channel_bytes": call.views["weights"].shape[-1],
            "zero_point": self.zero_point,
            "stride": self.stride,
            "parts": self.parts,
        }

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields = {**self.fields(call), "height": self.height}
        rows, _ = oriented(call.spans["row"].length, call.spans["column"].length, self.is_transposed)
        lower = {rows % self.height} if isinstance(rows, int) else set(range(self.height))
        heights = {"whole": self.height} | {name: rows for rows, name in _LOWER_STRIPS.items() if rows in lower}
        strips = {name: fastest(STRIP[height], budget) for name, height in heights.items()}
        sizes = self.stride, self.parts, *self._known_of_rows(call)
        shape = {"form": self.form, "arguments": ", ".join(map(str, sizes)), "suffix": "_".join(map(str, sizes))}
        return CCall("nn_depthwise3", "nn_depthwise3_args", ("depthwise3.h",), fields, strips, shape)

    def _known_of_rows(self, call: Call) -> tuple[int, ...]:
        """Returns the macro's last arguments, which save its branches where no tile cuts a strip."""
        axis = "row" if self.is_transposed else "column"
        (inputs,) = (extent for extent in self.operand("input").extents if extent.axis == axis)
        start, outputs = call.spans[axis]
        if not (isinstance(start, int) and isinstance(outputs, int) and outputs == self.axes[axis].size):
            return (0,)
        pad_right = int(inputs.reach(outputs) - inputs.pad > inputs.size)
        rounds, is_odd = divmod(outputs - pad_right, 3 - self.stride)
        return 1, inputs.pad, pad_right, is_odd, int(rounds > 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScalarDepthwise3(Depthwise3):
    """A ScalarDepthwise3 takes one output row at a time, and loads a channel's weights once for all the inner rows."""

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        rows = SCALAR_FILTER[self.stride]
        row = 22 + tile["column"] * (rows.cycles + rows.forms[self.form])
        loads = np.minimum(ceil_div(tile["row"], budget.cores), 4 - self.stride) * tile["channel"]
        return 300 + ceil_div(tile["row"] * tile["channel"], budget.cores) * row + loads * (50 + 20 * self.parts)

    def describe(self, call: Call, budget: Budget) -> CCall:
        name, rows = "depthwise3_scalar", {"filter": SCALAR_FILTER[self.stride]}
        shape = {"form": self.form, "stride": self.stride}
        return CCall(f"nn_{name}", f"nn_{name}_args", (f"{name}.h",), self.fields(call), rows, shape)


@offers
def depthwise3(layer: Filter, tensors: Tensors) -> Iterator[Depthwise3]:
    """Yields the candidates for an int8 depthwise filter of 3x3, with at most one pixel of padding."""
    node, window, stride = layer.node, layer.window, layer.window.down.stride
    is_3x3 = all(
        (axis.taps, axis.stride, axis.dilation) == (3, stride, 1) and {axis.pad, axis.pad_after} <= {0, 1}
        for axis in (window.down, window.across)
    )
    if not (layer.is_int8 and layer.is_depthwise and is_3x3 and stride in SCALAR_FILTER):
        return
    if (parts := int8_parts(layer.true_weights()[..., 0])) is None:
        return
    # Strips pay only where a column of taps is one instruction, so their portable rows just check others' plans.
    strip = fastest(STRIP[2], tensors.budget)
    kind, row = (Depthwise3, strip) if strip.features else (ScalarDepthwise3, SCALAR_FILTER[stride])
    requantization = layer.requantization(row)
    # The convolution stores second parts in fewer bytes.
    if not requantization or (parts.shape[-1] > 1 and stride == 1 and not (strip.features or tensors.may_grow_weights)):
        return
    is_tall = bool(strip.features) and window.down.outputs > window.across.outputs
    has_third_row = requantization.form == "ramp" and parts.shape[-1] == 1
    for is_transposed, height in itertools.product((False, True)[: 1 + is_tall], (2, 3)[: 1 + has_third_row]):
        columns = np.insert(parts.transpose(0, 3, *oriented(2, 1, is_transposed)), 1, 0, axis=-1)
        records = join_records(1, columns, requantization.bias.astype("<i4"), requantization.constants)
        yield kind(
            nests=window.nests(1, layer.groups, WORD),
            operands=(
                window.input(tensors.input(node), channel=layer.groups),
                window.output(tensors.output(node), channel=layer.groups),
                tensors.table(node, "weights", records, ("channel", 1)),
            ),
            form=requantization.form,
            stride=stride,
            zero_point=node.in_qs[0].tensor_zero_point,
            wide_share=float(parts[..., 1:].any(axis=(1, 2, 3)).mean()),
            height=height,
            is_transposed=is_transposed,
        )
