"""A front end inside a model keeps quiet sounds as well as loud ones, with no option."""

import numpy as np
import onnx
import pytest
import soundfile

from nntool.api import NNGraph
from nntool.errors import NNToolError
from nntool.graph.ops import SpectrogramParameters
from nntool.graph.qtype import Q15
from tests.graph.helpers import run_samples
from tests.graph.ops.support import check_graph
from tests.graph.test_spectra import APART, POWER, SQUARES, STFT, model_of
from tests.importers.onnx.texts import imported
from tests.quantization.support import PLAIN, outputs, qsnrs, quantized

RNG = np.random.default_rng(1)
SOUNDS = [np.float32(RNG.uniform(-1, 1, (12, 2, 200)) * np.geomspace(0.9, 0.002, 12)[:, None, None])]
CONSTANTS = {
    "least": np.float32(1e-9),
    "dct": np.float32(np.cos(np.outer(np.arange(5) + 0.5, np.arange(4)) * np.pi / 5)),
    "learned": np.float32(RNG.normal(0, 1, (4, 6))),
}
LOG_MEL = "m = MatMul(p, mel) e = Add(m, least) l = Log(e)"
NETWORK = "c = MatMul(l, dct) r = Relu(c) v = Add(r, c) y = MatMul(v, learned)"


def load(body):
    return NNGraph.of(imported(model_of(body, **CONSTANTS)))


def types(G):
    return {node.op_name: (node.in_qs[0].dtype.name, node.out_qs[0].dtype.name) for node in G.steps() if node.in_qs}


def test_convolutions_become_an_integer_spectrogram():
    F = load(f"{APART} {SQUARES.replace('p =', 't =')} p = Transpose<perm=[0,2,1]>(t) {LOG_MEL} {NETWORK}")
    G = quantized(F, SOUNDS, min_qsnr=0)  # without the safeguard
    assert G.input_nodes()[0].out_qs == [Q15]
    assert types(G)["spectrogram"] == ("int16", "int16") and types(G)["linear"] == ("int8", "int8")
    assert min(qsnrs(F, G, SOUNDS)) > 30
    stored, compiled = [Q15.quantize(SOUNDS[0][::6])], G.recipe.optimized()
    check_graph(compiled, stored, run_samples(compiled, stored))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{STFT} a = Abs(z) b = ReduceSum<keepdims=0>(a, last) p = Mul(b, b)", {"fft": ("float32", "float32")}),
        (f"{POWER.replace('p =', 'a =')} b = Add(a, least) p = Sqrt(b)", {"spectrogram": ("int16", "float32")}),
    ],
)
def test_magnitudes_that_are_not_recognised_stay_float_up_to_their_logarithm(body, expected):
    F = load(f"{body} {LOG_MEL} {NETWORK}")
    G = quantized(F, SOUNDS, min_qsnr=0)
    assert types(G).items() >= {**expected, "log": ("float32", "float32"), "linear": ("int8", "int8")}.items()
    assert min(qsnrs(F, G, SOUNDS)) > 30


def test_magnitudes_reach_a_network_in_16_bits():
    F = load(f"{STFT} p = ReduceL2<keepdims=0>(z, last) m = MatMul(p, mel) c = MatMul(m, dct) y = MatMul(c, learned)")
    assert types(quantized(F, SOUNDS, min_qsnr=0))["linear"][0] == "int16"


@pytest.mark.parametrize(("options", "gain", "scale"), [({}, 2**15, 1), ({"io": "float"}, 1, None), ({}, 5, "own")])
def test_the_input_takes_a_microphones_samples_unless_told_otherwise(options, gain, scale):
    F, sounds = load(f"{POWER} {LOG_MEL} y = Identity(l)"), [SOUNDS[0] * gain]
    G = quantized(F, sounds, **options)
    (qtype,), (node,) = G.input_nodes()[0].out_qs, G.nodes(SpectrogramParameters)
    assert (qtype.dtype.name, node.in_qs[0].dtype.name) == ("int16" if scale else "float32", "int16")
    assert qtype.tensor_scale == 1 if scale != "own" else qtype.tensor_scale * 2**15 > 4.5
    assert min(qsnrs(F, G, sounds)) > 35


def test_sound_files_are_samples(tmp_path):
    F = load(f"{POWER} {LOG_MEL} {NETWORK}")
    paths = [tmp_path / f"{index}.wav" for index in range(len(SOUNDS[0]))]
    for path, sound in zip(paths, SOUNDS[0], strict=True):
        soundfile.write(path, Q15.quantize(sound.T), 8000)
    F.quantize(F.collect_statistics(paths, sample_rate=8000), graph_options=PLAIN)
    np.testing.assert_array_equal(F.run(paths[-1], on="python").outputs[0], outputs(F, [SOUNDS[0][-1:]])[0][0])


def test_a_streamed_model_takes_a_recording(tmp_path):
    model = model_of(f"{POWER} {LOG_MEL} y = Identity(l)", **CONSTANTS)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    G, path = NNGraph.of(imported(model)), tmp_path / "clip.wav"
    soundfile.write(path, Q15.quantize(SOUNDS[0][0, 0]), 8000)
    G.quantize(G.collect_statistics([path], sample_rate=8000), graph_options=PLAIN)
    (whole,) = G.run(path, on="python").outputs
    G.stream(8)
    (steps,) = G.run(path, on="python", keep_state=True).outputs
    np.testing.assert_array_equal(steps.reshape(-1, 5)[-22:], whole.reshape(22, 5))
    assert G.qerror([path], keep_state=True)[-1].qsnr > 25


def test_8_bit_samples_are_refused_if_they_lose_quiet_sounds():
    with pytest.raises(NNToolError, match="input_1 holds sound"):
        quantized(load(f"{POWER} {LOG_MEL} y = Identity(l)"), SOUNDS, io="int8")


def test_16_bit_samples_that_the_model_scales_reach_the_spectrogram_as_they_are():
    model = model_of(f"f = Cast<to=1>(x) g = Div(f, ten) {POWER.replace('(x,', '(g,')} y = Log(p)")
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.INT16
    F, sounds = NNGraph.of(imported(model)), [Q15.quantize(SOUNDS[0])]
    G = quantized(F, sounds, **PLAIN)
    assert [node.op_name for node in G.steps()] == ["input", "spectrogram", "quantize", "output"]
    assert min(qsnrs(F, G, sounds)) > 40
