"""Lets the planar kernel take computed weights, which a step before it packs. See planar_packing.h."""

from dataclasses import dataclass

import numpy as np

from nntool.kernels.base import CCall, CKernel, Fields, fastest
from nntool.kernels.planar.kernel import FILTER, LARGEST_MULTIPLIER, planar_bands, plane_windows
from nntool.kernels.shared.computed_filter import ComputedFilter, requantize_any_sum
from nntool.kernels.shared.packing import join_records
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Buffer, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents
from nntool.tiler.plan import Call


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanarPacking(CKernel):
    """A PlanarPacking writes each channel's weights and bias into the record that the planar kernel reads."""

    parts: int
    bias_offset: int  # in a record
    zero_points: tuple[int, ...]

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        taps, words = self.operand("weights").item, self.operand("output").item // WORD
        return 200 + ceil_div(tile["group"] * tile["channel"], budget.cores) * (30 + 6 * words + 11 * taps * self.parts)

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {
            **call.views,
            "filters": call.spans["group"].length * call.spans["channel"].length,
            "taps": self.operand("weights").item,
            "record_bytes": self.operand("output").item,
            "parts": self.parts,
            "bias_offset": self.bias_offset,
            "input_zero": self.zero_points[0],
            "weight_zero": self.zero_points[1],
        }
        return CCall("nn_planar_packing", "nn_planar_packing_args", ("planar_packing.h",), fields)


def packed_planars(layer: ComputedFilter) -> dict[Kernel, Kernel]:
    """Returns the planar kernels that can take a filter, each with the packing that must run before it."""
    node, window, tensors, row = layer.node, layer.window, layer.tensors, fastest(FILTER, layer.tensors.budget)
    is_suited = row.features and layer.is_int8_with_one_scale and layer.depth == 1
    # Less the zero point -128, the weight 127 is more than two parts hold.
    if not is_suited or layer.channels > LARGEST_MULTIPLIER or node.weight_zero_point == -128:
        return {}
    if (requantization := requantize_any_sum(node, window.taps, layer.largest_bias, row.forms)) is None:
        return {}
    parts, sizes = 2 if node.weight_zero_point else 1, {"group": layer.groups, "channel": layer.channels}
    packings: dict[Kernel, Kernel] = {}
    for on_plane in plane_windows(window, parts):
        # Packed, a filter whose only weight is 1 shows where that weight goes.
        units = np.eye(window.taps * parts, dtype=np.int8).reshape(-1, window.down.taps, window.across.taps, parts)
        packed = on_plane.pack(units).reshape(len(units), -1)
        blank = join_records(1, packed[:1] * 0, requantization.bias.astype("<i4"), requantization.constants)
        records = Buffer(f"{node.name} packed weights", layer.groups * layer.channels * blank.nbytes)
        packing = PlanarPacking(
            nests=((Axis("group", layer.groups), Axis("channel", layer.channels)),),
            operands=(
                Operand("output", records, dense_extents(blank.nbytes, **sizes), blank.nbytes, alignment=WORD),
                Operand("weights", layer.weights, dense_extents(window.taps, **sizes), window.taps),
                layer.biases(),
                tensors.table(node, "blank", blank),
                tensors.table(node, "places", packed.argmax(axis=1).astype("<i4")),
            ),
            parts=parts,
            bias_offset=packed.shape[1],
            zero_points=tuple(qtype.tensor_zero_point for qtype in node.in_qs[:2]),
        )
        item = layer.channels * blank.nbytes
        weights = Operand("weights", records, dense_extents(item, group=layer.groups), item, alignment=WORD)
        packings |= dict.fromkeys(planar_bands(layer, tensors, on_plane, requantization.form, weights), packing)
    return packings
