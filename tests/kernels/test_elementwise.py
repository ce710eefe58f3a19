"""The short forms of elementwise operators give the reference's results for every input."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from nntool.runners import run_plan
from tests.compiling import assert_same, graph_of, host_compiler, kernels_of, plan_of
from tests.models.builder import ModelBuilder

ALL_BYTES = np.arange(-128, 128, dtype=np.int8)


def floats_around_every_step(scale, rng):
    ties = (np.arange(-260, 260, dtype=np.float32) + 0.5) * np.float32(scale)
    near = (ties.view(np.int32)[:, np.newaxis] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
    odd = np.float32([0, 1e-40, 1e5, 3e38, np.inf, np.nan])
    return np.float32([*-odd, *near.flat, *rng.normal(size=395), *odd])


@pytest.mark.parametrize("port", ["gap8", "host"])
def test_short_forms_are_exact(port):
    b = ModelBuilder()
    values = floats_around_every_step(2 / 255, b.rng)
    inputs = [np.repeat(np.resize(ALL_BYTES, (257, 1)), 256, axis=1), ALL_BYTES, values]
    x, y = b.input([257, 256], scale=0.031, zero_point=-101), b.input([256], scale=0.0171, zero_point=-9)
    reals = b.input(values.shape, "float32")
    outputs = [
        b.op("ADD", [x, y], scale=0.0417, zero_point=3),
        b.op("MUL", [x, y], scale=0.0071, zero_point=-7),
        b.op("MUL", [y, x], scale=0.083, zero_point=-20, activation="RELU6"),
        b.op("PRELU", [x, y], scale=0.0293, zero_point=11),
    ]
    for dtype, zero_point in ("int8", -128), ("int8", -1), ("int8", 127), ("uint8", 100):
        outputs.append(b.op("QUANTIZE", [reals], dtype, 2 / 255, zero_point))
    G = graph_of(b.build(outputs))
    plan = plan_of(G, port)
    runs = {"add_linear", "multiply_sloped", "prelu_sloped", "float32_to_byte_guessed"}
    assert {each.run for each in kernels_of(plan)} == runs
    samples = [each[np.newaxis] for each in inputs]
    result = run_plan(plan, "model", samples, compiler=host_compiler() if port == "host" else None)
    assert_same([each[0] for each in result.outputs], run_graph(G, inputs))
