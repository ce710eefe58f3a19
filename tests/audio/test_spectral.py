"""Compares features with stored ones of the libraries, which `benchmarks/features.py --store` writes."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.features import CASES, STORED_SAMPLES, STORED_VALUES, int8_type, stored_part, stored_sound
from nntool.audio.spec import PRESETS, parse_front_end
from nntool.graph import QType, ops
from nntool.graph.execution import run_graph
from nntool.graph.qtype import FLOAT, Q15
from nntool.runners import run_plan
from tests.compiling import assert_same, host_compiler, plan_of
from tests.graph.ops.examples import one_node, side_by_side
from tests.runners.tools import one_of_each

with np.load(Path(__file__).with_name("libraries.npz")) as stored:
    LIBRARIES = {spec: (int(row[0]), row[1:]) for spec, row in zip(stored["specs"], stored["rows"], strict=True)}
SOUND = stored_sound()[None]


def clip_graph(spec, qtype):
    return parse_front_end(f"{PRESETS.get(spec, spec)},clip={STORED_SAMPLES}").graph(LIBRARIES[spec][0], qtype)


def features(spec, qtype):
    return np.resize(stored_part(*run_graph(clip_graph(spec, qtype), [SOUND])), STORED_VALUES)


@pytest.mark.parametrize("spec", CASES)
def test_int8_features_are_within_a_step_of_the_librarys(spec):
    wanted = LIBRARIES[spec][1]
    qtype = int8_type(wanted)
    assert np.mean(np.abs(features(spec, qtype).astype(int) - qtype.quantize(wanted)) <= 1) >= 0.99


@pytest.mark.parametrize("spec", CASES)
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_wider_features_are_nearer(spec, dtype):
    wanted = LIBRARIES[spec][1]
    qtype = FLOAT if dtype == "float32" else QType(dtype, np.abs(wanted).max() / 32767)
    assert np.quantile(np.abs(qtype.dequantize(features(spec, qtype)) - wanted), 0.99) < np.ptp(wanted) / 1000


@pytest.mark.parametrize("new_frames", [1, 3])
@pytest.mark.parametrize("fields", ["top_db=none,mean=3", "top_db=30", "ref=max", "log=ln,eps=1e-4,normalize=peak"])
@pytest.mark.parametrize("qtype", [FLOAT, QType(np.int8, 3, 60)], ids=str)
def test_a_stream_gives_the_features_of_its_last_clip_with_silence_before(fields, new_frames, qtype):
    front_end = parse_front_end(f"librosa:mfcc,rate=16k,fft=128,hop=128,bands=12,n_mfcc=5,center=false,{fields}")
    whole, stream, state = front_end.graph(6, qtype), front_end.graph(6, qtype, new_frames), {}
    sound, step = np.pad(SOUND, [(0, 0), (768, 0)]), 128 * new_frames
    for end in range(768 + step, 2500, step):
        (found,) = run_graph(stream, [sound[:, end - step : end]], state)
        (wanted,) = run_graph(whole, [sound[:, end - 768 : end]])
        np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("power", [1, 2])
def test_the_logarithm_of_any_peak_is_accurate(power):
    qtype, logarithm = QType(np.int16, 0.002), ops.Logarithm(1, 1e-7, 1e-6)
    node = ops.PeakNormalizationParameters("node", power=power, logarithm=logarithm)
    one_node(node, [((1,), qtype), ((1,), Q15)])
    levels, peaks = np.arange(-20000, 3000, 997)[:, None], np.r_[-32768, -300:300, 300:32768:61, 32767]
    wanted = logarithm.of(np.exp(qtype.dequantize(levels)) / (np.maximum(np.abs(peaks), 1) / 32768) ** power)
    assert np.abs(qtype.dequantize(*node.execute([levels, peaks])) - wanted).max() < 0.011


def assert_runs_as_numpy(G, inputs, target):
    runs = (run_graph(G, sample) for sample in zip(*inputs, strict=True))
    result = run_plan(plan_of(G, target), "model", inputs, compiler=host_compiler() if target == "host" else None)
    assert_same(result.outputs, [np.array(output) for output in zip(*runs, strict=True)])


def test_compiled_features_are_those_of_numpy():
    specs = [spec for spec in CASES if any(word in spec for word in ("mlperf", "normalize", "ref=", "mean="))]
    clips = np.array([SOUND, SOUND // 3000, -np.abs(SOUND) - 5])
    G, inputs = side_by_side((clip_graph(spec, int8_type(LIBRARIES[spec][1])), [clips]) for spec in specs)
    assert_runs_as_numpy(G, inputs, "host")


@pytest.mark.parametrize("target", one_of_each(lambda target: target.tuned_for))
def test_the_loops_around_the_spectrogram_take_any_length(target):
    rng, levels, cases = np.random.default_rng(0), QType(np.int16, 0.002), []
    for bands, output in ((3, QType(np.int8, 0.1, 5)), (13, QType(np.uint8, 1, 9)), (40, QType(np.int16, 0.004))):
        transform = rng.uniform(-0.3, 0.3, (3, bands)).tolist()
        for node, inputs in (
            (ops.CepstrumParameters("node", transform=transform, bias=-3, out_qs=[output]), []),
            (ops.GlobalMaxPoolParameters("node", axis=(1,)), []),
            (ops.PeakNormalizationParameters("node", logarithm=ops.Logarithm(1, 1e-20, 1e-6)), [((1,), Q15)]),
        ):
            G, _ = one_node(node, [((5, bands), levels), *inputs])
            peaks = np.array([0, 1, -3, 700, 32767, -32768], np.int16)[:, None]
            cases.append((G, [rng.integers(-32768, 32768, (6, 5, bands), np.int16), *[peaks] * len(inputs)]))
    assert_runs_as_numpy(*side_by_side(cases), target)
