"""How a primitive's work divides into tiles, and which bytes each tile touches."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nntool.tiler.expr import Value, maximum, minimum

WORD = 4

Sizes = Any  # an int, or an array with an entry for each tiling under consideration


def ceil_div(size: Sizes, divisor: Sizes) -> Sizes:
    return -(-size // divisor)


def round_up(size: Sizes, multiple: int = WORD) -> Sizes:
    return ceil_div(size, multiple) * multiple


@dataclass(frozen=True, eq=False)
class Buffer:
    """The bytes of a tensor and of its reshapes. A constant has `data`."""

    name: str
    size: int
    data: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Axis:
    """One loop of a primitive's work. Tiles start at multiples of `granule`."""

    name: str
    size: int
    granule: int = 1
    single: bool = False  # the kernel takes one index at a time
    reduces: bool = False  # outputs are complete only in the last tile


class Span(NamedTuple):
    start: Value
    length: Value


@dataclass(frozen=True)
class Extent:
    """One dimension of an operand. Index `i` of `axis` touches `window` entries from `i * step - pad` on.

    With `per`, one entry serves that many indexes, as a block of weights serves four channels.
    """

    axis: str
    size: int
    stride: int
    step: int = 1
    window: int = 1
    pad: int = 0
    per: int = 1
    clips: bool = False  # whether some windows reach into padding

    def touched(self, span: Span) -> Span:
        """The entries that a tile touches, without those in the padding."""
        if self.per > 1:
            return Span(span.start // self.per, (span.length + (self.per - 1)) // self.per)
        if not self.clips:
            return Span(span.start * self.step, self.reach(span.length))
        origin = span.start * self.step - self.pad
        start = minimum(maximum(origin, 0), self.size)
        end = minimum(origin + self.reach(span.length), self.size)
        return Span(start, maximum(end - start, 0))

    def reach(self, length: Sizes) -> Sizes:
        """How many entries `length` indexes touch, padding included."""
        return ceil_div(length, self.per) if self.per > 1 else length * self.step + (self.window - self.step)

    def padding_before(self, span: Span) -> Value:
        """How many entries of padding lie before the first that a tile touches."""
        return maximum(self.pad - span.start * self.step, 0)


@dataclass(frozen=True)
class Operand:
    """Part of a buffer that a kernel reads or writes: `extents`, outermost first, of `item` adjacent bytes."""

    name: str
    buffer: Buffer
    extents: tuple[Extent, ...] = ()
    item: int = 1
    offset: int = 0
    alignment: int = 1

    @property
    def is_output(self) -> bool:
        return self.name == "output"

    def dimension(self, axis: str) -> int | None:
        """Which of the extents follows an axis; None if every index of the axis touches the same bytes."""
        return next((index for index, extent in enumerate(self.extents) if extent.axis == axis), None)


def dense_extents(item: int = 1, /, **sizes: int) -> tuple[Extent, ...]:
    """The extents of a row-major tensor whose dimensions follow the named axes."""
    shape = list(sizes.values())
    return tuple(Extent(axis, size, item * math.prod(shape[i + 1 :])) for i, (axis, size) in enumerate(sizes.items()))


@dataclass(frozen=True, eq=False, kw_only=True)
class Primitive:
    """Work that one kernel does, tile by tile.

    In each of the `nests`, an axis is split only once those before it are down to one index. Different nests split
    independently and may be walked in any order, except that a reducing one comes last.
    """

    nests: tuple[tuple[Axis, ...], ...]
    operands: tuple[Operand, ...]

    @property
    def axes(self) -> dict[str, Axis]:
        return {axis.name: axis for nest in self.nests for axis in nest}

    def operand(self, name: str) -> Operand:
        return next(operand for operand in self.operands if operand.name == name)

    def cycles(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        """An estimate for one tile on GAP8, with warm caches and no transfers."""
        raise NotImplementedError

    def scratch_bytes(self, tile: Mapping[str, Sizes], cores: int) -> Sizes:
        """The kernel's own memory, which stays in place for the whole step."""
        return 0
