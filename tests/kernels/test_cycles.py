"""Small networks must not get slower. The simulator's counts are the same on every machine."""

import pytest

from nntool.runners import run_plan
from tests.compiling import assert_same, graph_of, plan_of
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.models.random_models import random_inputs

RELU = {"activation": "RELU", "zero_point": -128}


def convolutional(b):
    x = b.conv(b.input((1, 32, 32, 3)), 16, stride=(2, 2), **RELU)
    x = b.op("ADD", [x, b.conv(b.conv(x, 16, **RELU), 16, zero_point=0)], scale=0.1, **RELU)
    x = b.conv(b.depthwise(x, stride=(2, 2), **RELU), 32, (1, 1), **RELU)
    x = b.op("MAX_POOL_2D", [b.conv(b.depthwise(x, **RELU), 64, (1, 1), **RELU)], window=(2, 2), stride=(2, 2))
    return b.op("SOFTMAX", [b.dense(b.op("MEAN", [x, [1, 2]]), 10, zero_point=0)], beta=1)


def dense(b):
    x = b.input((1, 256))
    for width in (128, 128, 8, 128):
        x = b.dense(x, width, **RELU)
    return b.dense(x, 256, zero_point=0)


# When a change makes one faster, record the new count here.
@pytest.mark.parametrize(("network", "recorded"), [(convolutional, 127_382), (dense, 28_653)])
def test_cycles_stay_within_two_percent(network, recorded):
    b = ModelBuilder()
    model = b.build([network(b)])
    inputs = random_inputs(model, 0, 1)
    run = run_plan(plan_of(graph_of(model), "gap8"), "model", inputs)
    assert_same(run.outputs, litert.run_samples(model, inputs))
    assert run.ticks == pytest.approx(recorded, rel=0.02)
