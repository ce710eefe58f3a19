"""LiteRT's fixed-point arithmetic, on arrays.

Values are int32 held in int64 arrays, so that products fit; `wrap_int32` marks each place where C would overflow.
A multiplier `m` with shift `s` stands for `m * 2**(s - 31)`: a positive shift is to the left.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from nntool.graph.qtype import Array, round_half_away

INT32_MIN = -(2**31)
INT32_MAX = 2**31 - 1


def _int64(values: ArrayLike) -> Array:
    return np.asarray(values, np.int64)


def _q31(real: float) -> int:
    return round(real * 2**31)


def wrap_int32(values: ArrayLike) -> Array:
    """The low 32 bits, read as signed."""
    return _int64(values).astype(np.int32).astype(np.int64)


def quantize_multipliers(reals: ArrayLike) -> tuple[Array, Array]:
    """The Q31 multiplier and the shift of each factor. A factor below 2**-32 becomes (0, 0)."""
    fraction, shift = np.frexp(np.asarray(reals, np.float64))
    multiplier = _int64(round_half_away(fraction * 2.0**31))
    carry = _int64(multiplier == 2**31)
    multiplier, shift = multiplier >> carry, shift + carry
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)


def quantize_multiplier(real: float) -> tuple[int, int]:
    """`quantize_multipliers` for one factor."""
    multiplier, shift = quantize_multipliers(real)
    return int(multiplier), int(shift)


def saturating_rounding_doubling_high_mul(a: ArrayLike, b: ArrayLike) -> Array:
    """a * b / 2**31, with ties upwards."""
    return np.asarray(np.minimum((_int64(a) * _int64(b) + 2**30) >> 31, INT32_MAX))


def rounding_divide_by_pot(values: ArrayLike, exponent: ArrayLike) -> Array:
    """values / 2**exponent, with ties away from zero."""
    values, exponent = _int64(values), _int64(exponent)
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << exponent >> 1)) >> exponent))


def saturating_left_shift(values: ArrayLike, exponent: int) -> Array:
    return np.asarray(np.clip(_int64(values) << exponent, INT32_MIN, INT32_MAX))


def multiply_by_quantized_multiplier(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """A left shift that wraps, the rounded Q31 product, then a rounded right shift."""
    shift = _int64(shift)
    shifted = wrap_int32(_int64(values) << np.maximum(shift, 0))
    return rounding_divide_by_pot(saturating_rounding_doubling_high_mul(shifted, multiplier), np.maximum(-shift, 0))


def reduce_multiplier(multiplier: ArrayLike) -> Array:
    """A Q31 multiplier in the 15 bits that LiteRT keeps of it for 64-bit sums."""
    return np.asarray(np.minimum((_int64(multiplier) + 2**15) >> 16, 0x7FFF))


def multiply_int64_by_quantized_multiplier(values: ArrayLike, multiplier: ArrayLike, shift: ArrayLike) -> Array:
    """The product with the reduced multiplier, rounded once with ties upwards."""
    total_shift = 15 - _int64(shift)
    return wrap_int32((_int64(values) * reduce_multiplier(multiplier) + (1 << total_shift - 1)) >> total_shift)


def exp_on_negative_values(values: ArrayLike) -> Array:
    """exp of Q5.26 values that are not positive, in Q0.31."""
    multiply = saturating_rounding_doubling_high_mul
    values, quarter = _int64(values), 1 << 24
    last_quarter = (values & (quarter - 1)) - quarter
    # Four Taylor terms around -1/8 cover [-1/4, 0).
    x = saturating_left_shift(last_quarter, 5) + _q31(1 / 8)
    x2 = multiply(x, x)
    x3, x4 = multiply(x2, x), multiply(x2, x2)
    higher_terms = rounding_divide_by_pot(multiply(rounding_divide_by_pot(x4, 2) + x3, _q31(1 / 3)) + x2, 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + multiply(centre, x + higher_terms)
    # Each bit of the whole quarters that remain contributes one factor.
    quarters = (last_quarter - values) // quarter
    for bit in range(7):
        result = np.where(quarters >> bit & 1, multiply(result, _q31(math.exp(-(2**bit) / 4))), result)
    return np.where(values == 0, INT32_MAX, result)


def one_over_one_plus_x(values: ArrayLike) -> Array:
    """1 / (1 + x) for x in [0, 1), both in Q0.31, by three Newton steps in Q2.29."""
    multiply = saturating_rounding_doubling_high_mul
    half_denominator = (_int64(values) + 2**31) >> 1
    estimate = _q31(48 / 17 / 4) + multiply(half_denominator, _q31(-32 / 17 / 4))
    for _ in range(3):
        error = (1 << 29) - multiply(half_denominator, estimate)
        estimate = estimate + saturating_left_shift(multiply(estimate, error), 2)
    return saturating_left_shift(estimate, 1)
