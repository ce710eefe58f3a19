"""The 16-bit logistic and tanh of LiteRT's integer LSTM. Results are Q0.15; runtime/kernels/fixed16.h is the C twin."""

import functools
import math

import numpy as np

from nntool.graph.fixed_point import rounding_divide_by_pot
from nntool.graph.qtype import Array

ONE = 2**15 - 1
_ONE_Q13 = 2**13
_ZERO_ENTRY = np.int64(2**15)


def saturate(values: Array) -> Array:
    return np.asarray(np.clip(values, -ONE - 1, ONE))


def logistic(values: Array) -> Array:
    """Of Q3.12 values."""
    return np.asarray(_logistic_table()[values + _ZERO_ENTRY])


def tanh(values: Array, fraction_bits: int) -> Array:
    """Of values with 9 to 15 fraction bits."""
    return np.asarray(_tanh_table(fraction_bits)[values + _ZERO_ENTRY])


# A layer's many short steps would each take a hundred calls of NumPy, so every int16 is worked out once.
@functools.cache
def _logistic_table() -> Array:
    values = np.arange(-_ZERO_ENTRY, _ZERO_ENTRY)
    of_magnitude = saturate(2 * _two_over_one_plus(_exp_of_negative(np.abs(values), 12)))
    return np.where(values == 0, 2**14, np.where(values > 0, of_magnitude, ONE - of_magnitude))


@functools.cache
def _tanh_table(fraction_bits: int) -> Array:
    values = np.arange(-_ZERO_ENTRY, _ZERO_ENTRY)
    ratio = _two_over_one_plus(_exp_of_negative(np.abs(values), fraction_bits - 1))
    return np.asarray(np.sign(values) * saturate(4 * (ratio - _ONE_Q13)))


def _q15(real: float) -> int:
    return round(real * 2**15)


def _multiply(a: Array, b: Array | int) -> Array:
    return np.asarray((a * b + 2**14) // 2**15)


def _exp_of_negative(magnitudes: Array, fraction_bits: int) -> Array:
    """exp(-x) for x above 0: four Taylor terms around -1/8, then a factor for each bit of the whole quarters."""
    quarters, rest = np.divmod(np.maximum(magnitudes - 1, 0), 1 << (fraction_bits - 2))
    x = _q15(1 / 8) - ((rest + 1) << (15 - fraction_bits))
    x2 = _multiply(x, x)
    x3, x4 = _multiply(x2, x), _multiply(x2, x2)
    higher_terms = rounding_divide_by_pot(_multiply(rounding_divide_by_pot(x4, 2) + x3, _q15(1 / 3)) + x2, 1)
    centre = _q15(math.exp(-1 / 8))
    result = saturate(centre + _multiply(x + higher_terms, centre))
    for bit in range(6):
        result = np.where(quarters >> bit & 1, _multiply(result, _q15(math.exp(-(2**bit) / 4))), result)
    return np.where(quarters < 2**6, result, 0)


def _two_over_one_plus(values: Array) -> Array:
    """2 / (1 + x) in Q2.13, by three Newton steps."""
    half_denominator = (values + 2**15) >> 1
    estimate = _q15(48 / 17 / 4) + _multiply(half_denominator, _q15(-32 / 17 / 4))
    for _ in range(3):
        estimate = estimate + 4 * _multiply(estimate, _ONE_Q13 - _multiply(half_denominator, estimate))
    return estimate
