"""What PyTorch's LiteRT export leaves in a file: composites, StableHLO operators, ATAN2 and long shapes."""

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from tests.compiling import assert_same, graph_of
from tests.exporters.support import check_round_trip
from tests.graph.ops.support import assert_close
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.random_models import random_inputs

SHAPE = 2, 5, 6, 3


def check(model, compare=assert_close):
    sample = [each[0] for each in random_inputs(model, 0, 1)]
    compare(run_graph(graph_of(model), sample), litert.run(model, sample))


def like(tensor, shape=None):
    return Tensor(shape or tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point)


def composite(b, body, inputs):
    outputs = [like(each, inputs[0].shape) for each in body.outputs]
    options = {
        "name": "odml.test",
        "decomposition_subgraph_index": body,
        "composite_attributes": [0, 0, 1, 0, 0, 36, 1],
    }
    return b.add("STABLEHLO_COMPOSITE", inputs, outputs, **options)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_composites_nest_and_share_a_decomposition(dtype):
    gate, outer, b = ModelBuilder(), ModelBuilder(1), ModelBuilder(2)
    x = gate.input([1, 8], dtype)
    gated = gate.subgraph([gate.op("MUL", [x, gate.op("LOGISTIC", [x])])])
    (y,) = composite(outer, gated, [outer.input([1, 8], dtype)])
    layers = outer.subgraph([outer.dense(y, 8), outer.op("TANH", [y])])
    first, second = composite(b, layers, [b.input([1, 8], dtype)])
    model = b.build([*composite(b, gated, [first]), second])
    check(model, assert_same if dtype == "int8" else assert_close)
    check_round_trip(model, random_inputs(model, 0, 1))


def test_a_constant_argument_may_be_weights():
    inner, b = ModelBuilder(), ModelBuilder()
    body = inner.subgraph(
        [inner.op("FULLY_CONNECTED", [inner.input([1, 4], "float32"), inner.input([4, 4], "float32")])]
    )
    model = b.build(composite(b, body, [b.input([1, 4], "float32"), constant(b.rng.normal(size=(4, 4)), "float32")]))
    check(model)
    assert "linear" in [node.op_name for node in graph_of(model)]


def test_a_refusal_names_what_the_decomposition_lacks():
    inner, b = ModelBuilder(), ModelBuilder()
    body = inner.subgraph(inner.add("Mystery", [inner.input([4], "float32")], [Tensor((4,), "float32")]))
    with pytest.raises(NNToolError, match="'Mystery' is not supported"):
        graph_of(b.build(composite(b, body, [b.input([4], "float32")])))


def test_a_composite_that_calls_itself_is_refused():
    inner, b = ModelBuilder(), ModelBuilder()
    body = inner.subgraph([inner.input([4], "float32")])
    body.outputs = composite(inner, body, body.inputs)
    with pytest.raises(NNToolError, match="nested past the limit"):
        graph_of(b.build(composite(b, body, [b.input([4], "float32")])))


def scalar_body(opcode):
    b = ModelBuilder()
    pair = [b.input([], "float32") for _ in range(2)]
    return b.subgraph([b.op(opcode, pair) if opcode else pair[1]])


def reduce_window(opcode, start, window, **options):
    b, ones = ModelBuilder(), [1] * len(SHAPE)
    defaults = {"window_strides": ones, "base_dilations": ones, "window_dilations": ones, "padding": [0] * 8}
    options = defaults | options | {"window_dimensions": window, "body_subgraph_index": scalar_body(opcode)}
    return b.build(
        [b.op("STABLEHLO_REDUCE_WINDOW", [b.input(SHAPE, "float32"), constant(start, "float32")], **options)]
    )


@pytest.mark.parametrize(("opcode", "start"), [("ADD", 0), ("MAXIMUM", -np.inf)])
@pytest.mark.parametrize(
    ("window", "options"),
    [
        ([1, 3, 3, 1], {"window_strides": [1, 2, 2, 1], "padding": [0, 0, 1, 1, 1, 2, 0, 0]}),
        ([1, 1, 2, 2], {"window_dilations": [1, 1, 3, 2], "padding": [0, 0, 0, 0, 1, 0, 0, 0]}),
        ([2, 1, 3, 2], {"window_strides": [1, 2, 1, 1]}),
        ([1, 1, 1, 1], {}),
    ],
)
def test_windows_are_pools(opcode, start, window, options):
    check(reduce_window(opcode, start, window, **options))


@pytest.mark.parametrize(
    ("opcode", "start", "options", "cause"),
    [
        ("MUL", 1, {}, "must be a sum from 0, or a maximum"),
        ("ADD", 1, {}, "must be a sum from 0, or a maximum"),
        ("MAXIMUM", 0, {}, "must be a sum from 0, or a maximum"),
        ("ADD", 0, {"base_dilations": [1, 2, 1, 1]}, "a dilated input"),
        ("ADD", 0, {"window_strides": [1]}, "should have 4 numbers"),
        ("ADD", 0, {"window_strides": [1, 0, 1, 1]}, "strides and dilations must be 1 to"),
        ("ADD", 0, {"padding": [2**40] * 8}, "past the limit"),
    ],
)
def test_other_windows_are_refused(opcode, start, options, cause):
    with pytest.raises(NNToolError, match=cause):
        graph_of(reduce_window(opcode, start, [1, 2, 2, 1], **options))


@pytest.mark.parametrize(
    ("low", "high", "gaps"),
    [([0, 1, 0, 0], [0] * 4, [0, 1, 0, 0]), ([1, -2, 0, -1], [0, 3, -4, 1], [2, 0, 1, 3]), ([0] * 4,) * 3],
)
def test_padding_between_values_and_negative_padding(low, high, gaps):
    b, options = ModelBuilder(), {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    check(b.build([b.op("STABLEHLO_PAD", [b.input(SHAPE, "float32"), constant(7, "float32")], **options)]), assert_same)


def scatter(indices, update_shape, window, inserted, indexed, opcode=None):
    b = ModelBuilder()
    inputs = [b.input(SHAPE, "float32"), indices, b.input(update_shape, "float32")]
    options = {"update_window_dims": window, "inserted_window_dims": inserted, "scatter_dims_to_operand_dims": indexed}
    options |= {"index_vector_dim": 1, "update_computation_subgraph_index": scalar_body(opcode)}
    return b.build([b.op("STABLEHLO_SCATTER", inputs, **options)])


def test_a_scatter_overwrites_and_skips_what_lies_outside():
    check(scatter([[0, 1], [1, 4]], (2, 6, 3), [1, 2], [0, 1], [0, 1]), assert_same)
    rng = np.random.default_rng(0)
    whole, updates = (rng.normal(size=shape).astype(np.float32) for shape in (SHAPE, (2, 5, 3, 3)))
    expected = whole.copy()
    expected[:, :, [4, 1]] = updates[:, :, [0, 2]]
    assert_same(
        run_graph(graph_of(scatter([4, 6, 1], updates.shape, [0, 1, 3], [2], [2])), [whole, updates]), [expected]
    )


def test_other_scatters_are_refused():
    with pytest.raises(NNToolError, match="it must overwrite"):
        graph_of(scatter([[0, 1]], (1, 6, 3), [1, 2], [0, 1], [0, 1], "ADD"))
    with pytest.raises(NNToolError, match="do not fit the shapes"):
        graph_of(scatter([[0, 1]], (1, 6, 3), [1, 7], [0, 1], [0, 1]))


def test_atan2_in_every_quadrant_and_on_the_axes():
    b, sides = ModelBuilder(), np.meshgrid(*[np.float32([-1e30, -3, -0.2, 0, 1e-30, 0.7, 3])] * 2)
    model = b.build([b.op("ATAN2", [b.input([7, 7], "float32") for _ in sides])])
    assert_close(run_graph(graph_of(model), sides), litert.run(model, sides))


def test_a_repeat_through_eight_axes():
    b, outputs, counts = ModelBuilder(), [], [(1, 2, 1, 1), (2, 1, 3, 2), (1, 1, 1, 1)]
    spread = b.op("RESHAPE", [b.input(SHAPE), [1, 2, 1, 5, 1, 6, 1, 3]])
    for multiples in counts:
        repeated = b.op("BROADCAST_TO", [spread, np.ravel([multiples, SHAPE], "F")])
        outputs.append(b.op("RESHAPE", [repeated, np.multiply(multiples, SHAPE)]))
    x = b.rng.integers(-128, 128, SHAPE, np.int8)
    assert_same(run_graph(graph_of(b.build(outputs)), [x]), [np.tile(x, multiples) for multiples in counts])
