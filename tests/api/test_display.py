"""The reprs of the API's results, and the HTML by which they show themselves in a notebook."""

import copy
import pickle
import re
from dataclasses import asdict, replace
from xml.etree import ElementTree

import numpy as np
import pytest

from nntool import display
from nntool.api import Dim, NNGraph
from nntool.api.types import ReshapeParameters
from tests.model import test_flash
from tests.support import IMAGES, MODEL, identity_graph

NAME = '<script>alert("&")</script><img src=x> $x_1$ {0}'


@pytest.fixture(scope="module")
def G():
    return NNGraph.load_graph(MODEL)


@pytest.fixture(scope="module")
def errors(G):
    return G.qerror(IMAGES[0])


def page(shown):
    """Parses the HTML, and checks that it can neither run nor style anything else, nor set a colour."""
    root = ElementTree.fromstring(shown._repr_html_())
    assert {part.tag for part in root.iter()} <= {"div", "b", "pre", "table", "thead", "tbody", "tr", "th", "td"}
    assert {key for part in root.iter() for key in part.attrib} <= {"style", "class", "colspan"}
    assert not any(re.search("color|background", part.get("style", "")) for part in root.iter())
    assert "mathjax_ignore" in root.get("class")
    return root


def rows(shown):
    return [[cell.text or "" for cell in row] for row in page(shown).iter("tr")]


def text(shown):
    return "\n".join(page(shown).itertext())


def assert_has_the_table(shown, printed):
    lines = [line.split() for line in printed.splitlines()]
    assert len(rows(shown)) > 1
    assert [row for row in rows(shown) if " ".join(row).split() not in lines] == []


def test_a_graph_and_its_nodes(G):
    assert repr(G) == "<NNGraph fashion: int8 1x28x28x1 to int8 1x10; 10 layers, 259,648 MACs>"
    assert_has_the_table(G, G.show())
    assert rows(G)[-1][1] == "total"
    node = G["CONV_2D_0_0"]
    assert repr(node) == f"<Conv2DParameters CONV_2D_0_0: step {node.step_idx}, int8 1x14x14x16>"
    assert ["output 0", "1x14x14x16", str(node.out_qs[0])] in rows(node)
    assert ["stride", str(node.stride)] in rows(node)
    assert all(node.name in text(node) for node in G)


def test_a_run_and_its_report(G):
    result = G.run(IMAGES[0])
    figures = f"259,648 MACs, {result.report.cycles:,} simulated cycles, {result.report.milliseconds:.3f} ms at 175 MHz"
    assert repr(result) == f"<RunResult int8 1x10; {figures}>"
    assert repr(result.report) == f"<Report {figures}>"
    for shown in (result, result.report):
        assert_has_the_table(shown, result.show())
        assert result.report.summary() in text(shown)
    assert "at index 9" in text(result)
    assert repr(G.run(np.zeros((3, 1, 28, 28, 1), np.int8), on="python")) == "<RunResult int8 3x1x10; 259,648 MACs>"


def test_a_projects_report_ends_with_what_fits(G, tmp_path):
    report = G.compile(tmp_path)
    assert repr(report) == f"<Report 259,648 MACs, {report.estimated_cycles:,} estimated cycles>"
    assert text(report).endswith(report.show_fit())


def test_errors_show_their_table(errors):
    lowest = min(errors, key=lambda error: error.qsnr)
    words = f"of {len(errors)} tensors: the lowest QSNR is {lowest.qsnr:.1f} dB, at {lowest.name}"
    assert repr(errors) == f"<LayerErrors {words}>"
    assert_has_the_table(errors, errors.show())
    assert [(row[1], row[3]) for row in rows(errors)[1:]] == [(error.name, f"{error.qsnr:.1f}") for error in errors]


def test_the_advice_on_errors_is_python_that_helps():
    G = test_flash.calibrated()
    before = G.qerror(test_flash.SAMPLES)
    for line in re.findall("`(.*?)`", text(before)):
        exec(line, {"G": G})
    assert G.qerror(test_flash.SAMPLES)[-1].qsnr > before[-1].qsnr + 3


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda errors: pickle.loads(pickle.dumps(errors))])
def test_errors_are_a_list_and_show_what_it_holds(errors, copied):
    own = copied(errors)
    assert isinstance(own, list) and own == errors == list(errors) == errors[:2] + errors[2:]
    assert asdict(own[0])["name"] == "input_1"
    own.reverse()
    del own[2:]
    assert [row[:4] for row in rows(own)[1:]] == [row[:4] for row in rows(errors)[:-3:-1]]
    own.append(replace(errors[0], name="other"))
    assert rows(own)[-1][1] == "other"
    own.clear()
    assert (repr(own), rows(own)) == ("<LayerErrors of no tensors>", [])


def test_a_validation(G):
    scores = G.validate(IMAGES[0], 9, class_names=[NAME] * 10)
    words = "Top-1 on 1 sample(s): 100.00% in float, 100.00% quantized. They agree on 100.00%"
    assert repr(scores) == f"<Validation {words}>"
    assert_has_the_table(scores, scores.show())
    assert rows(scores)[1][:2] == ["9", NAME]
    regression = identity_graph([1, 1]).validate([(np.ones((1, 1), "f4"), 1.5)], task="regression")
    assert repr(regression) == "<RegressorValidation RMSE on 1 sample(s): 0.5 in float>"
    assert_has_the_table(regression, regression.show())


def test_statistics_and_a_choice_of_bits():
    G = test_flash.calibrated()
    statistics = G.collect_statistics(samples := test_flash.SAMPLES)
    assert repr(statistics) == f"<Statistics of {len(statistics)} nodes, from 16 samples>"
    assert ["input_1", f"{samples.min():.4g}", f"{samples.max():.4g}"] in rows(statistics)
    choice = G.fit_flash(test_flash.flash_of(G) - 100)
    assert repr(choice).startswith(f"<FlashChoice fewer bits in 1 layer: {choice.bytes_before:,} to {choice.bytes:,} ")
    assert_has_the_table(choice, choice.show())


def test_a_partition(G):
    assert repr(parts := G.partition()) == "<Partition 1 part, and 0 operators for the application>"
    assert parts.show() in text(parts)


def test_names_stay_text():
    G = identity_graph([1, 4])
    G.rename(G.input_nodes()[0], NAME)
    G.name = NAME + "\x1b\n"
    statistics = G.collect_statistics(np.ones((1, 1, 4), "f4"))
    assert all(NAME in text(shown) for shown in (G, G[NAME], statistics, G.run(np.ones((1, 4), "f4"), on="python")))
    assert repr(G).startswith(f"<NNGraph {NAME}\\x1b\\n: ")


def test_a_large_graph_shows_its_ends():
    G = identity_graph(*[[1, 4]] * 300)
    assert repr(G).startswith("<NNGraph identity: float32 1x4, float32 1x4, float32 1x4, 297 more to ")
    _, *shown = rows(G)
    assert len(shown) == display.MOST_ROWS + 1
    assert (shown[0][1], shown[200], shown[-1][1]) == ("input_1", ["... 201 more rows ..."], "total")
    assert "... 200 more lines ..." in text(G)


def test_a_graph_in_the_middle_of_an_edit_says_what_is_wrong():
    G = identity_graph([1, 4])
    node = G.add_node(ReshapeParameters("loose", shape=Dim.unnamed([4])))
    assert repr(node) == "<ReshapeParameters loose>" and "loose" in text(node)
    assert "1 layer, 0 MACs" in repr(G)
    assert "loose: has 0 inputs" in text(G)
    assert repr(NNGraph()) == "<NNGraph model: nothing to nothing; 0 layers, 0 MACs>"
    assert "0 layers" in text(NNGraph())
