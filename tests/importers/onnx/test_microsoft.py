"""The operators that onnxruntime's optimizers and quantizers write, against onnxruntime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from nntool.errors import NNToolError
from nntool.graph.execution import run_graph
from nntool.graph.ops import Conv2DParameters
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed

RNG = np.random.default_rng(0)
INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def codes(*shape, high=256, dtype=np.uint8):
    return RNG.integers(0, high, shape).astype(dtype)


INPUTS = {
    **{name: normal(2, 3, 8) for name in ("x", "skip", "other")},
    **{"image": normal(1, 2, 4, 4), "residual": normal(1, 3, 2, 2), "rows": normal(3, 8), "wide": normal(2, 40)},
    **{"cube": normal(2, 2, 2, 2), "past": normal(2, 2, 2, 2, 4), "heads": normal(2, 2, 3, 4)},
    **{"ids": codes(2, 3, high=5, dtype=np.int32), "mask": np.int32([[1, 1, 0], [1, 0, 0]]), "ends": np.int32([2, 3])},
    **{"spans": np.int32([3, 2, 1, 0]), "square": np.int32([np.tri(3), np.eye(3)]), "start": np.int64([1])},
    **{"places": np.int64([[4, 0, 2], [1, 2, 3]]), "pixels": codes(1, 4, 4, 2), "flags": codes(1, 4, 4, 2) > 127},
}
CONSTANTS = {
    **{name: normal(8) for name in ("gamma", "beta", "bias")},
    **{name: normal(5, 8) for name in ("words", "positions", "segments")},
    **{"filters": normal(3, 2, 3, 3), "offsets": normal(3), "matrix": normal(8, 3), "scores": normal(1, 2, 3, 3)},
    **{"qkv": normal(8, 24) / 3, "qkv_bias": normal(24), "cos": normal(5, 2), "sin": normal(5, 2)},
    **{"b2": codes(3, 3, 4), "b4": codes(3, 3, 8), "b8": codes(3, 3, 16), "scales": normal(3, 3)},
    **{"z2": codes(3, 1), "z4": codes(3, 2), "z8": codes(3, 3), "real_zeros": normal(3, 3), "flat": codes(60)},
    **{"table": codes(5, 16), "table_scales": normal(5, 2), "table_zeros": codes(5, 1), "maxima": normal(8) ** 2},
    **{"nibbles": (codes(5, 32, high=16, dtype=np.int8) - 8).astype(INT4), "nibble_zeros": np.ones((5, 2), INT4)},
    **{"q": codes(8, 3), "q_scales": normal(3) ** 2 / 99, "q_zeros": codes(3), "q_qkv": codes(8, 24)},
    **{"s": np.float32(0.01), "z": np.uint8(120), "big": np.float32(0.05), "q_filters": codes(3, 2, 3, 3)},
    **{"q_words": codes(5, 8), "q_positions": codes(5, 8), "q_gamma": codes(8), "q_beta": codes(8)},
}
BLOCKS = "K = 40, N = 3, block_size = 16"


def model_of(body):
    """`ms.` is the domain. The tensors above are there if they are named, and the outputs are y, y1 and so on."""
    words = dict.fromkeys(re.findall(r"\w+", body := body.replace("ms.", "com.microsoft.")))
    outputs = ", ".join(word for word in words if re.fullmatch(r"y\d?", word))
    model = parsed(f"() => ({outputs}) {{ {body} }}", 13, **{k: v for k, v in CONSTANTS.items() if k in words})
    model.opset_import.add(domain="com.microsoft", version=1)
    inputs = {name: value for name, value in INPUTS.items() if name in words}
    for name, value in inputs.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, value.shape))
    return model, list(inputs.values())


def pairs(body):
    model, inputs = model_of(body)
    return zip(run_graph(imported(model), inputs), by_onnxruntime(model, inputs), strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "y = ms.Gelu(x) y1 = ms.BiasGelu(x, bias) y2 = ms.FastGelu(x) y3 = ms.FastGelu(x, bias)",
        "y = ms.QuickGelu(x) y1 = ms.QuickGelu <alpha = 1.0> (x)",
        'y = ms.FusedConv <activation = "Relu"> (image, filters, offsets, residual)',
        'y = ms.FusedConv <activation = "Clip", activation_params = [-1.0, 2.0], pads = [1, 0, 1, 0]> (image, filters)',
        'y = ms.FusedConv <activation = "HardSigmoid", activation_params = [0.1, 0.4]> (image, filters, offsets)',
        'y = ms.FusedConv <activation = "LeakyRelu", activation_params = [0.3]> (image, filters)',
        'y = ms.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2, alpha = 3.0> (rows, matrix, offsets)',
        'y = ms.FusedGemm <activation = "Selu", activation_alpha = 2.0, activation_gamma = 3.0> (rows, matrix)',
        'y = ms.FusedGemm <activation = "Tanh", transB = 1, beta = 0.5> (rows, rows, offsets)',
        "y = ms.FusedMatMul <alpha = 0.5, transB = 1> (x, skip) y1 = ms.TransposeMatMul <transA = 1> (x, skip)",
        "y = ms.FusedMatMul <transBatchA = 1, transA = 1> (cube, cube)",
        "y = ms.FusedMatMul <transBatchB = 1> (cube, cube)",
        "y = SimplifiedLayerNormalization <epsilon = 0.1> (x, gamma)",
        'y, "", "", y1 = ms.SkipLayerNormalization(x, skip, gamma, beta, bias)',
        'y, "", "", y1 = ms.SkipSimplifiedLayerNormalization <epsilon = 0.1> (x, skip, gamma, bias)',
        "y, y1, y2 = ms.EmbedLayerNormalization(ids, mask, words, positions, segments, gamma, beta, mask)",
        'y, y1 = ms.EmbedLayerNormalization(ids, "", words, positions, "", gamma, beta, "", mask)',
        'y, y1 = ms.QEmbedLayerNormalization(ids, "", q_words, q_positions, "", q_gamma, q_beta, mask, '
        's, big, "", s, big, z, z, "", z, z)',
        *(
            f"y = ms.Attention <num_heads = 2> (x, qkv, qkv_bias, {mask})"
            for mask in ("mask", "ends", "spans", "square", 'mask, "", scores')
        ),
        "y = ms.Attention <num_heads = 2, qkv_hidden_sizes = [6, 6, 12], scale = 0.2> (x, qkv, qkv_bias)",
        'y, y1 = ms.Attention <num_heads = 2, unidirectional = 1> (x, qkv, qkv_bias, "", past)',
        "y = ms.MultiHeadAttention <num_heads = 2> (x, skip, other, qkv_bias, mask, scores)",
        "y = ms.MultiHeadAttention <num_heads = 2> (x, heads, heads, qkv_bias)",
        "y, y1, y2 = ms.MultiHeadAttention <num_heads = 2, unidirectional = 1> "
        '(x, skip, other, "", "", "", heads, heads)',
        "y = ms.RotaryEmbedding(x, places, cos, sin)",
        "y = ms.RotaryEmbedding <interleaved = 1> (heads, start, cos, sin)",
        "y = ms.RotaryEmbedding <num_heads = 1, rotary_embedding_dim = 4> (x, places, cos, sin)",
        *(f"y = ms.MatMulNBits <{BLOCKS}, bits = {bits}> (wide, b{bits}, scales)" for bits in (2, 4, 8)),
        *(f"y = ms.MatMulNBits <{BLOCKS}, bits = {bits}> (wide, b{bits}, scales, z{bits})" for bits in (2, 4, 8)),
        f'y = ms.MatMulNBits <{BLOCKS}, bits = 4> (wide, b4, scales, real_zeros, "", offsets)',
        *(f"y = ms.MatMulBnb4 <{BLOCKS}, quant_type = {kind}> (wide, flat, maxima)" for kind in (0, 1)),
        *(
            f"y = ms.GatherBlockQuantized <block_size = 16> ({data}, ids, table_scales{zeros})"
            for data, own in (("table", "table_zeros"), ("nibbles", "nibble_zeros"))
            for zeros in ("", f", {own}")
        ),
        "y = ms.NhwcMaxPool <kernel_shape = [2, 3]> (pixels)",
    ],
)
def test_an_operator_equals_onnxruntime(body):
    for found, wanted in pairs(body):
        np.testing.assert_allclose(found, wanted, 2e-5, 2e-5, strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "y = ms.QLinearConv <channels_last = 1> (pixels, s, z, q_filters, s, z, big, z)",
        "y = ms.QLinearAveragePool <channels_last = 1, kernel_shape = [2, 3]> (pixels, s, z, s, z)",
        "y = ms.QLinearGlobalAveragePool <channels_last = 1> (pixels, s, z, s, z)",
        "y = ms.QLinearWhere(flags, pixels, s, z, pixels, big, z, big, z)",
    ],
)
def test_a_quantized_operator_is_within_a_step(body):
    for found, wanted in pairs(body):
        np.testing.assert_allclose(found.astype(int), wanted.astype(int), atol=1, strict=True)


@pytest.mark.parametrize(
    "node",
    [
        "ms.DynamicQuantizeMatMul(x, q, q_scales, q_zeros, offsets)",
        "ms.MatMulIntegerToFloat(steps, q, step, q_scales, zero, q_zeros, offsets)",
        "ms.MatMulIntegerToFloat(steps, q, q_scales, step, zero, q_zeros)",
        "ms.QAttention <num_heads = 2> (steps, q_qkv, qkv_bias, step, s, mask, zero, z)",
    ],
)
def test_dynamic_quantization_becomes_float(node):
    model, inputs = model_of(f"steps, step, zero = DynamicQuantizeLinear(x) y = {node}")
    inputs[0] = (np.rint(np.clip(inputs[0] * 64, -127, 127)) / 64).astype(np.float32)
    inputs[0].flat[:2] = -2, 127 / 64  # onnxruntime then rounds nothing
    np.testing.assert_allclose(run_graph(imported(model), inputs)[0], by_onnxruntime(model, inputs)[0], 2e-5, 2e-5)


def test_a_file_that_onnxruntime_saved_has_the_layers_of_the_original(tmp_path):
    model, inputs = model_of("c = Conv(image, filters, offsets) r = Relu(c) g = Sigmoid(r) y = Mul(r, g)")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.intra_op_num_threads = str(tmp_path / "saved.onnx"), 1
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    saved = onnx.load(options.optimized_model_filepath)
    assert [node.op_type for node in saved.graph.node] == ["FusedConv", "QuickGelu"]
    before, after = imported(model), imported(saved)
    assert sorted(node.op_name for node in before.nodes()) == sorted(node.op_name for node in after.nodes())
    np.testing.assert_array_equal(run_graph(before, inputs), run_graph(after, inputs))


def test_channels_last_layers_stay_integer_and_need_no_transpose():
    conv = "ms.QLinearConv <channels_last = 1, pads = [1, 1, 1, 1]> (p, s, z, q_filters, s, z, big, z)"
    pool = "ms.NhwcMaxPool <kernel_shape = [2, 2]> (i)"
    G = imported(model_of(f"f = DequantizeLinear(pixels, s, z) i = QuantizeLinear(f, s, z) p = {pool} y = {conv}")[0])
    assert not any(node.out_qs[0].is_float or node.op_name == "transpose" for node in G.nodes())
    assert len(G.nodes(Conv2DParameters)) == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = ms.Attention <num_heads = 2, do_rotary = 1> (x, qkv, qkv_bias)", "do_rotary=1 is not supported"),
        ("y = ms.Attention(x, qkv, qkv_bias)", "lacks an attribute"),
        ("y = ms.MultiHeadAttention <num_heads = 2> (past)", "must not be packed"),
        ('y = ms.FusedConv <activation = "Cast"> (image, filters)', "activation=Cast is not supported"),
        (f"y = ms.MatMulNBits <{BLOCKS}, bits = 3> (wide, b4, scales)", "bits=3 is not supported"),
        (f"y = ms.MatMulNBits <{BLOCKS}> (wide, scales, scales)", "should be uint8, not float32"),
    ],
)
def test_what_is_not_covered_is_refused_with_its_cause(body, cause):
    with pytest.raises(NNToolError, match=cause):
        imported(model_of(body)[0])
