"""Defines sums of products in any format and of any size. See direct.h."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nntool.graph import Array
from nntool.graph.fixed_point import reduce_multiplier
from nntool.graph.ops.filters import FilterParameters, ProductParameters, Rounding
from nntool.kernels.base import (
    XPULP,
    CCall,
    CKernel,
    Fields,
    Microkernel,
    Symbol,
    fastest,
    microkernels,
    reduction_fields,
)
from nntool.kernels.shared.computed_filter import ComputedFilter
from nntool.kernels.shared.filter import Filter
from nntool.kernels.shared.packing import join_records, split_doubles
from nntool.kernels.shared.windows import Window
from nntool.kernels.tensors import Tensors
from nntool.options import Budget
from nntool.tiler.kernel import Axis, Buffer, Operand, Sizes, Tile, ceil_div, dense_operand
from nntool.tiler.plan import Call

_SUM_BYTES = 8
_PRODUCT_CYCLES = {"int8": 11, "int16": 16, "float32": 170}
_SHORTEST_DOT = 8  # that pays for a call

DOT = microkernels(  # a round is a product
    Microkernel("centered_dot", 7),
    Microkernel("centered_dot", 1.25, XPULP, "xpulp/direct.inc", "nn_define_centered_dot"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Direct(CKernel):
    """A Direct works out one output at a time in plain C. It takes the layers that no faster kernel can."""

    bottleneck = "scalar"

    node: ProductParameters  # has the types and the rounding
    window: Window
    calls_dot: bool = False  # whether a microkernel sums each tap's int8 products

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        reduced = self.nests[-1]
        is_split = math.prod(tile[axis.name] for axis in reduced) < math.prod(axis.size for axis in reduced)
        return is_split * _SUM_BYTES * _outputs(tile)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        tap = 20 + tile["depth"] * _PRODUCT_CYCLES[self.node.in_qs[0].dtype.name]
        if self.calls_dot:
            tap = 50 + tile["depth"] * fastest(DOT, budget).cycles
        return 200 + ceil_div(_outputs(tile), budget.cores) * (120 + tile["tap_row"] * tile["tap_column"] * tap)

    def describe(self, call: Call, budget: Budget) -> CCall:
        node = self.node
        fields: Fields = {
            **self.window.fields(call, rows=call.spans["tap_row"].length, columns=call.spans["tap_column"].length),
            **call.lengths("group", "channel"),
            **reduction_fields(call),
            "weights": call.views["weights"],
            "records": call.views["records"],
        }
        followed = {
            "input": ("group", "depth"),
            "weights": ("group", "channel", "tap_row", "tap_column", "depth"),
            "records": ("group", "channel"),
        }
        if "biases" in call.views:
            fields["biases"], followed["biases"] = call.views["biases"], followed["records"]
        for name, axes in followed.items():
            fields[f"{name}_strides"] = {axis: call.stride(name, axis) for axis in axes}
        low, high = node.output_range()
        if node.is_float:
            fields["real"] = {"low": float(low), "high": float(high)}
        else:
            zeros = (int(qtype.zero_point[0]) for qtype in (*node.in_qs[:2], *node.out_qs))
            names = "input_zero", "weight_zero", "output_zero", "low", "high"
            fields["stored"] = dict(zip(names, (*zeros, low, high), strict=True))
            fields |= {"rounding": Symbol(f"NN_{node.rounding.name}"), "has_long_sums": node.has_long_sums}
        function = "_".join(["nn_direct", *(qtype.dtype.name for qtype in node.in_qs[:2])])
        function += "_sums" if node.out_qs[0].dtype == np.int32 else ""
        loops = {"dot": fastest(DOT, budget)} if self.calls_dot else {}
        return CCall(function, "nn_direct_args", ("direct.h",), fields, loops)


def direct(layer: Filter, tensors: Tensors) -> Direct:
    """Returns the direct kernel for any filter with constant weights and biases."""
    weights = tensors.constant(f"{layer.node.name} weights", layer.weights)
    return _direct(layer, tensors, weights, layer.plain_bias())


def computed_direct(layer: ComputedFilter) -> Direct:
    """Returns the direct kernel for any filter whose weights or biases are computed."""
    kernel = _direct(layer, layer.tensors, layer.weights, np.zeros(layer.groups * layer.channels), layer.biases())
    return replace(kernel, calls_dot=layer.node.out_qs[0].dtype == np.int8 and layer.depth >= _SHORTEST_DOT)


def _direct(layer: Filter | ComputedFilter, tensors: Tensors, weights: Buffer, bias: Array, *more: Operand) -> Direct:
    node, window = layer.node, layer.window
    groups, channels, depth = layer.groups, layer.channels, layer.depth
    item, weight_item = node.in_qs[0].dtype.itemsize, node.in_qs[1].dtype.itemsize
    taps = {"tap_row": window.down.taps, "tap_column": window.across.taps}
    records = channel_records(node, bias).reshape(groups, channels, -1)
    operands = (
        window.input(tensors.input(node), item, tiles_taps=True, group=groups, depth=depth),
        window.output(tensors.output(node), node.out_qs[0].dtype.itemsize, group=groups, channel=channels),
        dense_operand("weights", weights, weight_item, group=groups, channel=channels, **taps, depth=depth),
        tensors.table(node, "records", records, ("group", 1), ("channel", 1)),
        *more,
    )
    return Direct(nests=direct_nests(window, groups, channels, depth), operands=operands, node=node, window=window)


def direct_nests(window: Window, groups: int, channels: int, depth: int, *outer: Axis) -> tuple[tuple[Axis, ...], ...]:
    """Returns the axes of a `Direct`, which may split even a window among tiles."""
    pixels, outputs = window.nests(groups, channels, 1)
    reduced = {"tap_row": window.down.taps, "tap_column": window.across.taps, "depth": depth}
    return (*outer, *pixels), outputs, tuple(Axis(name, size, reduces=True) for name, size in reduced.items())


def _outputs(tile: Tile) -> Sizes:
    return tile["row"] * tile["column"] * tile["group"] * tile["channel"]


def channel_records(node: ProductParameters, bias: Array) -> Array:
    """Returns the bytes of each channel's float bias, or of its nn_record."""
    if node.is_float:
        return join_records(1, bias.astype("<f4"))
    if isinstance(node, FilterParameters) and node.lines is not None:
        if node.out_qs[0].dtype == np.int8:
            bias = bias * node.lines[:, 0] + node.lines[:, 1]
        scales = node.lines[:, ::2].astype("<i4", order="C")
    elif node.rounding is Rounding.DOUBLE:
        # Beyond this range every result is zero, or saturates, all the same.
        scales = split_doubles(np.clip(node.scales(), 2.0**-70, 2.0**17))
    else:
        multipliers, shifts = node.multipliers()
        multipliers = reduce_multiplier(multipliers) if node.has_long_sums else multipliers
        scales = np.stack([multipliers, shifts], axis=1).astype("<i4")
    return join_records(1, bias.astype("<i8"), scales)
