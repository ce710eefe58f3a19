"""The keyword example, from sound files to words."""

import re
import runpy
import sys

import pytest

from nntool.api import NNGraph
from tests.reports.document import read_page
from tests.support import KEYWORDS


@pytest.fixture(scope="module")
def demo():
    return runpy.run_path(str(KEYWORDS / "demo.py"))


def test_the_demo_names_the_words_on_both_chips(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["demo.py"])
    demo["main"]()
    printed = capsys.readouterr().out
    for target in ("gap8", "rp2350"):
        assert f"yes.wav on {target}: yes (" in printed
        assert re.search(rf"^recording.flac on {target}: go at \S+ s, left at \S+ s, stop at \S+ s$", printed, re.M)
    assert printed.count("% of real time") == 4
    assert demo["FRONT_END"] in (KEYWORDS / "README.md").read_text()


def test_the_advice_on_features_that_are_clipped_offers_no_qtune(demo, tmp_path):
    G = NNGraph.load_graph(KEYWORDS / "keywords.onnx")
    G.audio(demo["FRONT_END"])
    G.quantize(G.collect_statistics(KEYWORDS / "sounds" / "silence.wav"))
    G.write_report(tmp_path / "r.html", KEYWORDS / "sounds" / "yes.wav", on="python")
    worst = next(read_page(tmp_path / "r.html")["lost"].find("li")).text
    assert re.search(r"input_1_features: \d+% of its values are clipped. Calibrate .* aquant \S*yes.wav", worst)
    assert "qtune" not in worst


def test_a_streams_errors_are_those_of_its_whole_windows(demo):
    G = NNGraph.load_graph(KEYWORDS / "keywords.onnx")
    G.audio(demo["FRONT_END"])
    G.quantize(G.collect_statistics(KEYWORDS / "sounds"))
    clip = KEYWORDS / "sounds" / "yes.wav"
    whole = {error.name: error for error in G.qerror(clip)}
    G.stream(1)
    streamed = {error.name: error for error in G.qerror(clip, keep_state=True)}
    for name in ("node_max_pool1d", "node_linear"):  # they have one step in either
        assert streamed[name].qsnr == pytest.approx(whole[name].qsnr, abs=0.01)
        assert streamed[name].isolated_qsnr == pytest.approx(whole[name].isolated_qsnr, abs=0.01)


def test_the_page_explains_the_time_of_the_features(demo, tmp_path):
    G = NNGraph.load_graph(KEYWORDS / "keywords.onnx")
    G.audio(demo["FRONT_END"])
    G.quantize(G.collect_statistics(KEYWORDS / "sounds" / "yes.wav"))
    G.write_report(tmp_path / "r.html")
    causes = {row["Operator"]: row["Held back by"] for row in read_page(tmp_path / "r.html")["layers"].rows()}
    assert causes["spectrogram"] == "Audio features"
    assert "transpose" not in causes
