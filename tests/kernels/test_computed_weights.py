"""Filters whose weights or biases are computed at run time, against LiteRT's reference kernels."""

import numpy as np
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.exporters import export_tflite
from nntool.graph import ops
from nntool.graph.execution import run_graph
from nntool.kernels.correlation.kernel import Correlation
from nntool.kernels.direct.kernel import Direct
from nntool.kernels.matmul.patches import PatchProduct
from nntool.kernels.planar.computed import PlanarPacking
from nntool.quantization.dequantize import float_twin
from tests.compiling import assert_exact, graph_of, kernels_of
from tests.exporters.support import check_round_trip
from tests.graph.ops.test_variables import Program
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant
from tests.runners.tools import needs_for


def layer(b, opcode, image, weights, dtype="int8", bias="constant", scale=None, **options):
    """Adds a filter that reads its weights, and a bias that is "computed", from inputs of the model."""
    ends, rng = np.iinfo("int8" if dtype == "float32" else dtype), b.rng
    free, is_dense = dtype in ("int8", "uint8"), opcode == "FULLY_CONNECTED"
    zero_points = rng.integers(ends.min, ends.max + 1, 3) * [free, dtype == "uint8" or (free and is_dense), free]
    x = b.input(image, dtype, 1 / 16, int(zero_points[0]))
    w = b.input(weights, "int8" if dtype == "int16" and not is_dense else dtype, 1 / 64, int(zero_points[1]))
    channels = weights[-1 if opcode == "DEPTHWISE_CONV_2D" else 0]
    bias_type = {"int16": "int64", "float32": "float32"}.get(dtype, "int32")
    biases = {
        "constant": lambda: constant(rng.integers(-9999, 9999, channels), bias_type, 2**-10 if free else None),
        "computed": lambda: b.input([channels], bias_type, 2**-10),
        None: lambda: None,
    }[bias]()
    if biases and dtype == "int16":
        biases.scale = 2**-10
    reach = np.sqrt(np.prod(weights) / channels) * (256 if w.dtype == "int16" else 1)
    inputs = [options.pop("shape"), w, x, biases] if opcode == "TRANSPOSE_CONV" else [x, w, biases]
    scale = scale or reach * rng.uniform(0.1, 0.4)
    return b.op(opcode, inputs, dtype, scale, int(zero_points[2]), **options)


def samples(b, count=3):
    """The last sample has only extremes."""
    inputs = []
    for tensor in b.inputs:
        ends = np.iinfo(tensor.dtype if tensor.dtype in ("int8", "uint8") else "int16")
        values = b.rng.integers(ends.min, ends.max + 1, (count, *tensor.shape))
        values[-1] = b.rng.choice([ends.min, ends.max], tensor.shape)
        inputs.append((values / 2**15 if tensor.dtype == "float32" else values).astype(tensor.dtype))
    return inputs


def every_kind(b, dtype):
    strided = {"stride": (2, 3), "activation": "RELU"}
    return [
        layer(b, "FULLY_CONNECTED", [9, 22], [13, 22], dtype),
        layer(b, "FULLY_CONNECTED", [2, 9, 2], [9, 2], dtype, None, 2**-3, keep_num_dims=True),  # ties
        layer(b, "FULLY_CONNECTED", [1, 71], [5, 71], dtype, "computed"),
        layer(b, "CONV_2D", [2, 7, 6, 5], [9, 3, 3, 5], dtype, "computed", dilation=(2, 1)),
        layer(b, "CONV_2D", [1, 9, 14, 6], [8, 2, 3, 3], dtype, **strided),
        layer(b, "DEPTHWISE_CONV_2D", [1, 9, 10, 9], [1, 4, 5, 9], dtype, padding="VALID", depth_multiplier=1),
        layer(
            b, "DEPTHWISE_CONV_2D", [2, 7, 17, 3], [1, 3, 2, 6], dtype, dilation=(2, 2), depth_multiplier=2, **strided
        ),
        layer(b, "TRANSPOSE_CONV", [1, 4, 5, 6], [7, 3, 2, 6], dtype, shape=[1, 7, 15, 7], **strided),
    ]


@pytest.mark.parametrize(
    ("target", "budgets"),
    [("host", {"l1": 1200}), ("gap8", {}), pytest.param("rvv", {}, marks=needs_for("rvv"))],
)
def test_int8_filters_are_exact_on_the_fast_kernels(target, budgets):
    b = ModelBuilder()
    outputs = every_kind(b, "int8")
    for zero_point in (0, 255):  # weights of nine bits
        outputs.append(layer(b, "DEPTHWISE_CONV_2D", [1, 8, 8, 8], [1, 3, 3, 8], "uint8", depth_multiplier=1))
        b.inputs[-1].zero_point = zero_point
    plan = assert_exact(b.build(outputs), samples(b), target, **budgets)
    depthwise = {Correlation} if target == "rvv" else {Correlation, PlanarPacking}
    assert {type(kernel) for kernel in kernels_of(plan)} >= {PatchProduct, Direct, *depthwise}


def test_int16_filters_are_exact():
    b = ModelBuilder()
    assert_exact(b.build(every_kind(b, "int16")[:4]), samples(b), "host", l1=600)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
def test_filters_run_and_export_as_litert_runs_them(dtype):
    b = ModelBuilder()
    model, inputs = b.build(every_kind(b, dtype)), samples(b)
    exported = litert.run_samples(check_round_trip(model, inputs), inputs)
    for found, expected in zip(exported, litert.run_samples(model, inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-6)


def test_a_zero_point_that_litert_leaves_out_is_left_out_with_a_warning():
    b = ModelBuilder()
    y = layer(b, "DEPTHWISE_CONV_2D", [1, 5, 5, 4], [1, 3, 3, 4], depth_multiplier=1)
    b.inputs[1].zero_point = -11
    model, inputs = b.build([y]), [values[0] for values in samples(b)]
    with pytest.warns(UserWarning, match="zero point -11, which LiteRT leaves out"):
        G = graph_of(model)
    np.testing.assert_array_equal(run_graph(G, inputs)[0], litert.run(model, inputs)[0])


def test_float_filters_take_calibration_and_are_stored(tmp_path):
    b = ModelBuilder()
    outputs = every_kind(b, "float32")
    for operator in b.operators:
        if (bias := operator.inputs[-1]) and bias.value is not None:
            bias.value /= 9999
    (path := tmp_path / "model.tflite").write_bytes(model := b.build(outputs))
    G, inputs = NNGraph.load_graph(path), samples(b, 4)
    G.quantize(G.collect_statistics(list(zip(*inputs, strict=True))))
    G.write_graph_state(tmp_path / "state.json")
    G = NNGraph.read_graph_state(tmp_path / "state.json")
    assert {node.in_qs[1].dtype.name for node in G.nodes(ops.FilterParameters)} == {"int8"}
    assert {node.weight_zero_point for node in G.nodes(ops.Conv2DParameters) if node.is_depthwise} == {0}
    for found, expected in zip(G.run(inputs, on="python").outputs, litert.run_samples(model, inputs), strict=True):
        assert np.abs(found - expected).max() < 0.03 * np.ptp(expected)


def test_weights_in_a_variable_are_calibrated_for_all_that_it_holds(tmp_path):
    b = Program()
    x, new = b.input([2, 8], "float32"), b.input([6, 8], "float32")
    weights = b.variable(constant(b.rng.normal(0, 0.01, new.shape), "float32", None))
    outputs = b.add("FULLY_CONNECTED", [x, b.read(weights), None], [Tensor((2, 6), "float32")])
    b.assign(weights, new)
    (path := tmp_path / "model.tflite").write_bytes(model := b.build(outputs))
    G, inputs = NNGraph.load_graph(path), [b.rng.normal(size=(6, *y.shape)).astype(np.float32) for y in b.inputs]
    G.quantize(G.collect_statistics(list(zip(*inputs, strict=True)), keep_state=True))
    assert [node.in_qs[1].dtype.name for node in G.nodes(ops.FcParameters)] == ["int8"]
    (found,), (expected,) = G.run(inputs, on="python", keep_state=True).outputs, litert.run_samples(model, inputs)
    assert np.abs(found - expected).max() < 0.03 * np.ptp(expected)


def test_a_computed_integer_bias_has_a_float_form():
    b = ModelBuilder()
    G = graph_of(b.build([layer(b, "FULLY_CONNECTED", [4, 9], [5, 9], bias="computed", scale=8)]))
    x, w, bias = (values[0] for values in samples(b))
    x_q, w_q, _ = (node.out_qs[0] for node in G.input_nodes())
    x, w = x_q.dequantize(x), w_q.dequantize(w)
    np.testing.assert_allclose(run_graph(float_twin(G), [x, w, bias])[0], x @ w.T + bias / 2**10, atol=1e-3)


def test_a_convolution_with_int16_weights_is_not_exported():
    b = ModelBuilder()
    y = layer(b, "CONV_2D", [1, 3, 3, 2], [2, 2, 2, 2], "int16")
    b.inputs[1].dtype = "int16"
    with pytest.raises(NNToolError, match="LiteRT has no CONV_2D with int16 weights"):
        export_tflite(graph_of(b.build([y])))


ONNX_LAYERS = {
    "Conv<pads=[1,0,2,1], strides=[2,1], group=2>": ((1, 4, 6, 7), (6, 2, 3, 2), 6),
    "Conv<group=4>": ((1, 4, 6, 7), (4, 1, 3, 3), 4),
    "Conv<dilations=[2]>": ((2, 3, 9), (5, 3, 3), 5),
    "Conv<strides=[1,1]>": ((1, 3, 4, 4), (5, 3, 1, 1), 5),
    "Conv<pads=[1,1,1,1,1,1]>": ((1, 2, 3, 4, 4), (3, 2, 3, 2, 3), 3),
    "ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>": ((1, 4, 3, 5), (4, 3, 3, 3), 3),
    "ConvTranspose<strides=[3], group=2>": ((1, 4, 5), (4, 3, 2), 6),
    "Gemm<transB=0>": ((5, 7), (7, 3), 3),
}


def declared(name, shape, kind="float"):
    return f"{kind}[{','.join(map(str, shape))}] {name}"


@pytest.mark.parametrize(("operator", "shapes"), ONNX_LAYERS.items())
def test_onnx_layers_in_float_and_between_conversions(operator, shapes):
    rng, (image, weights, channels) = np.random.default_rng(0), shapes
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in (image, weights, [channels])]
    given, result = f"{declared('x', image)}, {declared('w', weights)}", declared("y", "?" * len(image))
    model = parsed(f"({given}, float[{channels}] b) => ({result}) {{ y = {operator}(x, w, b) }}")
    np.testing.assert_allclose(run_graph(imported(model), inputs)[0], by_onnxruntime(model, inputs)[0], atol=1e-5)

    rounded = "{0}_q = QuantizeLinear({1}, {2}, z) {0} = DequantizeLinear({0}_q, {2}, z)".format
    body = f"{rounded('a', 'x', 's')} {rounded('v', 'w', 's')} t = {operator}(a, v, b) {rounded('y', 't', 'step')}"
    constants = {"b": inputs[2], "s": np.float32(0.03), "step": np.float32(0.11), "z": np.uint8(120)}
    G = imported(model := parsed(f"({given}) => ({result}) {{ {body} }}", **constants))
    assert {node.in_qs[1].dtype.name for node in G.nodes(ops.FilterParameters)} == {"int8"}
    np.testing.assert_allclose(run_graph(G, inputs[:2])[0], by_onnxruntime(model, inputs[:2])[0], atol=0.111)


@pytest.mark.filterwarnings("ignore:.*stay in float")
@pytest.mark.parametrize("has_computed_bias", [False, True])
def test_qlinear_conv(has_computed_bias):
    rng = np.random.default_rng(0)
    inputs = [rng.integers(0, 256, shape, np.uint8) for shape in ((1, 2, 5, 5), (3, 2, 3, 3))]
    bias, given = rng.integers(-9999, 9999, 3, np.int32), "uint8[1,2,5,5] x, uint8[3,2,3,3] w"
    constants = {"s": np.float32(0.03), "step": np.float32(0.7), "z": np.uint8(120)}
    if has_computed_bias:
        given, inputs = f"{given}, int32[3] b", [*inputs, bias]
    else:
        constants["b"] = bias
    model = parsed(f"({given}) => (uint8[1,3,3,3] y) {{ y = QLinearConv(x, s, z, w, s, z, step, z, b) }}", **constants)
    np.testing.assert_allclose(
        run_graph(imported(model), inputs)[0], by_onnxruntime(model, inputs)[0].astype(int), atol=1
    )
