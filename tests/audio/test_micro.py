"""Both of TFLite Micro's front ends give their references' features, bit for bit."""

import numpy as np
import pytest

from nntool.audio.spec import parse_front_end
from nntool.graph import QType
from nntool.graph.execution import run_graph
from tests.audio.micro_references import KEPT, sounds
from tests.graph.helpers import run_samples

REFERENCES = dict(np.load(KEPT))
SOUNDS = sounds()
VOWELS = SOUNDS["vowels"]


def features(preset, sound, qtype):
    front_end, frames = parse_front_end(preset), REFERENCES[preset].shape[1]
    return run_graph(front_end.graph(frames, qtype), [sound[None, : front_end.span(frames)]])[0]


@pytest.mark.parametrize("preset", REFERENCES)
def test_features_are_those_of_the_reference(preset):
    for (name, sound), expected in zip(SOUNDS.items(), REFERENCES[preset], strict=True):
        np.testing.assert_array_equal(features(preset, sound, QType(expected.dtype)), expected, name, strict=True)


def test_the_weights_that_hang_on_a_last_bit():
    """With correctly rounded logarithms each is off by one, and a rare feature with it."""
    bands = parse_front_end("micro-wake-word").graph(1, QType())["features"].bands
    places = (32, 12), (33, 3), (38, 21), (39, 8)
    assert [bands[band].weights[index] for band, index in places] == [2471, 1625, 1401, 2695]


@pytest.mark.parametrize(
    "qtype", [QType("int8", 0.10196, -128), QType("uint8", 0.07, 3), QType("int16", 0.001)], ids=str
)
def test_real_features_are_quantized_with_the_models_type(qtype):
    expected = qtype.quantize(REFERENCES["micro-wake-word"][0])
    np.testing.assert_array_equal(features("micro-wake-word", VOWELS, qtype), expected, strict=True)


def test_micro_speech_ignores_an_int8_scale_and_gives_other_types_real_values():
    stored = REFERENCES["micro-speech"][0]
    np.testing.assert_array_equal(features("micro-speech", VOWELS, QType("int8", 0.5, 7)), stored)
    real = features("micro-speech", VOWELS, QType())
    np.testing.assert_allclose(real, (stored + 128.0) * 26 / 256, atol=0.07)


def test_a_stream_starts_from_silence_and_keeps_its_noise_and_its_frames():
    front_end, expected = parse_front_end("micro-speech"), REFERENCES["micro-speech"][0]
    parts = np.stack([VOWELS[None, start : start + 800] for start in range(0, 6400, 640)])
    (windows,) = run_samples(front_end.graph(5, QType("int8"), 2), [parts], {})
    np.testing.assert_array_equal(windows[0], [*[[-128] * 40] * 3, *expected[:2]])
    np.testing.assert_array_equal(windows[-1], expected[15:20])


def test_a_whole_clip_owes_nothing_to_the_one_before():
    front_end = parse_front_end("micro-speech")
    clips = np.stack([VOWELS[None, : front_end.span(6)]] * 2)
    (results,) = run_samples(front_end.graph(6, QType("int8")), [clips], {})
    np.testing.assert_array_equal(results, [REFERENCES["micro-speech"][0][:6]] * 2)
