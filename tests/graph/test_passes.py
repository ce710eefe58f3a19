"""Each pass keeps LiteRT's outputs where it fires, and leaves the graph alone where it must not."""

import numpy as np
import pytest

from nntool.graph import Dim, NNGraph
from nntool.graph.execution import run_graph
from nntool.graph.ops import Activation, ReluActivationParameters
from nntool.graph.passes import PASSES, optimize
from nntool.importers.tflite import import_tflite
from tests.graph.helpers import assert_same, operator_names
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.models.random_models import random_inputs, random_model

BORDER = [[0, 0], [1, 1], [2, 0], [0, 0]]


@pytest.fixture
def b():
    return ModelBuilder()


@pytest.fixture
def x(b):
    return b.input([1, 7, 6, 3], zero_point=-9)


def assert_outputs(graph, model):
    for sample in zip(*random_inputs(model, 0, 3), strict=True):
        for actual, expected in zip(run_graph(graph, sample), litert.run(model, sample), strict=True):
            assert_same(actual, expected)


def assert_fires(name, model, remaining):
    graph = import_tflite(model)
    assert PASSES[name](graph)
    assert operator_names(graph) == remaining
    assert_outputs(graph, model)
    assert not PASSES[name](graph)
    return graph


def assert_does_not_fire(name, model):
    graph = import_tflite(model)
    before = [(node.name, repr(node.attributes())) for node in graph]
    assert not PASSES[name](graph)
    assert [(node.name, repr(node.attributes())) for node in graph] == before


def test_dead_nodes_go_with_their_constants(b, x):
    b.op("TANH", [b.conv(x, 4)])
    graph = assert_fires("remove_dead_nodes", b.build([b.op("RELU", [x])]), ["RELU_0_2"])
    assert len(graph) == 3


def test_an_unused_input_stays(b, x):
    b.input([2])
    assert_does_not_fire("remove_dead_nodes", b.build([b.op("RELU", [x])]))


def test_constants_fold(b, x):
    offsets = b.op("TANH", [b.op("RELU", [constant([-20, 5, 40], "int8", 0.03)])])
    graph = assert_fires("fold_constants", b.build([b.op("ADD", [x, offsets]), offsets]), ["ADD_0_2"])
    assert [node.name for node in graph] == ["input_1", "TANH_0_1", "ADD_0_2", "output_1", "output_2"]


def test_an_operation_on_an_input_does_not_fold(b, x):
    assert_does_not_fire("fold_constants", b.build([b.op("ADD", [x, constant([1], "int8", 0.1)])]))


def test_duplicates_merge(b, x):
    twins = [b.op("TANH", [b.op("ADD", [x, constant([1, 2, 3], "int8", 0.1)])]) for _ in range(2)]
    assert_fires("duplicate_operations", b.build(twins), ["ADD_0_0", "TANH_0_1"])


def test_near_duplicates_stay(b, x):
    outputs = [
        b.op("ADD", [x, constant([1], "int8", 0.1)]),
        b.op("ADD", [x, constant([2], "int8", 0.1)]),
        b.op("ADD", [x, constant([1], "int8", 0.2)]),
        b.op("RELU", [x]),
        b.op("RELU6", [x]),
        b.op("RELU", [x], scale=0.06),
        b.op("RELU", [b.input(x.shape, zero_point=-9)]),
        b.op("MAX_POOL_2D", [x], window=(2, 3)),
        b.op("MAX_POOL_2D", [x], window=(3, 2)),
        b.op("AVERAGE_POOL_2D", [x], window=(2, 3)),
    ]
    assert_does_not_fire("duplicate_operations", b.build(outputs))


def test_reshape_chains_merge(b, x):
    middle = b.op("EXPAND_DIMS", [b.op("RESHAPE", [x, [-1, 3]]), 0])
    model = b.build([b.op("RESHAPE", [middle, [-1]], scale=0.3), middle])
    graph = assert_fires("remove_reshapes", model, ["EXPAND_DIMS_0_1", "RESHAPE_0_2"])
    assert graph.in_edges("RESHAPE_0_2")[0].from_node.name == "input_1"


def test_separated_reshapes_stay(b, x):
    y = b.op("SOFTMAX", [b.op("RESHAPE", [x, [-1, 6]])])
    assert_does_not_fire("remove_reshapes", b.build([b.op("RESHAPE", [y, [-1]])]))


def test_noops_go(b):
    y = b.op("RESHAPE", [b.input([2, 3], zero_point=-128), [2, 3]])
    y = b.op("CONCATENATION", [b.op("PAD", [y, [[0, 0], [0, 0]]])])
    assert_fires("remove_noops", b.build([b.op("RELU", [b.op("QUANTIZE", [y])])]), [])


def test_nodes_that_change_something_stay(b, x):
    outputs = [
        b.op("RELU", [x]),
        b.op("RELU6", [b.input([4], zero_point=-128)]),
        b.op("QUANTIZE", [x], zero_point=0),
        b.op("RESHAPE", [x, list(x.shape)], scale=1),
        b.op("RESHAPE", [x, [7, 6, 3]]),
    ]
    assert_does_not_fire("remove_noops", b.build(outputs))


@pytest.mark.parametrize(
    "layer",
    [
        lambda b, x: b.conv(x, 4, activation="RELU_N1_TO_1"),
        lambda b, x: b.depthwise(x),
        lambda b, x: b.dense(x, 5),
        lambda b, x: b.op("AVERAGE_POOL_2D", [x], window=(2, 2)),
        lambda b, x: b.op("MUL", [x, x]),
        lambda b, x: b.op("RELU", [x], scale=0.04),
    ],
)
def test_activations_fuse(b, x, layer):
    model = b.build([b.op("RELU", [b.op("RELU6", [layer(b, x)])])])
    assert_fires("fuse_op_activation_scale8", model, [f"{b.operators[0].opcode}_0_0"])


@pytest.mark.parametrize(("first", "second"), [((0, 1), (2, 3)), ((2, 3), (0, 1)), ((0, 2), (1, 3))])
def test_clamps_fuse_whether_or_not_their_ranges_overlap(first, second):
    G, values = NNGraph(), np.arange(-1, 5, dtype=np.float32)
    G.connect((G.add_input(Dim.unnamed([6])), 0), output := G.add_output())
    for name, bounds in (("first", first), ("second", second)):
        G.insert_node_before(ReluActivationParameters(name, activation=Activation(*bounds)), output)
    G.add_dimensions()
    assert PASSES["fuse_op_activation_scale8"](G)
    assert_same(run_graph(G, [values])[0], values.clip(*first).clip(*second))


def test_a_relu_of_a_layers_state_does_not_fuse(b):
    one, state = constant([[1]], "float32"), Tensor((1, 1), "float32", is_variable=True)
    b.op("SVDF", [b.input([1, 1], "float32"), one, one, None, state], rank=1)
    assert_does_not_fire("fuse_op_activation_scale8", b.build([b.op("RELU", [state])]))


def test_activations_that_cannot_fuse(b, x):
    shared = b.conv(x, 4)
    rescaling = b.op("RELU", [b.conv(x, 4)], scale=0.02)
    outputs = [shared, b.op("RELU", [shared]), rescaling, b.op("RELU", [b.op("TANH", [x])])]
    assert_does_not_fire("fuse_op_activation_scale8", b.build(outputs))


@pytest.mark.parametrize("options", [{"padding": "VALID", "stride": (2, 1)}, {"dilation": (2, 3)}])
def test_pads_fuse_into_convolutions(b, x, options):
    padded = b.op("PAD", [x, BORDER])
    model = b.build([b.conv(padded, 4, **options), b.depthwise(padded, **options)])
    assert_fires("fuse_pad", model, ["CONV_2D_0_1", "DEPTHWISE_CONV_2D_0_2"])


def test_pads_of_the_lowest_value_fuse_into_a_max_pool(b, x):
    for _ in range(2):
        x = b.op("PADV2", [x, BORDER, constant([-128], "int8", x.scale, x.zero_point)])
    model = b.build([b.op("MAX_POOL_2D", [x], window=(3, 5), padding="VALID")])
    assert assert_fires("fuse_pad", model, ["MAX_POOL_2D_0_2"])["MAX_POOL_2D_0_2"].padding.shape == [2, 2, 4, 0]


def test_pads_that_cannot_fuse(b, x):
    padded = b.op("PAD", [x, BORDER])
    outputs = [
        b.op("MAX_POOL_2D", [padded], window=(3, 3), padding="VALID"),
        b.op("AVERAGE_POOL_2D", [padded], window=(3, 3), padding="VALID"),
        b.conv(padded, 4, kernel=(1, 1)),
        b.conv(b.op("PAD", [x, [[0, 0], [1, 1], [1, 1], [0, 1]]]), 4, padding="VALID"),
        b.conv(b.op("PADV2", [x, BORDER, constant([0], "int8", x.scale, x.zero_point)]), 4, padding="VALID"),
    ]
    assert_does_not_fire("fuse_pad", b.build(outputs))


def test_zero_points_fold(b, x):
    model = b.build([b.dense(b.depthwise(b.conv(x, 4)), 5)])
    names = ["CONV_2D_0_0", "DEPTHWISE_CONV_2D_0_1", "FULLY_CONNECTED_0_2"]
    graph = assert_fires("fold_zero_points", model, names)
    assert all(graph[name].zero_point_folded for name in names)


def test_a_shared_bias_folds_for_each_reader(b, x):
    bias = constant([300, -300], scale=x.scale * 0.002)
    weights = [constant(b.rng.integers(-127, 128, (2, 3)), "int8", 0.002) for _ in range(2)]
    model = b.build([b.op("FULLY_CONNECTED", [x, each, bias]) for each in weights])
    graph = import_tflite(model)
    assert PASSES["duplicate_operations"](graph)
    assert PASSES["fold_zero_points"](graph)
    assert_outputs(graph, model)


def test_float_has_no_zero_point_to_fold(b):
    assert_does_not_fire("fold_zero_points", b.build([b.dense(b.input([1, 4], "float32"), 2)]))


@pytest.mark.parametrize("seed", range(1000, 1020))
def test_passes_work_in_any_order(seed):
    model = random_model(seed)
    graph = import_tflite(model)
    for name in np.random.default_rng(seed).permutation(list(PASSES)):
        PASSES[name](graph)
    optimize(graph)
    assert_outputs(graph, model)


def test_readers_of_a_broadcast_read_the_small_tensor(b, x):
    row, pixel = b.input([1, 1, 6, 3], zero_point=5), b.input([3], scale=0.02)
    rows = b.op("TANH", [b.op("TILE", [row, [1, 7, 1, 1]])])
    pixels = b.op("BROADCAST_TO", [pixel, [1, 7, 6, 3]])
    outputs = [b.op("ADD", [x, rows]), b.op("MUL", [rows, pixels], scale=0.02)]
    assert_fires("defer_broadcasts", b.build(outputs), ["TANH_0_1", "ADD_0_3", "MUL_0_4", "MUL_0_4_broadcast"])
