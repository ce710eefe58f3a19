"""The ways to ask for a page, and what each machine and each refusal gives."""

import subprocess
import sys

import numpy as np
import pytest

from nntool.api import BudgetError, NNGraph, NNToolError
from nntool.shell.main import main
from tests.models.builder import ModelBuilder
from tests.reports.document import read_page
from tests.reports.test_figures import graph_of
from tests.support import BOOT, EXAMPLE, IMAGES, MODEL, identity_graph


def nntool(*argv):
    return main(list(map(str, argv)))


def test_the_command_the_shell_and_python_write_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "import sys; from nntool.shell.main import main; sys.exit(main())"  # another process hashes differently
    command = ["compile", MODEL, "-o", "out", "--l2", "5000", "--report", "out/a.HTML"]
    subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)
    (tmp_path / "script").write_text("report b.html --l2 5000\n")
    assert nntool(MODEL, "-s", "script") == 0
    NNGraph.load_graph(MODEL).write_report("c.htm", l2=5000)
    assert len({(tmp_path / name).read_bytes() for name in ("out/a.HTML", "b.html", "c.htm")}) == 1
    page = read_page(tmp_path / "b.html")
    assert "estimated cycles The compiler's estimate" in page["slow"].text
    assert "Not measured That takes samples" in page["lost"].text


@pytest.mark.parametrize(("level", "target"), [("l1", "gap8"), ("l2", "gap8"), ("l2", "rv32")])
def test_a_refused_budget_leaves_only_the_page_that_explains_it(tmp_path, monkeypatch, capsys, level, target):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BudgetError) as refusal:
        NNGraph.load_graph(MODEL).compile("out", target=target, **{level: 500})
    options = ["--target", target, f"--{level}", 500, "--report", "r.html", "--report", "r.json"]
    assert nntool("compile", MODEL, "-o", "out", *options) == 1
    assert capsys.readouterr().err == f"nntool: {refusal.value}\nr.html shows why\n"
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]
    page, needed = read_page(tmp_path / "r.html"), refusal.value.needed
    assert f"{needed - 500:,} bytes short in {level.upper()} {refusal.value}." in page["fit"].text
    assert f"the plan for --{level} {needed}," in page["fit"].text
    assert f"During {str(refusal.value).split()[0]}, " in page["fit"].text
    (excess,) = page[level].find("rect", "excess")
    assert (excess.attributes["y"], excess.attributes["height"]) == ("500", str(needed - 500))


def test_a_refusal_that_no_budget_mends_still_gets_a_page(tmp_path, monkeypatch):
    b = ModelBuilder()
    G = graph_of(tmp_path, b.build([b.op("SOFTMAX", [b.input([1, 100_000])])]))
    with pytest.raises(BudgetError, match="more than GAP8 has"):
        G.write_report(tmp_path / "r.html")
    assert "GAP8 does not have that much" in read_page(tmp_path / "r.html")["fit"].text

    monkeypatch.setattr("nntool.model.report._MOST_BYTES_TO_PLAN", 100_000)
    with pytest.raises(BudgetError, match="more than GAP8 has"):
        G.write_report(tmp_path / "r.html")
    assert "its tensors peak at 200,000 bytes, during SOFTMAX_0_0" in read_page(tmp_path / "r.html")["fit"].text


@pytest.mark.parametrize(("on", "charts"), [("python", []), ("host", ["l1", "l2", "l3"]), ("rv32", ["l2"])])
def test_other_machines_get_no_cycles(tmp_path, on, charts):
    NNGraph.load_graph(MODEL).write_report(tmp_path / "r.html", on=on)
    page = read_page(tmp_path / "r.html")
    if on == "rv32":
        assert "estimated instructions The compiler's estimate: run --on rv32 counts them" in page["slow"].text
        assert list(page["layers"].rows()[0])[:2] == ["Layer", "Estimated instructions"]
    else:
        assert "259,648 MACs Time was not measured" in page["slow"].text
        assert list(page["layers"].rows()[0]) == ["Layer", "MACs", "Share", "Operator"]
        assert "93%conv2d, in CONV_2D_0_2 and 4 more" in page["slow"].text
    assert [each.attributes["id"] for each in page["memory"].find("div") if "id" in each.attributes] == charts
    assert ("Nothing moves" in page["transfers"].text) == (on == "rv32")


def test_calibration_samples_measure_the_error_and_many_are_thinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = ModelBuilder()
    G = graph_of(tmp_path, b.build_float([b.dense(b.input([1, 8]), 4)]))
    G.write_report("r.html", on="python")
    assert "It computes in float" in read_page(tmp_path / "r.html")["lost"].text
    np.save("x.npy", np.random.default_rng(0).normal(size=(100, 1, 8)).astype(np.float32))
    assert nntool("compile", "model.tflite", "-o", "out", "--calibrate", "x.npy", "--report", "r.html") == 0
    answer = read_page(tmp_path / "r.html")["lost"].text
    assert "on 50 calibration samples" in answer
    assert "dequantized" not in answer


def test_the_shell_measures_an_adjusted_model_on_a_pattern_of_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script").write_text(f"adjust\nreport r.html '{EXAMPLE}/images/*.png' --on python\n")
    assert nntool(MODEL, "-s", "script") == 0
    qsnr = NNGraph.load_graph(MODEL).qerror(IMAGES)[-1].qsnr
    answer = read_page(tmp_path / "r.html")["lost"].text
    assert f"{qsnr:.1f} dB in the worst output channel" in answer
    assert "on 4 samples" in answer


def test_a_run_keeps_its_page_when_the_comparison_is_refused(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise NNToolError("<b>a\n\u202e\udcff.npy")

    monkeypatch.setattr("nntool.model.report.layer_errors", refuse)
    assert nntool("run", MODEL, "--input", BOOT, "--on", "python", "--report", tmp_path / "r.html") == 0
    assert r"was refused: <b>a\n\u202e\xff.npy" in read_page(tmp_path / "r.html")["lost"].text


def test_a_graph_without_layers_has_a_page(tmp_path):
    identity_graph((4,)).write_report(tmp_path / "r.html")
    assert "No layer has work to do" in read_page(tmp_path / "r.html")["slow"].text


@pytest.mark.parametrize(
    ("name", "samples", "message"), [("bag.png", BOOT, "end it in .html"), ("r.html", EXAMPLE / "gone.png", "gone.png")]
)
def test_a_wrong_request_changes_no_file(tmp_path, name, samples, message):
    (tmp_path / name).write_text("mine")
    with pytest.raises(NNToolError, match=message):
        NNGraph.load_graph(MODEL).write_report(tmp_path / name, samples)
    assert (tmp_path / name).read_text() == "mine"
