"""Widths, interfaces and options, from Python and in the shell."""

import json

import numpy as np
import pytest
from PIL import Image

from nntool.api import NNGraph, NNToolError
from nntool.shell.interpreter import NNToolShell
from nntool.shell.main import main
from nntool.shell.scripts import ScriptLine
from tests.models import recurrent_layers
from tests.models.builder import ModelBuilder
from tests.quantization.support import PLAIN, load, outputs, qsnrs, quantized, smooth_images, uneven_network, widths
from tests.support import IMAGES, MODEL, stored_pixels

SAMPLES, UNSEEN = smooth_images(1, 16), smooth_images(2, 16)
FIRST, SECOND, LAST = "CONV_2D_0_0", "DEPTHWISE_CONV_2D_0_2", "FULLY_CONNECTED_0_6"
QUICK = "--no_equalize --no_compensate_rounding --clip_type minmax --min-qsnr 0"


@pytest.fixture(scope="module")
def F():
    return load(uneven_network())


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.tflite").write_bytes(uneven_network())
    np.save("samples.npy", SAMPLES[0])

    def played(*lines):
        shell = NNToolShell()
        shell.play(ScriptLine("script", line) for line in ("open net.tflite", *lines))
        return shell.graph

    return played


def test_a_16_bit_tensor_widens_its_writer_and_its_readers(F):
    G = quantized(F, SAMPLES, {FIRST: {"bits": 16}}, **PLAIN)
    assert widths(G) == {FIRST: "int16", SECOND: "int16", LAST: "int8"}
    assert qsnrs(F, G, SAMPLES)[0] > qsnrs(F, quantized(F, SAMPLES, **PLAIN), SAMPLES)[0]


def test_tuning_there_and_back_changes_nothing(F):
    G = quantized(F, SAMPLES)
    before = outputs(G, UNSEEN)[0]
    G.quantize(node_options={SECOND: {"scheme": "float"}, LAST: {"bits": 16}})
    assert widths(G) == {FIRST: "int8", SECOND: "float32", LAST: "int16"}
    assert qsnrs(F, G, SAMPLES)[0] > 25
    G.quantize(read_existing_options=False)
    np.testing.assert_array_equal(outputs(G, UNSEEN)[0], before)


def test_a_target_is_reached_with_few_16_bit_layers_or_refused(F):
    def worst_channel(**options):
        G = quantized(F, SAMPLES, **PLAIN | {"equalize": True} | options)
        return G.qerror(SAMPLES[0])[-1].qsnr, G.recipe.origin.node_options

    (narrow, _), (wide, _) = (worst_channel(bits=bits) for bits in (8, 16))
    assert not worst_channel(min_qsnr=narrow - 3)[1]
    reached, options = worst_channel(min_qsnr=narrow + 0.5)
    assert reached >= narrow + 0.5
    assert 0 < len(options) < 5
    with pytest.raises(NNToolError, match=f"no set of 16-bit layers reaches 90 dB.* {wide:.1f} dB"):
        worst_channel(min_qsnr=90)


@pytest.mark.parametrize("io", ["int8", "uint8", "int16"])
def test_integer_edges_leave_no_float(F, io):
    G = quantized(F, SAMPLES, io=io, **PLAIN)
    assert [node.out_qs[0].dtype.name for node in (*G.input_nodes(), *G.output_nodes())] == [io, io]
    assert not any(node.out_qs[0].is_float for node in G.steps())
    assert qsnrs(quantized(F, SAMPLES, **PLAIN), G, SAMPLES)[0] > 35


def test_coarser_weights(F):
    G = quantized(F, SAMPLES, {FIRST: {"weight_bits": 4}, LAST: {"quantized_dimension": "tensor"}}, **PLAIN)
    assert np.unique(G.in_edges(FIRST)[1].from_node.value).tolist() == list(range(-8, 8))
    assert not G[LAST].in_qs[1].is_per_channel


def test_an_imported_model_can_be_tuned_and_keeps_its_interface():
    imported, inputs = NNGraph.load_graph(MODEL), [np.stack([stored_pixels(image) for image in IMAGES])]
    G = imported.copy()
    G.quantize()
    np.testing.assert_array_equal(outputs(G, inputs)[0], outputs(imported, inputs)[0])
    G.quantize(graph_options={"bits": 16})
    assert set(widths(G).values()) == {"int16"}
    assert G.input_nodes()[0].out_qs == imported.input_nodes()[0].out_qs
    assert qsnrs(imported, G, inputs)[0] > 20


@pytest.mark.parametrize("is_before", [False, True])
def test_states_become_inputs_before_or_after_quantizing(is_before):
    b = ModelBuilder()
    x = recurrent_layers.sequence(b, 3, 1, 4)
    G = load(b.build([recurrent_layers.lstm(b, recurrent_layers.float_lstm_inputs(b, x, 5, False))[0]]))
    inputs, name = recurrent_layers.random_inputs(b, 4), G.steps()[-2].name
    wanted = outputs(quantized(G, inputs, **PLAIN), inputs)[0]
    for step in ["option", "quantize"][:: 1 if is_before else -1]:
        G.set_node_option(name, "RNN_STATES_AS_INPUTS", 1) if step == "option" else (G := quantized(G, inputs, **PLAIN))
    assert [node.out_qs[0].dtype.name for node in G.input_nodes()] == ["float32", "int16", "int8"]
    np.testing.assert_array_equal(G.run(inputs, on="python").outputs[0], wanted)


def test_fusions_and_aquant_work_in_either_order(play):
    graphs = play(f"aquant samples.npy {QUICK}", "fusions"), play("fusions", f"aquant samples.npy {QUICK}")
    np.testing.assert_array_equal(*(outputs(G, UNSEEN)[0] for G in graphs))


def test_qtune_takes_selectors_and_files(play, tmp_path):
    (tmp_path / "tuning.json").write_bytes(json.dumps({LAST: {"scheme": "float"}}).encode("utf-8-sig"))
    G = play("fquant", "qtune --step * bits=16", "qtune --json tuning.json --step DEPTH* scheme=FLOAT")
    assert widths(G) == {FIRST: "int16", SECOND: "float32", LAST: "float32"}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["qtune --step 0 bits=16"], "not quantized yet"),
        (["fquant", "qtune --step 0 bist=16"], "did you mean bits"),
        (["fquant", "qtune --step 0 bits=12"], "bits takes one of 8, 16"),
        (["fquant", "qtune --step 0 bits"], "KEY=VALUE"),
        (["fquant", "qtune --step * min_qsnr=30"], "needs the samples"),
        (["fquant", "qtune --step input_1_to_int8 bits=16"], "only converts types"),
        (["fquant", "qtune --json net.tflite"], "is not JSON"),
        (["aquant samples.npy --min-qsnr nan"], "a number of decibels"),
        (["aquant missing/*.png"], "missing"),
        (["compile -o out --io int8"], "needs --calibrate"),
    ],
)
def test_refusals(play, lines, cause):
    with pytest.raises(NNToolError, match=cause):
        play(*lines)


def test_statistics_of_another_graph_are_refused(F):
    with pytest.raises(NNToolError, match="collect them from this graph"):
        NNGraph.load_graph(MODEL).quantize(F.collect_statistics(SAMPLES[0]))


@pytest.mark.usefixtures("play")
def test_calibrate_on_the_command_line_keeps_real_values(F):
    call = f"run net.tflite --input samples.npy --calibrate samples.npy {QUICK} --on python --output out.npz"
    assert main(call.split()) == 0
    wanted = outputs(quantized(F, SAMPLES, **PLAIN | {"bias_correction": True}), SAMPLES)[0]
    np.testing.assert_array_equal(np.load("out.npz")["output_1"], wanted, strict=True)


def test_what_pixels_mean_when_nothing_says(play, tmp_path):
    Image.fromarray(np.linspace(0, 255, 192).astype(np.uint8).reshape(8, 8, 3)).save(tmp_path / "ramp.png")
    with pytest.raises(NNToolError, match="does not say what pixels mean"):
        play(f"aquant ramp.png {QUICK}")
    assert play("set raw_pixels true", f"aquant ramp.png {QUICK}")["input_1_to_int8"].out_qs[0].tensor_scale == 1
    imported = NNGraph.load_graph(MODEL)
    assert imported.collect_statistics(IMAGES[0].parent / "*.png")["input_1"] == [(0, pytest.approx(1))]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_calibration_reads_stored_values_as_a_run_does(dtype, tmp_path):
    b = ModelBuilder()
    x = b.input((1, 8), dtype, 0.02, {"int8": -5, "uint8": 100, "int16": 0}[dtype])
    G = load(b.build([b.op("ADD", [x, x])]))
    stored = b.rng.integers(0, 128, (8, 1, 8)).astype(dtype)
    np.save(tmp_path / "stored.npy", stored)
    for _ in range(2):  # as it came, and as nntool calibrated it
        expected = G.collect_statistics(G["input_1"].out_qs[0].dequantize(stored))
        for samples in (stored, tmp_path / "stored.npy"):
            assert G.collect_statistics(samples)["input_1"] == expected["input_1"]
        G.quantize(expected)


def test_whole_readings_stay_real_values_when_a_model_is_calibrated_again():
    b = ModelBuilder()
    x = b.input((1, 8), "float32")
    G, readings = load(b.build([b.op("ADD", [x, x])])), b.rng.integers(-20, 20, (8, 1, 8), np.int8)
    G.quantize(first := G.collect_statistics(readings), graph_options={"io": "int8"})
    assert G.collect_statistics(readings)["input_1"] == first["input_1"]
