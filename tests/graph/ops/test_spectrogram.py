"""The integer spectrogram stays near the float one, and its kernel gives NumPy's bits."""

import numpy as np
import pytest

from nntool.errors import NNToolError
from nntool.graph import GraphError, QType
from nntool.graph.ops.spectrogram import Band, Logarithm, SpectrogramParameters
from nntool.graph.qtype import FLOAT, Q15
from nntool.runners import run_plan
from nntool.sdk.autotiler.converters import model_of
from tests.compiling import assert_same, host_compiler, kernels_of, plan_of
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import one_node, side_by_side
from tests.runners.tools import one_of_each

DECIBELS = Logarithm(10 / np.log(10), floor=1e-10)
DECIBEL_STEPS = QType("int8", 160 / 255, 31)


def hann(length):
    return tuple(np.hanning(length + 1)[:-1].tolist())


def triangles(count, low, high, bins):
    """Bands that widen from bin `low` to bin `high`, of which the first may be empty."""
    edges = np.geomspace(low + 10, high + 10, count + 2) - 10
    return Band.rows_of(np.array([np.interp(range(bins), edges[at : at + 3], [0, 1, 0]) for at in range(count)]))


def sounds(length):
    """Sounds of every loudness, some of which leave most bins 100 dB or more below their peak."""
    rng, time = np.random.default_rng(0), np.arange(length)
    pitch = np.cumsum(0.05 + 0.01 * np.sin(time / 300))
    voice = sum(np.sin(harmonic * pitch) / harmonic**2 for harmonic in range(1, 20)) * np.sin(time / 700) ** 2
    signals = {
        "voice": 20_000 * voice,
        "noise": rng.normal(0, 8000, length),
        "near silence": rng.normal(0, 0.7, length),
        "clipped": 500_000 * voice,
        "tone": 32_767 * np.sin(0.3 * time),
        "square": np.where(time % 16 < 8, 32_767, -32_768),
        "highest pitch": np.where(time % 2, 32_767, -32_768),
        "lowest sample": np.full(length, -32_768),
        "offset": np.full(length, -1),
        "silence": np.zeros(length),
    }
    return {name: np.clip(np.rint(values), -32768, 32767).astype(np.int16) for name, values in signals.items()}


def spectrogram(fft_length, output, frames=3, rows=(), samples=Q15, **attributes):
    """A graph of one node, and all the sounds as its samples."""
    attributes = {"window": hann(fft_length), "hop": fft_length // 2 + 1} | attributes
    node = SpectrogramParameters("node", out_qs=[output], fft_length=fft_length, **attributes)
    shape = *rows, len(node.window) + (frames - 1) * node.hop + (node.hop > 1)
    return one_node(node, [(shape, samples)])[0], [np.reshape([*sounds(np.prod(shape)).values()], (-1, *shape))]


def both_forms(G, inputs):
    node = G["node"]
    return node.execute(inputs)[0], node.real_results(inputs[0] * node.in_qs[0].tensor_scale)


@pytest.mark.parametrize("length", [2, 30, 256, 320, 375, 400, 480, 512, 640, 2048, 4096])
@pytest.mark.parametrize("has_bands", [False, True])
def test_decibels_in_int8_are_within_a_step(length, has_bands):
    bands = triangles(40, 0, length // 2, length // 2 + 1) if has_bands else ()
    actual, real = both_forms(*spectrogram(length, DECIBEL_STEPS, 20, bands=bands, logarithm=DECIBELS))
    is_near = np.abs(actual.astype(int) - DECIBEL_STEPS.quantize(real)) <= 1
    assert is_near.mean(axis=(1, 2)).min() >= 0.99  # for each sound
    depth = 120 if length % 2 else 130  # an odd length has no opening stage, and so two bits less
    assert is_near[real > real.max(axis=-1, keepdims=True) - depth].all()


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("bands", [(), triangles(20, 3, 100, 201)], ids=["bins", "bands"])
@pytest.mark.parametrize("scale", [2**-15, 1, 0.0137])
def test_floats_have_four_digits(power, bands, scale):
    actual, real = both_forms(*spectrogram(400, FLOAT, samples=QType("int16", scale), power=power, bands=bands))
    peaks = (200 * scale * np.array([32768, 32768, 2, *[32768] * 5, 1, 0])).reshape(-1, 1, 1)
    assert (np.abs(actual ** (1 / power) - real ** (1 / power)) <= 1e-4 * real ** (1 / power) + 1e-7 * peaks).all()


@pytest.mark.parametrize("logarithm", [None, Logarithm(offset=1e-6), Logarithm(-2, floor=0.01, offset=1)])
@pytest.mark.parametrize("output", [QType("int16", 1e-3, 5), QType("uint8", 0.1, 100), FLOAT], ids=str)
def test_each_output_type_follows_the_real_values(output, logarithm):
    bands = triangles(10, 1, 30, 33)
    G, (samples,) = spectrogram(64, output, power=1, bands=bands, logarithm=logarithm)
    actual, real = both_forms(G, [samples[[1, 2, -1]]])
    if output.is_float:
        np.testing.assert_allclose(actual, real, rtol=1e-4, atol=1e-4 if logarithm else 0)
    else:
        np.testing.assert_allclose(actual, output.quantize(real).astype(int), rtol=0, atol=1)


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"fft_length": 441}, "no prime factor but 2, 3 and 5 .found 441"),
        ({"fft_length": 16384}, "at most 8192"),
        ({"samples": QType("int16", 1, 3)}, "found zero point 3"),
        ({"bands": (Band(0, (1, -0.5)),)}, "found -0.5"),
        ({"bands": (Band(8, (1, 1)),)}, "found 2 weights from bin 8"),
        ({"power": 3}, "and power 3"),
    ],
)
def test_what_integers_cannot_do_is_refused(changes, found):
    with pytest.raises(GraphError, match=found):
        spectrogram(**{"fft_length": 16, "output": FLOAT} | changes)


def test_the_autotiler_back_end_refuses_it():
    with pytest.raises(NNToolError, match=r"node \(spectrogram\): the AutoTiler back end does not take this operator"):
        model_of(spectrogram(16, DECIBEL_STEPS)[0])


def assorted():
    """Between them these have every radix, opening, output type and way to divide the work."""
    wide = triangles(40, 0.6, 128, 257)
    offset, scaled = Logarithm(offset=1e-6), QType("int16", 0.3)
    return [
        spectrogram(512, QType("int16", 1e-3), 11, window=hann(480), hop=320, power=1, bands=wide, logarithm=offset),
        spectrogram(400, DECIBEL_STEPS, 1, logarithm=DECIBELS, bands=triangles(80, 0, 200, 201)),
        spectrogram(120, FLOAT, 2, rows=(2,), window=hann(77), logarithm=Logarithm(-1)),
        spectrogram(45, QType("uint8", 0.05, 3), 1, rows=(9,), power=1),
        spectrogram(64, FLOAT, 40, samples=scaled, window=hann(70), hop=3, bands=triangles(70, 2, 9, 33)),
        spectrogram(2, QType("int16", 1e-4), 5, window=(0.5,), hop=7),
        spectrogram(4096, DECIBEL_STEPS, 2, logarithm=DECIBELS),
    ]


@pytest.mark.parametrize("target", one_of_each(lambda target: (target.features, target.cores, target.is_tiled)))
def test_the_kernel_gives_numpys_bits(target):
    G, inputs = side_by_side(assorted())
    plan = plan_of(G, target)
    compiler = host_compiler() if plan.target.runner.is_native else None
    assert_same(run_plan(plan, "model", inputs, compiler=compiler).outputs, run_samples(G, inputs))


def test_a_long_input_is_tiled_and_tables_leave_a_small_l1():
    G, inputs = spectrogram(256, DECIBEL_STEPS, 100, logarithm=DECIBELS)
    plan = plan_of(G, "host", l1=4000, cores=3)
    assert any(operand.bypasses_l1 for operand in kernels_of(plan)[0].operands)
    assert_same(run_plan(plan, "model", inputs, compiler=host_compiler()).outputs, run_samples(G, inputs))
