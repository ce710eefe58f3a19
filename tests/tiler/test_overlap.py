"""Keeping the cores at work: constants that leave the flash early, slots that are held, and lean depth-first groups."""

import pytest

from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Call, Space, Transfer, Wait, walk
from tests.compiling import actions, assert_exact, graph_of, plan_of
from tests.models.builder import ModelBuilder
from tests.models.random_models import random_inputs


def flash_bytes_read(step):
    reads = ((a, v) for a, v in walk(step.body, {}) if isinstance(a, Transfer) and a.source.space is Space.FLASH)
    return sum(evaluate(a.source.shape[0] * a.source.shape[1], variables) for a, variables in reads)


def filters_then_classifier(classes):
    """Its tensors need L2 at first, and leave it to the weights later."""
    b = ModelBuilder()
    x = b.conv(b.conv(b.input([1, 48, 48, 8]), 32, stride=(2, 2)), 32, stride=(2, 2))
    return b.build([b.dense(b.op("MEAN", [b.conv(b.conv(x, 8), 64), [1, 2]]), classes)])


def test_a_classifiers_weights_leave_the_flash_during_earlier_layers():
    plan = plan_of(graph_of(filters_then_classifier(200)), "gap8", l1=12_000, l2=48_000)
    assert max(buffer.size for buffer in plan.flash) >= 200 * 64
    assert flash_bytes_read(plan.steps[-1]) == 0


def test_weights_larger_than_l2_come_early_in_part():
    model = filters_then_classifier(1000)
    plan = assert_exact(model, random_inputs(model, 0, samples=1), "gap8", l1=12_000, l2=48_000)
    assert 0 < flash_bytes_read(plan.steps[-1]) < 1000 * 64


def test_an_input_that_many_tiles_share_has_one_slot():
    b = ModelBuilder()
    plan = plan_of(graph_of(b.build([b.conv(b.input([1, 7, 7, 960]), 160, (1, 1))])), "gap8")
    (task,) = plan.steps[0].tasks
    slots = [occupant.use for occupant in plan.occupants if occupant.space is Space.L1 and occupant.use != "scratch"]
    assert task.is_overlapped
    assert len(task.split) == 2
    assert len(slots) == 5


def test_only_a_loop_that_waits_for_l2_drains_it():
    b = ModelBuilder()
    x = b.conv(b.input([1, 32, 32, 32]), 32, stride=(2, 2))
    plan = plan_of(graph_of(b.build([b.dense(b.op("RESHAPE", [x, [1, 8192]]), 32)])), "gap8", l1=20_000)
    assert [Wait(drains_l2=True) in actions(step.body) for step in plan.steps] == [False, True]
    assert min(step.tiles for step in plan.steps) > 4


def test_a_long_load_starts_during_an_add_rather_than_a_filter():
    b = ModelBuilder()
    x = b.conv(b.input([1, 16, 16, 4]), 32)
    x = b.op("ADD", [b.conv(x, 32, (1, 1)), x])
    model = b.build([b.conv(b.conv(x, 32, stride=(2, 2)), 64)])
    plan = assert_exact(model, random_inputs(model, 0, samples=1), "gap8")
    loads = [
        [a.source.shape[1] for a in actions(step.body) if isinstance(a, Transfer) and a.is_inward]
        for step in plan.steps
    ]
    assert plan.steps[2].operator == "add"
    assert loads[2] == sorted(loads[2])
    assert sum(loads[2]) > 9 * 32 * (32 + 64)
    assert loads[3:] == [[], []]


def test_a_groups_passing_tensors_share_l1():
    b = ModelBuilder()
    x = b.input([1, 12, 64, 2])
    for channels in (96, 88, 80, 72, 2):
        x = b.conv(x, channels, (1, 1))
    plan = plan_of(graph_of(b.build([x])), "gap8", l1=18_000, optimize="memory")
    lines = [occupant for occupant in plan.occupants if occupant.use == "lines"]
    assert {(occupant.space, len(occupant.tasks)) for occupant in lines} == {(Space.L1, 2)}
    assert sum(isinstance(action, Call) for action in actions(plan.steps[0].body)) == 5


@pytest.mark.parametrize(
    ("opcode", "rows", "options"),
    [
        ("RESIZE_NEAREST_NEIGHBOR", 48, {}),
        ("RESIZE_NEAREST_NEIGHBOR", 36, {"half_pixel_centers": True}),
        ("RESIZE_BILINEAR", 72, {"half_pixel_centers": True}),
    ],
)
def test_a_group_goes_through_a_resize(opcode, rows, options):
    b = ModelBuilder()
    x = b.op(opcode, [b.conv(b.input([1, 24, 12, 1]), 32), [rows, 24]], **options)
    model = b.build([b.conv(x, 1)])
    if rows == 36:
        plan = assert_exact(model, random_inputs(model, 0, samples=1), "rv32", optimize="memory")
    else:
        plan = plan_of(graph_of(model), "rv32", optimize="memory")
    assert [step.operator for step in plan.steps] == ["depth_first"]
