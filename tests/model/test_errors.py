import math
import re

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.api import builder as nn
from nntool.api.quantization import QType
from nntool.api.utils import cos_sim, qsnr
from tests.model.support import SAMPLES, csv_rows, float_network, loaded, quantized_network
from tests.models import litert
from tests.models.builder import ModelBuilder
from tests.support import BOOT, IMAGES, MODEL, litert_output, stored_pixels

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("first", "second", "decibels", "cosine"),
    [
        ([3, 4], [3, 4.5], 20, 27 / 5 / math.hypot(3, 4.5)),
        ([0, 0], [0, 0], math.inf, 1),
        ([0, 0], [0, 1], -math.inf, 0),
        (np.int8([-128, 0]), np.int8([127, 0]), 20 * math.log10(128 / 255), -1),
        ([-math.inf, 1], [-math.inf, 1], math.inf, 1),
        ([1, 1], [math.nan, 1], -math.inf, 0),
    ],
)
def test_the_measures(first, second, decibels, cosine):
    assert (qsnr(first, second), cos_sim(first, second)) == pytest.approx((decibels, cosine))


def test_shapes_are_not_broadcast():
    with pytest.raises(NNToolError, match="cannot be compared"):
        qsnr(np.ones((2, 3)), np.ones((3, 2)))


def test_execute_gives_an_imported_models_stored_and_real_values():
    G, stored = NNGraph.load_graph(MODEL), stored_pixels(BOOT)
    real = G[0].out_qs[0].dequantize(stored)[0]
    results, qtype = G.execute([real], quantize=True), G.quantization["output_1"].out_qs[0]
    assert isinstance(qtype, QType)
    np.testing.assert_array_equal(results[0][0], stored, strict=True)
    np.testing.assert_array_equal(results[-1][0], litert_output(stored), strict=True)
    np.testing.assert_array_equal(G.execute(BOOT, dequantize=True)[-1][0], qtype.dequantize(results[-1][0]))
    np.testing.assert_array_equal(G.execute([real + 0.001])[0][0][0], real + 0.001)
    with pytest.raises(NNToolError, match="one sample, not 2"):
        G.execute(np.stack([stored, stored]))


@pytest.mark.parametrize("io", ["float", "int8"])
def test_qerror_is_what_execute_gives_over_all_samples(tmp_path, io):
    G = quantized_network(tmp_path, equalize=True, io=io)
    assert G.recipe.origin.calibration.gains
    floats, reals = ([G.execute(each, dequantize=flag) for each in SAMPLES[:4]] for flag in (False, True))
    wanted = litert.run((tmp_path / "net.tflite").read_bytes(), [SAMPLES[0]])[0]
    np.testing.assert_allclose(floats[0][-1][0], wanted, atol=1e-5)
    assert len(G.qsnrs(floats[0], reals[0])) == len(G.cos_sim(floats[0], reals[0])) == len(G)
    weights = [node.step_idx for node in G if node.is_constant and node.out_dims[0].rank > 1]
    assert min(G.qsnrs(floats[0], reals[0])[step] for step in weights) > 25  # equalization is no error
    errors = G.qerror(SAMPLES[:4])
    assert [each.name for each in errors] == [node.name for node in G if not node.is_constant]
    for each in errors:
        first, second = ([result[each.step][0] for result in side] for side in (floats, reals))
        assert each.cos_sim == pytest.approx(cos_sim(first, second))
        about_mean = qsnr(first - np.mean(first, dtype=float), second - np.mean(first, dtype=float))
        is_last = G[each.step].out_dims[0] == G.output_nodes()[0].out_dims[0]
        assert each.qsnr == pytest.approx(about_mean, abs=1e-3) or (is_last and each.qsnr < about_mean + 6)
        assert min(each.qsnr, each.isolated_qsnr) > 28  # which a gain that was not undone would spoil


def test_a_coarse_layer_is_found_alone_and_the_advice_helps(play, tmp_path):
    G = quantized_network(tmp_path)
    G.quantize(node_options={"DEPTHWISE_CONV_2D_0_1": {"weight_bits": 3}})
    errors = {each.name: each for each in G.qerror(SAMPLES)}
    assert max(errors["DEPTHWISE_CONV_2D_0_1"].isolated_qsnr, errors["CONV_2D_0_2"].qsnr) < 20
    assert errors["CONV_2D_0_2"].isolated_qsnr > 35

    np.save("x.npy", SAMPLES)
    printed = play("open net.tflite", "aquant x.npy", "qerror x.npy -c before.csv")
    name, command = re.search(r"^1\. (\w+),.*`(qtune .* bits=16)`", printed, re.MULTILINE).groups()
    play(command, "qerror x.npy -c after.csv")
    before, after = ({row["name"]: row for row in csv_rows(path)}[name] for path in ("before.csv", "after.csv"))
    assert before["worst"] == "1"
    assert float(after["QSNR alone"]) > float(before["QSNR alone"]) + 3


def test_clipping_is_named_at_the_tensor_that_clips(play, tmp_path):
    b = ModelBuilder()
    x = b.input([100], scale=0.01)
    narrow = b.op("ADD", [x, x], scale=0.003)
    G = loaded(tmp_path, b.build([b.op("MUL", [narrow, x], scale=0.03)]))
    np.save("x.npy", np.repeat(np.float32([0.1, 1]), [75, 25]))
    assert [each.clipped for each in G.qerror("x.npy")] == [0, 0.25, 0, 0]
    printed = play("open net.tflite", "qerror x.npy -r 20")
    assert re.search(r"ADD_0_0, .*: 25% of its values are clipped", printed)
    assert re.search(r"MUL_0_1, .*: 25% of ADD_0_0's values are clipped", printed)
    assert "No layer is below -5 dB" in play("qerror x.npy -r -5")


def test_clipping_that_the_reader_would_flatten_anyway_is_no_error(tmp_path):
    b = ModelBuilder()
    x = b.input([100], dtype="float32")
    G = loaded(tmp_path, b.build([b.op("HARD_SWISH", [b.op("ADD", [x, x])])]))
    samples = np.linspace(-20, 2, 400, dtype=np.float32).reshape(4, 100)
    G.quantize(G.collect_statistics(samples))
    assert G["ADD_0_0"].out_qs[0].dequantize(np.int8(-128)) == pytest.approx(-3, abs=0.1)
    (error,) = (each for each in G.qerror(samples) if each.name == "ADD_0_0")
    assert error.clipped < 0.01
    assert error.isolated_qsnr > 30


@pytest.mark.parametrize(("rule", "low", "high"), [("offset_int8", 100, math.inf), ("shift_int8", 35, 55)])
def test_a_formatter_is_measured_against_the_float_models_input(rule, low, high):
    G = NNGraph.load_graph(MODEL)
    G.imageformat("input_1", "bw8", rule)
    G.settings["input_norm_func"] = "x: x"  # as NNTool's scripts go on to say
    first, *_, last = G.qerror(IMAGES)
    assert first.name == "input_1_formatter"
    assert low < first.qsnr <= high
    assert last.qsnr > 25


def test_a_float_model_has_no_error_to_show(tmp_path):
    G = float_network(tmp_path)
    for call in (lambda: G.qerror(SAMPLES), lambda: G.execute(SAMPLES[0], quantize=True)):
        with pytest.raises(NNToolError, match="quantize it first"):
            call()


def test_16_bits_are_not_advised_for_an_operator_that_lacks_them(play):
    net = nn.Builder()
    net.build(nn.hard_swish(nn.tanh(net.input((1, 64))))).write_graph_state("net.json")
    np.save("x.npy", np.random.default_rng(0).normal(size=(4, 1, 64)).astype(np.float32))
    printed = play("open net.json", "aquant x.npy", "qerror x.npy")
    assert "`qtune --step tanh_1 bits=16`" in printed
    assert "no 16-bit form. Float helps, but is slow on the chip: `qtune --step hard_swish_1 scheme=float`" in printed
