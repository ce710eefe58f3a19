"""A spectrogram is recognised however it is written, and nothing else is. ONNX Runtime judges the results."""

import numpy as np
import pytest

from nntool.graph.execution import run_graph
from nntool.graph.ops import Logarithm, SpectrogramParameters
from nntool.graph.spectra import ROUGH, recognize_spectrograms
from tests.graph.ops.support import assert_close
from tests.importers.onnx.texts import by_onnxruntime, imported, parsed

RNG = np.random.default_rng(0)
WINDOW = np.hamming(32)
MOVES = {"reshape", "transpose", "pad", "mirror_pad", "strided_slice"}


def dft(length=32, window=WINDOW, bins=slice(None)):
    return np.fft.rfft(np.diag(window), length, axis=0)[bins]


def filters(values):
    return np.float32(values)[:, None]


CONSTANTS = {
    "window": np.float32(WINDOW),
    "cosines": filters(dft().real),
    "sines": filters(dft().imag),
    "both": filters(np.concatenate([dft().real, -dft().imag])),
    "mel": np.float32(np.triu(RNG.random((17, 5)), -6) * np.tri(17, 5)),
    "frames": np.arange(0, 160, 11)[:, None] + np.arange(32),
    **{name: np.float32(value) for name, value in {"two": 2, "half": 0.5, "tiny": 1e-2, "ten": 10}.items()},
    **{name: np.int64(value) for name, value in {"hop": 8, "axis": [1], "last": [-1], "halves": [17, 17]}.items()},
}
STFT = "s = Unsqueeze(x, last) z = STFT(s, hop, window)"
POWER = f"{STFT} q = Pow(z, two) p = ReduceSum<keepdims=0>(q, last)"
APART = "s = Unsqueeze(x, axis) a = Conv<strides=[8]>(s, cosines) b = Conv<strides=[8]>(s, sines)"
SQUARES = "aa = Mul(a, a) bb = Mul(b, b) p = Add(aa, bb)"


def model_of(body, **constants):
    graph = f"(float[2, 200] x) => (y) {{ {body} }}"
    model = parsed(graph, **{name: value for name, value in (CONSTANTS | constants).items() if name in body})
    model.graph.output[0].type.tensor_type.elem_type = 1
    return model


def checked(body, **constants):
    """The graph, once its results are right, and the names of its operators that are no moves."""
    model, x = model_of(body, **constants), [RNG.uniform(-1, 1, (2, 200)).astype("f4")]
    G = imported(model)
    assert_close(run_graph(G, x), by_onnxruntime(model, x))
    return G, [node.op_name for node in G.steps() if node.is_operator and node.op_name not in MOVES]


WHOLE = {
    "power": (f"{POWER} y = Identity(p)", {}),
    "magnitude": (f"{STFT} y = ReduceL2<keepdims=0>(z, last)", {}),
    "decibels": (f"{POWER} m = MatMul(p, mel) c = Clip(m, tiny) l = Log(c) d = Mul(l, ten) y = Sub(d, two)", {}),
    "gains everywhere": (f"{POWER} a = Add(p, tiny) b = Div(a, ten) c = Max(b, tiny) r = Sqrt(c) y = Log(r)", {}),
    "a root and its square": (f"{POWER} r = Pow(p, half) g = Mul(r, ten) e = Mul(g, g) y = MatMul(e, mel)", {}),
    "convolutions apart": (f"{APART} {SQUARES} t = Transpose<perm=[0,2,1]>(p) y = MatMul(t, mel)", {}),
    "one padded convolution": (
        f"s = Unsqueeze(x, axis) c = Conv<strides=[7], pads=[16,9]>(s, both) a, b = Split<axis=1>(c, halves) {SQUARES}"
        " y = Sqrt(p)",
        {},
    ),
    "some bins of a longer transform, turned, with a window that changes sign": (
        f"{APART} {SQUARES} y = Identity(p)",
        {
            name: filters(part(dft(50, WINDOW - 0.2, slice(3, 20)) * np.exp(1j * np.arange(17))[:, None] * 3))
            for name, part in (("cosines", np.real), ("sines", np.imag))
        },
    ),
    "gathered frames and matrices": (
        f"g = Div(x, ten) f = Gather<axis=1>(g, frames) w = Mul(f, window) a = MatMul(w, re) b = MatMul(w, im)"
        f" {SQUARES} y = Identity(p)",
        {"re": np.float32(dft(window=np.ones(32)).real.T), "im": np.float32(dft(window=np.ones(32)).imag.T)},
    ),
    "some frames and bins": (
        f"{POWER} c = Slice(p, starts, stops, axes) e = Add(c, tiny) y = Log(e)",
        {"starts": [2, 1], "stops": [-3, 9], "axes": [1, 2]},
    ),
}


@pytest.mark.parametrize("name", WHOLE)
def test_all_of_it_becomes_one_node(name):
    body, constants = WHOLE[name]
    assert checked(body, **constants)[1] == ["spectrogram"]


def test_the_attributes_are_those_that_were_written():
    G, _ = checked(f"{POWER} m = MatMul(p, mel) c = Max(m, half) e = Add(c, two) l = Log(e) y = Mul(l, ten)")
    (node,) = G.nodes(SpectrogramParameters)
    assert (node.hop, node.fft_length, node.power, node.logarithm) == (8, 32, 2, Logarithm(10, 0.5, 2))
    assert node.window == tuple(CONSTANTS["window"]) and node.in_dims[0].shape == [2, 200]
    assert [band.first for band in node.bands] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("tail", "constants", "rest"),
    [
        ("y = MatMul(p, signed)", {"signed": CONSTANTS["mel"] - 0.1}, ["linear"]),
        ("e = Add(p, tiny) y = Sqrt(e)", {}, ["add", "sqrt"]),
        ("c = Max(p, two) y = Sqrt(c)", {}, ["max"]),
        ("y = ReduceSum(p, axis)", {}, ["global_sum_pool"]),
        ("y = Min(p, two)", {}, ["min"]),
        ("y = Mul(p, fade)", {"fade": np.arange(22, dtype="f4")[:, None]}, ["mul"]),
        ("l = Log(p) top = ReduceMax(l) y = Sub(l, top)", {}, ["global_max_pool", "sub"]),
    ],
)
def test_what_a_spectrogram_cannot_do_follows_it(tail, constants, rest):
    assert checked(f"{POWER} {tail}", **constants)[1] == ["spectrogram", *rest]


def test_uneven_frames_are_cut_before_it():
    frames = np.array([0, 3, 50])[:, None] + np.arange(32)
    body = "f = Gather<axis=1>(x, frames) s = Unsqueeze(f, last) z = DFT<onesided=1>(s) y = ReduceL2(z, last)"
    assert checked(body, frames=frames)[1] == ["gather", "spectrogram"]


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        (f"{APART} {SQUARES} y = Identity(p)", {"sines": CONSTANTS["sines"] * 1.01}),
        (f"{APART} {SQUARES} y = Identity(p)", {"sines": np.roll(CONSTANTS["sines"], 1, 0)}),
        (f"{APART} {SQUARES} y = Identity(p)".replace("[8]>(s, sines", "[8], pads=[1,0]>(s, sines"), {}),
        (f"{APART} {SQUARES} y = Identity(p)".replace("Add", "Sub"), {}),
        (f"{APART} {SQUARES} y = Div(a, p)", {}),
        (f"{STFT} y = Mul(z, z)", {}),
    ],
)
def test_other_filters_and_phases_are_left_alone(body, constants):
    assert "spectrogram" not in checked(body, **constants)[1]


def test_rounded_filters_count_only_when_quantizing():
    rounded = {name: CONSTANTS[name].astype("f2").astype("f4") for name in ("cosines", "sines")}
    G, names = checked(f"{APART} {SQUARES} y = Identity(p)", **rounded)
    assert "spectrogram" not in names
    recognize_spectrograms(G, ROUGH)
    (node,) = G.nodes(SpectrogramParameters)
    np.testing.assert_allclose(node.window, WINDOW, atol=1e-3)
