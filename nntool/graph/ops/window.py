"""The geometry of a window that slides over the rows and columns of a channels-last tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nntool.graph.dim import DilationDim, Dim, DimError, PadDim, StrideDim
from nntool.graph.ops.base import ClampedParameters
from nntool.graph.parameters import check_size, rule
from nntool.graph.qtype import QType

MAX_WINDOW = 2**15 - 1  # LiteRT keeps strides, dilations and padding in int16
IMAGE_AXES = ("n", "h", "w", "c")


@dataclass(eq=False, repr=False, kw_only=True)
class WindowParameters(ClampedParameters):
    """A convolution or a pool. Once shapes are known, `padding` holds each side's size, also for `PadDim.same()`."""

    stride: StrideDim = field(default_factory=StrideDim)
    dilation: DilationDim = field(default_factory=DilationDim)
    padding: PadDim = field(default_factory=PadDim)

    def __post_init__(self) -> None:
        self.in_dims_hint = self.out_dims_hint = [IMAGE_AXES]

    def window_size(self, in_dims: Sequence[Dim]) -> tuple[int, int]:
        """The rows and columns of taps."""
        raise NotImplementedError

    def window_extent(self, in_dims: Sequence[Dim]) -> tuple[int, int]:
        """The rows and columns that a window spans, the gaps of its dilation included."""
        rows, columns = self.window_size(in_dims)
        return (rows - 1) * self.dilation.h + 1, (columns - 1) * self.dilation.w + 1

    def neutral_value(self, qtype: QType) -> float | None:
        """The stored input value that has the same effect as padding, if there is one."""
        return None

    @rule(f"strides and dilations must be 1 to {MAX_WINDOW}")
    def _check_steps(self) -> str | None:
        is_valid = all(1 <= step <= MAX_WINDOW for step in (*self.stride, *self.dilation))
        return None if is_valid else f"stride {self.stride}, dilation {self.dilation}"

    def _output_dim(self, in_dims: Sequence[Dim], channels: int) -> Dim:
        batch, height, width, in_channels = in_dims[0].shape
        rows, columns = self.window_extent(in_dims)
        if not (1 <= rows <= MAX_WINDOW and 1 <= columns <= MAX_WINDOW):
            raise DimError(f"the window spans {rows}x{columns}; each side must be 1 to {MAX_WINDOW}")
        if self.padding.is_same:
            sides = (*same_padding(height, rows, self.stride.h), *same_padding(width, columns, self.stride.w))
            self.padding = PadDim(*sides, is_same=True)
        height, width = height + self.padding.h, width + self.padding.w
        if rows > height or columns > width:
            raise DimError(f"the {rows}x{columns} window is larger than its {height}x{width} input")
        check_size([batch, height, width, in_channels])
        out_height, out_width = (height - rows) // self.stride.h + 1, (width - columns) // self.stride.w + 1
        return Dim.named_ordered(n=batch, h=out_height, w=out_width, c=channels)


def same_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    """Before and after. As in TensorFlow, an odd one goes after."""
    total = max((size - 1) // stride * stride + extent - size, 0)
    return total // 2, total - total // 2
