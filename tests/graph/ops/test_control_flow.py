"""Loops and branches against LiteRT, and what unrolling them may cost."""

from dataclasses import replace

import numpy as np
import pytest

from nntool.compiler import plan_graph
from nntool.errors import NNToolError
from nntool.generators.project import project_files
from nntool.graph.execution import run_graph
from nntool.graph.ops import ConcatParameters, ConstantInputParameters
from nntool.importers.tflite import import_tflite
from nntool.kernels.tensors import Tensors
from nntool.options import Options
from nntool.targets import DEFAULT_TARGET
from tests.compiling import assert_same, graph_of, least_l1
from tests.graph.ops.support import check_model
from tests.graph.ops.test_variables import Program, handle, random_constant
from tests.models.builder import ModelBuilder, Tensor, constant, pack, unpack

UNITS = 6


def like(tensor):
    return replace(tensor, value=None)


def with_inputs(tensors):
    b = ModelBuilder()
    b.inputs = [*map(like, tensors)]
    return b


def loop(b, steps, values, step):
    """`step(body, counter, *values)` gives the next values; the last ones are returned."""
    arguments = [constant(0), *values, *([steps] if isinstance(steps, Tensor) else [])]
    condition, body = with_inputs(arguments), with_inputs(arguments)
    goes_on = condition.op(
        "LESS", [condition.inputs[0], condition.inputs[-1] if isinstance(steps, Tensor) else steps], "bool"
    )
    counter, count = body.inputs[0], 1 + len(values)
    results = [body.op("ADD", [counter, 1]), *step(body, *body.inputs[:count]), *body.inputs[count:]]
    subgraphs = {"cond_subgraph_index": condition.subgraph([goes_on]), "body_subgraph_index": body.subgraph(results)}
    return b.add("WHILE", arguments, [*map(like, arguments)], **subgraphs)[1:count]


def branch(b, condition, x, then, otherwise):
    branches = {}
    for name, make in (("then", then), ("else", otherwise)):
        inner = with_inputs([x])
        branches[f"{name}_subgraph_index"] = inner.subgraph([make(inner, inner.inputs[0])])
    return b.add("IF", [condition, x], [like(x)], **branches)[0]


def indexes(b, first, rest):
    return b.op("CONCATENATION", [b.op("RESHAPE", [first, [1]]), rest])


def set_row_by_slices(b, sequence, index, row):
    before = b.op("SLICE", [sequence, [0, 0, 0], indexes(b, index, [-1, -1])])
    after = b.op("SLICE", [sequence, indexes(b, b.op("ADD", [index, 1]), [0, 0]), [-1, -1, -1]])
    return b.op("CONCATENATION", [before, row, after])


def set_row_by_update(b, sequence, index, row):
    return b.op("DYNAMIC_UPDATE_SLICE", [sequence, row, indexes(b, index, [0, 0])])


def zeros(shape, x):
    return constant(np.zeros(shape), x.dtype, x.scale, x.zero_point)


def simple_rnn(b, steps, dtype, set_row=set_row_by_slices, rows=None, place=lambda body, counter: counter):
    """As Keras exports it, but with a SUB, which keeps it from being fused. Gives the sequence and the last state."""
    x = b.input([steps, 2, 5], dtype)

    def step(body, counter, sequence, state, inputs):
        now = body.op("GATHER", [inputs, counter])
        now.shape = (2, 5)
        state = body.op("SUB", [body.dense(now, UNITS), body.dense(state, UNITS)], activation="RELU6")
        return set_row(body, sequence, place(body, counter), body.op("RESHAPE", [state, [1, 2, UNITS]])), state, inputs

    return loop(b, steps, [zeros([rows or steps, 2, UNITS], x), zeros([2, UNITS], x), x], step)[:2]


def check(b, outputs, seed, **options):
    inputs = [(b.rng.uniform(-1, 1, (3, *x.shape)) * (2 if x.scale is None else 60)).astype(x.dtype) for x in b.inputs]
    check_model(b.build(outputs), inputs, seed, **options)


@pytest.mark.parametrize(("seed", "dtype"), [(0, "int8"), (1, "float32")])
def test_recurrent_layers(seed, dtype):
    b = ModelBuilder(seed)
    outputs = [
        *simple_rnn(b, 4, dtype),
        *simple_rnn(b, 1, dtype),
        *simple_rnn(b, 3, dtype, rows=6, place=lambda body, counter: body.op("SUB", [4, counter])),
        *simple_rnn(b, 4, dtype, set_row_by_update, rows=3),
    ]
    check(b, outputs, seed)


def test_nested_loops_branches_and_no_steps():
    def double(b, x):
        return b.op("ADD", [x, x])

    def inner(body, counter, x):
        is_early = body.op("LESS", [counter, 1], "bool")
        return [branch(body, is_early, x, double, lambda b, x: b.op("ADD", [x, constant([0.5], "float32")]))]

    b = ModelBuilder()
    x = b.input([3, 4], "float32")
    triangle = loop(b, 4, [x], lambda body, counter, x: loop(body, counter, [x], inner))
    never = loop(b, 0, [x], lambda body, _, x: [double(body, x)])
    check(b, [*triangle, *never, branch(b, constant(False, "bool"), x, lambda _, x: x, double)], 1)


def test_loop_variables_that_swap():
    # LiteRT copies a body's results over its arguments one by one, and so gives the same tensor twice.
    b = ModelBuilder()
    swapped = loop(b, 3, [b.input([4]), b.input([4])], lambda _, __, first, second: [second, first])
    first, second = np.arange(8, dtype=np.int8).reshape(2, 4)
    assert_same(run_graph(graph_of(b.build(swapped)), [first, second]), [second, first])


def test_a_loop_that_updates_a_variable():
    b = Program()
    name = b.variable(random_constant(b.rng, [4], "float32"))

    def step(body, _, x):
        total = body.op("ADD", [body.add("READ_VARIABLE", [handle(body, name)], [like(x)])[0], x])
        body.add("ASSIGN_VARIABLE", [handle(body, name), total], [])
        return [x]

    before = b.read(name)
    loop(b, 3, [b.input([4], "float32")], step)
    check(b, [before, b.read(name)], 2, keep_state=True)


def rnn_model(steps, dtype="int8", **options):
    b = ModelBuilder()
    return b.build(simple_rnn(b, steps, dtype, **options))


def test_nodes_are_named_by_subgraph_operator_and_step():
    G = import_tflite(rnn_model(3))
    assert [node.name for node in G if node.op_name == "gather"] == [f"GATHER_2_1_t{step}" for step in range(3)]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("set_row", [set_row_by_slices, set_row_by_update])
def test_more_steps_add_no_weights_and_rows_are_copied_once(dtype, set_row):
    short, long = (rnn_model(steps, dtype, set_row=set_row) for steps in (3, 30))
    constants = [import_tflite(model).nodes(ConstantInputParameters) for model in (short, long)]
    assert len({sum(node.value.size > 1 for node in nodes) for nodes in constants}) == 1
    (concat,) = import_tflite(long).nodes(ConcatParameters)
    assert len(concat.in_dims) == 30
    assert (
        len({plan_graph(graph_of(model), Options(DEFAULT_TARGET.name)).constant_bytes for model in (short, long)}) == 1
    )


def test_a_quantized_body_with_float_results_copies_rows_once():
    def step(body, counter, sequence, inputs):
        stored, rows = (body.op("QUANTIZE", [each], "int8", 0.03, 5) for each in (sequence, inputs))
        row = body.op("RESHAPE", [body.op("RELU", [body.op("GATHER", [rows, counter])]), [1, 2, 3]])
        return body.op("DEQUANTIZE", [set_row_by_slices(body, stored, counter, row)], "float32"), inputs

    b = ModelBuilder()
    outputs = loop(b, 5, [constant(np.full((6, 2, 3), 0.2), "float32"), b.input([5, 2, 3], "float32")], step)[:1]
    (concat,) = import_tflite(b.build(outputs)).nodes(ConcatParameters)
    assert len(concat.in_dims) == 6
    check(b, outputs, 1)


def test_more_steps_pack_no_more_weights(monkeypatch):
    packed, pack_constant = [], Tensors.constant
    monkeypatch.setattr(Tensors, "constant", lambda *arguments: packed.append(1) or pack_constant(*arguments))
    counts = []
    for steps in (3, 30):
        packed.clear()
        plan_graph(graph_of(rnn_model(steps)), Options(DEFAULT_TARGET.name))
        counts.append(len(packed))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize(("seed", "dtype"), [(0, "int8"), (3, "float32")])
def test_a_long_loop_shares_its_code(seed, dtype):
    b = ModelBuilder(seed)
    outputs = simple_rnn(b, 50, dtype)
    G = graph_of(b.build(outputs))
    for l1 in (least_l1(G), 60_000):
        code = project_files(plan_graph(G, Options(DEFAULT_TARGET.name, l1=l1)), "model")["model.c"]
        assert 0 < code.count("static int nn_kind_") < 20
    check(b, outputs, seed)


def test_weights_that_a_body_expands_are_expanded_once():
    def step(body, _, x):
        weights = body.op("DEQUANTIZE", [constant(body.rng.integers(-127, 128, (500, 500)), "int8", 0.1)], "float32")
        return [body.op("FULLY_CONNECTED", [x, weights, None])]

    b = ModelBuilder()
    G = import_tflite(b.build(loop(b, 100, [b.input([1, 500], "float32")], step)))
    assert sorted(node.value.size for node in G.nodes(ConstantInputParameters)) == [500, 250_000]


def refusal(model):
    with pytest.raises(NNToolError) as caught:
        graph_of(model)
    return str(caught.value)


def relu(b, x):
    return b.op("RELU", [x])


def relu_loop(steps, step=lambda body, _, x: [relu(body, x)]):
    b = ModelBuilder()
    return b.build(loop(b, steps(b), [b.input([4])], step))


def test_a_condition_that_depends_on_data_is_refused():
    message = refusal(relu_loop(lambda b: b.input([], "int32", None), lambda body, _, x: [body.op("Mine", [x])]))
    assert "WHILE: the number of steps must be fixed" in message
    assert "'Mine' is not supported, in CUSTOM_2_1" in message


def test_what_a_body_lacks_is_named_once():
    message = refusal(relu_loop(lambda _: 1000, lambda body, _, x: [body.op("Mine", [x])]))
    assert "is): CUSTOM: the operator 'Mine' is not supported, in CUSTOM_2_1_t0. Register" in message
    assert message.count("Mine") == 1


def test_an_endless_loop_is_refused():
    assert "past the limit of 10,000 operators" in refusal(relu_loop(lambda _: 2**31 - 1))


@pytest.mark.parametrize(
    ("body", "cause"), [(0, "runs subgraph 0"), (9, "runs subgraph 9"), (2, "nested past the limit")]
)
def test_a_loop_with_a_wrong_body(body, cause):
    model = unpack(relu_loop(lambda _: 2, lambda outer, _, x: loop(outer, 2, [x], lambda b, _, x: [relu(b, x)])))
    model.subgraphs[2].operators[1].builtinOptions.bodySubgraphIndex = body
    assert cause in refusal(pack(model))
