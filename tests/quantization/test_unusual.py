"""Models, samples and states that are not like the usual classifier's."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from nntool.api import NNGraph, NNToolError
from nntool.quantization.origin import Drift
from tests.models import recurrent_layers
from tests.models.builder import ModelBuilder, constant
from tests.quantization.support import PLAIN, load, qsnrs, quantized, real, smooth_images, uneven_network

VECTORS = [np.random.default_rng(0).normal(0, 1, (8, 1, 8)).astype("f4")]
IMAGES = smooth_images(1, 4)
KEPT = np.array([[True] * 6 + [False] * 2])


def dense(b, x):
    return b.op("FULLY_CONNECTED", [x, real(b.rng, 8, 8, spread=0.4), real(b.rng, 8)])


def number(value):
    return constant(value, "float32")


def test_raw_pixels_that_the_model_scales_itself(tmp_path):
    b = ModelBuilder()
    pixels = b.op("CAST", [b.input((1, 8), "uint8", None)], dtype="float32")
    F = load(b.build([dense(b, b.op("MUL", [pixels, number(1 / 255)]))]))
    samples = [b.rng.integers(0, 256, (8, 1, 8), np.uint8)]
    for bits in (8, 16):
        G = NNGraph.load_graph(quantized(F, samples, bits=bits).write_graph_state(tmp_path))
        assert qsnrs(F, G, samples)[0] > 35


@pytest.mark.parametrize("far", [-1e9, 1e9])
def test_the_best_of_masked_scores_and_of_their_source_is_that_of_the_float_model(far):
    b = ModelBuilder()
    x, axis = b.input((1, 8), "float32"), constant(1, "int32")
    scores, best = dense(b, x), "ARG_MAX" if far < 0 else "ARG_MIN"
    filled = b.op("SELECT_V2", [constant(KEPT, "bool"), scores, number(far)], dtype="float32")
    added = b.op("ADD", [dense(b, x), number(np.where(KEPT, 0, far))])
    F = load(b.build([b.op(best, [each, axis], dtype="int32", output_type=2) for each in (scores, filled, added)]))
    G = quantized(F, VECTORS)
    np.testing.assert_array_equal(G.run(VECTORS, on="python").outputs, F.run(VECTORS, on="python").outputs)
    assert G["FULLY_CONNECTED_0_0"].out_qs[0].dtype == np.int8


def test_an_index_is_judged_by_the_values_that_its_layer_reads():
    b = ModelBuilder()
    x = b.input((1, 8), "float32")
    joined = b.op("CONCATENATION", [x, b.op("MUL", [x, number(300)])], axis=1)
    F = load(
        b.build(
            [
                b.op("MEAN", [joined, constant([1], "int32")]),
                b.op("ARG_MAX", [x, constant(1, "int32")], dtype="int32", output_type=2),
            ]
        )
    )
    with pytest.warns(UserWarning, match="nntool keeps"):
        G = quantized(F, VECTORS)
    np.testing.assert_array_equal(G.run(VECTORS, on="python").outputs[1], F.run(VECTORS, on="python").outputs[1])


def test_masks_and_far_bounds_leave_the_other_values_their_precision():
    b = ModelBuilder()
    x, ends = b.input((1, 8), "float32"), []
    for low in (-1e9, -np.inf):
        mask = number(np.where(KEPT, 0, low))
        chosen = b.op("SELECT_V2", [constant(KEPT, "bool"), dense(b, x), number(low)], dtype="float32")
        masked = [chosen, b.op("ADD", [dense(b, x), mask]), b.op("ADD", [b.op("TANH", [dense(b, x)]), mask])]
        ends += [b.op("SOFTMAX", [each]) for each in masked] + [b.op("MAXIMUM", [dense(b, x), number(low)])]
    F = load(b.build([*ends, b.op("MINIMUM", [dense(b, x), number(1e4)])]))
    assert min(qsnrs(F, quantized(F, VECTORS, **PLAIN), VECTORS)) > 30


@pytest.mark.parametrize("position", [1, 2])
def test_a_weight_or_a_bias_that_is_nan_is_refused_by_name(position, tmp_path):
    b = ModelBuilder()
    F = load(b.build([dense(b, b.input((1, 8), "float32"))]))
    source = F.in_edges("FULLY_CONNECTED_0_0")[position].from_node
    source.value = np.where(np.arange(source.value.size).reshape(source.value.shape), source.value, np.nan)
    for use in (lambda: quantized(F, VECTORS), lambda: F.compile(tmp_path), lambda: F.run(VECTORS, on="python")):
        with pytest.raises(NNToolError, match=f"{source.name}, which FULLY_CONNECTED_0_0 reads, holds NaN"):
            use()


def test_a_poor_result_that_the_user_asked_for_is_warned_of():
    b = ModelBuilder()
    with pytest.warns(UserWarning, match="quantizes badly"):
        quantized(load(b.build([dense(b, b.input((1, 8), "float32"))])), VECTORS, weight_bits=2)


def test_a_target_counts_the_rounding_of_integer_inputs_and_outputs():
    b = ModelBuilder()
    F = load(b.build([b.op("TANH", [b.input((1, 8), "float32")])]))
    assert qsnrs(F, quantized(F, VECTORS, min_qsnr=60, io="int16"), VECTORS)[0] >= 60
    with pytest.raises(NNToolError, match="give --io int16"):
        quantized(F, VECTORS, min_qsnr=60, io="int8")


def test_tuning_keeps_an_imported_interface_and_what_was_float():
    b = ModelBuilder()
    first, second = b.input((1, 8), scale=0.02, zero_point=5), b.input((1, 8), scale=0.05)
    both = b.op("CONCATENATION", [b.op("QUANTIZE", [first], scale=0.05, zero_point=0), second], axis=1)
    floats = b.op("RESHAPE", [b.op("DEQUANTIZE", [second], dtype="float32"), [8, 1]])
    imported = load(b.build([both, b.op("QUANTIZE", [b.op("SIN", [floats])], dtype="int8", scale=0.01, zero_point=0)]))
    G = imported.copy()
    G.quantize(graph_options={"bits": 16})
    for edges in (NNGraph.input_nodes, NNGraph.output_nodes):
        assert [node.out_qs for node in edges(G)] == [node.out_qs for node in edges(imported)]
    assert min(qsnrs(imported, G, VECTORS * 2)) > 30


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(130, 256, (8, 8, 3), np.uint8)).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def calibrated_on(photo, **options):
    G = load(uneven_network())
    G.quantize(G.collect_statistics(photo, **options), graph_options=PLAIN | {"io": "int8"})
    return NNGraph.load_graph(G.write_graph_state(photo.parent))


@pytest.mark.parametrize(
    "options",
    [
        {"norm_func": "x: x/127.5-1"},
        {"norm_func": lambda x: x / 127.5 - 1},
        {"pixel_range": (-1, 1)},
        {"norm_func": "x: x[..., ::-1]/255"},
        {"divisor": 255, "mode": "YCbCr"},
    ],
)
def test_images_are_read_as_the_calibration_read_them(photo, options):
    G = calibrated_on(photo, **options)
    np.testing.assert_array_equal(G.run(photo, on="python").outputs, G.run(photo, on="python", **options).outputs)


def test_an_array_file_that_may_lack_the_calibrations_normalization_is_refused(photo):
    np.save(path := photo.with_suffix(".npy"), np.linspace(0, 1, 192, dtype="f4").reshape(8, 8, 3))
    with pytest.raises(NNToolError, match="calibrated on normalized files"):
        calibrated_on(path, divisor=1.1).run(path, on="python")


def test_a_formatter_takes_the_calibrations_normalization(photo):
    G = calibrated_on(photo, norm_func="x: x/127.5-1")  # so bright that the values also fit 0 to 1
    G.imageformat("input_1", "rgb888")
    assert G["input_1_formatter"].pixel_range == (-1, 1)
    with pytest.raises(NNToolError, match="the calibration's normalization does more"):
        calibrated_on(photo, norm_func="x: np.sqrt(x/255)").imageformat("input_1", "rgb888")


def test_an_edited_calibration_is_refused_by_name(tmp_path):
    G = quantized(load(uneven_network()), IMAGES, equalize=True)
    origin, name = G.recipe.origin, "CONV_2D_0_0"
    weights = origin.calibration.weights[f"{name}:in1"]
    for edit, cause in [
        ({"ranges": {}}, "no minmax"),
        ({"ranges": {"minmax": {f"{name}:0": (0.0, np.inf)}}}, "two finite"),
        ({"gains": {f"{name}:0": np.ones(5)}}, "positive gain"),
        ({"gains": {f"{name}:0": np.zeros(12)}}, "positive gain"),
        ({"drifts": {name: Drift(weights.qtype, np.ones(5))}}, "finite drift"),
        ({"weights": {f"{name}:in1": replace(weights, bias=np.ones(5))}}, "finite bias"),
    ]:
        G.recipe = replace(G.recipe, origin=replace(origin, calibration=replace(origin.calibration, **edit)))
        with pytest.raises(NNToolError, match=cause):
            G.write_graph_state(tmp_path)  # which reads the state before it writes it


def test_a_range_deleted_from_a_recurrent_layer_is_named(tmp_path):
    b = ModelBuilder()
    x = recurrent_layers.sequence(b, 3, 1, 4)
    F = load(b.build([recurrent_layers.lstm(b, recurrent_layers.float_lstm_inputs(b, x, 5, False))[0]]))
    path = quantized(F, recurrent_layers.random_inputs(b, 2), **PLAIN).write_graph_state(tmp_path)
    document = json.loads(path.read_text().replace("inner.new_c_state", "other"))
    del document["checksum"]
    path.write_text(json.dumps(document))
    with pytest.raises(NNToolError, match=r"range of .*LSTM.* is not known"):
        NNGraph.load_graph(path).quantize()
