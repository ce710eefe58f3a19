"""Convolutions and pools of three sides, against LiteRT and onnxruntime."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph import ops
from nntool.graph.execution import run_graph
from tests.compiling import graph_of
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed, saved
from tests.models import litert
from tests.models.builder import ModelBuilder, Tensor, constant


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def test_tflite_convolutions():
    b, outputs = ModelBuilder(), []
    for is_transposed in (False, True) * 8:
        taps, strides, dilations = b.rng.integers(1, [[4], [4], [3]], (3, 3))
        sizes, padding = b.rng.integers(5, 8, 3), b.rng.choice(["SAME", "VALID"])
        options = {f"stride_{side}": step for side, step in zip("dhw", strides, strict=True)}
        options |= {f"dilation_{side}_factor": gap for side, gap in zip("dhw", dilations, strict=True)}
        options |= {"padding": padding, "activation": b.rng.choice(["NONE", "RELU6"]), "table": "Conv3D"}
        weights, bias = (constant(normal(b.rng, *shape), "float32") for shape in ((*taps, 3, 3), [3]))
        small = -(-(sizes - (taps - 1) * dilations * (padding == "VALID")) // strides)
        x = b.input([2, *(small if is_transposed else sizes), 3], "float32")
        inputs = [[2, *sizes, 3], weights, x, bias] if is_transposed else [x, weights, bias]
        outputs += b.add("CONV_3D" + "_TRANSPOSE" * is_transposed, inputs, [Tensor((), "float32")], **options)
    model, inputs = b.build(outputs), [normal(b.rng, *tensor.shape) for tensor in b.inputs]
    for found, expected in zip(run_graph(graph_of(model), inputs), litert.run(model, inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-5, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_onnx_convolutions(seed):
    rng, kind, groups = np.random.default_rng(seed), ("Conv", "ConvTranspose")[seed % 2], (1, 2, 4)[seed % 3]
    taps, strides, dilations = rng.integers(1, [[4], [4], [3]], (3, 3))
    pads = rng.integers(0, 3, 6)
    if seed % 8 == 0:  # along the depth alone
        taps[1:], strides[1:], dilations[1:], pads[[1, 2, 4, 5]] = 1, 1, 1, 0
    options = f"strides={strides.tolist()}, dilations={dilations.tolist()}, pads={pads.tolist()}, group={groups}"
    options += f", output_padding={rng.integers(0, strides).tolist()}" * (kind == "ConvTranspose")
    graph = f"(float[2,4,5,6,7] x) => (float[?,?,?,?,?] y) {{ y = {kind}<{options}>(x, w, b) }}"
    model, x = parsed(graph, w=normal(rng, 4, 4 // groups, *taps), b=normal(rng, 4)), normal(rng, 2, 4, 5, 6, 7)
    np.testing.assert_allclose(
        run_graph(imported(model), [x])[0], by_onnxruntime(model, [x])[0], atol=2e-5, strict=True
    )


def flex_pool(name, **attributes):
    """A model of one pool, whose options hold a NodeDef as TensorFlow's converter writes it."""

    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    node = field(2, name.encode()) + field(5, field(1, b"T") + field(2, b"\x30\x01"))
    for key, value in attributes.items():
        content = field(2, value.encode()) if isinstance(value, str) else field(1, field(3, bytes(value)))
        node += field(5, field(1, key.encode()) + field(2, content))
    b, options = ModelBuilder(), bytes(flexbuffers.Dumps([name, node.decode()]))
    x = b.input([1, 5, 6, 7, 2], "float32")
    return b.build(b.add(f"Flex{name}", [x], [Tensor((1, 3, 6, 3, 2), "float32")], custom_options=options))


@pytest.mark.parametrize(("name", "kind"), [("MaxPool3D", "MaxPool"), ("AvgPool3D", "AveragePool")])
def test_flex_pools(name, kind):
    G = graph_of(flex_pool(name, ksize=[1, 3, 2, 3, 1], strides=[1, 2, 1, 3, 1], padding="SAME", data_format="NDHWC"))
    pool = f'{kind}<kernel_shape=[3,2,3], strides=[2,1,3], auto_pad="SAME_UPPER">'
    model = parsed(f"(float[1,2,5,6,7] x) => (float[?,?,?,?,?] y) {{ y = {pool}(x) }}")
    x = normal(np.random.default_rng(0), 1, 2, 5, 6, 7)
    (found,) = run_graph(G, [np.moveaxis(x, 1, -1)])
    np.testing.assert_allclose(np.moveaxis(found, -1, 1), by_onnxruntime(model, [x])[0], atol=1e-6)


def test_a_pool_over_channels_is_refused():
    with pytest.raises(NNToolError, match="pool neither the batch nor the channels"):
        graph_of(flex_pool("MaxPool3D", ksize=[1, 1, 1, 1, 2], strides=[1] * 5, padding="VALID"))


def test_a_calibrated_network_has_only_int8_layers_of_two_sides(tmp_path):
    rng = np.random.default_rng(0)
    graph = """(float[1,4,4,6,6] x) => (float[?,?,?,?,?] y) {
        a = Conv<pads=[1,1,1,1,1,1]>(x, w) c = BatchNormalization(a, b, b, b, v) d = Relu(c)
        e = Conv<pads=[1,0,0,1,0,0]>(d, t) f = BatchNormalization(e, b, b, b, v) g = Relu(f)
        h = MaxPool<kernel_shape=[2,2,2], strides=[2,2,2]>(g) y = ConvTranspose<strides=[2,2,2]>(h, w)
    }"""
    constants = {"w": normal(rng, 4, 4, 3, 3, 3), "t": normal(rng, 4, 4, 3, 1, 1), "b": 1 + normal(rng, 4) / 9}
    model, x = parsed(graph, **constants, v=np.full(4, 99, np.float32)), normal(rng, 4, 1, 4, 4, 6, 6)
    G = NNGraph.load_graph(saved(tmp_path, model))
    G.quantize(G.collect_statistics([[sample] for sample in x]))
    assert {node.out_qs[0].dtype.name for node in G.nodes(ops.ClampedParameters)} == {"int8"}
    assert not G.nodes(ops.BinaryParameters) and not G.nodes(ops.ReluActivationParameters)
    (expected,) = by_onnxruntime(model, [x[0]])
    assert np.abs(G.run([x[:1]], on="host").outputs[0] - expected).max() < 0.03 * np.ptp(expected)
