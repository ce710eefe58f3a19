"""Activations that stand as nodes of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from nntool.graph import libm
from nntool.graph.fixed_point import multiply_by_quantized_multiplier, quantize_multiplier
from nntool.graph.ops.base import RELU, Activation, ClampedParameters, UnaryParameters
from nntool.graph.qtype import Array, round_half_away


@dataclass(eq=False, repr=False, kw_only=True)
class ActivationParameters(UnaryParameters):
    """The base of all activation nodes."""


@dataclass(eq=False, repr=False, kw_only=True)
class ReluActivationParameters(ActivationParameters, ClampedParameters):
    """Any of the ReLU family: a change of scale, then the clamp in `activation`."""

    op_name = "relu"

    activation: Activation = RELU

    def rescale_factors(self) -> float:
        return self.in_qs[0].tensor_scale / self.out_qs[0].tensor_scale

    def multiplier(self) -> tuple[int, int]:
        """The Q31 multiplier and shift from input steps to output steps."""
        return quantize_multiplier(self.rescale_factors())

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.is_float:
            return self._clamp(inputs[0])
        return self._store_steps(multiply_by_quantized_multiplier(self._input_steps(0, inputs[0]), *self.multiplier()))


@dataclass(eq=False, repr=False, kw_only=True)
class _CurveParameters(ActivationParameters):
    """In integers, a table: the float32 curve of each dequantized value, times the inverse of the output's scale."""

    def rescale_factors(self) -> float:
        return 1 / self.out_qs[0].tensor_scale

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.is_float:
            return [np.asarray(self._curve(inputs[0], np))]
        low, high = self.in_qs[0].limits
        real = self._curve(self.in_qs[0].dequantize(np.arange(low, high + 1)), libm)
        (table,) = self._store_steps(round_half_away(real * (1 / self.out_qs[0].scale[0])).astype(np.int64))
        return [np.asarray(table[inputs[0].astype(np.intp) - low])]

    def _curve(self, real: Array, maths: ModuleType) -> Array:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class SigmoidActivationParameters(_CurveParameters):
    op_name = "sigmoid"

    def _curve(self, real: Array, maths: ModuleType) -> Array:
        return np.asarray(1 / (1 + maths.exp(-real)))


@dataclass(eq=False, repr=False, kw_only=True)
class TanHActivationParameters(_CurveParameters):
    op_name = "tanh"

    def _curve(self, real: Array, maths: ModuleType) -> Array:
        return np.asarray(maths.tanh(real))
