"""Old opsets, other float types, and sparse and blockwise weights."""

import numpy as np
import onnx
import pytest

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.importers import load_model
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved

HALF, BFLOAT, INT4, UINT4, FLOAT8 = map(onnx.helper.tensor_dtype_to_np_dtype, (10, 16, 22, 21, 17))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


X = normal(2, 3, 4, 5)
STATISTICS = {"s": normal(3), "b": normal(3) + 1, "m": normal(3) - 1, "v": normal(3) ** 2}
STATISTICS |= {name * 2: normal(3, 4, 5) ** 2 + number for number, name in enumerate("sbmv")}


@pytest.mark.parametrize(
    "node",
    [
        "Upsample <scales = [1.0, 1.0, 2.0, 3.0]> (x)",
        'Upsample <mode = "linear", scales = [1.0, 1.0, 1.5, 2.0]> (x)',
        "BatchNormalization <spatial = 1> (x, s, b, m, v)",
        "BatchNormalization <spatial = 0> (x, ss, bb, mm, vv)",
        "ImageScaler <scale = 0.5, bias = [1.0, 2.0, 3.0]> (x)",
        "Affine <alpha = 2.0, beta = -1.0> (x)",
        "Scale <scale = 3.0> (x)",
        "ScaledTanh <alpha = 2.0, beta = 0.5> (x)",
        "ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)",
        "ThresholdedRelu <alpha = 0.3> (x)",
        "Crop <border = [1, 0, 2, 1]> (x)",
        "Crop <border = [2, 1, 0, 0], scale = [2, 3]> (x)",
        "DynamicSlice (x, one, three, three)",
        "MeanVarianceNormalization (x)",
        "MeanVarianceNormalization <across_channels = 1> (x)",
        "MeanVarianceNormalization <normalize_variance = 0> (x)",
        "LayerNormalization <axis = 1> (x, ss, bb)",
        "MaxPool <kernel_shape = [2, 2]> (x)",
        "Softmax (x)",
    ],
)
def test_the_operators_of_opsets_7_and_8(node):
    model = parsed(f"(float[2,3,4,5] x) => (y) {{ y = {node} }}", 7, one=[1], three=[3], **STATISTICS)
    np.testing.assert_allclose(run_graph(imported(model), [X])[0], by_onnxruntime(model, [X])[0], 1e-5, 1e-5)


def test_constant_fill_as_pytorch_writes_it_for_opset_8():
    text = "{ s = Shape(x) c = ConstantFill <input_as_shape = 1, value = 2.0> (s) y = Add(x, c) }"
    np.testing.assert_array_equal(run_graph(imported(parsed(f"(float[2,3,4,5] x) => (y) {text}", 8)), [X])[0], X + 2)


@pytest.mark.parametrize(("name", "dtype"), [("float16", HALF), ("bfloat16", BFLOAT), ("double", np.dtype(float))])
def test_other_floats_become_float32_at_the_interface_and_the_user_is_told(name, dtype):
    weights, x = normal(5, 5).astype(dtype), X.astype(dtype).astype(np.float32)
    body = "{ a = MatMul(x, w) b = MatMul(a, w) y = Tanh(b) c = ReduceMean <keepdims = 0> (w) }"
    with pytest.warns(UserWarning, match=rf"float32, so that is the type of x \({dtype}\), y \({dtype}\)"):
        G = imported(parsed(f"({name}[2,3,4,5] x) => ({name}[2,3,4,5] y, {name} c) {body}", w=weights))
    assert {node.out_qs[0].dtype.name for node in G.nodes()} == {"float32"}
    exact = weights.astype(float)
    for found, wanted in zip(run_graph(G, [x]), (np.tanh(x @ exact @ exact), exact.mean()), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("number", "dtype"), [(10, np.float16), (11, np.float64)])
def test_a_mask_of_the_lowest_number_hides_keys_inside_a_float32_model(number, dtype):
    body = f"h = Cast <to = {number}> (x) k = Cast <to = {number}> (hide) m = Mul(k, low) s = Add(h, m) p = Softmax(s)"
    text = f"(float[4] x, int32[4] hide) => (float[4] y) {{ {body} y = Cast <to = 1> (p) }}"
    G = imported(parsed(text, low=np.finfo(dtype).min))
    np.testing.assert_array_equal(run_graph(G, [np.float32([1, 9, 1, 9]), np.int32([0, 1, 0, 1])])[0], [0.5, 0, 0.5, 0])


@pytest.mark.parametrize(
    "masking",
    [
        "f = Cast <to = 1> (mask) h = Sub(one, f) m = Mul(h, low) s = Add(a, m)",
        "b = Cast <to = 9> (mask) m = Where(b, zero, low) u = Unsqueeze(m, axes) s = Add(a, u)",
        "b = Cast <to = 9> (mask) s = Where(b, a, low)",
    ],
)
def test_a_quantized_mask_hides_keys_although_no_calibration_sample_did(masking, tmp_path):
    text = f"(float[1,4] x, int32[4] mask) => (y) {{ a = Tanh(x) {masking} y = Softmax(s) }}"
    numbers = {"zero": np.float32(0), "one": np.float32(1), "low": np.float32(-65504)}
    G = NNGraph.load_graph(saved(tmp_path, parsed(text, axes=[0], **numbers)))
    G.quantize(G.collect_statistics([x, np.ones(4, np.int32)] for x in normal(8, 1, 4)))
    result = G.run([np.float32([[1, 2, 1, 2]]), np.int32([1, 0, 1, 0])], on="python")
    np.testing.assert_allclose(np.ravel(result.outputs[0]), [0.5, 0, 0.5, 0], atol=1 / 256)


def test_constants_are_still_worked_out_in_float64():
    text = "(int64[1] x) => (y) { d = Cast <to = 11> (big) e = Add(d, one) i = Cast <to = 7> (e) y = Add(x, i) }"
    assert run_graph(imported(parsed(text, big=[2**30], one=1.0)), [np.int64([0])])[0] == 2**30 + 1


@pytest.mark.parametrize("places", [[1, 7], [[0, 1], [3, 1]]])
def test_a_sparse_initializer(places):
    model, dense = parsed("(float[2,3,4,5] x) => (y) { y = MatMul(x, w) }"), np.zeros((5, 2), np.float32)
    values, indices = onnx.numpy_helper.from_array(np.float16([2, -3]), "w"), np.int64(places)
    model.graph.sparse_initializer.add(values=values, indices=onnx.numpy_helper.from_array(indices), dims=[5, 2])
    dense[[0, 3], 1] = 2, -3
    np.testing.assert_allclose(run_graph(imported(model), [X])[0], X @ dense, atol=1e-6)


@pytest.mark.parametrize("dtype", [INT4, UINT4, np.int8, FLOAT8])
def test_blocks_whose_scales_are_negative_or_zero(dtype):
    steps, scales = np.arange(10).reshape(5, 2) % 8, np.float16([[0.5, -2], [0, 1], [-0.25, 3]])
    body = "{ h = DequantizeLinear <axis = 0, block_size = 2> (q, s) w = Cast <to = 1> (h) y = MatMul(x, w) }"
    G = imported(parsed(f"(float[2,3,4,5] x) => (y) {body}", 21, q=steps.astype(dtype), s=scales))
    np.testing.assert_allclose(run_graph(G, [X])[0], X @ (steps * scales[[0, 0, 1, 1, 2]]), atol=1e-5)


def test_files_for_one_processor_or_runtime_are_refused_with_what_to_do(tmp_path):
    with pytest.raises(
        NNToolError, match=r"one processor, as in com.microsoft.nchwc.ReorderInput.*ORT_ENABLE_EXTENDED"
    ):
        imported(parsed("(float[1,8,2,2] x) => (y) { y = com.microsoft.nchwc.ReorderInput(x) }"))
    (path := tmp_path / "model.ort").write_bytes(b"\x14\0\0\0ORTM" + bytes(20))
    with pytest.raises(NNToolError, match=r"\.ort format; give the \.onnx file"):
        load_model(path)
