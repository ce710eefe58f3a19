"""The short forms of elementwise operators and pools give the reference's results, alone and as epilogues."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from nntool.kernels import epilogues
from nntool.runners import run_plan
from tests.compiling import assert_exact, assert_same, graph_of, host_compiler, kernels_of, plan_of
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_inputs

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
    inputs = [np.repeat(np.resize(ALL_BYTES, (257, 1)), 256, axis=1), ALL_BYTES, np.tile(ALL_BYTES, (257, 1)), values]
    x, y = b.input([257, 256], scale=0.031, zero_point=-101), b.input([256], scale=0.0171, zero_point=-9)
    dense, reals = b.input([257, 256], scale=0.07, zero_point=31), b.input(values.shape, "float32")
    outputs = [
        b.op("ADD", [x, y], scale=0.0417, zero_point=3),
        b.op("SUB", [x, dense], scale=0.0533, zero_point=-20, activation="RELU6"),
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


def test_epilogues_finish_tiles_and_stripes(monkeypatch):
    monkeypatch.setattr(epilogues, "full_cycles", lambda *_: 1)  # so that joining always seems faster
    b = ModelBuilder()
    x, gate = b.input([1, 25, 23, 6]), b.input([1, 1, 1, 6])
    wide = b.conv(x, 22, (1, 1))
    slopes = constant(b.rng.integers(-128, 128, 22), "int8", 0.004)
    scaled = b.op("MUL", [wide, slopes], scale=wide.scale, zero_point=wide.zero_point)
    middle = b.op("HARD_SWISH", [b.depthwise(b.op("MAXIMUM", [wide, scaled]))], scale=0.03)
    output = b.op("ADD", [x, b.op("MUL", [b.conv(middle, 6, (1, 1)), gate], scale=0.19)], scale=0.23)
    model = b.build([output])
    plan = assert_exact(model, random_inputs(model, 0, 1), "gap8", l1=9500, l2=21000, l3=0)
    assert any(step.operator == "depth_first" for step in plan.steps)
    runs = {each.work.run for kernel in kernels_of(plan) for each in getattr(kernel, "epilogues", ())}
    assert runs == {"lookup_own", "lookup_1", "multiply_sloped", "add_linear"}


def test_pools_and_resizes_of_odd_channels():
    b = ModelBuilder()
    x, legacy = b.input([2, 21, 19, 6]), b.input([1, 13, 12, 5], "uint8", zero_point=7)
    outputs = [b.op("MEAN", [x, [1, 2]]), b.op("AVERAGE_POOL_2D", [x], window=(21, 19), padding="VALID")]
    outputs += [b.op("AVERAGE_POOL_2D", [x], window=window, stride=(3, 2)) for window in ((3, 2), (12, 11))]
    outputs += [b.op("AVERAGE_POOL_2D", [legacy], window=window, padding="VALID") for window in ((2, 3), (13, 12))]
    for channels in 3, 7, 13, 37:
        image = b.input([1, 3, 5, channels])
        outputs += [b.op(f"RESIZE_{kind}", [image, [4, 7]]) for kind in ("NEAREST_NEIGHBOR", "BILINEAR")]
        outputs.append(b.op("MAXIMUM", [image, b.op("MAX_POOL_2D", [image], window=(2, 2))]))
    model = b.build(outputs)
    plan = assert_exact(model, random_inputs(model, 0, 3), "gap8", l1=2000)
    assert max(getattr(kernel, "parts", 1) for kernel in kernels_of(plan)) > 1
