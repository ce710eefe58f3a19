"""Activations that stand as nodes of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
        # LiteRT divides in float32 here, unlike in QUANTIZE.
        return float(self.in_qs[0].scale[0] / self.out_qs[0].scale[0])

    def multiplier(self) -> tuple[int, int]:
        """The Q31 multiplier and shift from input steps to output steps."""
        return quantize_multiplier(self.rescale_factors())

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if self.is_float:
            return self._clamp(inputs[0])
        return self._store_steps(multiply_by_quantized_multiplier(self._input_steps(0, inputs[0]), *self.multiplier()))


@dataclass(eq=False, repr=False, kw_only=True)
class _CurveParameters(ActivationParameters):
    """In integers, the float32 curve between a dequantization and a multiplication by the inverse output scale."""

    def rescale_factors(self) -> float:
        return 1 / self.out_qs[0].tensor_scale

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        with np.errstate(over="ignore"):
            real = self._curve(self.in_qs[0].dequantize(inputs[0]))
        if self.is_float:
            return [np.asarray(real)]
        return self._store_steps(round_half_away(real * (1 / self.out_qs[0].scale[0])).astype(np.int64))

    def _curve(self, real: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False, repr=False, kw_only=True)
class SigmoidActivationParameters(_CurveParameters):
    op_name = "sigmoid"

    def _curve(self, real: Array) -> Array:
        # NumPy's float32 exp is less accurate than C's expf, and varies with the processor.
        return np.asarray(1 / (1 + np.exp(-real.astype(np.float64)).astype(np.float32)))


@dataclass(eq=False, repr=False, kw_only=True)
class TanHActivationParameters(_CurveParameters):
    op_name = "tanh"

    def _curve(self, real: Array) -> Array:
        return np.asarray(np.tanh(real.astype(np.float64)), np.float32)
