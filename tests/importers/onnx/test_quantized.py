"""Quantized models, as onnxruntime and PyTorch write them, against onnxruntime."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph import QType
from nntool.graph.execution import run_graph
from nntool.graph.ops import FilterParameters, QuantizeParameters
from nntool.graph.ops.base import OperatorParameters
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved

TYPES = quantization.QuantType
SYMMETRIC = {"ActivationSymmetric": True}  # with which ReLUs stay in the graph
SCHEMES = {
    "int8": {"per_channel": True},
    "uint8": {"activation_type": TYPES.QUInt8, "weight_type": TYPES.QUInt8},
    "symmetric": {"extra_options": SYMMETRIC},
    "int16": {"activation_type": TYPES.QInt16, "per_channel": True, "extra_options": SYMMETRIC},
    "uint16": {"activation_type": TYPES.QUInt16},
    # With 7-bit weights, onnxruntime's own sums do not saturate on x86.
    "operators": {"quant_format": quantization.QuantFormat.QOperator, "activation_type": TYPES.QUInt8}
    | {"per_channel": True, "reduce_range": True},
}
IMAGE = (1, 4, 6, 6)
# Each reads the input, so that its error is its own.
LAYERS = {
    "conv": "a = Conv<pads=[1,1,1,1]>(x, w, b) y = Relu(a)",
    "depthwise": "a = Conv<group=4>(x, d, b) y = Clip(a, zero, one)",
    "transposed": "y = ConvTranspose<strides=[2,2]>(x, w, b)",
    "dense": "a = Flatten(x) y = Gemm<transB=1>(a, m, b)",
    "product": "y = MatMul(x, x)",
    "add": "a = Transpose<perm=[0,1,3,2]>(x) y = Add(x, a)",
    "mul": "y = Mul(x, c)",
    "norm": "a = Transpose<perm=[0,3,1,2]>(x) e = BatchNormalization(a, u, u, u, six) y = Transpose(e)",
    "planar_norm": "a = Reshape(x, image) e = BatchNormalization(a, b, b, b, v) y = Reshape(e, image)",
    "max_pool": "y = MaxPool<kernel_shape=[2,2]>(x)",
    "average_pool": "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
    "mean": "y = GlobalAveragePool(x)",
    "concat": "a = Sigmoid(x) y = Concat<axis=1>(x, a)",
    "leaky": "y = LeakyRelu<alpha=0.2>(x)",
    "softmax": "y = Softmax<axis=1>(x)",
}
NETWORK = """a = Conv<pads=[1,1,1,1]>(x, w, b) e = Relu(a) f = Conv<group=4, pads=[1,1,1,1]>(e, d, b) g = Add(e, f)
    h = BatchNormalization(g, b, b, b, v) i = Concat<axis=1>(e, h) j = AveragePool<kernel_shape=[2,1], strides=[2,1]>(i)
    k = Flatten(j) l = Gemm<transB=1>(k, m, b) y = Softmax(l)"""


def noise(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


SAMPLES = noise(6, *IMAGE) * 2 + 0.5
CONSTANTS = {"w": noise(4, 4, 3, 3), "d": noise(4, 1, 3, 3), "m": noise(4, 144) / 8, "b": noise(4), "v": noise(4) + 2}
CONSTANTS |= {
    "c": noise(4, 1, 1),
    "u": noise(6),
    "six": noise(6) + 2,
    "zero": np.float32(0),
    "one": np.float32(1),
    "image": np.array(IMAGE),
}


def model_of(body, x="float", y="float", **constants):
    used = {name: value for name, value in (CONSTANTS | constants).items() if name in body.translate(SPACES).split()}
    model = parsed(f"({x}{list(IMAGE)} x) => ({y}[] y) {{ {body} }}", 21, **used)
    del model.opset_import[1:]
    return onnx.shape_inference.infer_shapes(model)


SPACES = str.maketrans("(),", "   ")


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": sample} for sample in SAMPLES)

    def get_next(self):
        return next(self.feeds, None)


@pytest.fixture
def quantized(tmp_path, caplog):
    caplog.set_level(logging.ERROR)

    def make(body, scheme):
        source, result = saved(tmp_path, model_of(body)), tmp_path / "quantized.onnx"
        extras = {"ForceQuantizeNoInputCheck": True, **SCHEMES[scheme].get("extra_options", {})}  # lone pools too
        quantization.quantize_static(source, result, Samples(), **SCHEMES[scheme] | {"extra_options": extras})
        return onnx.load(result)

    return make


def float_nodes(G):
    """But for the conversions at the model's outputs."""
    inner = (node for node in G.nodes(OperatorParameters) if G.out_edges(node)[0].to_node not in G.output_nodes())
    return [node.op_name for node in inner if node.is_float]


def distance(G, model, samples=SAMPLES):
    """The largest difference from onnxruntime."""
    return max(np.abs(run_graph(G, [x])[0].astype(float) - by_onnxruntime(model, [x])[0]).max() for x in samples)


def output_step(model):
    (last,) = (node for node in model.graph.node if "y" in node.output)
    return next(
        onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer if tensor.name == last.input[1]
    )


def layer_cases():
    """But for what onnxruntime's quantizer leaves in float, and a product that would need more than 16 bits."""
    left = {"operators": ("transposed", "norm", "planar_norm", "max_pool", "mean")}
    left |= dict.fromkeys(("int16", "uint16"), ("planar_norm",))
    return [(name, scheme) for scheme in SCHEMES for name in LAYERS if name not in left.get(scheme, ())]


@pytest.mark.parametrize(("name", "scheme"), layer_cases())
def test_a_layer_is_integer_and_near_onnxruntime(name, scheme, quantized):
    model = quantized(LAYERS[name], scheme)
    G = imported(model)
    assert float_nodes(G) == []
    # Ours of uint16 has half as many steps. On those, the input's rounding stays out of the layer's error.
    input_q = G.nodes(QuantizeParameters)[0].out_qs[0]
    steps = distance(G, model, input_q.dequantize(input_q.quantize(SAMPLES))) / output_step(model)
    own_steps = 2 if name == "softmax" and "16" in scheme else 1  # LiteRT's interpolates in two tables
    assert round(steps) <= own_steps * (2 if scheme == "uint16" else 1)


@pytest.mark.parametrize("scheme", ["int8", "uint8", "int16"])
def test_a_network_keeps_its_weights_reopens_and_compiles(scheme, quantized, tmp_path):
    model = quantized(NETWORK, scheme)
    G = NNGraph.load_graph(saved(tmp_path, model))
    assert float_nodes(G) == []
    assert [node.op_name for node in G].count("transpose") == 1
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    _, weights, bias = (
        edge.from_node for edge in G.in_edges(next(node for node in G if isinstance(node, FilterParameters)))
    )
    own = stored["w_quantized"].astype(int) - stored["w_zero_point"].reshape(-1, 1, 1, 1)
    np.testing.assert_array_equal(weights.value - weights.qtype.zero_point[0], own.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(weights.qtype.scale, stored["w_scale"].ravel())
    np.testing.assert_array_equal(bias.value, stored["b_quantized"])
    assert distance(G, model) < 0.02

    reopened = NNGraph.load_graph(G.write_graph_state(tmp_path / "state.json"))
    expected = [np.stack([run_graph(G, [x])[0] for x in SAMPLES])]
    np.testing.assert_array_equal(run_graph(reopened, [SAMPLES[0]])[0], expected[0][0])
    if scheme == "int8":
        np.testing.assert_array_equal(reopened.run(SAMPLES, on="gap8").outputs[0], expected[0])


def rounded(source, result, scale="s", zero_point="z", between="Identity(q_{0})"):
    return (
        f"q_{result} = QuantizeLinear({source}, {scale}, {zero_point}) r_{result} = {between.format(result)} "
        f"{result} = DequantizeLinear(r_{result}, {scale}, {zero_point}) "
    )


SCALES = {"s": np.float32(0.03), "z": np.uint8(60), "t": np.float32(0.11), "top": np.uint8(127)}
SCALES |= {"ws": np.abs(noise(4)) / 100 + 0.008, "wz": np.zeros(4, np.int8)}
FAKE_WEIGHTS = "qw = QuantizeLinear<axis=0>(w, ws, wz) fw = DequantizeLinear<axis=0>(qw, ws, wz) "


def test_quantization_aware_training_with_its_clips_and_unfolded_norms():
    clip = 'Clip(q_{0}, "", top)'
    body = rounded("x", "a", between=clip) + FAKE_WEIGHTS
    body += "e = Conv(a, fw) f = Div(e, c) g = BatchNormalization(f, gain, b, b, v) h = Relu(g) "
    body += rounded("h", "i", "t", between=clip) + "j = AveragePool<kernel_shape=[2,2]>(i) k = Conv(j, fw, b) "
    gain = np.array([0.5, -0.5, 1e-12, 0], np.float32)  # the last two channels are dead
    model = model_of(body + rounded("k", "y", "t", between="Cast<to=2>(q_{0})"), gain=gain, **SCALES)
    G = imported(model)
    assert float_nodes(G) == []
    assert not {"mul", "div", "add"} & {node.op_name for node in G}
    assert distance(G, model) < 1.1 * SCALES["t"]


def test_integer_edges_keep_their_type_and_gain_their_scale():
    body = "a = DequantizeLinear(x, s, z) " + FAKE_WEIGHTS + "e = Conv(a, fw, b) y = QuantizeLinear(e, t, z)"
    model = model_of(body, "uint8", "uint8", **SCALES)
    G = imported(model)
    edges = [node.out_qs[0] for node in (*G.input_nodes(), *G.output_nodes())]
    assert edges == [QType(np.uint8, SCALES[scale], 60) for scale in "st"]
    assert not any(node.is_float for node in G.nodes(OperatorParameters))
    assert distance(G, model, (SAMPLES * 50 + 80).astype(np.uint8)) <= 1


def test_ties_go_to_even_in_the_compiled_code_too(tmp_path):
    model = model_of("y = QuantizeLinear(x, half, z)", y="uint8", half=np.float32(0.5), **SCALES)
    ties = (np.arange(144, dtype=np.float32).reshape(1, *IMAGE) - 72) / 4
    G = NNGraph.load_graph(saved(tmp_path, model))
    for target in ("python", "gap8"):
        np.testing.assert_array_equal(G.run(ties, on=target).outputs[0][0], by_onnxruntime(model, ties)[0])


@pytest.mark.parametrize(
    "between",
    ["Pad(q_{0}, pads)", "Pad(q_{0}, pads, top)", "MaxPool<kernel_shape=[2,2]>(q_{0})", "Concat<axis=0>(q_{0}, q_{0})"],
)
def test_operators_on_the_integers_themselves(between):
    model = model_of(rounded("x", "y", between=between), pads=np.array([0, 0, 1, 2, 0, 0, 2, 1]), **SCALES)
    assert distance(imported(model), model) == 0


@pytest.mark.parametrize(
    ("middle", "floats"),
    [
        ("e = Neg(a)", []),
        ("f = Sin(a) g = Mul(f, a) e = Floor(g)", []),
        ("e = LogSoftmax<axis=1>(a)", ["quantize", "log_softmax"]),
        ("e = Conv(a, w)", ["quantize", "conv2d"]),
    ],
)
def test_what_has_no_integer_form_becomes_a_table_or_stays_in_float(middle, floats):
    body = rounded("x", "a") + middle + " y = QuantizeLinear(e, t, z)"
    model = model_of(body, y="uint8", **SCALES)
    G = imported(model)
    assert set(float_nodes(G)) - {"reshape", "transpose"} == set(floats)
    assert distance(G, model) == 0


def test_a_bound_and_a_padding_that_the_inputs_scale_lacks_are_rounded_as_the_output_is():
    body = rounded("x", "a") + "f = Clip(a, zero, one) e = Pad(f, pads, one) y = QuantizeLinear(e, t, z)"
    model = model_of(body, y="uint8", pads=np.array([0, 0, 1, 2, 0, 0, 2, 1]), **SCALES)
    G = imported(model)
    assert float_nodes(G) == []
    (found,) = run_graph(G, [SAMPLES[0]])
    assert (found.min(), found.max(), found[0, 0, 0, 0]) == (60, 69, 69)
    assert distance(G, model) <= 1


@pytest.mark.parametrize("middle", ["e = Softmax(a)", "e = Concat<axis=0>(a, a)", "e = Identity(a)"])
def test_a_change_of_scale_by_about_a_half_is_not_biased(middle):
    body = rounded("x", "a", "fine") + middle + " y = QuantizeLinear(e, coarse, z)"
    model = model_of(body, y="uint8", fine=np.float32(1 / 256), coarse=np.float32(1 / 127), **SCALES)
    x = SAMPLES[0] / 8
    assert np.mean(run_graph(imported(model), [x])[0] != by_onnxruntime(model, [x])[0]) < 0.03


def test_quantized_weights_that_stay_in_float_warn():
    model = model_of(rounded("x", "a") + FAKE_WEIGHTS + "y = Conv(a, fw)", **SCALES)
    with pytest.warns(UserWarning, match="1 layer.* stay in float, .* Conv_5"):
        assert distance(imported(model), model) < 1e-5


@pytest.mark.parametrize("options", [{"per_channel": True}, {"weight_type": TYPES.QUInt8}])
def test_dynamic_quantization_imports_as_float(options, tmp_path):
    body = """a = Conv<pads=[1,1,1,1]>(x, w, b) e = Reshape(a, shape) f = LSTM<hidden_size=4>(e, lw, lr)
        y = MatMul(f, square)"""
    constants = {"lw": noise(1, 16, 6) / 4, "lr": noise(1, 16, 4), "square": noise(4, 4), "shape": np.array([24, 1, 6])}
    source = model_of(body, **constants)
    quantization.quantize_dynamic(saved(tmp_path, source), tmp_path / "dynamic.onnx", **options)
    model = onnx.load(tmp_path / "dynamic.onnx")
    assert {"ConvInteger", "MatMulInteger", "DynamicQuantizeLSTM"} <= {node.op_type for node in model.graph.node}
    G = imported(model)
    assert not G.nodes(QuantizeParameters)
    assert 0 < distance(G, source) < 0.03  # the weights are rounded


@pytest.mark.parametrize(
    ("body", "y", "cause"),
    [
        ("q, k, n = DynamicQuantizeLinear(x) y = Cast<to=1>(q)", "float", "DynamicQuantizeLinear: it may only feed"),
        ("k = ReduceMax<keepdims=0>(x) y = QuantizeLinear(x, k)", "uint8", "QuantizeLinear: the scale must be const"),
        ("y = QuantizeLinear(x, zero)", "uint8", "QuantizeLinear: scales must be positive"),
        ("q = QuantizeLinear<output_dtype=4>(x, one) y = Cast<to=1>(q)", "float", "Cast: uint16"),
    ],
)
def test_refusals(body, y, cause):
    with pytest.raises(NNToolError, match=cause):
        imported(model_of(body, y=y))


@pytest.mark.parametrize(
    ("kind", "bits", "zero_point"), [("INT4", 4, 0), ("UINT4", 4, 8), ("UINT4", 4, 3), ("INT2", 2, 0)]
)
def test_weights_of_few_bits_are_imported_as_small_integers(kind, bits, zero_point):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    low = 0 if zero_point else -(2 ** (bits - 1))
    steps = np.random.default_rng(0).integers(low, low + 2**bits, (5, 4, 3, 3))
    body = """a = QuantizeLinear(x, s) e = DequantizeLinear(a, s) f = DequantizeLinear<axis=0>(q, scales, zeros)
        g = Conv(e, f) h = QuantizeLinear(g, s) y = DequantizeLinear(h, s)"""
    constants = {"q": steps.astype(dtype), "zeros": np.full(5, zero_point).astype(dtype), "s": np.float32(0.02)}
    model = parsed(f"(float{list(IMAGE)} x) => (float[] y) {{ {body} }}", 25, scales=noise(5) / 99 + 0.03, **constants)
    del model.opset_import[1:]
    G = imported(model)
    (layer,) = G.nodes(FilterParameters)
    np.testing.assert_array_equal(G.in_edges(layer)[1].from_node.value, (steps - zero_point).transpose(0, 2, 3, 1))
    assert distance(G, model) < 0.0201
