"""Operators that move values, against LiteRT."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from tests.compiler.support import assert_same, graph_of
from tests.models import litert
from tests.operators.moves import CASES, random_model
from tests.operators.support import check_model


def assert_numpy_matches(model, inputs):
    """Returns the graph."""
    G = graph_of(model)
    results = [run_graph(G, sample) for sample in zip(*inputs, strict=True)]
    assert_same([np.stack(each) for each in zip(*results, strict=True)], litert.run_samples(model, inputs))
    return G


@pytest.mark.parametrize("name", CASES)
def test_numpy_matches_litert(name):
    assert_numpy_matches(*random_model(0, [name], rounds=60))


@pytest.mark.parametrize("seed", range(3))
def test_compiled_code_matches_litert(seed):
    check_model(*random_model(seed, CASES), seed)
