"""A slice is replaced where it lies, unless the old values are still needed."""

import pytest

from nntool.graph import NNGraph, ops
from nntool.graph.history import append
from tests.compiling import plan_of
from tests.kernels.test_ring import INT8, assert_steps_match, assign, cut, finished, source, variable


def update(G, x, new, *start):
    return append(G, ops.UpdateSliceParameters("update", start=start), x, new)


def add(G, x, y):
    return append(G, ops.MatrixAddParameters("add", out_qs=[INT8]), x, y)


def column(G, x, at):
    return cut(G, x, 1, slice(at, at + 1))


def update_steps(plan):
    return sum(step.operator in ("update_slice", "assign_variable") for step in plan.steps)


def test_updates_in_place_keep_every_result():
    G, outputs = NNGraph("updates"), []
    new = source(G, [6, 1])
    cache = source(G, [6, 9])  # a chain, whose first tensor is read after its update
    first = update(G, cache, new, 0, 2)
    outputs += [add(G, column(G, cache, 2), new), update(G, first, column(G, first, 2), 0, 5)]
    cache = source(G, [6, 9])  # a row of it would otherwise be an alias
    row = cut(G, cache, 0, slice(1))
    outputs += [add(G, row, update(G, cache, new, 0, 0))]
    state = variable(G, [6, 9])
    changed = update(G, state, add(G, column(G, state, 3), new), 0, 3)
    assign(G, state, changed)
    outputs.append(column(G, changed, 3))
    plan = plan_of(finished(G, outputs), "host", optimize="memory")
    assert update_steps(plan) == 4
    assert_steps_match(G, plan, 3)


def test_old_values_that_are_needed_stay():
    G = NNGraph("kept")
    new, both, shown, state = source(G, [6, 1]), source(G, [6, 9]), source(G, [6, 9]), variable(G, [6, 9])
    outputs = [add(G, update(G, both, new, 0, 1), both), update(G, shown, new, 0, 1), shown]
    outputs.append(column(G, update(G, state, add(G, column(G, state, 3), new), 0, 3), 3))
    plan = plan_of(finished(G, outputs), "host", optimize="memory")
    assert update_steps(plan) == 6
    assert_steps_match(G, plan, 3)


@pytest.mark.parametrize(
    ("caches", "optimize", "is_in_place"), [(1, "speed", True), (2, "speed", False), (2, "memory", True)]
)
def test_a_cache_stays_where_it_is_unless_it_could_be_fed_to_another_input(caches, optimize, is_in_place):
    G = NNGraph("cache")
    outputs = [update(G, source(G, [64, 100]), source(G, [64, 1]), 0, 7) for _ in range(caches)]
    plan = plan_of(finished(G, outputs), "gap8", optimize=optimize)
    assert plan.has_separate_ends
    assert (plan.outputs[0].offset == plan.inputs[0].offset) == is_in_place
    assert len(plan.updated_inputs) == caches * is_in_place
    assert update_steps(plan) == caches * (2 - is_in_place)
