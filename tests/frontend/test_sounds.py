import wave

import numpy as np
import pytest

from nntool.api import NNToolError
from tests.frontend.support import identity_graph, read_as

LEVELS = [-1, -0.5, 0, 0.25]


def write_sound(path, levels, width=2, channels=1):
    half = 1 << (8 * width - 1)
    offset = half if width == 1 else 0
    data = b"".join((int(level * half) + offset).to_bytes(width, "little", signed=width > 1) for level in levels)
    with wave.open(str(path), "wb") as sound:
        sound.setparams((channels, width, 16000, 0, "NONE", ""))
        sound.writeframes(data)
    return path


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_samples_of_any_width_are_real_values(tmp_path, width):
    assert read_as(identity_graph((1, 4)), write_sound(tmp_path / "a.WAV", LEVELS, width)).tolist() == [LEVELS]


def test_samples_are_quantized_for_an_integer_input(tmp_path):
    G = identity_graph((1, 4), dtype=np.int8, scale=1 / 128)
    assert read_as(G, write_sound(tmp_path / "a.wav", LEVELS)).tolist() == [[-128, -64, 0, 32]]


def test_stereo_is_averaged_unless_the_input_has_room(tmp_path):
    path = write_sound(tmp_path / "a.wav", LEVELS, channels=2)
    assert read_as(identity_graph((1, 2)), path).tolist() == [[-0.75, 0.125]]
    assert read_as(identity_graph((1, 2, 2)), path).tolist() == [[[-1, -0.5], [0, 0.25]]]


def test_a_model_that_takes_features_is_told_apart(tmp_path):
    with pytest.raises(NNToolError, match=r"has 4 samples, but input_1 takes 490 values .*features"):
        read_as(identity_graph((1, 49, 10, 1)), write_sound(tmp_path / "a.wav", LEVELS))


def test_every_truncation_is_refused(tmp_path):
    path = write_sound(tmp_path / "a.wav", LEVELS)
    whole = path.read_bytes()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(NNToolError, match=r"a\.wav: (damaged|the file is cut short)"):
            read_as(identity_graph((1, 4)), path)
