"""Tiles that the DMA cannot move in one command. The host port and the simulator stop on such a command."""

import pytest

from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Transfer, walk
from tests.compiling import assert_exact, graph_of, plan_of
from tests.models.builder import ModelBuilder
from tests.models.random_models import random_inputs
from tests.runners.tools import TILED_TARGETS


def dense_tile(b):
    return b.conv(b.input([1, 8, 8, 64]), 64)


def strided_tile(b):
    return b.op("MAX_POOL_2D", [b.input([1, 50, 50, 32])], window=(50, 50), stride=(50, 50))


@pytest.mark.parametrize("port", TILED_TARGETS)
@pytest.mark.parametrize("network", [dense_tile, strided_tile])
def test_no_command_exceeds_32768_bytes(network, port):
    b = ModelBuilder()
    model = b.build([network(b)])
    plan = assert_exact(model, random_inputs(model, 0, samples=1), port)
    sizes = [
        evaluate(action.source.shape[0] * action.source.shape[1], variables)
        for step in plan.steps
        for action, variables in walk(step.body, {})
        if isinstance(action, Transfer)
    ]
    assert 32_000 < max(sizes) <= 32_768


@pytest.mark.parametrize("port", TILED_TARGETS)
def test_a_core_copies_rows_that_are_too_short_for_the_dma(port):
    b = ModelBuilder()
    model = b.build([b.op("MAX_POOL_2D", [b.input([1, 80, 80, 14])], window=(80, 80), stride=(80, 80))])
    assert short_rows(assert_exact(model, random_inputs(model, 0, samples=1), port))


def test_the_planner_avoids_short_rows_in_a_last_tile():
    b = ModelBuilder()
    x = b.depthwise(b.conv(b.input([1, 48, 48, 8]), 44, (1, 1)), stride=(2, 2))
    model = b.build([b.conv(x, 8, (1, 1))])
    assert not short_rows(plan_of(graph_of(model), "gap8"))


def short_rows(plan):
    return [
        action
        for step in plan.steps
        for action, variables in walk(step.body, {})
        if isinstance(action, Transfer) and action.may_load_short_rows(plan.target.dma)
        if evaluate(action.source.shape[0], variables) > 1 and evaluate(action.source.shape[1], variables) < 16
    ]
