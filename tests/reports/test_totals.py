"""What the reports say adds up, names the true cause, and stands against what the chip has."""

import json
import re

import numpy as np
import pytest

from nntool.api import BudgetError, NNGraph
from nntool.generators.project import project_files
from nntool.options import Options
from nntool.runners.toolchain import build_program
from nntool.shell.main import main
from nntool.targets import TARGETS
from tests.graph.test_channels import silence
from tests.importers.onnx import test_integer_networks as integers
from tests.importers.onnx.texts import parsed, saved
from tests.models.builder import ModelBuilder
from tests.reports.document import read_page
from tests.reports.test_figures import graph_of


def two_convolutions(tmp_path, side=16):
    b = ModelBuilder()
    return graph_of(tmp_path, b.build([b.conv(b.conv(b.input([1, side, side, 16]), 16), 16)]))


def total(rows, key):
    return sum(row[key] for row in rows)


def test_with_skipped_channels_both_counts_of_macs_are_named_and_the_layers_add_up(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    b = ModelBuilder()
    end = b.conv(b.conv(b.input((1, 6, 6, 3)), 16, zero_point=7), 4)
    silence(b.operators[0], outputs=range(8), bias=0)
    graph_of(tmp_path, b.build([end]))
    np.save("x.npy", np.zeros((1, 6, 6, 3), np.int8))
    assert main(["run", "model.tflite", "--input", "x.npy", "--report", "r.html", "--report", "r.json"]) == 0
    page, report = read_page(tmp_path / "r.html"), json.loads((tmp_path / "r.json").read_text())
    macs, cycles, rows = 36 * 9 * 16 * (3 + 4), report["cycles"], page["layers"].rows()
    assert report["macs"] == total(report["layers"], "model_macs") == total(rows, "Model's MACs") == macs
    assert report["computed_macs"] == total(report["layers"], "macs") == total(rows, "Computed MACs") == macs // 2
    assert cycles == total(report["layers"], "cycles") == total(rows, "Cycles")
    assert report["estimated_cycles"] == total(report["layers"], "estimated_cycles")
    for text in (capsys.readouterr().out, page["slow"].text):
        assert "36,288 MACs in the model, 18,144 computed: 18,144 are skipped, in channels that change no" in text
        assert f"{macs / 2 / cycles:.2f} computed MACs a cycle ({macs / cycles:.2f} of the model's)" in text


def test_an_integer_network_computes_more_than_its_file_has(tmp_path):
    model = integers.model_of(f"{integers.STEM} {integers.HEADS['unclipped_sum']}", ["unclipped_sum"])
    model.graph.initializer.extend(integers.chains().graph.initializer)
    integers.exact(tmp_path, model).write_graph_state(tmp_path / "state.json")
    report, whole = NNGraph.load_graph(tmp_path / "state.json").compile(tmp_path / "out"), 36 * 9 * 4 * 4
    assert (report.macs, report.computed_macs) == (2 * whole + whole // 4, 3 * whole + whole // 4)
    assert f"{whole:,} are added" in report.summary()


@pytest.mark.filterwarnings("ignore:.*in float")
@pytest.mark.parametrize(
    ("attributes", "computed_share"), [("pads=[1,1,1,1], output_padding=[1,1]", 1), ("dilations=[2,2]", 13**2 / 5**2)]
)
def test_a_transposed_convolution_has_each_input_times_each_weight(tmp_path, attributes, computed_share):
    graph = f"(float[1,4,5,5] x) => (float[] y) {{ y = ConvTranspose<strides=[2,2], {attributes}>(x, w) }}"
    G = NNGraph.load_graph(saved(tmp_path, parsed(graph, w=np.ones((4, 2, 3, 3), np.float32))))
    report, macs = G.compile(tmp_path / "out"), 5 * 5 * 4 * 2 * 3 * 3
    assert (report.macs, report.computed_macs) == (macs, round(macs * computed_share))


@pytest.mark.parametrize("name", TARGETS)
def test_compile_ends_with_the_time_and_the_bytes_against_the_chip(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    two_convolutions(tmp_path, side=4)
    assert main(["compile", "model.tflite", "-o", "out", "--target", name, "--report=r.json", "--report=r.html"]) == 0
    target, report = TARGETS[name], json.loads((tmp_path / "r.json").read_text())
    ending, page = capsys.readouterr().out.split("\n\n")[-1], read_page(tmp_path / "r.html")
    assert ending.startswith(f"On {target.title}")
    if target.runner.is_native:
        assert "not estimated" in ending and "estimated_cycles" not in report
        return
    assert report["estimated_milliseconds"] == pytest.approx(report["estimated_cycles"] / target.clock / 1000)
    count = f"{report[f'estimated_{target.counter}']:,}"
    assert f"an estimated {count} {target.counter}" in ending and f"ms at {target.clock:g} MHz" in ending
    assert f"{count} estimated {target.counter}" in page["slow"].text
    assert f"an estimated {report['estimated_code_bytes']:,}" in ending
    for text in (ending, page["chip"].text):
        if report["capacity"]:
            assert f"{report['memory']['l2']:,} of {target.l2.usable:,} bytes" in text
            assert f"{report['memory']['flash']:,} of {target.flash:,} bytes" in text
        else:
            assert "no particular chip" in text
    words = ending + next(page.find("main")).text
    assert target.is_tiled or not re.search(r"\bL1\b|\bL3\b|DMA|GAP8|external bus", words)
    assert target.counter == "cycles" or "cycles" not in words


def test_waits_for_flash_count_as_time_and_not_as_instructions(tmp_path):
    b = ModelBuilder()
    G = graph_of(tmp_path, b.build([b.dense(b.input([1, 256]), 256)]))
    roomy, tight = (G.compile(tmp_path / "out", target="esp32c3", l2=l2) for l2 in (None, 20_000))
    assert tight.estimated_instructions == pytest.approx(roomy.estimated_instructions, rel=0.05)
    assert tight.estimated_cycles > 2 * roomy.estimated_cycles == 2 * roomy.estimated_instructions


def test_the_estimate_of_the_code_is_within_the_manuals_error(tmp_path):
    network = two_convolutions(tmp_path).recipe.planned(Options())
    program = build_program(project_files(network.plan, "network"), network.plan.target, tmp_path).read_bytes()
    table, entry_bytes, count = np.frombuffer(program, "<u4", 1, 28)[0], *np.frombuffer(program, "<u2", 2, 42)
    segments = np.frombuffer(program, "<u4", count * entry_bytes // 4, table).reshape(count, -1)
    code = int(segments[segments[:, 0] == 1, 4].sum()) - network.plan.constant_bytes
    assert network.report().estimated_code_bytes == pytest.approx(code, rel=0.3)


def test_the_smallest_l1_is_advised_with_its_cost_and_blamed_for_the_time(tmp_path):
    G = two_convolutions(tmp_path)
    with pytest.raises(BudgetError) as refusal:
        G.compile(tmp_path / "out", l1=100)
    usual = G.write_report(tmp_path / "r.html").estimated_cycles
    assert "L1 helps" not in read_page(tmp_path / "r.html")["slow"].text
    tight = G.write_report(tmp_path / "r.html", l1=(l1 := refusal.value.needed)).estimated_cycles
    cost = f"at an estimated {tight:,} cycles, {tight / usual:.1f} times the default's"
    assert str(refusal.value).endswith(f"{cost}, the smallest budget that works is --l1 {l1}")
    page = read_page(tmp_path / "r.html")
    assert f"Tiny tiles cost the time; more L1 helps. Without --l1 {l1}, it takes an estimated {usual:,}" in (
        page["budgets"].text
    )
    assert {row["Held back by"] for row in page["layers"].rows()} == {"Tiny tiles"}


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"cores": 2}, "More cores help"), ({"l2": 2000}, "More L2 helps"), ({"on": "rp2350", "l2": 9000}, "More RAM")],
)
def test_few_cores_and_little_l2_are_priced_by_planning_without_them(tmp_path, options, advice):
    b = ModelBuilder()
    G = graph_of(tmp_path, b.build([b.dense(b.input([1, 256]), 256)]))
    usual = G.write_report(tmp_path / "r.html", on=options.get("on", "gap8")).estimated_cycles
    G.write_report(tmp_path / "r.html", **options)
    (line,) = (entry.text for entry in read_page(tmp_path / "r.html")["budgets"].find("li"))
    assert advice in line and f"an estimated {usual:,} cycles" in line
