"""NNTool's DSP preprocessing, with the keys and lines that GreenWaves' projects use."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from nntool.api import NNGraph, NNToolError
from nntool.audio.spec import parse_front_end
from nntool.sdk.dsp import dsp_spec
from tests.models.builder import ModelBuilder
from tests.state.support import shell_after

FRAMES = {"n_fft": 128, "frame_size": 100, "frame_step": 50, "sample_rate": 8000}
MEL = FRAMES | {"fmin": 20.0, "fmax": 3000.0, "n_fbanks": 12}
FIELDS = "rate=8k,fft=128,window=100,hop=50"
MEL_FIELDS = f"{FIELDS},low=20,high=3k,bands=12"
LOG_MEL = MEL | {"window": "hanning", "fbank_type": "tensorflow", "n_dct": 0, "n_frames": 7}
LOG_MEL |= {"log_type": "natural", "log_offset": 0.001, "magsquared": False}


@pytest.fixture
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = ModelBuilder()
    Path("net.tflite").write_bytes(b.build([b.conv(b.input([1, 7, 12, 1], "float32"), 4)]))
    Path("mel.json").write_text(json.dumps(LOG_MEL), "utf-8-sig")
    soundfile.write("long.wav", np.random.default_rng(0).normal(0, 0.1, 1000), 8000)


def meaning(node_type, shape, config):
    return parse_front_end(dsp_spec(node_type, shape, config))


def test_a_log_mel_spectrogram():
    wanted = parse_front_end(f"tf.signal:log-mel,{MEL_FIELDS},offset=0.001")
    assert meaning("MFCCPreprocessingParameters", [1, 7, 12], LOG_MEL) == wanted


def test_a_network_may_take_only_the_first_coefficients():
    config = FRAMES | {
        "fmin": 20,
        "fmax": 3000,
        "mfcc_bank_cnt": 12,
        "n_dct": 12,
        "dtype": "fix16",
        "use_tf_mfcc": True,
    }
    with pytest.warns(UserWarning, match="takes the first 5"):
        found = meaning("MFCCPreprocessingNode", [1, 7, 5, 1], config)
    assert found == parse_front_end(f"tf.signal:mfcc,{MEL_FIELDS},power=2,coefficients=5")


def test_a_spectrogram_needs_no_bands():
    found = meaning("RFFT2DPreprocessingNode", [1, 65, 1], FRAMES | {"magsquared": 0, "window_fn": None})
    assert found == parse_front_end(f"tf.signal:spectrogram,{FIELDS},taper=rectangular")


def test_librosas_filters_and_transform():
    found = meaning("MFCCPreprocessingNode", [7, 5], MEL | {"use_librosa": True, "log_type": "db", "n_dct": 5})
    wanted = parse_front_end(f"librosa:mfcc,{MEL_FIELDS},coefficients=5,top_db=none")
    assert (found.bands, found.levels, found.transform) == (wanted.bands, wanted.levels, wanted.transform)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frame_stop": 3}, "did you mean frame_step"),
        ({"preemp_factor": 0.97}, "preemp_factor must be 0"),
        ({"n_frames": 9}, "n_frames is 9, but the input is 7x12"),
        ({"fmax": "3000,ref=max"}, "fmax takes one value"),
        ({"magsquared": "maybe"}, "magsquared takes true or false"),
        ({"use_librosa": True}, "must have a log_type"),
        ({"n_dct": -1}, "n_dct takes a whole number"),
        ({"n_dct": 12, "log_type": None}, "n_dct must be 0"),
    ],
)
def test_a_wrong_configuration_is_refused(change, cause):
    with pytest.raises(NNToolError, match=cause):
        dsp_spec("MFCCPreprocessingNode", [7, 12], MEL | change)


@pytest.mark.usefixtures("in_a_project")
def test_a_script_calibrates_on_sound_and_tunes_the_front_end():
    with pytest.warns(UserWarning, match="MfccPreprocessing takes no options"):
        G = shell_after(
            "open net.tflite",
            "adjust",
            "dsp_preprocessing input_1 MFCCPreprocessingParameters --config_json mel.json --frame_step 60",
            'set input_norm_func "x: x/(1<<15)"',
            "aquant --scheme SQ8 long.wav --slices 0 460 1",
            "qtune --step MfccPreprocessing scheme=float float_type=float32",
            "qtune --step input_1 scheme=pow2",
        ).graph
    real = NNGraph.load_graph("net.tflite")
    real.insert_dsp_preprocessing(real[0], "MFCCPreprocessingNode", config_dict=LOG_MEL | {"frame_step": 60})
    assert (G[0].out_dims[0].size(), G[0].out_qs[0].dtype) == (460, np.int16)
    assert G.recipe.microphones == real.recipe.microphones
    assert G.recipe.is_quantized
