"""The page's figures are those of the JSON report, the plan and `qerror`."""

import json
import re

import numpy as np
import pytest

from nntool.api import BudgetError, NNGraph
from nntool.options import Options
from nntool.shell.main import main
from nntool.targets import TARGETS
from nntool.tiler.checker import _Machine
from nntool.tiler.expr import evaluate
from nntool.tiler.plan import Space
from tests.models.builder import ModelBuilder
from tests.reports.document import read_page
from tests.support import BOOT, MODEL

ROUTES = {
    (Space.L2, Space.L1): "L2 to L1",
    (Space.CONSTANTS, Space.L1): "L2 to L1",
    (Space.L1, Space.L2): "L1 to L2",
    (Space.L3, Space.L2): "L3 to L2",
    (Space.L2, Space.L3): "L2 to L3",
    (Space.FLASH, Space.L2): "Flash to L2",
}


def graph_of(tmp_path, content):
    (tmp_path / "model.tflite").write_bytes(content)
    return NNGraph.load_graph(tmp_path / "model.tflite")


def wide_then_dense(tmp_path):
    b = ModelBuilder()
    x = b.conv(b.depthwise(b.conv(b.input([1, 32, 32, 4]), 32)), 4, (1, 1), stride=(4, 4))
    for _ in range(4):
        x = b.dense(x, 64)
    return graph_of(tmp_path, b.build([x]))


def test_a_run_shows_what_its_json_and_qerror_say(tmp_path):
    reports = ["--report", str(tmp_path / "r.html"), "--report", str(tmp_path / "r.json")]
    assert main(["run", str(MODEL), "--input", str(BOOT), *reports]) == 0
    page, report = read_page(tmp_path / "r.html"), json.loads((tmp_path / "r.json").read_text())
    rows, layers = page["layers"].rows(), report["layers"]
    assert [(row["Layer"], row["Operator"], row["MACs"], row["Cycles"]) for row in rows] == [
        (each["name"], each["operator"], each["macs"], each["cycles"]) for each in layers
    ]
    bars = page["speed"].find("path", "cost")
    assert [int(re.search(r"v(\d+)", bar.attributes["d"])[1]) for bar in bars] == [each["cycles"] for each in layers]
    assert [row["Tiles"] for row in page["steps"].rows()] == [each["tiles"] for each in layers]
    assert [row["Bytes"] for row in page["bytes"].rows()] == [
        size for uses in report["memory_map"].values() for size in uses.values() if size
    ]
    assert f"{report['cycles']:,} cycles Measured on the built-in simulator" in page["slow"].text
    assert f"{report['memory']['l2']:,} of 440,000" in page["fit"].text
    assert f"{report['peak']['lower_bound']:,}, during {report['peak']['step']}" in page["fit"].text

    dearest = max(layers, key=lambda each: each["cycles"])["name"]
    assert f"The most go to {dearest} " in page["slow"].text
    assert dearest in [next(box.find("text")).text for box in page["graph"].find("g", "heat5")]
    assert [row["Compute limit"] for row in rows] == [-(-each["macs"] // 32) for each in layers]
    assert all(max(row["Compute limit"], row["L2 limit"]) <= row["Cycles"] for row in rows)

    errors = NNGraph.load_graph(MODEL).qerror(BOOT)
    assert [(row["Layer"], row["QSNR"], row["QSNR alone"]) for row in page["errors"].rows()] == [
        (each.name, *(f"{value:.1f}".replace("inf", "∞") for value in (each.qsnr, each.isolated_qsnr)))
        for each in errors
    ]
    assert f"{errors[-1].qsnr:.1f} dB in the worst output channel" in page["lost"].text


@pytest.mark.parametrize(
    ("budgets", "uses"),
    [
        ({"l1": 9000}, {"tensor", "tile", "weights", "scratch", "constants"}),
        ({"l1": 9000, "optimize": "memory"}, {"lines"}),
        ({"l1": 4000, "l2": 5000}, {"staging"}),
    ],
)
def test_memory_and_transfers_are_what_the_plan_does(tmp_path, monkeypatch, budgets, uses):
    """The checker acts the plan out, and knows nothing of what the page is drawn from."""
    G = wide_then_dense(tmp_path)
    report = G.write_report(tmp_path / "r.html", **budgets)
    page, plan = read_page(tmp_path / "r.html"), G.recipe.planned(Options(**budgets)).plan
    assert uses <= {each.attributes["class"].split()[1] for each in page["memory"].find("rect", "block")}

    drawn = {}
    for level in ("l1", "l2", "l3"):
        cover = drawn[Space(level)] = np.zeros((plan.tasks, report.memory[level]), int)
        for block in page[level].find("rect", "block"):
            x, y, width, height = (int(block.attributes[name]) for name in ("x", "y", "width", "height"))
            assert y + height <= report.memory[level]
            cover[x : x + width, y : y + height] += 1
        if cover.size:
            assert cover.max() == 1, "nothing overlaps"
            assert cover[:, -1].any(), "something reaches the peak"
            assert f"peak {report.memory[level]:,}" in page[level].text
            assert f"budget {getattr(plan.budget, level):,}" in page[level].text
            assert f"with {cover.sum(axis=1).max():,} live" in page[level].text

    transfers, act = [], _Machine._transfer
    monkeypatch.setattr(_Machine, "_transfer", lambda *call: (transfers.append((call[1], dict(call[2]))), act(*call)))
    machine, first = _Machine(plan), 0
    for step, row in zip(plan.steps, page["steps"].rows(), strict=True):
        transfers.clear()
        machine.run(step.body, {})
        moved = dict.fromkeys(ROUTES.values(), 0)
        for transfer, variables in transfers:
            size = np.prod([evaluate(each, variables) for each in transfer.destination.shape])
            moved[ROUTES[transfer.source.space, transfer.destination.space]] += size
            for view in (transfer.source, transfer.destination):
                if view.space in drawn and size:
                    assert drawn[view.space][first : first + len(step.tasks), evaluate(view.offset, variables)].any()
        assert {route: row.get(route, 0) for route in moved} == moved
        assert (row["Step"], row["Tiles"], row["Transfers"]) == (step.name, step.tiles, len(transfers))
        first += len(step.tasks)


@pytest.mark.filterwarnings("ignore:.*in float")
def test_it_names_what_holds_each_layer_back(tmp_path):
    def causes(content, **budgets):
        graph_of(tmp_path, content).write_report(tmp_path / "r.html", **budgets)
        return [row["Held back by"] for row in read_page(tmp_path / "r.html")["layers"].rows()]

    b = ModelBuilder()
    x = b.depthwise(b.conv(b.conv(b.input([1, 16, 16, 8]), 32, (1, 1)), 32))
    assert causes(b.build([x])) == ["Short sums", "Arithmetic near the peak", "Depthwise filters"]
    assert causes(b.build_float([x])) == ["Float without an FPU"] * 3
    b = ModelBuilder()
    x = b.dense(b.input([1, 512]), 256)
    assert causes(b.build([x])) == ["Waiting for L2"]
    assert causes(b.build([x]), l2=50_000) == ["Too little L2"]
    b = ModelBuilder()
    assert causes(b.build([b.dense(b.input([1, 1024]), 512)])) == ["Waiting for flash or L3"]


def test_beside_cached_flash_the_limits_hold_and_misses_are_named(tmp_path):
    def page(x, **options):
        graph_of(tmp_path, b.build([x])).write_report(tmp_path / "r.html", on="rp2350", **options)
        return read_page(tmp_path / "r.html")

    b = ModelBuilder()
    shared = page(b.conv(b.conv(b.input([1, 12, 12, 48]), 48), 48, (1, 1)))
    rows = shared["layers"].rows()
    assert [row["Compute limit"] / row["MACs"] for row in rows] == pytest.approx([4 / 9, 1 / 2])
    assert all(row["Compute limit"] < row["Estimated cycles"] and "L2 limit" not in row for row in rows)
    assert "some layers here need fewer products" in shared["slow"].text

    b = ModelBuilder()
    (row,) = page(b.dense(b.input([1, 512]), 256), optimize="memory")["layers"].rows()
    assert row["Held back by"] == "Waiting for flash"


def test_tensors_larger_than_the_chip_are_measured_against_all_that_it_has(tmp_path):
    b, usable = ModelBuilder(), TARGETS["esp32c6"].l2.usable
    G = graph_of(tmp_path, b.build([b.dense(b.input([1, usable]), 1)]))
    with pytest.raises(BudgetError, match=f"does not fit in {usable} bytes") as refusal:
        G.write_report(tmp_path / "r.html", on="esp32c6")
    page, needed = read_page(tmp_path / "r.html"), refusal.value.needed
    assert f"fit? {needed - usable:,} bytes short" in page["fit"].text
    assert f"L2{needed:,} of {usable:,}" in page["fit"].text
    assert "estimated instructions The compiler's estimate, for the smallest plan" in page["slow"].text
