"""Nothing assumes the default target's L1 or DMA. This machine runs the plans of clusters that have others."""

import re
from dataclasses import replace

import pytest

from nntool.generators.network import network_sources
from nntool.runners import run_plan
from nntool.targets import NATIVE_TARGET
from nntool.targets.target import Memory
from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Transfer, walk
from tests.compiling import assert_same, graph_of, host_compiler, plan_of
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.models.random_models import random_inputs


def with_dma(**limits):
    return replace(NATIVE_TARGET, dma=replace(NATIVE_TARGET.dma, **limits))


def check(model, target):
    plan, inputs = plan_of(graph_of(model), target), random_inputs(model, 0, samples=1)
    assert_same(run_plan(plan, "model", inputs, compiler=host_compiler()).outputs, litert.run_samples(model, inputs))
    return plan


@pytest.mark.parametrize("width", [300, 400])
def test_dense_layers_are_exact_past_64_kb_of_l1(width):
    b = ModelBuilder()
    x = b.input([1, width])
    for _ in range(5):
        x = b.dense(x, width)
        x.shape = (1, width)
    x = b.dense(b.op("TILE", [x, [1, 40_000 // width]]), 24)
    assert check(b.build([x]), replace(NATIVE_TARGET, l1=Memory(128 << 10))).l1_bytes > 64 << 10


def test_large_tiles_of_filters_and_pools_are_exact():
    b = ModelBuilder()
    x = b.depthwise(b.depthwise(b.conv(b.input([1, 50, 50, 3]), 32, activation="RELU")), (5, 5))
    model = b.build([b.op("MEAN", [b.op("MAX_POOL_2D", [b.op("ADD", [x, x])], window=(2, 2)), [1, 2]])])
    assert check(model, replace(NATIVE_TARGET, l1=Memory(256 << 10))).l1_bytes > 128 << 10


def test_rows_longer_than_a_command_are_cut_up():
    b = ModelBuilder()
    model = b.build([b.op("MAX_POOL_2D", [b.input([1, 2, 2, 4000])], window=(2, 2), stride=(2, 2))])
    plan = check(model, replace(with_dma(most_bytes=256), l1=Memory(8000)))
    moves = [(a, at) for a, at in walk(plan.steps[0].body, {}) if isinstance(a, Transfer)]
    assert max(evaluate(move.source.shape[0] * move.source.shape[1], at) for move, at in moves) == 256


def test_the_generated_code_has_the_targets_shortest_row():
    b = ModelBuilder()
    model = b.build([b.op("MAX_POOL_2D", [b.input([1, 60, 60, 48])], window=(60, 60), stride=(60, 60))])
    sources = network_sources(check(model, with_dma(least_row_bytes=32)), "net")
    assert re.search(r"nn_load_rows\(.*, 32\);", sources["net.c"])
