"""The fixed-point functions with which LiteRT normalizes a row. runtime/kernels/row_math.h has their twins."""

import math

import numpy as np

from nntool.graph.fixed_point import (
    INT32_MAX,
    one_over_one_plus_x,
    rounding_divide_by_pot,
    saturating_left_shift,
)
from nntool.graph.fixed_point import saturating_rounding_doubling_high_mul as multiply
from nntool.graph.qtype import Array

_ROOT = 2**0.25
_LN_2, _HALF_ROOT, _CENTRE = (round(real * 2**31) for real in (math.log(2), 0.5**0.5, 1 / _ROOT))
_CUBIC, _SQUARE, _CONSTANT, _LINEAR = (
    round(real * 2**31) for real in (11 / 240 * _ROOT, _ROOT / 20, 2 / _ROOT - _ROOT, _ROOT / 4)
)


def bit_length(values: Array) -> Array:
    return np.asarray(np.frexp(values)[1], np.int64)


def logarithm(sums: Array) -> Array:
    """ln of Q12.19 values from 1 on, in Q5.26 and at most 16. LiteRT has no result from 4096 on."""
    halvings = np.maximum(bit_length(sums) - 31, 0)
    sums = sums >> halvings
    # Of two ways to write a sum as r * 2^power, the one with r nearer to the centre of a rational function.
    bits, lower_bits = bit_length(sums), bit_length(multiply(sums, _HALF_ROOT))
    r = np.minimum(saturating_left_shift(multiply(sums << 31 - bits, _HALF_ROOT), 1), sums << 31 - lower_bits)
    power = np.maximum(4 * bits - 79, 4 * lower_bits - 77) << 23
    mean, q = (r + _CENTRE + 1) >> 1, 2 * (r - _CENTRE)
    square = multiply(q, q)
    numerator = rounding_divide_by_pot(multiply(q, r) + multiply(multiply(q, square), _CUBIC), 6)
    denominator = multiply(mean, _CONSTANT + q + multiply(_SQUARE, square)) + multiply(_LINEAR, q)
    result = 2 * (multiply(power, _LN_2) + multiply(numerator, one_over_one_plus_x(denominator)))
    return np.asarray(np.minimum(result + halvings * (_LN_2 >> 5), 2**30))


def inverse_root(values: Array) -> tuple[Array, Array]:
    """The multiplier and shift of 1 / sqrt(value), by five Newton steps in Q3.28. 0 counts as 1."""
    pairs = (29 - bit_length(values)) // 2
    half = rounding_divide_by_pot((values << 2 * np.maximum(pairs, 0) >> 2 * np.maximum(-pairs, 0)) >> 1, 1)
    x = np.full_like(values, 1 << 28)
    for _ in range(5):
        cube = saturating_left_shift(multiply(multiply(x, x), x), 6)
        x = saturating_left_shift(multiply(3 << 27, x) - multiply(half, cube), 3)
    multiplier, shift = multiply(x, _HALF_ROOT) << np.maximum(pairs - 11, 0), np.minimum(pairs - 11, 0)
    return np.where(values > 1, multiplier, INT32_MAX), np.where(values > 1, shift, 0)
