"""Defines the geometry of a sliding window, and the axes, operands and arguments that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from nntool.graph.ops import WindowParameters
from nntool.kernels.base import Field, Fields
from nntool.tiler.expr import Value
from nntool.tiler.kernel import Axis, Buffer, Extent, Operand, Sizes, dense_extents
from nntool.tiler.plan import Call

_ACROSS_FOR_DOWN = {
    "rows": "columns",
    "row_stride": "pixel_stride",
    "stride_y": "stride_x",
    "dilation_y": "dilation_x",
    "pad_top": "pad_left",
}


@dataclass(frozen=True)
class WindowAxis:
    """A WindowAxis is a window's movement along the rows or the columns of its input."""

    size: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0  # before the input
    # The outputs may be only every `spacing`th, from `first`, of the `total` that their tensor has.
    first: int = 0
    spacing: int = 1
    total: int | None = None

    @property
    def window(self) -> int:
        """Returns the inputs from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    def reach(self, outputs: Sizes) -> Sizes:
        """Returns the inputs that so many outputs span, padding included."""
        return (outputs - 1) * self.stride + self.window

    @property
    def pad_after(self) -> int:
        return max(int(self.reach(self.outputs)) - self.pad - self.size, 0)

    @property
    def is_padded(self) -> bool:
        return self.pad != 0 or self.pad_after > 0

    def without_gaps(self) -> "WindowAxis":
        """Returns the same work on only those inputs that lie under a tap, where a dilation skips the others."""
        span = (self.outputs - 1) * self.stride + 1  # of one tap
        if self.is_padded or self.taps == 1 or span >= self.dilation:
            return self
        return replace(self, size=self.taps * span, dilation=span)

    def over(self, extent: Extent, taps: str | None) -> Extent:
        """Returns a dimension of the input as the window reads it. `taps` names the axis of a tiled window."""
        sliding = replace(extent, step=self.stride, pad=self.pad, clips=self.is_padded, dilation=self.dilation)
        return replace(sliding, taps=taps) if taps else replace(sliding, window=self.window)


@dataclass(frozen=True)
class Window:
    """A Window slides down and across each image of a batch."""

    batch: int
    down: WindowAxis
    across: WindowAxis

    @classmethod
    def of(cls, node: WindowParameters) -> "Window":
        (batch, height, width, _), (_, rows, columns, _) = node.in_dims[0], node.out_dims[0]
        taps_down, taps_across = node.window_size(node.in_dims)
        top, _, left, _ = node.padding
        down = WindowAxis(height, rows, taps_down, node.stride.h, node.dilation.h, top)
        return cls(batch, down, WindowAxis(width, columns, taps_across, node.stride.w, node.dilation.w, left))

    @classmethod
    def of_points(cls, pixels: int) -> "Window":
        """Returns a 1x1 window over one long row."""
        return cls(1, WindowAxis(1, 1), WindowAxis(pixels, pixels))

    @property
    def taps(self) -> int:
        return self.down.taps * self.across.taps

    @property
    def is_padded(self) -> bool:
        return self.down.is_padded or self.across.is_padded

    @property
    def is_pointwise(self) -> bool:
        return self.taps == self.down.stride == self.across.stride == 1 and not self.is_padded

    @property
    def is_one_run(self) -> bool:
        """Tells whether it has one output pixel, whose taps are the first pixels of the input."""
        sides = self.down, self.across
        is_single = self.batch == 1 and all(side.outputs == (side.total or 1) == 1 for side in sides)
        has_gaps = any(side.window > side.taps for side in sides)
        is_narrower = self.down.taps > 1 and self.across.taps < self.across.size
        return is_single and not (self.is_padded or has_gaps or is_narrower)

    def without_gaps(self) -> "Window":
        return replace(self, down=self.down.without_gaps(), across=self.across.without_gaps())

    def nest(self) -> tuple[Axis, ...]:
        """Returns the axes that walk the output's pixels."""
        pixels = Axis("row", self.down.outputs), Axis("column", self.across.outputs)
        return Axis("image", self.batch, single=True), *pixels

    def nests(self, groups: int, channels: int, block: int) -> tuple[tuple[Axis, ...], ...]:
        """Returns the axes of a filter that takes its output channels in blocks."""
        return self.nest(), (Axis("group", groups), Axis("channel", channels, block))

    def input(self, buffer: Buffer, item: int = 1, *, tiles_taps: bool = False, **inner: int) -> Operand:
        """Returns the input, with the `inner` axes within a pixel. `tiles_taps` adds axes tap_row and tap_column."""
        sizes = {"image": self.batch, "row": self.down.size, "column": self.across.size}
        image, row, column, *rest = dense_extents(item, **sizes, **inner)
        down, across = ("tap_row", "tap_column") if tiles_taps else (None, None)
        row, column = self.down.over(row, down), self.across.over(column, across)
        return Operand("input", buffer, (image, row, column, *rest), item)

    def output(self, buffer: Buffer, item: int = 1, **inner: int) -> Operand:
        """Returns the output, with the `inner` axes within a pixel."""
        down, across = self.down, self.across
        sizes = {"image": self.batch, "row": down.total or down.outputs, "column": across.total or across.outputs}
        image, row, column, *rest = dense_extents(item, **sizes, **inner)
        offset = down.first * row.stride + across.first * column.stride
        row = replace(row, size=down.outputs, stride=row.stride * down.spacing)
        column = replace(column, size=across.outputs, stride=column.stride * across.spacing)
        return Operand("output", buffer, (image, row, column, *rest), item, offset)

    def fields(self, call: Call, **changes: Value) -> dict[str, Fields]:
        """Returns a tile's input and output as nn_image, and its window as nn_window with any `changes`."""
        down, across = self.down, self.across
        window = {"rows": down.taps, "columns": across.taps, "stride_y": down.stride, "stride_x": across.stride}
        dilations = {"dilation_y": down.dilation, "dilation_x": across.dilation}
        return {**image_fields(call), "window": {**window, **dilations, **pad_fields(call), **changes}}


def image_fields(call: Call) -> dict[str, Fields]:
    """Returns a tile's input and output as nn_image."""
    images: dict[str, Fields] = {}
    for name in ("input", "output"):
        view, operand = call.views[name], call.kernel.operand(name)
        row, column = (operand.dimension(axis) or 0 for axis in ("row", "column"))
        sizes = {"rows": view.shape[row], "columns": view.shape[column]}
        images[name] = {"data": view, **sizes, "row_stride": view.strides[row], "pixel_stride": view.strides[column]}
    return images


def pad_fields(call: Call) -> dict[str, Value]:
    """Returns how far a tile's first window starts outside its input."""
    extents = {extent.axis: extent for extent in call.kernel.operand("input").extents}
    sides = {"pad_top": extents["row"], "pad_left": extents["column"]}
    return {name: extent.padding_before(*(call.spans[axis] for axis in extent.axes)) for name, extent in sides.items()}


def oriented(down: Sizes, across: Sizes, is_transposed: bool) -> tuple[Sizes, Sizes]:
    """Returns what belongs to the two axes of an image, in the order in which a kernel sees them."""
    return (across, down) if is_transposed else (down, across)


def transposed(fields: Mapping[str, Field]) -> Fields:
    """Returns a window's arguments for a kernel that takes the image's columns for rows."""
    opposites = _ACROSS_FOR_DOWN | {across: down for down, across in _ACROSS_FOR_DOWN.items()}
    return {
        opposites.get(name, name): transposed(value) if isinstance(value, Mapping) else value
        for name, value in fields.items()
    }
