"""Operators that move values, against LiteRT."""

import pytest

from tests.operators.moves import CASES, assert_numpy_matches, random_model
from tests.operators.support import check_model


@pytest.mark.parametrize("name", CASES)
def test_numpy_matches_litert(name):
    assert_numpy_matches(*random_model(0, [name], rounds=60))


@pytest.mark.parametrize("seed", range(3))
def test_compiled_code_matches_litert(seed):
    check_model(*random_model(seed, CASES), seed)
