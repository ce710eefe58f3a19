"""Operators that move stored values without changing them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters, types_rule
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class ReshapeParameters(OperatorParameters):
    """The same bytes under another shape. One size in `shape` may be -1 until shapes are known."""

    op_name = "reshape"

    shape: tuple[int, ...]

    _check_types = types_rule("float32", "int8", "uint8")

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        total, fixed = in_dims[0].size(), Dim.unnamed(size for size in self.shape if size != -1).size()
        shape = tuple(total // max(fixed, 1) if size == -1 else size for size in self.shape)
        if self.shape.count(-1) > 1 or Dim.unnamed(shape).size() != total:
            raise DimError(f"an input of shape {in_dims[0]} cannot be reshaped to {list(self.shape)}")
        self.shape = shape
        return [Dim.unnamed(shape)]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0].reshape(self.shape)]


@dataclass(eq=False, repr=False, kw_only=True)
class PadParameters(OperatorParameters):
    """`padding` has a (before, after) pair for each axis. `value` is as stored; None stands for real zero."""

    op_name = "pad"

    padding: tuple[tuple[int, int], ...]
    value: float | None = None

    @property
    def fill_value(self) -> float:
        """The stored value in the padding."""
        return self.out_qs[0].tensor_zero_point if self.value is None else self.value

    @rule("padding must not be negative")
    def _check_padding(self) -> str | None:
        return next((str(size) for pair in self.padding for size in pair if size < 0), None)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if len(self.padding) != in_dims[0].rank:
            raise DimError(f"padding for {len(self.padding)} axes does not fit an input of shape {in_dims[0]}")
        return [in_dims[0] + Dim.unnamed(map(sum, self.padding))]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.pad(inputs[0], self.padding, constant_values=self.fill_value) if self.padding else inputs[0]]


@dataclass(eq=False, repr=False, kw_only=True)
class ConcatParameters(OperatorParameters):
    """Joins its inputs along `axis`, which is not negative once shapes are known."""

    op_name = "concat"
    input_count = None

    axis: int

    @rule("inputs must have the output's scale and zero point")
    def _check_same_quantization(self) -> str | None:
        return next((f"{qtype} and {self.out_qs[0]}" for qtype in self.in_qs if qtype != self.out_qs[0]), None)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        joined = Dim.combine(in_dims, self.axis)
        self.axis %= joined.rank
        return [joined]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.concatenate(inputs, self.axis)]
