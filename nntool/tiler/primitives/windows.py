"""What primitives with a sliding window share: its geometry, and the operands that follow from it."""

from dataclasses import dataclass, replace

from nntool.graph.ops import WindowParameters
from nntool.tiler.access import Axis, Buffer, Extent, Operand, Sizes, dense_extents


@dataclass(frozen=True)
class Slide:
    """A window's movement along one axis of the input."""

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
        return (self.taps - 1) * self.dilation + 1

    def reach(self, outputs: Sizes) -> Sizes:
        """The inputs that so many outputs span, padding included."""
        return (outputs - 1) * self.stride + self.window

    @property
    def pad_after(self) -> int:
        return max(int(self.reach(self.outputs)) - self.pad - self.size, 0)

    @property
    def is_padded(self) -> bool:
        return self.pad != 0 or self.pad_after > 0

    def over(self, extent: Extent, taps: str | None) -> Extent:
        window = 1 if taps else self.window
        return replace(
            extent,
            step=self.stride,
            window=window,
            pad=self.pad,
            clips=self.is_padded,
            taps=taps,
            dilation=self.dilation,
        )


@dataclass(frozen=True)
class Window:
    batch: int
    down: Slide
    across: Slide

    @classmethod
    def of(cls, node: WindowParameters) -> "Window":
        (batch, height, width, _), (_, rows, columns, _) = node.in_dims[0], node.out_dims[0]
        taps_down, taps_across = node.window_size(node.in_dims)
        top, _, left, _ = node.padding
        down = Slide(height, rows, taps_down, node.stride.h, node.dilation.h, top)
        return cls(batch, down, Slide(width, columns, taps_across, node.stride.w, node.dilation.w, left))

    @classmethod
    def of_points(cls, pixels: int) -> "Window":
        """A 1x1 window over one long row."""
        return cls(1, Slide(1, 1), Slide(pixels, pixels))

    @property
    def taps(self) -> int:
        return self.down.taps * self.across.taps

    @property
    def is_padded(self) -> bool:
        return self.down.is_padded or self.across.is_padded

    @property
    def is_pointwise(self) -> bool:
        return self.taps == self.down.stride == self.across.stride == 1 and not self.is_padded

    def nest(self) -> tuple[Axis, ...]:
        return (
            Axis("image", self.batch, single=True),
            Axis("row", self.down.outputs),
            Axis("column", self.across.outputs),
        )

    def input(self, buffer: Buffer, item: int = 1, *, tiles_taps: bool = False, **inner: int) -> Operand:
        """`inner` are the axes within a pixel. With `tiles_taps`, the primitive has axes tap_row and tap_column."""
        image, row, column, *rest = dense_extents(
            item, image=self.batch, row=self.down.size, column=self.across.size, **inner
        )
        down, across = ("tap_row", "tap_column") if tiles_taps else (None, None)
        return Operand(
            "input", buffer, (image, self.down.over(row, down), self.across.over(column, across), *rest), item
        )

    def output(self, buffer: Buffer, item: int = 1, **inner: int) -> Operand:
        down, across = self.down, self.across
        sizes = {"image": self.batch, "row": down.total or down.outputs, "column": across.total or across.outputs}
        image, row, column, *rest = dense_extents(item, **sizes, **inner)
        offset = down.first * row.stride + across.first * column.stride
        row = replace(row, size=down.outputs, stride=row.stride * down.spacing)
        column = replace(column, size=across.outputs, stride=column.stride * across.spacing)
        return Operand("output", buffer, (image, row, column, *rest), item, offset)
