"""Branches on run-time data against LiteRT, and that only the side that is taken runs."""

from dataclasses import replace

import numpy as np
import pytest

from nntool.api import NNGraph, register_operator, unregister_operator
from nntool.compiler import plan_graph
from nntool.errors import BudgetError, NNToolError
from nntool.exporters import export_tflite
from nntool.graph.execution import execute, skipped_nodes
from nntool.graph.partition import split
from nntool.importers.tflite import import_tflite
from nntool.options import Options
from nntool.reports.figures import plan_report
from nntool.runners import run_plan
from nntool.runners.tapping import tapped_plans
from nntool.targets import DEFAULT_TARGET, NATIVE_TARGET, TARGETS
from nntool.tiler.checker import PlanError, check_plan
from nntool.tiler.plan import Branch
from tests.compiling import assert_same, graph_of
from tests.graph.helpers import run_samples
from tests.graph.ops.support import assert_close
from tests.graph.ops.test_control_flow import branch, like, relu, with_inputs
from tests.graph.ops.test_variables import Program, handle, random_constant
from tests.models import litert, recurrent_layers
from tests.models.builder import ModelBuilder, Tensor, constant

FLAGS = 3
EVERY_WAY = np.array(list(np.ndindex(*[2] * FLAGS)), bool)


def random_layers(b, rng, flags, values, variable, depth):
    """Adds layers, reads and writes of a variable, and branches of the same. Returns the last value."""
    values = list(values)

    def pick():
        return values[-1 if rng.random() < 0.7 else rng.integers(len(values))]

    for action in rng.choice(
        ["conv", "conv", "add", "variable", "branch", "branch"], rng.integers(depth, 2 * depth + 3)
    ):
        x = pick()
        if action == "conv":
            values.append(replace_shape(b.conv(x, x.shape[-1], scale=x.scale, zero_point=x.zero_point), x))
        elif action == "add":
            values.append(replace_shape(b.op("ADD", [x, pick()]), x))
        elif action == "variable":
            values += b.add("READ_VARIABLE", [handle(b, variable)], [like(x)])
            b.add("ASSIGN_VARIABLE", [handle(b, variable), x], [])
        elif depth:
            arguments, sides = [flags, x, pick()], {}
            for name in ("then", "else"):
                inner = with_inputs(arguments)
                inner.rng = rng
                last = random_layers(inner, rng, inner.inputs[0], inner.inputs[1:], variable, depth - 1)
                sides[f"{name}_subgraph_index"] = inner.subgraph([last])
            flag = b.op("SLICE", [flags, [int(rng.integers(FLAGS))], [1]])
            values += b.add("IF", [flag, *arguments], [like(x)], **sides)
    return values[-1]


def replace_shape(tensor, other):
    tensor.shape = other.shape
    return tensor


def random_model(seed, shape):
    """Random layers, and a recurrent one that must keep its state while its branch is not taken."""
    b = Program(seed)
    x, flags = b.input(shape, "int8", 0.05, 3), b.input([FLAGS], "bool", None)
    variable = b.variable(random_constant(b.rng, shape))
    is_awake, steps = b.op("SLICE", [flags, [0], [1]]), b.input([1, 3, 4], "float32")
    remembered = branch(b, is_awake, steps, lambda inner, x: recurrent_layers.rnn(inner, x, 4)[0], relu)
    model, count = b.build([random_layers(b, b.rng, flags, [x], variable, 2), remembered]), len(EVERY_WAY)
    images, ways = b.rng.integers(-128, 128, (count, *shape), np.int8), b.rng.permutation(EVERY_WAY)
    return model, [images, ways, b.rng.normal(size=(count, *steps.shape)).astype(np.float32)]


def test_nested_branches_with_state_equal_litert():
    model, inputs = random_model(3, (1, 6, 4, 4))
    G, expected = graph_of(model), litert.run_samples(model, inputs)
    assert max(map(len, G.guards.values())) == 2
    assert_close(run_samples(G, inputs, {}), expected)
    plan = plan_graph(G, Options(DEFAULT_TARGET.name))
    assert_close(run_plan(plan, "model", inputs, keep_state=True).outputs, expected)


def two_stages(dtype="int8", shape=(1, 4, 4, 4)):
    """Three convolutions run only if the mean of the input is above 0, and else one does."""
    b = ModelBuilder()
    x = b.input(shape, dtype)

    def convolutions(count):
        def add(inner, x):
            inner.rng = b.rng
            for _ in range(count):
                x = replace_shape(inner.conv(x, shape[-1]), x)
            return x

        return add

    mean = b.op("MEAN", [x, [0, 1, 2, 3]])
    is_loud = b.op("GREATER", [mean, constant(0, dtype, x.scale)], "bool")
    loud = np.abs(b.rng.normal(0, 30, (8, *shape))).clip(0, 127).astype(dtype)
    return b.build([branch(b, is_loud, x, convolutions(3), convolutions(1))]), loud


@pytest.mark.parametrize("name", [DEFAULT_TARGET.name, next(t.name for t in TARGETS.values() if t.flash_cache)])
def test_branches_are_planned_in_the_least_memory(name):
    G = graph_of(two_stages(shape=(1, 24, 8, 24))[0])
    with pytest.raises(BudgetError) as refusal:
        plan_graph(G, Options(name, l2=0))
    for factor in (1, 2):  # the checker goes through each
        plan = plan_graph(G, Options(name, l2=refusal.value.needed * factor))
        assert plan.is_short_of_l2
        assert sum(step.macs for step in plan.steps if step.guard) == G.total_ops


def test_a_side_that_is_not_taken_costs_few_cycles():
    model, loud = two_stages(shape=(1, 12, 12, 16))
    plan = plan_graph(graph_of(model), Options(DEFAULT_TARGET.name))
    report = plan_report(plan, run_plan(plan, "model", [-loud[:1]]))
    *skipped, taken = (layer.cycles for layer in report.layers if layer.macs)
    assert len(skipped) == 3 and 10 * max(skipped) < taken
    assert report.summary().startswith("At most") and "MACs a cycle" not in report.summary()


def test_the_checker_finds_a_wrong_guard():
    plan = plan_graph(graph_of(two_stages()[0]), Options(DEFAULT_TARGET.name))
    at, step = next((index, step) for index, step in enumerate(plan.steps) if step.guard)
    *meet, test = step.body
    assert isinstance(test, Branch)
    faults = {
        "is not the tile": (*meet, replace(test, flag=replace(test.flag, value=not test.flag.value))),
        "is not where the cores read it": (*meet, replace(test, view=replace(test.view, offset=test.view.offset + 1))),
        "something else may be using": (test,),
    }
    for message, body in faults.items():
        with pytest.raises(PlanError, match=message):
            check_plan(replace(plan, steps=(*plan.steps[:at], replace(step, body=body), *plan.steps[at + 1 :])))


def test_dumps_show_the_same_zeros_for_what_did_not_run():
    model, loud = two_stages()
    G, inputs = graph_of(model), np.stack([loud[0], -loud[0]])
    results = [execute(G, [x]) for x in inputs]
    assert [len(skipped_nodes(G, result)) for result in results] == [1, 3]
    ((plan, places),) = tapped_plans(
        G, [(node, 0) for node in G.guards], lambda G: plan_graph(G, Options(NATIVE_TARGET.name))
    )
    outputs = run_plan(plan, "model", [inputs]).outputs
    for (node, _), number in places.items():
        assert_same(outputs[number], [result[node.step_idx][0] for result in results])


def test_an_exported_branch_gives_the_same_outputs():
    model, loud = two_stages()
    inputs = [np.concatenate([loud, -loud])]
    assert_same(litert.run_samples(export_tflite(graph_of(model)), inputs), litert.run_samples(model, inputs))


def test_ranges_come_from_the_samples_that_take_a_branch(tmp_path):
    model, loud = two_stages("float32")
    (path := tmp_path / "model.tflite").write_bytes(model)
    G, samples = NNGraph.load_graph(path), np.concatenate([loud / 100, -loud])
    with pytest.raises(NNToolError, match="no sample takes the branch with CONV_2D_2_0"):
        G.collect_statistics(loud)
    statistics, first = G.collect_statistics(samples), G["CONV_2D_1_0_t0"]
    taken = np.stack([G.execute([x])[first.step_idx][0] for x in loud / 100])
    assert statistics[first.name] == [pytest.approx((taken.min(), taken.max()))]
    G.quantize(statistics)
    assert G[first.name].out_qs[0].dtype.kind == "i"
    G.write_graph_state(tmp_path / "state.json")
    assert len(NNGraph.load_graph(tmp_path / "state.json").recipe.graph.guards) == len(G.recipe.graph.guards) >= 4


def with_custom_operators():
    """The first operator is outside the branch, which alone reads it. Nothing reads the last."""
    b = ModelBuilder()
    flag, x = b.input([], "bool", None), b.input([4], "float32")

    def note(b, x, number):
        return b.add("Note", [x], [Tensor((4,), "float32")], custom_options=bytes([number]))[0]

    def noting(inner, x):
        note(inner, x, 3)
        return note(inner, relu(inner, x), 2)

    return b.build([branch(b, flag, note(b, x, 1), noting, lambda inner, x: constant([7] * 4, "float32"))])


def test_a_custom_operator_runs_only_where_the_file_says():
    notes, G = [], import_tflite(with_custom_operators())
    register_operator("Note", numpy=lambda op, x: notes.append(op.custom_options[0]) or x)
    try:
        (y,) = run_samples(G, [np.array([False, True]), np.ones((2, 4), np.float32)])
    finally:
        unregister_operator("Note")
    assert notes == [1, 1, 3, 2]
    assert y[:, 0].tolist() == [7, 1]
    with pytest.raises(NNToolError, match="it runs only in one side of a branch"):
        split(G, {node: "" for node in G.nodes() if node.op_name == "opaque"}, "model")


def test_a_partition_keeps_a_branch_with_its_merge():
    G = graph_of(two_stages()[0])
    mean = next(node for node in G.steps() if node.is_operator)
    (part,) = split(G, {mean: ""}, "model").parts.values()
    assert len(part.guards) == len(G.guards) == 4
    (comparison, _), _ = next(iter(G.guards.values()))[0]
    assert [len(part.guards) for part in split(G, {comparison: ""}, "model").parts.values()] == [0, 4]


def test_a_fixed_input_folds_its_branch_away():
    b = ModelBuilder()
    level, x = b.input([1], "int8", 0.5, 10), b.input([4], "float32")
    is_high = b.op("GREATER", [level, constant([4], "int8", 0.5)], "bool")
    model = b.build([branch(b, is_high, x, relu, lambda inner, x: inner.op("NEG", [x]))])
    for value, operator in ((2.5, "relu"), (2, "neg")):
        G = import_tflite(model, input_values={"input_1": value})
        assert [(node.name, node.dims.shape) for node in G.input_nodes()] == [("input_1", [4])]
        assert [node.op_name for node in G.steps() if node.is_operator][-1] == operator and not G.guards
    with pytest.raises(NNToolError, match="gives 100 for tensor_0, which its int8 cannot hold"):
        import_tflite(model, input_values=["input_1=100"])
