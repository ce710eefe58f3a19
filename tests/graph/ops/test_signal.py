"""TFLite Micro's Signal operators give its results, one by one and fused."""

import numpy as np
import pytest

from nntool.api import NNGraph, NNToolError
from nntool.exporters import export_tflite
from nntool.graph import QType, ops
from nntool.graph.checks import require_known
from nntool.importers.tflite import import_tflite
from nntool.quantization.error import qsnr
from tests.compiling import graph_of
from tests.graph.helpers import run_samples
from tests.graph.ops.support import check_model
from tests.models.builder import constant
from tests.models.signal import SignalBuilder


def check_in_numpy(b, outputs):
    model, samples, expected = b.checked(outputs)
    assert_equal(run_samples(import_tflite(model), samples, {}), expected)
    assert_equal(run_samples(G := graph_of(model), samples, {}), expected)
    return G


def assert_equal(actual, expected):
    for number, (mine, theirs) in enumerate(zip(actual, expected, strict=True), 1):
        np.testing.assert_array_equal(mine, theirs, strict=True, err_msg=f"output_{number}")


def check_compiled(b, outputs, seed):
    model, samples, expected = b.checked(outputs)
    check_model(model, samples, seed, expected, keep_state=True)


def test_each_stage():
    b = SignalBuilder()
    words = b.noise([21], "uint32")
    roots = np.array([0, 1, 2, 3, 6, 7, 2**32 - 2**16, 2**32 - 1, 2**32, 2**64 - 2**32, 2**64 - 1], np.uint64)
    peaks = np.int16([[0, 0, 0], [-32768, 5, -9], [9, -32768, -3], [9, 3, -32768], [-16384, 1, 1], [1, 0, 0]] * 2)
    signal, noise = b.subtract_noise(words)
    outputs = [
        b.window(b.noise([3, 2, 9], "int16", 0.1), b.rng.integers(-32768, 32768, 9), 13),
        *b.auto_scale(b.noise([37], "int16")),
        *b.auto_scale(b.given(peaks)),
        b.energy(b.noise([38], "int16"), 0, 19),
        b.filter_bank(words, 5),
        b.filter_bank(words, 3, lowest=-4096),
        b.square_root(b.noise([19], "uint64"), b.given(np.arange(b.runs, dtype=np.int32))),
        b.square_root(b.given(np.tile(roots, (b.runs, 1))), constant(0)),
        signal,
        noise,
        *b.subtract_noise(words, clamping=True, smoothing_bits=3, spectral_subtraction_bits=13),
        b.pcan(signal, noise),
        b.pcan(words, b.noise([21], "uint32"), 17),
        b.log(words),
        b.log(words, 1600, 0),
        *(b.builtin("CAST", [words], dtype) for dtype in ("int8", "int16", "int32", "float32")),
        b.builtin("CAST", [b.noise([5], "int16")], "uint32"),
    ]
    check_compiled(b, outputs, 0)


def transforms(b, dtypes, lengths):
    return [
        output
        for dtype in dtypes
        for length in lengths
        for output in (
            b.fft(b.noise([2, length - 3], dtype), length),
            b.fft(b.noise([2, length + 2], dtype), length, "Irfft"),
        )
    ]


def test_transforms():
    b = SignalBuilder(runs=5)
    check_compiled(b, transforms(b, ["int16", "int32"], [64, 128]) + transforms(b, ["float32"], [40]), 1)


def test_integer_transforms_of_every_length():
    b = SignalBuilder(runs=5)
    check_in_numpy(b, transforms(b, ["int16", "int32"], [2**bits for bits in range(2, 13)]))


def test_energy_is_zero_where_tflite_micro_leaves_it_unwritten():
    b = SignalBuilder()
    model, samples, (expected,) = b.checked([b.energy(b.noise([20], "int16"), 2, 7)])
    expected[:, :2] = expected[:, 7:] = 0
    assert_equal(run_samples(graph_of(model), samples), [expected])


FRAMERS = [([6], 15, 6), ([2, 12], 10, 4), ([3, 2, 4], 8, 4), ([10], 25, 5), ([4], 4, 2), ([6], 3, 3)]
STACKERS = [(0, 0, 1), (2, 0, 1), (0, 3, 1), (2, 1, 3), (1, 1, 2), (1, 0, 2)]


def test_delays_and_overlaps():
    b = SignalBuilder()
    outputs = [b.delay(b.noise(shape, "int16", 0.5), delay) for shape, delay in [([5], 0), ([2, 3, 5], 3), ([4], 11)]]
    for shape, step in [([1, 8], 3), ([2, 3, 10], 4), ([2, 4], 4)]:
        outputs += [b.overlap_add(b.noise(shape, dtype), step) for dtype in ("int16", "float32")]
    check_in_numpy(b, outputs)


def test_operators_that_keep_samples_compile():
    b = SignalBuilder()
    frames, _ = b.framer(b.delay(b.noise([8], "int16"), 3), 10, 4, prefill=True)
    check_compiled(b, b.stacker(b.overlap_add(frames, 4), 2, 0, 1), 2)


def test_frames_and_stacks_are_valid_when_tflite_micros_are():
    b = SignalBuilder()
    pairs = [b.framer(b.noise(shape, "int16"), *sizes, prefill) for shape, *sizes in FRAMERS for prefill in (0, 1)]
    pairs += [b.framer(b.noise([10], "int16"), 3, 5, prefill=False)]
    pairs += [b.stacker(b.noise([3], "int16"), *options) for options in STACKERS]
    model, samples, expected = b.checked([tensor for pair in pairs for tensor in pair])
    actual = run_samples(graph_of(model), samples, {})
    assert_equal(actual[1::2], flags := expected[1::2])
    assert all(map(np.any, flags))
    assert_equal(
        *([values[flag] for values, flag in zip(side[::2], flags, strict=True)] for side in (actual, expected))
    )


def operators(G):
    return {node.op_name for node in G.steps() if node.is_operator} - {"reshape"}


def test_the_usual_chain_is_one_node():
    b = SignalBuilder()
    outputs = [
        b.to_int8(b.front_end()),
        b.to_float(b.front_end(128, 128, 12, clamping=True, smoothing_bits=8)),
        b.front_end(25, 32, 3, pcan=False, scale=1600),
    ]
    assert operators(check_in_numpy(b, outputs)) == {"micro_features"}
    check_compiled(b, outputs, 3)


def with_its_noise(b):
    return [b.front_end(), b.estimate]


def with_a_constant_shift(b):
    output = b.front_end()
    next(each for each in b.operators if each.opcode.endswith("SquareRoot")).inputs[1] = constant(1)
    return [output]


def with_other_noise(b):
    output = b.front_end()
    b.operators[-2].inputs[1] = b.noise([7], "uint32")
    return [output]


def with_shifted_bins(b):
    output = b.front_end()
    next(each for each in b.operators if each.opcode == "CONCATENATION").inputs.reverse()
    return [output]


@pytest.mark.parametrize(
    "build",
    [
        with_its_noise,
        with_a_constant_shift,
        with_other_noise,
        with_shifted_bins,
        pytest.param(lambda b: [b.front_end(border=1)], id="with a border"),
        pytest.param(lambda b: [b.front_end(peak=9000)], id="with a window that amplifies"),
    ],
)
def test_a_chain_that_differs_runs_on_single_operators(build):
    b = SignalBuilder()
    assert "micro_features" not in operators(check_in_numpy(b, build(b)))


@pytest.mark.parametrize(
    ("build", "left"),
    [
        (lambda b: [b.to_float(b.front_end(scale=1600))], {"cast", "mul"}),
        (lambda b: [x := b.front_end(), b.to_float(x)], {"cast", "mul"}),
        (lambda b: [b.builtin("ADD", [b.to_float(b.front_end()), constant(range(7), "float32")])], {"add"}),
        (lambda b: [b.builtin("CAST", [b.to_int8(b.front_end())], "int32")], {"cast"}),
    ],
)
def test_what_is_no_small_table_stays_after_the_fused_node(build, left):
    b = SignalBuilder()
    assert operators(check_in_numpy(b, build(b))) == {"micro_features", *left}


def classifier(b, features):
    scores = b.dense(b.builtin("RESHAPE", [features, [1, 7]], shape=(1, 7), scale=features.scale), 4)
    scores.shape = 1, 4
    return scores


def opened(b, outputs, folder):
    (folder / "model.tflite").write_bytes(b.build(outputs))
    return NNGraph.load_graph(str(folder / "model.tflite"))


@pytest.mark.parametrize("border", [0, 1], ids=["fused", "single"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_quantizing_leaves_the_front_end_exact(dtype, border, tmp_path):
    b = SignalBuilder()
    logarithms = b.front_end(border=border)
    features = b.to_float(logarithms) if dtype == "float32" else b.to_int8(logarithms)
    b.inputs[0].scale, features.scale = 2**-15, 0.1 if dtype == "int8" else None
    G = opened(b, [classifier(b, features)], tmp_path)
    before = run_samples(G, b.samples)
    if dtype == "int8":
        G.quantize(graph_options={"bits": 16})
    else:
        G.quantize(G.collect_statistics(b.samples[0]))
    G.write_graph_state(str(tmp_path / "state.json"))
    G = NNGraph.load_graph(str(tmp_path / "state.json"))
    assert G.input_nodes()[0].out_qs == [QType(np.int16, 2**-15)]
    assert not G.nodes(ops.FcParameters)[0].is_float
    assert qsnr(before[0].astype(float), run_samples(G, b.samples)[0].astype(float)) > 30
    errors = {error.name: error.max_error for error in G.qerror(b.samples[0])}
    assert errors["input_1"] == errors["CUSTOM_0_13" if border else "CUSTOM_0_0_features"] == 0


def test_export_refuses_by_operator():
    b = SignalBuilder()
    with pytest.raises(NNToolError, match=r"CUSTOM_0_0: LiteRT has no operator like signal_window[^$]*for uint32"):
        export_tflite(import_tflite(b.build([b.front_end()])))


def with_options(b, content):
    output = b.delay(b.noise([4], "int16"), 1)
    b.operators[-1].custom_options = content
    return output


def past_its_input(b):
    output = b.filter_bank(b.noise([20], "uint32"), 4)
    b.operators[-1].inputs[3] = constant([19] * 5, "int16")
    return output


def in_a_branch(b):
    inner = SignalBuilder()
    branch = inner.subgraph([inner.delay(inner.noise([4], "int16"), 1)])
    inputs = [constant([True], "bool"), b.noise([4], "int16")]
    return b.builtin("IF", inputs, "int16", (4,), then_subgraph_index=branch, else_subgraph_index=branch)


REFUSALS = {
    "delay_length is missing or damaged": lambda b: with_options(b, b"\x01\xff\x24\x01"),
    "option delay_length is missing": lambda b: with_options(b, None),
    "SignalDelay: delay_length must be from 0 to": lambda b: b.delay(b.noise([4], "int16"), -1),
    "past the limit of": lambda b: b.delay(b.noise([4000, 1], "int16"), 2**25),
    "must both be int16": lambda b: b.delay(b.noise([4], "float32"), 1),
    "inside a loop or a branch": in_a_branch,
    "frame_step must be from 1": lambda b: b.framer(b.noise([4], "int16"), 4, 0, True)[0],
    "no multiple of its frame_step": lambda b: b.framer(b.noise([4], "int16"), 4, 3, True)[0],
    "at most frame_size": lambda b: b.framer(b.noise([4], "int16"), 2, 4, True)[0],
    "stacker_step must be from 1 to 2": lambda b: b.stacker(b.noise([4], "int16"), 1, 0, 3)[0],
    "frame_step must be from 1 to 4": lambda b: b.overlap_add(b.noise([1, 4], "int16"), 5),
    "at most 500 frames": lambda b: b.overlap_add(b.noise([501, 4], "int16"), 2),
    "up to 31 fractional bits": lambda b: b.window(b.noise([4], "int16"), [1] * 4, 32),
    "does not divide into windows of 3": lambda b: b.window(b.noise([4], "int16"), [1] * 3),
    r"power of two from 4 to 4096 \(found 400": lambda b: b.fft(b.noise([400], "int16"), 400),
    "does not suit a transform of length 8": lambda b: b.fft(b.noise([9], "int16"), 8),
    "does not suit a transform of length 16": lambda b: b.fft(b.noise([16], "float32"), 16, "Irfft"),
    "does not have the bins 0:5": lambda b: b.energy(b.noise([8], "int16"), 0, 5),
    "reaches outside the 20 bins": past_its_input,
    "num_channels must be 4": lambda b: b.subtract_noise(b.noise([4], "uint32"), num_channels=5)[0],
    "found 100 entries": lambda b: b.pcan(x := b.noise([4], "uint32"), x, entries=100),
    "shifts must be from 0 to 31": lambda b: b.log(b.noise([4], "uint32"), bits=-1),
    "must read uint32, and write int16": lambda b: b.log(b.noise([4], "int32")),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_operator_and_the_cause(cause):
    b = SignalBuilder(runs=1)
    with pytest.raises(NNToolError, match=cause) as refusal:
        require_known(import_tflite(b.build([REFUSALS[cause](b)])))
    assert "CUSTOM_" in str(refusal.value)
