"""Exported files give NumPy's results in LiteRT, and again once imported."""

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.exporters import export_tflite
from nntool.graph import QType
from nntool.graph.ops import UNSIGNED_TYPES
from nntool.graph.ops.camera import FORMAT_CHANNELS, RULES
from nntool.graph.ops.recurrent import LSTMParameters
from nntool.importers.tflite import import_tflite
from tests.exporters.nodes import layer_graph, single_nodes
from tests.exporters.support import check_export, check_round_trip, opcodes
from tests.graph.ops import moves, test_detection, test_filters, test_recurrent, test_svdf, test_variables
from tests.graph.ops import test_recurrent_integer as integer_layers
from tests.graph.ops.examples import TYPES
from tests.models import corpus
from tests.models.builder import ModelBuilder, constant
from tests.models.random_models import random_float_model, random_inputs, random_model
from tests.support import identity_graph

# The operators that LiteRT lacks, or lacks in a type that nntool has.
LACKING = {
    "float32": {"atan", "erf", "interpolation", "mish", "quantize", "softplus", "yolo_detector"},
    "int8": {"shifted_sum", "yolo_detector"},
    "uint8": {"yolo_detector"},
    "int16": {"atan", "cepstrum", "erf", "micro_features", "mish", "peak_normalization", "softplus", "spectrogram"}
    | {"signal_auto_scale", "signal_energy", "signal_fft", "signal_window", "squared_difference", "yolo_detector"},
    "int32": {"quantize", "signal_fft"},
    "int64": {"div", "floor_div", "resize_nearest", "split"},
    "bool": {"compare", "depth_to_space", "pack", "space_to_depth", "split"},
}


@pytest.mark.parametrize("dtype", [dtype for dtype in TYPES if dtype not in UNSIGNED_TYPES])
def test_each_node_in_each_type(dtype):
    refused = set()
    for G, inputs in single_nodes(dtype):
        try:
            check_export(G, inputs)
        except NNToolError as refusal:
            assert "\n  node: LiteRT" in str(refusal)
            refused.add(G["node"].op_name)
    pools = {"average_pool"} if dtype in ("float32", "int8", "int16") else set()  # with uneven padding
    assert refused == LACKING[dtype] | pools | {"opaque", "gate"}


@pytest.mark.parametrize("make", [random_model, random_float_model])
@pytest.mark.parametrize("seed", range(4))
def test_random_models(make, seed):
    model = make(seed)
    check_round_trip(model, random_inputs(model, seed, 3))


def test_moves():
    check_round_trip(*moves.random_model(0, list(moves.CASES)))


@pytest.mark.parametrize("dtype", test_filters.FORMATS)
def test_layers_with_weights(dtype):
    net = test_filters.Network(1, dtype)
    for _ in range(3):
        net.filter("CONV_2D", net.op("PAD", [net.data([1, 5, 6, 4]), [[0, 0], [2, 0], [1, 1], [0, 0]]]), (6, 3, 3, 2))
        net.filter("DEPTHWISE_CONV_2D", net.data([1, 7, 6, 3]), (1, 3, 2, 6), 3, depth_multiplier=2, dilation=(2, 1))
        net.filter("FULLY_CONNECTED", net.data([2, 3, 7]), (5, 7), keep_num_dims=True)
        net.filter("TRANSPOSE_CONV", net.data([1, 3, 3, 2]), (4, 3, 3, 2), before=[[1, 6, 6, 4]], stride=(2, 2))
    net.layer("AVERAGE_POOL_2D", [net.data([1, 6, 6, 3])], window=(2, 2))
    net.layer("RESIZE_BILINEAR", [net.data([1, 3, 3, 3]), [7, 5]])
    check_round_trip(net.build(net.outputs), net.samples())


def test_a_product_with_a_constant_keeps_its_two_roundings():
    """A sum of 1 is a quarter of a step: 0 in FULLY_CONNECTED, and 1 once it is rounded to a half first."""
    b = ModelBuilder()
    product = b.op("BATCH_MATMUL", [b.input([1, 256, 1], scale=1), constant([[1]], "int8", 1)], scale=4)
    content = check_round_trip(b.build([product]), [np.arange(-128, 128, dtype=np.int8).reshape(1, 1, 256, 1)])
    assert opcodes(content) == ["RESHAPE", "CONV_2D", "RESHAPE"]


@pytest.mark.parametrize("scale", [1e-8, 0.002, 0.032, 4])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_tiny_and_huge_quotients(dtype, scale):
    """LiteRT's DIV alone gives wild values for them."""
    b, dividends = ModelBuilder(), np.arange(-128, 128)
    if dtype == "int16":
        dividends = np.where(dividends % 2, dividends, dividends * 256)
    divisors = np.delete(dividends, 128)
    quotient = b.op("DIV", [b.input([256, 1], dtype, 0.004), b.input([255], dtype, 0.005)], scale=scale)
    check_export(
        import_tflite(b.build([quotient])), [dividends.astype(dtype)[None, :, None], divisors.astype(dtype)[None]]
    )


def test_legacy_layers_stay_in_uint8_from_one_to_the_next():
    b = ModelBuilder()
    x = b.input([1, 4, 4, 2], "uint8", 0.05, 120)
    for _ in range(2):
        weights = constant(b.rng.integers(0, 256, (2, 1, 1, 2)), "uint8", 0.004, 100)
        x = b.op("CONV_2D", [x, weights, constant([5, -9], "int32", 0.05 * 0.004)])
    assert opcodes(check_round_trip(b.build([x]), moves.samples(b))) == ["CONV_2D"] * 2


@pytest.mark.parametrize("kind", ["int8_lstm", "int8_lstm_with_extras", "float_lstm", "rnn", "bidirectional"])
def test_recurrent_layers(kind):
    check_round_trip(*test_recurrent.model_of(getattr(test_recurrent, kind), 3, seed=0))


@pytest.mark.parametrize("kind", ["int8_lstm", "float_lstm"])
def test_a_backward_lstm_with_its_cell_state_as_an_output(kind):
    model, inputs = test_recurrent.model_of(getattr(test_recurrent, kind), 3, seed=1)
    G = import_tflite(model)
    for node in G.nodes(LSTMParameters):
        node.revert = True
        node.set_c_state_as_output(G)
    assert "REVERSE_V2" in opcodes(check_export(G, inputs))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_layers_that_no_converter_writes(dtype):
    """They restart, run backwards or are GRUs. Of the integer ones, LiteRT has only the int8 LSTM with tanh."""
    rng, exported = np.random.default_rng(0), 0
    for kind, attributes in integer_layers.LAYERS:
        node, inputs = integer_layers.float_layer(rng, kind, attributes, units=5, depth=3, steps=3)
        if dtype != "float32":
            node, inputs = integer_layers.quantized(node, inputs, integer_layers.INPUT_TYPES[dtype])
        G, samples = layer_graph(node, inputs)
        if node.is_float or node.is_litert_int8:
            check_export(G, samples)
            exported += 1
        else:
            with pytest.raises(NNToolError, match=f"layer: LiteRT has no integer {node.op_name.upper()}"):
                export_tflite(G)
    assert exported == {"float32": 12, "int8": 3, "int16": 0}[dtype]


def test_svdf_layers():
    model, inputs, _ = test_svdf.case(0, ["float32", "int16"], 2)
    check_round_trip(model, inputs)


def test_resource_variables():
    b = test_variables.Program(0)
    outputs = [each for dtype in ("int8", "float32", "int16") for each in test_variables.add_random_program(b, dtype)]
    assert "ASSIGN_VARIABLE" in opcodes(check_round_trip(b.build(outputs), test_variables.samples(b)))


@pytest.mark.parametrize("form", test_detection.FORMS)
def test_detectors_with_every_row(form):
    rng = np.random.default_rng(len(form))
    for _ in range(3):
        check_round_trip(*test_detection.one_detector(form, test_detection.random_options(rng)))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("image_format", FORMAT_CHANNELS)
@pytest.mark.filterwarnings("ignore")
def test_cameras(image_format, method):
    for rule in (rule for rule in RULES if rule.endswith("16") == image_format.endswith("16")):
        G = identity_graph([1, 8, 12, FORMAT_CHANNELS[image_format]], dtype=np.int8, scale=1 / 255, zero_point=-128)
        G.imageformat("input_1", image_format, rule)
        G.input_resizer("input_1", method, from_w=6, from_h=16)
        check_export(G, [moves.values(np.random.default_rng(0), (3, *G["input_1"].dims), "uint8")])


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32])
@pytest.mark.parametrize("image_format", ["rgb888", "rgb565_rgb888"])
def test_cameras_that_shrink_and_treat_channels_differently(image_format, dtype):
    G = identity_graph([1, 3, 4, 5], dtype=dtype, scale=1 if dtype == np.float32 else 1 / np.iinfo(dtype).max)
    G.imageformat("input_1", image_format, norm_func="x: x[..., ::-1] / [255, 300, 400]")
    G.input_resizer("input_1", "bilinear", from_w=12, from_h=9)
    check_export(G, [moves.values(np.random.default_rng(0), (3, *G["input_1"].dims), "uint8")])


def a_division():
    b, values = ModelBuilder(), np.arange(-128, 128, dtype=np.int8)[None]
    quotient = b.op("DIV", [b.input([1, 256], "int8", 0.02, 5), b.input([1, 256], "int8", 0.05, -128)], scale=0.02)
    return NNGraph.load_graph(b.build([quotient])), [values, np.maximum(values[:, ::-1], -80)]


def doubling(size, dtype, scale, zero_point):
    b = ModelBuilder()
    image = b.input([1, size, size, 1], dtype, scale, zero_point)
    return NNGraph.load_graph(b.build([b.op("ADD", [image, image], scale=2 * scale, zero_point=zero_point)]))


def a_formatter():
    G = doubling(16, "int8", 1 / 255, -128)
    G.imageformat("input_1", "bw8", "offset_int8")
    return G, [np.arange(256, dtype=np.uint8).reshape(G["input_1"].dims)]


def a_resizer():
    G = doubling(32, "uint8", 1 / 128, 128)
    G.input_resizer("input_1", "bilinear", from_w=16, from_h=16)
    return G, [np.arange(256, dtype=np.uint8).reshape(G["input_1"].dims)]


@pytest.mark.parametrize("make", [a_division, a_formatter, a_resizer])
def test_an_exported_file_stands_for_the_same_float_model(make):
    """So it can be measured and tuned when it is opened again."""
    G, sample = make()
    reopened, (qtype,) = NNGraph.load_graph(export_tflite(G)), G["output_1"].out_qs
    expected = qtype.dequantize(G.execute(sample, quantize=True)[-1][0])
    np.testing.assert_allclose(reopened.execute(sample)[-1][0], expected, atol=qtype.tensor_scale)
    reopened.quantize()
    np.testing.assert_allclose(reopened.execute(sample, dequantize=True)[-1][0], expected, atol=2 * qtype.tensor_scale)


@pytest.mark.parametrize("widths", ["8", "16", "mixed"])
@pytest.mark.parametrize("seed", range(2))
def test_what_nntool_quantizes(seed, widths):
    model = random_float_model(seed)
    G, inputs = NNGraph.of(import_tflite(model)), random_inputs(model, seed, 4)
    G.quantize(G.collect_statistics(map(list, zip(*inputs, strict=True))), None, {"bits": 16 if widths == "16" else 8})
    if widths == "mixed":
        layers = [node.name for node in G.recipe.origin.graph.steps() if node.in_qs and node.op_name != "output"]
        G.quantize(node_options={name: {"bits": 16} for name in layers[::2]})
    assert any(node.out_qs[0] != QType() for node in G.steps())
    check_export(G, inputs)


@pytest.mark.parametrize("entry", [each for each in corpus.entries() if each.name.startswith("made_")][::10], ids=str)
def test_the_corpus(entry):
    check_round_trip(entry.path.read_bytes(), [each[:2] for each in entry.inputs()])
