"""The compiled front end gives NumPy's features with any sizes and tables, also where its arithmetic wraps."""

from dataclasses import replace

import numpy as np
import pytest

from nntool.audio.micro import MicroSpeech, MicroWakeWord
from nntool.graph import GraphError, QType
from nntool.graph.ops import Band, MicroFeaturesParameters
from nntool.graph.ops.micro_stages import GAIN_TABLE_LENGTH, GainControl, NoiseReduction
from nntool.kernels.base import VECTORS, XPULP
from nntool.runners import run_plan
from nntool.targets import NATIVE_TARGET
from tests.audio.micro_references import sounds
from tests.compiling import assert_same, host_compiler, least_l1, plan_of
from tests.graph.helpers import run_samples
from tests.graph.ops.examples import example_graphs, one_node, side_by_side
from tests.runners.tools import one_of_each

FRAMES = 5
# The transform's length, the window's, the hop, the output's type and the most that a band's weight is.
SIZES = [
    (16, 16, 21, "int16", 4096),
    (32, 23, 7, "float32", 32767),
    (128, 100, 33, "uint8", 1000),
    (256, 200, 80, "int16", 32767),
    (2048, 1600, 160, "int8", 2000),
]


def random_node(rng, fft_length, length, hop, dtype, most_weight):
    def whole(low, high, count=None):
        return tuple(rng.integers(low, high + 1, count).tolist()) if count else int(rng.integers(low, high + 1))

    bins, shift, is_wild = fft_length // 2 + 1, whole(8, 14), most_weight > 4096
    starts = [0, bins - 3, *whole(0, bins - 1, whole(1, 20))]
    bands = [Band(first, whole(0, most_weight, min(whole(3, 30), bins - first))) for first in starts]
    most_factor, most_shift = (2**31 - 1, 31) if is_wild else (2**13, 8)
    factors = whole(0, most_factor, 2), whole(0, most_factor, 2), whole(0, most_factor)
    noise = NoiseReduction(*factors, whole(0, most_shift), whole(0, 31) if is_wild else 14, bool(whole(0, 1)))
    gains = GainControl(whole(-32768, 32767, GAIN_TABLE_LENGTH), whole(0, most_shift))
    return MicroFeaturesParameters(
        "node",
        window=tuple(np.minimum(whole(0, 3 << shift - 1, length), 1 << shift).tolist()),
        window_shift=shift,
        hop=hop,
        fft_length=fft_length,
        peak_restarts=bool(whole(0, 1)),
        bands=(*bands, Band(2, ())),
        noise_reduction=noise,
        gain_control=None if fft_length == 16 else gains,
        log_scale=1400 if fft_length == 16 else 64,
        correction_bits=whole(0, 3),
        levels=() if fft_length == 16 else whole(0, 127, 1400),
        restarts=fft_length == 128,
        out_qs=[QType(dtype), QType("int32")],
    )


def front_ends(seed):
    """One graph of the presets and of random nodes, with a sample for each kind of sound."""
    rng, cases = np.random.default_rng(seed), []
    for node in (random_node(rng, *sizes) for sizes in SIZES):
        noise = rng.integers(-(2**31), 2**31, len(node.bands)) >> rng.integers(0, 32, len(node.bands))
        samples = (1, (FRAMES - 1) * node.hop + len(node.window)), QType("int16")
        cases.append(one_node(node, [samples, (noise.astype(np.int32), QType("int32"))])[0])
    cases += [MicroSpeech().graph(FRAMES, QType("int8")), MicroWakeWord().graph(FRAMES, QType(), 3)]
    G, _ = side_by_side((case, []) for case in cases)
    clips = np.stack(list(sounds().values()))[:, None, 1600:]
    return G, [clips[..., : node.dims.size()] for node in G.input_nodes()]


def check(target, seed, **options):
    G, inputs = front_ends(seed)
    plan = plan_of(G, target, **options)
    compiler = host_compiler() if target == NATIVE_TARGET.name else None
    run = run_plan(plan, "model", inputs, keep_state=True, compiler=compiler)
    assert_same(run.outputs, run_samples(G, inputs, {}))


@pytest.mark.parametrize("target", one_of_each(lambda target: target.tuned_for & (XPULP | VECTORS)))
def test_each_instruction_set_gives_numpys_features(target):
    check(target, 0)


def test_frames_are_tiled_in_the_least_l1_on_an_odd_number_of_cores():
    check(NATIVE_TARGET.name, 1, cores=5, l1=least_l1(front_ends(1)[0], 5))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fft_length": 48}, "power of two"),
        ({"fft_length": 16}, "16 for a window of 24"),
        ({"window_shift": 11}, "from 0 to 1.*4096"),
        ({"bands": (Band(16, (1, 1)),) * 3}, "within the spectrum.*18"),
        ({"bands": (Band(0, (-1,)),) * 3}, "found -1"),
        ({"fft_length": 256, "bands": (Band(0, (32767,) * 65),) * 3}, "found 2129855"),
        ({"bands": (Band(0, (1,)),)}, "does not suit 1 bands"),
        ({"correction_bits": 32}, "shifts.*32"),
        ({"gain_control": GainControl((1, 2), 6)}, "2 entries"),
        ({"levels": (0, 40000)}, "found 40000"),
        ({"out_qs": [QType("int8"), QType("int32")]}, "from levels"),
    ],
)
def test_what_the_kernel_cannot_take_is_refused(changes, cause):
    ((G, _),) = example_graphs(MicroFeaturesParameters, "int16")
    with pytest.raises(GraphError, match=cause):
        replace(G["node"], **changes).bind(G["node"].in_dims, G["node"].in_qs)
