"""Weights whose bytes do not mean what their type and scale say, and fields that are newer than the importer."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from tests.compiling import assert_same, graph_of
from tests.exporters.support import check_round_trip
from tests.graph.ops.support import assert_close
from tests.models import litert, recurrent_layers
from tests.models.builder import ModelBuilder, Tensor, assemble, constant, pack
from tests.models.random_models import random_inputs
from tests.models.small_weights import narrow

RNG = np.random.default_rng(0)
WEIGHTS = RNG.integers(-127, 128, (3, 8), dtype=np.int8)
SCALES = RNG.uniform(0.01, 0.1, (3, 2)).astype(np.float16)


def labelled_uint8(stored, zero_point=0):
    return constant(stored.view(np.uint8), "uint8", 0.004, zero_point)


def hybrid_layer(opcode, zero_point=0):
    """With inputs of -1, 0 and 1, LiteRT's own quantization of them loses nothing."""
    b, weights = ModelBuilder(), labelled_uint8(WEIGHTS, zero_point)
    x = np.float32([[1, -1, 0, 1, 1, 0, -1, 1]])
    if opcode == "EMBEDDING_LOOKUP":
        b.inputs.append(Tensor((2,), "int32"))
        return b.build([b.op(opcode, [b.inputs[0], weights], "float32")]), np.int32([2, 0])
    if opcode == "CONV_2D":
        weights, x = labelled_uint8(WEIGHTS.reshape(3, 1, 1, 8)), x.reshape(1, 1, 1, 8)
    inputs = [b.input(x.shape, "float32"), weights, recurrent_layers.real(b, 3)]
    if opcode == "RNN":
        inputs[2:] = labelled_uint8(WEIGHTS[:, :3].copy()), inputs[2], Tensor((1, 3), "float32", is_variable=True)
        return b.build(b.add(opcode, inputs, [Tensor((1, 3), "float32")], "RNN", activation="TANH")), x
    return b.build([b.op(opcode, inputs)]), x


@pytest.mark.parametrize("opcode", ["FULLY_CONNECTED", "CONV_2D", "RNN", "EMBEDDING_LOOKUP"])
def test_uint8_weights_of_a_float_layer_are_signed(opcode):
    model, x = hybrid_layer(opcode)
    assert_close(run_graph(graph_of(model), [x]), litert.run(model, [x]))


def test_uint8_weights_of_a_float_layer_with_a_zero_point_are_ambiguous():
    with pytest.raises(NNToolError, match="must have zero point 0, since LiteRT reads them as int8"):
        graph_of(hybrid_layer("FULLY_CONNECTED", zero_point=128)[0])


def dense_model(weights, is_dequantized=False):
    """The weights are the tensor at `model.subgraphs[0].tensors[1]`."""
    b = ModelBuilder()
    x = b.input([1, 8], "float32")
    weights = b.op("DEQUANTIZE", [weights], "float32") if is_dequantized else weights
    return assemble(b.inputs, b.operators, [b.op("FULLY_CONNECTED", [x, weights, None])])


def blockwise_model(is_dequantized=False, zero_points=None, **details):
    model = dense_model(constant(WEIGHTS, "int8"), is_dequantized)
    tensors = model.subgraphs[0].tensors

    def added(array):
        kind = getattr(schema.TensorType, array.dtype.name.upper())
        tensors.append(schema.TensorT(shape=array.shape, type=kind, buffer=len(model.buffers)))
        model.buffers.append(schema.BufferT(data=array.ravel().view(np.uint8)))
        return len(tensors) - 1

    fields = {"scales": added(SCALES), "zeroPoints": -1 if zero_points is None else added(zero_points), "blockSize": 4}
    tensors[1].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(**fields | details),
    )
    return pack(model)


@pytest.mark.parametrize("is_dequantized", [False, True])
@pytest.mark.parametrize("zero_points", [None, np.int32([[1, -2], [3, 0], [9, 5]])])
def test_each_block_has_its_own_scale(is_dequantized, zero_points):
    x, offsets = RNG.normal(size=(1, 8)).astype(np.float32), 0 if zero_points is None else zero_points.repeat(4, 1)
    real = (WEIGHTS - offsets).astype(np.float32) * SCALES.repeat(4, 1)
    assert_close(run_graph(graph_of(blockwise_model(is_dequantized, zero_points)), [x]), [x @ real.T])


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ({"blockShape": [3, 2]}, "custom or multi-axis quantization"),
        ({"blockSize": 3}, "blocks must divide the last axis"),
        ({"blockSize": 2}, "needs 12 scales, one for each block"),
        ({"scales": 99}, "needs 6 scales"),
    ],
)
def test_blocks_that_cannot_be_read(details, cause):
    with pytest.raises(NNToolError, match=cause):
        graph_of(blockwise_model(**details))


def _multi_axis(graph):
    graph.tensors[1].quantization.detailsType = schema.QuantizationDetails.MultiAxisQuantization
    graph.tensors[1].quantization.details = schema.MultiAxisQuantizationT(blockSize=4)


def _external(graph):
    graph.tensors[1].externalBuffer, graph.tensors[1].buffer = 1, 0


def _new_option(graph):
    graph.operators[0].builtinOptions.quantSpec = [1, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [(_multi_axis, "multi-axis"), (_external, "data in another file"), (_new_option, "an option that is newer")],
)
def test_no_field_is_ignored(change, cause):
    model = dense_model(constant(WEIGHTS, "int8", 0.01))
    change(model.subgraphs[0])
    with pytest.raises(NNToolError, match=cause):
        graph_of(pack(model))


@pytest.mark.parametrize("dtype", ["int64", "uint16"])
def test_a_scale_that_is_not_read_is_not_dropped(dtype):
    with pytest.raises(NNToolError, match=f"DEQUANTIZE.*found .*{dtype}"):
        graph_of(pack(dense_model(constant(np.ones((3, 8)), dtype, 0.5), is_dequantized=True)))


def test_a_missing_scale_is_not_taken_for_one():
    b = ModelBuilder()
    lookup = b.build([b.op("EMBEDDING_LOOKUP", [[0, 1], constant(WEIGHTS, "int8")], "float32")])
    for model in (lookup, pack(dense_model(constant(WEIGHTS, "int8"), is_dequantized=True))):
        with pytest.raises(NNToolError, match="int8 tensors without a scale"):
            graph_of(model)


def packed(tensor, type_name, bits):
    """Relabels a constant, and gives it the bytes of that type."""
    fields = np.pad(tensor.value.ravel(), (0, -tensor.value.size % (8 // bits))).reshape(-1, 8 // bits) % 2**bits
    tensor.dtype, tensor.value = type_name, (fields << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8)


def layers_of_few_bits():
    """Their rows end inside a byte."""
    b = ModelBuilder()
    image = b.input([1, 5, 4, 3])
    outputs = [b.conv(image, 5), b.depthwise(image), b.dense(b.input([1, 7]), 5), b.dense(b.input([2, 7]), 3)]
    for operator, bits in zip(b.operators, (4, 4, 4, 2), strict=True):
        narrow(operator, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        packed(operator.inputs[1], f"int{bits}", bits)
    return b, outputs


def test_weights_of_4_and_2_bits_give_literts_results_and_export():
    b, outputs = layers_of_few_bits()
    model = b.build(outputs)
    check_round_trip(model, inputs := random_inputs(model, 0, 2))
    sample = [each[0] for each in inputs]
    assert_same(run_graph(graph_of(model), sample), litert.run(model, sample))


def test_packed_weights_that_are_cut_short_are_refused():
    b, outputs = layers_of_few_bits()
    weights = b.operators[0].inputs[1]
    weights.value = weights.value[:-1]
    with pytest.raises(NNToolError, match="has 67 bytes, but its shape 5x3x3x3 needs 68"):
        graph_of(b.build(outputs))


@pytest.mark.parametrize(
    ("opcode", "type_name", "zero_point"),
    [("DEQUANTIZE", "uint4", [8, 0, 15]), ("DEQUANTIZE", "int4", [-3, 0, 7]), ("EMBEDDING_LOOKUP", "int4", 0)],
)
def test_tables_of_4_bits_with_a_scale_for_each_row(opcode, type_name, zero_point):
    table = constant(WEIGHTS >> 4, "int8", [0.1, 0.2, 0.3], zero_point)
    packed(table, type_name, 4)
    b, rows = ModelBuilder(), [[2, 0, 1]] * (opcode == "EMBEDDING_LOOKUP")
    model = b.build([b.op("ADD", [b.input([1], "float32"), b.op(opcode, [*rows, table], "float32")])])
    x = [np.zeros(1, np.float32)]
    assert_close(run_graph(graph_of(model), x), litert.run(model, x))
