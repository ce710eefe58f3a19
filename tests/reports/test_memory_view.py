"""The page says what sets each memory's peak, without a script."""

import re

import pytest

from tests.models.builder import ModelBuilder
from tests.reports.document import read_page
from tests.reports.test_figures import graph_of, wide_then_dense


@pytest.mark.parametrize("budgets", [{"l1": 9000, "optimize": "memory"}, {"l1": 4000, "l2": 5000}])
def test_what_is_held_at_a_peak_adds_up_to_it(tmp_path, budgets):
    report = wide_then_dense(tmp_path).write_report(tmp_path / "r.html", **budgets)
    page = read_page(tmp_path / "r.html")
    for level in ("l1", "l2"):
        (cause,), (held,) = page[level].find("p", "cause"), page[level].find("details", "live")
        peak, *parts = (int(text.replace(",", "")) for text in re.findall(r"(?<= )\d[\d,]*", cause.text))
        assert peak == report.memory[level] == sum(int(size.text.replace(",", "")) for size in held.find("b"))
        assert sum(parts) == peak, "the address and what lies above it make the peak"
        assert list(cause.find("bdi"))[-1].text in [name.text for name in held.find("bdi")]


def test_each_node_of_a_depth_first_step_has_an_anchor_of_its_own(tmp_path):
    wide_then_dense(tmp_path).write_report(tmp_path / "r.html", l1=9000, optimize="memory")
    nodes = read_page(tmp_path / "r.html")["graph"].find("g", "shared")
    assert [node.attributes["id"] for node in nodes] == ["layer-0-0", "layer-0-1", "layer-0-2"]


def test_a_tensor_written_in_place_of_another_goes_by_its_own_name(tmp_path):
    b = ModelBuilder()
    x = b.input([1, 8, 8, 8])
    for _ in range(3):
        x = b.op("ADD", [x, b.depthwise(x)])
    graph_of(tmp_path, b.build([x])).write_report(tmp_path / "r.html", on="rv32")
    blocks = read_page(tmp_path / "r.html")["l2"].find("rect", "tensor")
    places = {block.attributes["data-label"]: block.attributes["y"] for block in blocks}
    assert [places.get(name) for name in ("ADD_0_1", "ADD_0_3", "ADD_0_5")] == [places["input_1"]] * 3
