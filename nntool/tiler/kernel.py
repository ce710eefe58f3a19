"""Defines a kernel as the planner sees it: the axes of its work, and the bytes that each tile touches."""

import abc
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from nntool.options import Budget
from nntool.tiler.expr import Value, maximum, minimum

WORD = 4

# An int, or an array with an entry for each tiling under consideration: so use NumPy on it, not `if` or `min`.
Sizes = Any
Tile = Mapping[str, Sizes]  # a length for each axis
SizeAndStrides = tuple[int, ...]  # of an axis: its size, then its stride in each tensor


def ceil_div(size: Sizes, divisor: Sizes) -> Sizes:
    """Divides, rounding up."""
    return -(-size // divisor)


def round_up(size: Sizes, multiple: int = WORD) -> Sizes:
    """Rounds up to a multiple, by default of a word."""
    return ceil_div(size, multiple) * multiple


@dataclass(frozen=True, eq=False)
class Buffer:
    """A Buffer is the bytes of a tensor and of its reshapes. A constant has `data`, and state has `initial` bytes."""

    name: str
    size: int
    data: bytes | None = field(default=None, repr=False)
    initial: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Axis:
    """An Axis is one loop of a kernel's work. Tiles start at multiples of `granule`."""

    name: str
    size: int
    granule: int = 1
    single: bool = False  # the kernel takes one index at a time
    reduces: bool = False  # outputs are complete only in the last tile
    most: float = math.inf  # indexes in a tile, which bounds the scratch where no L1 does


class Span(NamedTuple):
    """A Span is the part of an axis that a tile covers."""

    start: Value
    length: Value


_ONE_TAP = Span(0, 1)


@dataclass(frozen=True)
class Extent:
    """An Extent is one dimension of an operand, and says which of its entries each index of an axis touches.

    Index `i` of `axis` touches the places from `i * step - pad` on, `window` of them.
    An entry spans `per` places, as a block of weights serves four channels; a resize has both `step` and `per`.
    If the window itself is tiled, index `j` of the axis `taps` moves those places on by `j * dilation`.
    With a negative `stride`, the operand's offset is that of entry 0, the highest.

    The input rows of a padded 3x3 filter with stride 2 are `Extent("row", rows, row_bytes, step=2, window=3, pad=1)`.
    """

    axis: str
    size: int
    stride: int
    step: int = 1
    window: int = 1
    pad: int = 0
    per: int = 1
    clips: bool = False  # whether some tiles reach into padding, or start inside an entry
    taps: str | None = None
    dilation: int = 1

    @property
    def axes(self) -> tuple[str, ...]:
        return (self.axis, self.taps) if self.taps else (self.axis,)

    def touched(self, span: Span, taps: Span = _ONE_TAP) -> Span:
        """Returns the entries that a tile touches, without those in the padding."""
        origin = span.start * self.step + taps.start * self.dilation - self.pad
        if not self.clips:
            return Span(origin // self.per, self.reach(span.length, taps.length))
        end = (maximum(origin + self._places(span.length, taps.length), 0) + (self.per - 1)) // self.per
        start = minimum(maximum(origin, 0) // self.per, self.size)
        return Span(start, maximum(minimum(end, self.size) - start, 0))

    def reach(self, length: Sizes, taps: Sizes = 1) -> Sizes:
        """Returns the most entries that `length` indexes touch, padding included.

        A tile that may start inside an entry can have a part of one at each end.
        """
        return (self._places(length, taps) + (self.per - 1) * (2 if self.clips else 1)) // self.per

    def _places(self, length: Sizes, taps: Sizes) -> Sizes:
        return length * self.step + ((taps - 1) * self.dilation + (self.window - self.step))

    def padding_before(self, span: Span, taps: Span = _ONE_TAP) -> Value:
        """Returns how many entries of padding lie before the first that a tile touches."""
        return maximum(self.pad - span.start * self.step - taps.start * self.dilation, 0)


@dataclass(frozen=True)
class Operand:
    """An Operand is the part of a buffer that a kernel uses: `extents`, outermost first, of `item` adjacent bytes.

    It is an output if its name starts with "output".
    """

    name: str
    buffer: Buffer
    extents: tuple[Extent, ...] = ()
    item: int = 1
    offset: int = 0
    alignment: int = 1
    is_updated: bool = False  # state: the kernel reads it and writes it in place
    bypasses_l1: bool = False  # never transferred: the kernel reads a little of it where it lies, slowly if that is L2

    @property
    def is_written(self) -> bool:
        return self.is_updated or self.name.startswith("output")

    @property
    def is_read(self) -> bool:
        return not self.name.startswith("output")

    def dimension(self, axis: str) -> int | None:
        """Returns which of the extents follows an axis, or None if every index of the axis touches the same bytes."""
        return next((index for index, extent in enumerate(self.extents) if axis in extent.axes), None)


def row_major(shape: Sequence[int], item: int = 1) -> list[int]:
    """Returns the strides of a tensor with no gaps."""
    return [item * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def dense_extents(item: int = 1, /, **sizes: int) -> tuple[Extent, ...]:
    """Returns the extents of a row-major tensor whose dimensions follow the named axes."""
    return tuple(map(Extent, sizes, sizes.values(), row_major(list(sizes.values()), item)))


def dense_operand(name: str, buffer: Buffer, item: int, /, **sizes: int) -> Operand:
    """Returns a whole row-major tensor of aligned elements, whose dimensions follow the named axes."""
    return Operand(name, buffer, dense_extents(item, **sizes), item, alignment=min(item, WORD))


def whole_operand(name: str, buffer: Buffer, alignment: int = WORD) -> Operand:
    """Returns a buffer as one item, which no tile divides."""
    return Operand(name, buffer, item=buffer.size, alignment=alignment)


def in_memory_order(extents: Iterable[Extent]) -> tuple[Extent, ...]:
    """Sorts extents outermost first, and drops those along which the operand only repeats."""
    return tuple(sorted((extent for extent in extents if extent.stride), key=lambda extent: -abs(extent.stride)))


def merge_axes(axes: Iterable[SizeAndStrides]) -> list[SizeAndStrides]:
    """Drops axes of one index, and joins neighbours that are contiguous in every tensor."""
    merged: list[SizeAndStrides] = []
    for size, *strides in axes:
        if size > 1:
            continues = bool(merged) and merged[-1][1:] == tuple(size * stride for stride in strides)
            outer = merged.pop()[0] if continues else 1
            merged.append((outer * size, *strides))
    return merged


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(abc.ABC):
    """A Kernel is work that one C function does, tile by tile. The planner knows it only through this class.

    In each of the `nests`, an axis is split only once those before it are down to one index. Different nests split
    independently and may be walked in any order, except that a reducing one comes last.
    """

    nests: tuple[tuple[Axis, ...], ...]
    operands: tuple[Operand, ...]

    works_in_place: ClassVar[bool] = False  # whether its first operand, the output, may be the bytes of an input
    operator: ClassVar[str] = ""  # what reports call its step, if not by the operator of its node
    calls_user_code: ClassVar[bool] = False
    products_per_mac: ClassVar[float] = 1  # less where one multiplication serves several MACs

    @property
    def axes(self) -> dict[str, Axis]:
        return {axis.name: axis for nest in self.nests for axis in nest}

    @property
    def code_key(self) -> str:
        """Returns a text that is the same for kernels that run the same code, and so share the instruction cache."""
        return type(self).__name__

    @property
    def bottleneck(self) -> str:
        """Returns why its MACs fall short of the peak, as one of the HTML report's causes."""
        return "kernel"

    def operand(self, name: str) -> Operand:
        return next(operand for operand in self.operands if operand.name == name)

    @abc.abstractmethod
    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        """Estimates the cycles for one tile, with warm caches and no transfers."""

    def untiled_cycles(self, budget: Budget) -> float:
        """Estimates the cycles for all the work, in the largest tiles that the kernel takes."""
        axes = self.axes.values()
        calls = math.prod(axis.size for axis in axes if axis.single)
        return float(calls * self.cycles({axis.name: 1 if axis.single else axis.size for axis in axes}, budget))

    def scratch_bytes(self, tile: Tile, cores: int) -> Sizes:
        """Returns the size of the kernel's own memory, which stays in place for the whole step."""
        return 0

    def adjacent_bytes_copied(self) -> int:
        """Returns the size of a plain copy to the first operand from the second, or 0 for any other work."""
        return 0

    def suits_table_loop(self, tiles: int) -> bool:
        """Tells whether a step of so many tiles gains from a table loop, as one does that waits for its weights."""
        return False
