"""A layer gets the kernel that is cheapest under its budget, and any target's choice runs in portable C."""

from dataclasses import replace

import pytest

from nntool.errors import BudgetError
from nntool.kernels.dense.kernel import Dense
from nntool.kernels.pointwise.kernel import Pointwise
from nntool.options import Options
from nntool.runners import run_plan
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET
from nntool.tiler.tiling import cheapest
from tests.compiling import assert_exact, assert_same, graph_of, host_compiler, kernels_of, least_l1, plan_of
from tests.kernels.test_cycles import convolutional
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.models.random_models import random_inputs
from tests.runners.tools import one_of_each


def dense_layer(rows, depth=128):
    b = ModelBuilder()
    return b.build([b.dense(b.input([rows, depth]), 64, activation="RELU")])


@pytest.mark.parametrize(("rows", "l1", "kind"), [(1, None, Dense), (16, None, Pointwise), (16, 1000, Dense)])
def test_the_choice_follows_the_shape_and_the_budget(rows, l1, kind):
    model = dense_layer(rows)
    plan = assert_exact(model, random_inputs(model, 0, samples=1), DEFAULT_TARGET, l1=l1)
    assert set(map(type, kernels_of(plan))) == {kind}


def test_a_refusal_names_the_least_that_any_candidate_needs():
    G = graph_of(dense_layer(16))
    least = least_l1(G)
    assert set(map(type, kernels_of(plan_of(G, DEFAULT_TARGET, l1=least)))) == {Dense}
    with pytest.raises(BudgetError, match=f"--l1 {least}$"):
        plan_of(G, DEFAULT_TARGET, l1=least - 1)


def test_weights_of_half_the_size_win_although_they_compute_more_slowly():
    (plain,) = set(kernels_of(plan_of(graph_of(dense_layer(1, 4096)), DEFAULT_TARGET)))
    weights = plain.operand("weights")
    extents = tuple(replace(extent, stride=extent.stride // 2) for extent in weights.extents)
    half = replace(weights, extents=extents, item=weights.item // 2)
    halved = (half if operand is weights else operand for operand in plain.operands)
    packed = replace(plain, operands=tuple(halved), dot=replace(plain.dot, cycles=1.4 * plain.dot.cycles))
    budget = Options().budget
    assert packed.untiled_cycles(budget) > plain.untiled_cycles(budget)
    assert cheapest([plain, packed], budget) is packed


@pytest.mark.parametrize("target", one_of_each(lambda target: target.tuned_for))
def test_this_machine_runs_the_plan_of_any_target(target):
    b = ModelBuilder()
    model = b.build([convolutional(b)])
    plan, inputs = plan_of(graph_of(model), target), random_inputs(model, 0, samples=1)
    here = replace(plan, budget=replace(plan.budget, target=NATIVE_TARGET))
    assert_same(run_plan(here, "model", inputs, compiler=host_compiler()).outputs, litert.run_samples(model, inputs))
