"""A network behind a microphone, or streamed, in every command."""

import numpy as np
import pytest
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from nntool import graph
from nntool.api import NNGraph
from nntool.audio.spec import parse_front_end
from nntool.errors import NNToolError
from nntool.generators.project import project_files
from nntool.graph import QType
from nntool.graph.execution import run_graph
from nntool.graph.history import with_history
from nntool.model.compiling import write_page
from nntool.model.listening import listener
from nntool.options import Options
from nntool.reports.outputs import outputs_text
from nntool.shell.main import main
from tests.generators.test_project import run_program
from tests.model.support import loaded
from tests.models.builder import ModelBuilder
from tests.support import identity_graph, read_as

RATE, WINDOW, HOP, FRAMES, BANDS = 8000, 64, 24, 12, 8
CLIP = (FRAMES - 1) * HOP + WINDOW
SPEC = f"tf.signal:log-mel,rate={RATE},window={WINDOW},hop={HOP},bands={BANDS}"


def sound(length=CLIP, seed=0):
    rng = np.random.default_rng(seed)
    tone = np.sin(np.arange(length) * rng.uniform(0.2, 1.2)) * rng.uniform(0.1, 0.5)
    loudness = np.repeat(rng.uniform(0.05, 1, length), 2 * HOP)[:length]
    return np.round((tone + rng.normal(0, 0.05, length)) * loudness * 2**15).astype(np.int16)


def wav(path, samples, rate=RATE):
    soundfile.write(path, samples, rate)
    return path


def features_of(samples):
    return run_graph(parse_front_end(SPEC).graph(FRAMES, QType()), [samples[None]])[0]


def classifier(folder, padding="VALID", dtype="int8"):
    b = ModelBuilder()
    x = b.conv(b.input([1, FRAMES, 1, BANDS], scale=0.03), 8, (3, 1), padding=padding, activation="RELU")
    outputs = [b.dense(b.op("RESHAPE", [x, [1, -1]]), 4)]
    return loaded(folder, b.build(outputs) if dtype == "int8" else b.build_float(outputs))


def listening(G, steps=None):
    G.audio(SPEC)
    G.stream(steps)
    return G


@pytest.mark.parametrize(
    ("shape", "is_transposed"),
    [([1, FRAMES, BANDS, 1], False), ([1, 1, BANDS, FRAMES], True), ([1, FRAMES * BANDS], False)],
)
def test_the_inputs_shape_tells_frames_from_features(shape, is_transposed):
    wanted = features_of(sound())
    found = read_as(listening(identity_graph(shape)), sound())
    assert np.array_equal(found, (wanted.T if is_transposed else wanted).reshape(shape))


def test_an_input_of_other_features_is_refused_and_stays_as_it_was():
    G = identity_graph([1, 16, 6])
    with pytest.raises(NNToolError, match="gives 8 features a frame, but input_1 is 1x16x6"):
        G.audio(SPEC)
    assert G["input_1"].dims.shape == [1, 16, 6]


def test_an_axis_of_time_that_is_not_the_front_ends_is_refused():
    with pytest.raises(NNToolError, match="lie along axis 1"):
        listening(identity_graph([1, FRAMES, BANDS])).stream(1, time_axis=2)


def test_sounds_are_taken_as_people_save_them(tmp_path):
    G, samples = listening(identity_graph([FRAMES, BANDS])), sound()
    wanted = features_of(samples)
    stereo = wav(tmp_path / "stereo.flac", np.stack([samples, samples], 1))
    longer = wav(tmp_path / "longer.wav", np.concatenate([samples, samples[: HOP - 1]]))
    for source in (wav(tmp_path / "plain.wav", samples), stereo, longer, samples / np.float32(2**15)):
        assert np.array_equal(read_as(G, source), wanted)
    short = features_of(np.pad(samples[:200], (0, CLIP - 200)))
    assert np.array_equal(read_as(G, wav(tmp_path / "short.wav", samples[:200])), short)
    fast = wav(tmp_path / "fast.wav", soxr.resample(samples / 2**15, RATE, 44100), 44100)
    assert np.abs(read_as(G, fast) - wanted)[1:-1, :-1].max() < 0.02


def test_a_recording_is_not_cut_short_in_silence(tmp_path):
    G, recording = listening(classifier(tmp_path)), wav(tmp_path / "long.wav", sound(CLIP + HOP))
    with pytest.raises(NNToolError, match=f"takes a clip of {CLIP}.*--keep-state"):
        read_as(G, recording)
    G.stream(1)
    with pytest.raises(NNToolError, match="give --keep-state"):
        read_as(G, recording)


@pytest.mark.parametrize(("padding", "steps"), [("VALID", None), ("VALID", 3), ("SAME", None), ("SAME", 2)])
def test_each_step_of_a_recording_gives_what_the_clip_that_ends_there_gives(tmp_path, padding, steps):
    whole, recording, frames = listening(classifier(tmp_path, padding)), sound(CLIP + 6 * HOP + 5), steps or 1
    G = whole.copy()
    G.stream(steps)
    found = read_as(G, recording, keep_state=True)
    clips = np.stack([recording[None, at * HOP :][:, :CLIP] for at in range(0, 7, frames)])
    assert len(found) == (FRAMES + 6) // frames
    assert np.array_equal(found[FRAMES // frames - 1 :], read_as(whole, clips))
    assert len(np.unique(found[-3:], axis=0)) == 3
    heard = G.recipe.keeping_state().listener
    assert heard.graph["output_1"].warm_up == FRAMES // frames - 1
    assert bool(heard.obstacle) == (padding == "SAME")


@pytest.mark.parametrize("time_axis", [1, 2])
def test_a_streamed_network_takes_a_sequence_of_any_length(tmp_path, time_axis):
    G = identity_graph(np.insert([1, 2], time_axis, 12).tolist())
    G.stream(3, time_axis=time_axis)
    rows = sound(2 * 20).reshape(20, 2) / np.float32(2**15)
    np.savetxt(table := tmp_path / "a.csv", rows, delimiter=",")
    for source in (np.moveaxis(rows[None], 1, time_axis), rows, table, wav(tmp_path / "a.wav", rows)):
        steps = read_as(G, source, keep_state=True, sample_rate=RATE)
        assert np.array_equal(np.moveaxis(np.concatenate(steps, time_axis), time_axis, 1)[0], rows[:18])
    with pytest.raises(NNToolError, match="6 steps of a stream"):
        read_as(G, rows)


def test_sounds_calibrate_as_their_features_do(tmp_path):
    clips = [sound(seed=seed) for seed in range(8)]
    (tmp_path / "clips").mkdir()
    for number, clip in enumerate(clips):
        wav(tmp_path / "clips" / f"clip{number}_{number % 4}.wav", clip)
    features = np.stack([features_of(clip).reshape(1, FRAMES, 1, BANDS) for clip in clips])
    types = set()
    for source in (tmp_path / "clips", np.stack(clips), (clip[:, None] for clip in clips), features):
        G = listening(classifier(tmp_path, dtype="float32"), 1)
        G.quantize(G.collect_statistics(source))
        types.add((G["input_1_features"].out_qs[0], G["CONV_2D_0_0"].out_qs[0]))
    ((of_features, _),) = types
    assert of_features.dtype == np.int8
    errors = {error.name: error.qsnr for error in G.qerror(tmp_path / "clips")}
    assert 25 < errors["input_1_features"] < 60
    assert errors["output_1"] > 10
    checked = G.validate(tmp_path / "clips")
    assert np.array_equal(checked.float_predictions, checked.quantized_predictions)


def test_a_state_keeps_the_front_end_the_stream_and_edits(tmp_path):
    G, recording = listening(classifier(tmp_path), 2), sound(2 * CLIP)
    bias = G.in_edges("CONV_2D_0_0")[2].from_node
    before = read_as(G, recording, keep_state=True)
    bias.value = bias.value + 5000
    edited = read_as(G, recording, keep_state=True)
    assert not np.array_equal(edited, before)
    G["input_1"].allocate = True
    opened = NNGraph.load_graph(G.write_graph_state(tmp_path / "state.json"))
    assert np.array_equal(read_as(opened, recording, keep_state=True), edited)
    assert opened["input_1"].allocate
    opened.audio(None)
    opened.stream(None)
    assert opened["input_1"].dims.shape == [1, FRAMES, 1, BANDS]


def test_an_edit_of_a_derived_node_is_refused(tmp_path):
    G = listening(classifier(tmp_path))
    G["input_1_features"].shape = (1, 1, FRAMES, BANDS)
    with pytest.raises(NNToolError, match="input_1_features is part of what audio or stream made"):
        G.show()


def test_the_command_line_and_the_shell_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wanted = read_as(listening(classifier(tmp_path), 2), wav(tmp_path / "a.wav", sound(2 * CLIP)), keep_state=True)
    run = "--input a.wav --keep-state --on host --output"
    assert main(f"run net.tflite --audio {SPEC} --stream 2 {run} line.npz".split()) == 0
    (tmp_path / "script").write_text(f"audio {SPEC}\nstream 2\nrun {run} shell.npz\n")
    assert main(["net.tflite", "-s", "script"]) == 0
    assert f"takes {WINDOW + HOP} 16-bit samples at 8,000 Hz, {2 * HOP} of them new" in capsys.readouterr().out
    assert all(np.array_equal(np.load(name)["output_1"], wanted) for name in ("line.npz", "shell.npz"))


FEEDING = """
#include "net.h"
#include "nn_board.h"
static const int16_t recording[] = {%s};
int main(void) {
    static net_network n;
    if (net_init(&n)) return 1;
    for (size_t piece = 1; piece < 1000; piece *= 7, net_reset(&n))
        for (size_t at = 0, total = sizeof recording / 2; at < total; at += piece) {
            const int16_t *samples = recording + at;
            size_t count = piece < total - at ? piece : total - at;
            while (net_feed(&n, NET_INPUT_1_ID, &samples, &count)) {
                if (net_run(&n)) return 2;
                for (int i = 0; i < 4; i++) nn_board_print((char[]){65 + (n.output_1[i] & 31), 0});
                for (int i = 0; i < NET_INPUT_1_COUNT; i++) n.input_1[i] = 0; /* as a run may */
            }
        }
    return 0;
}"""


@pytest.mark.parametrize("hop", [HOP, WINDOW + 6], ids=["overlap", "gaps"])
def test_firmware_feeds_pieces_of_any_size(tmp_path, hop):
    G, recording = classifier(tmp_path), sound(20 * hop)
    G.audio(SPEC.replace(f"hop={HOP}", f"hop={hop}"))
    G.stream(2)
    wanted = "".join(chr(65 + (value & 31)) for value in read_as(G, recording, keep_state=True).ravel().tolist())
    plan, source = G.recipe.planned(Options("host")).plan, FEEDING % ", ".join(map(str, recording))
    assert run_program(project_files(plan, "net") | {"main.c": source}, plan, tmp_path / "c", None) == 4 * wanted


@pytest.mark.parametrize("steps", [None, 1])
def test_samples_are_one_recording_in_any_kind_of_file(tmp_path, steps):
    G, samples = listening(identity_graph([1, FRAMES, BANDS]), steps), sound(4 * WINDOW if steps else CLIP + 5)
    wanted = read_as(G, samples, keep_state=bool(steps))
    samples.tofile(raw := tmp_path / "a.raw")
    np.savetxt(table := tmp_path / "a.csv", samples, fmt="%d")
    for source in (raw, table, samples[:, None]):
        assert np.array_equal(read_as(G, source, keep_state=bool(steps), nptype="int16"), wanted)
    if not steps:
        assert np.array_equal(read_as(G, np.stack([samples, samples])), [wanted, wanted])


@pytest.mark.parametrize(
    ("samples", "words"),
    [(sound() * 1.0, "read as -1 to 1"), (sound() * np.nan, "not finite"), (sound(0), "no samples")],
)
def test_what_is_no_sound_is_refused(tmp_path, samples, words):
    soundfile.write(path := tmp_path / "a.wav", samples, RATE, "FLOAT")
    for source in (path, samples):
        with pytest.raises(NNToolError, match=words):
            read_as(listening(identity_graph([FRAMES, BANDS])), source)


@pytest.mark.parametrize("rows", [2, 6])
def test_a_tables_rows_are_steps_whatever_their_number(tmp_path, rows):
    G, values = identity_graph([1, 2, 12]), np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    G.stream(2, time_axis=2)
    np.savetxt(table := tmp_path / "a.csv", values, delimiter=",")
    assert np.array_equal(np.concatenate(read_as(G, table, keep_state=True), 2)[0], values.T)


def test_channels_are_averaged_whatever_the_number_of_steps(tmp_path):
    G, samples = identity_graph([1, 12, 1]), sound(8)
    G.stream(2, time_axis=1)
    stereo = wav(tmp_path / "a.wav", np.stack([samples, samples], 1))
    assert np.array_equal(read_as(G, stereo, keep_state=True, sample_rate=RATE).ravel(), samples / 2**15)


def test_an_input_without_time_is_given_once_for_a_stream(tmp_path):
    b = ModelBuilder()
    x, bias = b.input([1, FRAMES, 1, BANDS]), b.input([1, 4])
    G = loaded(tmp_path, b.build_float([b.op("ADD", [b.dense(b.op("RESHAPE", [x, [1, -1]]), 4), bias])]))
    G.audio(SPEC, "input_1")
    ones = np.ones((FRAMES, 1, 4), np.float32)
    assert np.array_equal(*(read_as(G, [sound(), given], keep_state=True) for given in (ones[0], ones)))


def test_a_network_with_state_keeps_the_estimate_of_the_noise_without_a_stream():
    G = graph.NNGraph()
    source = G.add_input(graph.Dim.unnamed([3, 40]))
    G.add_dimensions()
    G.connect(with_history(G, "seen", (source, 0), 0, 3, 0), G.add_output())
    G.add_dimensions()
    runs, results = sliding_window_view(sound(3000), 800)[::480], []
    for steps in (None, 3):
        heard, state = listener(G, {source.name: "micro-wake-word"}, steps, None).graph, {}
        results.append([run_graph(heard, [run[None]], state)[0] for run in runs])
    assert np.array_equal(*results)


def test_a_recording_that_ends_in_the_warm_up_says_so(tmp_path):
    nodes = listening(classifier(tmp_path), 1).recipe.graph.output_nodes()
    for count in (FRAMES - 1, FRAMES):
        assert ("none of these is whole" in outputs_text(nodes, [np.zeros((count, 4), np.int8)])) == (count < FRAMES)


def test_the_page_of_a_stream_follows_its_steps(tmp_path):
    G, recording = listening(classifier(tmp_path), 1), wav(tmp_path / "a.wav", sound(2 * CLIP))
    page = tmp_path / "a.html"
    pages = []
    for keep_state in (False, True):
        write_page(G.recipe, page, [recording], "python", {}, keep_state)
        pages.append(page.read_text())
    assert pages[0] == pages[1]


def test_a_long_recording_calibrates_as_its_clips_do(tmp_path):
    G, recording = listening(classifier(tmp_path, dtype="float32")), sound(2 * FRAMES * HOP + CLIP)
    clips = np.stack([recording[at * FRAMES * HOP :][:CLIP] for at in range(3)])
    whole, apart, first = (G.collect_statistics(source)["input_1"] for source in (recording, clips, clips[0]))
    assert whole == apart != first
