"""The corners of each operator's arithmetic that random networks seldom reach."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from nntool.importers.tflite import import_tflite
from tests.graph.helpers import assert_matches_litert
from tests.models.builder import ModelBuilder, constant

ALL_VALUES = np.arange(-128, 128).astype(np.int8)


def run(model, *inputs):
    return run_graph(import_tflite(model), inputs)[0]


@pytest.mark.parametrize("opcode", ["LOGISTIC", "TANH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "QUANTIZE"])
def test_unary_operator_on_every_value(opcode):
    b = ModelBuilder()
    outputs = []
    for scale, ratio in 10 ** b.rng.uniform([-3, -1], [0, 1], (40, 2)):
        x = b.input([256], scale=scale, zero_point=b.rng.integers(-128, 128))
        rescaled = {} if opcode in ("LOGISTIC", "TANH") else {"scale": scale * ratio, "zero_point": -20}
        outputs.append(b.op(opcode, [x], **rescaled))
    assert_matches_litert(b.build(outputs), [ALL_VALUES[np.newaxis]] * len(outputs))


def test_tanh_follows_the_c_library_next_to_a_tie():
    b = ModelBuilder()
    scales = np.arctanh((np.arange(128) + 0.5) / 128)  # the input 1 lands on a tie
    outputs = [b.op("TANH", [b.input([256], scale=scale)]) for scale in scales]
    assert_matches_litert(b.build(outputs), [ALL_VALUES[np.newaxis]] * len(outputs))


@pytest.mark.parametrize("opcode", ["ADD", "MUL"])
@pytest.mark.parametrize("scales", [(0.5, 0.25, 1), (0.013, 0.07, 0.09), (1e-6, 3, 2.5), (0.1, 0.3, 0.004)])
def test_binary_operator_on_every_pair(opcode, scales):
    b = ModelBuilder()
    x, y = b.input([256, 1], scale=scales[0], zero_point=-128), b.input([256], scale=scales[1], zero_point=5)
    model = b.build([b.op(opcode, [x, y], scale=scales[2], zero_point=-3)])
    assert_matches_litert(model, [ALL_VALUES.reshape(1, 256, 1), ALL_VALUES.reshape(1, 256)])


@pytest.mark.parametrize("opcode", ["ADD", "MUL", "RELU", "QUANTIZE", "MEAN", "CONV_2D", "FULLY_CONNECTED"])
def test_decimal_scales(opcode):
    """Their ratios lie next to ties, where it shows whether a factor was worked out in float32 or in float64."""
    b = ModelBuilder()
    outputs = []
    for first, second, result in b.rng.integers(1, 13, (200, 3)) * [0.1, 0.01, 0.1]:
        small = b.rng.integers(-20, 20, 8)
        operands = {
            "ADD": [constant(small, "int8", second)],
            "MUL": [constant(small, "int8", second)],
            "MEAN": [[1]],
            "CONV_2D": [constant(small.reshape(8, 1, 1, 1), "int8", second), constant(small, scale=first * second)],
            "FULLY_CONNECTED": [constant(small.reshape(8, 1), "int8", second), None],
        }
        x = b.input([1, 2, 128, 1], scale=first)
        outputs.append(b.op(opcode, [x, *operands.get(opcode, [])], scale=result))
    assert_matches_litert(b.build(outputs), [ALL_VALUES.reshape(1, 1, 2, 128, 1)] * len(outputs))


def test_dense_rounds_once_and_convolution_twice():
    b = ModelBuilder()
    x = b.input([1, 1, 6, 1], scale=1)
    dense = b.op("FULLY_CONNECTED", [x, constant([[1]], "int8", 0.25), None])
    conv = b.op("CONV_2D", [x, constant([[[[1]]]], "int8", 0.25), constant([0], scale=0.25)])
    model, values = b.build([dense, conv]), np.array([-6, -2, -1, 1, 2, 5], np.int8).reshape(1, 1, 6, 1)
    graph = assert_matches_litert(model, [values[np.newaxis]])
    assert [each.ravel().tolist() for each in run_graph(graph, [values])] == [
        [-2, -1, 0, 0, 1, 1],
        [-2, -1, 0, 1, 1, 2],
    ]


@pytest.mark.parametrize("opcode", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_accumulator_wraps(opcode):
    b = ModelBuilder()
    weights = constant(np.full([1] * (2 if opcode == "FULLY_CONNECTED" else 4), 100), "int8", 2**-25)
    x = b.input([1, 1, 256, 1], scale=1, zero_point=-9)
    model = b.build([b.op(opcode, [x, weights, constant([2**31 - 50], scale=2**-25)], zero_point=0)])
    assert_matches_litert(model, [ALL_VALUES.reshape(1, 1, 1, 256, 1)])
    assert set(run(model, ALL_VALUES.reshape(1, 1, 256, 1)).flat) == {-64, 64}


def test_dense_saturates_beyond_int32():
    b = ModelBuilder()
    inputs = [b.input([1, 1], scale=1), constant([[1], [1]], "int8", 1000), constant([2**30, -(2**30)], scale=1000)]
    assert run(b.build([b.op("FULLY_CONNECTED", inputs)]), np.zeros((1, 1), np.int8)).tolist() == [[127, -128]]


def test_quantize_ties_go_away_from_zero():
    b = ModelBuilder()
    model = b.build([b.op("QUANTIZE", [b.input([7], "float32")], "int8", scale=1, zero_point=0)])
    values = np.array([0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 1e6], np.float32)
    assert_matches_litert(model, [values[np.newaxis]])
    assert run(model, values).tolist() == [1, -1, 2, 3, -3, 0, 127]


def test_quantize_saturates_where_litert_is_undefined():
    b = ModelBuilder()
    model = b.build([b.op("QUANTIZE", [b.input([5], "float32")], "int8", scale=1e-3, zero_point=-5)])
    values = np.array([np.inf, -np.inf, 3e38, -1e20, np.nan], np.float32)
    assert run(model, values).tolist() == [127, -128, 127, -128, -5]


@pytest.mark.parametrize("scale", [2e-8, 1e-4, 0.01, 0.0625, 0.11, 0.5, 7, 40, 1e4])
@pytest.mark.parametrize("row", [1, 2, 10, 511])
def test_softmax(scale, row):
    b = ModelBuilder()
    assert_matches_litert(b.build([b.op("SOFTMAX", [b.input([50, row], scale=scale)])]))


@pytest.mark.parametrize("row", [512, 600, 5000])
def test_softmax_of_a_long_flat_row_is_zero(row):
    b = ModelBuilder()
    assert set(run(b.build([b.op("SOFTMAX", [b.input([row])])]), np.zeros(row, np.int8))) == {-128}


@pytest.mark.parametrize("axes", [[], [0], [-1, 3], [1, 2], [2, 0], [0, 1, 2, 3]])
@pytest.mark.parametrize("scale", [0.05, 0.003, 0.11, 1e8])
def test_mean(axes, scale):
    b = ModelBuilder()
    assert_matches_litert(b.build([b.op("MEAN", [b.input([2, 7, 5, 3], zero_point=4), axes], scale=scale)]))


@pytest.mark.parametrize("opcode", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
@pytest.mark.parametrize("window", [(2, 2), (4, 1), (900, 900)])
def test_pools_skip_padding_and_do_not_rescale(opcode, window):
    b = ModelBuilder()
    x = b.input([2, 5, 7, 3], zero_point=30)
    assert_matches_litert(b.build([b.op(opcode, [x], window=window, stride=(1, 2), scale=0.2, zero_point=-7)]))


def test_scalars_pass_through_elementwise_operators():
    b = ModelBuilder()
    x = b.op("MEAN", [b.input([4]), [0]])
    x = b.op("TANH", [b.op("RELU", [b.op("MUL", [b.op("ADD", [x, x]), x])])])
    assert_matches_litert(b.build([b.op("DEQUANTIZE", [x], "float32")]))
