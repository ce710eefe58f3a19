"""Operators that move blocks of pixels to and from the channels or the batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.layout import ViewParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class BlockParameters(ViewParameters):
    """`block` has a size for each axis between the batch and the channels."""

    block: tuple[int, ...]

    @rule("block sizes must be positive")
    def _check_block(self) -> str | None:
        return None if min(self.block, default=0) > 0 else str(list(self.block))

    def _scaled(self, dim: Dim, multipliers: Sequence[int], divisors: Sequence[int]) -> list[Dim]:
        if dim.rank != len(divisors) or any(not by or size % by for size, by in zip(dim, divisors, strict=True)):
            raise DimError(f"blocks of {Dim.unnamed(self.block)} do not fit an input of shape {dim}")
        return [dim * Dim.unnamed(multipliers) // Dim.unnamed(divisors)]

    def _in_blocks(self, image: Array) -> tuple[Array, range, range]:
        """Each side as two axes, with the axes that count blocks and those that lie within one."""
        sides = [each for size, by in zip(image.shape[1:-1], self.block, strict=True) for each in (size // by, by)]
        return image.reshape(len(image), *sides, -1), range(1, len(sides), 2), range(2, len(sides) + 1, 2)


def _interleaved(outer: range, inner: range) -> list[int]:
    return [axis for pair in zip(outer, inner, strict=True) for axis in pair]


@dataclass(eq=False, repr=False, kw_only=True)
class SpaceToDepthParameters(BlockParameters):
    """Each block becomes one pixel, with the channels of all its pixels."""

    op_name = "space_to_depth"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return self._scaled(in_dims[0], [1] * (len(self.block) + 1) + [math.prod(self.block)], [1, *self.block, 1])

    def views(self, values: Array) -> list[Array]:
        blocks, outer, inner = self._in_blocks(values)
        return [blocks.transpose(0, *outer, *inner, -1)]


@dataclass(eq=False, repr=False, kw_only=True)
class DepthToSpaceParameters(BlockParameters):
    """The inverse of `SpaceToDepthParameters`."""

    op_name = "depth_to_space"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return self._scaled(in_dims[0], [1, *self.block, 1], [1] * (len(self.block) + 1) + [math.prod(self.block)])

    def views(self, values: Array) -> list[Array]:
        sides, blocks = len(self.block), values.reshape(*values.shape[:-1], *self.block, -1)
        return [blocks.transpose(0, *_interleaved(range(1, sides + 1), range(sides + 1, 2 * sides + 1)), -1)]


@dataclass(eq=False, repr=False, kw_only=True)
class SpaceToBatchParameters(BlockParameters):
    """The pixels at each place within a block become a batch of their own."""

    op_name = "space_to_batch"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return self._scaled(in_dims[0], [math.prod(self.block)] + [1] * (len(self.block) + 1), [1, *self.block, 1])

    def views(self, values: Array) -> list[Array]:
        blocks, outer, inner = self._in_blocks(values)
        return [blocks.transpose(*inner, 0, *outer, -1)]


@dataclass(eq=False, repr=False, kw_only=True)
class BatchToSpaceParameters(BlockParameters):
    """The inverse of `SpaceToBatchParameters`."""

    op_name = "batch_to_space"

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return self._scaled(in_dims[0], [1, *self.block, 1], [math.prod(self.block)] + [1] * (len(self.block) + 1))

    def views(self, values: Array) -> list[Array]:
        sides, blocks = len(self.block), values.reshape(*self.block, -1, *values.shape[1:])
        return [blocks.transpose(sides, *_interleaved(range(sides + 1, 2 * sides + 1), range(sides)), -1)]
