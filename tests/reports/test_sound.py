"""Reports on a network behind an audio front end: its share of real time, its features and the advice."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from nntool.api import NNGraph
from nntool.graph.ops import Sound
from nntool.reports.page.features import MOST_COLUMNS, Features
from nntool.shell.main import main
from tests.models.builder import ModelBuilder
from tests.reports.document import read_page
from tests.support import MODEL

# A frame every 10 ms, with a bin every 250 Hz.
SPEC = "tf.signal:log-spectrogram,rate=8000,window=32,hop=80"
FRAMES, BINS, CLIP = 6, 17, 432


@pytest.fixture
def model(tmp_path):
    b = ModelBuilder()
    x = b.conv(b.input([1, FRAMES, BINS, 1]), 4, (3, BINS), padding="VALID")
    (tmp_path / "model.tflite").write_bytes(b.build([b.dense(x, 3)]))
    return tmp_path / "model.tflite"


def tones(bins):
    """A tone for each frame, in the middle of its bin."""
    return (20000 * np.sin(2 * np.pi * np.outer(bins, np.arange(80)) / 32)).astype(np.int16).ravel()


def levels(url):
    """The picture's places on the colour scale, as [time, feature]."""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))[::-1].T


@pytest.mark.parametrize(
    ("options", "bins"),
    [
        ([], [2, 9, 4, 13, 6, 3]),
        (["--keep-state"], [*range(2, 15)] * 6),
        (["--keep-state", "--stream", "2"], [3, 11] * 5),
    ],
)
def test_the_page_draws_each_frame_of_the_sound_once(tmp_path, model, options, bins):
    np.save(tmp_path / "sound.npy", tones(bins))
    run = ["run", str(model), "--audio", SPEC, "--input", str(tmp_path / "sound.npy"), "--on", "python"]
    assert main([*run, *options, "--report", str(tmp_path / "r.html")]) == 0
    view = read_page(tmp_path / "r.html")["features"]
    (picture,) = view.find("img")
    drawn = levels(picture.attributes["src"])
    assert drawn.shape == (len(bins), BINS)
    assert (drawn[range(len(bins)), bins] == drawn.max(axis=1)).all()
    assert (drawn[:, 0] < drawn.max(axis=1)).all()
    assert f"{len(bins)} frames of 17, one every 10 ms" in view.text
    assert f"of {(80 * len(bins) - 48) / 8000:.3g} s at 8,000 Hz, with a peak at 61% of full scale" in view.text


def test_a_long_recording_is_narrowed_without_losing_a_short_sound():
    values, samples = np.zeros((3 * MOST_COLUMNS, 2)), np.zeros(3 * MOST_COLUMNS, np.int16)
    values[100, 1], samples[100] = 1, -32768
    features = Features(input_name="x", sound=Sound(8000, 1, 1), samples=samples, values=values)
    assert np.argwhere(levels(features.picture())).tolist() == [[33, 1]]
    assert [point for point in features.waveform().split() if not point.endswith(",0")] == ["99,-100"]


def test_digital_silence_is_drawn_flat():
    features = Features(input_name="x", sound=Sound(8000, 1, 1), samples=np.zeros(2, np.int16), values=np.ones((2, 3)))
    assert not levels(features.picture()).any()
    assert features.waveform() == "0,0 1,0 1,0 0,0"


def test_a_run_gives_its_share_of_real_time_everywhere(tmp_path, model, capsys):
    np.save(tmp_path / "sound.npy", tones([5] * 20))
    run = ["run", str(model), "--audio", SPEC, "--stream", "2", "--keep-state", "--input", str(tmp_path / "sound.npy")]
    assert (
        main([*run, "--clock", "50", "--report", str(tmp_path / "r.html"), "--report", str(tmp_path / "r.json")]) == 0
    )
    report, page = json.loads((tmp_path / "r.json").read_text()), read_page(tmp_path / "r.html")
    share = report["cycles"] / 1_000_000  # the cycles of 20 ms
    assert (report["sound_milliseconds"], report["real_time_share"]) == (20, pytest.approx(share))
    sentence = f"Each run handles 20 ms of sound, using {100 * share:.3g}% of real time at 50 MHz"
    assert f"{sentence}\n" in capsys.readouterr().out
    assert sentence in page["slow"].text


def test_without_a_run_the_share_is_an_estimate_and_without_cycles_there_is_none(tmp_path, model):
    G = NNGraph.load_graph(model)
    G.audio(SPEC)
    report = G.write_report(tmp_path / "r.html", clock=0.01)
    assert report.real_time_share == pytest.approx(sum(layer.estimated_cycles for layer in report.layers) / 600)
    assert "60 ms of sound, using an estimated " in report.summary()
    assert "cannot keep up" in report.summary()
    assert not list(read_page(tmp_path / "r.html").find("img"))
    assert "Each run handles 60 ms of sound\n" in G.write_report(tmp_path / "r.html", on="rv32").summary()
    assert "sound" not in NNGraph.load_graph(MODEL).write_report(tmp_path / "r.html", on="python").to_json()


def test_the_terminal_leaves_out_a_streams_warm_up_and_says_where_each_score_peaks(model):
    G = NNGraph.load_graph(model)
    G.audio(SPEC)
    result = G.run([tones([*range(2, 15)] * 2)], on="python", keep_state=True)
    text = result.show()
    assert text.startswith("The stream's first whole result is sample 2.\nsample 2, output_1")
    peaks = 2 + result.outputs[0].reshape(26, 3)[2:].argmax(axis=0)
    assert f"  sample {peaks}\n" in text


def test_a_front_ends_own_node_does_not_take_the_name_of_the_features(tmp_path):
    b = ModelBuilder()
    (tmp_path / "model.tflite").write_bytes(b.build([b.dense(b.input([1, 120]), 3)]))
    G = NNGraph.load_graph(tmp_path / "model.tflite")
    G.audio("micro-speech")
    assert G["input_1_features"].out_dims[0].shape == [1, 120]
