"""Defines the int8 filter with one output pixel. See pixel.h."""

from collections.abc import Iterator
from dataclasses import dataclass

from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.dense.kernel import DOT_CHANNELS, dot_blocks, packed_dots
from nntool.kernels.dense.scaling import by_q31
from nntool.kernels.shared.filter import Filter, offers
from nntool.kernels.shared.packing import blocks_of, join_records
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.quantization.requantization import requantize_by_scaling
from nntool.tiler.kernel import WORD, Axis, Extent, Operand, Sizes, Tile, ceil_div, dense_extents
from nntool.tiler.plan import Call

_XPULP = XPULP, "xpulp/pixel.inc"
_DOT = microkernels(  # a round is a word of the input
    Microkernel("pixel_dot_{form}", 52, forms={"high": 32, "full": 45}),
    Microkernel("pixel_dot_{form}", 10, *_XPULP, "nn_define_pixel dot, {form}", forms={"high": 25, "full": 33}),
)
_LANES = microkernels(  # a round is a tap of a depthwise filter
    Microkernel("pixel_lanes_{form}", 20, forms={"high": 32, "full": 45}),
    Microkernel("pixel_lanes_{form}", 12, *_XPULP, "nn_define_pixel lanes, {form}", forms={"high": 25, "full": 33}),
)
_DENSE = {  # by the bits of a weight. A round is a word of the input
    bits: microkernels(
        Microkernel(f"pixel_dense_{bits}", portable, forms={"q31": 22}),
        Microkernel(f"pixel_dense_{bits}", xpulp, *_XPULP, f"nn_define_pixel_dense {bits}", forms={"q31": 18}),
    )
    for bits, portable, xpulp in ((4, 51, 11), (2, 47, 12))
}
_PACKED = Microkernel("pixel_packed_{form}", 0, forms={"high": 40, "full": 53})  # calls a dense layer's `dot`
_MOST_MACS = 1 << 20  # of a network. In a larger one, the start of a few steps is not worth another kernel's code


@dataclass(frozen=True, eq=False, kw_only=True)
class Pixel(CKernel):
    """A Pixel shares one pixel's channels among the cores. Its code is short, since it reads each weight only once."""

    bottleneck = "dense"

    blocks: Microkernel
    dot: Microkernel | None  # for weights of 4 or 2 bits
    depth: int  # the products of an output
    form: str
    scaling: Fields

    @property
    def is_depthwise(self) -> bool:
        return self.blocks in _LANES

    @property
    def code_key(self) -> str:
        packed = self.blocks if self.form == "q31" else self.dot
        return f"Pixel with {packed.symbol}" if packed else super().code_key

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        rounds = self.depth if self.is_depthwise else ceil_div(self.depth, WORD)
        blocks = ceil_div(tile["channel"], DOT_CHANNELS * budget.cores)
        return 60 + blocks * (
            (self.dot or self.blocks).cycles * rounds + 35 + DOT_CHANNELS * self.blocks.forms[self.form]
        )

    def suits_table_loop(self, tiles: int) -> bool:
        return True  # it reads each weight once

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {**call.views, **call.lengths("channel"), "depth": self.depth, **self.scaling}
        fields["block_stride"] = call.stride("weights", "channel")
        if self.is_depthwise:
            fields["tap_stride"] = call.views["input"].strides[0]
        loops = {"blocks": self.blocks} | ({"dot": self.dot} if self.dot else {})
        return CCall("nn_one_pixel", "nn_pixel_args", ("pixel.h",), fields, loops, {"form": self.form})


@offers
def pixel(layer: Filter, tensors: Tensors) -> Iterator[Pixel]:
    """Yields the candidates for an int8 filter whose one window is adjacent pixels of its input."""
    node, window, channels = layer.node, layer.window, len(layer.weights)
    if not layer.is_int8 or node.weight_zero_point or not window.is_one_run:
        return
    matrix = layer.weights.reshape(channels, -1)
    packed = [
        (each.dot, each.bits) for each in packed_dots(matrix, tensors) if layer.groups == 1 and not each.zero_point
    ]
    output = Operand("output", tensors.output(node), dense_extents(channel=channels))
    nests = ((Axis("pixel", 1), Axis("channel", channels, DOT_CHANNELS)),)
    if packed and layer.rounds_in_double and (q31 := by_q31(layer)):
        for _, bits in packed:
            factors = blocks_of(q31.records[None], DOT_CHANNELS)[0]
            records = join_records(1, dot_blocks(matrix, DOT_CHANNELS, bits), factors)
            table = tensors.table(node, "weights", records, ("channel", DOT_CHANNELS))
            operands = Operand("input", tensors.input(node), item=layer.depth), output, table
            row = fastest(_DENSE[bits], tensors.budget)
            yield Pixel(
                nests=nests, operands=operands, blocks=row, dot=None, depth=layer.depth, form="q31", scaling=q31.fields
            )
        return
    if tensors.macs > _MOST_MACS and not packed:
        return
    # For a dense layer its only merit is that its code is in the cache already.
    if layer.rounds_in_double and not isinstance(tensors.last_filter, Pixel):
        return
    if layer.groups == 1:
        rows, depth = _DOT, window.taps * layer.depth
        packings = [(dot, dot_blocks(matrix, DOT_CHANNELS, bits)) for dot, bits in ((None, 8), *packed)]
        source = Operand("input", tensors.input(node), item=depth)
    elif layer.is_depthwise and channels % DOT_CHANNELS == 0:
        rows, depth = _LANES, window.taps
        packings = [(None, layer.weights.reshape(-1, DOT_CHANNELS, depth).transpose(0, 2, 1))]
        extents = Extent("pixel", depth, channels, window=depth), Extent("channel", channels, 1)
        source = Operand("input", tensors.input(node), extents)
    else:
        return
    if (scaling := requantize_by_scaling(node, layer.weights, layer.folded_bias())) is None:
        return
    bias, constants = (blocks_of(v[None], DOT_CHANNELS)[0] for v in (scaling.bias.astype("<i4"), scaling.constants))
    for dot, weights in packings:
        records = join_records(1, bias, weights, constants)
        yield Pixel(
            nests=nests,
            operands=(source, output, tensors.table(node, "weights", records, ("channel", DOT_CHANNELS))),
            blocks=_PACKED if dot else fastest(rows, tensors.budget),
            dot=dot,
            depth=depth,
            form=scaling.form,
            scaling={"first_rounding": -int(not layer.rounds_in_double)},
        )
