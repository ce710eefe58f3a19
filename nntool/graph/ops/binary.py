"""Elementwise operators of two inputs, which broadcast as in NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.dim import Dim
from nntool.graph.fixed_point import multiply_by_quantized_multiplier, quantize_multiplier
from nntool.graph.ops.base import ClampedParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array


@dataclass(eq=False, repr=False, kw_only=True)
class BinaryParameters(ClampedParameters):
    """In integers: each input goes through `rescale_input`, the two are combined, and `multiplier` scales that."""

    input_count = 2

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        return [Dim.broadcast(in_dims)]

    def rescale_factors(self) -> float:
        raise NotImplementedError

    def multiplier(self) -> tuple[int, int]:
        """The Q31 multiplier and shift from the combined operands to output steps."""
        return quantize_multiplier(self.rescale_factors())

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        """The int32 operand for stored values of input `index`."""
        return self._input_steps(index, stored)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.is_float:
            return self._clamp(self._combine(*inputs))
        combined = self._combine(self.rescale_input(0, inputs[0]), self.rescale_input(1, inputs[1]))
        return self._store_steps(multiply_by_quantized_multiplier(combined, *self.multiplier()))

    def _combine(self, first: Array, second: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class MatrixAddParameters(BinaryParameters):
    """In integers, both inputs are brought to twice the larger of their scales, with 20 more bits of fraction."""

    op_name = "add"
    INPUT_LEFT_SHIFT = 20

    @rule("the output's scale must be above 2^-19 of the larger input scale")
    def _check_rescale(self) -> str | None:
        if self.is_float or self.rescale_factors() < 1:
            return None
        return f"{self.out_qs[0].tensor_scale:.3g} and {self._common_scale() / 2:.3g}"

    def rescale_factors(self) -> float:
        return self._common_scale() / ((1 << self.INPUT_LEFT_SHIFT) * self.out_qs[0].tensor_scale)

    def input_multiplier(self, index: int) -> tuple[int, int]:
        """The Q31 multiplier and shift for input `index`, applied after `INPUT_LEFT_SHIFT`."""
        return quantize_multiplier(self.in_qs[index].tensor_scale / self._common_scale())

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        shifted = self._input_steps(index, stored) << self.INPUT_LEFT_SHIFT
        return multiply_by_quantized_multiplier(shifted, *self.input_multiplier(index))

    def _common_scale(self) -> float:
        return 2 * max(qtype.tensor_scale for qtype in self.in_qs)

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(first + second)


@dataclass(eq=False, repr=False, kw_only=True)
class MatrixMulParameters(BinaryParameters):
    """The elementwise product."""

    op_name = "mul"

    def rescale_factors(self) -> float:
        return self.in_qs[0].tensor_scale * self.in_qs[1].tensor_scale / self.out_qs[0].tensor_scale

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(first * second)
