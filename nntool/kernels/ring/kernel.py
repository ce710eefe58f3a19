"""Defines the kernel that appends to a ring and reads from it. See ring.h."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nntool.kernels.base import XPULP, CCall, CKernel, Fields, Microkernel, fastest, microkernels
from nntool.kernels.shared.vectors import vector_row
from nntool.options import Budget
from nntool.tiler.expr import Value, combine
from nntool.tiler.kernel import WORD, Axis, Buffer, Operand, SizeAndStrides, Sizes, Tile, ceil_div, dense_extents
from nntool.tiler.plan import Call

_WALKED = ("plane", "line", "byte")
_L2_CYCLES = 9  # for a core that has L1 to reach a word outside it
_COPIES = microkernels(  # a round is a word
    Microkernel("copy_run", 5),
    Microkernel("copy_run", 3, XPULP, "xpulp/ring.inc", "nn_define_copy_run"),
    vector_row("copy_run", 0.3, "vector_ring.h"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ring(CKernel):
    """A Ring appends its input to a ring, if it has one, and then fills its output from there, if it has one."""

    offset: int = 0  # of the output's first byte, from the ring's position
    strides: tuple[int, ...] = ()  # in the ring, for each axis of the output

    def _has(self, name: str) -> bool:
        return any(operand.name == name for operand in self.operands)

    def cycles(self, tile: Tile, budget: Budget) -> Sizes:
        appended = self.operand("input").item if self._has("input") else 0
        words = ceil_div(math.prod(tile.values()) + appended, WORD * budget.cores)
        runs = ceil_div(tile["plane"] * tile["line"], budget.cores)
        waiting = _L2_CYCLES * budget.target.is_tiled
        return 150 + runs * 45 + words * (fastest(_COPIES, budget).cycles + waiting)

    def suits_table_loop(self, tiles: int) -> bool:
        return tiles == 1  # its own code would take longer to fetch than it does to run

    def describe(self, call: Call, budget: Budget) -> CCall:
        fields: Fields = {"input": call.views["ring"], "output": call.views["ring"], **call.views}  # never NULL
        fields |= {"size": self.operand("ring").item, **call.lengths(*_WALKED)}
        offset: Value = self.offset
        is_first: Value = 1
        for (start, _), stride in zip(map(call.spans.__getitem__, self.axes), self.strides, strict=True):
            offset, is_first = offset + start * stride, combine("&&", is_first, combine("==", start, 0))
        if self._has("output"):
            fields["appended"] = is_first * self.operand("input").item if self._has("input") else 0
        else:
            fields["appended"], fields["bytes"] = fields["bytes"], 0
        fields |= {"offset": offset, "plane_stride": self.strides[-3], "line_stride": self.strides[-2]}
        return CCall("nn_ring", "nn_ring_args", ("ring.h",), fields, {"copy": fastest(_COPIES, budget)})


@dataclass(frozen=True)
class RingState:
    """A RingState is a ring's bytes, and the word that says where the next ones go."""

    ring: Buffer
    position: Buffer

    def _operands(self) -> tuple[Operand, ...]:
        return tuple(
            Operand(name, buffer, item=buffer.size, alignment=WORD, is_updated=True, bypasses_l1=True)
            for name, buffer in (("ring", self.ring), ("position", self.position))
        )

    def append(self, new: Buffer) -> Ring:
        """Returns the kernel that appends a buffer of any size."""
        source = Operand("input", new, dense_extents(byte=new.size))
        nest = tuple(map(Axis, _WALKED, (1, 1, new.size)))
        return Ring(nests=(nest,), operands=(source, *self._operands()), strides=(0, 0, 0))

    def read(self, output: Buffer, offset: int, axes: Sequence[SizeAndStrides], new: Buffer | None) -> Ring:
        """Returns the kernel that fills a buffer from the ring, after it has appended `new` in one piece.

        `axes` are the output's, with their strides in the ring. The last is a run of adjacent bytes.
        """
        axes = [*[(1, 0)] * (len(_WALKED) - len(axes)), *axes]
        names = [*(f"outer{index}" for index in range(len(axes) - len(_WALKED))), *_WALKED]
        sizes = {name: size for name, (size, _) in zip(names, axes, strict=True)}
        source = [Operand("input", new, item=new.size)] if new else []
        return Ring(
            nests=(tuple(Axis(name, size, single=name not in _WALKED) for name, size in sizes.items()),),
            operands=(Operand("output", output, dense_extents(**sizes)), *source, *self._operands()),
            offset=offset,
            strides=tuple(stride for _, stride in axes),
        )
