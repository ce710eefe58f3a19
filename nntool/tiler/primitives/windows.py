"""What primitives with a sliding window share: its geometry, and the operands that follow from it."""

from dataclasses import dataclass, replace

from nntool.graph.ops import WindowParameters
from nntool.tiler.access import Axis, Extent, dense_extents


@dataclass(frozen=True)
class Slide:
    """A window's movement along one axis of the input."""

    size: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0  # before the input

    @property
    def window(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def pad_after(self) -> int:
        return max((self.outputs - 1) * self.stride + self.window - self.pad - self.size, 0)

    @property
    def is_padded(self) -> bool:
        return self.pad + self.pad_after > 0

    def over(self, extent: Extent) -> Extent:
        return replace(extent, step=self.stride, window=self.window, pad=self.pad, clips=self.is_padded)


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

    def input_extents(self, item: int = 1, /, **inner: int) -> tuple[Extent, ...]:
        sizes = {"image": self.batch, "row": self.down.size, "column": self.across.size}
        image, row, column, *rest = dense_extents(item, **sizes, **inner)
        return image, self.down.over(row), self.across.over(column), *rest

    def output_extents(self, **inner: int) -> tuple[Extent, ...]:
        return dense_extents(image=self.batch, row=self.down.outputs, column=self.across.outputs, **inner)
