"""Defines the int8 convolution and dense layer with computed weights, as a product of patches. See matmul_patches.h."""

import math
from dataclasses import dataclass, replace

from nntool.kernels.base import CCall, CKernel, Fields
from nntool.kernels.matmul.panels import BLOCK, Lines, Panels
from nntool.kernels.shared.computed_filter import ComputedFilter
from nntool.kernels.shared.windows import Window
from nntool.options import Budget
from nntool.tiler.kernel import WORD, Axis, Kernel, Operand, Sizes, Tile, ceil_div, dense_extents, round_up
from nntool.tiler.plan import Call

_MOST_PATCH_BYTES = 16 << 10  # of a tile


@dataclass(frozen=True, eq=False, kw_only=True)
class PatchProduct(CKernel):
    """A PatchProduct multiplies the patches of a tile's pixels with the weights, as two matrices."""

    panels: Panels
    window: Window

    @property
    def copies_patches(self) -> bool:
        return not (self.window.is_pointwise and self.window.down.outputs == 1)

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        pixels = tile["row"] * tile["column"]
        patches = self.copies_patches * pixels * round_up(self.panels.depth)
        return self.panels.scratch_bytes(pixels, tile["channel"]) + patches

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        pixels, taps = tile["row"] * tile["column"], self.window.taps
        patch = 40 + 22 * taps + 7 * ceil_div(self.panels.depth, WORD)
        copies = self.copies_patches * (150 + ceil_div(pixels, budget.cores) * patch)
        return copies + self.panels.cycles(pixels, tile["channel"], budget)

    def describe(self, call: Call, budget: Budget) -> CCall:
        pixels, channels = call.spans["row"].length * call.spans["column"].length, call.spans["channel"].length
        weights = Lines(call.views["weights"], channels, call.stride("weights", "channel"), 1)
        if not self.copies_patches:
            rows = Lines(call.views["input"], pixels, call.stride("input", "column"), 1)
            return self.panels.describe(call, budget, rows, weights)
        assert call.scratch
        pitch = round_up(self.panels.depth)
        rest = replace(call, scratch=replace(call.scratch, offset=call.scratch.offset + pixels * pitch))
        product = self.panels.describe(rest, budget, Lines(call.scratch, pixels, pitch, 1), weights)
        fields: Fields = {
            **self.window.fields(call),
            "depth": self.panels.depth // self.window.taps,
            "zero_point": self.panels.zero_points[0],
            "patches": call.scratch,
            "pitch": pitch,
        }
        return CCall("nn_matmul_patches", "nn_matmul_patches_args", ("matmul_patches.h",), fields, sequels=(product,))


def patch_product(layer: ComputedFilter) -> Kernel | None:
    """Returns the kernel for a filter, or None if it cannot take it."""
    node, window, tensors = layer.node, layer.window, layer.tensors
    size = window.taps * layer.depth
    panels = Panels.of(node, size, tensors.budget, layer.largest_bias) if layer.is_int8_with_one_scale else None
    if panels is None:
        return None
    most = math.inf if tensors.budget.target.is_tiled else max(_MOST_PATCH_BYTES // size // BLOCK, 1) * BLOCK
    # A tile's outputs must be evenly spaced, which the rows of a transposed convolution's phase are not.
    is_phase = window.down.total is not None
    pixels = (
        Axis("image", window.batch, single=True),
        Axis("row", window.down.outputs, single=is_phase, most=max(most / window.across.outputs, 1)),
        Axis("column", window.across.outputs, BLOCK, most=most),
    )
    outputs = {"group": layer.groups, "channel": layer.channels}
    return PatchProduct(
        nests=(pixels, (Axis("group", layer.groups, single=True), Axis("channel", layer.channels, BLOCK))),
        operands=(
            window.input(tensors.input(node), layer.depth, group=layer.groups),
            window.output(tensors.output(node), **outputs),
            Operand("weights", layer.weights, dense_extents(size, **outputs), size),
            *([layer.biases()] if layer.largest_bias else []),
        ),
        panels=panels,
        window=window,
    )
