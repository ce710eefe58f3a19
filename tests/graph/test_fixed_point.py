from fractions import Fraction

import numpy as np
import pytest

from nntool.graph import fixed_point


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        (0, (0, 0)),
        (1, (2**30, 1)),
        (0.75, (3 << 29, 0)),
        (1 - 2**-40, (2**30, 1)),
        (2**-32, (2**30, -31)),
        (2**-33, (0, 0)),
    ],
)
def test_quantize_multiplier(real, expected):
    assert fixed_point.quantize_multiplier(real) == expected


def test_high_mul_rounds_ties_upwards_and_saturates():
    assert fixed_point.saturating_rounding_doubling_high_mul([-3, -1, 1, 3], 2**30).tolist() == [-1, 0, 1, 2]
    assert fixed_point.saturating_rounding_doubling_high_mul(-(2**31), -(2**31)) == 2**31 - 1


def test_rounding_shift_takes_ties_away_from_zero():
    assert fixed_point.rounding_divide_by_pot([-6, -5, -2, -1, 1, 2, 6], 2).tolist() == [-2, -1, -1, 0, 0, 1, 2]
    assert fixed_point.rounding_divide_by_pot([-(2**31), 7], [31, 0]).tolist() == [-1, 7]


def test_left_shift_wraps():
    assert fixed_point.multiply_by_quantized_multiplier(2**30 + 3, 2**30, 2) == 6


def test_rescale_is_within_one_step_of_the_exact_product():
    rng = np.random.default_rng(0)
    values, reals = rng.integers(-(2**31), 2**31, 500), 2 ** rng.uniform(-32, -1, 500)
    results = fixed_point.multiply_by_quantized_multiplier(values, *fixed_point.quantize_multipliers(reals))
    for value, real, result in zip(values.tolist(), reals.tolist(), results.tolist(), strict=True):
        assert abs(result - value * Fraction(real)) <= 1


def test_exp_and_reciprocal_approximate_their_functions():
    x = np.linspace(0, 1, 999, endpoint=False)
    exps = fixed_point.exp_on_negative_values(np.round(-32 * x * 2**26))
    np.testing.assert_allclose(exps / 2**31, np.exp(-32 * x), atol=3e-7)
    np.testing.assert_allclose(fixed_point.one_over_one_plus_x(x * 2**31) / 2**31, 1 / (1 + x), atol=1e-8)
