"""These elementwise operators have several inputs, which broadcast as in NumPy."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.fixed_point import (
    bit_length,
    multiply_by_quantized_multiplier,
    one_over_one_plus_x,
    quantize_multiplier,
    saturating_rounding_doubling_high_mul,
    wrap_int32,
)
from nntool.graph.ops.base import (
    UNIT,
    ClampedParameters,
    ElementwiseParameters,
    Multiplier,
    check_choice_types,
    nearest_power_of_two,
    symmetric_int16,
    type_names,
    types_rule,
)
from nntool.graph.parameters import IMAGE, ROW, Example, rule
from nntool.graph.qtype import Array

_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_COMPARED_TYPES = ("float32", "int8", "int16", "int32", "int64", "bool")


class BinaryParameters(ClampedParameters, ElementwiseParameters):
    """Applies `FUNCTION` to two inputs. Plain integers wrap.

    When quantized, each input goes through `rescale_input`, the two are combined, and `multiplier` scales that.
    """

    input_count = 2
    is_order_free = is_channelwise = True
    example = Example(IMAGE, ROW)
    FUNCTION: ClassVar[np.ufunc]
    IS_FINITE: ClassVar[bool] = False  # whether the largest float stands in for infinity

    _check_types = types_rule("float32", "int8", "int16", "int32", "int64")
    _check_zero_points = symmetric_int16

    def rescale_factors(self) -> float:
        return 1

    def multiplier(self) -> Multiplier:
        """Returns the multiplier from the combined operands to output steps."""
        return quantize_multiplier(self.rescale_factors())

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        """Returns the int32 operand for stored values of input `index`."""
        return self._input_steps(index, stored)

    def output_range(self) -> tuple[float, float]:
        if self.is_float and self.IS_FINITE:
            return max(self.activation.low, -_LARGEST_FLOAT), min(self.activation.high, _LARGEST_FLOAT)
        if self.is_float or self.is_quantized:
            return super().output_range()
        low, high = self.out_qs[0].limits
        return int(max(low, self.activation.low)), int(min(high, self.activation.high))

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if not self.is_quantized:
            return self._clamp(self._combine(*inputs))
        return self._store_steps(self._steps(self.rescale_input(0, inputs[0]), self.rescale_input(1, inputs[1])))

    def _steps(self, first: Array, second: Array) -> Array:
        return multiply_by_quantized_multiplier(self._combine(first, second), *self.multiplier())

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(self.FUNCTION(first, second))


class CommonScaleParameters(BinaryParameters):
    """Brings quantized inputs to twice the larger of their scales first, with more bits of fraction."""

    rescales = True

    @property
    def input_shift(self) -> int:
        return 15 if self.is_int16 else 20

    def input_multiplier(self, index: int) -> Multiplier:
        """Returns the multiplier for input `index`, which is applied after `input_shift`."""
        return quantize_multiplier(self.in_qs[index].tensor_scale / self._common_scale())

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        shifted = self._input_steps(index, stored) << self.input_shift
        return multiply_by_quantized_multiplier(shifted, *self.input_multiplier(index))

    def _common_scale(self) -> float:
        return 2 * max(qtype.tensor_scale for qtype in self.in_qs)


class SumParameters(CommonScaleParameters):
    """This is the base of a sum or a difference."""

    SECOND_SIGN: ClassVar[int]
    IS_FINITE = True

    pot_scale_int16: bool = False  # whether int16 inputs are only shifted, if the scales are fitting powers of two

    @property
    def input_shift(self) -> int:
        return 1 if self._exponents() else super().input_shift

    def input_multiplier(self, index: int) -> Multiplier:
        exponents = self._exponents()
        return (1 << 30, exponents[index]) if exponents else super().input_multiplier(index)

    def rescale_factors(self) -> float:
        if self._exponents():
            return 1
        return self._common_scale() / ((1 << self.input_shift) * self.out_qs[0].tensor_scale)

    def _exponents(self) -> list[int]:
        """Returns the exponent of each input's scale over the output's, if the inputs are only shifted."""
        exponents = [nearest_power_of_two(qtype.tensor_scale) for qtype in self.activation_qs()]
        first, second, output = exponents
        if not (self.pot_scale_int16 and self.is_int16) or first is None or second is None or output is None:
            return []
        return [max(first - output, -31), max(second - output, -31)] if max(first, second) == output else []


class MatrixAddParameters(SumParameters):
    """Adds its inputs."""

    op_name, FUNCTION, SECOND_SIGN = "add", np.add, 1

    @rule("the output's scale must be above 2^-19 of the larger input scale, or 2^-14 in int16")
    def _check_rescale(self) -> str | None:
        if not self.is_quantized or self._exponents() or self.rescale_factors() < 1:
            return None
        return f"{self.out_qs[0].tensor_scale:.3g} and {self._common_scale() / 2:.3g}"


class MatrixSubParameters(SumParameters):
    """Subtracts the second input from the first."""

    op_name, FUNCTION, SECOND_SIGN = "sub", np.subtract, -1


class SquaredDifferenceParameters(CommonScaleParameters):
    """Squares the difference of its inputs."""

    op_name = "squared_difference"

    _check_types = types_rule("float32", "int8", "int16", "int32")

    @property
    def input_shift(self) -> int:
        return 0 if self.is_int16 else 7

    def rescale_factors(self) -> float:
        return self._common_scale() ** 2 / ((1 << 2 * self.input_shift) * self.out_qs[0].tensor_scale)

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(np.square(first - second))


class MatrixMulParameters(BinaryParameters):
    """Multiplies its inputs, element by element."""

    op_name, FUNCTION = "mul", np.multiply
    IS_FINITE = True

    def rescale_factors(self) -> float:
        return self.in_qs[0].tensor_scale * self.in_qs[1].tensor_scale / self.out_qs[0].tensor_scale


class PReluParameters(MatrixMulParameters):
    """Multiplies the first input by the second, where the first is negative."""

    op_name = "prelu"
    IS_FINITE = False

    @rule("tensors must be all float32 or all int8, or int16 with int8 slopes")
    def _check_types(self) -> str | None:
        source, slopes, target = (qtype.dtype.name for qtype in self.activation_qs())
        fits = source == target and slopes == {"float32": "float32", "int8": "int8", "int16": "int8"}.get(source)
        return None if fits else type_names(self.activation_qs())

    def positive_multiplier(self) -> Multiplier:
        return quantize_multiplier(self.in_qs[0].tensor_scale / self.out_qs[0].tensor_scale)

    def _steps(self, first: Array, second: Array) -> Array:
        above = multiply_by_quantized_multiplier(first, *self.positive_multiplier())
        return np.where(first >= 0, above, super()._steps(first, second))

    def _combine(self, first: Array, second: Array) -> Array:
        return np.where(first >= 0, first, first * second)


class MatrixDivParameters(BinaryParameters):
    """Divides. Plain integers round towards zero and give 0 for a divisor of 0, where quantized ones saturate."""

    op_name = "div"
    IS_FINITE = True
    example = Example(IMAGE, ROW, is_positive=True)

    def rescale_factors(self) -> float:
        return self.in_qs[0].tensor_scale / (self.in_qs[1].tensor_scale * self.out_qs[0].tensor_scale)

    def _steps(self, first: Array, second: Array) -> Array:
        """Returns the dividend with its sign bits shifted out, times a Newton reciprocal of the divisor."""
        dividend, divisor = np.where(second < 0, -first, first), np.maximum(np.abs(second), 1)
        divisor_bits = bit_length(divisor)
        headroom = 31 - bit_length(dividend ^ (dividend >> 63))
        reciprocal = one_over_one_plus_x((divisor << (32 - divisor_bits)) - 2**31)
        quotient = saturating_rounding_doubling_high_mul(wrap_int32(dividend << headroom), reciprocal)
        multiplier, shift = self.multiplier()
        shift_left = shift - (divisor_bits - 1) - headroom
        steps = multiply_by_quantized_multiplier(quotient, multiplier, np.clip(shift_left, -62, 0))
        return np.where(second == 0, np.sign(first) << 20, steps)

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(first / second if self.is_float else (first - np.fmod(first, second)) // second)


class FloorDivParameters(BinaryParameters):
    """Divides, and rounds down."""

    op_name = "floor_div"
    example = Example(IMAGE, ROW, is_positive=True)

    _check_types = types_rule("float32", "int32", "int64")

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(np.floor(np.divide(first, second, dtype=np.float64)) if self.is_float else first // second)


class FloorModParameters(BinaryParameters):
    """Gives the remainder of a division that rounds down."""

    op_name, FUNCTION = "floor_mod", np.mod
    example = Example(IMAGE, ROW, is_positive=True)

    _check_types = types_rule("float32", "int32", "int64")


class PowOpParameters(BinaryParameters):
    """Raises the first input to the power of the second. A negative integer exponent counts as 0."""

    op_name = "pow"
    example = Example(IMAGE, ROW, is_positive=True)

    _check_types = types_rule("float32", "int32")

    def _combine(self, first: Array, second: Array) -> Array:
        return np.asarray(np.power(first, second if self.is_float else np.maximum(second, 0)))


class ExtremeParameters(BinaryParameters):
    """Takes one of two stored values, whatever their scales."""

    keeps_type = selects_values = True

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return self._clamp(np.where(self.FUNCTION(*inputs), *inputs))


class MinOpParameters(ExtremeParameters):
    """Takes the smaller of its inputs."""

    op_name, FUNCTION = "min", np.less


class MaxOpParameters(ExtremeParameters):
    """Takes the larger of its inputs."""

    op_name, FUNCTION = "max", np.greater


class ShiftedSumParameters(ClampedParameters, ElementwiseParameters):
    """Computes (a * x + b * y + offset) >> shift of two inputs' steps, as an integer network's residual sum does."""

    op_name = "shifted_sum"
    input_count = 2
    is_order_free = is_channelwise = True
    is_quantizable = False
    example = Example(IMAGE, IMAGE, factors=(3, 5), offset=4, shift=3)

    factors: tuple[int, int]
    offset: int
    shift: int

    _check_types = types_rule("int8")

    @rule("the factors must be below 2^22, the sums below 2^31, and the shift 0 to 22")
    def _check_size(self) -> str | None:
        largest = 255 * sum(map(abs, self.factors)) + abs(self.offset) + 128 * 2.0 ** min(self.shift, 31)
        fits = 0 <= self.shift <= 22 and max(map(abs, self.factors)) < 2**22 and largest < 2**31
        return None if fits else f"factors {self.factors}, offset {self.offset} and shift {self.shift}"

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        first, second = (factor * self._input_steps(index, inputs[index]) for index, factor in enumerate(self.factors))
        return self._store_steps(first + second + self.offset >> self.shift)


class ComparisonParameters(ElementwiseParameters):
    """Compares its inputs. Quantized ones count as real values in steps of 1/256, but see `compares_stored`."""

    op_name = "compare"
    input_count = 2
    INPUT_SHIFT = 8
    keeps_type = True
    example = Example(IMAGE, ROW, relation="less")

    relation: Literal["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]  # NumPy's functions

    @rule("inputs must share one of float32, int8, int16, int32, int64 and bool, and the output must be bool")
    def _check_types(self) -> str | None:
        fits = type_names(self.in_qs) in _COMPARED_TYPES and self.out_qs[0].dtype == np.bool_
        return None if fits else f"{type_names(self.in_qs)} to {type_names(self.out_qs)}"

    @property
    def compares_stored(self) -> bool:
        """Says whether scales are ignored. In int16, LiteRT heeds them only in a test of equality."""
        return not self.is_quantized or (self.is_int16 and self.relation not in ("equal", "not_equal"))

    def rescale_factors(self) -> list[float]:
        return [qtype.tensor_scale for qtype in self.in_qs]

    def input_multiplier(self, index: int) -> Multiplier:
        """Returns the multiplier for input `index`, which is applied after `INPUT_SHIFT`."""
        return UNIT if self.compares_stored else quantize_multiplier(self.rescale_factors()[index])

    def rescale_input(self, index: int, stored: ArrayLike) -> Array:
        if self.compares_stored:
            return np.asarray(stored)
        shifted = self._input_steps(index, stored) << self.INPUT_SHIFT
        return multiply_by_quantized_multiplier(shifted, *self.input_multiplier(index))

    def holds(self, first: ArrayLike, second: ArrayLike) -> Array:
        return np.asarray(getattr(np, self.relation)(first, second))

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.holds(self.rescale_input(0, inputs[0]), self.rescale_input(1, inputs[1]))]


class LogicalParameters(ElementwiseParameters):
    """Computes the logical and, or the logical or."""

    op_name = "logical"
    input_count = 2
    example = Example(IMAGE, ROW, needs_both=True)

    needs_both: bool  # and, rather than or

    _check_types = types_rule("bool")

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.asarray((np.logical_and if self.needs_both else np.logical_or)(*inputs))]


class SelectParameters(ElementwiseParameters):
    """Takes the second input's stored value where the first is true, and the third's elsewhere."""

    op_name = "select"
    input_count = 3
    keeps_type = True
    example = Example(ROW, IMAGE, ROW, dtypes={0: "bool"})

    _check_types = check_choice_types

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [np.where(inputs[0], inputs[1], inputs[2])]
