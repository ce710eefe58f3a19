"""Comparisons with LiteRT that several test files use."""

import numpy as np

from nntool.graph.execution import execute, run_graph
from nntool.graph.ops import ConstantInputParameters, InputParameters, OutputParameters
from nntool.graph.passes import optimize
from nntool.importers.tflite import import_tflite
from tests.models import litert
from tests.models.random_models import random_inputs

FLOAT_TOLERANCE = 1e-4  # of the tensor's largest value


def assert_same(actual, expected, name="", exact=True):
    assert isinstance(actual, np.ndarray), name
    tolerance = 0 if exact or expected.dtype.kind != "f" else FLOAT_TOLERANCE * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name, strict=True)


def run_samples(graph, inputs, state=None):
    """The outputs in NumPy for inputs with a leading sample axis. With a `state`, each sample continues the last."""
    results = [run_graph(graph, sample, state) for sample in zip(*inputs, strict=True)]
    return [np.stack(each) for each in zip(*results, strict=True)]


def assert_matches_litert(model, inputs=None, exact=True):
    """Compare every operator's output, and the optimized graph's outputs. Inputs have a leading sample axis."""
    graph = import_tflite(model)
    optimized = graph.copy()
    optimize(optimized)
    for sample in zip(*(inputs or random_inputs(model, 0, 3)), strict=True):
        results = execute(graph, sample)
        for name, expected in litert.intermediates(model, sample).items():
            if expected.dtype != np.int32:  # shape arithmetic has no node
                assert graph[name].out_dims[0].shape == list(expected.shape), name
                assert_same(results[graph[name].step_idx][0], expected, name, exact)
        for actual, expected in zip(run_graph(optimized, sample), litert.run(model, sample), strict=True):
            assert_same(actual, expected, "after the passes", exact)
    return graph


def operator_names(graph):
    boundary = InputParameters | ConstantInputParameters | OutputParameters
    return [node.name for node in graph.steps() if not isinstance(node, boundary)]
