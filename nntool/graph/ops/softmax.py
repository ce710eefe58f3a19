"""Softmax over the last axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nntool.graph import fixed_point
from nntool.graph.dim import Dim, DimError
from nntool.graph.ops.base import OperatorParameters
from nntool.graph.parameters import rule
from nntool.graph.qtype import Array

DIFFERENCE_FRACTION_BITS = 26  # differences from the row's maximum are Q5.26
SUM_INTEGER_BITS = 12  # the sum of their exponentials is Q12.19


@dataclass(eq=False, repr=False, kw_only=True)
class SoftMaxParameters(OperatorParameters):
    """In integers: look up `exp_table()[row maximum - input]`, sum, and multiply by the sum's reciprocal.

    A row whose sum reaches 512 (2**28 as stored) comes out as all -128, which is the nearest value; LiteRT aborts.
    """

    op_name = "softmax"

    beta: float = 1.0

    @rule("beta must be positive, and beta times an int8 input's scale above 2^-26")
    def _check_rescale(self) -> str | None:
        if not 0 < self.beta < math.inf:
            return f"beta {self.beta:g}"
        return None if self.is_float or self._input_factor() > 1 else f"scale {self.in_qs[0].tensor_scale:.3g}"

    @rule("an int8 output must have scale 1/256 and zero point -128")
    def _check_output(self) -> str | None:
        output = self.out_qs[0]
        is_standard = output.tensor_zero_point == -128 and abs(output.tensor_scale * 256 - 1) <= 0.001
        return None if self.is_float or is_standard else str(output)

    def get_output_size(self, in_dims: Sequence[Dim]) -> list[Dim]:
        if in_dims[0].rank == 0:
            raise DimError("the input is a scalar, and softmax needs an axis")
        return [in_dims[0].clone()]

    def exp_table(self) -> Array:
        """For each difference 0..255 below the row's maximum, its exponential in Q0.31; 0 where LiteRT skips it."""
        multiplier, shift = fixed_point.quantize_multiplier(self._input_factor())
        differences = np.arange(256)
        in_range = differences <= (31 << DIFFERENCE_FRACTION_BITS) >> shift
        scaled = fixed_point.multiply_by_quantized_multiplier(-differences * in_range, multiplier, shift)
        return np.where(in_range, fixed_point.exp_on_negative_values(scaled), 0)

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        values = inputs[0].astype(np.float64 if self.is_float else np.int64)
        differences = values.max(axis=-1, keepdims=True) - values
        if self.is_float:
            exps = np.exp(-self.beta * differences)
            return self._clamp(exps / exps.sum(axis=-1, keepdims=True))
        exps = self.exp_table()[differences]
        sums = fixed_point.rounding_divide_by_pot(exps, SUM_INTEGER_BITS).sum(axis=-1, keepdims=True)
        fraction, bit_length = np.frexp(sums)  # sum = (1 + x) * 2**bits_over_one
        bits_over_one = bit_length - (32 - SUM_INTEGER_BITS)
        reciprocal = fixed_point.one_over_one_plus_x((fraction * 2**32).astype(np.int64) - 2**31)
        shares = fixed_point.saturating_rounding_doubling_high_mul(reciprocal, exps)
        return self._store_steps(fixed_point.rounding_divide_by_pot(shares, bits_over_one + 31 - 8))

    def _input_factor(self) -> float:
        factor = self.beta * self.in_qs[0].tensor_scale * (1 << DIFFERENCE_FRACTION_BITS)
        return min(factor, fixed_point.INT32_MAX)
